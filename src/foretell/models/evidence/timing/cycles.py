"""How events spread over the hours of a day, the days of a week or a month, and the months of a year.

Each cycle is counted over all events at the fit, and again for each triple from its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import lean_kernel, wide
from foretell.data.clock import Calendar
from foretell.data.resolution import LAST_DAY, day_in, month_of
from foretell.graph.calendar import MONTH_DAYS, date_of, local_day, local_days, month_start, week_of
from foretell.graph.chains import first_from
from foretell.graph.history import History

PROFILE = np.dtype(
    [
        ("hours", "f4", (25,)),  # the share of a day's events before each hour
        ("months", "f4", (12,)),  # each month's rate, against the mean
        ("habit", "f4", (32,)),  # the hazard of its own weekdays, or days of the month, summed up to each
        ("habit_evidence", "f4"),  # the log Bayes factor against one chance for all days
        ("habit_monthly", "i4"),
        ("seasonal", "i4"),
    ],
    align=True,
)
WORK = 128
"""How many of a triple's events, or days, a cycle is counted from."""

_YEAR = 12 * MONTH_DAYS
_STRENGTHS = 0.5, 4.0, 24.0  # how many events the general cycle may count as, beside a triple's own
_STRENGTH_PRIOR = 0.03, 0.05, 0.1  # the rest is for the general cycle as it is
_GOLDEN = (math.sqrt(5) - 1) / 2
_SAMPLE = 500_000  # events


class Cycles(NamedTuple):
    """Of all events."""

    hours: Floats
    """[24] shares."""
    days: Floats
    """[32]: the rate of each weekday, or of each day of the month, against the mean, summed up to each."""
    monthly: bool
    months: Floats
    """[12] shares."""


