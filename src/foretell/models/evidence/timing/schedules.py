"""Schedules: events that come once in each period, give or take some jitter, unless one is skipped or they end."""

import math
from typing import Any

import numpy as np

from foretell.base.arrays import Array, Floats
from foretell.base.kernels import lean_kernel, wide
from foretell.data.clock import Calendar
from foretell.graph.calendar import date_of, local_day

TICKS, DAYS, MONTHS, MONTHS_FROM_END = range(4)
"""What a period is measured in. Local days keep their hour over a change of the clocks."""

SCHEDULE = np.dtype(
    [
        ("period", "f8"),  # 0 if there is no schedule
        ("anchor", "f8"),  # where the latest visit on schedule was due
        ("jitter", "f8"),  # the standard deviation about the due time
        ("tick", "f8"),  # one tick, in the unit
        ("width", "f8"),  # a day, in the unit, if it keeps to dates and not to a time of day
        ("skip", "f8"),  # the chance that a period passes without a visit
        ("churn", "f8"),  # the chance that the schedule ends in a period
        ("evidence", "f8"),  # the log Bayes factor against visits at random
        ("strays", "f8"),  # the share of visits that were off schedule
        ("slots", "f8"),  # periods seen
        ("known", "f8"),  # gaps that its period was averaged over, with its peers'
        ("missed", "f8"),  # of those, the ones without a visit
        ("unit", "i4"),
        ("drifts", "i4"),  # whether a late visit delays all later ones
    ],
    align=True,
)

_MERGED = 12  # rows closer than this part of a long gap are one visit
_EXACT = 0.1  # ticks of jitter, which keep a visit inside its tick
_BETTER = 1.0  # in evidence, for a later and less plain reading to replace an earlier one
_PEERS = 400
_REACH = 6  # standard deviations


@lean_kernel
def position(calendar: Calendar, unit: int, tick: float) -> float:
    if unit == TICKS:
        return tick
    day = local_day(calendar, tick)
    if unit == DAYS:
        return day
    month, date, length = date_of(day)
    return month + (date + day % 1 + (31 - length) * (unit == MONTHS_FROM_END)) / 31


