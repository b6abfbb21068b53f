"""The calendar, for kernels: from ticks to local days, and from days to months."""

import math

import numpy as np

from foretell.base.arrays import Floats
from foretell.base.kernels import kernel, lean_kernel
from foretell.data.clock import Calendar

MONTH_DAYS = 30.436875
NUDGE = 1e-9
"""In days. It keeps an event on the hour from rounding into the hour before."""


@lean_kernel
def local_day(calendar: Calendar, tick: float) -> float:
    """Days since 1970, with the time of day as their fraction."""
    ticks, days = calendar.ticks, calendar.days
    low, high = 0, len(ticks) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if ticks[middle] <= tick else (low, middle)
    return days[low] + (tick - ticks[low]) * ((days[high] - days[low]) / (ticks[high] - ticks[low])) + NUDGE


@kernel
def local_days(calendar: Calendar, ticks: Floats) -> Floats:
    days = np.empty(len(ticks))
    for i in range(len(ticks)):
        days[i] = local_day(calendar, ticks[i])
    return days


@lean_kernel
def month_start(month: int) -> int:
    """The first day of a month since January 1970. Years are counted from March, which puts leap days last."""
    year, within = divmod(month + 12 * 1970 - 2, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * within + 2) // 5 - 719_468


@lean_kernel
def date_of(day: float) -> tuple[int, int, int]:
    """The month since January 1970, the day of that month from 0, and the month's length."""
    whole, month = math.floor(day), math.floor(day / MONTH_DAYS)
    month += (whole >= month_start(month + 1)) - (whole < month_start(month))
    first = month_start(month)
    return month, whole - first, month_start(month + 1) - first


@lean_kernel
def week_of(day: float) -> tuple[int, int]:
    """The week, and the weekday from Monday."""
    return divmod(math.floor(day) + 3, 7)
