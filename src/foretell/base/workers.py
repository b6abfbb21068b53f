"""Work that may leave this process: it runs on the threads here, or on a cluster while one is in use."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Protocol, TypeVar

from foretell.base.progress import track
from foretell.base.threads import chunks, thread_count, thread_map

T = TypeVar("T")
R = TypeVar("R")

_ITEMS_PER_THREAD = 16  # at a time, which bounds the results held at once


class Workers(Protocol):
    def map(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """The results, in order."""


cluster: ContextVar[Workers | None] = ContextVar("cluster", default=None)
"""The cluster in use, if any."""


def cluster_map(work: Callable[[T], R], items: Sequence[T], description: str, threads: bool = True) -> Iterator[R]:
    """`work` on each item, in order and with progress. It must return its result and change nothing.

    Args:
        threads: False for work that brings threads of its own.
    """
    workers = cluster.get()
    if workers is not None and len(items) > 1:
        results = workers.map(work, items)
    elif threads:
        rounds = chunks(len(items), _ITEMS_PER_THREAD * thread_count())
        results = (result for some in rounds for result in thread_map(work, items[some]))
    else:
        results = map(work, items)
    return track(results, description, len(items))
