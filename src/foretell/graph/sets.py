"""Each subject's sequence of sets, as of any time.

A set is a subject's events at one time, or those that share a set id. Under a relation, a subject's sequence
has only the events of that relation, and only the sets that hold one. Facts belong to no set.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, TIMELESS, UNKNOWN, Rows
from foretell.graph.chains import Chains, before, empty_chains, first_from, insert
from foretell.graph.directed import is_backward
from foretell.graph.history import NO_SET, History, KnownIds
from foretell.graph.index import Index, key
from foretell.graph.ranking import PADDING

ALL = 2**30
"""As a limit on sets or events: none."""

_LARGEST_SET = 2**15  # events that a limited look-up may add to finish the set it has begun

_key = key.py_func  # type: ignore[attr-defined]  # the same formula, on arrays


class Sets(NamedTuple):
    """The sets of Q queries, the latest of each first. There are S sets with N items in all."""

    bounds: Ints
    """[Q + 1] where each query's sets begin."""
    starts: Ints
    """[S + 1] where each set's items begin."""
    first: Floats
    """[S] the time of the set's first event."""
    last: Floats
    items: Ints
    """[N] distinct within a set."""
    repeats: Ints
    """[N] how many of the set's events have the item."""
    events: Ints
    """[N] the number, in the history, of the latest of those."""

    @property
    def lengths(self) -> Ints:
        """[Q] how many sets each query has."""
        return np.diff(self.bounds)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def query(self) -> Ints:
        """[S] whose set it is."""
        return np.repeat(np.arange(len(self.bounds) - 1), self.lengths)

    @property
    def age(self) -> Ints:
        """[S] how many of the query's sets came after it."""
        return np.arange(len(self.first)) - np.repeat(self.bounds[:-1], self.lengths)

    @property
    def holder(self) -> Ints:
        """[N] the set that each item is in."""
        return np.repeat(np.arange(len(self.first)), self.sizes)


class SetParticipants(NamedTuple):
    """When each entity first had a set, and when it first was in one."""

    subjects: KnownIds
    items: KnownIds


def participants(history: History) -> SetParticipants:
    def build(stale: SetParticipants | None, seen: int) -> SetParticipants:
        found = stale or SetParticipants(KnownIds(), KnownIds())
        rows, _ = set_events(history, np.arange(seen, len(history), dtype=np.int32))
        for known_ids, ids in zip(found, (rows.subject, rows.object), strict=True):
            known_ids.reserve(history.entities)
            known_ids.note(ids, rows.time)
        return found

    return history.view("set participants", build, history.sizes)


def barred_self(history: History, queries: Rows) -> Ints:
    """Each query's subject if nobody has met themselves before its time, and otherwise UNKNOWN."""

    def build(stale: float | None, seen: int) -> float:
        rows, _ = set_events(history, np.arange(seen, len(history), dtype=np.int32))
        return float(rows.time.min(where=rows.subject == rows.object, initial=np.inf if stale is None else stale))

    first = history.view("first self-loop", build)
    met = first < (np.inf if history.kind == "sequences" else queries.time)
    return np.where(met | (queries.subject < 0), np.int32(UNKNOWN), queries.subject)


def set_events(history: History, numbers: Ints) -> tuple[Rows, Ints]:
    """Those of the numbered events that are in a set, and their numbers. An undirected event is in two."""
    numbers = numbers[history.rows.time[numbers] > TIMELESS]
    rows = history.rows.take(numbers)
    if history.layout.undirected:
        apart = rows.subject != rows.object
        mirrored = rows.turned().take(apart)
        return rows.joined(mirrored), np.concatenate([numbers, numbers[apart]])
    return rows, numbers


class Sequences(NamedTuple):
    """Chains of each subject's events, whose entries keep the item as `other`, and the `event`."""

    chains: Chains
    by_relation: bool
    """Whether there is also a chain for each subject and relation. With one relation it would be the same."""
    set_ids: Ints
    set_count: int

    @classmethod
    def of(cls, history: History, rows: Rows, numbers: Ints, stale: "Sequences | None" = None) -> "Sequences":
        """From what `set_events` gave, added to `stale`, whose arrays it takes over."""
        by_relation = history.relations > 1
        rows, numbers = rows.by_time(numbers)
        tables = [_key(rows.subject.astype(np.int64), r, OPEN) for r in (OPEN, rows.relation)[: 1 + by_relation]]
        chains, count = (stale.chains, stale.set_count) if stale else (empty_chains(*tables), 0)
        while tables:
            chains = insert(chains, tables.pop(0), rows.time, rows.object, numbers, 1 / history.scales)
        return cls(chains, by_relation, history.sets, max(count, int(history.sets[numbers].max(initial=NO_SET)) + 1))

    def before(self, queries: Rows, sets: int = ALL, events: int = ALL) -> Sets:
        """For each subject and relation (or OPEN), the sets as they stood strictly before the query's time.

        It goes back by at most `sets`, and begins no further set once it has read `events`.
        """
        start, end = self.spans(queries)
        start = np.maximum(start, end - events - _LARGEST_SET)
        return _sets(self.chains.entries, start, end, self.set_ids, np.zeros(self.set_count, np.int32), sets, events)

    def spans(self, queries: Rows) -> tuple[Ints, Ints]:
        """The entries [start, end) that each query may see."""
        relations = queries.relation.astype(np.int64) if self.by_relation else OPEN
        return _spans(self.chains, _key(queries.subject.astype(np.int64), relations, OPEN), queries.time)


