"""The sources that read the order of events: what is due, and what peers did around the asker's last steps."""

import numpy as np

from foretell.base.kernels import lean_kernel, wide
from foretell.data.rows import OPEN
from foretell.graph.chains import Chains, before, first_from
from foretell.graph.directed import inverse
from foretell.graph.id_set import CAPACITY, admit, id_set_size, place_of
from foretell.graph.index import Index, key, triple_key
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.pool import DOUBLE_PRECEDENTS, PRECEDENTS, CandidatePool

DUE_ANSWERS, OVERDUE_ANSWERS = 640, 160
FEW_PEERS, MANY_PEERS = 6, 48
"""For each step. Many are read only on data where these sources have proved their worth."""
_HORIZON_EVENTS = 256  # answers are due soon if they are due within the time that so many events lately took
_PEERS_PER_STEP = 8  # one more of the asker's steps is followed for each so many peers
_REACH = 10  # a peer's events on either side of a step
_FOLLOWERS = 4  # of a peer's next set


@lean_kernel
def gather_due(
    index: Index, due: Chains, entity: int, relation: int, time: float, moment: float, pool: CandidatePool
) -> None:
    """The regular answers that are due around `moment`, as known at `time`. A share falls with the place in line."""
    pattern, entries, events = key(entity, relation, OPEN), due.entries, index.by_role.entries
    low, high = before(due.slots, entries, pattern, np.inf)
    if low == high:
        return
    start, end = before(index.by_role.slots, events, pattern, time)
    if start == end:
        return
    horizon = max(time - events[max(start, end - _HORIZON_EVENTS)].time, 1.0)
    middle = first_from(entries, low, high, moment)
    for ahead in (True, False):
        # What fell due between the two times may well have come.
        at = middle if ahead else first_from(entries, low, middle, time) - 1
        read, place_in_line, then = 0, 0, np.nan
        while low <= at < high and read < (DUE_ANSWERS if ahead else OVERDUE_ANSWERS):
            entry = entries[at]
            at += 1 if ahead else -1
            if abs(entry.time - moment) > horizon:
                break
            if start + entry.event >= end:
                continue
            if entry.time != then:
                place_in_line, then = read, entry.time
            read += 1
            triple = triple_key(entity, relation, wide(entry.other), index.inverse_bit)
            last = before(index.by_triple.slots, index.by_triple.entries, triple, time)[1] - 1
            if index.by_triple.entries[last].time == events[start + entry.event].time:
                pool.shares[f.DUE, admit(pool.members, entry.other)] = 1 / (place_in_line + (1 if ahead else 3))


@lean_kernel
def gather_steps(index: Index, entity: int, relation: int, time: float, peers: int, pool: CandidatePool) -> None:
    """What the latest `peers` who took each of the asker's last steps did next, and did around it."""
    slots, entries, _ = index.by_role
    first, last = before(slots, entries, key(entity, relation, OPEN), time)
    previous = entries[last - 2].other if last - 2 >= first else OPEN
    for back in range(min(max(peers // _PEERS_PER_STEP, 1), last - first)):
        own = entries[last - 1 - back]
        start, end = before(slots, entries, key(own.other, inverse(relation, index.inverse_bit), OPEN), time)
        for at in range(end - 1, max(start, end - (peers if back < 2 else peers // 2)) - 1, -1):
            if id_set_size(pool.members) > CAPACITY - 2 * _REACH - _FOLLOWERS - 2:
                return
            peer, then = entries[at].other, entries[at].time
            if peer == entity or (at + 1 < end and peer == entries[at + 1].other and then == entries[at + 1].time):
                continue
            low, high = before(slots, entries, key(peer, relation, OPEN), time)
            here = first_from(entries, low, high, then)
            after = first_from(entries, here, high, np.nextafter(then, np.inf))
            _around(index, low, here, after, high, 1 / (1 + back / 2), pool)
            if own.time == entries[last - 1].time and after < high:
                twice = previous == (entries[here - 1].other if here > low else OPEN)
                _following(index, after, high, 1 / (after - here), twice, pool)


@lean_kernel
def _following(index: Index, after: int, high: int, weight: float, twice: bool, pool: CandidatePool) -> None:
    """Credit a peer's next set, which begins at `after`."""
    entries, end = index.by_role.entries, after + 1
    while end < min(high, after + _FOLLOWERS) and entries[end].time == entries[after].time:
        end += 1
    pool.support[PRECEDENTS] += weight
    pool.support[DOUBLE_PRECEDENTS] += weight * twice
    for at in range(after, end):
        place = admit(pool.members, entries[at].other)
        pool.shares[f.STEP, place] += weight / (end - after)
        pool.shares[f.TWO_STEPS, place] += weight * twice / (end - after)


@lean_kernel
def _around(index: Index, low: int, here: int, after: int, high: int, weight: float, pool: CandidatePool) -> None:
    """Credit a peer's answers near its set [here, after): the more, the more of them the asker has lately had."""
    entries, middle = index.by_role.entries, (here + after) // 2
    low, high, likeness = max(low, middle - _REACH), min(high, middle + _REACH), 0.0
    for at in range(low, high):
        place = place_of(pool.members, entries[at].other)
        if 0 <= place < pool.breadth[0]:
            likeness += 1 / (1 + place / 8)
    weight *= likeness / np.sqrt(after - here + high - low)
    for at in range(low, high):
        nearness = 0.7 / (1 + (here - at) / 6) if at < here else 1 / (1 + max(at - after, 0) / 6)
        pool.shares[f.TOGETHER, admit(pool.members, entries[at].other)] += weight * nearness
