"""Voters: known entities that the unseen effect should resemble, in groups. Each votes for its own values."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.tasks.effects.graph import CaseGraph, even_sample
from foretell.tasks.effects.question import EffectQuery, RetrievedCases
from foretell.tasks.effects.similarity import compare_causes

GROUPS = {
    "other_effects": "the cause's other effects",
    "other_effects_alike": "those, by how far they have the properties asked for",
    "other_effects_closest": "the same, more sharply",
    "closest_cases": "the effects of the few most similar causes",
    "similar_cases": "the effects of similar causes, by both kinds of likeness",
    "loose_cases": "the effects of loosely similar causes",
    "cases_alike": "the effects of any cause, by their properties",
    "cases": "the effects of all other causes that were looked at",
    "peers": "any entities, by their properties",
    "peers_closest": "the same, more sharply",
    "neighbours": "whatever the cause is linked to",
    "neighbours_alike": "those, by their properties",
}
KEY_FACTS = 12
"""How many of the cause's most informative facts have a group of their own: the effects of the causes that share it."""
KEY_FACT_PRIOR = 4.0
"""How many cases such a group needs to count for half."""
FEW_PROPERTIES = 4
"""Up to this many properties are a selection. A longer list is taken to describe the effect about in full."""

_COMPARED = 1024  # causes
_SIBLINGS = _NEIGHBOURS = 128
_PEERS = 64  # for each of the rarest properties that were asked for
_RAREST = 3
_EFFECTS = 3  # of each similar cause
_VOTES = 8000  # facts of similar causes' effects


class Voters(NamedTuple):
    """The M voters for one question."""

    cases: RetrievedCases
    """The cause's own, and then the others, the nearest first."""
    members: Ints
    """[M]: the cases' effects, and then peers and neighbours."""
    weights: Floats
    """[M, GROUPS + KEY_FACTS]: each member's weight in each group."""


def select_voters(graph: CaseGraph, question: EffectQuery) -> Voters:
    cases, nearness, shared = _cases(graph, question)
    parts = cases.effects, _peers(graph, question), even_sample(np.unique(question.cause.values), _NEIGHBOURS)
    members, count = np.concatenate(parts), len(nearness)
    alike = _property_match(graph, members, question.properties) if question.properties_given else np.ones(len(members))
    near, own, other, neighbour = np.zeros((4, len(members)))
    near[:count] = nearness / max(nearness.max(initial=0), 1e-9)
    own[:count] = cases.causes == question.cause.entity
    other[:count] = 1 - own[:count]
    neighbour[count + len(parts[1]) :] = 1
    groups = {
        "other_effects": own,
        "other_effects_alike": own * alike**0.5,
        "other_effects_closest": own * alike**2,
        "closest_cases": near**12,
        "similar_cases": near**4 * alike**0.5,
        "loose_cases": near**2,
        "cases_alike": (own + other) * alike**2,
        "cases": other,
        "peers": alike * question.properties_given,
        "peers_closest": alike**4 * question.properties_given,
        "neighbours": neighbour,
        "neighbours_alike": neighbour * alike,
    }
    weights = np.zeros((len(members), len(GROUPS) + KEY_FACTS), np.float32)
    weights[:, : len(GROUPS)] = np.stack([groups[name] for name in GROUPS], axis=1)
    weights[:count, len(GROUPS) :] = shared
    weights[weights < 1e-6] = 0  # subnormal numbers are very slow
    return Voters(cases, members, weights)


def _cases(graph: CaseGraph, question: EffectQuery) -> tuple[RetrievedCases, Floats, Bools]:
    """The cause's own cases and then the nearest others; how near each is; and the key facts that each shares."""
    cause, links = question.cause, graph.links(question.link)
    found = compare_causes(graph, cause, question.link, _COMPARED)
    rarity = np.log1p(graph.size / np.maximum(found.holders, 1))
    exact = found.shared @ rarity / max(rarity.sum(), 1e-9)
    # A cause with far more facts than this one shares some of them by chance.
    breadth = np.maximum(graph.degrees[links.causes[found.causes]] / max(len(cause.values), 1), 1)
    nearness = (exact + found.similarity) / breadth**0.25
    near = np.argsort(-nearness, kind="stable")
    which, effects = links.sample(found.causes[near], _EFFECTS)
    affordable = max(16, int(np.searchsorted(np.cumsum(graph.outdegrees[effects]), _VOTES)))
    near, effects = near[which[:affordable]], effects[:affordable]
    own = links.sample(links.place_of(cause.entity), _SIBLINGS)[1]

    shared = found.shared[near]
    sharing = shared.sum(axis=0)
    key_facts = np.argsort(-rarity * sharing / (sharing + KEY_FACT_PRIOR), kind="stable")[:KEY_FACTS]
    facts = np.zeros((len(own) + len(near), KEY_FACTS), bool)
    facts[len(own) :, : len(key_facts)] = shared[:, key_facts]
    cases = RetrievedCases(
        np.concatenate([np.full(len(own), cause.entity, np.int32), links.causes[found.causes[near]]]),
        np.concatenate([own, effects]),
        np.concatenate([np.ones(len(own)), found.similarity[near]]),
    )
    return cases, np.concatenate([np.zeros(len(own)), nearness[near]]), facts


def _peers(graph: CaseGraph, question: EffectQuery) -> Ints:
    """Some entities that have the rarest of the properties that the effect is said to have."""
    if not question.properties_given:
        return np.empty(0, np.int32)
    rarest = question.properties[np.argsort(graph.holders[question.properties], kind="stable")[:_RAREST]]
    return np.unique(np.concatenate([even_sample(graph.values(graph.inverse(p)).ids, _PEERS) for p in rarest.tolist()]))


def _property_match(graph: CaseGraph, members: Ints, properties: Ints) -> Floats:
    """How far each member has the properties asked for, the rare ones above all. The best member gets 1.

    Its other properties count against it only beside a long list: asking about two does not deny the rest.
    """
    rarity = np.log1p(graph.size / np.maximum(graph.holders, 1))
    common = rarity[properties] @ (graph.runs(members, properties[:, None])[1] > 0)
    alike = common**3
    if len(properties) > FEW_PROPERTIES:
        which, held = graph.properties_of(members)
        alike /= np.maximum(np.bincount(which, rarity[held], len(members)), common + 1e-9)
    return alike / max(alike.max(initial=0), 1e-9)
