"""The history index: the chain of events that match each pattern, such as (entity, relation, anyone)."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel
from foretell.base.threads import thread_map
from foretell.data.rows import ENTITY_BITS, OPEN, RELATION_BITS, RESERVED_IDS, Rows
from foretell.graph.chains import Chains, before, empty_chains, first_from, insert
from foretell.graph.directed import forward, inverse, is_backward, relation_id

_WORTH_THREADS = 2000  # events
_TABLES = _BY_TRIPLE, _BY_PAIR, _BY_ROLE, _BY_ENTITY, _BY_RELATION, _ALL_EVENTS = range(6)
_FROM_BOTH_ENDS = _BY_ROLE, _BY_ENTITY, _BY_RELATION


class Index(NamedTuple):
    """Six tables of chains. Relations are directed. An entry's detail is its `relation`, unless noted."""

    by_triple: Chains
    """(entity, relation, other), under `triple_key`. The detail is the `event`."""
    by_pair: Chains
    """Two entities, under `pair_key`, as the one with the lower id sees them."""
    by_role: Chains
    """(entity, relation, anyone)."""
    by_entity: Chains
    """(entity, any relation, anyone)."""
    by_relation: Chains
    """(anyone, relation, anyone). The detail is the `entity`."""
    all_events: Chains
    """Each event once, as its subject sees it."""
    rates: Floats
    """How fast each of an entry's counts fades, per tick."""
    inverse_bit: int


@kernel
def key(entity: int, relation: int, other: int) -> int:
    """A pattern's key, never 0. Any part may be OPEN."""
    head = (entity + RESERVED_IDS) << RELATION_BITS + 1 | relation + RESERVED_IDS
    return head << ENTITY_BITS | other + RESERVED_IDS


@kernel
def triple_key(entity: int, relation: int, other: int, inverse_bit: int) -> int:
    """The key that an event shares with its inverse."""
    if entity > other or (entity == other and relation & inverse_bit):
        return key(other, inverse(relation, inverse_bit), entity)
    return key(entity, relation, other)


@kernel
def pair_key(entity: int, other: int) -> int:
    return key(min(entity, other), OPEN, max(entity, other))


def first_times(index: Index, times: Floats) -> Floats:
    """The time of the first event at or after each of `times`, or inf."""
    return _first_times(index.all_events, times)


@kernel
def _first_times(events: Chains, times: Floats) -> Floats:
    found = np.empty(len(times))
    start, end = before(events.slots, events.entries, key(OPEN, OPEN, OPEN), np.inf)
    for q in range(len(times)):
        at = first_from(events.entries, start, end, times[q])
        found[q] = events.entries[at].time if at < end else np.inf
    return found


def known_triples(index: Index, time: float) -> Rows:
    """Each triple that has an event before `time`, at that time."""
    slots = index.by_triple.slots
    used = np.flatnonzero(slots["key"])
    keys = slots["key"][used[index.by_triple.entries["time"][slots["start"][used]] < time]].view(np.uint64)
    parts = (
        keys >> ENTITY_BITS + RELATION_BITS + 1,
        (keys >> ENTITY_BITS) % 2 ** (RELATION_BITS + 1),
        keys % 2**ENTITY_BITS,
    )
    entity, relation, other = (part.astype(np.int32) - RESERVED_IDS for part in parts)
    turned = is_backward(relation)
    ends = np.where(turned, other, entity), np.where(turned, entity, other)
    return Rows(ends[0], relation_id(relation), ends[1], np.full(len(keys), time))


def empty_index(scales: Floats, undirected: bool) -> Index:
    return Index._make([*(empty_chains() for _ in _TABLES), 1 / scales, int(not undirected)])


def extended(index: Index, rows: Rows, first: int) -> Index:
    """The index with `rows` filed, numbered from `first`. It takes over the arrays of `index`."""
    rows, numbers = rows.by_time(np.arange(first, first + rows.size, dtype=np.int32))

    def file(table: int) -> Chains:
        size = rows.size * (2 if table in _FROM_BOTH_ENDS else 1)
        keys, times, others, details = (np.empty(size, dtype) for dtype in ("i8", "f8", "i4", "i4"))
        _entries(table, rows, numbers, index.inverse_bit, keys, times, others, details)
        chains = empty_chains(keys) if not first and rows.size > _WORTH_THREADS else index[table]
        return insert(chains, keys, times, others, details, index.rates)  # type: ignore[arg-type]

    chains = thread_map(file, _TABLES) if rows.size > _WORTH_THREADS else [file(table) for table in _TABLES]
    return Index._make([*chains, index.rates, index.inverse_bit])


@lean_kernel
def _entries(
    table: int, rows: Rows, numbers: Ints, inverse_bit: int, keys: Ints, times: Floats, others: Ints, details: Ints
) -> None:
    """Fill in one table's entries: one for each row, or one from each of its ends."""
    both_ends = int(len(keys) > len(numbers))
    for at in range(len(keys)):
        i = at >> both_ends
        entity, relation, other = rows.subject[i], forward(rows.relation[i]), rows.object[i]
        if at & both_ends or (table == _BY_PAIR and entity > other):
            entity, relation, other = other, inverse(relation, inverse_bit), entity
        times[at], others[at], details[at] = rows.time[i], other, relation
        if table == _BY_TRIPLE:
            keys[at], details[at] = triple_key(entity, relation, other, inverse_bit), numbers[i]
        elif table == _BY_PAIR:
            keys[at] = pair_key(entity, other)
        elif table == _BY_RELATION:
            keys[at], details[at] = key(OPEN, relation, OPEN), entity
        else:
            keys[at] = key(OPEN if table == _ALL_EVENTS else entity, relation if table == _BY_ROLE else OPEN, OPEN)
