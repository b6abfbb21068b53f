"""Adding up the support for each value of each property, and keeping the values that fit its type."""

from functools import partial
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, paired
from foretell.base.kernels import kernel, wide
from foretell.graph.id_set import CAPACITY, admit, clear, id_set_size, member, new_id_set, place_of
from foretell.graph.ranking import PADDING, Ranking
from foretell.tasks.effects.graph import CaseGraph, Cause, even_sample
from foretell.tasks.effects.question import EffectQuery

_TYPICAL = 512  # values of a property show what its type is
_CLASS_SHARE = 0.1  # of the values that have a class must have one for it to belong to the type
_RELATION_SHARE = 0.25  # of the values must, on average, have each relation that a value without classes has


class ValueVotes(NamedTuple):
    """Each vote adds `amount` times a voter's row of weights to one value of one property."""

    property: Ints
    value: Ints
    voter: Ints
    amount: Floats


class ValueType(NamedTuple):
    """What the values of a property are like."""

    relation_shares: Floats
    """For each directed relation, the share of the values that have it."""
    classes: Ints
    """Their usual classes. It is empty unless most values have a class."""


class ValuePrior(NamedTuple):
    """The chances of a property's values when nothing is known about the cause."""

    ids: Ints
    """Sorted."""
    shares: Floats
    order: Ints
    """The places of the values, the likeliest first."""


def count_votes(votes: ValueVotes, weights: Floats, blend: Floats, most: int) -> tuple[Ints, Floats]:
    """For each property, the `most` values with the highest sums·blend, best first, and their sums.

    `weights` is [voters, W] and `blend` [P, W]. Returns ids [P, most], with PADDING, and sums [P, most, W].
    Once a property has 4,096 values, later votes bring in no new ones.
    """
    order = np.argsort(votes.property.astype(np.int16), kind="stable")
    bounds = np.concatenate([[0], np.cumsum(np.bincount(votes.property, minlength=len(blend)))])
    ordered = votes.value[order].astype(np.int32), votes.voter[order].astype(np.int32), votes.amount[order]
    room = int(np.minimum(np.diff(bounds), CAPACITY).sum())
    ids, sums = np.full(room + 1, PADDING, np.int32), np.zeros((room + 1, weights.shape[1]), np.float32)
    ends = _add_up(bounds, *ordered[:2], ordered[2].astype(np.float32), weights.astype(np.float32), ids, sums)
    chosen = np.full((len(blend), most), room)
    for place, (low, high) in enumerate(zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True)):
        best = np.argsort(np.vecdot(sums[low:high], -blend[place].astype(np.float32)), kind="stable")[:most]
        chosen[place, : len(best)] = low + best
    return ids[chosen], sums[chosen]


def check_types(graph: CaseGraph, cause: Cause, properties: Ints, ids: Ints) -> tuple[Bools, Ints]:
    """Which of `ids` [P, C] fit their property's type, and how many entities have each as a value already.

    A value fits if something has it under that property. Otherwise it needs a class that the property's values
    usually have or, where classes are lacking, the kind of relations that they have.
    """
    counts = graph.runs(ids, graph.inverse(properties[:, None]))[1]
    fits = counts > 0
    place, column = np.nonzero(~fits & (ids >= 0))
    if not len(place):
        return fits, counts
    values = ids[place, column]
    types = [graph.cached(("type", p), partial(_type_of, graph, p)) for p in properties.tolist()]
    which, relations = graph.relations_of(values)
    shares = np.stack([each.relation_shares for each in types])[place[which], relations]
    alike = np.bincount(which, shares, len(values)) > _RELATION_SHARE * np.bincount(which, minlength=len(values))
    if cause.entity < 0:  # a described event's facts are not in the graph
        own = paired(cause.relations, cause.values)
        alike |= np.isin(paired(properties[place], values), own)
    if any(len(each.classes) for each in types):
        which, classes = _classes(graph, values)
        usual = np.concatenate([paired(p, each.classes) for p, each in enumerate(types)])
        judged = np.array([len(each.classes) > 0 for each in types])[place[which]]
        alike[which[judged]] = False
        alike[which[np.isin(paired(place[which], classes), usual)]] = True
    fits[place, column] = alike
    return fits, counts


