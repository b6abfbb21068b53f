"""From an update, a sync or a removal to a `Plan`. All that can be wrong shows here, before anything changes."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.errors import ForetellError, blaming, choose
from foretell.data.events import NAMES, Events
from foretell.data.reading import as_events, as_names
from foretell.data.reading.sheet import MissingColumn
from foretell.data.rows import TIMELESS, Rows, Side
from foretell.forecaster.coverage import covered_by, require_complete
from foretell.forecaster.denials import Denials
from foretell.forecaster.distant import Distant, close_by, far_ahead, running_day, screened
from foretell.forecaster.overlap import Batch, Matches
from foretell.forecaster.queries import as_series, resolve_times
from foretell.forecaster.store import EventStore, occurring
from foretell.graph.history import tick_after

Overlap = Literal["auto", "add", "skip"]

_NOTHING = np.empty(0, np.int64)


@dataclass(frozen=True)
class Change:
    """What a change to the history did, in rows."""

    added: int = 0
    replaced: int = 0
    """Stored events that a row with the same key, or with other values in the kept columns, took the place of."""
    known: int = 0
    """Rows that the history had already."""
    removed: int = 0
    renamed: int = 0
    """Stored events with a name that changed."""
    ignored: int = 0
    """Rows that were dropped for a far time, overruled by a later row with their key, or not there to be removed."""
    rejected: int = 0
    """Facts that are newly stored as false."""

    def __str__(self) -> str:
        words = {"known": "already known"}
        counts = [f"{count:,} {words.get(name, name)}" for name, count in vars(self).items() if count]
        return ", ".join(counts) or "none changed"


class Plan(NamedTuple):
    added: Events
    """With any new denials, whose label is false."""
    removed: Ints
    """The numbers of stored events."""
    until: float | None
    """The store's `stated_until` afterwards."""
    change: Change
    unvalidated: Bools | None = None
    """Which validation rows go."""
    ticks: Floats | None = None
    """Of the true rows in `added`, if they are at hand."""
    withdrawn: Rows | None = None
    """Denials that go."""

    @property
    def only_adds(self) -> bool:
        unvalidates = self.unvalidated is not None and self.unvalidated.any()
        return not (len(self.removed) or unvalidates or self.withdrawn is not None)


def read_rows(store: EventStore, source: Any, may_be_empty: bool = False, **options: Any) -> Events:
    """A source, read like the one that the model was fitted on. An empty list has no events."""
    if source is None or (isinstance(source, list | tuple) and not source):
        return store.no_events()
    try:
        return as_events(source, store.options, **options)
    except ForetellError as error:
        if may_be_empty and error.problem.endswith("it has no rows."):
            return store.no_events()
        raise


def rows_to_remove(store: EventStore, source: Any) -> Events:
    """They need no kept columns and no key, though those tell equal events apart."""
    try:
        return read_rows(store, source)
    except MissingColumn:
        return read_rows(store, source, key=False, columns=())


def plan_update(
    store: EventStore, events: Events, until: Any = None, overlap: Overlap = "auto", distant: Distant = "error"
) -> Plan:
    choose("value of overlap", overlap, get_args(Overlap), "overlap")
    true, ticks = _prepared(store, events, distant)
    stated, ignored = until_after(store, ticks, until, distant), len(events.true()) - len(true)
    denied = _denied(store, events) if "label" in events.table else _NOTHING
    overlaps = overlap != "add" and len(ticks) and ticks.min() <= store.history.latest
    if overlap == "auto" and len(ticks) == 1 and ticks[0] > TIMELESS and "file" not in true.table:
        overlaps = False
    if not overlaps and not ("key" in true.table and len(store.keys.candidates(true.table["key"]))):
        change = Change(len(true), removed=len(denied), ignored=ignored)
        return _with_denials(store, events, Plan(true, denied, stated, change, ticks=ticks))
    batch = Batch(store, true)
    matches = batch.by_key()
    if overlaps and overlap == "skip":
        matches = matches.otherwise(batch.by_content(matches))
    elif overlaps:
        alike = batch.by_content(matches)
        matches = matches.otherwise(alike.where(batch.exported_again(alike)))
    return _with_denials(store, events, _plan(true, matches, np.setdiff1d(denied, matches.number), stated, ignored))


