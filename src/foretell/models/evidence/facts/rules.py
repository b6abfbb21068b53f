"""Path rules, such as "born in, then part of ⇒ nationality", and how to follow them.

A rule's paths visit no entity twice. So a path of two or more steps never uses a fact that joins its own ends, and
every known answer is a fair test of a rule, as if it had been left out of the graph.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import lean_kernel
from foretell.graph.adjacency import Adjacency, edges_along
from foretell.graph.id_set import CAPACITY, admit, id_set_size, place_of
from foretell.graph.paths import Avoid, avoids

STEPS = 4
MOST_RULES = 256  # for each directed relation
MOST_STEPS = 8000  # steps for one query
MOST_REACHED = CAPACITY - 2  # entities that one query may reach, besides its own two

_MOST_PATHS = 192  # the most paths that one step of one rule keeps


class FactRules(NamedTuple):
    """By directed relation, and then with the most confident first."""

    starts: Ints
    """[directed relations + 1]."""
    steps: Ints
    """[rules, STEPS] int32: directed relations, padded with STOP."""
    prefixes: Ints
    """[rules, STEPS] int32. Within a relation, rules that begin alike have the same number up to there."""
    confidence: Floats
    """[rules] float32: the share of a rule's ends that were answers."""
    precision: Floats
    """[rules] float32: the chance that a random walk along the rule ended at an answer."""
    weights: Floats
    """[rules] float32: what a rule adds to an end's logit, given the other rules. It may be negative."""


class Walks(NamedTuple):
    """Buffers for the paths from one entity, as a tree. Place 0 is the entity itself."""

    entities: Ints
    edges: Ints
    parents: Ints
    chances: Floats
    """The chance that a random walk along the same relations takes this path."""
    spans: Ints
    """[prefixes, 2]: the places where each prefix's paths end."""
    places: Ints
    """The distinct ends of one rule, from `distinct_ends`, as places in an id set."""
    paths: Floats
    """How many of the rule's paths lead to each of those."""
    sums: Floats
    """And their summed chances."""
    positions: Ints
    """For a place in the id set, where it last stood in `places`."""


def new_walks() -> Walks:
    size = 1 + MOST_RULES * STEPS * _MOST_PATHS
    entities, edges, parents = np.empty((3, size), np.int32)
    tree = entities, edges, parents, np.empty(size, np.float32), np.empty((MOST_RULES * STEPS, 2), np.int64)
    paths, sums = np.empty((2, _MOST_PATHS), np.float32)
    return Walks(*tree, np.empty(_MOST_PATHS, np.int32), paths, sums, np.zeros(CAPACITY, np.int32))


@lean_kernel
def walk(
    graph: Adjacency, rules: FactRules, start: int, relation: int, avoid: Avoid, budget: int, walks: Walks
) -> tuple[int, int]:
    """Follow a relation's rules, best first, until `budget` steps are spent. Returns the range of rules followed.

    The paths of a rule then end at the places `walks.spans[rules.prefixes[rule, -1]]`.
    """
    if not 0 <= relation < len(rules.starts) - 1:
        return 0, 0
    entities, edges, parents, chances, spans = walks[:5]
    first, last = rules.starts[relation], rules.starts[relation + 1]
    for prefix in range((last - first) * STEPS):
        spans[prefix, 0] = -1
    entities[0], parents[0], chances[0] = start, -1, 1
    size = 1
    for rule in range(first, last):
        if budget <= 0:
            return first, rule
        begin, end = 0, 1
        for step in range(STEPS):
            prefix, along = rules.prefixes[rule, step], rules.steps[rule, step]
            if spans[prefix, 0] < 0:
                spans[prefix, 0] = size
                for at in range(begin, end):
                    low, high = edges_along(graph, entities[at], along)
                    if low == high:
                        continue
                    edge, stride, room = low, 1, spans[prefix, 0] + _MOST_PATHS - size
                    if (high - low) * (end - at) > room:
                        stride = (high - low - 1) // (room // (end - at)) + 1
                        edge += at % stride
                    chance = chances[at] * np.float32(stride) / np.float32(high - low)
                    while edge < high:
                        other, earlier = graph.others[edge], at
                        while earlier >= 0 and entities[earlier] != other:
                            earlier = parents[earlier]
                        if earlier < 0 and not (at == 0 and avoids(avoid, start, along, other, graph.inverse_bit)):
                            entities[size], edges[size], parents[size], chances[size] = other, edge, at, chance
                            size += 1
                        edge += stride
                spans[prefix, 1] = size
                budget -= end - begin + size - spans[prefix, 0]
            begin, end = spans[prefix, 0], spans[prefix, 1]
    return first, last


@lean_kernel
def admit_if_room(members: Ints, entity: int, room: int) -> int:
    """The entity's place in an id set, or −1 if it is new and `room` places are taken."""
    return admit(members, entity) if id_set_size(members) < room else place_of(members, entity)


@lean_kernel
def distinct_ends(rules: FactRules, rule: int, walks: Walks, members: Ints) -> int:
    """After `walk`, merge a rule's paths by their end, into `walks.places`. Returns how many ends there are."""
    prefix, count = rules.prefixes[rule, -1], 0
    for at in range(walks.spans[prefix, 0], walks.spans[prefix, 1]):
        place = admit_if_room(members, walks.entities[at], MOST_REACHED)
        if place >= 0:
            i = walks.positions[place]
            if i >= count or walks.places[i] != place:
                i = walks.positions[place] = count
                walks.places[i], walks.paths[i], walks.sums[i] = place, 0, 0
                count += 1
            walks.paths[i] += 1
            walks.sums[i] += walks.chances[at]
    return count


@lean_kernel
def strength(paths: float) -> float:
    """How much of its weight a rule gives to an end that several of its paths reach."""
    return np.sqrt(paths) * np.float32(4) / (np.float32(3) + np.sqrt(paths))
