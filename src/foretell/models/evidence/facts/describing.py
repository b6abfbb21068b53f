"""The second stage: evidence that is too costly for every entity reached, and is worked out for candidates only.

Each kernel writes to `out`, a candidate's record of FEATURES.
"""

from typing import Any

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.base.kernels import lean_kernel, wide
from foretell.graph.adjacency import Adjacency, edges_along, edges_of, first_at_least
from foretell.graph.directed import inverse
from foretell.graph.id_set import place_of
from foretell.graph.paths import Avoid, avoids
from foretell.learning.adagrad import dot
from foretell.models.evidence.facts.candidates import nearness
from foretell.models.evidence.facts.embedding import Embedding, query_vector
from foretell.models.evidence.facts.statistics import Roles

LINKS = 2
"""How many of the relations that join a candidate to the given entity the head is told."""

_COMPARED = 8  # holders or known answers that an entity is compared with
_COMMON_ENDS = 8  # ends that stand for all, in the softmax of the inverse query
_NEIGHBOURS = 32
_MOST_ROLES = 96


@lean_kernel
def compare_vectors(
    graph: Adjacency,
    embedding: Embedding,
    regions: Floats,
    roles: Roles,
    given: int,
    relation: int,
    entity: int,
    scratch: Floats,
    out: Any,
) -> None:
    """The inverse query's score, and the cosines between each entity and the other's partners in the relation."""
    vectors, back, zero = embedding.entities, inverse(relation, graph.inverse_bit), wide(0)
    query_vector(embedding, entity, back, scratch, zero)
    own, total = dot(scratch, zero, vectors, given), 1.0
    for at in range(roles.starts[back], min(roles.starts[back + 1], roles.starts[back] + _COMMON_ENDS)):
        if roles.ends[at] != given:
            total += np.exp(min(dot(scratch, zero, vectors, wide(roles.ends[at])) - own, 16))
    out.inverse_score[0], out.inverse_share[0] = own, -np.log(total)

    lengths = dot(vectors, given, vectors, given) * dot(vectors, entity, vectors, entity)
    out.cosine[0] = dot(vectors, given, vectors, entity) / np.sqrt(lengths)
    out.same_region[0] = dot(regions, given, regions, entity)
    low, high = edges_along(graph, entity, back)
    _compare(vectors, given, graph.others[low:high], out.holders_cosine)
    _compare(regions, given, graph.others[low:high], out.holders_region)
    low, high = edges_along(graph, given, relation)
    _compare(vectors, entity, graph.others[low:high], out.answers_cosine)
    _compare(regions, entity, graph.others[low:high], out.answers_region)


@lean_kernel
def _compare(vectors: Floats, entity: int, others: Ints, out: Floats) -> None:
    """Write the best and the mean cosine between `entity` and some of `others`."""
    best, total, count = -1.0, 0.0, 0
    own = dot(vectors, entity, vectors, entity)
    for at in range(0, len(others), max(1, (len(others) + _COMPARED - 1) // _COMPARED)):
        other = wide(others[at])
        if other < len(vectors):
            lengths = own * dot(vectors, other, vectors, other)
            if lengths > 0:
                cosine = dot(vectors, entity, vectors, other) / np.sqrt(lengths)
                best, total, count = max(best, cosine), total + cosine, count + 1
    if count:
        out[0], out[1] = best, total / count


@lean_kernel
def mean_nearness(graph: Adjacency, edges: tuple[int, int], given: int, members: Ints, found: Array) -> float:
    """The mean `nearness` of the far ends of a range of edges. It sees one step further than the random walk did."""
    (low, high), total, count = edges, 0.0, 0
    for edge in range(low, high, (high - low) // _NEIGHBOURS + 1):
        if graph.others[edge] != given:
            total += nearness(found, wide(place_of(members, graph.others[edge])))
            count += 1
    return total / max(count, 1)


@lean_kernel
def count_edges(
    graph: Adjacency, roles: Roles, given: int, relation: int, entity: int, avoid: Avoid, out: Any, links: Ints
) -> None:
    """What the candidate's own edges say: its roles, and its links to the given entity."""
    back = inverse(relation, graph.inverse_bit)
    asked = roles.slots[back] if 0 <= back < len(roles.slots) else 0
    low, last = edges_of(graph, entity)
    out.degree[0], out.itself[0] = last - low, entity == given
    linked = 0
    while low < last and out.roles[0] < _MOST_ROLES:
        role = graph.relations[low]
        high = first_at_least(graph.relations, low, last, role + 1)
        edges = high - low
        edge = first_at_least(graph.others, low, high, given)
        if edge < high and graph.others[edge] == given:
            if avoids(avoid, entity, role, given, graph.inverse_bit):
                edges -= 1
                out.degree[0] -= 1
            else:
                if linked < LINKS and role < len(roles.slots):
                    links[linked] = roles.slots[role]
                linked += 1
        if edges:
            out.roles[0] += 1
            if role < len(roles.slots):
                out.role_fit[0] += roles.fits[asked, roles.slots[role]]
        low = high
    low, high = edges_along(graph, entity, back)
    out.holders[0] = high - low - (entity == avoid.other)
    low, high = edges_along(graph, entity, relation)
    out.own_answers[0], out.has_holders[0], out.links[0] = high - low, out.holders[0] > 0, linked
