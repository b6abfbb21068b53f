"""Which time zone a column of instants is in."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.reading.sheet import refuse

MIXED = "mixed"
"""The `time_zone` of data whose offsets fit no one zone. It is kept in UTC."""
ZONE_ADVICE = "Say where the times without a zone were taken, such as time_zone='UTC' or 'Europe/Paris'."

# Polars knows zones only by name. These stand for offsets that are no whole hours, and for rules of summer time.
_ZONES = (
    *("Asia/Kolkata", "Asia/Kathmandu", "Asia/Yangon", "Asia/Kabul", "Asia/Tehran", "Australia/Darwin"),
    *("Australia/Adelaide", "Australia/Sydney", "Australia/Lord_Howe", "Australia/Eucla", "Pacific/Auckland"),
    *("Pacific/Chatham", "Pacific/Marquesas", "Europe/London", "Europe/Paris", "Europe/Athens", "Europe/Moscow"),
    *("Atlantic/Azores", "Asia/Jerusalem", "Africa/Cairo", "Africa/Casablanca", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Halifax", "America/St_Johns"),
    *("America/Mexico_City", "America/Santiago", "America/Sao_Paulo", "America/Caracas"),
)


def zone_of(times: pl.Series) -> str | None:
    return getattr(times.dtype, "time_zone", None)


def in_zone(times: pl.Series, zone: str, repeated: Literal["earliest", "latest"] = "earliest") -> pl.Series:
    """Instants as they are shown in `zone`, and dates and times without a zone as its clocks read them.

    Of an hour that the clocks repeat, `repeated` says which is taken.
    """
    name = "UTC" if zone == MIXED else zone
    try:
        if zone_of(times):
            return times.dt.convert_time_zone(name)
        wall = times.cast(pl.Datetime("us")) if times.dtype == pl.Date else times
        local = wall.dt.replace_time_zone(name, ambiguous=repeated, non_existent="null")
    except pl.exceptions.PolarsError:
        raise ForetellError(f"Unknown time_zone {zone!r}. Give a name such as 'UTC' or 'Europe/Paris'.") from None
    if times.dtype == pl.Date:  # where summer time starts at midnight, the day starts at one
        return local.fill_null(in_zone(wall.dt.offset_by("1h"), name)) if local.has_nulls() else local
    if zone == MIXED:
        advice = "Add its offset, such as +09:00 or Z, or read the data with time_zone=."
        refuse(times, times.is_not_null(), f"has no UTC offset, and the data has several zones. {advice}")
    if local.null_count() > times.null_count():
        refuse(times, local.is_null() & times.is_not_null(), f"does not exist in {zone}: the clocks skipped it.")
    return local


def offsets_of(times: pl.Series) -> pl.Series:
    """The minutes by which the clocks of the column's zone are ahead of UTC."""
    return (times.dt.base_utc_offset() + times.dt.dst_offset()).dt.total_minutes()


def named_offsets(local: pl.Series, names: pl.Series, zone: str) -> pl.Series:
    """The offsets that `names` such as EST stand for at these times in `zone`. Null where it goes by another."""
    first, second = in_zone(local, zone), in_zone(local, zone, "latest")
    own = first.dt.to_string("%Z")
    other = offsets_of(second).set(second.dt.to_string("%Z").ne_missing(names), None)
    return offsets_of(first).zip_with((own == names) | own.str.contains(r"\d"), other)  # many have no name, as "+08"


def fitting_zone(times: pl.Series, offsets: pl.Series) -> str:
    """A zone whose clocks had these `offsets`, in minutes, at these instants; or `MIXED`."""
    low, high = offsets.min(), offsets.max()
    if isinstance(low, int) and low == high and low % 60 == 0 and -720 <= low <= 840:
        return f"Etc/GMT{-low // 60:+d}" if low else "UTC"  # these names have the opposite sign
    # The first and last instants of each day and offset show when the clocks changed.
    days = times.to_frame("time").with_columns(offset=low if len(offsets) == 1 else offsets).drop_nulls()
    edges = days.group_by("offset", day=pl.col("time").dt.date()).agg(a=pl.min("time"), b=pl.max("time"))
    instants, expected = pl.concat([edges["a"], edges["b"]]), pl.concat([edges["offset"]] * 2)
    return next((zone for zone in _ZONES if (offsets_of(in_zone(instants, zone)) == expected).all()), MIXED)


def common_zone(columns: Sequence[pl.Series], options: Sequence[Mapping[str, Any]]) -> str | None:
    """The zone of several sources, such as a winter's file and a summer's."""
    zoned = [(column, read) for column, read in zip(columns, options, strict=True) if zone_of(column)]
    zones = {MIXED if read.get("time_zone") == MIXED else zone_of(column) for column, read in zoned}
    if len(zones) < 2 or MIXED in zones:
        return MIXED if MIXED in zones else next(iter(zones), None)
    instants = pl.concat([in_zone(column, "UTC").dt.cast_time_unit("us") for column, _ in zoned])
    return fitting_zone(instants, pl.concat([offsets_of(column) for column, _ in zoned]))
