"""The second stage: evidence that is too costly for every entity reached, and is worked out for candidates only.

Each kernel writes to `out`, a candidate's row of features.
"""

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import lean_kernel, wide
from foretell.graph.adjacency import Adjacency, edges_along, edges_of, first_at_least
from foretell.graph.id_set import place_of
from foretell.graph.paths import Avoid, avoids
from foretell.models.evidence.facts import features as f
from foretell.models.evidence.facts.candidates import nearness
from foretell.models.evidence.facts.embedding import Embedding, dot, pose
from foretell.models.evidence.facts.roles import Roles

LINKS = 2
"""How many of the relations that join a candidate to the given entity the head is told."""

_COMPARED = 8  # holders or known answers that an entity is compared with
_USUAL = 8  # ends that stand for all, in the softmax of the inverse question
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
    room: Floats,
    out: Floats,
) -> None:
    """How well the given entity answers the candidate's own question, and how like the other's partners each is."""
    vectors, inverse, zero = embedding.entities, relation ^ graph.inverse_bit, wide(0)
    pose(embedding, entity, inverse, room, zero)
    own, total = dot(room, zero, vectors, given), 1.0
    for at in range(roles.starts[inverse], min(roles.starts[inverse + 1], roles.starts[inverse] + _USUAL)):
        if roles.ends[at] != given:
            total += np.exp(min(dot(room, zero, vectors, wide(roles.ends[at])) - own, 16))
    out[f.BACK_SCORE], out[f.BACK_SHARE] = own, -np.log(total)

    lengths = dot(vectors, given, vectors, given) * dot(vectors, entity, vectors, entity)
    out[f.ALIKE] = dot(vectors, given, vectors, entity) / np.sqrt(lengths)
    out[f.SAME_REGION] = dot(regions, given, regions, entity)
    low, high = edges_along(graph, entity, inverse)
    _compare(vectors, given, graph.others[low:high], out[f.LIKE_HOLDERS :])
    _compare(regions, given, graph.others[low:high], out[f.HOLDERS_REGION :])
    low, high = edges_along(graph, given, relation)
    _compare(vectors, entity, graph.others[low:high], out[f.LIKE_ANSWERS :])
    _compare(regions, entity, graph.others[low:high], out[f.ANSWERS_REGION :])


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
def mean_nearness(graph: Adjacency, edges: tuple[int, int], given: int, members: Ints, found: Floats) -> float:
    """Of the far ends of a range of edges. It sees one step further than the random walk did."""
    (low, high), total, count = edges, 0.0, 0
    for edge in range(low, high, (high - low) // _NEIGHBOURS + 1):
        if graph.others[edge] != given:
            total += nearness(found, wide(place_of(members, graph.others[edge])))
            count += 1
    return total / max(count, 1)


@lean_kernel
def count_edges(
    graph: Adjacency, roles: Roles, given: int, relation: int, entity: int, avoid: Avoid, out: Floats, links: Ints
) -> None:
    """What the candidate's own edges say: its roles, and its links to the given entity."""
    inverse = relation ^ graph.inverse_bit
    asked = roles.slots[inverse] if 0 <= inverse < len(roles.slots) else 0
    low, last = edges_of(graph, entity)
    out[f.DEGREE], out[f.ITSELF] = last - low, entity == given
    linked = 0
    while low < last and out[f.ROLES] < _MOST_ROLES:
        role = graph.relations[low]
        high = first_at_least(graph.relations, low, last, role + 1)
        edges = high - low
        edge = first_at_least(graph.others, low, high, given)
        if edge < high and graph.others[edge] == given:
            if avoids(avoid, entity, role, given, graph.inverse_bit):
                edges -= 1
                out[f.DEGREE] -= 1
            else:
                if linked < LINKS and role < len(roles.slots):
                    links[linked] = roles.slots[role]
                linked += 1
        if edges:
            out[f.ROLES] += 1
            if role < len(roles.slots):
                out[f.ROLE_FIT] += roles.fits[asked, roles.slots[role]]
        low = high
    low, high = edges_along(graph, entity, inverse)
    out[f.HOLDERS] = high - low - (entity == avoid.other)
    low, high = edges_along(graph, entity, relation)
    out[f.ASKS_TOO], out[f.HAS_HOLDERS], out[f.LINKS] = high - low, out[f.HOLDERS] > 0, linked
