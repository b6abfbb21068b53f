"""`Patterns`: the first guesses at a triple's hazard that its history offers, before anything is weighed.

Some are *smooth* rates, which the calendar modulates. The others are *sharp*: each has a shape of its own in time.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.data.clock import NO_CALENDAR, Calendar
from foretell.data.rows import OPEN, Rows
from foretell.graph.calendar import local_day
from foretell.graph.chains import SCALES, Chains, before, first_from
from foretell.graph.directed import backward, forward, is_backward, relation_id, seen_from
from foretell.graph.history import History
from foretell.graph.index import Index, key, pair_key, triple_key
from foretell.models.evidence.timing import cycles as c
from foretell.models.evidence.timing import delays as d
from foretell.models.evidence.timing import schedules as s
from foretell.models.evidence.timing.rates import RatePrior, posterior

# Its own smooth rates are level / (span + wait), since a silence lowers an estimate. Borrowed ones are level / span.
FADING = 0  # one for each time scale
SHRUNK, SHRUNK_FADING, SINCE_FIRST, SINCE_START, VISITS, LATEST_VISITS = range(SCALES, SCALES + 6)
CONSTANT, POPULAR, ANYONE, PAIR = range(SCALES + 6, SCALES + 10)
EXCITED = SCALES + 10  # one for each time scale, which fades with the wait
ACTIVE = EXCITED + SCALES  # its rate while it was active, over many visits and over few, if it still is
SMOOTH = ACTIVE + 2

RENEWAL, FOLLOW_UP, STEP, SCHEDULE, HABIT, FLAT = range(6)
"""The sharp hazards. The first three are delays: since its own last event, the pair's, and the subject's last step."""
SHARP = 6
NEXT_STEP = 3  # a further delay, from the subject's last step to its next of any kind

NO_ROLE, STRANGER, MET, TRIGGERED, ONCE, FEW, MANY, HABITUAL, PERIODIC, SCHEDULED = range(10)
"""Classes of triples, each with its own weights for the guesses. In the first, an end has never had that role."""
CLASSES = 10

PATTERN = np.dtype(
    [
        ("now", "f8"),
        ("opens", "f8"),
        ("latest", "f8"),  # the time of its last event
        ("triggers", "f8", (4,)),  # the time of the event that each delay runs from
        ("delays", "i4", (4,)),
        ("to_come", "f4", (4,)),  # the chance that the delayed event is still to come
        ("due", "f4", (4,)),  # the median wait for it, if it does
        ("levels", "f4", (SMOOTH,)),
        ("spans", "f4", (EXCITED,)),
        ("missed", "f4", (2,)),  # the events that each active rate would have given since its last
        ("flat", "f4"),
        ("lapsed", "f4"),  # the chance that it repeats before the window opens
        ("visits", "f4"),  # distinct ticks among its latest events
        ("per_visit", "f4"),  # events in each
        ("variation", "f4"),  # of the gaps between them
        ("kind", "i4"),
    ],
    align=True,
)

_VISITS = 48
_ACTIVE_VISITS = _VISITS, 6
_GONE_ODDS = np.array([0.03, 0.15], np.float32)  # that it has stopped, just after a visit
_LIKELY = 0.4  # the chance with which a rule must call for an event soon, for it to be TRIGGERED
_FAINT = 2.5  # evidence for a habit that chance alone often gives
_PAIR_EVENTS = 12
_AT_ONCE = 4  # of the subject's events at its latest time


class TimingStatistics(NamedTuple):
    """What is counted at the fit."""

    cycles: c.Cycles
    delays: d.Delays
    triple_rates: RatePrior
    role_rates: RatePrior
    peers: Floats
    """See `schedules.peers_among`."""
    loops: bool
    """Whether any entity has met itself."""


class Patterns(NamedTuple):
    """Records [Q] of PATTERN, SCHEDULE and PROFILE, and what they are read with."""

    own: Array
    schedules: Array
    profiles: Array
    calendar: Calendar
    statistics: TimingStatistics

    def exposures(self, starts: Floats, waits: Floats) -> Floats:
        """[Q, M]: the calendar's weight of the ticks from `starts` to `waits`, which broadcast."""
        starts, waits = (np.array(each, np.float64, order="C") for each in np.broadcast_arrays(starts, waits))
        if not self.calendar.day:
            return waits - starts
        _exposures(self, starts, waits)
        return waits

    def sharp(self, waits: Floats) -> Floats:
        """[Q, M, SHARP]: each sharp hazard, summed up to `waits` [Q, M]."""
        found = np.zeros((*waits.shape, SHARP))
        _sharp(self, np.array(waits, np.float64, order="C"), found)
        return found

    def smooth(self, edges: Floats, scales: Floats) -> Floats:
        """[Q, B, SMOOTH]: each smooth rate in each interval."""
        middles = ((edges[:-1] + edges[1:] - 1) / 2).astype(np.float32)[:, None]
        widths = np.diff(edges)[:, None] / scales
        fading = np.exp(np.maximum(-edges[:-1, None] / scales, -30)) * -np.expm1(-widths) / widths
        rates = np.empty((len(self.own), len(middles), SMOOTH), np.float32)
        levels = self.own["levels"][:, None]
        spans = self.own["spans"][:, None] + middles * (np.arange(EXCITED) < CONSTANT)
        np.divide(levels[..., :EXCITED], spans, out=rates[..., :EXCITED])
        np.multiply(levels[..., EXCITED:ACTIVE], fading.astype(np.float32), out=rates[..., EXCITED:ACTIVE])
        missed = np.minimum(self.own["missed"][:, None] + levels[..., ACTIVE:] * middles, 25)
        np.divide(levels[..., ACTIVE:], 1 + _GONE_ODDS * np.exp(missed), out=rates[..., ACTIVE:])
        return rates


