"""The one rule by which any value becomes a name."""

import math
import re
import unicodedata
from collections.abc import Collection
from datetime import date
from typing import Any

import polars as pl

from foretell.data.reading.sheet import BadValue, refuse

FEW = 32  # up to this many values, plain Python beats a query

FORMULA = r"'*(?:[=+\-@\t\r]|# |\\N$)"
"""How a cell starts that a spreadsheet would run, or that would be taken for a comment or for `_SQL_NULL`."""

_SAMPLE = 100_000  # cells
_SQL_NULL = "\\N"  # as MySQL, PostgreSQL and Hive write it into text files
_GUARDED = re.compile(f"'{FORMULA}")
_SUSPECT = r"^(?:$|[\x00-\x20'\\])|[\x00-\x20]$|[^\x00-\x7f]"
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\ufeff\u200b"


def as_name(value: Any) -> str | None:
    """A value as a name, or None if it is empty.

    Text stays as it is, apart from what nobody can see: the space around it, no-break spaces, and the two
    ways of encoding an accent. A whole number gives its digits, even where it is stored as a float.
    """
    if isinstance(value, str):
        if not value.isascii():
            value = unicodedata.normalize("NFC", value).replace("\xa0", " ")
        return value.strip(_PADDING) or None
    if type(value).__module__ == "numpy" and value.ndim == 0:
        return as_name(str(value) if value.dtype.kind == "M" and value == value else value.item())
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, bytes):
        try:
            return as_name(value.decode())
        except UnicodeError:
            return value.hex()  # an id, such as a UUID
    if isinstance(value, Collection):
        raise BadValue(value, f"is of type {type(value).__name__}, where a single name or time is needed.")
    return value.isoformat() if isinstance(value, date) else as_name(str(value))


def as_names(values: pl.Series) -> pl.Series:
    """A column as names: a String series, null where a cell is empty. See `as_name`."""
    return tidy(values).cast(pl.String)


def tidy(values: pl.Series, escaped: bool = False, missing: Collection[str] = ()) -> pl.Series:
    """Like `as_names`, but a Categorical column stays one. Names in `missing` become null."""
    kind = values.dtype
    if kind.is_float():
        check_exact(values)
    if len(values) <= FEW or kind == pl.Object:
        names = [_name(value, escaped, missing) for value in values.to_list()]
        return pl.Series(values.name, names, pl.String)
    if kind.is_integer() and not missing:
        return values.cast(pl.String)
    if kind not in (pl.String, pl.Categorical()):
        distinct = values.drop_nulls().unique(maintain_order=True)
        names = [_name(value, escaped, missing) for value in distinct.to_list()]
        if not names:
            return pl.Series(values.name, [None] * len(values), pl.String)
        return values.replace_strict(distinct, pl.Series(names, dtype=pl.String), default=None)
    texts = values if kind == pl.String else values.unique().cast(pl.String)
    # These comparisons take half the time of the pattern, which then sees only what they leave.
    odd = (texts < "(") | (texts.str.slice(-1) <= " ") | (texts.str.len_chars() != texts.str.len_bytes())
    texts = texts.filter(odd | (texts == _SQL_NULL)).unique()
    suspects = {*texts.filter(texts.str.contains(_SUSPECT)).to_list(), *missing}
    changes = {old: new for old in suspects if (new := _name(old, escaped, missing)) != old}
    return values.cast(pl.String).replace(changes).cast(kind) if changes else values


def _name(value: Any, escaped: bool, missing: Collection[str]) -> str | None:
    name = as_name(value)
    if name is None or name in missing or (escaped and name == _SQL_NULL):
        return None
    return name[1:] if escaped and _GUARDED.match(name) else name


def check_exact(values: pl.Series) -> None:
    """Two long ids that were stored as floats, or that a spreadsheet saved as 1.23457E+15, may have become one."""
    if values.dtype.is_float():
        rounded = values.is_finite() & (values.abs() >= 2 ** (53 if values.dtype == pl.Float64 else 24))
    else:
        values = values.gather_every(len(values) // _SAMPLE + 1).cast(pl.String)
        rounded = values.str.contains(r"^[1-9]([.,]\d{1,5})?E\+(1[1-9]|[23]\d)$")
    refuse(values, rounded, "is an id that lost digits when it was stored as a float. Store ids as text.")
