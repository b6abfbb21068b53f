"""`EventStore`: a model's events, as names and times above and as a `History` of ids below."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import EllipsisType
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.errors import ForetellError
from foretell.data.clock import Clock
from foretell.data.events import KEPT, NAMES, Events, Layout
from foretell.data.rows import TIMELESS, Rows
from foretell.forecaster.denials import Denials
from foretell.forecaster.naming import NameBook
from foretell.forecaster.origins import KeyIndex, origins_of, require_same_kinds, stacked
from foretell.graph.history import History, tick_after
from foretell.graph.index import fit_order
from foretell.graph.scales import time_scales
from foretell.graph.triples import triple_keys
from foretell.tasks.fitting import Validation

MAX_EVENTS = 200_000_000

_SOURCE = ("time", "row", "file")
_LOOSE_BATCHES = 64


class EventStore(NameBook):
    """`append` changes it in place. Any other change is made to a `copy`, which has the same ids."""

    history: History

    def __init__(self, layout: Layout, clock: Clock, has_relations: bool, options: Mapping[str, Any]) -> None:
        super().__init__(layout, has_relations, MAX_EVENTS)
        self.clock = clock
        self.options = options
        self.initial = 0
        """How many of the first events came with the fit, and so are in its order; 0 where that is not known."""
        self.stated_until: float | None = None
        """Where the record ends, if that is not simply after its latest event."""
        self.validation: Validation | None = None
        self.validation_origins = pl.DataFrame()
        self.denials = Denials.of(None, layout.undirected)
        self.schema: dict[str, pl.DataType] = {}
        """Of `origins`. The type of `time` is that of the latest batch."""
        self._origins: tuple[pl.DataFrame, ...] = ()
        self._loose: tuple[pl.DataFrame, ...] = ()
        self._keys: KeyIndex | None = None

    @classmethod
    def of(cls, events: Events, validation: Events | None = None) -> "EventStore":
        """A store of `events`. Ids and order depend on what the rows say, not on the order they came in."""
        given, events = events, events.true()
        if not len(events):
            raise ForetellError("There are no events to learn from.")
        store = cls(events.layout, Clock.fit(events.table["time"]), events.has_relations, events.options)
        store.stand_in_for(events)
        rows, sets, _ = store._encode(events, sort=True)
        rows = rows.take(positions := fit_order(rows))
        origins = origins_of(events)[positions]
        store.start(time_scales(rows), rows, None if sets is None else sets[positions], origins)
        store.initial = rows.size
        store._deny(given)
        store.denials = store.denials.without(rows)
        if validation is not None:
            store.validation, store.validation_origins = store.encode(validation), origins_of(validation)
        return store

    def start(self, scales: Any, rows: Rows, sets: Ints | None, origins: pl.DataFrame) -> None:
        """Begin the history with rows whose names are already in the vocabularies."""
        self.history = History(self.layout, scales, self.clock.calendar)
        self.history.reserve(len(self.entities), len(self.relations))
        self.history.append(rows, sets)
        self._origins, self._loose, self._keys, self.schema = (origins,), (), None, dict(origins.schema)
        self.end_at(self.stated_until)

    def end_at(self, until: float | None) -> None:
        """Say where the record ends. None is just after the latest event."""
        self.stated_until = until
        self.history.until = tick_after(self.history.latest) if until is None else until

    def encode(self, events: Events) -> Validation:
        """Rows of ids. New names get ids, but stay unknown to every question until an event has them."""
        encoded = self._encode(events)
        self.history.reserve(len(self.entities), len(self.relations))
        return encoded

    def look_up(self, events: Events) -> Validation:
        """Rows of ids, with UNKNOWN for new names. Nothing changes."""
        return self._ids(events, self.ticks(events))

    def append(self, events: Events, until: float | EllipsisType | None = ..., ticks: Floats | None = None) -> None:
        """Add all of the true rows, whatever they overlap, and the denials; or raise, even an interrupt, and add none.

        Args:
            until: As in `end_at`. If it is left out, a stated end stands unless the rows pass it.
            ticks: What the method `ticks` gave for these rows, to save time.
        """
        given, events = events, events.true()
        ticks, new, origins = self.ticks(events) if ticks is None else ticks, self.unseen(events), origins_of(events)
        with self._all_or_nothing():
            history, before = self.history, self.history.until
            self.learn([(vocabulary, sorted(names)) for vocabulary, names in new], events.labels)
            history.reserve(len(self.entities), len(self.relations))
            self._deny(given)
            if len(events):
                rows, sets, _ = self._ids(events, ticks)
                if rows.size > 1 and ticks.max() > TIMELESS:  # so that the order of an export's rows has no say
                    rows = rows.take(order := fit_order(rows))
                    sets, origins = None if sets is None else sets[order], origins[order]
                if self._keys and "key" in origins:
                    self._keys.add(origins["key"], len(history))
                history.append(rows, sets)
                self.denials = self.denials.without(rows)
                self._loose += (origins,)
                if origins.width > 2:
                    self.schema = self.schema | {n: kind for n, kind in origins.schema.items() if n not in self.schema}
                if len(self._loose) >= _LOOSE_BATCHES:
                    self._origins, self._loose = (*self._origins, stacked(self._loose).rechunk()), ()
            self.end_at((self.stated_until if history.until == before else None) if until is ... else until)

    def check(self, events: Events) -> None:
        """Raise the error that `append` would raise, and change nothing."""
        self.ticks(events.true())
        self.unseen(events)

    def _deny(self, events: Events) -> None:
        if "label" in events.table and len(false := events.denials()):
            self.denials = self.denials.joined(self._encode(false, sort=True).rows)
            self.history.reserve(len(self.entities), len(self.relations))

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        history, state = self.history, vars(self) | {"_keys": None}
        extent = len(history), history.sizes, history.until
        counts = [(each, len(each), len(each.labels)) for each in (self.entities, self.relations, self.sets)]
        try:
            yield
        except BaseException:
            while True:
                try:
                    vars(self).update(state)
                    history.truncate(*extent)
                    for vocabulary, names, labels in counts:
                        vocabulary.truncate(names, labels)
                    break
                except KeyboardInterrupt:  # a second one must not leave it half undone
                    continue
            raise

    def copy(self) -> Self:
        """With vocabularies of its own. It shares the history, until `start` gives it another."""
        other = copy.copy(self)
        other.entities, other.relations, other.sets = self.entities.copy(), self.relations.copy(), self.sets.copy()
        return other

    def without(self, gone: Bools, unvalidated: Bools | None = None) -> Self:
        """A copy that lacks some events, and some validation rows."""
        other, history, kept = self.copy(), self.history, ~gone
        other.start(history.scales, history.rows.take(kept), history.sets[kept], self.origins.filter(kept))
        other.initial = int(kept[: self.initial].sum())
        if self.validation is not None and unvalidated is not None:
            other.validation = None if unvalidated.all() else _taken(self.validation, ~unvalidated)
            other.validation_origins = self.validation_origins.filter(~unvalidated)
        return other

    def merge(self, entities: Ints, relations: Ints) -> None:
        """In a copy: put for each id the one that these arrays have in its place."""

        def merged(rows: Rows) -> Rows:
            return Rows(entities[rows.subject], relations[rows.relation], entities[rows.object], rows.time)

        self.start(self.history.scales, merged(self.history.rows), self.history.sets, self.origins)
        if self.validation is not None:
            self.validation = self.validation._replace(rows=merged(self.validation.rows))
        self.denials = Denials.of(merged(self.denials.rows), self.layout.undirected).without(self.history.rows)
        if any(np.any(ids != np.arange(len(ids))) for ids in (entities, relations)):
            self.initial = 0

    def sort(self) -> None:
        """In a copy: put timed events in the order of a fit, so that answers do not show how they arrived."""
        if (history := self.history).kind != "facts":
            order = fit_order(history.rows)
            self.start(history.scales, history.rows.take(order), history.sets[order], self.origins[order])
            self.initial = 0

    def blank(self, words: list[str]) -> None:
        """In a copy: empty the cells of kept columns that hold one of these words."""

        def blanked(table: pl.DataFrame) -> pl.DataFrame:
            texts = (pl.col(name) for name, kind in table.schema.items() if name.startswith(KEPT) and kind == pl.String)
            return table.with_columns(pl.when(~text.is_in(words)).then(text) for text in texts)

        self.validation_origins = blanked(self.validation_origins)
        self.start(self.history.scales, self.history.rows, self.history.sets, blanked(self.origins))

    def erase_unused(self, first: int) -> None:
        """In a copy: erase the set ids that no row has, and such entities from the id `first` on."""
        entities, sets = np.arange(len(self.entities)) < first, np.zeros(len(self.sets) + 1, bool)
        for rows, ids, _ in filter(None, (Validation(self.history.rows, self.history.sets, None), self.validation)):
            entities[rows.subject] = entities[rows.object] = True
            if ids is not None:
                sets[ids] = True
        entities[self.denials.rows.subject] = entities[self.denials.rows.object] = True
        self.entities.erase(np.flatnonzero(~entities).tolist())
        self.sets.erase(np.flatnonzero(~sets[:-1]).tolist())

    @property
    def keys(self) -> KeyIndex:
        if self._keys is None:
            keys = KeyIndex()
            if "key" in self.schema:
                keys.add(self.origins["key"], 0)
            self._keys = keys
        return self._keys

    @property
    def origins(self) -> pl.DataFrame:
        """Each event's exact `time`, its `row` and `file` in the source, its `key` and its kept columns."""
        return self.history.view("origins", lambda *_: stacked(self._origins + self._loose))

    @property
    def columns(self) -> list[str]:
        """The names of the kept columns."""
        return [name.removeprefix(KEPT) for name in self.schema if name.startswith(KEPT)]

    def column(self, name: str) -> pl.Series:
        """A kept column, in the history's order. It is null for events that came without it."""
        if KEPT + name not in self.origins:
            kept = f"It has: {', '.join(self.columns)}." if self.columns else "It has none."
            raise ForetellError(
                f"The model has no column {name!r}. {kept} To keep one, read the events with "
                f"columns=[{name!r}] (--columns {name}) and fit again."
            )
        return self.origins[KEPT + name].alias(name)

    def table(self, numbers: Ints) -> pl.DataFrame:
        """The events with these numbers, in the user's names and times, with their `row` and `file`."""
        rows, origins = self.history.rows.take(numbers), self.origins
        names = [self.names(side, getattr(rows, side)) for side in NAMES]
        labels = [column for side in NAMES for column in self.labels(side, getattr(rows, side))]
        return pl.DataFrame(
            [*names, *self._zoned(origins[[name for name in _SOURCE if name in origins]][numbers]), *labels]
        )

    def events(self) -> Events:
        """All events, as `read` would give them."""
        return self._decoded(Validation(self.history.rows, self.history.sets, None), self.origins)

    def denied_events(self) -> Events:
        """The denials, as `read` would give them."""
        rows = self.denials.rows
        origins = pl.DataFrame({"time": pl.Series([None] * rows.size), "row": np.arange(rows.size, dtype=np.uint32)})
        return self._decoded(Validation(rows, None, np.zeros(rows.size, bool)), origins)

    def no_events(self) -> Events:
        schema = dict.fromkeys(NAMES, pl.String) | {"time": pl.Null, "row": pl.UInt32}
        return Events(pl.DataFrame(schema=schema), self.layout)

    def validation_events(self) -> Events | None:
        """The validation rows that a refit can use, as `read` would give them."""
        if self.validation is None or (kept := self._still_held_out(self.validation)) is None:
            return None
        return self._decoded(self.validation, self.validation_origins).filter(pl.Series(kept))

    def for_fitting(self, until: float) -> tuple[History, Validation | None]:
        """The events up to `until` in the order that parts rely on, which updates do not keep; and what is held out."""
        history, validation = self.history, self.validation
        if self.initial == len(history) and history.latest <= until:
            return history, validation
        numbers = np.flatnonzero(history.rows.time <= until)
        numbers = numbers[fit_order(history.rows.take(numbers))]
        ordered = history.like(history.rows.take(numbers), history.sets[numbers])
        if validation is None or (kept := self._still_held_out(validation)) is None:
            return ordered, None
        return ordered, _taken(validation, kept)

    def _still_held_out(self, validation: Validation) -> Bools | None:
        """Which rows no update has added to the history; or None, if too few true ones are left to stand for all."""
        kept = ~occurring(validation.rows, self.history.rows.take(slice(self.initial, None)), self.layout.undirected)
        true = kept if validation.labels is None else kept[validation.labels]
        return kept if 2 * true.sum() >= len(true) else None

    def _decoded(self, encoded: Validation, origins: pl.DataFrame) -> Events:
        rows, sets, labels = encoded
        columns = [*(self.names(side, getattr(rows, side)) for side in NAMES), *self._zoned(origins)]
        if sets is not None and len(self.sets):
            columns.append(self.sets.decode(sets, "set"))
        if labels is not None:
            columns.append(pl.Series("label", labels))
        return Events(pl.DataFrame(columns), self.layout, self.label_table(), self.options)

    def _zoned(self, origins: pl.DataFrame) -> pl.DataFrame:
        zoned = self.clock.zone and isinstance(origins["time"].dtype, pl.Datetime)
        return origins.with_columns(pl.col("time").dt.convert_time_zone(self.clock.zone or "")) if zoned else origins

    def ticks(self, events: Events) -> Floats:
        """The ticks of `events`, or an error if they do not go with the stored ones."""
        self.require_same_parts(events)
        require_same_kinds(events.table, self.schema)
        if len(events) + (len(self.history) if self._origins else 0) > MAX_EVENTS:
            raise ForetellError(f"A model holds at most {MAX_EVENTS:,} events.")
        ticks = self.clock.ticks(events.table["time"])
        ticks[np.isnan(ticks)] = TIMELESS
        return ticks

    def _encode(self, events: Events, sort: bool = False) -> Validation:
        ticks, new = self.ticks(events), self.unseen(events)
        self.learn([(vocabulary, sorted(names)) for vocabulary, names in new] if sort else new, events.labels)
        return self._ids(events, ticks)

    def _ids(self, events: Events, ticks: Floats) -> Validation:
        table = events.table
        sets = np.maximum(self.sets.encode(table["set"].fill_null("")), -1) if "set" in table else None
        labels = table["label"].fill_null(True).to_numpy() if "label" in table else None
        return Validation(Rows._make([*(self.ids(side, table[side]) for side in NAMES), ticks]), sets, labels)


def occurring(rows: Rows, among: Rows, undirected: bool) -> Bools:
    """Which rows have the names and the time of one of the others."""
    asked, known = (
        pl.DataFrame({"triple": triple_keys(each, undirected), "time": each.time}).to_struct() for each in (rows, among)
    )
    return asked.is_in(known.implode()).to_numpy()


def _taken(validation: Validation, kept: Bools) -> Validation:
    rows, sets, labels = validation
    return Validation(rows.take(kept), None if sets is None else sets[kept], None if labels is None else labels[kept])
