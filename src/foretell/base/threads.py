"""One pool of threads for kernels and matrix products that release the GIL."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from foretell.base.errors import ForetellError

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()
_first_process: list[int] = []


def refuse_forked() -> None:
    """A forked child inherits polars' pool without its threads, and would wait for them for ever."""
    if not _first_process:
        _first_process.append(os.getpid())
    elif _first_process[0] != os.getpid():
        raise ForetellError(
            "This process was forked from one that had used Foretell, and would hang. Start it with spawn, as "
            'multiprocessing.get_context("spawn") does, or fork before the first model is fitted or loaded.'
        )


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS where that is set."""
    from numba import config

    return int(config.NUMBA_NUM_THREADS)


def thread_map(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, on all cores, with the results in order."""
    if len(items) < 2 or thread_count() == 1 or getattr(_local, "pooled", False):
        return [work(item) for item in items]
    with _BLAS.single_threaded():
        return list(_pool(os.getpid()).map(work, items))


def chunks(end: int, size: int, start: int = 0) -> list[slice]:
    """Slices of at most `size` that cover range(start, end)."""
    return [slice(first, min(first + size, end)) for first in range(start, end, size)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(thread_count(), "foretell", lambda: setattr(_local, "pooled", True))


@cache
def _libraries(with_scipy: bool) -> Any:
    """Those loaded by now. Finding them is slow, and only SciPy brings another BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Blas:
    """Keeps BLAS from starting its own threads under ours, for as long as any caller needs that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._counts: list[tuple[Any, int]] = []

    @contextmanager
    def single_threaded(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._counts = [(blas, blas.get_num_threads()) for blas in _libraries("scipy.linalg" in sys.modules)]
                for blas, _ in self._counts:
                    blas.set_num_threads(1)
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    for blas, count in self._counts:
                        blas.set_num_threads(count)


_BLAS = _Blas()
single_threaded_blas = _BLAS.single_threaded