def plan_sync(
    store: EventStore, events: Events, since: Any = None, until: Any = None, distant: Distant = "error"
) -> Plan:
    true, _ = _prepared(store, events, distant)
    first, end = tick_of(store, since, "since"), tick_of(store, until, "until")
    if not (len(true) if store.history.kind == "facts" else true.timed) and (first is None or end is None):
        raise ForetellError("An export without timed events covers no period. Give since and until.", "events")
    if first is not None and end is not None and first >= end:
        raise ForetellError(f"since, {since}, must come before until, {until}.", "since")
    batch = Batch(store, true)
    matches = batch.by_key()
    matches = matches.otherwise(batch.by_content(matches))
    covered = covered_by(store.history, batch.rows, first, end)
    if first is None or (end is None and store.history.kind != "sequences"):
        require_complete(store, covered, len(true))
    covered[matches.number[matches.found]] = False
    stated = until_after(store, batch.rows.time, until, distant)
    if until is not None and stated is not None and stated < store.history.until:  # an export of an earlier period
        stated = store.stated_until
    return _plan(true, matches, np.flatnonzero(covered), stated, len(events.true()) - len(true))


def plan_removal(store: EventStore, events: Events | None, filters: dict[str, Any]) -> Plan:
    """Of some rows, or else of all that pass the filters: subject, relation, object, key, since and before."""
    filters = {name: value for name, value in filters.items() if value is not None}
    if (events is None) == (not filters):
        raise ForetellError(
            "Give either the rows to remove, or any of subject, relation, object, key, since and before."
        )
    held_out, ignored, withdrawn = store.validation and store.validation.rows, 0, None
    if events is None:
        removed = np.flatnonzero(_passing(store, store.history.rows, store.origins, filters))
        unvalidated = held_out and _passing(store, held_out, store.validation_origins, filters)
    else:
        batch = Batch(store, store.resolved(events))
        matches = batch.by_key()
        matches = matches.otherwise(batch.by_content(matches))
        facts = batch.alike(np.flatnonzero(batch.rows.time == TIMELESS))  # one is gone only with all its copies
        removed, ignored = np.union1d(matches.number[matches.found], facts), int(np.sum(~matches.found))
        unvalidated = held_out and occurring(held_out, batch.rows, store.layout.undirected)
        if (denied := store.denials.has(batch.rows) & (batch.rows.time == TIMELESS)).any():
            withdrawn, ignored = batch.rows.take(denied), ignored - int(denied.sum())
    change = Change(removed=len(removed) + (0 if withdrawn is None else withdrawn.size), ignored=ignored)
    return Plan(store.no_events(), removed, store.stated_until, change, unvalidated, withdrawn=withdrawn)


def tick_of(store: EventStore, time: Any, option: str) -> float | None:
    if time is None:
        return None
    with blaming(option, "time"):
        if len(given := as_series(option, time)) != 1 or given.has_nulls():
            raise ForetellError(f"{option} takes one time, not {time!r}.")
        return float(resolve_times(store, given, 1)[1][0])


def _stated_until(store: EventStore, until: Any, distant: Distant, coming: Floats) -> float:
    """The tick for a user's `until`, where events at the ticks `coming` are about to be added."""
    history, clock, tick = store.history, store.clock, tick_of(store, until, "until")
    assert tick is not None
    if history.kind == "sequences":
        raise ForetellError("Each subject has its own clock here, so there is no one time for until.", "until")
    if clock.elapsed(np.array([tick]))[0] % 1 and clock.kind != "float":  # a day that has begun is not complete
        tick = float(np.floor(tick))
    if tick <= history.earliest:
        raise ForetellError(f"until is {until}, but the events begin only then or later.", "until")
    ticks = np.append(coming[coming > TIMELESS], [history.until, tick])
    if distant != "keep" and tick > history.until and far_ahead(ticks, clock, history)[-1]:
        raise ForetellError(
            f'until is {until}, far after the latest event. If it is no mistake, set distant to "keep".', "until"
        )
    return tick


