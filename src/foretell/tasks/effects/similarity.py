"""How much past causes resemble a new one.

An entity's traits are itself, its outgoing neighbours and its superclasses, each weighted by
log(entities / entities that have it). Two entities are as similar as the weighted Jaccard index of their traits.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.kernels import kernel, wide
from foretell.graph.adjacency import ABSENT, Adjacency, edges_along, edges_of, find_edge
from foretell.graph.directed import is_backward
from foretell.graph.id_set import admit, clear, id_set_size, member, new_id_set, place_of
from foretell.tasks.effects.graph import CaseGraph, Cause, even_sample

_CLASSES = 64  # the nearest superclasses of an entity
_NEIGHBOURS = 128
_FACTS = 96  # of a cause, the most important
_LOOSE = 8  # of a cause's values under one relation may be matched by a value that only resembles them
_COMPARED = 32  # of a past cause's values under one relation
_PROPOSING = 16  # facts propose causes, where there are too many to compare them all


class EntityTraits(NamedTuple):
    """Entity x has the traits ids[starts[x] : starts[x + 1]], whose `weights` add up to totals[x]."""

    starts: Ints
    ids: Ints
    weights: Floats
    totals: Floats


class CaseSimilarity(NamedTuple):
    """How far past causes match the most important facts of the new one."""

    facts: Cause
    """In order of relation, and then of falling importance."""
    importance: Floats
    """[facts]. It sums to 1."""
    holders: Ints
    """[facts] How many entities have each."""
    causes: Ints
    """Places in `CausalLinks.causes`."""
    similarity: Floats
    """[causes], from 0 to 1, where 1 is a match of the most important value under every relation."""
    shared: Bools
    """[causes, facts]."""


def traits_of(graph: CaseGraph) -> EntityTraits:
    def build() -> EntityTraits:
        upward = np.array([*graph.meanings.instance, *graph.meanings.subclass], np.int32)
        room = 1 + np.minimum(graph.outdegrees * (1 + _CLASSES * bool(graph.meanings.subclass)), _NEIGHBOURS + _CLASSES)
        ids = np.empty(int(room.sum()), np.int32)
        starts = _list_traits(graph.edges, upward, len(graph.meanings.instance), graph.outdegrees, ids)
        ids = ids[: starts[-1]].copy()
        weights = np.log((graph.size + 1) / np.maximum(np.bincount(ids), 1))
        return EntityTraits(starts, ids, weights, np.add.reduceat(weights[ids], starts[:-1]))

    return graph.cached("traits", build)


def compare_causes(graph: CaseGraph, cause: Cause, link: tuple[int, ...], most: int) -> CaseSimilarity:
    """Compare `cause` with about `most` of the link's other causes at most, among them those that share its facts."""
    holders = graph.runs(cause.values, graph.inverse(cause.relations))[1]
    importance = _importance(graph, cause, holders)
    keep = np.argsort(-importance, kind="stable")[:_FACTS]
    keep = keep[np.argsort(cause.relations[keep], kind="stable")]
    facts = Cause(cause.entity, cause.relations[keep], cause.values[keep])
    importance, holders = importance[keep] / importance[keep].sum(), holders[keep]

    causes = graph.links(link).causes
    places = np.arange(len(causes)) if len(causes) <= most else _shortlist(graph, facts, holders, causes, most)
    places = places[causes[places] != cause.entity]
    scratch = np.zeros((2, graph.edges.entities), np.float32)  # only the pages that get touched cost anything
    found, shared = _compare(graph.edges, traits_of(graph), facts, importance, causes[places], scratch)
    best = importance[np.unique(facts.relations, return_index=True)[1]].sum()
    return CaseSimilarity(facts, importance, holders, places, np.minimum(found / (best or 1), 1), shared)


def _importance(graph: CaseGraph, cause: Cause, holders: Ints) -> Floats:
    """log[(holders / indegree) / (indegree / facts)] of each fact's value, and never quite nothing."""
    outward = graph.outdegrees[cause.values]
    from_subject = ~is_backward(graph.inverse(cause.relations))
    inward = np.where(from_subject, outward, graph.degrees[cause.values] - outward)
    ratio = np.maximum(holders, 1) * (len(graph.edges.others) / 2) / np.maximum(inward, 1) ** 2
    return np.log(np.maximum(ratio, 1.1))


