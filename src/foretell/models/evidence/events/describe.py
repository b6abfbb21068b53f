"""Filling the record of evidence for one triple."""

import math
from typing import Any, NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import formula, lean_kernel
from foretell.data.rows import OPEN
from foretell.graph.chains import SCALES, Chains, before, first_from
from foretell.graph.directed import forward, inverse
from foretell.graph.id_set import place_of
from foretell.graph.index import Index, key, pair_key, triple_key
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.due import UNPROVEN, period
from foretell.models.evidence.events.pool import DOUBLE_PRECEDENTS, PRECEDENTS, CandidatePool, step_back
from foretell.models.evidence.events.rules import AGES, RuleRates, column_of, slot_of

PAIR_EVENTS = 24
SHARED_EVENTS = 16
TOKEN_AGES = 4
HABIT_EVENTS = 48
NOVELTY_EVENTS = 96
MOST_EMBEDDED = 500  # at most this many entities have weights of their own
MOST_STEPS = 64  # where so few objects, or relations, make up nearly all events, the head knows a last step by name
LAST_OBJECTS, LAST_RELATIONS = 3, 2
ASKED, WEEKDAY, UPCOMING, LAST_STEPS = range(4)
CONTEXTS = LAST_STEPS + LAST_OBJECTS + LAST_RELATIONS + 1  # the last is the asker


class EventStatistics(NamedTuple):
    """All that was learned or chosen before the head: what turns a history into evidence."""

    rules: RuleRates
    blend: Floats
    """[3, source]: the weight of each source, for objects, subjects and relations."""
    peers: Ints
    """[2]: how many peers' steps are read, for objects and for subjects."""
    bipartite: bool
    loops: bool
    """Whether anyone had met itself."""
    steps: Ints
    """For each entity known at the fit, its number among the few objects that make up nearly all events; or 0."""
    busiest: Ints
    """For each entity known at the fit, its number among the busiest, from 1; or 0."""
    day: float
    """Ticks in a day, or 0 where times are not dates."""
    monday: float
    epoch: float
    """The tick at which 1970 begins."""

    @property
    def token_count(self) -> int:
        return 1 + (2 * TOKEN_AGES + 1) * len(self.rules.rates) + int(self.busiest.max())

    @property
    def context_count(self) -> int:
        return _first_asker(self) + int(self.busiest.max())


@formula
def _first_asker(statistics: EventStatistics) -> int:
    """The contexts are: none, the relations, the weekdays, "upcoming", each of the last steps, and then the askers."""
    return 1 + len(statistics.rules.rates) + 7 + 1 + (LAST_OBJECTS + LAST_RELATIONS) * MOST_STEPS


@lean_kernel
def count(chains: Chains, pattern: int, time: float, rates: Floats, counter: Floats) -> tuple[int, int]:
    """Fill a counter as of `time`. Returns the chain's positions."""
    entries = chains.entries
    start, end = before(chains.slots, entries, pattern, time)
    counter[f.LAST] = counter[f.FIRST] = never = f.NEVER * rates[0] / rates[-1]
    if end > start:
        age = time - entries[end - 1].time
        for scale in range(SCALES):
            fade = np.float32(age * rates[scale])
            counter[scale] = entries[end - 1].counts[scale] * math.exp(-fade) if fade < 20 else 0
        counter[f.TOTAL] = end - start
        counter[f.LAST] = min(age * rates[0], never)
        counter[f.FIRST] = min((time - entries[start].time) * rates[0], never)
    return start, end


