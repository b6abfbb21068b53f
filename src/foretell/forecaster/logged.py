"""A model file and the service's log beside it are one store. This keeps `load` and `save` true to that.

A model's metadata has the mark of the last batch that it holds. File and mark change in one atomic step, so a
batch is in the file, or it comes after the mark and is replayed: never both, and never neither.
"""

import glob
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np

from foretell.base.errors import ForetellError
from foretell.base.progress import notice
from foretell.data.events import Events
from foretell.forecaster.fitted import FittedModel
from foretell.storage.log import Batch, EventLog, Mark, log_path
from foretell.storage.writer import sole_writer

M = TypeVar("M", bound=FittedModel)

MARK = "event_log"


def mark_of(model: FittedModel | None) -> Mark | None:
    return Mark(*model.metadata[MARK]) if model is not None and MARK in model.metadata else None


def replay(model: FittedModel, log: EventLog, after: int) -> None:
    """Add the log's batches after that number to the model."""
    for mark, batch in log.after(after):
        add_batch(model, batch)
        model.metadata[MARK] = list(mark)


def as_batch(model: FittedModel, events: Events, until: float | None) -> Batch:
    """With a time in place of the tick, since a refit may count ticks in another way."""
    return Batch(events, None if until is None else model.store.clock.times(np.array([until])))


def add_batch(model: FittedModel, batch: Batch) -> None:
    store = model.store
    store.append(batch.events, None if batch.until is None else float(store.clock.ticks(batch.until)[0]))


def refit_folder(path: str | os.PathLike[str]) -> Path:
    target = Path(path).expanduser().resolve()
    return target.with_name(f".{target.name}.refit")


def remove_leftovers(path: str | os.PathLike[str]) -> None:
    """Delete the copies of the model that a killed checkpoint or refit has left beside it."""
    target = Path(path).expanduser().resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        draft.unlink(missing_ok=True)
    shutil.rmtree(refit_folder(path), ignore_errors=True)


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
    """Refuse to let `model`, or one yet to be fitted, take the place of a file if posted events would be lost.

    Once the file is written, the names that the model has forgotten go from the files beside it too.
    """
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
        if model is not None and model.forgotten:
            remove_leftovers(path)
            if log_path(path).exists():
                with closing(EventLog(path, write=True)) as log:
                    if (mark := mark_of(model)) and log.continues(mark):
                        log.fold(mark)
                    log.scrub(model.forgotten)


def stranded(log: EventLog, path: str | os.PathLike[str]) -> str:
    return (
        f"{log.path} holds {log.unfolded():,} events that were posted to another model than the one now in {path}. "
        "Put that model back, or add them to this one with `foretell serve --adopt-log`, or delete the log."
    )