def count_cycles(history: History, calendar: Calendar) -> Cycles:
    """No subject counts for more than a busy one, so a giant does not set the others' hours."""
    rows = history.rows.take(np.arange(0, len(history), len(history) // _SAMPLE + 1))
    rows = rows.take(rows.time >= (history.earliest if calendar.day else np.inf))
    counts = np.bincount(rows.subject)
    weights = (
        np.minimum(1, np.quantile(counts[counts > 0], 0.9, method="lower") / counts[rows.subject]) if rows.size else 0
    )
    days = local_days(calendar, rows.time)
    first, last = np.floor(local_days(calendar, np.array([history.earliest, history.until]))) * bool(calendar.day)
    whole, month = np.floor(days).astype(np.int64), month_of(days)

    def tabulated(cycles: Array, bins: Array, size: int, length: float) -> Array:
        """[cycle, bin], for the whole cycles before the end of the record."""
        count = int((last - first) / length + 0.01)
        cycles = cycles.astype(np.int64)
        inside = (cycles >= 0) & (cycles < count)
        return np.bincount((cycles * size + bins)[inside], (weights * inside)[inside], count * size).reshape(-1, size)

    ago = last - 1 - whole
    hours = _shrunk(tabulated(ago, (days % 1 * 24).astype(np.int64), 24, 1), np.full(24, 1 / 24))
    weekdays = _shrunk(tabulated(ago // 7, (whole + 3) % 7, 7, 7), np.full(7, 1 / 7))
    date = np.where(whole == day_in(month, LAST_DAY), LAST_DAY, whole - day_in(month, 0))
    even = np.array([*[12] * 27, 11.25, 11, 7, 12]) / 365.25
    dates = _shrunk(tabulated(ago // MONTH_DAYS, date, 31, MONTH_DAYS), even)
    monthly = bool(np.sum((dates - even) ** 2 / even) > max(7 * np.sum((weekdays - 1 / 7) ** 2), 0.05))
    rates = dates * MONTH_DAYS if monthly else np.append(7 * weekdays, np.zeros(24))

    years = tabulated(ago // _YEAR, month % 12, 12, _YEAR)
    if len(years) > 1:  # growth is no season
        age = np.arange(len(years))[:, None] + (month_of(np.array(last - 1)) - np.arange(12)) % 12 / 12 - 11 / 24
        level = np.log(years.sum(axis=1) + 1)
        level = np.concatenate([[2 * level[0] - level[1]], level, [2 * level[-1] - level[-2]]])
        years = years * np.exp(level[1:-1, None] - np.interp(age, np.arange(-1, len(years) + 1), level))
    months = _shrunk(years, np.full(12, 1 / 12))
    if 0 < calendar.day < 1 / 27:  # a tick of a month holds every hour and day
        hours, rates, monthly = np.full_like(hours, 1 / 24), np.full(31, MONTH_DAYS / 31), True
    return Cycles(hours, np.append(0, np.cumsum(rates)).astype(np.float32), monthly, months)


def _shrunk(counts: Floats, even: Floats) -> Floats:
    """The bins' shares, drawn towards `even` as far as they differ from one cycle to the next (James and Stein)."""
    totals = counts.sum(axis=1, keepdims=True)
    if (cycles := np.count_nonzero(totals)) < (2 if len(even) == 12 else 3):
        return even.astype(np.float32)
    shares = counts.sum(axis=0) / totals.sum()
    noise = np.sum((counts - shares * totals) ** 2) / totals.sum() ** 2 * cycles / (cycles - 1)
    kept = np.clip(1 - 2 * noise / (np.sum((shares - even) ** 2) + 1e-30), 0, 0.999)
    return (even + kept * (shares - even)).astype(np.float32)


@lean_kernel
def fit_profile(
    calendar: Calendar, cycles: Cycles, entries: Array, start: int, end: int, now: float, work: Ints, profile: Any
) -> None:
    """Fill a profile, which has the general shares of the months, from the chain entries[start:end].

    `work` [3, WORK] is overwritten.
    """
    hours, months, today = profile.hours[1:], profile.months, local_day(calendar, now)
    count = (
        _sample(calendar, entries, max(start, end - 4 * WORK), end, today, wide(0), work) if calendar.day > 1.5 else 0
    )
    _blend(work, count, cycles.hours, 1.0, hours)
    for hour in range(1, 24):
        hours[hour] += hours[hour - 1]
    hours[23] = 1
    fit_season(calendar, entries, start, end, now, work, profile)
    for month in range(12):
        months[month] *= 12
        profile.seasonal |= abs(months[month] - 1) > 0.03
    if calendar.day >= 1 and end - start > 5:
        _fit_habit(calendar, entries, start, end, math.floor(today), work, profile)


@lean_kernel
def fit_season(calendar: Calendar, entries: Array, start: int, end: int, now: float, work: Ints, profile: Any) -> None:
    """Move the profile's shares of the months towards those of entries[start:end], over its whole years."""
    years = math.floor((now - entries[start].time) / calendar.day / _YEAR + 0.1) if end - start > 4 else 0
    if years > 1:
        first = first_from(entries, start, end, now - years * _YEAR * calendar.day)
        count = _sample(calendar, entries, first, end, local_day(calendar, now), wide(1), work)
        _blend(work, count, profile.months, 0.6, profile.months)


@lean_kernel
def _sample(calendar: Calendar, entries: Array, start: int, end: int, today: float, yearly: int, work: Ints) -> int:
    """Write the cycles and bins of some events to `work`: days and hours, or years and months. Returns how many."""
    draws, count = min(end - start, WORK if yearly else WORK // 2), 0
    for draw in range(draws):
        at = start + int((draw + draw * _GOLDEN % 1) * (end - start) / draws)  # an even stride could follow a cycle
        day = local_day(calendar, entries[at].time)
        cycle = math.floor((today - day) / _YEAR) if yearly else math.floor(day)
        place = date_of(day)[0] % 12 if yearly else int(day % 1 * 24)
        if yearly or not count or cycle != work[0, count - 1] or place != work[1, count - 1]:
            work[0, count], work[1, count] = cycle, place
            count += 1
    return count


@lean_kernel
def _blend(work: Ints, count: int, general: Floats, temper: float, shares: Floats) -> None:
    """A triple's own shares, shrunk towards the `general` ones by how well each cycle followed from those before it."""
    cycles, bins, counts = work[0], work[1], work[2]
    for place in range(len(general)):
        shares[place], counts[place] = general[place], 0
    weak, middling, strong, seen = 1.0, 1.0, 1.0, 0
    for i in range(count):
        while cycles[seen] != cycles[i]:
            counts[bins[seen]] += 1
            seen += 1
        lift = min(counts[bins[i]] / general[bins[i]], 100.0 * seen)
        weak *= (lift + _STRENGTHS[0]) / (seen + _STRENGTHS[0])
        middling *= (lift + _STRENGTHS[1]) / (seen + _STRENGTHS[1])
        strong *= (lift + _STRENGTHS[2]) / (seen + _STRENGTHS[2])
    if not seen:
        return
    for i in range(seen, count):
        counts[bins[i]] += 1
    own, total = 0.0, 1.0
    for place, ratio in enumerate((weak, middling, strong)):
        weight = _STRENGTH_PRIOR[place] * ratio**temper
        own, total = own + weight * count / (count + _STRENGTHS[place]), total + weight
    for place in range(len(general)):
        shares[place] += own / total * (counts[place] / count - general[place])


@lean_kernel
def _fit_habit(calendar: Calendar, entries: Array, start: int, end: int, today: int, work: Ints, profile: Any) -> None:
    """The chance of an event on each weekday, or on each day of the month if that tells more."""
    days, count = work[0], 0
    while end > start and count < WORK:
        time = entries[end - 1].time
        day = local_day(calendar, time)
        days[count] = math.floor(day)
        count += days[count] < today and (not count or days[count] < days[count - 1])
        end = first_from(entries, start, end - 1, time - day % 1 * calendar.day)
    if count < 6:
        return
    count -= 1  # the oldest day only opens the period that is counted
    span = today - days[count] - 1
    share = (count + 0.5) / (span + 1)
    pooled = _log_beta(count + 0.5, span - count + 0.5) - math.log(math.pi)
    hits, chances = work[1], work[2]
    for monthly in range(2 if span > 3 * MONTH_DAYS else 1 if span > 20 else 0):
        size = 31 if monthly else 7
        (first, opens), (last, closes) = _bin(days[count] + 1.0, wide(monthly)), _bin(float(today), wide(monthly))
        for place in range(size):
            hits[place], chances[place] = 0, last - first + (place < closes) - (place < opens)
        for day in days[:count]:
            hits[_bin(float(day), wide(monthly))[1]] += 1
        for strength in (0.3, 4.0):
            good, bad = strength * share, strength * (1 - share)
            evidence = -pooled - size * _log_beta(good, bad)
            for place in range(size):
                evidence += _log_beta(hits[place] + good, max(chances[place] - hits[place], 0) + bad)
            if evidence > profile.habit_evidence:
                profile.habit_evidence, profile.habit_monthly = evidence, monthly
                for place in range(size):
                    chance = (hits[place] + good) / (max(chances[place], hits[place]) + strength)
                    profile.habit[place + 1] = profile.habit[place] - math.log1p(-chance)


@lean_kernel
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@lean_kernel
def _bin(day: float, monthly: int) -> tuple[int, int]:
    """The week and the weekday; or the month and its day, with one number for the last day of every month."""
    if not monthly:
        return week_of(day)
    month, date, length = date_of(day)
    return month, LAST_DAY if date == length - 1 else date


@lean_kernel
def _up_to(table: Floats, monthly: int, hours: Floats, day: float) -> float:
    """From 1970 to a local day."""
    if monthly:
        cycle, place, length = date_of(day)
        whole, following = cycle * float(table[31]), 31 if place == length - 1 else place + 1
    else:
        cycle, place = week_of(day)
        whole, following = cycle * float(table[7]), place + 1
    hour = (day - math.floor(day)) * 24
    before = float(hours[int(hour)])
    passed = before + (hour - int(hour)) * (hours[int(hour) + 1] - before)
    return whole + table[place] + passed * (float(table[following]) - table[place])


@lean_kernel
def summed(table: Floats, monthly: int, hours: Floats, first: float, last: float) -> float:
    """A table of summed daily amounts, each spread over `hours`, from one local day to another."""
    return max(_up_to(table, monthly, hours, last) - _up_to(table, monthly, hours, first), 0)


@lean_kernel
def exposure(calendar: Calendar, cycles: Cycles, profile: Any, opens: float, closes: float) -> float:
    """The ticks between two times, each weighed by how busy its hour, day and month are."""
    if not calendar.day or closes <= opens:
        return closes - opens
    first, last = local_day(calendar, opens), local_day(calendar, closes)
    scale, table, monthly = calendar.day, cycles.days, wide(cycles.monthly)
    if last - first < 1e-5:  # too short for the precision of a day's fraction
        last, scale = first + 1e-5, (closes - opens) / 1e-5
    reached, end = _up_to(table, monthly, profile.hours, first), _up_to(table, monthly, profile.hours, last)
    if not profile.seasonal:
        return scale * max(end - reached, 0)
    total, month = 0.0, date_of(first)[0]
    for following in range(month + 1, date_of(last)[0] + 1):
        week, weekday = divmod(month_start(following) + 3, 7)
        start = following * float(table[31]) if monthly else week * float(table[7]) + table[weekday]
        total, reached, month = total + profile.months[month % 12] * (start - reached), start, following
    return scale * max(total + profile.months[month % 12] * (end - reached), 0)
