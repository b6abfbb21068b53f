"""Walks over an `Adjacency`: where a sequence of relations leads, and which paths join two entities.

A sequence is an int32 array of directed relations, padded with STOP. The cost of each kernel is bounded by its
`limit`, however large the hubs that it meets.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel
from foretell.data.rows import OPEN, UNKNOWN
from foretell.graph.adjacency import ABSENT, Adjacency, edges_along, edges_of, find_edge
from foretell.graph.directed import inverse
from foretell.graph.id_set import CAPACITY, admit, clear, id_set_size, member, place_of

STEPS = 3
STOP = -1


class Avoid(NamedTuple):
    """What a walk may not use, in either direction. Give all three as int64.

    `Avoid(e)` is every edge of e, `Avoid(e, OPEN, o)` every edge between e and o, and `Avoid(e, r, o)` one fact,
    with its relation directed as e sees it. `Avoid()` is nothing.
    """

    entity: int = UNKNOWN
    relation: int = OPEN
    other: int = OPEN


@lean_kernel
def avoids(avoid: Avoid, entity: int, relation: int, other: int, inverse_bit: int) -> bool:
    """Whether a step from `entity` to `other` is barred."""
    if entity != avoid.entity and other != avoid.entity:
        return False
    if avoid.other == OPEN:
        return True
    forth = entity == avoid.entity and other == avoid.other
    back = other == avoid.entity and entity == avoid.other
    if avoid.relation == OPEN:
        return forth or back
    return (forth and relation == avoid.relation) or (back and inverse(relation, inverse_bit) == avoid.relation)


@kernel
def follow(
    graph: Adjacency, start: int, sequence: Ints, avoid: Avoid, limit: int, members: Ints
) -> tuple[Ints, Floats]:
    """The distinct ends of the walks from `start` along `sequence`, and how many walks reach each.

    A walk may visit an entity twice. A step that has more than `limit` edges (at most 4,096) takes an evenly spaced
    sample of them, and scales its counts up. `members` is an empty `new_id_set()`, and is left empty.
    """
    limit = min(limit, CAPACITY)
    ends, walks = np.full(1, start, np.int32), np.ones(1)
    for relation in sequence:
        if relation == STOP:
            break
        lows, highs = np.empty(len(ends), np.int64), np.empty(len(ends), np.int64)
        total = 0
        for i in range(len(ends)):
            lows[i], highs[i] = edges_along(graph, ends[i], relation)
            total += highs[i] - lows[i]
        stride = _stride(total, limit)
        counts = np.zeros(min(total, limit))
        skip = 0
        for i in range(len(ends)):
            edge = lows[i] + skip
            while edge < highs[i]:
                if not avoids(avoid, ends[i], relation, graph.others[edge], graph.inverse_bit):
                    counts[admit(members, graph.others[edge])] += walks[i] * stride
                edge += stride
            skip = edge - highs[i]
        ends, walks = np.empty(id_set_size(members), np.int32), counts[: id_set_size(members)]
        for i in range(len(ends)):
            ends[i] = member(members, i)
        clear(members)
    return ends, walks


@kernel
def paths_between(graph: Adjacency, start: int, end: int, avoid: Avoid, limit: int, seed: int, members: Ints) -> Ints:
    """Paths of up to three steps that visit no entity twice, as edge numbers [paths, 3] padded with ABSENT.

    It looks at a few times `limit` edges and returns at most `limit` paths, the shortest first. If the search
    must leave edges out, `seed` says which; under a negative one, that does not depend on where the edges are stored.
    `members` is an empty `new_id_set()`, and is left empty.
    """
    paths = np.empty((limit, STEPS), np.int64)
    found = 0
    first, last = edges_of(graph, start)
    stride = _stride(last - first, limit)

    # The edges into `end`, as a linked list for each neighbour.
    low, high = edges_of(graph, end)
    inward = _stride(high - low, min(limit, CAPACITY))
    latest, earlier = np.empty(min(high - low, CAPACITY), np.int64), np.empty((high - low) // inward + 1, np.int64)
    for edge in range(low + seed % inward, high, inward):
        near = graph.others[edge]
        if near != start and near != end and not avoids(avoid, end, graph.relations[edge], near, graph.inverse_bit):
            size = id_set_size(members)
            place = admit(members, near)
            earlier[(edge - low) // inward] = latest[place] if place < size else ABSENT
            latest[place] = edge

    # Each neighbour of `start` gets a share of the budget, and what a small one leaves over goes to the next.
    budget = 4 * limit
    for steps in range(1, STEPS + 1):
        for edge in range(first + seed % stride, last, stride):
            near = graph.others[edge]
            if (near == end) != (steps == 1) or avoids(avoid, start, graph.relations[edge], near, graph.inverse_bit):
                continue
            if steps == 1 and found < limit:
                paths[found, 0], paths[found, 1], paths[found, 2] = edge, ABSENT, ABSENT
                found += 1
            if steps == 1 or near == start:
                continue
            begin, stop, skip = edge, edge + 1, 1
            if steps == STEPS:
                begin, stop = edges_of(graph, near)
                skip = _stride(stop - begin, max(1, budget // ((last - edge) // stride + 1)))
                begin += (seed + edge * (seed >= 0)) % skip
                budget -= (stop - begin) // skip
            for middle in range(begin, stop, skip):
                far = graph.others[middle]
                place = place_of(members, far)
                if place < 0:
                    continue
                if steps == STEPS and (
                    far == near or avoids(avoid, near, graph.relations[middle], far, graph.inverse_bit)
                ):
                    continue
                back = latest[place]
                while back != ABSENT and found < limit:
                    paths[found, 0], paths[found, 1], paths[found, 2] = edge, middle, ABSENT
                    paths[found, steps - 1] = _reversed(graph, end, back)
                    found += 1
                    back = earlier[(back - low) // inward]
    clear(members)
    return paths[:found]


@kernel
def _stride(edges: int, limit: int) -> int:
    return max(1, (edges + limit - 1) // limit)


@lean_kernel
def _reversed(graph: Adjacency, entity: int, edge: int) -> int:
    """The same fact as an edge of `entity`, seen from its other end."""
    return find_edge(graph, graph.others[edge], inverse(graph.relations[edge], graph.inverse_bit), entity)
