"""A small sample of each kind and layout of data, with what to ask about it and what to add to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl

import foretell as ft
from tests import samples
from tests.samples import DAYS, table


@dataclass(frozen=True)
class World:
    """The fields hold plain tables, with relations and with days as numbers. `adapt` gives them the world's layout."""

    kind: str
    """The kind of history, as the registry of models names it."""
    rows: Callable[[], pl.DataFrame]
    triples: pl.DataFrame
    batches: tuple[pl.DataFrame, pl.DataFrame]
    """They bring new names, and where there are times, one row is late."""
    new_triple: pl.DataFrame
    """Its three names come with the batches."""
    labels: pl.DataFrame
    case: Mapping
    """The `cause`, `relation` and `properties` of a question about effects."""
    options: Mapping = field(default_factory=dict)
    """Of `read`."""
    clock: Callable[[pl.Expr], pl.Expr] = lambda day: day
    has_relations: bool = True

    def adapt(self, rows):
        rows = rows if self.has_relations else rows.drop("relation")
        if self.kind == "facts" or "time" not in rows:
            return rows.drop("time", strict=False)
        return rows.with_columns(time=self.clock(pl.col("time")))

    def read(self, rows=None):
        return ft.read(self.adapt(self.rows() if rows is None else rows), **self.options)

    def time(self, day):
        return pl.select(self.clock(pl.lit(day, pl.Int64))).item()

    def table(self):
        return self.adapt(self.rows())

    @property
    def queries(self):
        return self.adapt(self.triples)

    @property
    def updates(self):
        return tuple(map(self.adapt, self.batches))

    @property
    def newcomers(self):
        return self.adapt(self.new_triple)


EVENTS = World(
    "events",
    samples.events,
    table(
        [("g0m0", "calls", "g0m1"), ("g1m2", "visits", "g2m2"), ("g3m5", "calls", "g1m1"), ("g0m0", "visits", "g1m0")]
    ),
    (
        table([("g0m0", "calls", "g2m2", DAYS), ("new", "greets", "newer", DAYS), ("g1m2", "calls", "new", DAYS + 1)]),
        table([("g0m0", "visits", "g3m3", DAYS - 3), ("new", "greets", "newer", DAYS + 2)]),
    ),
    table([("new", "greets", "newer")]),
    pl.DataFrame({"node": ["g0m0", "g0m3", "g2m1", "g2m4"], "label": ["a", "a", "b", "b"]}),
    {"cause": "g0m0", "relation": "calls", "properties": ["visits"]},
)
FACTS = World(
    "facts",
    samples.facts,
    table(
        [
            samples.facts().filter(subject="wave0", relation="country").row(0),
            ("quake1", "region", "region2"),
            ("wave2", "height", "height0"),
            ("quake3", "size", "size1"),
        ]
    ),
    (
        table([("quake1", "region", "region5"), ("new", "feeds", "newer"), ("new", "country", "country1")]),
        table([("wave2", "region", "region7"), ("quake3", "has effect", "new")]),
    ),
    table([("new", "feeds", "newer")]),
    pl.DataFrame({"node": ["quake0", "quake1", "wave2", "wave3"], "label": ["a", "a", "b", "b"]}),
    {"cause": "quake0", "relation": "has effect", "properties": ["country"]},
)

KINDS = {
    "events": EVENTS,
    "mixed": replace(
        EVENTS,
        kind="mixed",
        rows=samples.mixed,
        batches=(EVENTS.batches[0], EVENTS.batches[1].vstack(table([("quake0", "region", "region5", None)]))),
        case=FACTS.case,
    ),
    "sequences": replace(EVENTS, kind="sequences", rows=samples.sequences, options={"clock": "subject"}),
    "facts": FACTS,
}
LAYOUTS = {
    "bipartite": replace(EVENTS, options={"bipartite": True}),
    "undirected": replace(EVENTS, options={"undirected": True}),
    "dated": replace(EVENTS, clock=lambda day: date(2024, 1, 1) + pl.duration(days=day)),
    "relationless": replace(EVENTS, has_relations=False),
}
WORLDS = KINDS | LAYOUTS