def sequences(history: History) -> Sequences:
    """Everyone's sequences. They are built on first use, and an update costs only its own events."""

    def build(stale: Sequences | None, seen: int) -> Sequences:
        if stale is None or stale.by_relation != (history.relations > 1):
            stale, seen = None, 0
        return Sequences.of(history, *set_events(history, np.arange(seen, len(history), dtype=np.int32)), stale)

    return history.view("sequences", build)


def set_queries(subjects: Ints, time: Floats | float, relations: Ints | int = OPEN) -> Rows:
    """Queries for the sets of `subjects`."""
    count = len(subjects)
    return Rows(
        subjects.astype(np.int32),
        np.full(count, relations, np.int32),
        np.full(count, OPEN, np.int32),
        np.full(count, time, np.float64),
    )


def latest_senders(index: Index, queries: Rows, count: int) -> tuple[Ints, Floats]:
    """[Q, count] who sent the events that each subject received, among its latest, and when. Latest first, padded."""
    return _latest_senders(index.by_entity, queries.subject, queries.time, count)


@kernel
def _latest_senders(chains: Chains, subjects: Ints, times: Floats, count: int) -> tuple[Ints, Floats]:
    senders, moments = np.full((len(times), count), PADDING, np.int32), np.full((len(times), count), TIMELESS)
    for q in range(len(times)):
        start, end = before(chains.slots, chains.entries, key(subjects[q], OPEN, OPEN), times[q])
        found = 0
        for at in range(end - 1, max(start, end - 4 * count) - 1, -1):
            entry = chains.entries[at]
            if found < count and is_backward(entry.relation) and entry.time > TIMELESS:
                senders[q, found], moments[q, found] = entry.other, entry.time
                found += 1
    return senders, moments


def later_event_times(index: Index, entities: Ints, times: Floats, skipped: Ints) -> Floats:
    """When each entity next has an event, at either end, after its time and so many `skipped` ones; or inf."""
    return _later_event_times(index.by_entity, entities, np.maximum(np.nextafter(times, np.inf), TIMELESS / 2), skipped)


@kernel
def _later_event_times(chains: Chains, entities: Ints, times: Floats, skipped: Ints) -> Floats:
    found = np.empty(len(times))
    for q in range(len(times)):
        start, end = before(chains.slots, chains.entries, key(entities[q], OPEN, OPEN), np.inf)
        at = first_from(chains.entries, start, end, times[q]) + skipped[q]
        found[q] = chains.entries[at].time if at < end else np.inf
    return found


@kernel
def _spans(chains: Chains, keys: Ints, times: Floats) -> tuple[Ints, Ints]:
    start, end = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    for q in range(len(keys)):
        start[q], end[q] = before(chains.slots, chains.entries, keys[q], times[q])
    return start, end


@kernel
def _sets(
    entries: np.ndarray, start: Ints, end: Ints, set_ids: Ints, opened: Ints, most_sets: int, most_events: int
) -> Sets:
    """Group each query's entries [start, end) into sets.

    `opened` is scratch: for each set id, one more than the last set that had it.
    """
    total = longest = 0
    for q in range(len(start)):
        total += end[q] - start[q]
        longest = max(longest, end[q] - start[q])
    bounds, starts = np.zeros(len(start) + 1, np.int64), np.empty(total + 1, np.int64)
    first, last = np.empty(total), np.empty(total)
    items, repeats, events = np.empty(total, np.int32), np.empty(total, np.int32), np.empty(total, np.int32)
    # Sets with ids may interleave, so each set's events are first linked up: head, then next after next.
    head, tail, following = np.empty(longest, np.int64), np.empty(longest, np.int64), np.empty(longest, np.int64)
    cells = np.empty(4 * longest + 4, np.int64)
    sets = size = starts[0] = 0
    for q in range(len(start)):
        base, untagged = sets, -1
        for back in range(end[q] - start[q]):
            entry = entries[end[q] - 1 - back]
            given = set_ids[entry.relation] if len(opened) else NO_SET
            if given == NO_SET:
                which = untagged if untagged >= 0 and first[untagged] == entry.time else -1
            else:
                which = opened[given] - 1
            if which >= base:
                following[tail[which - base]] = back
            elif sets - base >= most_sets or back >= most_events:
                if entry.time < first[sets - 1]:
                    break
                continue
            else:
                which, sets = sets, sets + 1
                head[which - base], last[which] = back, entry.time
                if given == NO_SET:
                    untagged = which
                else:
                    opened[given] = sets
            tail[which - base], following[back], first[which] = back, -1, entry.time
        for which in range(base, sets):
            back = head[which - base]
            mask = 1
            while mask < 2 * (tail[which - base] - back + 1):
                mask = 2 * mask + 1
            for cell in range(mask + 1):
                cells[cell] = -1
            while back >= 0:
                entry = entries[end[q] - 1 - back]
                cell = entry.other * 40503 & mask
                while cells[cell] >= 0 and items[cells[cell]] != entry.other:
                    cell = (cell + 1) & mask
                if cells[cell] < 0:
                    cells[cell], items[size], repeats[size], events[size] = size, entry.other, 0, entry.event
                    size += 1
                repeats[cells[cell]] += 1
                back = following[back]
            starts[which + 1] = size
        bounds[q + 1] = sets
    return Sets(bounds, starts[: sets + 1], first[:sets], last[:sets], items[:size], repeats[:size], events[:size])
