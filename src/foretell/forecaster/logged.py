"""A model file and the service's log beside it are one store. This keeps `load` and `save` true to that.

A model's metadata has the mark of the last batch that it holds. File and mark change in one atomic step, so a
batch is in the file, or it comes after the mark and is replayed: never both, and never neither.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from foretell.base.errors import ForetellError
from foretell.base.progress import notice
from foretell.forecaster.fitted import FittedModel
from foretell.storage.log import EventLog, Mark, log_path
from foretell.storage.writer import sole_writer

M = TypeVar("M", bound=FittedModel)

MARK = "event_log"


def mark_of(model: FittedModel | None) -> Mark | None:
    return Mark(*model.metadata[MARK]) if model is not None and MARK in model.metadata else None


def replay(model: FittedModel, log: EventLog, after: int) -> None:
    """Add the log's batches after that number to the model."""
    for mark, events in log.after(after):
        model.store.append(events)
        model.metadata[MARK] = list(mark)


def version_of(path: str | os.PathLike[str]) -> tuple[int, ...]:
    """What changes when a file is replaced or rewritten."""
    try:
        status = Path(path).expanduser().stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def with_logged_events(load: Callable[[], M], path: str | os.PathLike[str]) -> M:
    """The model that `load` reads from `path`, with every event that a service has acknowledged for it."""
    while True:
        version, model = version_of(path), load()
        if not log_path(path).exists():
            return model
        with closing(EventLog(path)) as log:
            if (mark := mark_of(model)) and log.continues(mark):
                replay(model, log, mark.number)
                return model
            if version == version_of(path):  # otherwise a checkpoint came between the two readings
                if log.unfolded():
                    notice(stranded(log, path))
                return model


@contextmanager
def sparing_logged_events(model: FittedModel | None, path: str | os.PathLike[str]) -> Iterator[None]:
    """Refuse to let `model`, or one yet to be fitted, take the place of a file if posted events would be lost."""
    with ExitStack() as stack:
        if log_path(path).exists():
            try:
                stack.enter_context(sole_writer(log_path(path)))
            except ForetellError as error:
                advice = "Post events to the running service, or stop it, or save under another name."
                raise ForetellError(f"Cannot replace {path}. {error} {advice}") from error
            with closing(EventLog(path)) as log:
                mark = mark_of(model)
                if not log.continues(mark) and (log.has(mark) or log.unfolded()):
                    raise ForetellError(
                        f"Events were posted to {path} that this model does not have. Load that file again to "
                        f"get them, or save under another name, or delete {log.path} to drop them."
                    )
        yield


def stranded(log: EventLog, path: str | os.PathLike[str]) -> str:
    return (
        f"{log.path} holds {log.unfolded():,} events that were posted to another model than the one now in {path}. "
        "Put that model back, or add them to this one with `foretell serve --adopt-log`, or delete the log."
    )
