"""The pool: everyone whom a query's neighbourhood puts forward, with a share from each source.

Every source reads a bounded number of latest events, so a hub costs no more than a busy entity.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import lean_kernel
from foretell.data.rows import OPEN
from foretell.graph.chains import Chains, before, first_from
from foretell.graph.directed import inverse
from foretell.graph.id_set import CAPACITY, admit, clear, id_set_size, member, new_id_set
from foretell.graph.index import Index, key
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.rules import PARTNER_EVENTS, RuleRates, column_of, slot_of

OWN_EVENTS = 1024
POPULAR_EVENTS = 256
WALK_PARTNERS, WALK_EVENTS = 12, 40
ENDING_EVENTS = 20
PEER_ANSWERS, PEERS_EACH, PEER_EVENTS = 4, 6, 10
COMPANY_EVENTS, COMPANY_REACH = 8, 10
LIKE_ENTITIES, LIKE_EVENTS = 10, 24
RUN = 16  # events in a row of one entity, after which the rest of that run is passed over
_FADED = 0.02  # the weight that a very old event, or a fact, keeps
_BANDS = 256  # of the counting sort: eight to each doubling


class CandidatePool(NamedTuple):
    """Working memory for one query at a time. Members are numbered by `members`."""

    members: Ints
    shares: Floats
    """[source, member]."""
    blend: Floats
    order: Ints
    """Members by falling `blend`."""
    breadth: Ints
    """How many members had come after the first source, and after the second."""
    bands: Ints
    crowd: Floats
    """For the asker's own answers: the weighted sum of how many came at once with each, the weight, and how many of
    the asker's times ago it last came."""
    support: Floats
    """See the names below."""
    strengths: Floats
    """[source]: the factor on its weight in the blend. It is 0 if the source has put no one forward."""


OWN_REPEATS, PRECEDENTS, DOUBLE_PRECEDENTS = range(3)
"""The share of the asker's answers that it had had before; and the peers who went on from its last step, or two."""


def new_pool() -> CandidatePool:
    room = CAPACITY + 16  # rows a power of two apart would compete for the same cache lines
    return CandidatePool(
        new_id_set(),
        np.zeros((f.SOURCES, room), np.float32),
        np.empty(CAPACITY, np.float32),
        np.empty(CAPACITY, np.int32),
        np.zeros(2, np.int32),
        np.empty(_BANDS + 1, np.int32),
        np.ones((CAPACITY, 3), np.float32),
        np.zeros(3, np.float32),
        np.zeros(f.SOURCES, np.float32),
    )


@lean_kernel
def empty_pool(pool: CandidatePool) -> None:
    pool.shares[:, : id_set_size(pool.members)] = 0
    pool.support[:] = 0
    clear(pool.members)


@lean_kernel
def fast_fade(age: float, rates: Floats) -> float:
    return 1 / (1 + age * rates[0]) ** 2 + 1e-12


@lean_kernel
def slow_fade(age: float, rates: Floats) -> float:
    return 1 / (1 + age * rates[2]) + _FADED


@lean_kernel
def _cut(entries: Array, start: int, end: int, most: int) -> tuple[int, int, int]:
    """Where the latest `most` entries begin; and the range of the entries that have the time of that first one."""
    first = max(start, end - most)
    if first == start:
        return first, first, first
    then = entries[first].time
    return first, first_from(entries, start, first, then), first_from(entries, first, end, np.nextafter(then, np.inf))


@lean_kernel
def _even(cut: tuple[int, int, int], at: int) -> int:
    """The entry to read for `at`. A time that the window cuts is sampled evenly, as its events may be sorted."""
    first, low, high = cut
    return at if at >= high else low + (2 * (at - first) + 1) * (high - low) // (2 * (high - first))


