"""Dates and times of day as people write them. A column is read in one style, which its first value sets."""

import re
from datetime import date
from typing import NamedTuple

import polars as pl

from foretell.data.reading.options import Options
from foretell.data.reading.sheet import BadValue, refuse, shown

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {
    spelling: str(number) for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3], name[:4])
}
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_ZONE = r"z|utc?|gmt|(?:utc|gmt)?[-+][0-9]{1,2}(?::?[0-9]{2})?"
_CLOCK = (
    r"(?:(?:[t_]|,? +(?:at )?)(?P<hour>[0-9]{1,2})(?:[:.]?(?P<minute>[0-9]{2}))?"
    r"(?:[:.]?(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    rf" ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?P<zone>{_ZONE})?)?"
)
_EITHER_ORDER = rf"(?P<day>[0-9]{{1,2}})[-/.] ?(?P<month>[0-9]{{1,2}})[-/.] ?{_YEAR}"
_STYLES = (
    r"\+?(?P<year>[0-9]{4})[-/.年] ?(?P<month>[0-9]{1,2})[-/.月] ?(?P<day>[0-9]{1,2})[日.z]?",
    r"(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
    _EITHER_ORDER,
    rf"{_DAY}[-/. ]*{_MONTH}[-/, ]*{_YEAR}",
    rf"{_MONTH}[-/ ]+{_DAY}[-/, ]+{_YEAR}",
    rf"(?P<year>[0-9]{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    r"(?P<year>[0-9]{4})[-/](?P<month>[0-9]{2})(?P<day>)",
    rf"{_MONTH}[-/ ](?P<year>[0-9]{{4}})(?P<day>)",
    rf"{_MONTH}[-/ ]+{_DAY}(?P<year>)",
    rf"{_DAY}[-/. ]*{_MONTH}(?P<year>)",
)
_PATTERNS = {style: re.compile(f"^{style}{_CLOCK}$") for style in _STYLES}
# What logs and mail add: brackets, a weekday, a zone's name after its offset, a year that comes last, and a colon
# before the time of day.
_REWRITES = (
    (r"^\[|\]$| \([a-z ]+\)$", ""),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
    (r"( [-+][0-9]{4}) [a-z]{3,5}$", r"\1"),
    (r"^([a-z]+ +[0-9]+) ([0-9]+:.*?) ([0-9]{4})( .*|)$", r"\1 \3 \2\4"),
    (r"^([^:]*[0-9]{4}|[0-9]+[-/.]?(?:[0-9]+|[a-z]{3,})[-/.]?[0-9]+):([0-9]{2}:)", r"\1 \2"),
)
_CODES = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S", "fraction": "%f"}
_MAX_OFFSET = 18 * 60  # minutes


class Written(NamedTuple):
    """What a column of text says."""

    local: pl.Series
    """Dates, or the times that the clocks showed."""
    offsets: pl.Series | None = None
    """Minutes ahead of UTC, if any value has them."""
    day_first: bool | None = None
    """Where the style leaves that open."""
    note: str = ""


class DayOrderUnknown(BadValue):
    """The dates of a column fit more than one order."""


def looks_like_date(text: str) -> bool:
    return len(text) < 80 and _style(text.strip()) is not None


def _style(text: str) -> str | None:
    text = text[:200].lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    for style, grammar in _PATTERNS.items():
        found = grammar.match(text)
        if found and (found["month"].isdigit() or found["month"] in _MONTH_NUMBERS):
            return style
    return None


