"""`ServedModel`: one model, in memory and on disk, as events arrive."""

import glob
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from foretell.base.errors import ForetellError
from foretell.base.locks import ReadWriteLock
from foretell.base.progress import notice
from foretell.data.events import Events
from foretell.forecaster.fitting import refit_stale, stale_parts
from foretell.forecaster.forecaster import Forecaster, load
from foretell.forecaster.logged import MARK, mark_of, replay, stranded, version_of
from foretell.forecaster.saving import load_model, save_model
from foretell.server.limits import Refusal
from foretell.storage.log import EventLog, Mark, StorageError, log_path
from foretell.storage.writer import sole_writer


class Posted(NamedTuple):
    batch: int
    added: int
    duplicate: bool
    events: int


class ServedModel:
    """Questions wait only while a batch goes into memory. Writing to disk holds up nothing but other writes."""

    _mark: Mark

    def __init__(self, path: Path, read_only: bool = False, adopt_log: bool = False) -> None:
        self.path, self.read_only = path.expanduser(), read_only
        self.unfolded = 0
        """Events that only the log has on disk."""
        self.broken: str | None = None
        self._lock, self._writing = ReadWriteLock(), threading.RLock()
        self._since: list[Events] | None = None
        with ExitStack() as stack:
            if read_only or not self.path.is_file():
                self._model = load(path)
            else:
                self._open(stack, adopt_log)
            warm_up(self._model)
            self._held = stack.pop_all()

    def close(self) -> None:
        with self._writing, self._held:
            if not self.broken:
                self.checkpoint()
            self.broken = "The service has stopped."

    @contextmanager
    def reading(self) -> Iterator[Forecaster]:
        """The model, which no batch changes meanwhile."""
        with self._lock.shared():
            self._require_sound()
            yield self._model

    def post(self, events: Events, key: str | None = None, digest: bytes | None = None) -> Posted:
        """Check, log and apply a batch. One whose `key` came before is not added again."""
        with self._writing:
            self._require_sound()
            model = self._model
            if key is not None and (receipt := self._log.receipt(key)):
                if receipt.digest != digest:
                    raise Refusal(f"The key {key!r} was used before, for other events.", "key", 409)
                return Posted(receipt.number, 0, True, len(model.store.history))
            model.store.check(events)
            self._log.append(mark := Mark.new(self._mark.number + 1), events, key, digest)
            with self._lock.alone():
                try:
                    model.update(events)
                except BaseException as error:
                    # Such as a lack of memory. The model may be half changed, so it must not answer or be saved.
                    self.broken = f"An update failed with {error!r}. Restart the service: nothing acknowledged is lost."
                    self._log.withdraw(mark)
                    raise Refusal(self.broken, status=503) from error
            self._mark = mark
            self.unfolded += len(events)
            if self._since is not None:
                self._since.append(events)
            return Posted(mark.number, len(events), False, len(model.store.history))

    def checkpoint(self) -> int:
        """Fold the log into the model file, and say how many events that were."""
        with self._writing:
            self._require_sound()
            if folded := self.unfolded:
                self._save(self._model)
                self._fold()
            return folded

    @contextmanager
    def branching(self, copy: Path) -> Iterator[None]:
        """Save the model to `copy`, and remember the batches that come after it, for `succeed`."""
        with self._writing:
            self._require_sound()
            save_model(self._model, copy)
            self._since = []
        try:
            yield
        finally:
            with self._writing:
                self._since = None

    def succeed(self, model: Forecaster) -> None:
        """Put a model that has the events of the copy in the place of the present one."""
        assert self._since is not None
        warm_up(model)
        with self._writing:
            self._require_sound()
            for events in self._since:
                model.update(events)
            model.metadata = self._model.metadata
            self._save(model)
            self._model = model  # a question that is under way ends on the old one, which no longer changes
            with suppress(StorageError):  # the next checkpoint will try again, and report it
                self._fold()

    def _open(self, stack: ExitStack, adopt_log: bool) -> None:
        stack.enter_context(sole_writer(self.path))
        self._version = version_of(self.path)
        self._model = model = load_model(Forecaster, self.path)
        stack.enter_context(sole_writer(log_path(self.path)))
        self._log = log = stack.enter_context(closing(EventLog(self.path, write=True)))
        target = self.path.resolve()
        for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
            draft.unlink()  # of a checkpoint that was killed

        mark, self.unfolded = mark_of(model), log.unfolded()
        continued = log.continues(mark)
        if self.unfolded and not (continued or adopt_log):
            raise ForetellError(stranded(log, self.path))
        if continued or self.unfolded:
            replay(model, log, mark.number if mark and continued else 0)
        stale = stale_parts(model)
        refit_stale(model, self.path, "The service will save them.")
        if continued or self.unfolded:
            self._mark = Mark(*model.metadata[MARK])
            try:
                if stale:
                    self._save(model)
            except StorageError as error:  # file and log still agree, so the service can go on
                notice(str(error))
        else:
            if log.has(mark):
                notice(f"{self.path} is an older copy of the model, without the events that were posted since.")
            self._mark = Mark.new()
            self._save(model)
            log.restart(self._mark)
        if adopt_log:
            self.checkpoint()

    def _save(self, model: Forecaster) -> None:
        if version_of(self.path) not in (self._version, ()):
            raise StorageError(
                f"Another program has replaced {self.path}, so the service will not write over it. "
                "Posted events stay in the log. To add them to the new file, restart with --adopt-log."
            )
        model.metadata[MARK] = list(self._mark)
        try:
            save_model(model, self.path)
        except ForetellError as error:
            raise StorageError(str(error)) from error
        finally:
            self._version = version_of(self.path)

    def _fold(self) -> None:
        self._log.fold(self._mark)
        self.unfolded = 0

    def _require_sound(self) -> None:
        if self.broken:
            raise Refusal(self.broken, status=503)


def warm_up(model: Forecaster) -> None:
    """Build the index and load the kernels, so that the first request does not wait for that."""
    latest = model.store.table(slice(-1, None)).row(0, named=True)  # type: ignore[arg-type]
    model.history(latest["subject"], k=1)
    if "predict" in model.tasks:
        model.predict(subject=latest["subject"], relation=latest["relation"])