@lean_kernel
def gather_entities(
    index: Index, rules: RuleRates, entity: int, relation: int, time: float, bipartite: bool, pool: CandidatePool
) -> None:
    """Fill the pool with answers to (entity, directed relation, ?)."""
    members, shares, rates = pool.members, pool.shares, index.rates
    empty_pool(pool)
    entries = index.by_role.entries
    start, end = before(index.by_role.slots, entries, key(entity, relation, OPEN), time)
    cut = _cut(entries, start, end, OWN_EVENTS)
    start, low, crowd, times = cut[0], end, 0, 0
    for at in range(end - 1, start - 1, -1):
        size = id_set_size(members)
        place, age = admit(members, entries[_even(cut, at)].other), time - entries[at].time
        if at < low:
            low = at
            while low > start and entries[low - 1].time == entries[at].time:
                low -= 1
            crowd, times = at - low + 1, times + 1
        if place == size:
            pool.crowd[place, 0], pool.crowd[place, 1], pool.crowd[place, 2] = 0, 0, times
        pool.crowd[place, 0] += slow_fade(age, rates) * crowd
        pool.crowd[place, 1] += slow_fade(age, rates)
        shares[f.OWN_FAST, place] += fast_fade(age, rates)
        shares[f.OWN_SLOW, place] += slow_fade(age, rates)
        lasting = 1 / (1 + age * rates[-1] / 2) + 1e-6
        shares[f.OWN_COUNT, place] += lasting
        if crowd == 1 and low > start and entries[low - 1].other == entries[end - 1].other:  # the same step led to it
            twice = low - 1 > start and entries[low - 2].other == entries[end - 2].other
            shares[f.OWN_STEP, place] += lasting * (1 + 7 * twice) / 4
    pool.breadth[0] = id_set_size(members)
    pool.support[OWN_REPEATS] = (end - start - pool.breadth[0]) / (end - start + 1)

    entries, row, band = index.by_entity.entries, slot_of(rules.slots, relation), 0
    start, end = before(index.by_entity.slots, entries, key(entity, OPEN, OPEN), time)
    cut = _cut(entries, start, end, PARTNER_EVENTS)
    for at in range(end - 1, cut[0] - 1, -1):
        entry = entries[_even(cut, at)]
        place, age = admit(members, entry.other), time - entry.time
        while age > rules.ages[band]:
            band += 1
        shares[f.RULED, place] += rules.rates[row, column_of(rules.slots, relation, entry.relation), band]
        shares[f.PARTNER_FAST, place] += fast_fade(age, rates)
        shares[f.PARTNER_SLOW, place] += slow_fade(age, rates)
    pool.breadth[1] = id_set_size(members)

    _rank_partners(pool)
    _peers(index, entity, relation, time, pool)
    if not bipartite:  # there, two steps lead back to the asker's own kind
        _walks(index, rules, entity, relation, time, pool)
        _company(index, entity, time, pool)
        _like(index, rules, entity, relation, time, pool)
    _popular(index, entity, relation, time, pool)