@lean_kernel
def fit_schedule(calendar: Calendar, times: Floats, work: Floats, best: Any) -> None:
    """Fill the blank `best` from distinct, rising `times`. `work` [3, len(times) or more] is overwritten."""
    visits, places, gaps = work[0], work[1], work[2]
    long_gap, previous = 0.0, 0
    for i in range(1, len(times)):
        long_gap += (times[i] - times[i - 1]) ** 2 / (times[-1] - times[0])
    for merging in range(2):
        count = 0
        for i in range(len(times)):
            if not i or times[i] - times[i - 1] > merging * long_gap / _MERGED:
                visits[count] = times[i]
                count += 1
        if count < 3 or count == previous:
            return
        previous, mean_days = count, (visits[count - 1] - visits[0]) / (count - 1) / (calendar.day or np.inf)
        for unit in range(4 if mean_days > 20 else 2 if calendar.day else 1):
            day = 0.0 if unit == TICKS else 1.0 if unit == DAYS else 1 / 31
            tick = day / calendar.day if day else 1.0
            for by_date in range(2 if day and calendar.day > 1.5 and mean_days > 1.5 else 1):
                if unit == DAYS and not by_date and len(calendar.ticks) < 8:  # no change of the clocks: just ticks
                    continue
                for i in range(count):
                    noon = (0.5 - local_day(calendar, visits[i]) % 1) * calendar.day if by_date else 0.0
                    places[i] = position(calendar, wide(unit), visits[i] + noon)
                    gaps[i] = places[i] - places[i - 1] if i else np.inf
                _sort(gaps, count)
                median, quartile = gaps[(count - 2) // 2], gaps[(count - 2) // 4]
                for guess in (median, quartile if quartile < 0.7 * median else 0.0):  # most periods may be skipped
                    if _try_period(places[:count], guess, day if by_date else tick, gaps, best):
                        best.unit, best.tick, best.width = unit, tick, day * by_date


@lean_kernel
def _sort(values: Floats, count: int) -> None:
    for i in range(1, count):
        value, at = values[i], i
        while at and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value


@lean_kernel
def _try_period(places: Floats, guess: float, tick: float, errors: Floats, best: Any) -> bool:
    """Follow the visits that keep to about this period, and fill `best` if that explains them better."""
    gaps, near = len(places) - 1, 0
    if guess < 1.9 * tick:
        return False
    for i in range(gaps):
        gap = places[i + 1] - places[i]
        errors[i] = abs(gap - max(1, round(gap / guess)) * guess)
        near += errors[i] <= 0.2 * guess
    if near <= gaps // 2:
        return False
    _sort(errors, gaps)
    tolerance = min(max(6 * errors[gaps // 2], 0.25 * guess), 0.45 * guess)

    # Two readings of the jitter: from one visit to the next, and about a straight line through the latest run.
    anchor, kept, slots, error, squares = places[0], 0, 0.0, 0.0, 0.0
    points, slot, lag, sum_s, sum_l, sum_ss, sum_sl, sum_ll = 1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(1, len(places)):
        periods = max(1, round((places[i] - anchor) / guess))
        if abs(places[i] - anchor - periods * guess) > tolerance:
            if abs(places[i] - places[i - 1] - guess) > tolerance:
                continue
            anchor, periods = places[i - 1], 1  # two visits agree on a new phase
            points, slot, lag, sum_s, sum_l, sum_ss, sum_sl, sum_ll = 1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        late = places[i] - anchor - periods * guess
        anchor, kept, slots, error, squares = places[i], kept + 1, slots + periods, error + late, squares + late**2
        points, slot, lag = points + 1, slot + periods, lag + late
        sum_s, sum_l, sum_ss = sum_s + slot, sum_l + lag, sum_ss + slot**2
        sum_sl, sum_ll = sum_sl + slot * lag, sum_ll + lag**2
    strays = gaps - kept
    if kept < 2 or strays > 0.35 * gaps or kept < 0.3 * slots:
        return False
    period, drifts = guess + error / slots, 1
    jitter = math.sqrt(max(squares - error**2 / kept, 0) / (kept - 1) * (1 + 1 / kept))
    if points >= 14:
        spread, joint = sum_ss - sum_s**2 / points, sum_sl - sum_s * sum_l / points
        left = max(sum_ll - sum_l**2 / points - joint**2 / spread, 0)
        about_line = math.sqrt(left / (points - 2) * (1 + 4 / points))
        if about_line**2 < 0.58 * (1 + 3 / points) * jitter**2:
            period, drifts, jitter = guess + joint / spread, 0, about_line
            anchor += sum_l / points + joint / spread * (slot - sum_s / points) - lag

    ticks = (places[-1] - places[0]) / tick
    on_schedule = _bernoulli(float(kept), slots) - kept * math.log(max(1, 4.13 * jitter / tick))  # √(2πe)
    evidence = (on_schedule + _bernoulli(float(strays), ticks) - _bernoulli(float(gaps), ticks)) * (1 - 1 / kept) - 1
    if evidence <= best.evidence + _BETTER * (best.period > 0):
        return False
    best.period, best.anchor, best.jitter, best.drifts = period, anchor, jitter, drifts
    best.evidence, best.strays, best.slots, best.missed = evidence, strays / gaps, slots, slots - kept
    return True


@lean_kernel
def _bernoulli(hits: float, trials: float) -> float:
    """The log-likelihood of one sequence with so many hits, at their own rate."""
    if not 0 < hits < trials:
        return 0.0
    return hits * math.log(hits / trials) + (trials - hits) * math.log1p(-hits / trials)


def peers_among(schedules: Array) -> Floats:
    """[N, 3]: the period and the jitter in ticks, and the gaps seen, of some clear schedules that have jitter."""
    own = schedules[(schedules["evidence"] > 4) & (schedules["jitter"] > _EXACT * schedules["tick"])]
    own = own[:: len(own) // _PEERS + 1]
    return np.column_stack([own["period"] / own["tick"], own["jitter"] / own["tick"], own["slots"] - own["missed"]])


@lean_kernel
def pool_with_peers(peers: Floats, schedule: Any) -> None:
    """Average a period and its jitter with those of the peers that could have the same, given how few gaps each has."""
    period, jitter = schedule.period / schedule.tick, schedule.jitter / schedule.tick
    if not schedule.drifts or jitter <= _EXACT:
        return
    gaps = total = max(schedule.slots - schedule.missed, 1)
    periods, squares = gaps * period, gaps * jitter**2
    for peer in range(len(peers)):
        doubt = 1 / gaps + 1 / peers[peer, 2]
        apart = (peers[peer, 0] - period) ** 2 / (doubt * max(jitter, peers[peer, 1]) ** 2)
        if apart < 30:
            weight = peers[peer, 2] * math.exp(-(apart + math.log(peers[peer, 1] / jitter) ** 2 / doubt) / 8)
            total, periods, squares = (
                total + weight,
                periods + weight * peers[peer, 0],
                squares + weight * peers[peer, 1] ** 2,
            )
    schedule.period, schedule.jitter = periods / total * schedule.tick, math.sqrt(squares / total) * schedule.tick
    schedule.known = total


@lean_kernel
def no_visit(schedule: Any, now: float, opens: float, closes: float) -> float:
    """The chance of no visit since the anchor, either before `now` or from `opens` to `closes`. All are positions."""
    running, ended, slot, period = 1.0, 0.0, 1.0, schedule.period
    while running > 1e-7 * ended:
        due = schedule.anchor + slot * period
        spread = schedule.jitter * (
            math.sqrt(slot + (slot**2 - slot) / (max(schedule.slots, schedule.known) + 2)) if schedule.drifts else 1
        )
        spread = max(min(spread, period / 2), _EXACT * max(schedule.tick, schedule.width), 1e-7 * period)
        if due - _REACH * spread > closes:
            break
        unseen = max(math.floor((opens - due) / period) - _REACH // 2, 1) if due - _REACH * spread > now else 1
        kept = (1 - schedule.churn) ** unseen
        ended, running, slot = ended + running * (1 - kept), running * kept, slot + unseen
        inside = (
            _by(now - due, spread, schedule.width)
            + _by(closes - due, spread, schedule.width)
            - _by(opens - due, spread, schedule.width)
        )
        running *= 1 - (1 - schedule.skip) * inside
    return running + ended


@lean_kernel
def _by(late: float, spread: float, width: float) -> float:
    """The chance that a visit has come by so long after it was due."""
    if spread <= 2 * _EXACT * width:
        return min(max(late / width + 0.5, 0.0), 1.0)
    return (late > 0) * 1.0 if abs(late) > _REACH * spread else math.erfc(-late / spread / math.sqrt(2)) / 2
