"""The grid that times lie on. A few stray times do not refine it: they get ticks with a fraction."""

from collections import Counter

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints

_STRAY = 0.01  # the share of times that may lie off the grid, or at least one
_LEAST = 12  # distinct times on a grid, for any to count as strays
_RUN = 4  # neighbouring gaps whose common step is one vote
_VOTES = 200
LAST_DAY = 30
"""A day of the month, from 0, that stands for the last day of every month."""


def whole_grid(distinct: Ints) -> tuple[int, int]:
    """The first of the sorted times that lies on their grid, and its step: 0 for a single time."""
    gaps = np.diff(distinct)
    step = int(np.gcd.reduce(gaps))
    if len(distinct) > _LEAST:
        starts = np.unique(np.linspace(0, len(gaps) - _RUN, _VOTES).astype(np.int64))
        votes = np.gcd.reduce(gaps[starts[:, None] + np.arange(_RUN)], axis=1)
        if (common := _commonest(votes)) > step:
            phases = distinct % common
            if _nearly_all(on_grid := phases == _commonest(phases[starts])):
                distinct, step = distinct[on_grid], int(np.gcd.reduce(np.diff(distinct[on_grid])))
    return int(distinct[0]), step


def float_grid(distinct: Floats) -> tuple[float, float]:
    """As `whole_grid`. Without a grid, the step is the smallest gap."""
    gaps = np.diff(distinct)
    if not len(gaps):
        return float(distinct[0]), 1.0
    span = float(distinct[-1] - distinct[0])
    if span < 2**53 and np.all(gaps == np.round(gaps)):
        first, step = whole_grid((distinct - distinct[0]).astype(np.int64))
        return float(distinct[0] + first), float(step)
    if np.abs(distinct).max() < 2**53 and _nearly_all(whole := distinct == np.round(distinct)):
        return float_grid(distinct[whole])
    least = max(float(gaps.min()), span / 2**48)
    sample = np.append(gaps[:: len(gaps) // 2000 + 1], least)
    for parts in range(1, 101):
        tick = least / parts
        for reach in (1e2, 1e4, np.inf):  # rounding noise in a short gap would miscount the long ones
            near = sample[sample <= reach * least]
            tick = near.sum() / np.round(near / tick).sum()
        if np.all(np.abs(sample / tick - np.round(sample / tick)) < 1e-3):
            return float(distinct[0]), span / float(np.round(gaps / tick).sum())
    return float(distinct[0]), least


def monthly_grid(days: Floats) -> tuple[int, int, int] | None:
    """For sorted days since 1970 that share a day of the month: the first month, the step in months, and that day."""
    if len(days) < 4 or len(days) > 2 * (days[-1] - days[0]) / 28 + 2:
        return None
    months = month_of(days)
    for day in (_commonest((days - day_in(months, 0)).astype(np.int64)), LAST_DAY):
        if _nearly_all(on_grid := days == day_in(months, day)):
            return *whole_grid(months[on_grid]), day
    return None


def month_of(days: Array) -> Ints:
    """Months since January 1970, of days since then."""
    return np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)


def day_in(months: Array, day: Array | int) -> Ints:
    """Days since 1970 of that day, from 0, of each month. A month that is too short gives its last."""
    first, following = ((months + ahead).astype("M8[M]").astype("M8[D]").astype(np.int64) for ahead in (0, 1))
    return np.minimum(first + day, following - 1)


def _commonest(values: Ints) -> int:
    return Counter(values.tolist()).most_common(1)[0][0]


def _nearly_all(on_grid: Bools) -> bool:
    strays = len(on_grid) - int(on_grid.sum())
    return not strays or (len(on_grid) > _LEAST and strays <= max(1, _STRAY * len(on_grid)))