def find_patterns(history: History, statistics: TimingStatistics, queries: Rows, after: Floats) -> Patterns:
    """For queries whose object may be OPEN, and windows that open `after` them."""
    own, schedules, profiles = (np.zeros(queries.size, dtype) for dtype in (PATTERN, s.SCHEDULE, c.PROFILE))
    patterns = Patterns(own, schedules, profiles, history.calendar or NO_CALENDAR, statistics)
    patterns.own["now"], patterns.own["opens"] = queries.time, queries.time + after
    known = np.column_stack([history.known_ids[side].count(queries.time) for side in ("subject", "object")]) + 1
    _find(history.index, float(history.earliest), queries, known, patterns)
    return patterns


@kernel
def _find(index: Index, earliest: float, queries: Rows, known: Ints, patterns: Patterns) -> None:
    times, work, counts = np.empty(_VISITS), np.empty((3, _VISITS)), np.empty((3, c.WORK), np.int64)
    _fill(index, earliest, queries, known, patterns, times, work, counts)


@lean_kernel
def _fill(
    index: Index,
    earliest: float,
    queries: Rows,
    known: Ints,
    patterns: Patterns,
    times: Floats,
    work: Floats,
    counts: Ints,
) -> None:
    calendar, statistics = patterns.calendar, patterns.statistics
    for q in range(len(queries.time)):
        subject, relation, other = wide(queries.subject[q]), wide(queries.relation[q]), wide(queries.object[q])
        own, schedule, profile, now = patterns.own[q], patterns.schedules[q], patterns.profiles[q], queries.time[q]
        chains = index.by_role if other == OPEN else index.by_triple
        role = key(subject, forward(relation), OPEN)
        pattern = role if other == OPEN else triple_key(subject, forward(relation), other, index.inverse_bit)
        entries = chains.entries
        start, end = before(chains.slots, entries, pattern, now)
        start = first_from(entries, start, end, earliest)

        visits, at = 0, end
        while at > start and visits < _VISITS:
            visits += 1
            times[_VISITS - visits] = np.floor(entries[at - 1].time)
            at = first_from(entries, start, at - 1, times[_VISITS - visits])
        own.visits, own.per_visit = visits, (end - at) / visits if visits else 1
        age = max(now - earliest, 1)
        _own_rates(entries, start, end, times[_VISITS - visits :], age, index.rates, own)
        if visits:
            prior = statistics.role_rates if other == OPEN else statistics.triple_rates
            _shrunk_rates(prior, end - start, entries[start].time, index.rates[2], own)
        _borrowed_rates(index, subject, relation, other, age, known[q], own)
        if subject == other and not visits and not statistics.loops:
            own.levels[:] = 1e-9
        _triggers(index, statistics.delays, subject, relation, other, own)
        if visits > 2:
            s.fit_schedule(calendar, times[_VISITS - visits :], work, schedule)
            if schedule.period:
                s.pool_with_peers(statistics.peers, schedule)
        if visits:
            _complete(statistics.delays, own, schedule)
        if calendar.day:
            for month in range(12):
                profile.months[month] = statistics.cycles.months[month]
            if other != OPEN and now - earliest > 600 * calendar.day:  # a product has its season for all its buyers
                sold = key(other, backward(relation, index.inverse_bit), OPEN)
                first, last = before(index.by_role.slots, index.by_role.entries, sold, now)
                c.fit_season(calendar, index.by_role.entries, first, last, now, counts, profile)
            c.fit_profile(calendar, statistics.cycles, entries, start, end, now, counts, profile)
        if visits:
            own.kind = _class_of(own, schedule, profile.habit_evidence, calendar.day)
        if own.kind < HABITUAL and own.to_come[FOLLOW_UP] > _LIKELY and own.due[FOLLOW_UP] * index.rates[1] < 1:
            own.kind = TRIGGERED


