"""What is due: the period of a triple that keeps one, and each role's regular answers in order of their due time.

Every other source reads the latest events, and among many regular partners the one who is due is the least recent.
"""

import math

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, wide
from foretell.data.rows import OPEN, TIMELESS
from foretell.graph.chains import Chains, before, empty_chains, first_from, insert, shorten
from foretell.graph.directed import backward, forward
from foretell.graph.history import History
from foretell.graph.index import Index, key, triple_key

UNPROVEN = 1.0
"""The irregularity of a triple with fewer than two gaps."""

_PERIOD_EVENTS = 8
_VISIT = 1 / 50  # of those events' span. Events closer than this are one visit
_AGREEING = 0.3  # a gap that is further off than this share, such as a skipped turn, does not count for the period
_UNLIKE = 0.75  # the most that one gap counts as differing
_REGULAR = 0.25
_CROWD = 32  # the role's events that a period must span. With fewer, the latest events hold the answer anyway

_key = key.py_func  # type: ignore[attr-defined]  # the same formula, on arrays


@lean_kernel
def _month_length(tick: float, day: float, epoch: float) -> float:
    """The ticks in the month that holds `tick`. Right from 1901 to 2099, when every fourth year is a leap year."""
    into_cycle = (math.floor((tick - epoch) / day) - 790) % 1461  # since a 1 March after a leap day
    year = min(into_cycle // 365, 3)
    month = (5 * (into_cycle - 365 * year) + 2) // 153
    return day * (28 + (year == 3) if month == 11 else (153 * month + 155) // 5 - (153 * month + 2) // 5)


@lean_kernel
def period(entries: Array, start: int, end: int, day: float, epoch: float) -> tuple[float, float]:
    """The gap to expect after a chain's entries [start, end), or 0; and by what share its gaps differ."""
    start = first_from(entries, max(start, end - _PERIOD_EVENTS), end, TIMELESS / 2)
    if end - start < 2:
        return 0.0, UNPROVEN
    least, usual, gaps = (entries[end - 1].time - entries[start].time) * _VISIT, np.inf, 0
    for at in range(end - 1, start, -1):
        gap = entries[at].time - entries[at - 1].time
        if gap > least:
            gaps += 1
            usual = min(usual, gap) if gaps <= 2 else usual
    if not gaps:
        return 0.0, UNPROVEN
    total = agreeing = differences = 0.0
    monthly = day > 0 and 27 * day < usual < 32 * day and (gaps > 1 or usual != 30 * day)
    for at in range(end - 1, start, -1):
        gap = entries[at].time - entries[at - 1].time
        if gap > least:
            difference = abs(gap - usual) / usual
            differences += min(difference, _UNLIKE)
            total, agreeing = total + gap * (difference < _AGREEING), agreeing + (difference < _AGREEING)
            monthly = monthly and abs(gap - _month_length(entries[at - 1].time, day, epoch)) < day / 2
    if monthly:
        return _month_length(entries[end - 1].time, day, epoch), 0.0 if gaps > 1 else UNPROVEN
    return total / agreeing, differences / (gaps - 1) if gaps > 1 else UNPROVEN


def due_chains(history: History, day: float, epoch: float) -> Chains:
    """For each role, an entry for each event after which its triple is due again.

    The entry's time is the due time, and its `event` the place of that event in the role's chain. It stays when the
    triple comes again, so the chains serve any time. An update refiles only its own roles, from its earliest time on.
    """

    def build(stale: Chains | None, seen: int) -> Chains:
        rows, index = history.rows.take(slice(0 if stale is None else seen, None)), history.index
        entities = np.append(rows.subject, rows.object).astype(np.int64)
        relations = np.append(forward(rows.relation), backward(rows.relation, history.inverse_bit)).astype(np.int64)
        _, first = np.unique(_key(entities, relations, OPEN), return_index=True)
        chains = empty_chains() if stale is None else stale
        since = rows.time.min(initial=np.inf)
        keys, times, others, places = _refile(index, chains, entities[first], relations[first], since, day, epoch)
        order = np.argsort(times, kind="stable")
        return insert(chains, keys[order], times[order], others[order], places[order], index.rates)

    return history.view(("due", day, epoch), build)


@kernel
def _refile(
    index: Index, due: Chains, entities: Ints, relations: Ints, since: float, day: float, epoch: float
) -> tuple[Ints, Floats, Ints, Ints]:
    """Drop the entries for these roles' events from `since` on. Returns the keys, times, others and places to file."""
    slots, entries, _ = index.by_role
    room = 0
    for role in range(len(entities)):
        start, end = before(slots, entries, key(entities[role], relations[role], OPEN), np.inf)
        room += max(end - max(first_from(entries, start, end, since), start + _CROWD), 0)
    keys, times = np.empty(room, np.int64), np.empty(room)
    others, places, size = np.empty(room, np.int32), np.empty(room, np.int32), 0
    for role in range(len(entities)):
        entity, relation = entities[role], relations[role]
        pattern = key(entity, relation, OPEN)
        start, end = before(slots, entries, pattern, np.inf)
        first = first_from(entries, start, end, since)
        _drop(due, pattern, since, first - start)
        for at in range(max(first, start + _CROWD), end):
            time, other = entries[at].time, entries[at].other
            if time > TIMELESS and (other != entries[at - 1].other or time != entries[at - 1].time):
                gap = _promised_gap(index, entity, relation, start, at, day, epoch)
                if gap > time - entries[at - _CROWD].time:
                    keys[size], times[size], others[size], places[size] = pattern, time + gap, other, at - start
                    size += 1
    return keys[:size], times[:size], others[:size], places[:size]


@lean_kernel
def _drop(due: Chains, pattern: int, since: float, place: int) -> None:
    """Remove a role's entries for its events from `place` on. None of those is due before `since`."""
    entries = due.entries
    start, end = before(due.slots, entries, pattern, np.inf)
    kept = first_from(entries, start, end, since)
    for at in range(kept, end):
        if entries[at].event < place:
            entries[kept] = entries[at]
            kept += 1
    shorten(due.slots, pattern, end - kept)


@lean_kernel
def _promised_gap(index: Index, entity: int, relation: int, start: int, at: int, day: float, epoch: float) -> float:
    """How long after a role's entry its triple is due again, or 0. A newcomer is judged by the answer before it."""
    entries = index.by_role.entries
    gap, irregularity = _period_after(index, entity, relation, at, day, epoch)
    if irregularity != UNPROVEN:
        return gap if irregularity < _REGULAR else 0.0
    earlier = first_from(entries, start, at, entries[at].time) - 1
    if earlier < start:
        return 0.0
    usual, irregularity = _period_after(index, entity, relation, earlier, day, epoch)
    if irregularity < _REGULAR:
        return gap if gap else usual
    return gap if abs(gap - usual) < _REGULAR / 2 * gap else 0.0


@lean_kernel
def _period_after(index: Index, entity: int, relation: int, at: int, day: float, epoch: float) -> tuple[float, float]:
    """The period of the triple of a role's entry, from its events up to that one."""
    entry, (slots, entries, _) = index.by_role.entries[at], index.by_triple
    start, end = before(slots, entries, triple_key(entity, relation, wide(entry.other), index.inverse_bit), entry.time)
    return period(entries, start, end + 1, day, epoch)
