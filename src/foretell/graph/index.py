"""The history index: the chain of events that match each pattern, such as (entity, relation, anyone)."""

from typing import NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Array, Floats, Ints, among
from foretell.base.kernels import kernel, lean_kernel
from foretell.base.threads import thread_map
from foretell.data.rows import ENTITY_BITS, OPEN, RELATION_BITS, RESERVED_IDS, TIMELESS, Rows
from foretell.graph.chains import Chains, before, empty_chains, first_from, insert
from foretell.graph.directed import forward, inverse, is_backward, relation_id
from foretell.graph.triples import keys_of

_WORTH_THREADS = 2000  # events
_TABLES = _BY_TRIPLE, _BY_PAIR, _BY_ROLE, _BY_ENTITY, _BY_RELATION, _ALL_EVENTS = range(6)
_FROM_BOTH_ENDS = _BY_ROLE, _BY_ENTITY, _BY_RELATION


class Index(NamedTuple):
    """Six tables of chains. Relations are directed. An entry's detail is its `relation`, unless noted.

    Events of one time stand in `fit_order`, so a chain does not show in which order they arrived.
    """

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


def fit_order(rows: Rows) -> Ints:
    """By time, and then by ids. Equal rows stay as they were."""
    return _order(rows.time, keys_of(rows, "subject", "relation", "object"))


def _order(times: Floats, triples: Ints) -> Ints:
    if len(times) < _WORTH_THREADS:
        return np.lexsort((triples, times))
    keys = pl.DataFrame({"time": times, "triple": triples})
    return keys.select(pl.arg_sort_by("time", "triple", maintain_order=True)).to_series().to_numpy()


def _in_order(rows: Rows, numbers: Ints) -> tuple[Rows, Ints]:
    """In `fit_order`, but with facts as they came. The ordered start of a long history is not sorted again."""
    if rows.size < 2:
        return rows, numbers
    times, triples = rows.time, keys_of(rows, "subject", "relation", "object")
    triples[times == TIMELESS] = 0
    wrong = (times[1:] < times[:-1]) | ((times[1:] == times[:-1]) & (triples[1:] < triples[:-1]))
    if not wrong.any():
        return rows, numbers
    end = int(wrong.argmax()) + 1
    start = int(np.searchsorted(times[:end], times[end:].min()))
    order = np.append(np.arange(start), start + _order(times[start:], triples[start:]).astype(np.int64))
    return rows.take(order), numbers[order]


def extended(index: Index, rows: Rows, first: int) -> Index:
    """The index with `rows` filed, numbered from `first`. It takes over the arrays of `index`.

    They go after the earlier events of their time, until `order_ties` puts them in their places.
    """
    rows, numbers = _in_order(rows, np.arange(first, first + rows.size, dtype=np.int32))

    def file(table: int) -> Chains:
        keys, times, others, details = _entries_of(index, table, rows, numbers)
        chains = empty_chains(keys) if not first and rows.size > _WORTH_THREADS else index[table]
        return insert(chains, keys, times, others, details, index.rates)  # type: ignore[arg-type]

    chains = thread_map(file, _TABLES) if rows.size > _WORTH_THREADS else [file(table) for table in _TABLES]
    return Index._make([*chains, index.rates, index.inverse_bit])


def order_ties(index: Index, rows: Rows, numbers: Ints, first: int) -> None:
    """Put in order the chains that the events from the number `first` on went into.

    `rows` are all the events of some times. The counts after an entry do not depend on which of them it is.
    """
    rows, numbers = _in_order(rows, numbers)
    new = np.flatnonzero(numbers >= first)
    for table, chains in enumerate(index[: len(_TABLES)]):
        keys, *columns = _entries_of(index, table, rows, numbers)
        touched = np.flatnonzero(among(keys, np.unique(keys.reshape(rows.size, -1)[new])))
        _overwrite(chains, touched[np.argsort(keys[touched], kind="stable")], keys, *columns)  # type: ignore[arg-type]


@lean_kernel
def _overwrite(chains: Chains, order: Ints, keys: Ints, times: Floats, others: Ints, details: Ints) -> None:
    """In this `order`, the entries of one key and time come together, and are all that the chain has for it."""
    at = previous = 0
    for place, i in enumerate(order):
        if place == 0 or keys[i] != keys[previous] or times[i] != times[previous]:
            at = before(chains.slots, chains.entries, keys[i], times[i])[1]
        entry = chains.entries[at]
        entry.other, entry.relation = others[i], details[i]
        at, previous = at + 1, i


def _entries_of(index: Index, table: int, rows: Rows, numbers: Ints) -> tuple[Array, Array, Array, Array]:
    size = rows.size * (2 if table in _FROM_BOTH_ENDS else 1)
    columns = np.empty(size, np.int64), np.empty(size), np.empty(size, np.int32), np.empty(size, np.int32)
    _entries(table, rows, numbers, index.inverse_bit, *columns)
    return columns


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