@lean_kernel
def _own_rates(entries: Array, start: int, end: int, times: Floats, age: float, rates: Floats, own: Any) -> None:
    """From the chain entries[start:end], whose latest distinct ticks are `times`. `age` is the record's."""
    own.spans[:] = age
    own.levels[CONSTANT], own.latest = 1, entries[end - 1].time if end > start else -np.inf
    if end == start:
        return
    count, since_first, since_last = end - start, own.now - entries[start].time, own.now - entries[end - 1].time
    for scale in range(SCALES):
        faded = entries[end - 1].counts[scale] * math.exp(-min(since_last * rates[scale], 30))
        own.levels[FADING + scale], own.spans[FADING + scale] = faded, -math.expm1(-age * rates[scale]) / rates[scale]
        own.levels[EXCITED + scale] = faded * rates[scale] * math.exp(-min((own.opens - own.now) * rates[scale], 30))
    own.levels[SINCE_START], own.levels[SINCE_FIRST], own.spans[SINCE_FIRST] = (
        count,
        count - 1,
        since_first + 1 / rates[0],
    )
    for rate, hits, span in (
        (VISITS, count / own.per_visit - 1, since_first - 1),
        (LATEST_VISITS, len(times) - 1.0, own.now - times[0] - 1),
    ):
        own.spans[rate] = span = max(span, hits) + 1 + 2 / rates[0] / (1 + hits)
        own.levels[rate] = -span * math.log1p(-min(hits / (span - 0.7), 0.999))
    own.flat = own.levels[VISITS] / own.spans[VISITS]
    for place in range(2 if len(times) > 1 else 0):
        gaps = min(len(times), _ACTIVE_VISITS[place]) - 1
        own.levels[ACTIVE + place] = active = -math.log1p(-gaps / (times[-1] - times[-1 - gaps] + 1 / rates[0]))
        own.missed[place] = active * max(since_last - 1, 0)
    squares = 0.0
    for i in range(1, len(times)):
        squares += (times[i] - times[i - 1]) ** 2
    own.variation = (squares * (len(times) - 1) / (times[-1] - times[0]) ** 2 - 1) if len(times) > 2 else 1


@lean_kernel
def _shrunk_rates(prior: RatePrior, count: int, first: float, fade: float, own: Any) -> None:
    """The rate since its first event, and the same with fading, each drawn towards the others'."""
    span = max(own.now - first - 1, 0)
    own.levels[SHRUNK], own.spans[SHRUNK] = posterior(prior, count - 1.0, span)
    faded = max(own.levels[FADING + 2] - math.exp(-min((own.now - first) * fade, 30)), 0)
    own.levels[SHRUNK_FADING], own.spans[SHRUNK_FADING] = posterior(prior, faded, -math.expm1(-span * fade) / fade)


@lean_kernel
def _slow_count(chains: Chains, pattern: int, now: float, rates: Floats) -> float:
    start, end = before(chains.slots, chains.entries, pattern, now)
    if end == start:
        return 0.0
    latest = chains.entries[end - 1]
    return latest.counts[SCALES - 1] * math.exp(-min((now - latest.time) * rates[-1], 5))


