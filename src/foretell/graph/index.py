"""The history index: the chain of events that match each pattern, such as (subject, relation, anyone).

Every event is also seen from its object, through the inverse relation, so one code path serves both sides.
A *directed* relation is 2·r as seen from the subject and 2·r + 1 as seen from the object. In undirected data
both are 2·r. The inverse of a directed relation is therefore `relation ^ flip`.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel
from foretell.base.threads import spread
from foretell.data.rows import ENTITY_BITS, OPEN, RELATION_BITS, Rows
from foretell.graph.chains import Chains, empty_chains, insert

_WORTH_THREADS = 2000  # events


class Index(NamedTuple):
    """In each chain, an entry's `other` is the far end and its `relation` is directed, except as noted."""

    triples: Chains
    """(entity, relation, other), under `triple_key`. Here `other` is the event's number in the history."""
    pairs: Chains
    """Two entities, under `pair_key`. Relations are as the entity with the lower id sees them."""
    roles: Chains
    """(entity, relation, anyone)."""
    entities: Chains
    """(entity, any relation, anyone)."""
    relations: Chains
    """(anyone, relation, anyone). Here `relation` is the near end."""
    everything: Chains
    """Each event once, as its subject sees it."""
    rates: Floats
    """How fast each of an entry's counts fades, per tick."""
    flip: int


@kernel
def key(entity: int, relation: int, other: int) -> int:
    """A pattern's key, never 0. Any part may be OPEN."""
    return ((entity + 4) << RELATION_BITS + 1 | relation + 4) << ENTITY_BITS | other + 4


@kernel
def triple_key(entity: int, relation: int, other: int, flip: int) -> int:
    """The key that an event shares with its inverse."""
    if entity > other or (entity == other and relation & flip):
        return key(other, relation ^ flip, entity)
    return key(entity, relation, other)


@kernel
def pair_key(entity: int, other: int) -> int:
    return key(min(entity, other), OPEN, max(entity, other))


def empty_index(scales: Floats, undirected: bool) -> Index:
    chains = [empty_chains() for _ in range(6)]
    return Index._make([*chains, 1 / scales, int(not undirected)])


def extended(index: Index, rows: Rows, first: int) -> Index:
    """The index with `rows` filed, numbered from `first`. It takes over the arrays of `index`."""
    rows, numbers = rows.by_time(np.arange(first, first + rows.size, dtype=np.int32))

    def file(table: int) -> Chains:
        size = rows.size * (2 if 2 <= table <= 4 else 1)
        keys, times, others, relations = (np.empty(size, dtype) for dtype in ("i8", "f8", "i4", "i4"))
        _entries(table, rows, numbers, index.flip, keys, times, others, relations)
        chains = empty_chains(keys) if not first and rows.size > _WORTH_THREADS else index[table]
        return insert(chains, keys, times, others, relations, index.rates)  # type: ignore[arg-type]

    tables = range(6)
    chains = spread(file, tables) if rows.size > _WORTH_THREADS else [file(table) for table in tables]
    return Index._make([*chains, index.rates, index.flip])


@lean_kernel
def _entries(
    table: int, rows: Rows, numbers: Ints, flip: int, keys: Ints, times: Floats, others: Ints, relations: Ints
) -> None:
    """Fill in the entries for the chains at position `table` of `Index`: one for each row, or one from each end."""
    views = len(keys) // max(len(numbers), 1)
    for at in range(len(keys)):
        i = at >> views - 1
        entity, relation, other = rows.subject[i], 2 * rows.relation[i], rows.object[i]
        if at & views - 1 or (table == 1 and entity > other):
            entity, relation, other = other, relation ^ flip, entity
        if table == 0:
            keys[at], other = triple_key(entity, relation, other, flip), numbers[i]
        elif table == 1:
            keys[at] = pair_key(entity, other)
        else:
            keys[at] = key(entity if table <= 3 else OPEN, relation if table % 2 == 0 else OPEN, OPEN)
        times[at], others[at], relations[at] = rows.time[i], other, entity if table == 4 else relation
