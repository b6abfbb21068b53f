"""From a user's queries, as keywords or a table, to rows of ids; and from answers back to a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.errors import ForetellError, blaming, choose
from foretell.data.events import COLUMNS, NAMES, Events
from foretell.data.reading import as_name, as_names, read_table
from foretell.data.reading.times import parse_times
from foretell.data.rows import OPEN, UNKNOWN, Rows, Side
from foretell.forecaster.questions import Unknown
from foretell.forecaster.store import EventStore


@dataclass(frozen=True)
class ResolvedQueries:
    """Queries in both forms."""

    rows: Rows
    """OPEN where a part was left out, and UNKNOWN for a name without history."""
    names: Mapping[str, list[str | None]]
    times: pl.Series
    ticks: Floats
    """Of `times`. The rows' own times are where their evidence stands."""
    fallback: Bools
    """Whether a query has a name without history."""
    table: pl.DataFrame | None
    """The user's table, if there was one, for columns that only one question knows."""

    def repeated(self, rows: Rows) -> "ResolvedQueries":
        """The only query, once for each of `rows`."""
        first, names = np.zeros(rows.size, np.int64), {side: given * rows.size for side, given in self.names.items()}
        return ResolvedQueries(rows, names, self.times.gather(first), self.ticks[first], self.fallback[first], None)

    def require(self, *sides: Side) -> None:
        for side in sides:
            missing = np.flatnonzero(getattr(self.rows, side) == OPEN)
            if len(missing):
                error = ForetellError(f"The question needs a value for {side}.", side)
                raise in_query(error, missing[0], self.rows.size)


def in_query(error: ForetellError, query: int, queries: int) -> ForetellError:
    """`error`, located in one of so many queries."""
    return error.at(f"Query {query}" if queries > 1 else "", int(query))


def resolve(
    store: EventStore, queries: Any, keywords: Mapping[str, Any], unknown: Unknown = "error"
) -> ResolvedQueries:
    """Read queries. A keyword may be a list, and a single value holds for every query."""
    choose("value of unknown", unknown, ("error", "fallback"), "unknown")
    table = None if queries is None else _table(store, queries)
    columns: dict[str, Any] = {name: table[name] for name in COLUMNS if name in table} if table is not None else {}
    for name, value in keywords.items():
        if value is not None:
            if name in columns:
                raise ForetellError(f"{name} is given both as a keyword and as a column of the queries.", name)
            columns[name] = [value] if name in NAMES and type(value) is str else as_series(name, value)
    sizes = {len(column) for column in columns.values()} - {1} | ({table.height} if table is not None else set())
    if len(sizes) > 1:
        raise ForetellError(f"The parts of the queries differ in length: {sorted(sizes)}.")
    size = sizes.pop() if sizes else 1

    with blaming("time"):
        times, ticks = resolve_times(store, columns.get("time"), size)
    names: dict[str, list[str | None]] = {}
    ids = []
    standing = store.history.as_of(ticks)
    for side in NAMES:
        column = columns.get(side, [None])
        with blaming(side):
            given = list(map(as_name, column)) if isinstance(column, list) else as_names(column).to_list()
        names[side] = given if len(given) == size else given * size
        ids.append(resolve_names(store, side, names[side], np.minimum(ticks, standing), unknown))
    rows = Rows._make([*ids, standing])
    return ResolvedQueries(rows, names, times, ticks, (np.array(ids) == UNKNOWN).any(axis=0), table)


def resolve_one(
    store: EventStore, subject: Any, relation: Any, object: Any, time: Any, unknown: Unknown
) -> ResolvedQueries:
    """Read the single query of a question that takes no batch."""
    asked = resolve(store, None, {"subject": subject, "relation": relation, "object": object, "time": time}, unknown)
    if asked.rows.size != 1:
        raise ForetellError("This question takes one value for each of subject, relation, object and time.")
    return asked


def resolve_times(store: EventStore, given: pl.Series | None, size: int) -> tuple[pl.Series, Floats]:
    """The times of `size` queries and their ticks. The default is where the record ends."""
    now, clock = store.history.until, store.clock
    if given is None or given.null_count() == len(given):
        ticks = np.full(size, now)
        return clock.times(ticks), ticks
    times = parse_times(given, store.options).rename("time")
    if times.null_count() > given.null_count():
        raise ForetellError(f"Cannot read the time {given.filter(times.is_null() & given.is_not_null())[0]!r}.")
    if len(times) != size:
        times = times.new_from_index(0, size)
    ticks = clock.ticks(times)
    if times.has_nulls():
        ticks[times.is_null().to_numpy()] = now
        times = times.fill_null(clock.times(np.array([now])).cast(times.dtype))
    if not np.all(inside := clock.can_show(ticks)):
        raise ForetellError(f"The time {times.cast(pl.String)[int(np.argmin(inside))]} is out of range.")
    return times, ticks