@lean_kernel
def _borrowed_rates(index: Index, subject: int, relation: int, other: int, age: float, known: Ints, own: Any) -> None:
    """The subject's rate in this role, shared out by the object's popularity or evenly; and the pair's in any role.

    `known` counts the subjects and the objects.
    """
    now, rates = own.now, index.rates
    role = _slow_count(index.by_role, key(subject, forward(relation), OPEN), now, rates)
    everyone = _slow_count(index.by_relation, key(OPEN, forward(relation), OPEN), now, rates)
    share = everyone / (_slow_count(index.all_events, key(OPEN, OPEN, OPEN), now, rates) + 1)
    active = _slow_count(index.by_entity, key(subject, OPEN, OPEN), now, rates) * share
    own.spans[CONSTANT] = own.spans[POPULAR] = own.spans[ANYONE] = own.spans[PAIR] = (
        -math.expm1(-age * rates[-1]) / rates[-1]
    )
    if other == OPEN:
        own.levels[PAIR], own.levels[ANYONE], own.kind = active, everyone / known[0], MET
        return
    popular = _slow_count(index.by_role, key(other, backward(relation, index.inverse_bit), OPEN), now, rates)
    pair = _slow_count(index.by_pair, pair_key(subject, other), now, rates)
    own.levels[POPULAR] = (role + 0.1 * active) * popular / (everyone + 1)
    own.levels[ANYONE], own.levels[PAIR] = (role + 0.1 * active) / known[1], pair * share
    if not pair:  # even shares of the relation's events and of the object's, however many pairs there could be
        own.levels[CONSTANT], own.levels[PAIR] = (everyone + 1) / known[0] / known[1], popular / known[0]
    own.kind = MET if pair else STRANGER if role and popular else NO_ROLE


@lean_kernel
def _triggers(index: Index, delays: d.Delays, subject: int, relation: int, other: int, own: Any) -> None:
    """For each delay, the event that it runs from. Of several, it is the one with most still to come soon."""
    own.delays[:] = d.NO_DELAY
    if other != OPEN:
        entries = index.by_pair.entries
        start, end = before(index.by_pair.slots, entries, pair_key(subject, other), own.now)
        answered = -np.inf
        for at in range(end - 1, max(start, end - _PAIR_EVENTS) - 1, -1):
            earlier, time = seen_from(entries[at].relation, subject > other, index.inverse_bit), entries[at].time
            if time < answered:
                break
            then = seen_from(forward(relation), is_backward(earlier), wide(1))
            repeat = earlier == forward(relation) or (subject == other and relation_id(earlier) == relation)
            answered = time if repeat else answered
            _offer(
                delays,
                d.find(delays.keys, wide(relation_id(earlier)) + d.other_half(delays, subject + other), wide(then)),
                time,
                wide(not repeat),
                own,
            )

    # A subject's last step may be in any relation, so it is looked for among all of its events.
    entries, asked = index.by_entity.entries, d.find(delays.steps, relation, other)
    start, end = before(index.by_entity.slots, entries, key(subject, OPEN, OPEN), own.now)
    latest = -np.inf
    for at in range(end - 1, max(start, end - _AT_ONCE) - 1 if len(delays.steps) > 1 else end, -1):
        if entries[at].time < latest:
            break
        if not is_backward(entries[at].relation):
            latest, step = (
                entries[at].time,
                d.find(delays.steps, wide(relation_id(entries[at].relation)), wide(entries[at].other)),
            )
            if step >= 0:
                first = d.STEPS + step + d.other_half(delays, subject)
                following = d.find(delays.keys, first, d.any_of(relation))
                _offer(delays, following, latest, wide(NEXT_STEP), own)
                if other == OPEN or asked >= 0:
                    which = following if other == OPEN else d.find(delays.keys, first, d.STEPS + asked)
                    _offer(delays, which, latest, wide(STEP), own)


@lean_kernel
def _offer(delays: d.Delays, which: int, time: float, place: int, own: Any) -> None:
    if which == d.NO_DELAY:
        return
    age = own.now - np.floor(time)
    passed, whole = d.share_by(delays, which, age), delays.shares[which, -1]
    to_come = (whole - passed) / (1 - passed)
    due = max(d.wait_for(delays, which, (passed + whole) / 2) - age, 0) + 1 if to_come > 0 else np.inf
    if own.delays[place] == d.NO_DELAY or to_come**2 / due > own.to_come[place] ** 2 / own.due[place]:
        own.delays[place], own.triggers[place], own.to_come[place], own.due[place] = which, np.floor(time), to_come, due
        if place == RENEWAL:
            own.lapsed = (d.share_by(delays, which, age + own.opens - own.now) - passed) / (1 - passed)