@lean_kernel
def novelty(index: Index, entity: int, relation: int, time: float) -> tuple[int, int, int]:
    """Of a sample of the relation's latest events: its size, the first-time ones, and those with a new answer."""
    entries = index.by_relation.entries
    start, at = before(index.by_relation.slots, entries, key(OPEN, relation, OPEN), time)
    stride = min((at - start) // (4 * NOVELTY_EVENTS), 12) + 1
    at, run, size, first_time, newcomers = at - 1, 0, 0, 0, 0
    while at >= start and size < NOVELTY_EVENTS:
        other, then = entries[at].other, entries[at].time
        triple = triple_key(entries[at].entity, relation, other, index.inverse_bit)
        low, high = before(index.by_triple.slots, index.by_triple.entries, triple, then)
        if low == high:
            low, high = before(index.by_entity.slots, index.by_entity.entries, key(other, OPEN, OPEN), then)
            first_time, newcomers = first_time + 1, newcomers + (low == high)
        size += 1
        at, run = step_back(entries, start, at, stride, run, entity)
    return size, first_time, newcomers


@lean_kernel
def describe_subject(index: Index, entity: int, relation: int, time: float, pool: CandidatePool, record: Any) -> None:
    """The part of a blank record that does not depend on the candidate."""
    count(index.by_role, key(entity, relation, OPEN), time, index.rates, record.asker_role)
    count(index.by_entity, key(entity, OPEN, OPEN), time, index.rates, record.asker)
    entries = index.by_relation.entries
    start, end = before(index.by_relation.slots, entries, key(OPEN, relation, OPEN), time)
    for place in range(2 if end > start else 0):
        fade = (time - entries[end - 1].time) * index.rates[2 * place]
        record.relation[place] = entries[end - 1].counts[2 * place] * math.exp(-fade)
    record.precedents[0], record.precedents[1] = pool.support[PRECEDENTS], pool.support[DOUBLE_PRECEDENTS]
    record.breadth[0], record.breadth[1] = pool.breadth[0], pool.breadth[1]
    start, end = before(index.by_entity.slots, index.by_entity.entries, key(entity, OPEN, OPEN), time)
    _read_habits(index.by_entity.entries, max(start, end - HABIT_EVENTS), end, relation, record.habits)


@lean_kernel
def _read_habits(entries: Array, start: int, end: int, relation: int, habits: Floats) -> None:
    """Shares of the asker's latest events: those that come with another; whose partner is that of the time before,
    met in the same role or in another; whose partner it had met lately; and those in the asked role."""
    previous = start
    for at in range(start + 1, end):
        if entries[at].time == entries[at - 1].time:
            habits[0] += 1
        else:
            previous = at
        for earlier in range(previous - 1, start - 1, -1):
            if entries[earlier].other == entries[at].other:
                if entries[earlier].time == entries[previous - 1].time:
                    habits[1 if entries[earlier].relation == entries[at].relation else 2] += 1
                habits[3] += 1
                break
        habits[4] += entries[at].relation == relation
    for habit in range(len(habits)):
        habits[habit] /= end - start + 1


@lean_kernel
def describe_shares(pool: CandidatePool, place: int, record: Any) -> None:
    shares = pool.shares
    record.own_shares[0], record.own_shares[1] = shares[f.OWN_FAST, place], shares[f.OWN_SLOW, place]
    record.partner_shares[0], record.partner_shares[1] = shares[f.PARTNER_FAST, place], shares[f.PARTNER_SLOW, place]
    record.rule_share[0], record.popular_share[0] = shares[f.RULED, place], shares[f.POPULAR, place]
    for walk in range(f.DUE - f.WALK):
        record.walk_shares[walk] = shares[f.WALK + walk, place]
    record.due_share[0], record.count_share[0] = shares[f.DUE, place], shares[f.OWN_COUNT, place]
    for step in range(f.OWN_COUNT - f.TOGETHER):
        record.step_shares[step] = shares[f.TOGETHER + step, place]
    record.blend[0] = pool.blend[place]
    if place < pool.breadth[0]:
        record.crowd[0], record.crowd[1] = pool.crowd[place, 0] / pool.crowd[place, 1], pool.crowd[place, 1]
        record.steps_since[0] = pool.crowd[place, 2]


@lean_kernel
def describe(
    index: Index,
    statistics: EventStatistics,
    entity: int,
    relation: int,
    other: int,
    time: float,
    moment: float,
    record: Any,
    tokens: Ints,
) -> None:
    """The triple's and the pair's own history before `time`, into a record that `describe_subject` has begun.

    Its rhythm is read for `moment`, which may be later.
    With `other` OPEN, the asker's role stands for the triple and the asker for the pair.
    """
    rates, inverse_bit = index.rates, index.inverse_bit
    if other == OPEN:
        triples, pairs, turned = index.by_role, index.by_entity, 0
        triple, pair = key(entity, relation, OPEN), key(entity, OPEN, OPEN)
    else:
        triples, pairs, turned = index.by_triple, index.by_pair, inverse_bit if entity > other else 0
        triple, pair = triple_key(entity, relation, other, inverse_bit), pair_key(entity, other)
    start, end = count(pairs, pair, time, rates, record.pair)
    never = f.NEVER * rates[0] / rates[-1]
    record.triple[f.LAST] = record.triple[f.FIRST] = record.triple_gap[0] = record.reverse[3] = never
    record.overdue[0] = record.weekday[0] = record.hour[0] = 1
    record.due[0], record.due[1], record.due[2] = 1, 0, UNPROVEN
    record.loop[0] = entity == other
    if end > start:
        _read_pair(
            pairs.entries, start, end, turned, statistics, relation, inverse_bit, time, moment, rates, record, tokens
        )
        start, end = count(triples, triple, time, rates, record.triple)
        if end > start:
            entries = triples.entries
            earlier = first_from(entries, start, end, entries[end - 1].time)
            if earlier > start:
                gap = min((entries[end - 1].time - entries[earlier - 1].time) * rates[0], never)
                record.triple_gap[0] = gap
                age = min((moment - entries[end - 1].time) * rates[0], never)
                record.overdue[0] = abs(age - gap) / (age + gap)
                usual, record.due[2] = period(entries, start, end, statistics.day, statistics.epoch)
                if usual:
                    lateness = min((moment - entries[end - 1].time) / usual - 1, 10.0)
                    record.due[0], record.due[1] = max(-lateness, 0), max(lateness, 0)
    record.triple_lag[0] = record.triple[f.LAST] - record.asker_role[f.LAST]
    record.pair_lags[0] = record.pair[f.LAST] - record.asker[f.LAST]


@lean_kernel
def _read_pair(
    entries: Array,
    start: int,
    end: int,
    turned: int,
    statistics: EventStatistics,
    relation: int,
    inverse_bit: int,
    time: float,
    moment: float,
    rates: Floats,
    record: Any,
    tokens: Ints,
) -> None:
    """Rules, rhythm and tokens from the pair's latest events."""
    rules, row, band, token = statistics.rules, slot_of(statistics.rules.slots, relation), 0, 0
    pair_time = triple_time = np.inf
    last_token = on_weekday = at_hour = 0
    today = math.floor((moment - statistics.monday) / statistics.day) if statistics.day else 0
    for at in range(end - 1, max(start, end - PAIR_EVENTS) - 1, -1):
        then, earlier = entries[at].time, inverse(entries[at].relation, turned)
        age = time - then
        while age > rules.ages[band]:
            band += 1
        rate = rules.rates[row, column_of(rules.slots, relation, earlier), band]
        record.rules[0] += rate
        record.rules[2] = max(record.rules[2], min(rate, record.rules[1]))
        record.rules[1] = max(record.rules[1], rate)
        record.rules[3] = max(record.rules[3], rate / rules.usual[row, band])
        if earlier == relation and then != triple_time:
            record.triple_times[0] += 1
            triple_time = then
        elif earlier == inverse(relation, inverse_bit) and inverse_bit:
            record.reverse[0] += 1 / (1 + age * rates[0]) ** 2
            record.reverse[1] += 1 / (1 + age * rates[2])
            record.reverse[2] += 1
            record.reverse[3] = min(record.reverse[3], age * rates[0])
        if then == entries[end - 1].time:
            record.pair_latest[0] += 1
            record.pair_latest[1] += earlier == relation
        word = _token(rules, 0, earlier, band)
        if token < f.PAIR_TOKENS and (word != last_token or then != pair_time):
            tokens[token] = last_token = word
            token += 1
        if then != pair_time:
            record.pair_times[0] += 1
            pair_time = then
            if statistics.day and band < AGES - 1:
                on_weekday += (today - math.floor((then - statistics.monday) / statistics.day)) % 7 == 0
                days = (moment - then) / statistics.day
                at_hour += abs(days - round(days)) < 1 / 16
    if statistics.day:
        record.weekday[0] = (on_weekday + 1) / (record.pair_times[0] / 7 + 1)
    if statistics.day > 1:
        record.hour[0] = (at_hour + 1) / (record.pair_times[0] / 8 + 1)


@lean_kernel
def describe_candidate(
    index: Index,
    statistics: EventStatistics,
    relation: int,
    other: int,
    time: float,
    pool: CandidatePool,
    met: int,
    record: Any,
    tokens: Ints,
) -> None:
    """What the candidate has done with anyone. The pool's first `met` members are the asker's partners."""
    count(index.by_role, key(other, inverse(relation, index.inverse_bit), OPEN), time, index.rates, record.role)
    start, end = count(index.by_entity, key(other, OPEN, OPEN), time, index.rates, record.candidate)
    record.pair_lags[1] = max(record.pair[f.LAST] - record.candidate[f.LAST], 0)
    entries, rules, band = index.by_entity.entries, statistics.rules, 0
    row, start = slot_of(rules.slots, relation), max(start, end - SHARED_EVENTS)
    for at in range(end - 1, start - 1, -1):
        age, weight = time - entries[at].time, 1 / (end - start)
        while age > rules.ages[band]:
            band += 1
        if end - at <= f.OBJECT_TOKENS:
            tokens[f.PAIR_TOKENS + end - at - 1] = _token(rules, 1, entries[at].relation, band)
        column = column_of(rules.slots, relation, inverse(entries[at].relation, index.inverse_bit))
        lift = rules.rates[row, column, band] / rules.usual[row, band]
        record.role_like[0] += weight * lift
        record.role_like[1] += lift / (1 + age * index.rates[0])
        place = place_of(pool.members, entries[at].other) if met else -1
        if place >= 0:
            record.shared[0] += weight * (place < met)
            record.shared[1] += weight * pool.shares[f.PARTNER_SLOW, place]
            record.shared[2] += weight * pool.shares[f.WALK, place]


@lean_kernel
def _token(rules: RuleRates, table: int, relation: int, band: int) -> int:
    """Table 0 is for the pair's events, and table 1 for the candidate's."""
    return (
        1
        + (table * len(rules.rates) + slot_of(rules.slots, relation)) * TOKEN_AGES
        + (band > 0)
        + (band > 2)
        + (band > 5)
    )


@lean_kernel
def _embedding_number(statistics: EventStatistics, entity: int) -> int:
    return statistics.busiest[entity] if 0 <= entity < len(statistics.busiest) else 0


@lean_kernel
def identity_token(statistics: EventStatistics, value: int, is_relation: bool) -> int:
    """These follow the two tables of `_token`: the relations' first, and then the busy entities'."""
    slots = len(statistics.rules.rates)
    if is_relation:
        return 1 + 2 * slots * TOKEN_AGES + slot_of(statistics.rules.slots, forward(value))
    return (
        (2 * TOKEN_AGES + 1) * slots + _embedding_number(statistics, value)
        if _embedding_number(statistics, value)
        else 0
    )


@lean_kernel
def describe_context(
    index: Index,
    statistics: EventStatistics,
    entity: int,
    relation: int,
    time: float,
    moment: float,
    upcoming: bool,
    contexts: Ints,
) -> None:
    """The asked relation, the weekday, the kind of question, the asker's last steps, and the asker if it is busy."""
    rules, entries = statistics.rules, index.by_entity.entries
    slots = len(rules.rates)
    if relation != OPEN:
        contexts[ASKED] = 1 + slot_of(rules.slots, relation)
    if statistics.day:
        contexts[WEEKDAY] = 1 + slots + int(np.floor((moment - statistics.monday) / statistics.day) % 7)
    contexts[UPCOMING] = (slots + 8) * upcoming
    start, end = before(index.by_entity.slots, entries, key(entity, OPEN, OPEN), time)
    for back in range(min(LAST_OBJECTS, end - start)):
        step = entries[end - 1 - back]
        if step.other < len(statistics.steps) and statistics.steps[step.other]:
            contexts[LAST_STEPS + back] = slots + 8 + back * MOST_STEPS + statistics.steps[step.other]
        if back < LAST_RELATIONS and 4 < slots <= MOST_STEPS:
            place = LAST_OBJECTS + back
            contexts[LAST_STEPS + place] = slots + 9 + place * MOST_STEPS + slot_of(rules.slots, step.relation)
    if _embedding_number(statistics, entity):
        contexts[CONTEXTS - 1] = _first_asker(statistics) - 1 + _embedding_number(statistics, entity)
