"""Lengths of time as users write them, and as they read them."""

import math
import re
from datetime import timedelta
from numbers import Real
from typing import NamedTuple

from foretell.base.errors import ForetellError

SECOND = 10**9  # dates and instants are reckoned in nanoseconds, as Python integers
DAY = 86_400 * SECOND
MONTH = 2_629_746 * SECOND  # on average
_UNITS = {
    **dict.fromkeys(("ms", "millisecond"), 10**6),
    **dict.fromkeys(("s", "sec", "second"), SECOND),
    **dict.fromkeys(("m", "min", "minute"), 60 * SECOND),
    **dict.fromkeys(("h", "hr", "hour"), 3600 * SECOND),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "week"), 7 * DAY),
    **dict.fromkeys(("mo", "month"), MONTH),
    **dict.fromkeys(("q", "quarter"), 3 * MONTH),
    **dict.fromkeys(("y", "yr", "year"), 12 * MONTH),
}
_AMOUNT = re.compile(r"\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*")

Duration = str | float | timedelta


class Span(NamedTuple):
    """Whole months and days, which follow the calendar, and a `rest` in nanoseconds or in the data's own numbers."""

    months: int = 0
    days: int = 0
    rest: float = 0

    @property
    def typical(self) -> float:
        """In the unit of `rest`, with months of average length."""
        return self.months * MONTH + self.days * DAY + self.rest


def read_span(value: Duration, dated: bool, what: str) -> Span:
    """A duration that is not negative: "7d" or a timedelta where times are dates, and otherwise a number."""
    span = _dated_span(value) if dated else _plain_span(value)
    if span is None:
        form = 'such as "7d", "36h" or "2w"' if dated else "as a plain number, like the times in this data"
        raise ForetellError(f"Cannot read {what}={value!r}. Give a duration {form}.", what)
    if not 0 <= span.typical < math.inf:
        raise ForetellError(f"{what}={value!r} must be finite and not negative.", what)
    return span


def in_words(amount: float, dated: bool, monthly: bool = False) -> str:
    """Nanoseconds, or the data's own numbers, for people to read: "3 days"."""
    if not dated:
        return _counted(amount, "time unit")
    units = (("year", 3), ("month", 1 if monthly else math.inf), ("day", 1), ("hour", 1), ("minute", 1))
    name = next((name for name, least in units if amount >= least * _UNITS[name] * 0.999), "second")
    return _counted(amount / _UNITS[name], name)


def _dated_span(value: Duration) -> Span | None:
    if isinstance(value, timedelta):
        return Span(0, value.days, value.seconds * SECOND + value.microseconds * 1000)
    if not isinstance(value, str):
        return Span() if value == 0 else None
    text = value.strip().lower()
    parts = _AMOUNT.findall(text)
    if not parts or _AMOUNT.sub("", text) not in ("", "-", "+"):
        return Span() if text == "0" else None
    totals = dict.fromkeys((MONTH, DAY, 1), 0.0)
    for number, name in parts:
        if not (unit := _UNITS.get(name, _UNITS.get(name.removesuffix("s")))):
            return None
        whole = next(size for size in totals if unit % size == 0)
        totals[whole] += float(number) * (unit // whole)
    total = sum(size * count for size, count in totals.items())
    if text.startswith("-") or math.isinf(total):
        return Span(rest=-total)
    months, days = totals[MONTH], totals[DAY]
    return Span(int(months), int(days), months % 1 * MONTH + days % 1 * DAY + totals[1])


def _plain_span(value: Duration) -> Span | None:
    try:
        return Span(rest=float(value)) if isinstance(value, Real | str) and not isinstance(value, bool) else None
    except ValueError:
        return None


def _counted(amount: float, unit: str) -> str:
    number = f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"
    return f"{number} {unit}{'' if number == '1' else 's'}"