@lean_kernel
def _complete(delays: d.Delays, own: Any, schedule: Any) -> None:
    """Give a schedule its chances to skip and to end. Where the whole relation keeps one period, those are its own.

    A triple with too few visits for a schedule then gets the relation's.
    """
    skip, churn, skip_weight, churn_weight, which = 0.05, 0.15, 2.0, 2.0, wide(own.delays[RENEWAL])
    if which != d.NO_DELAY:
        whole = delays.shares[which, -1]
        low, period, high = (
            d.wait_for(delays, which, whole * 0.16),
            d.wait_for(delays, which, whole / 2),
            d.wait_for(delays, which, whole * 0.7),
        )
        if high - low < 0.3 * period and period > 3:
            if not schedule.period and own.visits < 3:
                schedule.period, schedule.anchor, schedule.tick = np.floor(period), own.triggers[RENEWAL], 1
                schedule.jitter, schedule.drifts, schedule.evidence = max(period - low - 0.5, 0), 1, 5
            if schedule.period and abs(schedule.period / schedule.tick / period - 1) < 0.15:
                skip, churn = 1 - d.share_by(delays, which, 1.5 * period) / whole, 1 - whole
                skip_weight, churn_weight = 10, max(delays.hits[which], 2)
    schedule.skip = max((schedule.missed + skip * skip_weight) / (schedule.slots + skip_weight), 1e-3)
    schedule.churn = max(churn * churn_weight / (schedule.slots + churn_weight), 1e-4)


@lean_kernel
def _class_of(own: Any, schedule: Any, habit: float, day: float) -> int:
    skips_days = schedule.skip > 0.1 and schedule.period < 6 * day * schedule.tick
    if habit > 5 and (schedule.evidence < 8 or schedule.strays > 0.1 or skips_days):
        return HABITUAL
    if schedule.evidence > 4:
        return SCHEDULED if schedule.evidence > 8 else PERIODIC
    return ONCE if own.visits < 3 else FEW if own.visits < 12 else MANY


@lean_kernel
def _exposures(patterns: Patterns, starts: Floats, waits: Floats) -> None:
    calendar, cycles = patterns.calendar, patterns.statistics.cycles
    for q in range(len(waits)):
        opens, profile = patterns.own[q].opens, patterns.profiles[q]
        for m in range(waits.shape[1]):
            waits[q, m] = c.exposure(calendar, cycles, profile, opens + starts[q, m], opens + waits[q, m])


@lean_kernel
def _sharp(patterns: Patterns, waits: Floats, found: Floats) -> None:
    calendar, delays = patterns.calendar, patterns.statistics.delays
    for q in range(len(waits)):
        own, schedule, profile = patterns.own[q], patterns.schedules[q], patterns.profiles[q]
        for place in range(STEP + 1):
            if own.to_come[place] > 0:
                which, age = wide(own.delays[place]), own.opens - own.triggers[place]
                left = 1 - d.share_by(delays, which, own.now - own.triggers[place])
                passed = d.share_by(delays, which, age)
                for m in range(waits.shape[1]):
                    found[q, m, place] = -math.log1p((passed - d.share_by(delays, which, age + waits[q, m])) / left)
        if schedule.period:
            unit = wide(schedule.unit)  # half a tick earlier, so that a visit's jitter spreads to both sides
            now, opens = s.position(calendar, unit, own.now - 0.5), s.position(calendar, unit, own.opens - 0.5)
            so_far = s.no_visit(schedule, now, opens, opens)
            for m in range(waits.shape[1]):
                closes = s.position(calendar, unit, own.opens + waits[q, m] - 0.5)
                found[q, m, SCHEDULE] = max(math.log(so_far / s.no_visit(schedule, now, opens, closes)), 0)
        for m in range(waits.shape[1]):
            found[q, m, FLAT] = own.levels[VISITS] * math.log1p(waits[q, m] / own.spans[VISITS]) if own.flat else 0
            if profile.habit_evidence > _FAINT:
                first, last = local_day(calendar, own.opens), local_day(calendar, own.opens + waits[q, m])
                found[q, m, HABIT] = c.summed(profile.habit, wide(profile.habit_monthly), profile.hours, first, last)
