"""Tables that are already in memory: polars, pandas, Arrow, and plain lists and dicts."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, timezone
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.reading.names import as_name
from foretell.data.reading.sheet import BadValue, Cells, Sheet, frame_sheet, numbered


def is_rows(source: Any) -> bool:
    """Whether a list is one table, row by row, and not a list of sources."""
    if not source:
        return False
    first = source[0]
    if isinstance(first, Mapping):
        return not first or not all(map(_is_column, first.values()))
    return isinstance(first, list | tuple) and len(first) > 1 and not any(map(_is_column, first))


def table_sheet(source: Any) -> Sheet:
    if isinstance(source, pl.DataFrame):
        return frame_sheet(source)
    if isinstance(source, pl.LazyFrame):
        return frame_sheet(source.collect())
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        return _pandas_sheet(source)
    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pl.Series):
        try:
            return frame_sheet(pl.DataFrame(source))
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise ForetellError(f"Cannot read this {type(source).__name__} as a table: {error}") from None
    if isinstance(source, Mapping):
        return _columns_sheet(source)
    if getattr(source, "ndim", None) == 2:
        return _columns_sheet(dict(enumerate(source.T)), named=False)
    if isinstance(source, list | tuple):
        return _rows_sheet(source)
    raise ForetellError(
        f"Cannot read a value of type {type(source).__name__}. Give a path, a polars, pandas or Arrow table, "
        "a list of dicts, or a dict of columns."
    )


def series_of(values: Any) -> pl.Series:
    """Python values as a column. Values of several types become text, so that none is lost."""
    if isinstance(values, pl.Series):
        return values
    if getattr(getattr(values, "dtype", None), "kind", "O") in "biufM":
        try:
            return pl.Series(values)
        except (ValueError, TypeError, ImportError):  # a resolution that polars lacks, or no pyarrow
            pass
    values = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    kinds = set(map(type, values)) - {type(None)}
    zones = {value.tzinfo for value in values if value} if kinds == {datetime} else set()
    if len(zones) > 1 or any(isinstance(zone, timezone) and zone.utcoffset(None) for zone in zones):
        kinds = {object}  # polars would turn them into UTC, and text keeps their offsets
    if kinds in ({str}, {int}, {float}, {bool}, {date}, {datetime}, {list}, {dict}):
        try:
            return pl.Series(values)
        except (OverflowError, TypeError, ValueError, pl.exceptions.PolarsError):
            pass
    try:
        return pl.Series([as_name(value) for value in values], dtype=pl.String)
    except UnicodeError as error:
        raise BadValue(ascii(getattr(error, "object", "")), "is not valid Unicode text.") from None


def _is_column(value: Any) -> bool:
    return (isinstance(value, Collection) and not isinstance(value, str | bytes)) or isinstance(value, pl.Series)


def _columns_sheet(table: Mapping[Any, Any], named: bool = True) -> Sheet:
    """A dict of columns, in which a single value stands for a whole column."""
    lengths = {len(values) for values in table.values() if _is_column(values)} or {1}
    if len(lengths) > 1:
        raise ForetellError(f"The table's columns have different lengths: {', '.join(map(str, sorted(lengths)))}.")
    height = lengths.pop()
    columns = [values if _is_column(values) else [values] * height for values in table.values()]

    def fetch(positions: Sequence[int]) -> Cells:
        return [series_of(columns[position]) for position in positions], numbered(0, height)

    return Sheet([str(name) if named else "" for name in table], fetch)


def _rows_sheet(rows: Sequence[Any]) -> Sheet:
    if all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _columns_sheet({name: [row.get(name) for row in rows] for name in names})
    if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
        raise ForetellError("The rows of a table must all be dicts, or all be tuples of the same length.")
    fields = getattr(rows[0], "_fields", None)
    columns = zip(fields or range(len(rows[0])), zip(*rows, strict=True), strict=True)
    return _columns_sheet(dict(columns), named=bool(fields))


def _pandas_sheet(frame: Any) -> Sheet:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    width = frame.shape[1]

    def column(position: int) -> pl.Series:
        values = frame.iloc[:, position] if position < width else frame.index.get_level_values(levels[position - width])
        if values.dtype != object and not str(values.dtype).startswith(("period", "interval")):
            try:
                return pl.from_pandas(values)  # type: ignore[return-value]
            except (ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
                pass
        return series_of(values.astype(object).where(values.notna(), None))

    def fetch(positions: Sequence[int]) -> Cells:
        return [column(position) for position in positions], numbered(0, len(frame))

    return Sheet([str(name) for name in (*frame.columns, *levels)], fetch)
