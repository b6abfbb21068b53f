"""From a column of anything to times: dates, instants or plain numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.reading.dates import Written, parse_dates
from foretell.data.reading.names import FEW, as_names
from foretell.data.reading.numbers import NO_VALUE, NUMBER, as_numbers
from foretell.data.reading.options import TIMING, Options
from foretell.data.reading.patterns import parse_by
from foretell.data.reading.sheet import BadValue, nulls, refuse
from foretell.data.reading.zones import MIXED, ZONE_ADVICE, fitting_zone, in_zone, zone_of

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?", re.ASCII)
_DAY = 86_400_000_000  # in microseconds
_MICROSECONDS = {"s": 1_000_000, "ms": 1_000, "us": 1, "d": _DAY, "excel": _DAY, "excel1904": _DAY}
_SERIAL_1970 = {"excel": 25_569, "excel1904": 24_107}
_FIRST_DAY, _END_DAY = -719_162, 2_932_897  # the years 1 to 9999, which Python can show
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_RECENT = {"s": (1e8, 2e9), "ms": (1e11, 4e12), "us": (1e14, 4e15), "ns": (1e17, 4e18), "excel": (2e4, 6e4)}
_NO_PATTERN = (None, "number", "compact", "unix", "%s")
_LIKE_OTHERS = ", as the times before it are."


@dataclass(frozen=True)
class Parsed:
    times: pl.Series
    found: Mapping[str, Any] = field(default_factory=dict)
    """The options that the column itself settled, with which later columns are read the same way."""
    note: str | None = None


def parse_times(values: pl.Series, like: Mapping[str, Any] | None = None) -> pl.Series:
    """`values` as Date, Datetime, Int64 or Float64, null where a value is empty.

    They are read like the time column of the `Events` whose `options` are `like`. ISO 8601 text always works.
    """
    options = Options.of({name: like.get(name) for name in (*TIMING, "clock")} if like else {})
    times = parse_column(values, options).times
    return (in_zone(times, "UTC") if zone_of(times) and not options.time_zone else times).alias(values.name)


def parse_column(values: pl.Series, options: Options) -> Parsed:
    """Read one column in one format. A value that does not fit raises `BadValue`."""
    kind = values.dtype
    if values.null_count() == len(values):
        return Parsed(nulls(len(values)))
    if kind in (pl.Date, pl.Datetime):
        return _moments(values, options)
    if kind.is_numeric():
        return _numbers(values, options)
    if kind == pl.Duration:
        seconds = values.dt.total_nanoseconds() / 1e9
        return Parsed(seconds, {"time_format": "number"}, "Durations are read as numbers of seconds.")
    if kind == pl.Categorical and len(values) > FEW:
        distinct = values.drop_nulls().unique(maintain_order=True)
        parsed = parse_column(distinct.cast(pl.String), options)
        if parsed.times.dtype == pl.Null:
            return Parsed(nulls(len(values)))
        codes = values.to_physical().replace_strict(distinct.to_physical(), parsed.times, default=None)
        return replace(parsed, times=codes)
    return _texts(values if kind == pl.String else as_names(values), options)


def likely_unit(times: pl.Series) -> str | None:
    """The `unit` in which plain numbers would all be times of recent decades. 2024011509 is rather an hour."""
    fitting = (unit for unit, (low, high) in _RECENT.items() if times.is_between(low, high).all())
    return next(fitting, None) if times.dtype.is_numeric() else None


def _texts(values: pl.Series, options: Options, trimmed: bool = False) -> Parsed:
    if not trimmed:
        # Most columns are clean, so they are trimmed only once they have failed as they are.
        try:
            return _texts(values, options, trimmed=True)
        except BadValue:
            values = values.str.normalize("NFKC").str.strip_chars()
            values = values.replace(list(NO_VALUE), None)
            if values.null_count() == len(values):
                return parse_column(values, options)
    first = values.first(ignore_nulls=True)
    assert isinstance(first, str)
    if options.time_format not in _NO_PATTERN:
        try:
            return _placed(values, parse_by(values, options), options)
        except ForetellError as error:
            if getattr(error, "value", first) != first or not _ISO.fullmatch(first):  # ISO text always works
                raise
    if len(values) <= FEW and (quick := _few_iso(values, options)) is not None:
        return _moments(quick, options)
    if NUMBER.fullmatch(first):
        return _numbers(as_numbers(values, _LIKE_OTHERS), options)
    return _placed(values, parse_dates(values, options), options)


def _few_iso(values: pl.Series, options: Options) -> pl.Series | None:
    """The times of a question or a posted event, without the cost of a query."""
    texts = values.to_list()
    if not all(text and _ISO.fullmatch(text) and not re.search(r"\d{7}", text) for text in texts):
        return None
    try:
        if all(len(text) == 10 for text in texts):
            return pl.Series([date.fromisoformat(text) for text in texts])
        moments = [datetime.fromisoformat(text) for text in texts]
    except ValueError:
        return None
    offsets = {moment.utcoffset() for moment in moments}
    return pl.Series(moments) if len(offsets) == 1 and not any(offsets) else None


def _placed(texts: pl.Series, written: Written, options: Options) -> Parsed:
    """Written times in the zone that was given, or else in the one that their offsets show."""
    times, offsets, day_first, note = written
    if offsets is not None:
        local, bare = times, offsets.is_null() & times.is_not_null()
        ahead = (offsets * 60_000).cast(pl.Duration("ms")).cast(pl.Duration(getattr(local.dtype, "time_unit", "us")))
        times = (local - ahead).dt.replace_time_zone("UTC")
        zone = options.time_zone or fitting_zone(times, offsets)
        if bare.any():
            if not options.time_zone or zone == MIXED:
                timed = bare & texts.str.contains(r"\d:\d\d|\dT\d")
                refuse(texts, timed, f"has no UTC offset, and other times do. {ZONE_ADVICE}")
            filled = in_zone(local.set(~bare, None), "UTC" if zone == MIXED else zone)
            times = times.fill_null(in_zone(filled, "UTC"))
        if not options.time_zone and zone != "UTC" and not zone.startswith("Etc/"):
            shown = "no one zone, so times are shown in UTC" if zone == MIXED else f"{zone}, in which times are shown"
            note = f"{note} The UTC offsets fit {shown}. time_zone= names another.".strip()
        options = replace(options, time_zone=zone)
    parsed = _moments(times, options)
    return Parsed(parsed.times, {**parsed.found, **({} if day_first is None else {"day_first": day_first})}, note)


def _numbers(values: pl.Series, options: Options) -> Parsed:
    if values.dtype.is_decimal():
        values = as_numbers(values.cast(pl.String), _LIKE_OTHERS)
    if values.dtype.is_float():
        values = values.cast(pl.Float64)
        if not values.is_finite().all():
            refuse(values, values.is_infinite(), "is not a time.")
            return parse_column(values.fill_nan(None), options)
    elif values.dtype != pl.Int64:
        whole = values.cast(pl.Int64, strict=False)
        if whole.null_count() > values.null_count():
            raise BadValue(values.max(), "is too large for a time.")
        values = whole
    if options.unit or options.time_format == "%s":
        return _moments(_since_epoch(values, options.unit or "s"), options)
    if options.time_format == "unix" and values.is_between(10**8, 10**10).any() and (values < 10**10).all():
        parsed = _moments(_since_epoch(values, "s"), options)
        return Parsed(parsed.times, {**parsed.found, "unit": "s", "time_format": None}, "Times are Unix seconds.")
    if options.time_format not in _NO_PATTERN:
        return _texts(as_names(values), options)
    if options.time_format == "compact" or not (options.time_format or options.clock == "subject"):
        times = _compact(values, certain=options.time_format == "compact")
        if times is not None:
            note = f"Times such as {int(values.drop_nulls()[0])} are read as dates."
            parsed = _moments(times, options)
            return Parsed(parsed.times, {**parsed.found, "time_format": "compact"}, note)
    return Parsed(values, {"time_format": "number"})


def _compact(values: pl.Series, certain: bool) -> pl.Series | None:
    """Numbers such as 20191024 as dates, if that is what they are."""
    known = values.drop_nulls()
    sample = sorted(known.to_list() if len(known) <= FEW else known.gather_every(len(known) // FEW).to_list())
    digits = str(int(sample[len(sample) // 2]))
    pattern = _COMPACT.get(len(digits))
    if not certain and not (pattern and ("1000" if len(digits) > 6 else "1900") <= digits[:4] < "2300"):
        return None
    distinct = known.unique(maintain_order=True)
    texts = distinct.cast(pl.String).str.strip_suffix(".0")
    times = texts.str.strptime(pl.Datetime if len(digits) in (12, 14) else pl.Date, pattern or "%Y%m%d", strict=False)
    unread = distinct.filter(times.is_null() | (texts.str.len_bytes() != len(digits)) | (pattern is None))
    if not len(unread):
        return values.replace_strict(distinct, times)
    if certain or (len(unread) * 2 < len(distinct) and digits[:2] in ("19", "20")):
        raise BadValue(
            unread[0], "is not a date, as the other times are. For plain numbers, pass time_format='number'."
        )
    return None


def _since_epoch(values: pl.Series, unit: str) -> pl.Series:
    if unit == "ns":
        ticks = values.cast(pl.Int64, strict=False)
        refuse(values, ticks.is_null() & values.is_not_null(), "is too large for nanoseconds since 1970.")
        return ticks.cast(pl.Datetime("ns", "UTC"))
    scale, origin = _MICROSECONDS[unit], _SERIAL_1970.get(unit, 0)
    first, end = (day * _DAY // scale + origin for day in (_FIRST_DAY, _END_DAY))
    outside = ~values.is_between(first, end, "left")
    refuse(values, outside, f"is outside the years 1 to 9999 with unit={unit!r}. Is the unit right?")
    whole = values.floor().cast(pl.Int64)
    fraction = values - whole
    if scale == _DAY and not fraction.max():
        return (whole - origin).cast(pl.Date)
    step = 1_000 if scale == _DAY else 1  # a float of days is not exact beyond milliseconds
    ticks = (whole - origin) * scale + (fraction * (scale // step)).round().cast(pl.Int64) * step
    return ticks.cast(pl.Datetime("us", None if origin else "UTC"))


def _moments(times: pl.Series, options: Options) -> Parsed:
    """Dates as they are, and instants in microseconds unless they are finer, in their zone if they have one."""
    kind = times.dtype
    scale = {"d": 1, "ms": _DAY // 1000, "us": _DAY}.get(getattr(kind, "time_unit", "d"))
    if scale:
        ticks = times.cast(pl.Int64)
        for tick in (ticks.min(), ticks.max()):
            if isinstance(tick, int) and not _FIRST_DAY * scale <= tick < _END_DAY * scale:
                showable = abs(tick) < 30 * _END_DAY * scale  # which a database's 'infinity' is not
                value = times.filter(ticks == tick).cast(pl.String)[0] if showable else tick
                raise BadValue(value, "is outside the years 1 to 9999.")
    if isinstance(kind, pl.Datetime):
        fine = kind.time_unit == "ns" and (times.to_physical() % 1000).max()
        times = times.dt.cast_time_unit("ns" if fine else "us")
    zone = options.time_zone or zone_of(times)
    if not zone or (kind == pl.Date and not options.instants):
        return Parsed(times, {"time_zone": None})
    return Parsed(in_zone(times, zone), {"time_zone": zone, "instants": True})


def common_type(columns: Sequence[pl.Series], titles: Sequence[str]) -> pl.DataType:
    """The type that holds the times of several sources. Instants with a zone give UTC."""
    kinds = {column.dtype: title for column, title in zip(columns, titles, strict=True) if column.dtype != pl.Null}
    if len(kinds) < 2:
        return next(iter(kinds), pl.Null())
    numeric = {kind.is_numeric(): title for kind, title in kinds.items()}
    if len(numeric) > 1:
        raise ForetellError(
            f"The times of {numeric[True]} are plain numbers, and those of {numeric[False]} are dates. "
            "If the numbers count from 1970, say in what with unit=."
        )
    if True in numeric:
        return pl.Float64()
    instants = {kind: title for kind, title in kinds.items() if isinstance(kind, pl.Datetime)}
    zones = {kind.time_zone and "UTC": title for kind, title in instants.items()}
    if len(zones) > 1:
        raise ForetellError(f"The times of {zones['UTC']} have a zone, and those of {zones[None]} none. {ZONE_ADVICE}")
    fine = any(kind.time_unit == "ns" for kind in instants) and all(
        column.dt.year().is_between(1678, 2261).all() for column in columns if column.dtype != pl.Null
    )
    return pl.Datetime("ns" if fine else "us", next(iter(zones)))
