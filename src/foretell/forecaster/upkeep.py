"""Keeping a model's history true: `update`, `sync`, `remove`, `rename`, `forget` and `refit`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from foretell.base.progress import notice
from foretell.base.threads import refuse_forked
from foretell.data.rows import Side
from foretell.forecaster.changes import (
    Change,
    Overlap,
    Plan,
    plan_removal,
    plan_sync,
    plan_update,
    read_rows,
    rows_to_remove,
)
from foretell.forecaster.distant import Distant
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.fitting import refitted
from foretell.forecaster.questions import Names
from foretell.forecaster.revising import carried_out, forgotten, renamed

REPORT = "Rows: "


class UpkeepMethods(FittedModel):
    """Each changes the model in place, wholly or not at all, and leaves its report in `last_change`."""

    last_change = Change()

    @property
    def until(self) -> Any:
        """The record is complete before this time. It is None for facts, and where each subject has its own clock."""
        store = self.store
        timed = store.history.kind in ("events", "mixed")
        return store.clock.times(np.array([store.history.until]))[0] if timed else None

    def update(
        self, events: Any = None, until: Any = None, *, overlap: Overlap = "auto", distant: Distant = "error"
    ) -> Self:
        """Add what is new, without a refit. Events may be late and have new names.

        A table or file is read like the one that the model was fitted on. A row with a known key replaces the old one.
        A fact whose `label` is false is removed, and stored as rejected.

        Args:
            until: The record is now complete before this time. By default, just after the latest event.
            overlap: For rows that equal stored events: "skip" them, "add" them, or with "auto" skip them if they
                come from a re-export.
            distant: For rows far after all others: an "error", or "keep" or "drop" them.
        """
        with self._changing():
            rows = read_rows(self.store, events, until is not None)
            self._carry_out(plan_update(self.store, rows, until, overlap, distant))
        return self

    def sync(self, events: Any, *, since: Any = None, until: Any = None, distant: Distant = "error") -> Self:
        """Make the period that an export covers equal to it: add its new rows, and remove the events that it lacks.

        Unless its period is stated, an export that would leave it with half of its events or fewer is refused.

        Args:
            since: Where the period begins. By default, at the export's first row that is no stray.
            until: The period ends before this time. By default, just after the export's last row.
            distant: For rows far after all others: an "error", or "keep" or "drop" them.
        """
        with self._changing():
            rows = read_rows(self.store, events, until is not None)
            self._carry_out(plan_sync(self.store, rows, since, until, distant))
        return self

    def remove(
        self,
        events: Any = None,
        *,
        subject: Names = None,
        relation: Names = None,
        object: Names = None,
        key: Names = None,
        since: Any = None,
        before: Any = None,
    ) -> Self:
        """Take events out of the history: one for each given row, or else all that pass every given filter.

        The weights stay as they are, and so do the names. `forget` erases both.
        """
        filters = {"subject": subject, "relation": relation, "object": object, "key": key}
        with self._changing():
            rows = None if events is None else rows_to_remove(self.store, events)
            self._carry_out(plan_removal(self.store, rows, filters | {"since": since, "before": before}))
        return self

    def rename(self, names: Mapping[Any, Any], *, side: Side | None = None) -> Self:
        """Change names, given as {old: new}. Where the new name exists, the two merge.

        Args:
            side: Which is meant, where a subject, a relation or an object of another kind share the name.
        """
        with self._changing():
            self._become(*renamed(self, names, side))
        return self

    def forget(self, names: Names, *, side: Side | None = None) -> Self:
        """Erase a name, or a list of them, with their events and all that was learned from them. Then `save`.

        If the fit saw any of them, this is a `refit` without them, and takes as long. If that fails, it raises the
        error, and nothing is forgotten.

        Args:
            side: Which is meant, where a subject, a relation or an object of another kind share the name.
        """
        with self._changing():
            self._become(*forgotten(self, names, side))
        return self

    def refit(self) -> Self:
        """Fit the weights again on the whole history, with the same settings, seed, questions and validation rows."""
        with self._changing():
            self._become(refitted(self), Change())
        return self

    def _changing(self) -> Any:
        """One change at a time. Questions go on while it is worked out, and wait only while it takes effect."""
        refuse_forked()
        return self.writing

    def _carry_out(self, plan: Plan) -> None:
        if plan.only_adds:
            with self.lock.alone():
                self.store.append(plan.added, plan.until, plan.ticks)
                self.last_change = plan.change
        else:
            self._become(carried_out(self, plan), plan.change)
        if plan.change.known or plan.change.ignored or (plan.change.removed and plan.change.added):
            notice(f"{REPORT}{plan.change}.")

    def _become(self, other: FittedModel, change: Change) -> None:
        state = {name: getattr(other, name) for name in ("store", "parts", "training", "forgotten")}
        with self.lock.alone():
            vars(self).update(state, last_change=change)  # one step, which no interrupt can split
