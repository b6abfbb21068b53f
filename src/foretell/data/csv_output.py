"""CSV that a spreadsheet opens without running anything, and that `read` reads back unchanged."""

import re

import polars as pl

from foretell.data.reading.names import FORMULA

_SIGNED_NUMBER = r"^[-+][0-9]+(?:\.[0-9]+)?$"


def to_csv(frame: pl.DataFrame) -> str:
    """`frame` as CSV. Text that a spreadsheet would take for a formula gets an apostrophe in front.

    Each number of a vector gets a column of its own.
    """
    flat = (part for column in frame for part in _unpacked(column))
    columns = [_cells(column).alias(re.sub(f"^(?={FORMULA})", "'", column.name)) for column in flat]
    return pl.DataFrame(columns).write_csv()


def _unpacked(column: pl.Series) -> list[pl.Series]:
    if not isinstance(column.dtype, pl.Array):
        return [column]
    return [pl.Series(f"{column.name}_{place}", values) for place, values in enumerate(column.to_numpy().T)]


def _cells(values: pl.Series) -> pl.Series:
    kind = values.dtype
    if isinstance(kind, pl.Datetime):
        return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if kind.time_zone else ""))
    if kind == pl.Duration:
        return values.dt.to_string("iso")
    if kind == pl.List:
        values = values.cast(pl.List(pl.String)).list.join("; ")
    elif kind not in (pl.String, pl.Categorical, pl.Enum):
        return values
    text = values.cast(pl.String)
    risky = text.str.contains(f"^{FORMULA}") & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text)
