"""Numbers as people write them, and the columns that are kept beside the events."""

import re
from collections.abc import Sequence

import polars as pl

from foretell.data.reading.names import as_names
from foretell.data.reading.sheet import BadValue, refuse

NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "null", "NULL", "None", "\\N", "-")
"""Words that can be a name, but among times or numbers can only mean that there is none."""
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+|\d{1,3}(,\d{3})+(\.\d+)?)([eE][-+]?\d+)?", re.ASCII)

_CURRENCY = r"\s*\p{Sc}\s*"
_AMOUNT = r"^[-−+(]?\s*\p{Sc}?\s*-?[.,]?[0-9][0-9.,'’\s]*([eE][-+]?[0-9]+)?\p{Sc}?[-%)]?$"
_SPACED = r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?$"
_SAMPLE = 10_000


def as_numbers(texts: pl.Series, advice: str) -> pl.Series:
    """Int64 or Float64. Whether a comma marks thousands or decimals is settled by the whole column."""
    whole = texts.cast(pl.Int64, strict=False)
    if whole.null_count() == texts.null_count():
        return whole
    plain = texts
    if len(commas := texts.filter(texts.str.contains(",", literal=True))):
        points = texts.str.contains(r"^[^,]*\.[^,]*$").any()
        if commas.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").all():
            if not points and not commas.str.contains(r",.*[,.]").any():
                raise BadValue(commas[0], "has a comma that may mark thousands or decimals. Write it without one.")
            return as_numbers(texts.str.replace_all(",", "", literal=True), advice)
        grouped = texts.str.contains(r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$")
        if points and not (grouped | ~texts.str.contains(".", literal=True)).all():
            raise BadValue(commas[0], "has a decimal comma, and other numbers in its column a decimal point.")
        plain = texts.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    refuse(texts, texts.is_not_null() & ~numbers.is_finite().fill_null(False), f"is not a number{advice}")
    return numbers


def kind_of(parts: Sequence[pl.Series]) -> str | None:
    """Whether a column, whose `parts` lie in several sources, is a "number" or a "category". None if it is empty."""
    parts = [part.drop_nulls() for part in parts if part.count() or part.dtype.is_numeric()]
    if parts and all(part.dtype.is_numeric() for part in parts):
        return "number"
    samples = [part.gather_every(len(part) // _SAMPLE + 1) for part in parts if not part.dtype.is_nested()]
    texts = pl.concat([as_names(sample).rename("") for sample in samples] or [pl.Series(dtype=pl.String)]).drop_nulls()
    texts = texts.filter(~texts.is_in(NO_VALUE))
    if texts.is_empty():
        return "category" if len(samples) < len(parts) else None
    coded = texts.str.contains(r"^0[0-9]+$").any()  # such as postcodes
    return (
        "number"
        if 2 * texts.str.normalize("NFKC").str.contains(_AMOUNT).sum() >= len(texts) and not coded
        else "category"
    )


def amounts(values: pl.Series, name: str) -> pl.Series:
    """A kept column of numbers, as Float64 with null where a cell is empty."""
    if not values.dtype.is_numeric():
        values = values.cast(pl.String) if values.dtype == pl.Categorical else values
        plain = values.cast(pl.Float64, strict=False) if values.dtype == pl.String else None
        values = plain if plain is not None and plain.null_count() == values.null_count() else _written(values, name)
    values = values.cast(pl.Float64).fill_nan(None)
    refuse(values, values.is_infinite(), "is not a finite number.")
    return values


def may_mark_thousands(values: pl.Series) -> bool:
    """Whether a column of text is all like 950 and 1.200, as whole amounts are written in much of Europe."""
    if values.dtype not in (pl.String, pl.Categorical):
        return False
    texts = values.drop_nulls().head(_SAMPLE).cast(pl.String)
    dotted = texts.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$")
    return dotted.any() and (dotted | texts.str.contains(r"^-?\d{0,3}$")).all()


def _written(values: pl.Series, name: str) -> pl.Series:
    texts = as_names(values).replace(list(NO_VALUE), None)
    signs = texts.str.extract(r"(\p{Sc})")
    refuse(texts, signs != (signs.first(ignore_nulls=True) or ""), "is in another currency than the amounts before it.")
    bare = texts.str.normalize("NFKC").str.replace(_CURRENCY, "").str.replace("−", "-")
    bare = bare.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # as accountants and SAP write what is negative
    bare = bare.zip_with(~bare.str.contains(_SPACED).fill_null(False), bare.str.replace_all("[ '’]", ""))
    try:
        return as_numbers(bare, f". If the column is a category, say so: columns=['{name}:category'].")
    except BadValue as error:
        raise BadValue(texts.filter(bare == error.value).first() or error.value, error.complaint) from None