def parse_dates(values: pl.Series, options: Options) -> Written:
    first = str(values.first(ignore_nulls=True))
    style = _style(first)
    if style is None:
        if (name := re.search(r"\d:\d\d.* ([A-Z]{2,4}T)\b", first)) and _style(first.replace(f" {name[1]}", "")):
            advice = "Pass time_zone=, such as 'America/New_York', and a time_format= that has %Z in its place."
            raise BadValue(first, f"has the zone {name[1]}, and such names are ambiguous. {advice}")
        raise BadValue(first, "is not a date or a number. If it is, describe it, as in time_format='%d %b %Y'.")
    if uniform := _uniform(values, first, style, options.day_first):
        return uniform._replace(note=_order_note(first, uniform.day_first))
    texts = values.drop_nulls().unique(maintain_order=True)
    parts = _parts(texts, style)
    refuse(texts, parts["short"].is_null(), f"is not a time like {shown(first)}, the first in its column.")
    if parts["year"].has_nulls():
        parts = parts.with_columns(year=years(parts["month"], options.year, first))
    day_first = _day_first(texts, parts, options.day_first) if style == _EITHER_ORDER else None
    if day_first is False:
        parts = parts.rename({"day": "month", "month": "day"})
    note = _order_note(first, day_first) + " Two-digit years are read as 1969 to 2068." * parts["short"].any()
    times = _days(parts)
    order = {None: "", True: " with the day first", False: " with the month first"}[day_first]
    refuse(texts, times.is_null(), f"is not a real date{order}.")
    if parts["hour"].count():
        times = _instants(texts, times, parts)
    at = values.replace_strict(texts, pl.int_range(len(texts), eager=True), default=None)
    offsets = _offsets(parts["zone"]).gather(at) if parts["zone"].count() else None
    return Written(times.gather(at), offsets, day_first, note.strip())


def years(months: pl.Series, year: int | None, first: str) -> pl.Series:
    """The years of times that have none, counted from the first row's. A log in order may run over New Year."""
    if year is None:
        advice = "If it is a month and its year, pass time_format='%b-%y'." * bool(re.fullmatch(r"\w{3}-\d\d", first))
        raise BadValue(first, f"has no year. Give that of the first row, as in year=2024. {advice}".strip())
    steps = months.fill_null(strategy="forward").diff().fill_null(0)
    for direction in (1, -1):
        if (steps * direction % 12 < 3).all():
            return year + direction * (steps * direction < 0).cast(pl.Int64).cum_sum()
    if (steps < 0).sum() == 1 and (steps > 0).any() and (steps % 12).sum() < 12:
        advice = "Sort the rows if they are of one year, and otherwise read each year's with its own year=."
        raise BadValue(first, f"has no year, and the times after it may pause over New Year. {advice}")
    return months * 0 + year


def _order_note(first: str, day_first: bool | None) -> str:
    return (
        "" if day_first is None else f"Dates such as {shown(first)} are read {'day' if day_first else 'month'} first."
    )