def with_fallback(
    graph: CaseGraph, question: EffectQuery, ids: Ints, chances: Floats, k: int, below: bool = False
) -> Ranking:
    """`ids` [P, C] with their chances, and `k` more values, which share the chance that is left by frequency.

    With `below`, these stay under every listed value, and what they cannot take is given to no one.
    """
    listed = chances > 0
    more, shares = np.full((len(ids), k), PADDING, np.int32), np.zeros((len(ids), k))
    for place, relation in enumerate(question.properties.tolist()):
        prior = graph.cached(("prior", question.link, relation), partial(_prior, graph, question.link, relation))
        own = ids[place, listed[place]]
        found = np.searchsorted(prior.ids, own)
        taken = found[np.searchsorted(prior.ids, own, "right") > found]
        first = prior.order[: k + len(taken)]
        free = first[np.isin(first, taken, invert=True)][:k]
        share = max(1 - chances[place].sum(), 1e-12) * prior.shares[free] / (1 - prior.shares[taken].sum())
        if below and len(own) and len(free):
            share *= min(1, 0.99 * chances[place, listed[place]].min() / share[0])
        more[place, : len(free)], shares[place, : len(free)] = prior.ids[free], share
    with np.errstate(divide="ignore"):
        scores = np.log(np.hstack([chances, shares])).astype(np.float32)
    return Ranking(np.hstack([np.where(listed, ids, PADDING), more]), scores, np.full(len(ids), -np.inf, np.float32))


def _prior(graph: CaseGraph, link: tuple[int, ...], relation: int) -> ValuePrior:
    """Counts among the link's effects, and for each distinct value there, one more that is spread over all values."""
    everywhere, among_effects = graph.values(relation), graph.values_of_effects(link, relation)
    by_id = np.argsort(everywhere.ids)
    ids, counts = everywhere.ids[by_id], everywhere.counts[by_id]
    # Values seen once stand for those never seen (Good and Turing), which keep their part of the chance.
    novel = len(among_effects.ids) + 1
    shares = novel * counts / (counts.sum() + np.count_nonzero(counts == 1) + 1)
    shares[np.searchsorted(ids, among_effects.ids)] += among_effects.counts
    return ValuePrior(ids, shares / (novel + among_effects.counts.sum()), np.argsort(-shares, kind="stable"))


def _type_of(graph: CaseGraph, relation: int) -> ValueType:
    values = even_sample(graph.values(relation).ids, _TYPICAL)
    shares = np.bincount(graph.relations_of(values)[1], minlength=len(graph.directions)) / max(len(values), 1)
    which, classes = _classes(graph, values)
    typed = len(np.unique(which))
    classes, counts = np.unique(classes, return_counts=True)
    return ValueType(shares.astype(np.float32), classes[(counts >= _CLASS_SHARE * typed) & (2 * typed > len(values))])


def _classes(graph: CaseGraph, entities: Ints) -> tuple[Ints, Ints]:
    """Pairs of a place in `entities` and one of that entity's own classes."""
    instance = np.array(graph.meanings.instance, np.int32)
    places, classes = graph.neighbours(entities[:, None], instance, _TYPICAL)
    return places // max(len(instance), 1), classes


@kernel
def _add_up(
    bounds: Ints, values: Ints, voters: Ints, amounts: Floats, weights: Floats, ids: Ints, sums: Floats
) -> Ints:
    """Fill `ids` and `sums`, property by property. Returns where each property's rows begin."""
    ends = np.zeros(len(bounds), np.int64)
    members = new_id_set()
    for p in range(len(bounds) - 1):
        for vote in range(bounds[p], bounds[p + 1]):
            value = wide(values[vote])
            place = admit(members, value) if id_set_size(members) < CAPACITY else place_of(members, value)
            if place >= 0:
                row, voter, amount = ends[p] + place, voters[vote], amounts[vote]
                for j in range(weights.shape[1]):
                    sums[row, j] += amount * weights[voter, j]
        for place in range(id_set_size(members)):
            ids[ends[p] + place] = member(members, place)
        ends[p + 1] = ends[p] + id_set_size(members)
        clear(members)
    return ends
