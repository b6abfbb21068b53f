"""A batch of subjects' graphs, as flat lists without padding.

The paper keeps a vector for each of a subject's items at each step. At all steps where the item is absent that
vector is the same, since only the self-loop reaches it. So an item needs one row for each set that holds it, and
one *idle* row that stands for all its other steps.
"""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from foretell.base.arrays import Array, Floats, Ints, spans
from foretell.base.kernels import kernel
from foretell.data.rows import ENTITY_BITS
from foretell.graph.sets import Sets
from foretell.models.dnntsp.settings import MOST_SETS

A = TypeVar("A")

_STEP_BITS = MOST_SETS.bit_length()


class Graphs(NamedTuple, Generic[A]):
    """V nodes (a subject's distinct items), R rows, and C cells (a node at one step). Arrays, or their tensors."""

    query: A
    """[V] whose node it is."""
    item: A
    """[V] its item."""
    node: A
    """[R] whose row it is. A node's idle row comes first, and then its sets from the earliest."""
    steps: A
    """[R] for how many steps the row stands."""
    scale: A
    """[R] 1 / m, where m is the largest entry of the subject's co-occurrence counts."""
    loop: A
    """[R] what the self-loop adds to the sums over overlaps, to give it its own weight."""
    member: A
    """[M] rows, once for each set that holds their item..."""
    overlap: A
    """[M] ...and the overlap, of the row's set with that one, that they are in."""
    attending: A
    """[P] pairs of rows of one node, for attention: the row that attends..."""
    attended: A
    """[P] ...and the row that it attends to."""
    pair: A
    """[E] the pair that each edge of a cell uses."""
    cell: A
    """[E] the cell of each edge."""
    copies: A
    """[E] the logarithm of the number of steps, up to the cell's, that the attended row stands for."""
    span: A
    """[C] for how many steps the cell stands: those before a node's first set are all alike."""


def graphs(sets: Sets, counted_loops: bool) -> Graphs[Array]:
    holder = sets.holder
    query, length = sets.query[holder].astype(np.int64, copy=False), sets.lengths
    keys = np.sort((query << ENTITY_BITS | sets.items) << _STEP_BITS | length[query] - 1 - sets.age[holder])
    node_keys, key_steps = keys >> _STEP_BITS, keys & 2**_STEP_BITS - 1
    begins = np.flatnonzero(np.diff(node_keys, prepend=-1))
    query, item = node_keys[begins] >> ENTITY_BITS, node_keys[begins] & 2**ENTITY_BITS - 1
    count = np.diff(begins, append=len(keys))
    bits = np.add.reduceat(1 << key_steps, begins) if len(keys) else keys  # one for each step that holds the item
    nodes, total = np.arange(len(query)), length[query]

    node, idle = np.repeat(nodes, count + 1), begins + nodes
    place = np.arange(len(node)) - idle[node]
    step = np.zeros(len(node), np.int64)
    step[place > 0] = key_steps
    steps = np.where(place > 0, 1, (total - count)[node])
    scale: Floats = 1 / _largest_count(query, bits, count, len(length))[query[node]]

    attending, attended = np.repeat(np.arange(len(node)), count[node] + 1), spans(idle[node], count[node] + 1)
    # Σ_k c_jk H_k over a set is the sum, over the sets s that hold j, of the items that it shares with s.
    both = np.flatnonzero((place[attending] > 0) & (place[attended] > 0))
    member, owner = attending[both], query[node[attending[both]]]
    overlap = (np.cumsum(length**2) - length**2)[owner] + step[member] * length[owner] + step[attended[both]]
    loop = (count[node] if counted_loops else 1) - (place > 0) * count[node]

    start = np.maximum(step[idle + 1] - 1, 0)
    cell_node, now = np.repeat(nodes, total - start), spans(start, total - start)
    seen = np.bitwise_count(bits[cell_node] & (2 << now) - 1).astype(np.int64)
    own = idle[cell_node] + seen * (bits[cell_node] >> now & 1)
    unbroken = seen == now + 1
    cell, target = np.repeat(np.arange(len(now)), seen + ~unbroken), spans(unbroken.astype(np.int64), seen + ~unbroken)
    pair = (np.cumsum(count[node] + 1) - count[node] - 1)[own[cell]] + target
    copies = np.log(np.where(target > 0, 1, (now + 1 - seen)[cell]))
    span = np.where(seen > 0, 1, now + 1)
    steps, scale, loop, copies, span = (values.astype(np.float32) for values in (steps, scale, loop, copies, span))
    return Graphs(query, item, node, steps, scale, loop, member, overlap, attending, attended, pair, cell, copies, span)


@kernel
def _largest_count(query: Ints, bits: Ints, count: Ints, queries: int) -> Floats:
    """For each query, the most sets that two of its items share, and at least 1."""
    most = np.ones(queries)
    for j in range(len(query)):
        k = j + 1
        while count[j] > most[query[j]] and k < len(query) and query[k] == query[j]:
            if count[k] > most[query[j]]:
                shared, common = 0, bits[j] & bits[k]
                while common:
                    shared, common = shared + 1, common & (common - 1)
                most[query[j]] = max(most[query[j]], shared)
            k += 1
    return most