def until_after(store: EventStore, coming: Floats, until: Any, distant: Distant) -> float | None:
    """The store's `stated_until`, once it has events at the ticks `coming`."""
    if until is not None:
        return _stated_until(store, until, distant, coming)
    latest, stated = float(coming.max(initial=TIMELESS)), store.stated_until
    if latest == TIMELESS or tick_after(latest) <= store.history.until:
        return stated
    return running_day(store.clock, max(latest, store.history.latest))


def _prepared(store: EventStore, events: Events, distant: Distant) -> tuple[Events, Floats]:
    """The rows that count, and their ticks."""
    events = store.resolved(events.true())
    with np.errstate(over="ignore", invalid="ignore"):
        ticks = store.ticks(events)
    if distant == "error" and close_by(ticks, store.history):
        return events, ticks
    kept = screened(events, distant, store.clock, store.history)
    return kept, ticks if kept is events else store.ticks(kept)


def _plan(events: Events, matches: Matches, removed: Ints, until: float | None, ignored: int) -> Plan:
    replaced, known = matches.number[matches.found & ~matches.equal], int(matches.equal.sum())
    change = Change(len(events) - known - len(replaced), len(replaced), known, len(removed), ignored=ignored)
    return Plan(events.filter(pl.Series(~matches.equal)), np.union1d(replaced, removed), until, change)


def _with_denials(store: EventStore, events: Events, plan: Plan) -> Plan:
    """The plan, with the facts that `events` reject. If they have one as true as well, it is true."""
    if "label" not in events.table or not len(events.denials()):
        return plan
    events = store.resolved(events)
    given = events.denials()
    names = pl.struct(pl.col(NAMES).cast(pl.String))
    stated = events.true().table.select(names).to_series().implode()
    false = given.filter(~names.is_in(stated) & names.is_first_distinct())
    rows = store.look_up(false).rows
    new = false.filter(pl.Series(~store.denials.has(rows)))
    removed = plan.removed
    if store.history.kind == "mixed":  # a statement that is false is false whatever its date
        removed = np.union1d(removed, np.flatnonzero(Denials.of(rows, store.layout.undirected).has(store.history.rows)))
    change = replace(
        plan.change,
        removed=plan.change.removed + len(removed) - len(plan.removed),
        known=plan.change.known + len(false) - len(new),
        rejected=len(new),
    )
    added = replace(events, table=pl.concat([plan.added.table, new.table], how="vertical_relaxed"))
    return plan._replace(added=added, removed=removed, change=change)


def _denied(store: EventStore, events: Events) -> Ints:
    """The stored events that rows with a false label take back."""
    false = events.filter(~pl.col("label").fill_null(True))
    batch = Batch(store, store.resolved(replace(false, table=false.table.drop("label"))))
    numbers = batch.alike(np.arange(len(false)))
    return numbers[occurring(store.history.rows.take(numbers), batch.rows, store.layout.undirected)]


def _passing(store: EventStore, rows: Rows, origins: pl.DataFrame, filters: dict[str, Any]) -> Bools:
    ids = {side: _ids(store, side, filters[side]) for side in NAMES if side in filters}

    def named(rows: Rows) -> Bools:
        tests = [np.isin(getattr(rows, side), wanted) for side, wanted in ids.items()]
        return np.all([np.ones(rows.size, bool), *tests], axis=0)

    passing = named(rows) | named(rows.turned()) if store.layout.undirected else named(rows)
    if (since := tick_of(store, filters.get("since"), "since")) is not None:
        passing &= rows.time >= since
    if (before := tick_of(store, filters.get("before"), "before")) is not None:
        passing &= (rows.time < before) & (rows.time > TIMELESS)
    if "key" in filters:
        if "key" not in store.schema:
            raise ForetellError("This model's events have no keys. Read them with key= to remove them by it.", "key")
        keys = as_names(as_series("key", filters["key"])).cast(pl.String).implode()
        passing &= "key" in origins and origins["key"].is_in(keys).fill_null(False).to_numpy()
    return passing


def _ids(store: EventStore, side: Side, names: Any) -> list[int]:
    return [store.locate(name, side, side)[1] for name in as_names(as_series(side, names)).to_list()]
