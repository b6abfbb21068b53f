"""`EventStore`: a model's events, as names and times above and as a `History` of ids below."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Ints
from foretell.base.errors import ForetellError
from foretell.data.clock import Clock
from foretell.data.events import NAMES, Events, Layout
from foretell.data.rows import MAX_ENTITIES, MAX_RELATIONS, TIMELESS, Rows, Side
from foretell.data.vocabulary import Vocabulary
from foretell.graph.history import History
from foretell.graph.scales import time_scales
from foretell.graph.triples import keys_of, triple_keys
from foretell.tasks.fitting import Validation

MAX_EVENTS = 200_000_000

KEPT = "column."

_NO_RELATION = ""
_SOURCE = ("time", "row", "file")
_LOOSE_BATCHES = 64


class EventStore:
    history: History

    def __init__(self, layout: Layout, clock: Clock, has_relations: bool, options: Mapping[str, Any]) -> None:
        self.layout = layout
        self.clock = clock
        self.has_relations = has_relations
        self.options = options
        self.entities = Vocabulary("entity", MAX_ENTITIES)
        self.relations = Vocabulary("relation", MAX_RELATIONS)
        self.sets = Vocabulary("set", MAX_EVENTS)
        self.initial = 0
        """How many of the first events came with the fit, and so are in its order; 0 where that is not known."""
        self.validation: Validation | None = None
        self.validation_origins = pl.DataFrame()
        self._origins: list[pl.DataFrame] = []  # each event's exact time, row and file, in batches
        self._loose: list[pl.DataFrame] = []

    @classmethod
    def of(cls, events: Events, validation: Events | None = None) -> "EventStore":
        """A store of `events`. Ids and order depend on what the rows say, not on the order they came in."""
        events = events.true()
        if not len(events):
            raise ForetellError("There are no events to learn from.")
        store = cls(events.layout, Clock.fit(events.table["time"]), events.has_relations, events.options)
        if not store.has_relations:
            store.relations.extend([(_NO_RELATION, 0)])
        rows, sets, _ = store._encode(events, sort=True)
        rows = rows.take(positions := _fit_order(rows))
        store.start(time_scales(rows), rows, None if sets is None else sets[positions], _origin(events)[positions])
        store.initial = rows.size
        if validation is not None:
            store.validation, store.validation_origins = store.encode(validation), _origin(validation)
        return store

    def start(self, scales: Any, rows: Rows, sets: Ints | None, origins: pl.DataFrame) -> None:
        """Begin the history with rows whose names are already in the vocabularies."""
        self.history = History(self.layout, scales, self.clock.calendar)
        self.history.reserve(len(self.entities), len(self.relations))
        self.history.append(rows, sets)
        self._origins = [origins]

    def vocabulary(self, side: Side) -> tuple[Vocabulary, int]:
        """The names of one side, and their kind."""
        if side == "relation":
            return self.relations, 0
        return self.entities, int(side == "object" and self.layout.bipartite)

    def names(self, side: Side, ids: Ints) -> pl.Series:
        if side == "relation" and not self.has_relations:
            return pl.Series(side, [None] * len(ids), pl.String)
        return self.vocabulary(side)[0].decode(ids, side)

    def labels(self, side: Side, ids: Ints) -> list[pl.Series]:
        """The column `<side>_label`, if the data came with labels for that side."""
        vocabulary, kind = self.vocabulary(side)
        labels = vocabulary.labels if kind in vocabulary.labelled_kinds else {}
        return [pl.Series(f"{side}_label", [labels.get(i) for i in ids.tolist()], pl.String)] if labels else []

    def verb(self, relation: int) -> str:
        """A relation as it stands in a sentence."""
        return f"“{self.relations.display(relation)}”" if self.has_relations else "→"

    def spoken(self, triple: Rows, asked: Mapping[str, list[str | None]] | None = None) -> dict[str, str]:
        """The parts of one triple as they stand in a sentence. One without history keeps the name `asked`."""
        words = {}
        for side, (which,) in zip(NAMES, triple, strict=False):
            if which >= 0:
                words[side] = self.verb(which) if side == "relation" else self.entities.display(which)
            else:
                words[side] = (asked and asked[side][0]) or ("→" if side == "relation" else "anyone")
        return words

    def phrase(self, triple: Rows, asked: Mapping[str, list[str | None]] | None = None) -> str:
        return " ".join(self.spoken(triple, asked).values())

    def label_table(self) -> pl.DataFrame | None:
        """All labels, in the form of `Events.labels`."""
        entities, relations = self.entities, self.relations
        rows = [(entities.names[i], text, NAMES[2 * entities.kinds[i]]) for i, text in entities.labels.items()]
        rows += [(relations.names[i], text, "relation") for i, text in relations.labels.items()]
        return pl.DataFrame(rows, ["name", "label", "role"], orient="row") if rows else None

    def encode(self, events: Events) -> Validation:
        """Rows of ids. New names get ids, but stay unknown to every question until an event has them."""
        encoded = self._encode(events)
        self.history.reserve(len(self.entities), len(self.relations))
        return encoded

    def check(self, events: Events) -> None:
        """Raise the error that `append` would raise, and change nothing."""
        self._plan(events.true())

    def append(self, events: Events) -> None:
        """Add all of the true rows, or raise an error and add none."""
        events = events.true()
        rows, sets, _ = self.encode(events)
        self.history.append(rows, sets)
        self._loose.append(_origin(events))
        if len(self._loose) >= _LOOSE_BATCHES:
            self._origins, self._loose = [*self._origins, _stacked(self._loose).rechunk()], []

    @property
    def origins(self) -> pl.DataFrame:
        """Each event's exact `time`, and its `row` and `file` in the source, in the history's order."""
        return self.history.view("origins", lambda *_: _stacked(self._origins + self._loose))

    @property
    def columns(self) -> list[str]:
        """The names of the kept columns."""
        return [name.removeprefix(KEPT) for name in self.origins.columns if name.startswith(KEPT)]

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
        numbers = numbers[_fit_order(history.rows.take(numbers))]
        ordered = history.like(history.rows.take(numbers), history.sets[numbers])
        if validation is None or (kept := self._still_held_out(validation)) is None:
            return ordered, None
        rows, sets, labels = validation
        return ordered, Validation(
            rows.take(kept), None if sets is None else sets[kept], None if labels is None else labels[kept]
        )

    def _still_held_out(self, validation: Validation) -> Bools | None:
        """Which rows no update has added to the history; or None, if too few true ones are left to stand for all."""
        asked, added = (
            pl.DataFrame({"triple": triple_keys(rows, self.layout.undirected), "time": rows.time}).to_struct()
            for rows in (validation.rows, self.history.rows.take(slice(self.initial, None)))
        )
        kept = ~asked.is_in(added.implode()).to_numpy()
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

    def _plan(self, events: Events) -> tuple[Any, list[tuple[Vocabulary, list[tuple[str, int]]]]]:
        """The ticks of `events` and their new names. All that can be wrong with them shows here."""
        table = events.table
        if len(events) and events.has_relations != self.has_relations:
            lacks = (
                "These events have no relation, but the model's do",
                "The model's events have no relation",
            )
            raise ForetellError(f"{lacks[events.has_relations]}. Read both with the same columns.")
        if len(events) + (len(self.history) if self._origins else 0) > MAX_EVENTS:
            raise ForetellError(f"A model holds at most {MAX_EVENTS:,} events.")
        ticks = self.clock.ticks(table["time"])
        ticks[np.isnan(ticks)] = TIMELESS
        ends = [(table["subject"], 0), (table["object"], self.vocabulary("object")[1])]
        new = [(self.entities, self.entities.unseen(ends))]
        if self.has_relations:
            new.append((self.relations, self.relations.unseen([(table["relation"], 0)])))
        if "set" in table:
            new.append((self.sets, self.sets.unseen([(table["set"].drop_nulls(), 0)])))
        return ticks, new

    def _encode(self, events: Events, sort: bool = False) -> Validation:
        table = events.table
        ticks, new = self._plan(events)
        for vocabulary, names in new:
            vocabulary.extend(sorted(names) if sort else names)
        if events.labels is not None:
            for role, name, label in events.labels.select("role", "name", "label").drop_nulls().iter_rows():
                vocabulary, kind = self.vocabulary(role)
                vocabulary.label(name, kind, label)

        def ids(side: Side) -> Ints:
            if side == "relation" and not self.has_relations:
                return np.zeros(len(events), np.int32)
            vocabulary, kind = self.vocabulary(side)
            return vocabulary.encode(table[side], kind)

        sets = np.maximum(self.sets.encode(table["set"].fill_null("")), -1) if "set" in table else None
        labels = table["label"].fill_null(True).to_numpy() if "label" in table else None
        return Validation(Rows(ids("subject"), ids("relation"), ids("object"), ticks), sets, labels)


def _fit_order(rows: Rows) -> Ints:
    """By time, and then by ids."""
    keys = pl.DataFrame({"time": rows.time, "triple": keys_of(rows, *NAMES)})
    return keys.select(pl.arg_sort_by("time", "triple")).to_series().to_numpy()


def _origin(events: Events) -> pl.DataFrame:
    table = events.table
    time = table["time"]
    if isinstance(time.dtype, pl.Datetime) and time.dtype.time_zone:
        time = time.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    file = [table["file"].cast(pl.Categorical)] if "file" in table else []
    kept = [table[name] for name in table.columns if name == "key" or name.startswith(KEPT)]
    return pl.DataFrame([time, table["row"], *file, *kept])


def _stacked(batches: list[pl.DataFrame]) -> pl.DataFrame:
    # Left alone, polars would join two time units at the coarser one.
    units = {getattr(batch["time"].dtype, "time_unit", None) for batch in batches}
    finest = next((unit for unit in ("ns", "us", "ms") if unit in units), None)
    if finest and len(units) > 1:
        years = (batch["time"].dt.year() for batch in batches if batch["time"].dtype.is_temporal())
        if finest == "ns" and not all(year.is_between(1678, 2261).all() for year in years):
            finest = "us"  # no type has both the nanoseconds and the range. The ticks keep the exact order
        batches = [batch.with_columns(pl.col("time").cast(pl.Datetime(finest))) for batch in batches]  # type: ignore[arg-type]
    return pl.concat(batches, how="diagonal_relaxed", rechunk=False)