def _shortlist(graph: CaseGraph, facts: Cause, holders: Ints, causes: Ints, most: int) -> Ints:
    """The causes that share most of the rarer facts, and an evenly spaced sample of all."""
    rare = np.flatnonzero(holders > (facts.entity >= 0))
    rare = rare[np.argsort(holders[rare], kind="stable")[:_PROPOSING]]
    fact, sharing = graph.neighbours(facts.values[rare], graph.inverse(facts.relations[rare]), 2 * most)
    places = np.minimum(np.searchsorted(causes, sharing), len(causes) - 1)
    is_cause = causes[places] == sharing
    places, which = np.unique(places[is_cause], return_inverse=True)
    weight = np.bincount(which, np.log(graph.size / holders[rare] + 1)[fact[is_cause]])
    places = places[np.argsort(-weight, kind="stable")[: most * 3 // 4]]
    sample = most - len(places)
    return np.union1d(places, np.arange(sample) * len(causes) // sample)


def most_similar(found: CaseSimilarity, most: int) -> Ints:
    """Places in `found.causes`, the most similar first. Where nothing is similar, they are evenly spaced."""
    order = np.argsort(-found.similarity, kind="stable")
    alike = int(np.count_nonzero(found.similarity))
    return np.concatenate([order[: min(alike, most)], even_sample(order[alike:], max(most - alike, 0))])


@kernel
def _list_traits(graph: Adjacency, upward: Ints, instances: int, outdegrees: Ints, ids: Ints) -> Ints:
    """Fill `ids`. `upward` has the relations to a class: first the `instances` that only a thing itself may use."""
    starts = np.zeros(len(graph.starts), np.int64)
    members = new_id_set()
    for entity in range(len(starts) - 1):
        admit(members, entity)
        at = 0
        while at < id_set_size(members):  # breadth first; the set stops a cycle
            for relation in upward[instances if at else 0 :]:
                low, high = edges_along(graph, member(members, at), relation)
                for edge in range(low, min(high, low + _CLASSES + 1 - id_set_size(members))):
                    admit(members, wide(graph.others[edge]))
            at += 1
        stride, seen = outdegrees[entity] // _NEIGHBOURS + 1, 0
        low, high = edges_of(graph, entity)
        for edge in range(low, high):
            if not is_backward(graph.relations[edge]):
                if seen % stride == 0:
                    admit(members, wide(graph.others[edge]))
                seen += 1
        starts[entity + 1] = starts[entity] + id_set_size(members)
        for place in range(id_set_size(members)):
            ids[starts[entity] + place] = member(members, place)
        clear(members)
    return starts


@kernel
def _compare(
    graph: Adjacency, traits: EntityTraits, facts: Cause, importance: Floats, causes: Ints, scratch: Floats
) -> tuple[Floats, Bools]:
    """Σ over the relations of `facts` of the best importance × similarity of values; and which facts are shared."""
    similarity = np.zeros(len(causes))
    shared = np.zeros((len(causes), len(importance)), np.bool_)
    members = new_id_set()
    holding = np.zeros((_LOOSE * (1 + _CLASSES + _NEIGHBOURS), _LOOSE))  # each trait's weight in each loose value
    common = np.zeros(_LOOSE)
    compared_for, match = scratch[0], scratch[1]
    first = 0
    while first < len(importance):
        relation, end = facts.relations[first], first
        while end < len(importance) and facts.relations[end] == relation:
            end += 1
        loose = min(end - first, _LOOSE)
        for j in range(loose):
            value = facts.values[first + j]
            for trait in traits.ids[traits.starts[value] : traits.starts[value + 1]]:
                holding[admit(members, wide(trait)), j] = traits.weights[trait]
        for i in range(len(causes)):
            low, high = edges_along(graph, causes[i], relation)
            best = 0.0
            for edge in range(low, high, (high - low) // _COMPARED + 1):
                other = graph.others[edge]
                if compared_for[other] != end:
                    compared_for[other], match[other] = end, 0
                    for j in range(_LOOSE):
                        common[j] = 0
                    for at in range(traits.starts[other], traits.starts[other + 1]):
                        place = place_of(members, wide(traits.ids[at]))
                        if place >= 0:
                            for j in range(_LOOSE):
                                common[j] += holding[place, j]
                    for j in range(loose):
                        either = traits.totals[facts.values[first + j]] + traits.totals[other] - common[j]
                        if common[j] > 0:
                            match[other] = max(match[other], importance[first + j] * common[j] / either)
                best = max(best, match[other])
                for fact in range(first, end):
                    shared[i, fact] |= facts.values[fact] == other
            for fact in range(first, end if high > low else first):
                if high - low >= _COMPARED:
                    shared[i, fact] = find_edge(graph, causes[i], relation, facts.values[fact]) != ABSENT
                if shared[i, fact]:
                    best = max(best, importance[fact])
            similarity[i] += best
        for place in range(id_set_size(members)):
            for j in range(_LOOSE):
                holding[place, j] = 0
        clear(members)
        first = end
    return similarity, shared
