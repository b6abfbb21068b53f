"""Evidence that differs from one future interval to the next: regular gaps, weekdays and hours."""

import numpy as np

from foretell.base.arrays import Floats
from foretell.data.rows import TIMELESS
from foretell.graph.history import History
from foretell.tasks.when.survival import SIGNALS

TIMES = 12  # of a triple's latest times are looked at
_LOUD = 4  # puts shares on the scale of the other signals, which are logarithms
_HOURS = 7 * 24


def weekly_profile(history: History, day: float, monday: float) -> Floats:
    """The share of all events up to each hour of the week, [169]. Each event is spread over its tick."""
    if not day:
        return np.linspace(0, 1, _HOURS + 1)
    times = history.rows.time[history.rows.time > TIMELESS]
    counts = np.bincount(((times - monday) / day * 24 + 1e-6).astype(np.int64) % _HOURS, minlength=_HOURS)
    hours = max(1, round(24 / day))
    smooth = np.mean([np.roll(counts, shift) for shift in range(hours)], axis=0) + 0.05 * counts.mean() + 1
    return np.append(0, np.cumsum(smooth) / smooth.sum())


def regularity(past: Floats) -> Floats:
    """[Q, 2]: how much a triple's latest gaps vary, and how many there are."""
    gaps = np.log(-np.diff(past, axis=1))
    count = np.isfinite(gaps).sum(axis=1)
    mean = np.nansum(gaps, axis=1) / np.maximum(count, 1)
    variance = (np.nansum((gaps - mean[:, None]) ** 2, axis=1) + 0.1) / (count + 0.1)
    return np.log(np.column_stack([variance, count + 1]))


def signals(past: Floats, opens: Floats, edges: Floats, profile: Floats, day: float, monday: float) -> Floats:
    """[Q, interval, all signals but the last], for windows that open at `opens`, from the `past` times [Q, TIMES]."""
    found = np.zeros((len(opens), len(edges) - 1, SIGNALS - 1), np.float32)
    some = np.flatnonzero(np.isfinite(past[:, 0]))
    ages = opens[some, None] - past[some]

    # If each of the latest gaps were the period: the share that falls due in the interval, and after it.
    gaps = np.diff(ages, axis=1)
    due = np.nan_to_num(-ages[:, :1] % gaps, nan=-1)
    later = (due[:, None, :] >= edges[:, None]).sum(axis=2) / (np.isfinite(gaps).sum(axis=1, keepdims=True) + 1)
    found[some, :, 0], found[some, :, 1] = _LOUD * (later[:, :-1] - later[:, 1:]), _LOUD * later[:, 1:]
    if not day:
        return found

    week, widths = 7 * day, np.diff(edges)
    weeks, hours = np.divmod((opens[:, None] - monday + edges) / day * 24, _HOURS)
    busy = np.diff(weeks + np.interp(hours, np.arange(_HOURS + 1), profile), axis=1) / (widths / week)
    found[..., 2] = np.log(np.clip(busy, 1e-3, 1e3))
    for signal, period, least in ((3, week, day), (4, day, day / 12)):
        wide = np.maximum(widths, max(least, 1))
        near = np.flatnonzero(wide < period)
        begins = edges[near] - (wide - widths)[near] / 2
        inside = (-ages[:, None, :] - begins[:, None]) % period < wide[near, None]
        expected = np.isfinite(ages).sum(axis=1, keepdims=True) * wide[near] / period
        found[some[:, None], near, signal] = np.log((inside.sum(axis=2) + 0.5) / (expected + 0.5))
    return found
