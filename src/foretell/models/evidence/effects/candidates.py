"""Candidates for each property of an effect, with the votes of similar entities, paths and frequencies for them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.graph.paths import STOP
from foretell.graph.ranking import PADDING
from foretell.models.evidence.effects.voters import GROUPS, KEY_FACTS, select_voters
from foretell.tasks.effects.graph import CaseGraph, even_sample, sample_spans
from foretell.tasks.effects.paths import PathEnds, PathRules, PathSearch, follow_paths, learn_paths
from foretell.tasks.effects.question import EffectQuery, RetrievedCases
from foretell.tasks.effects.reuse import with_reuse
from foretell.tasks.effects.votes import ValueVotes, check_types, count_votes

PATHS = {
    "path_walks": "Σ score × walks, which is EvCBR's base score",
    "path_shares": "Σ score × the share of the path's walks that end here",
    "path_roots": "halfway between those two",
    "path_any": "Σ score of the paths that get here at all",
    "path_best": "Σ score³, in which the best path prevails",
    "path_direct": "Σ score of the paths of one step or none",
}
OTHERS = {
    "own_value": "the cause has this value under the same property",
    "own_neighbour": "how many facts link the cause to it",
    "usual": "its share among the link's effects",
    "frequent": "its share among all entities",
}
COLUMNS = {name: place for place, name in enumerate((*PATHS, *OTHERS, *GROUPS))}
"""The columns of the votes. Those of the key facts follow."""

# The blend that picks the candidates, and that the head learns to correct: shares of a group's votes, and plain votes.
_SHARES = {
    "other_effects_alike": 1.0,
    "closest_cases": 0.5,
    "similar_cases": 0.5,
    "path_shares": 0.5,
    "neighbours_alike": 0.2,
    "peers": 0.2,
}
_PLAIN = {"own_value": 0.02, "usual": 0.3, "frequent": 0.05}

_WIDTH = len(COLUMNS) + KEY_FACTS
_VALUES = 64  # of one voter under one property
_NEIGHBOURS = 128
_USUAL = 96  # values of a property among all effects of the link
_FREQUENT = 47  # and among all entities
_SEARCH = PathSearch(cases=10, values=2, each=16, kept=16, best=8, edges=64)
_PATH_CASES = 200  # among which the search takes the first that have a property
_EDGES = 512  # of a step from the cause


class ValueEvidence(NamedTuple):
    """For P properties and C candidates, best first."""

    ids: Ints
    """[P, C], with PADDING."""
    sums: Floats
    """[P, C, W]: the votes under each of COLUMNS, and then under each key fact."""
    totals: Floats
    """[P, W]: the weight of the voters that have the property at all."""
    blend: Floats
    """[P, C]: a first guess at each chance."""
    counts: Ints
    """[P, C]: how many entities have the value."""
    cases: RetrievedCases
    rules: PathRules
    reached: PathEnds


def gather(graph: CaseGraph, question: EffectQuery, candidates: int, seed: int) -> ValueEvidence:
    """The best `candidates` values of each property by the blend, with their votes."""
    cause, properties = question.cause, question.properties
    cases, members, weights = select_voters(graph, question)
    member_weights = np.pad(weights, ((0, 0), (_WIDTH - weights.shape[1], 0)))
    lows, lengths = graph.runs(members, properties[:, None])
    totals = (lengths > 0).astype(np.float32) @ member_weights
    pair, edges = sample_spans(lows.ravel(), lengths.ravel(), _VALUES)
    place, member = np.divmod(pair, max(len(members), 1))
    member_votes = ValueVotes(place, graph.edges.others[edges], member, np.ones(len(pair), np.float32))

    # Cases of the cause itself show best which paths hold for it, but a few are enough.
    few = (cases.causes != cause.entity) | (np.arange(len(cases.causes)) < _SEARCH.cases // 2)
    cases = cases.take(np.flatnonzero(few)[:_PATH_CASES])
    rules = learn_paths(graph, cases.causes, cases.effects, properties, cause.relations, _SEARCH, seed)
    reached = follow_paths(graph, cause, rules.steps, _EDGES)
    rules, reached = with_reuse(graph, cases.take(slice(_SEARCH.cases)), properties, rules, reached)
    path_votes, path_weights = _path_votes(rules, reached)
    totals[:, COLUMNS["path_shares"]] = np.bincount(rules.property, rules.score, len(properties))

    parts = (_other_votes(graph, question), member_votes, path_votes)
    voters = (np.eye(_WIDTH, dtype=np.float32), member_weights, path_weights)
    firsts = np.cumsum([0, *map(len, voters)])
    numbered = (part._replace(voter=part.voter + first) for part, first in zip(parts, firsts, strict=False))
    votes = ValueVotes._make(np.concatenate(column) for column in zip(*numbered, strict=True))
    mix = np.zeros_like(totals)
    for name, weight in _SHARES.items():
        mix[:, COLUMNS[name]] = weight / (totals[:, COLUMNS[name]] + 0.5)
    for name, weight in _PLAIN.items():
        mix[:, COLUMNS[name]] = weight
    ids, sums = count_votes(votes, np.concatenate(voters), mix, candidates)
    fits, counts = check_types(graph, cause, properties, ids)
    blend = np.where(fits, np.vecdot(sums, mix[:, None]) + 1e-4, 0)
    blend /= np.maximum(blend.sum(axis=1, keepdims=True), 1e-9)
    return ValueEvidence(np.where(fits, ids, PADDING), sums, totals, blend, counts, cases, rules, reached)


def _path_votes(rules: PathRules, reached: PathEnds) -> tuple[ValueVotes, Floats]:
    """Each rule votes twice: once for each walk, and once for each value that it reaches at all."""
    score, walks = rules.score, np.maximum(np.bincount(reached.rule, reached.walks, len(rules.score)), 1)
    by_walk = {"path_walks": score, "path_shares": score / walks, "path_roots": score / walks**0.5}
    by_value = {"path_any": score, "path_best": score**3, "path_direct": score * (rules.steps[:, 1] == STOP)}
    weights = np.zeros((2, len(walks), _WIDTH), np.float32)
    for kind, columns in enumerate((by_walk, by_value)):
        for name, weight in columns.items():
            weights[kind, :, COLUMNS[name]] = weight
    voters = np.concatenate([reached.rule, reached.rule + len(walks)])
    amounts = np.concatenate([reached.walks, np.ones(len(reached.walks))])
    votes = ValueVotes(np.tile(rules.property[reached.rule], 2), np.tile(reached.value, 2), voters, amounts)
    return votes, weights.reshape(-1, _WIDTH)


def _other_votes(graph: CaseGraph, question: EffectQuery) -> ValueVotes:
    """Frequencies and the cause's own facts. The voter is the column that they go to."""
    cause, link, properties = question.cause, question.link, question.properties
    usual = [graph.cached(("usual", link, p), partial(_usual, graph, link, p)) for p in properties.tolist()]
    values, columns, amounts = map(np.concatenate, zip(*usual, strict=True))
    places = np.arange(len(properties))
    own_place, own = np.nonzero(properties[:, None] == cause.relations)
    neighbours = even_sample(cause.values, _NEIGHBOURS)
    counts = [len(own), len(neighbours) * len(places)]
    return ValueVotes(
        np.concatenate([places.repeat([len(ids) for ids, _, _ in usual]), own_place, places.repeat(len(neighbours))]),
        np.concatenate([values, cause.values[own], np.tile(neighbours, len(places))]),
        np.concatenate([columns, np.repeat([COLUMNS["own_value"], COLUMNS["own_neighbour"]], counts)]),
        np.concatenate([amounts, np.ones(sum(counts))]),
    )


def _usual(graph: CaseGraph, link: tuple[int, ...], relation: int) -> tuple[Ints, Ints, Floats]:
    """Values, columns and amounts: each value's share among the link's effects, and among everything."""
    usual, frequent = graph.values_of_effects(link, relation), graph.values(relation)
    shares = usual.counts[:_USUAL] / (usual.holders + 1), frequent.counts[:_FREQUENT] / (frequent.holders + 1)
    columns = np.repeat([COLUMNS["usual"], COLUMNS["frequent"]], [len(share) for share in shares])
    return np.concatenate([usual.ids[:_USUAL], frequent.ids[:_FREQUENT]]), columns, np.concatenate(shares)
