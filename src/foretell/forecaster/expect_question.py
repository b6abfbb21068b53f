"""From the options of `expect` to rows of codes and windows of ticks; and from codes back to names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError, blaming, choose
from foretell.data.durations import Duration
from foretell.data.events import KEPT, NAMES
from foretell.data.reading import as_names
from foretell.data.rows import OPEN, TIMELESS, UNKNOWN, Rows, Side
from foretell.forecaster.queries import ResolvedQueries, as_series, resolve_names
from foretell.forecaster.questions import Unknown
from foretell.forecaster.store import EventStore
from foretell.tasks.expect.hierarchy import Hierarchy, distinct_rows
from foretell.tasks.expect.level import Windows
from foretell.tasks.expect.past import Past
from foretell.tasks.expect.selection import Selection
from foretell.tasks.expect.series import EVENTS, SETS

MAX_STEPS = 1_000
MAX_DIMENSIONS = 5

_SIDES: dict[str, Side] = {side: side for side in NAMES}
_UNITS = {"events": EVENTS, "sets": SETS}
_TAKEN = ("query", "start", "end", "probability", "count", "usual", "total", "time", "in_sample", "unknown", "until")


class Categories(NamedTuple):
    """A kept column, as a dimension."""

    values: pl.Series
    """Distinct and in order, with null first."""
    codes: Ints
    """Each event's place among them."""


@dataclass(frozen=True)
class CountQuestion:
    """All that is asked but the time. A dimension is a side, or `KEPT` and the name of a column."""

    store: EventStore
    filters: Mapping[str, Ints]
    by: tuple[str, ...]
    unit: int
    total: str | None
    within: Duration
    every: Duration | None
    after: Duration
    has_unknown: bool

    @classmethod
    def of(
        cls,
        store: EventStore,
        asked: ResolvedQueries,
        sides: Mapping[str, Any],
        where: Any,
        by: Any,
        of: str,
        total: str | None,
        durations: tuple[Duration, Duration | None, Duration],
        unknown: Unknown,
    ) -> "CountQuestion":
        """`durations` are within, every and after."""
        filters, standing = {}, float(asked.rows.time.max(initial=-np.inf))
        for side in NAMES:
            if sides[side] is not None:
                if asked.table is not None and side in asked.table:
                    raise ForetellError(f"{side} is given both as a keyword and as a column of the queries.", side)
                with blaming(side):
                    names = as_names(_listed(side, sides[side])).unique(maintain_order=True).to_list()
                if None in names:
                    raise ForetellError(f"{side} has an empty name.", side)
                filters[side] = resolve_names(store, side, names, np.full(len(names), standing), unknown, side)
        if not isinstance(where, Mapping | None):
            raise ForetellError('where maps columns to values, such as {"channel": ["web", "app"]}.', "where")
        with blaming("where"):
            for name, values in (where or {}).items():
                filters[KEPT + str(name)] = _codes_of(store, str(name), _listed("where", values), unknown)
        with blaming("by"):
            given = [] if by is None else as_series("by", by).cast(pl.String).unique(maintain_order=True).to_list()
            groups = tuple(_dimension(store, name) for name in given)
        if len({*filters, *groups, *(side for side in NAMES if any(asked.names[side]))}) > MAX_DIMENSIONS:
            raise ForetellError(f"A question filters and groups by at most {MAX_DIMENSIONS} sides and columns.", "by")
        if total is not None:
            with blaming("total"):
                if not store.column(str(total)).dtype.is_numeric():
                    raise ForetellError(f"The column {total!r} holds categories, and total needs numbers.")
        unit = _UNITS[choose("value of of", of, _UNITS, "of")]
        strangers = any((codes == UNKNOWN).any() for codes in filters.values())
        return cls(store, filters, groups, unit, total, *durations, strangers)

    def edges(self, tick: float) -> Floats:
        """Of the steps, for a question at `tick`. The last step ends with the window, so it may be shorter."""
        clock = self.store.clock
        start = clock.later(np.array([tick]), self.after, "after")
        end = clock.later(start, self.within, "within")
        if not end > start:
            raise ForetellError("within must be longer than zero.", "within")
        if not clock.can_show(end).all():
            raise ForetellError("The window ends out of the range of times.", "within")
        if self.every is None:
            return np.append(start, end)
        if (end - start).item() > (MAX_STEPS + 0.5) * (step := clock.duration(self.every, "every")):
            raise ForetellError(f"every must cut the window into at most {MAX_STEPS:,} steps.", "every")
        steps = range(int((end - start).item() / step * 1.1) + 2)
        edges = np.concatenate([clock.later(start, self.every, "every", count) for count in steps])
        return np.append(edges[edges < end - 1e-6 * step], end)

    def windows(self, edges: Floats, now: float) -> Windows:
        """The steps between `edges`, and after them the whole window if there are several."""
        ticks = self.store.clock.elapsed(edges)
        ticks = ticks + max(now - ticks[0], 0)
        whole = int(len(ticks) > 2)
        return Windows(np.append(ticks[:-1], ticks[:whole]), np.append(ticks[1:], ticks[len(ticks) - whole :]))

    def rows(self, past: Past, queries: Rows) -> tuple[Selection, Ints, Ints]:
        """The answer's rows for queries that leave the same sides open.

        Equal queries share their rows. So it also gives the distinct query of each row, and of each query.
        """
        sides = [side for side in NAMES if self.store.has(side) and getattr(queries, side)[0] != OPEN]
        given = np.array([getattr(queries, side) for side in sides], np.int64).reshape(len(sides), queries.size)
        codes, of_query = distinct_rows(given.T)
        fixed = dict(zip(sides, codes.T, strict=True))
        fixed |= {name: np.repeat(own, len(codes)) for name, own in self.filters.items() if len(own) == 1}
        rows = Selection(len(codes), fixed, {name: own for name, own in self.filters.items() if len(own) > 1})
        if not self.by:
            return rows, np.arange(rows.size), of_query
        dimensions = tuple(sorted({*rows.dimensions, *self.by}))
        known = past.grouping(dimensions).codes
        groups, query = rows.matching(dimensions, known)
        found = np.column_stack([query, known[groups][:, [dimensions.index(name) for name in self.by]]])
        found = distinct_rows(found)[0]
        ends = {"subject", "object"}
        if self.store.layout.undirected and ends <= set(self.by) and not ends & set(rows.dimensions):
            found = found[found[:, 1 + self.by.index("subject")] <= found[:, 1 + self.by.index("object")]]
        fixed = rows.take(found[:, 0]).fixed | dict(zip(self.by, found.T[1:], strict=True))
        listed = {name: own for name, own in rows.listed.items() if name not in self.by}
        return Selection(len(found), fixed, listed), found[:, 0], of_query

    def names(self, rows: Selection) -> list[pl.Series]:
        """The `by` columns, and then their labels."""
        names, labels = [], []
        for name in self.by:
            if side := _SIDES.get(name):
                names.append(self.store.names(side, rows.fixed[name]))
                labels += self.store.labels(side, rows.fixed[name])
            else:
                plain = name.removeprefix(KEPT)
                taken = plain in NAMES or plain.removesuffix("_low").removesuffix("_high") in _TAKEN
                names.append(categories(self.store, plain).values[rows.fixed[name]].alias(name if taken else plain))
        return names + labels

    def key(self) -> tuple[Any, ...]:
        """Equal for equal questions, apart from their windows."""
        return tuple((name, codes.tobytes()) for name, codes in self.filters.items()), self.by, self.unit, self.total


