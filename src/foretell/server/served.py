"""`ServedModel`: one model, in memory and on disk, as events arrive."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from foretell.base.errors import ForetellError
from foretell.base.locks import ReadWriteLock
from foretell.base.progress import notice
from foretell.forecaster.changes import Change, Plan
from foretell.forecaster.fitting import refit_stale, stale_parts
from foretell.forecaster.forecaster import Forecaster, load
from foretell.forecaster.logged import (
    MARK,
    add_batch,
    as_batch,
    mark_of,
    remove_leftovers,
    replay,
    stranded,
    version_of,
)
from foretell.forecaster.revising import carried_out
from foretell.forecaster.saving import load_model, save_model
from foretell.graph.index import first_times
from foretell.server.limits import Refusal
from foretell.storage.log import EventLog, Mark, StorageError, log_path
from foretell.storage.writer import sole_writer

Revision = Callable[[Forecaster], tuple[Forecaster, Change]]
"""Makes a new model, and leaves the given one as it is."""


class ServedModel:
    """Questions wait only while a batch goes into memory. Writing to disk holds up nothing but other writes."""

    _mark: Mark

    def __init__(self, path: Path, read_only: bool = False, adopt_log: bool = False) -> None:
        self.path, self.read_only = path.expanduser(), read_only
        self.unfolded = 0
        """Events that only the log has on disk."""
        self.broken: str | None = None
        self._lock, self._writing = ReadWriteLock(), threading.RLock()
        self._since: list[Callable[[Forecaster], Forecaster]] | None = None
        self._unsaved = False
        with ExitStack() as stack:
            if read_only or not self.path.is_file():
                self._model = load(path)
            else:
                self._open(stack, adopt_log)
            warm_up(self._model)
            self._held = stack.pop_all()

    @property
    def batch(self) -> int:
        """The number of the latest change."""
        return 0 if self.read_only else self._mark.number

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

    def post(
        self, planner: Callable[[Forecaster], Plan], key: str | None = None, digest: bytes | None = None
    ) -> dict[str, Any]:
        """Plan a change, put it on disk, and apply it. One whose `key` came before is not made again."""
        with self._writing:
            self._require_sound()
            model = self._model
            if key is not None and (receipt := self._log.receipt(key)):
                if receipt.digest not in (digest, None):
                    raise Refusal(f"The key {key!r} was used before, for other events.", "key", 409)
                return self._report(Change()) | {"batch": receipt.number, "duplicate": True}
            if (plan := planner(model)).only_adds:
                self._add(plan, key, digest)
                return self._report(plan.change)

            def revision(given: Forecaster) -> tuple[Forecaster, Change]:
                own = plan if given is model else planner(given)
                return carried_out(given, own), own.change

            return self.revise(revision, key, digest)

    def revise(self, revision: Revision, key: str | None = None, digest: bytes | None = None) -> dict[str, Any]:
        """Make a change that rewrites the past. The log cannot hold one, so it goes straight into the model file."""
        with self._writing:
            self._require_sound()
            old = self._model
            model, change = revision(old)
            warm_up(model)
            # An empty batch moves the mark on, so that no copy from before the change can be saved over it.
            self._add(Plan(old.store.no_events(), np.empty(0, np.int64), old.store.stated_until, Change()))
            if model.forgotten:  # the log first: after a crash, a file without the name must mean that it is gone
                self.checkpoint()
                self._log.scrub(model.forgotten)
                key, model, self._since = None, replace(model, forgotten=()), None
            self._take_over(model)
            if self._since is not None:
                self._since.append(lambda refitted: revision(refitted)[0])
            with suppress(StorageError):  # a retry would find nothing left to change
                self._log.sign(self._mark, key, digest)
            return self._report(change)

    def checkpoint(self) -> int:
        """Fold the log into the model file, and say how many events that were."""
        with self._writing:
            self._require_sound()
            if (folded := self.unfolded) or self._unsaved:
                self._save(self._model)
                self._fold()
            return folded

    @contextmanager
    def branching(self, copy: Path) -> Iterator[None]:
        """Save the model to `copy`, and remember the changes that come after it, for `succeed`."""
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
        warm_up(model)
        with self._writing:
            self._require_sound()
            if self._since is None:
                raise ForetellError("A name was forgotten meanwhile.")
            for change in self._since:
                model = change(model)
            model.metadata = self._model.metadata
            self._take_over(model)

    def _add(self, plan: Plan, key: str | None = None, digest: bytes | None = None) -> None:
        model = self._model
        model.store.check(plan.added)
        batch = as_batch(model, plan.added, plan.until)
        self._log.append(mark := Mark.new(self._mark.number + 1), batch, key, digest)
        try:
            with self._lock.alone():
                add_batch(model, batch)
        except BaseException as error:  # such as a lack of memory. The model is as it was
            self.broken = f"An update failed with {error!r}. Restart the service: nothing acknowledged is lost."
            self._log.withdraw(mark)
            self.broken = None
            raise Refusal(f"The batch failed with {error!r}, and none of it was added.", status=503) from error
        self._mark, self._unsaved = mark, True
        self.unfolded += len(plan.added)

        def again(refitted: Forecaster) -> Forecaster:
            add_batch(refitted, batch)
            return refitted

        if self._since is not None:
            self._since.append(again)

    def _take_over(self, model: Forecaster) -> None:
        self._save(model)
        self._model = model  # a question that is under way ends on the old one, which no longer changes
        with suppress(StorageError):  # the next checkpoint will try again, and report it
            self._fold()

    def _report(self, change: Change) -> dict[str, Any]:
        model = self._model
        state = {"duplicate": False, "events": len(model.store.history), "until": model.until}
        return {"batch": self._mark.number, **asdict(change), **state}

    def _open(self, stack: ExitStack, adopt_log: bool) -> None:
        stack.enter_context(sole_writer(self.path))
        self._version = version_of(self.path)
        self._model = model = load_model(Forecaster, self.path)
        stack.enter_context(sole_writer(log_path(self.path)))
        self._log = log = stack.enter_context(closing(EventLog(self.path, write=True)))
        remove_leftovers(self.path)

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
        self.unfolded, self._unsaved = 0, False

    def _require_sound(self) -> None:
        if self.broken:
            raise Refusal(self.broken, status=503)


def warm_up(model: Forecaster) -> None:
    """Build the index and load the kernels, so that the first request does not wait for that."""
    store = model.store
    history = store.history
    known = store.table(np.array([np.argmin(history.rows.time)])).row(0, named=True)
    first_times(history.index, np.zeros(1))
    with suppress(ForetellError):  # such as where the only day with events still runs
        model.history(known["subject"], k=1)
        if "predict" in model.tasks:
            model.predict(subject=known["subject"], relation=known["relation"])