@lean_kernel
def _popular(index: Index, entity: int, relation: int, time: float, pool: CandidatePool) -> None:
    """The relation's latest answers, with anyone."""
    entries = index.by_relation.entries
    start, end = before(index.by_relation.slots, entries, key(OPEN, relation, OPEN), time)
    whole = _cut(entries, start, end, POPULAR_EVENTS)[1]  # so that no time is read in part
    at, run, stride = end - 1, 0, max((end - whole) // POPULAR_EVENTS, 1)
    for read in range(2 * POPULAR_EVENTS):
        if at < start or (at < whole and read >= POPULAR_EVENTS):
            break
        pool.shares[f.POPULAR, admit(pool.members, entries[at].other)] += 1
        at, run = step_back(entries, start, at, stride, run, entity)


@lean_kernel
def step_back(entries: Array, start: int, at: int, stride: int, run: int, asker: int) -> tuple[int, int]:
    """The next place to read in a relation's chain, and the length of the run of one entity's events so far.

    Through a long run the steps double, so that one giant entity cannot stand for everyone.
    """
    entity, step = entries[at].entity, stride << min(max(run - RUN, 0), 30)
    while step > stride and (at - step < start or entries[at - step].entity != entity):
        step >>= 1
    same = at - step >= start and entries[at - step].entity == entity and entity != asker
    return at - step, run + 1 if same else 0


@lean_kernel
def _spread(
    chains: Chains,
    pattern: int,
    time: float,
    most: int,
    weight: float,
    rate: float,
    source: int,
    but: int,
    members: Ints,
    shares: Floats,
) -> None:
    """Share `weight` among the far ends of a chain's latest events, `but` for one."""
    entries = chains.entries
    start, end = before(chains.slots, entries, pattern, time)
    start = max(start, end - most)
    for at in range(end - 1, start - 1, -1):
        if entries[at].other != but:
            fade = 1 / (1 + (time - entries[at].time) * rate) + _FADED
            shares[source, admit(members, entries[at].other)] += weight * fade / (end - start + 2)


@lean_kernel
def _rank_partners(pool: CandidatePool) -> None:
    shares = pool.shares
    for source in range(f.POPULAR):
        _normalise(pool, source)
    for place in range(id_set_size(pool.members)):
        own = shares[f.OWN_SLOW, place] + shares[f.OWN_FAST, place]
        pool.blend[place] = (own + shares[f.PARTNER_SLOW, place] + 3 * shares[f.RULED, place]) / 6
    _sort(pool, WALK_PARTNERS)


@lean_kernel
def _walks(index: Index, rules: RuleRates, entity: int, relation: int, time: float, pool: CandidatePool) -> None:
    """Two steps, through the strongest partners."""
    members, shares, rates, entries = pool.members, pool.shares, index.rates, index.by_entity.entries
    row = slot_of(rules.slots, relation)
    for place in pool.order[: min(WALK_PARTNERS, pool.breadth[1])]:
        partner, weight, band = member(members, place), float(pool.blend[place]), 0
        start, end = before(index.by_entity.slots, entries, key(partner, OPEN, OPEN), time)
        start = max(start, end - WALK_EVENTS)
        for at in range(end - 1, start - 1, -1):
            if entries[at].other != entity:
                reached, age = admit(members, entries[at].other), time - entries[at].time
                while age > rules.ages[band]:
                    band += 1
                step = (1 / (1 + age * rates[1]) + _FADED) / (end - start + 2)
                shares[f.WALK, reached] += weight * step
                shares[f.WALK_STARTING, reached] += shares[f.OWN_SLOW, place] * step
                rate = rules.rates[row, column_of(rules.slots, relation, entries[at].relation), band]
                shares[f.WALK_RULED, reached] += shares[f.PARTNER_SLOW, place] * rate / (end - start + 2)
        ending = key(partner, relation, OPEN)
        _spread(index.by_role, ending, time, ENDING_EVENTS, weight, rates[2], f.WALK_ENDING, entity, members, shares)


@lean_kernel
def _peers(index: Index, entity: int, relation: int, time: float, pool: CandidatePool) -> None:
    """Three steps: peers are those who lately had one of the asker's partners as their answer."""
    members, shares, entries, answers = pool.members, pool.shares, index.by_role.entries, 0
    for place in pool.order[: min(WALK_PARTNERS, pool.breadth[1])]:
        partner, weight = member(members, place), float(pool.blend[place])
        start, end = before(
            index.by_role.slots, entries, key(partner, inverse(relation, index.inverse_bit), OPEN), time
        )
        for at in range(end - 1, max(start, end - PEERS_EACH) - 1, -1):
            if entries[at].other != entity:
                peer = key(entries[at].other, relation, OPEN)
                _spread(
                    index.by_role, peer, time, PEER_EVENTS, weight, index.rates[2], f.PEERS, partner, members, shares
                )
        answers += end > start
        if answers == PEER_ANSWERS:
            break


@lean_kernel
def _company(index: Index, entity: int, time: float, pool: CandidatePool) -> None:
    """Those whom the asker's latest partners dealt with at about the same time, such as on the same message."""
    slots, entries, rates = index.by_entity.slots, index.by_entity.entries, index.rates
    first, last = before(slots, entries, key(entity, OPEN, OPEN), time)
    taken = 0
    for own in range(last - 1, max(first, last - 8 * COMPANY_EVENTS) - 1, -1):
        partner, then = entries[own].other, entries[own].time
        if partner == entity or (
            own + 1 < last and then == entries[own + 1].time and partner == entries[own + 1].other
        ):
            continue
        start, end = before(slots, entries, key(partner, OPEN, OPEN), time)
        low = first_from(entries, start, end, then)
        high = first_from(entries, low, end, then + 0.5)
        middle = (low + high) // 2
        for at in range(max(start, middle - COMPANY_REACH), min(end, middle + COMPANY_REACH)):
            if entries[at].other != entity:
                weight = fast_fade(4 * abs(entries[at].time - then), rates) / (1 + (time - then) * rates[0]) + 1e-12
                pool.shares[f.COMPANY, admit(pool.members, entries[at].other)] += weight / (high - low + 2)
        taken += 1
        if taken == COMPANY_EVENTS:
            break


@lean_kernel
def _like(index: Index, rules: RuleRates, entity: int, relation: int, time: float, pool: CandidatePool) -> None:
    """Three steps: the latest partners of those who keep the same company as the asker, weighed by the rules."""
    members, shares, entries = pool.members, pool.shares, index.by_entity.entries
    _normalise(pool, f.COMPANY)
    _normalise(pool, f.WALK)
    for place in range(id_set_size(members)):
        pool.blend[place] = (shares[f.COMPANY, place] + shares[f.WALK, place]) / 2
    _sort(pool, LIKE_ENTITIES)
    row = slot_of(rules.slots, relation)
    for place in pool.order[: min(LIKE_ENTITIES, id_set_size(members))]:
        start, end = before(index.by_entity.slots, entries, key(member(members, place), OPEN, OPEN), time)
        start, band = max(start, end - LIKE_EVENTS), 0
        for at in range(end - 1, start - 1, -1):
            while time - entries[at].time > rules.ages[band]:
                band += 1
            if entries[at].other != entity:
                rate = rules.rates[row, column_of(rules.slots, relation, entries[at].relation), band]
                shares[f.LIKE, admit(members, entries[at].other)] += pool.blend[place] * rate / (end - start + 2)


@lean_kernel
def blend_pool(pool: CandidatePool, weights: Floats, repeats: float, count: int) -> None:
    """Mix the sources into shares that sum to 1, and put the best `count` members first, in order.

    The asker's own earlier answers count `repeats` times.
    """
    size, blend, shares = id_set_size(pool.members), pool.blend, pool.shares
    blend[:size] = 1e-20
    for source in range(f.SOURCES):
        counted = _normalise(pool, source)
        pool.strengths[source] = counted if source >= f.COUNTED else counted > 0
        if counted:
            weight = weights[source] * pool.strengths[source]
            for place in range(size):
                blend[place] += weight * shares[source, place]
    total = 0.0
    for place in range(size):
        blend[place] *= np.float32(repeats if place < pool.breadth[0] else 1)
        total += blend[place]
    for place in range(size):
        blend[place] *= np.float32(1 / total)
    _sort(pool, count)


@lean_kernel
def _normalise(pool: CandidatePool, source: int) -> float:
    """Scale a source's shares to sum to 1. Returns their sum before, which is 0 if it has put no one forward."""
    shares, even, odd = pool.shares[source], np.float32(0), np.float32(0)
    for place in range(0, id_set_size(pool.members), 2):  # two sums, which the processor can add at once
        even, odd = even + shares[place], odd + shares[place + 1]
    if even + odd < 1e-30:
        return 0.0
    scale = np.float32(1) / (even + odd)
    for place in range(id_set_size(pool.members)):
        shares[place] *= scale
    return float(even + odd)


@lean_kernel
def _band(value: float) -> int:
    """Falls as the value rises to 1: the exponent and first three bits of the float."""
    return min(max((127 << 3) - int(np.float32(value).view(np.int32) >> 20), 0), _BANDS - 1)


@lean_kernel
def _sort(pool: CandidatePool, count: int) -> None:
    """A counting sort puts all members roughly in order; insertion then finishes the first `count`."""
    size, blend, order, bands = id_set_size(pool.members), pool.blend, pool.order, pool.bands
    bands[:] = 0
    for place in range(size):
        bands[_band(blend[place]) + 1] += 1
    for band in range(_BANDS):
        bands[band + 1] += bands[band]
    for place in range(size):
        band = _band(blend[place])
        order[bands[band]] = place
        bands[band] += 1
    if size and count:
        for rank in range(1, bands[_band(blend[order[min(count, size) - 1]])]):
            place, at = order[rank], rank
            while at and blend[order[at - 1]] < blend[place]:
                order[at] = order[at - 1]
                at -= 1
            order[at] = place
