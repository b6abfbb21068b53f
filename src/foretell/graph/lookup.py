"""Reading particular events back out of the index."""

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.adjacency import ABSENT, adjacency, find_edges
from foretell.graph.chains import Chains, before, first_from
from foretell.graph.directed import forward
from foretell.graph.history import History
from foretell.graph.index import Index, key, pair_key, triple_key


def latest_events(index: Index, entity: int, relation: int, other: int, time: float, most: int) -> Ints:
    """The numbers of the latest events before `time`, newest first. Directed `relation` and `other` may be OPEN."""
    if relation == OPEN:
        chains = index.by_entity if other == OPEN else index.by_pair
        pattern = key(entity, OPEN, OPEN) if other == OPEN else pair_key(entity, other)
    else:
        chains = index.by_role if other == OPEN else index.by_triple
        pattern = (
            key(entity, relation, OPEN) if other == OPEN else triple_key(entity, relation, other, index.inverse_bit)
        )
    start, end = before(chains.slots, chains.entries, pattern, time)
    entries = chains.entries[max(start, end - most) : end][::-1]
    if chains is index.by_triple:
        return entries["event"].astype(np.int64)
    owner = min(entity, other) if chains is index.by_pair else entity
    loops = 2 if chains is index.by_entity or (chains is index.by_role and not index.inverse_bit) else 1
    relations, others = entries["relation"].copy(), entries["other"].copy()
    found = _numbers(index.by_triple, index.inverse_bit, owner, relations, others, time, loops)
    return found[found >= 0]


@kernel
def _numbers(
    triples: Chains, inverse_bit: int, entity: int, relations: Ints, others: Ints, time: float, loops: int
) -> Ints:
    """A triple's n-th appearance among a chain's latest events is the n-th latest of its own chain.

    A self-loop appears `loops` times, and gets −1 after the first.
    """
    found = np.empty(len(others), np.int64)
    appearances = {0: 0}
    for i in range(len(others)):
        pattern = triple_key(entity, relations[i], others[i], inverse_bit)
        appearances[pattern] = appearances[pattern] + 1 if pattern in appearances else 0
        earlier, again = divmod(appearances[pattern], loops if others[i] == entity else 1)
        end = before(triples.slots, triples.entries, pattern, time)[1]
        found[i] = -1 if again else triples.entries[end - 1 - earlier].event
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