def resolve_names(
    store: EventStore, side: Side, names: list[str | None], ticks: Floats, unknown: Unknown, option: str | None = None
) -> Ints:
    """Ids of names as of their ticks: OPEN for None, and UNKNOWN or an error for one without history.

    Args:
        option: The option that lists the names. Without it, each name belongs to one query.
    """
    if (stand_in := store.stand_in(side)) != UNKNOWN:
        if any(name is not None for name in names):
            raise ForetellError(f"This model's events have no {side}s, so leave the {side} out.", option or side)
        return np.full(len(names), stand_in, np.int32)
    vocabulary, kind = store.vocabulary(side)
    ids = np.array([OPEN if name is None else vocabulary.find(name, kind) for name in names], np.int32)
    known_ids = store.history.known_ids[side]
    strangers = np.flatnonzero((ids != OPEN) & ~known_ids.knows(ids, ticks))
    if len(strangers) and unknown == "error":
        first = strangers[0]
        error = ForetellError(unknown_name(store, side, str(names[first]), float(ticks[first])), option or side)
        raise error if option else in_query(error, first, len(names))
    ids[strangers] = UNKNOWN
    return ids


def unknown_name(store: EventStore, side: Side, name: str, tick: float, noun: str | None = None) -> str:
    """The message for a name without history, with the nearest that have one."""
    vocabulary, _ = store.vocabulary(side)
    near = vocabulary.search(name, store.history.known_ids[side].first_seen < tick, 3)
    offers = [
        repr(vocabulary.names[i]) + (f" ({vocabulary.labels[i]})" if i in vocabulary.labels else "") for i in near
    ]
    past = f" before {store.clock.times(np.array([tick]))[0]}" if tick <= store.history.latest else ""
    hint = f" Did you mean {' or '.join(offers)}?" if offers else ""
    if side != "relation" and store.layout.bipartite:
        other: Side = "object" if side == "subject" else "subject"
        found = np.array([vocabulary.find(name, store.vocabulary(other)[1])], np.int32)
        if store.history.known_ids[other].knows(found, np.array([tick])).item():
            hint = f" It is one of the {other}s.{hint}"
    return (
        f"Unknown {noun or side} {name!r}: no event{past} has it.{hint} "
        'To ask about a name without history, set unknown to "fallback".'
    )


def as_series(name: str, value: Any) -> pl.Series:
    """One value or several, as a column."""
    if isinstance(value, pl.Series):
        return value
    if isinstance(value, np.generic | np.ndarray):
        value = np.atleast_1d(value)
    else:
        value = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    try:
        series = pl.Series(name, value, strict=False)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise ForetellError(f"Cannot read {name}={value!r}.", name) from error
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise ForetellError(f"{name} takes one plain value or a list of them.", name)
    return series


def _table(store: EventStore, queries: Any) -> pl.DataFrame:
    table = queries.to_polars() if isinstance(queries, Events) else read_table(queries)
    # The columns may also be called what they were in the data that the model was fitted on.
    own = {str(store.options.get(name)).strip().lower(): name for name in COLUMNS if name not in table}
    table = table.rename({old: new for old, new in own.items() if old not in COLUMNS}, strict=False)
    if store.has("subject") and not any(name in table for name in NAMES):
        raise ForetellError(
            f"A table of queries needs a subject, relation or object column. It has: {', '.join(table.columns)}.",
            "queries",
        )
    return table


def echo(store: EventStore, asked: ResolvedQueries, query: Ints, answers: Mapping[str, Ints]) -> list[pl.Series]:
    """Subject, relation and object for each answer row: from `answers` where it has an id, else as asked.

    Label columns follow, where the data has labels.
    """
    columns, labels = [], []
    for side in NAMES:
        ids = getattr(asked.rows, side)[query]
        if side in answers:
            ids = np.where(answers[side] >= 0, answers[side], ids)
        column = store.names(side, ids)
        if asked.fallback.any():
            column = column.fill_null(pl.Series(asked.names[side], dtype=pl.String).gather(query))
        columns.append(column)
        labels += store.labels(side, ids)
    return columns + labels
