"""`time_format`, which means what Python's `strptime` means."""

import re
from datetime import datetime

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.reading.dates import Written, all_parsed, years
from foretell.data.reading.options import Options
from foretell.data.reading.sheet import BadValue, refuse
from foretell.data.reading.zones import named_offsets

_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%e": "%d", "%h": "%b"}
_SHORTHANDS |= {"%k": "%H", "%l": "%I", "%.f": ".%f", "%:z": "%z", "%+": "%Y-%m-%dT%H:%M:%S%z"}
_NUMERIC = re.compile(r"%[Ymd](?:[-/.]%[Ymd]){2}(?:[ T]%H:%M(?::%S(?:\.%f)?)?)?")
_ZONE_NAME = r"\b(UTC|[A-Z]{2,4}T)\b"
_LEAP_YEAR = 2000


def has_clock(pattern: str) -> bool:
    return bool(re.search("%[HIXcz]", _spelled_out(pattern)))


def _spelled_out(pattern: str) -> str:
    """Without the shorthands and padding flags that only `strftime` has."""
    return re.sub(
        r"%[-_0]?([.:]?)[369]?(.)", lambda code: _SHORTHANDS.get(bare := code.expand(r"%\1\2"), bare), pattern
    )


def parse_by(values: pl.Series, options: Options) -> Written:
    pattern = _spelled_out(given := str(options.time_format))
    codes = set(re.findall("%(.?)", pattern))
    # Python takes these without a word, and gives January, the morning, or the day without its time.
    for present, needed in (("d", "mbB"), ("I", "p"), ("p", "I"), ("M", "HI"), ("UW", "aAuw")):
        if codes & set(present) and not codes & set(needed):
            raise ForetellError(f"time_format={given!r} lacks %{needed[0]}.", "time_format")
    numeric = _NUMERIC.fullmatch(pattern) and codes >= set("Ymd")
    if numeric and (times := all_parsed(values, pattern)) is not None:
        return Written(times)
    texts = values.drop_nulls().unique(maintain_order=True)
    bare = texts
    if "Z" in codes:  # Python takes only this computer's own zone names, and ignores them
        bare, pattern = texts.str.replace(_ZONE_NAME, "UTC"), pattern.replace("%Z", "UTC")
    if not codes & set("YyGcx"):
        pattern = f"%Y {pattern}"
        months = pl.Series([moment.month for moment in _each(texts, f"{_LEAP_YEAR} " + bare, pattern, given)])
        bare = years(months, options.year, texts[0]).cast(pl.String) + " " + bare
    moments = _each(texts, bare, pattern, given)
    local = pl.Series([moment.replace(tzinfo=None) if has_clock(given) else moment.date() for moment in moments])
    at = values.replace_strict(texts, pl.int_range(len(texts), eager=True), default=None)
    offsets = pl.Series([moment.utcoffset() for moment in moments], dtype=pl.Duration).dt.total_minutes()
    if "Z" in codes and "z" not in codes:
        offsets = _by_name(texts, local, options.time_zone)
    return Written(local.gather(at), offsets.gather(at) if offsets.count() else None)


def _by_name(texts: pl.Series, local: pl.Series, zone: str | None) -> pl.Series:
    """The offsets that the zone names in `texts` stand for. Times under one name may also stay as they stand."""
    names = texts.str.extract(_ZONE_NAME)
    universal = names.is_in(["UTC", "GMT"])
    if zone is None:
        refuse(texts, ~universal & (names != names[0]), "names another zone than the first time. Pass time_zone=.")
        return universal.replace_strict({True: 0, False: None}, return_dtype=pl.Int64)
    offsets = named_offsets(local, names, zone).set(universal, 0)
    refuse(texts, offsets.is_null(), f"is not how {zone} was called at that time. Write its UTC offset instead.")
    return offsets


def _each(texts: pl.Series, bare: pl.Series, pattern: str, given: str) -> list[datetime]:
    moments = []
    for text in bare:
        try:
            moments.append(datetime.strptime(text, pattern))
        except (ValueError, re.error) as error:
            if isinstance(error, re.error) or not str(error).startswith(("time data", "unconverted", "day", "sec")):
                raise ForetellError(f"Cannot use time_format={given!r}: {error}.", "time_format") from None
            raise BadValue(texts[len(moments)], f"does not fit time_format={given!r}.") from None
    return moments