def hierarchy_at(store: EventStore, now: float, seed: int) -> Hierarchy:
    """Of the events before the tick `now`."""
    history = store.history
    if not np.any((history.rows.time > TIMELESS) & (history.rows.time < now)):
        raise ForetellError(f"There is no event before {store.clock.times(np.array([now]))[0]} to go by.", "time")
    return Hierarchy(Past(history, now, partial(_codes, store)), partial(_numbers, store), seed)


def categories(store: EventStore, name: str) -> Categories:
    def build(*_: object) -> Categories:
        column = store.column(name)
        ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.int32)
        return Categories(pl.concat([column.clear(1), column.drop_nulls().unique().sort()]), ranks)

    return store.history.view(("categories", name), build)


def _codes(store: EventStore, dimension: str, rows: Rows, numbers: Ints) -> Ints:
    return categories(store, dimension.removeprefix(KEPT)).codes[numbers]


def _numbers(store: EventStore, name: str) -> Floats:
    """An empty cell adds nothing to a total."""
    return store.column(name).cast(pl.Float64).fill_nan(None).fill_null(0).to_numpy()


def _listed(option: str, value: Any) -> pl.Series:
    if (values := as_series(option, value)).is_empty():
        raise ForetellError(f"{option} has an empty list, which no event matches.", option)
    return values


def _dimension(store: EventStore, name: str) -> str:
    if name not in NAMES:
        if name not in store.columns and (near := [side for side in NAMES if str(name).lower().startswith(side[:4])]):
            choose("group", name, [*near, *store.columns], "by")
        store.column(name)
        return KEPT + name
    if not store.has(_SIDES[name]):
        raise ForetellError(f"This model's events have no {name}s to group by.")
    return name


def _codes_of(store: EventStore, name: str, wanted: pl.Series, unknown: Unknown) -> Ints:
    """The codes of values of a column. Null stands for an empty cell."""
    if name in NAMES and name not in store.columns:
        raise ForetellError(f"where is for kept columns. Give the {name} as its own option.")
    values = categories(store, name).values
    read = wanted.cast(pl.Float64, strict=False) if values.dtype.is_numeric() else as_names(wanted)
    codes: dict[Any, int] = {}
    for given, value in zip(wanted, read, strict=True):
        code = 0 if given is None else None if value is None else values.index_of(value)
        if code is None and unknown == "error":
            choose(f"value of {name}", str(given), values.drop_nulls().head(50).cast(pl.String), "where")
        codes[given if code is None else value] = UNKNOWN if code is None else code
    return np.array(list(codes.values()), np.int32)