def _uniform(values: pl.Series, first: str, style: str, day_first: bool | None) -> Written | None:
    """The usual case, in which all values are spelled like the first. `strptime` is ten times faster than `_parts`."""
    found = _PATTERNS[style].match(first.lower())
    if not found or not first.isascii() or len(found["year"]) < 4 or found["half"]:
        return None
    if not (found["month"].isdigit() and found["day"].isdigit()) or (found["hour"] and not found["minute"]):
        return None
    if found["fraction"] and (first[found.start("fraction") - 1] != "." or values.str.contains(r"\.[0-9]{7}").any()):
        return None
    pattern, offsets = first, None
    if zone := first[found.start("zone") :] if found["zone"] else "":
        ends = pl.Series([zone])
        if not values.str.ends_with(zone).all():
            ends, values, pattern = values.str.tail(len(zone)), values.str.head(-len(zone)), first[: -len(zone)]
        if (offsets := _offsets(ends)).null_count() > ends.null_count():
            return None
    for name in sorted(filter(found.group, _CODES), key=found.start, reverse=True):
        pattern = pattern[: found.start(name)] + _CODES[name] + pattern[found.end(name) :]
    patterns: dict[bool | None, str] = {None: pattern}
    if style == _EITHER_ORDER:
        swapped = re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", pattern)
        patterns = {order: text for order, text in ((True, pattern), (False, swapped)) if day_first in (None, order)}
    readings = [
        Written(times, offsets, order)
        for order, text in patterns.items()
        if all_parsed(values.gather_every(len(values) // 100 + 1), text) is not None
        if (times := all_parsed(values, text)) is not None
    ]
    return readings[0] if len(readings) == 1 else None


def all_parsed(values: pl.Series, pattern: str) -> pl.Series | None:
    """The times by polars, if all fit a `pattern` of numbers, in which polars and Python agree."""
    kind = pl.Datetime("us") if "%H" in pattern else pl.Date()
    times = values.str.strptime(kind, pattern.replace(".%f", "%.f"), strict=False, cache=False)
    early = times.cast(pl.Date) < date(1000, 1, 1)  # to polars, %Y also fits two digits, as the year 24
    return times if times.null_count() == values.null_count() and not early.any() else None


def _offsets(zones: pl.Series) -> pl.Series:
    """Minutes ahead of UTC, and null for what is no offset."""

    def minutes(zone: str) -> int | None:
        sign, hours, rest = (re.findall(r"([-+])(\d{1,2}?):?(\d\d)?$", zone) or [("+", "0", "")])[0]
        total = int(hours) * 60 + int(rest or 0)
        return int(f"{sign}{total}") if re.fullmatch(_ZONE, zone.lower()) and total <= _MAX_OFFSET else None

    known = {zone: minutes(zone) for zone in zones.drop_nulls().unique()}
    return zones.replace_strict(known, default=None, return_dtype=pl.Int64)


def _parts(texts: pl.Series, style: str) -> pl.DataFrame:
    """Each value's year, month, day and so on, as numbers. They are null where it has another style."""
    texts = texts.str.to_lowercase()
    for pattern, replacement in _REWRITES:
        texts = texts.str.replace_all(pattern, re.sub(r"\\(\d)", r"${\1}", replacement))
    groups = texts.str.extract_groups(_PATTERNS[style].pattern).struct.unnest()
    year, short = pl.col("year").cast(pl.Int64, strict=False), pl.col("year").str.len_bytes() == 2
    return groups.with_columns(
        pl.col("hour", "minute", "second").cast(pl.Int64),
        year=pl.when(short).then((year - 69) % 100 + 1969).otherwise(year),
        short=short,
        month=pl.col("month").replace(_MONTH_NUMBERS).cast(pl.Int64, strict=False),
        day=pl.col("day").cast(pl.Int64, strict=False).fill_null(1),
        fraction=pl.col("fraction").str.head(9).str.pad_end(9, "0").cast(pl.Int64).fill_null(0),
    )


def _days(parts: pl.DataFrame) -> pl.Series:
    """The dates, null where there is no such day."""
    text = pl.format("{}-{}-{}", pl.col("year").cast(pl.String).str.zfill(4), "month", "day")
    return parts.select(text.str.to_date("%Y-%m-%d", strict=False)).to_series()


def _day_first(texts: pl.Series, parts: pl.DataFrame, given: bool | None) -> bool | None:
    """Which order the whole column fits. None if the two give the same dates."""
    if given is not None:
        return given
    readings = {True: _days(parts), False: _days(parts.rename({"day": "month", "month": "day"}))}
    day_first = readings[True].null_count() <= readings[False].null_count()
    if parts["short"].all():
        year_first = _days(parts.with_columns(year=pl.col("day") + 2000, day=pl.col("year") % 100))
        dotted = "." in texts[0][:3]  # with dots the day comes first by convention, which settles a tie
        if not year_first.null_count() and _span(year_first) + dotted <= _span(readings[day_first]):
            raise DayOrderUnknown(
                texts[0], "may start with the year. Pass time_format=, such as '%y-%m-%d', or day_first=."
            )
    if readings[True].null_count() or readings[False].null_count():
        return day_first
    differing = texts.filter(readings[True] != readings[False])
    if len(differing):
        raise DayOrderUnknown(
            differing[0],
            "can be read day first or month first, and so can every other date. Which is it? "
            "Pass day_first=True or day_first=False (--day-first or --month-first).",
        )
    return None


def _span(days: pl.Series) -> int:
    return int((days.to_physical() - days.to_physical().min()).max() or 0)  # type: ignore[arg-type]


def _instants(texts: pl.Series, days: pl.Series, parts: pl.DataFrame) -> pl.Series:
    hour, minute, second = (parts[name].fill_null(0) for name in ("hour", "minute", "second"))
    halved = parts["half"].is_not_null()
    seconds = (
        (hour % 12 + (parts["half"] == "p").cast(pl.Int64) * 12).zip_with(halved, hour) * 3600 + minute * 60 + second
    )
    wrong = (seconds > 86_400) | (minute > 59) | (second > 60) | (halved & (hour > 12))
    wrong |= parts["zone"].is_not_null() & _offsets(parts["zone"]).is_null()
    refuse(texts, wrong, "is not a real time of day.")
    seconds += days.cast(pl.Int64) * 86_400
    if (parts["fraction"] % 1000).max() and parts["year"].is_between(1678, 2261).all():
        return (seconds * 10**9 + parts["fraction"]).cast(pl.Datetime("ns"))
    return (seconds * 10**6 + parts["fraction"] // 1000).cast(pl.Datetime("us"))
