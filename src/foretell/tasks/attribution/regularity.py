"""The schedule that a person would see in an event's latest times, and the same times without it."""

from typing import Literal, NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats
from foretell.data.clock import Calendar
from foretell.data.resolution import day_in, month_of

_LATEST = 13  # visits that are looked at
_LEAST_VISITS = 4
_LEAST_FOR_CHANCE = 6  # visits on one weekday or at one hour, so that it is no accident
_MOSTLY = 0.8
_JITTER = 0.12  # of the period
_ONE_VISIT = 0.02  # events that are closer than this share of a long gap
_HOUR = 1 / 24
_THURSDAY = 3  # 1970-01-01
MONTH_END = 30


class Regularity(NamedTuple):
    kind: Literal["month day", "weekly", "period", "weekday", "hour"]
    value: float
    """The day of the month from 0, the weekday from 0 for Monday, the period in ticks, or the part of the day."""
    due: float = np.nan
    """The tick at which it follows the latest event, if the schedule says."""


def find_regularity(times: Floats, calendar: Calendar | None) -> Regularity | None:
    """From the rising times of one kind of event."""
    times = times[_opens_visit(times)][-_LATEST:]
    if len(times) < _LEAST_VISITS:
        return None
    period = float(np.median(np.diff(times)))
    steady = period >= 2 and np.mean(np.abs(np.diff(times) - period) <= _JITTER * period) >= _MOSTLY
    by_period = Regularity("period", period, times[-1] + np.round(period)) if steady else None
    if calendar is None or calendar.day < 1:
        return by_period

    days, hours = np.divmod(_local_days(calendar, times) + 1e-9, 1)
    months = month_of(days)
    if np.mean(np.diff(months) == 1) >= _MOSTLY:
        for day in (int(np.median(days - day_in(months, 0))), MONTH_END):
            if np.mean(days == day_in(months, day)) >= _MOSTLY:
                wait = float(day_in(months[-1:] + 1, day)[0] - days[-1])
                return Regularity("month day", day, times[-1] + wait * calendar.day)
    weekdays = (np.unique(days) + _THURSDAY) % 7
    weekday = float(np.median(weekdays))
    on_weekday = len(weekdays) >= _LEAST_VISITS and np.mean(weekdays == weekday) >= _MOSTLY
    if by_period:
        weekly = on_weekday and round(period / calendar.day) == 7
        return by_period._replace(kind="weekly", value=weekday) if weekly else by_period
    if on_weekday and len(weekdays) >= _LEAST_FOR_CHANCE:
        return Regularity("weekday", weekday)
    hour = float(np.median(hours))
    if calendar.day >= 24 and len(weekdays) >= _LEAST_FOR_CHANCE and np.mean(np.abs(hours - hour) < _HOUR) >= _MOSTLY:
        return Regularity("hour", hour)
    return None


def irregular(times: Floats) -> Floats:
    """The same visits, with the same first and last, and gaps as uneven as those of a Poisson process."""
    opens = _opens_visit(times)
    visits, visit = times[opens], np.cumsum(opens) - 1
    golden = (np.sqrt(5) - 1) / 2  # its multiples fill the quantiles evenly, counted back from the latest gap
    gaps = -np.log(np.arange(1, len(visits)) * golden % 1)
    ages = np.append(0, np.cumsum(gaps))[::-1] / gaps.sum() * np.ptp(visits)
    return np.minimum(times + (visits[-1] - np.floor(ages + 1e-9) - visits)[visit], times[-1])


def _opens_visit(times: Floats) -> Bools:
    """Rows that are moments apart are one visit."""
    gaps = np.diff(np.unique(times))[-4 * _LATEST :]
    return np.diff(times, prepend=-np.inf) > (_ONE_VISIT * np.quantile(gaps, 0.9) if len(gaps) else 0)


def _local_days(calendar: Calendar, ticks: Floats) -> Floats:
    inside = np.clip(ticks, calendar.ticks[0], calendar.ticks[-1])
    return np.interp(inside, calendar.ticks, calendar.days) + (ticks - inside) / calendar.day
