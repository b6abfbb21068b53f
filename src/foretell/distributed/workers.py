"""The workers of a Ray cluster: `cluster_map` as plain Ray tasks, and data-parallel training."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray

from foretell.base.threads import chunks
from foretell.distributed.failures import RETRIES, plain_errors
from foretell.distributed.object_store import ObjectSender, StoredObject, unpack

T = TypeVar("T")
R = TypeVar("R")

_TASKS_PER_CORE = 8  # at least, so that all finish at about the same time
_MOST_ITEMS_PER_TASK = 32
_PENDING_PER_CORE = 4  # bounds the results held at once


class RayWorkers:
    """Implements `base.workers.Workers` and `learning.neural.data_parallel.TrainingCluster`."""

    def __init__(self) -> None:
        self.sender = ObjectSender()

    def count(self, resource: str = "CPU") -> int:
        return int(ray.cluster_resources().get(resource, 0))

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        pending: deque[Any] = deque()
        try:
            with plain_errors():
                stored, cores = self.sender.pack(work), max(self.count(), 1)
                size = min(-(-len(items) // (_TASKS_PER_CORE * cores)), _MOST_ITEMS_PER_TASK)
                for group in chunks(len(items), size):
                    pending.append(_run.remote(stored, items[group]))
                    if len(pending) >= _PENDING_PER_CORE * cores:
                        yield from _collect(pending.popleft())
                        cores = max(self.count(), 1)
                while pending:
                    yield from _collect(pending.popleft())
        finally:
            for task in pending if ray.is_initialized() else ():
                ray.cancel(task)

    def run_data_parallel(self, work: Callable[[T], Iterator[T]], state: T, size: int, gpu: bool) -> Iterator[T]:
        from foretell.distributed.training import run_data_parallel  # Ray Train is slow to import

        with plain_errors():
            yield from run_data_parallel(self.sender.pack(work), state, size, gpu)


# By default Ray favours the caller's node, and short tasks then leave the others idle for part of the time.
@ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD")  # type: ignore[untyped-decorator]
def _run(stored: StoredObject, items: Sequence[Any]) -> bytes:
    # As bytes, so that the arrays come back writable, like those that are computed in this process.
    return ray.cloudpickle.dumps(list(map(unpack(stored), items)))


def _collect(task: Any) -> list[Any]:
    return ray.cloudpickle.loads(ray.get(task))
