"""What a store keeps of each event beside its ids: the exact time, the row and file, the key and the kept columns."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from foretell.base.arrays import Array, Ints, among, grown, spans
from foretell.base.errors import ForetellError
from foretell.data.events import KEPT, Events

_EXACT = 2**53  # up to here, a float holds every whole number
_UNSORTED = 1 << 12  # keys


def origins_of(events: Events) -> pl.DataFrame:
    table = events.table
    time = table["time"]
    if isinstance(time.dtype, pl.Datetime) and time.dtype.time_zone:
        time = time.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    file = [table["file"].cast(pl.Categorical)] if "file" in table else []
    kept = [table[name] for name in table.columns if name == "key" or name.startswith(KEPT)]
    return pl.DataFrame([time, table["row"], *file, *kept])


def stacked(batches: tuple[pl.DataFrame, ...]) -> pl.DataFrame:
    """Batches as one table, in a type of time that changes none of them where there is one."""
    if len(batches) == 1:
        return batches[0]
    times = [batch["time"] for batch in batches]
    kinds = {time.dtype for time in times}
    # Left alone, polars would join two time units at the coarser one, and whole numbers with floats as floats.
    units = {getattr(kind, "time_unit", None) for kind in kinds}
    finest = next((unit for unit in ("ns", "us", "ms") if unit in units), None)
    if finest and len(units) > 1:
        years = (time.dt.year() for time in times if time.dtype.is_temporal())
        if finest == "ns" and not all(year.is_between(1678, 2261).all() for year in years):
            finest = "us"  # no type has both the nanoseconds and the range. The ticks keep the exact order
        times = [time.cast(pl.Datetime(finest)) for time in times]  # type: ignore[arg-type]
    elif {pl.Int64(), pl.Float64()} <= kinds and _better_whole(times):
        times = [time.cast(pl.Int64) for time in times]
    else:
        return pl.concat(batches, how="diagonal_relaxed", rechunk=False)
    return pl.concat(map(pl.DataFrame.with_columns, batches, times), how="diagonal_relaxed", rechunk=False)


def _better_whole(times: list[pl.Series]) -> bool:
    floats = pl.concat([time for time in times if time.dtype.is_float()])
    large = any((time.abs() > _EXACT).any() for time in times if time.dtype.is_integer())
    return bool((floats.abs() < 2.0**63).all() and (large or (floats == floats.round()).all()))


def require_same_kinds(table: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> None:
    """Joined with numbers, one word would turn them all into text."""
    for name, kind in schema.items():
        if name.startswith(KEPT) and name in table and table[name].dtype not in (kind, pl.Null):
            column, stored = name.removeprefix(KEPT), "number" if kind.is_numeric() else "category"
            raise ForetellError(f'The model keeps {column} as a {stored}. Read it as "{column}:{stored}".', column)


class KeyIndex:
    """Finds events by the hashes of their keys. New ones are searched in turn until there are enough to sort."""

    def __init__(self) -> None:
        self._hashes: Array = np.empty(0, np.int64)
        self._numbers: Ints = np.empty(0, np.int32)
        self._size = self._sorted = 0

    def add(self, keys: pl.Series, first: int) -> None:
        """File the keys of the events that are numbered from `first`."""
        given = np.flatnonzero(keys.is_not_null().to_numpy()) if keys.has_nulls() else np.arange(len(keys))
        start, end = self._size, self._size + len(given)
        self._hashes, self._numbers = grown(self._hashes, end), grown(self._numbers, end)
        self._hashes[start:end], self._numbers[start:end] = _hashes(keys), first + given
        self._size = end
        if end - self._sorted > _UNSORTED:
            order = np.argsort(self._hashes[:end], kind="stable")
            self._hashes, self._numbers, self._sorted = self._hashes[order], self._numbers[order], end

    def candidates(self, keys: pl.Series) -> Ints:
        """The numbers of all events that have one of `keys`, and once in a great while of another."""
        wanted = _hashes(keys)
        if len(wanted) == 1:  # a single post, for which each call below counts
            low, high = (self._hashes[: self._sorted].searchsorted(wanted[0], side) for side in ("left", "right"))
            unsorted = slice(self._sorted, self._size)
            return np.concatenate([self._numbers[low:high], self._numbers[unsorted][self._hashes[unsorted] == wanted]])
        wanted = np.unique(wanted)
        low, high = (np.searchsorted(self._hashes[: self._sorted], wanted, side) for side in ("left", "right"))
        recent = self._sorted + np.flatnonzero(among(self._hashes[self._sorted : self._size], wanted))
        return self._numbers[np.concatenate([spans(low, high - low), recent])]


def _hashes(keys: pl.Series) -> Ints:
    return np.array([hash(key) for key in keys.to_list() if key is not None], np.int64)
