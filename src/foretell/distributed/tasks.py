"""`scatter` as plain Ray tasks, and Ray's failures as our errors."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import ray

from foretell.base.errors import ForetellError
from foretell.base.threads import chunks
from foretell.distributed.shipping import ObjectSender, StoredObject, unpack

T = TypeVar("T")
R = TypeVar("R")

RETRIES = 3  # of work whose process or node has died
_TASKS = 8  # for each core at least, so that all finish at about the same time
_GROUP = 32  # items in a task at most
_AHEAD = 4  # tasks under way for each core, which bounds the results held at once


class RayWorkers:
    def __init__(self) -> None:
        self.shipper = ObjectSender()

    def count(self, resource: str = "CPU") -> int:
        return int(ray.cluster_resources().get(resource, 0))

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        pending: deque[Any] = deque()
        try:
            with plain_errors():
                parcel, cores = self.shipper.pack(work), max(self.count(), 1)
                for group in chunks(len(items), min(-(-len(items) // (_TASKS * cores)), _GROUP)):
                    pending.append(_run.remote(parcel, items[group]))
                    if len(pending) >= _AHEAD * cores:
                        yield from _collect(pending.popleft())
                        cores = max(self.count(), 1)
                while pending:
                    yield from _collect(pending.popleft())
        finally:
            for task in pending if ray.is_initialized() else ():
                ray.cancel(task)

    def lockstep(self, work: Callable[[T], Iterator[T]], state: T, size: int, gpu: bool) -> Iterator[T]:
        from foretell.distributed.training import lockstep

        with plain_errors():
            yield from lockstep(self.shipper.pack(work), state, size, gpu)


# By default Ray favours the caller's node, and short tasks then leave the others idle for part of the time.
@ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD")  # type: ignore[untyped-decorator]
def _run(parcel: StoredObject, items: Sequence[Any]) -> bytes:
    # As bytes, so that the arrays come back writable, like those that are computed in this process.
    return ray.cloudpickle.dumps(list(map(unpack(parcel), items)))


def _collect(task: Any) -> list[Any]:
    return ray.cloudpickle.loads(ray.get(task))


@contextmanager
def plain_errors() -> Iterator[None]:
    """A user's mistake reads as it does in one process, and a failure of the cluster gets one message."""
    try:
        yield
    except Exception as error:
        causes = list(_causes(error))
        mistakes = [cause for cause in causes if isinstance(cause, ForetellError)]
        if mistakes:
            raise mistakes[-1] from None
        if "No module named 'foretell" in str(error):
            raise ForetellError("A worker lacks Foretell. Install the same version on every node.") from error
        if isinstance(causes[-1], ray.exceptions.RayError):
            raise ForetellError(f"The cluster could not finish the work. {causes[-1]}") from error
        raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that Ray, Ray Data and Ray Train have wrapped in it."""
    while error is not None:
        yield error
        failures = getattr(error, "worker_failures", {})
        for failure in failures.values():
            yield from _causes(failure)
        error = None if failures else getattr(error, "cause", None) or error.__cause__
