"""Reading particular events back out of the index."""

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, spans
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.adjacency import ABSENT, adjacency, find_edges
from foretell.graph.chains import Chains, before, first_from
from foretell.graph.directed import forward
from foretell.graph.history import History
from foretell.graph.index import Index, key, pair_key, triple_key


def latest_events(index: Index, entity: int, relation: int, other: int, time: float, most: int) -> Ints:
    """The numbers of the latest events before `time`, newest first. Directed `relation` and `other` may be OPEN."""
    chains, start, end = _chain(index, entity, relation, other, time)
    entries = chains.entries[max(start, end - most) : end][::-1]
    if chains is index.by_triple:
        return entries["event"].astype(np.int64)
    owners = np.full(len(entries), min(entity, other) if chains is index.by_pair else entity, np.int32)
    both_ends = chains is index.by_entity or (chains is index.by_role and not index.inverse_bit)
    return _event_numbers(index, owners, entries["relation"], entries, both_ends & (entries["other"] == owners), time)


def count_events(index: Index, entity: int, relation: int, other: int, time: float) -> int:
    """How many events `latest_events` could give, or with all three OPEN, how many there are.

    An event of an entity with itself may count twice.
    """
    _, start, end = _chain(index, entity, relation, other, time)
    return end - start


def latest_of_anyone(index: Index, relation: int, time: float, most: int) -> Ints:
    """The numbers of the latest events before `time` that have a forward `relation`, or any if that is OPEN."""
    relations, counts = np.array([relation]), np.array([most])
    if relation == OPEN:
        _, start, end = _chain(index, OPEN, OPEN, OPEN, time)
        latest = index.all_events.entries[max(start, end - most) : end]
        relations, counts = np.unique(latest["relation"], return_counts=True)
    starts, ends = _relation_spans(index.by_relation, relations.astype(np.int64), time)
    counts = np.minimum(counts * (2 - index.inverse_bit), ends - starts)
    entries = index.by_relation.entries[spans(ends - counts, counts)[::-1]]
    twice = np.full(len(entries), not index.inverse_bit)
    return _event_numbers(index, entries["entity"], relations.repeat(counts)[::-1], entries, twice, time)


def _chain(index: Index, entity: int, relation: int, other: int, time: float) -> tuple[Chains, int, int]:
    """The table that has a pattern, and the positions of its entries from before `time`."""
    if entity == relation == other == OPEN:
        chains, pattern = index.all_events, key(OPEN, OPEN, OPEN)
    elif relation == OPEN:
        chains = index.by_entity if other == OPEN else index.by_pair
        pattern = key(entity, OPEN, OPEN) if other == OPEN else pair_key(entity, other)
    else:
        chains = index.by_role if other == OPEN else index.by_triple
        pattern = (
            key(entity, relation, OPEN) if other == OPEN else triple_key(entity, relation, other, index.inverse_bit)
        )
    return chains, *before(chains.slots, chains.entries, pattern, time)


@kernel
def _relation_spans(chains: Chains, relations: Ints, time: float) -> tuple[Ints, Ints]:
    starts, ends = np.empty_like(relations), np.empty_like(relations)
    for i in range(len(relations)):
        starts[i], ends[i] = before(chains.slots, chains.entries, key(OPEN, relations[i], OPEN), time)
    return starts, ends


def _event_numbers(index: Index, entities: Ints, relations: Ints, entries: Array, twice: Bools, time: float) -> Ints:
    triples = Rows(entities.astype(np.int32), relations.astype(np.int32), entries["other"].copy(), np.empty(0))
    found = _numbers(index.by_triple, index.inverse_bit, triples, twice, time)
    return found[found >= 0]


@kernel
def _numbers(chains: Chains, inverse_bit: int, triples: Rows, twice: Bools, time: float) -> Ints:
    """A triple's n-th appearance among a chain's latest events is the n-th latest of its own chain.

    An event that appears `twice`, once from each end, gets −1 the second time.
    """
    found = np.empty(len(twice), np.int64)
    appearances = {0: 0}
    for i in range(len(twice)):
        pattern = triple_key(triples.subject[i], triples.relation[i], triples.object[i], inverse_bit)
        appearances[pattern] = appearances[pattern] + 1 if pattern in appearances else 0
        earlier, again = divmod(appearances[pattern], 2 if twice[i] else 1)
        end = before(chains.slots, chains.entries, pattern, time)[1]
        found[i] = -1 if again else chains.entries[end - 1 - earlier].event
    return found


def latest_times(index: Index, rows: Rows, most: int) -> Floats:
    """[Q, most]: each triple's latest distinct times before its own, newest first, then NaN.

    The object may be OPEN. Facts have no time and are left out.
    """
    return _around(index.by_triple, index.by_role, index.inverse_bit, rows, most)[0]


def next_times(index: Index, rows: Rows) -> Floats:
    """When each triple first occurs at or after its time, or inf. This looks ahead: it gives outcomes."""
    return _around(index.by_triple, index.by_role, index.inverse_bit, rows, 0)[1]


def event_counts(index: Index, rows: Rows) -> Ints:
    """How many timed events each triple has had before its time."""
    return _around(index.by_triple, index.by_role, index.inverse_bit, rows, 0)[2]


@kernel
def _around(triples: Chains, roles: Chains, inverse_bit: int, rows: Rows, most: int) -> tuple[Floats, Floats, Ints]:
    size = len(rows.time)
    past, following, counts = np.full((size, most), np.nan), np.empty(size), np.empty(size, np.int64)
    for q in range(size):
        subject, relation, other = rows.subject[q], forward(rows.relation[q]), rows.object[q]
        slots, entries, _ = roles if other == OPEN else triples
        pattern = key(subject, relation, OPEN) if other == OPEN else triple_key(subject, relation, other, inverse_bit)
        start, last = before(slots, entries, pattern, np.inf)
        start = first_from(entries, start, last, TIMELESS / 2)
        end = first_from(entries, start, last, rows.time[q])
        following[q], counts[q] = entries[end].time if end < last else np.inf, end - start
        for place in range(most):
            if end > start:
                past[q, place] = entries[end - 1].time
                end = first_from(entries, start, end, past[q, place])
    return past, following, counts


def have_happened(history: History, rows: Rows) -> Bools:
    """Whether each triple came before its time. With the relation OPEN: whether the two ends had met."""
    if history.kind == "facts" and np.all(rows.relation != OPEN):  # the index would take ten times the graph's memory
        return find_edges(adjacency(history), rows.subject, forward(rows.relation), rows.object) != ABSENT
    index = history.index
    return _have_happened(index.by_triple, index.by_pair, index.inverse_bit, rows)


@kernel
def _have_happened(triples: Chains, pairs: Chains, inverse_bit: int, rows: Rows) -> Bools:
    found = np.empty(len(rows.time), np.bool_)
    for i in range(len(found)):
        subject, relation, other = rows.subject[i], rows.relation[i], rows.object[i]
        if relation == OPEN:
            start, end = before(pairs.slots, pairs.entries, pair_key(subject, other), rows.time[i])
        else:
            pattern = triple_key(subject, forward(relation), other, inverse_bit)
            start, end = before(triples.slots, triples.entries, pattern, rows.time[i])
        found[i] = end > start
    return found
