"""What happens when work on a cluster fails: it runs again, or ends in one of our errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import ray

from foretell.base.errors import ForetellError
from foretell.base.extras import missing_extra

RETRIES = 3  # of work whose process or node has died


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
        if any("No module named 'torch'" in str(cause) for cause in causes):
            raise missing_extra("neural", "For a neural model, every node of the cluster") from error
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
