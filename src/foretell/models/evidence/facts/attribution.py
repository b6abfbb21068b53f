"""Why a fact is believed or doubted.

Each kind of evidence is either the fact's own or that of a typical false fact. The checker scores every such
mixture, and the kinds share the difference in log-odds by their Shapley values.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows
from foretell.graph.adjacency import ABSENT, Adjacency, edges_along
from foretell.graph.directed import inverse, is_backward, relation_id
from foretell.graph.id_set import new_id_set
from foretell.graph.paths import STOP, Avoid, paths_between
from foretell.learning.head import Inputs
from foretell.learning.odds import logit
from foretell.learning.shapley import shapley_values, subsets_of
from foretell.models.evidence.facts.checker import FactChecker, describe
from foretell.models.evidence.facts.features import CHECK_FEATURES
from foretell.models.evidence.facts.gathering import FactQueries, GraphView, edges_to_hide
from foretell.models.evidence.facts.rules import MOST_STEPS, new_walks, walk
from foretell.models.evidence.facts.statistics import FactStatistics
from foretell.tasks.explain import Attribution, EventPath, Reason
from foretell.tasks.schema import Agreement

_KINDS = ("rules", "nearness", "peers", "traits", "embedding", "popularity", "roles")
_PATHS = 10
_PATHS_OF_A_RULE = 3
_LEAST_SHOWN = 0.25  # a rule with less than this share of the best one's confidence is not shown
_CITED = 3  # paths that are no rule's, and facts behind popularity
_SEARCH = 1024

Values = dict[str, tuple[str, float]]


class _Path(NamedTuple):
    """A path from the subject to the object."""

    events: tuple[int, ...]
    steps: tuple[int, ...]
    rate: float


def explain_fact(
    checker: FactChecker, views: list[GraphView], statistics: FactStatistics, fact: Rows, agreement: Agreement
) -> Attribution:
    """The reasons, facts and paths behind the probability that `check` gives to one fact."""
    graph = views[0].graph
    inputs = describe(views, statistics, fact, checker.labelled)
    weights, probability = _weights(checker, inputs, fact)
    sides = [tuple(int(column[0]) for column in side[:3]) for side in FactQueries.both(fact, graph.inverse_bit)]
    subject, relation, other = sides[0]
    avoid = edges_to_hide(graph, statistics.hide_pairs, subject, relation, other)
    ruled = _rule_paths(graph, statistics, sides)
    near = _shortest_paths(graph, subject, other, avoid)
    low, high = edges_along(graph, other, inverse(relation, graph.inverse_bit))
    first, last = edges_along(graph, subject, relation)
    holders = [int(graph.events[edge]) for edge in range(low, high)[: _CITED + 1] if graph.others[edge] != subject]

    known = avoid.entity >= 0
    words: dict[str, tuple[str, Values]] = {
        "rules": _rule_words(ruled, weights["rules"]),
        "nearness": _nearness_words(near),
        "popularity": (
            "In other facts of {relation}, {object} is the object {holders} and {subject} is the subject {answers}.",
            {"holders": ("times", high - low - known), "answers": ("times", last - first - known)},
        ),
        **{kind: (_FOR_AND_AGAINST[kind][weights[kind] < 0], {}) for kind in _FOR_AND_AGAINST if kind in weights},
    }
    reasons = [Reason(kind, words[kind][0], weight, words[kind][1]) for kind, weight in weights.items()]
    for words_against, log_factor in zip(_AGAINST_THE_SCHEMA, agreement, strict=True):
        if log_factor[0] < 0:
            before, probability = probability, probability * float(np.exp(log_factor[0]))
            reasons.append(
                Reason("schema", words_against, float(np.diff(logit(np.array([before, probability])))[0]), {})
            )
    if known:
        reasons.append(Reason("known", "The graph has this fact, which is not counted as evidence for it.", 0.0, {}))

    shown = {found.events for found in ruled}
    paths = [
        *_shared(ruled, [found.rate**2 for found in ruled], weights["rules"]),
        *_shared([found for found in near if found.events not in shown], [1.0] * len(near), weights["nearness"]),
    ]
    credit = defaultdict[int, float](float)
    for path in paths:
        for event in path.events:
            credit[event] += path.weight / len(path.events)
    for event in holders[:_CITED]:
        credit[event] += max(weights["popularity"], 0) / (high - low - known)
    return Attribution(probability, reasons, np.array(list(credit), np.int64), np.array(list(credit.values())), paths)


_AGAINST_THE_SCHEMA = (
    "{subject} is no subject of {relation} elsewhere, and is unlike those that are.",
    "{object} is no object of {relation} elsewhere, and is unlike those that are.",
    "The graph has this fact the other way round, and {relation} seldom holds both ways.",
    "{relation} seldom or never joins an entity to itself.",
    "{subject} or {object} has another fact of {relation}, and a second one is rare.",
)

_FOR_AND_AGAINST = {
    "peers": (
        "Entities close to {subject} or {object} have facts like this one.",
        "Entities close to {subject} or {object} seldom have facts like this one.",
    ),
    "traits": (
        "What else is known of {subject} and {object} often goes with facts like this one.",
        "What else is known of {subject} and {object} seldom goes with facts like this one.",
    ),
    "embedding": (
        "The fact fits the pattern of the whole graph, as its vectors sum it up.",
        "The fact does not fit the pattern of the whole graph, as its vectors sum it up.",
    ),
    "roles": (
        "The other relations of {subject} and {object} are those that go with {relation}.",
        "The other relations of {subject} and {object} do not suggest {relation}.",
    ),
}


def _weights(checker: FactChecker, inputs: Inputs, fact: Rows) -> tuple[dict[str, float], float]:
    """Each kind's Shapley value in log-odds, and the fact's probability."""
    row = inputs.features[0, 0].view(CHECK_FEATURES.record)[0]
    has_trait = row["object_is_trait"][0] or row["object_is_inverse_trait"][0]
    absent = {"embedding": row["object_no_vector"][0], "traits": not has_trait}
    kinds = [kind for kind in _KINDS if not absent.get(kind)]
    subsets = subsets_of(len(kinds))
    # The blend is made of the kinds, so it moves with them. What describes the query stays as it is.
    own = {"blend": subsets.mean(axis=1), **dict(zip(kinds, subsets.T, strict=True))}
    share = np.stack([own.get(kind, np.ones(len(subsets))) for kind in CHECK_FEATURES.kinds], axis=1)
    features = (share * inputs.features[0] + (1 - share) * checker.usual).astype(np.float32)
    tokens = inputs.tokens * own["rules"].astype(np.uint16)[:, None, None]
    scores = checker.score(Inputs(features[:, None], tokens, inputs.contexts.repeat(len(subsets), axis=0)))
    chances: Floats = checker.calibration.verdicts(scores, fact.relation.repeat(len(subsets))).probability
    return dict(zip(kinds, shapley_values(logit(chances)).tolist(), strict=True)), float(chances[-1])


def _rule_paths(graph: Adjacency, statistics: FactStatistics, sides: list[tuple[int, ...]]) -> list[_Path]:
    """The paths that the rules took from either end to the other, with the most confident first."""
    rules, walks = statistics.rules, new_walks()
    best: dict[tuple[int, ...], _Path] = {}
    for back, (given, relation, target) in enumerate(sides):
        avoid = edges_to_hide(graph, statistics.hide_pairs, given, relation, target)
        for rule in range(*walk(graph, rules, given, relation, avoid, MOST_STEPS, walks)):
            begin, end = walks.spans[rules.prefixes[rule, -1]]
            steps = rules.steps[rule][rules.steps[rule] != STOP]
            for at in begin + np.flatnonzero(walks.entities[begin:end] == target)[:_PATHS_OF_A_RULE]:
                events = tuple(_events_back_from(graph, walks.edges, walks.parents, at))[:: 1 if back else -1]
                found = _Path(
                    events,
                    tuple(inverse(steps[::-1], graph.inverse_bit) if back else steps),
                    float(rules.confidence[rule]),
                )
                best[events] = max(found, best.get(events, found), key=lambda path: path.rate)
    ordered = sorted(best.values(), key=lambda path: -path.rate)[:_PATHS]
    return [path for path in ordered if path.rate > _LEAST_SHOWN * ordered[0].rate]


def _events_back_from(graph: Adjacency, edges: Ints, parents: Ints, at: int) -> Iterator[int]:
    while at:
        yield int(graph.events[edges[at]])
        at = parents[at]


def _shortest_paths(graph: Adjacency, subject: int, other: int, avoid: Avoid) -> list[_Path]:
    """Of the shortest paths, those through the least connected entities, which say the most."""
    paths = paths_between(graph, subject, other, avoid, _SEARCH, -1, new_id_set())
    ends = graph.others[np.maximum(paths, 0)]
    degrees = np.where(paths == ABSENT, 1.0, graph.stops[ends] - graph.starts[ends]).prod(axis=1)
    chosen = [path[path != ABSENT] for path in paths[np.lexsort((degrees, (paths != ABSENT).sum(axis=1)))[:_CITED]]]
    chosen = [edges for edges in chosen if len(edges) == len(chosen[0])]
    return [_Path(tuple(graph.events[edges].tolist()), tuple(graph.relations[edges]), np.nan) for edges in chosen]


def _shared(paths: list[_Path], strengths: list[float], weight: float) -> list[EventPath]:
    """A weak path is still no evidence against a fact, so paths share only a positive weight."""
    each = max(weight, 0) / (sum(strengths) or 1)
    return [
        EventPath(path.events, each * strength, path.rate) for path, strength in zip(paths, strengths, strict=False)
    ]


def _rule_words(paths: list[_Path], weight: float) -> tuple[str, Values]:
    if not paths:
        return "No rule for {relation} leads from {subject} to {object}.", {}
    _, steps, rate = paths[0]
    chain = ", then ".join(f"{{step{i}}}" + " (backwards)" * int(is_backward(step)) for i, step in enumerate(steps))
    values: Values = {f"step{i}": ("relation", relation_id(step)) for i, step in enumerate(steps)}
    words = f"{{subject}} leads to {{object}} by {chain}. "
    words += (
        "Such a path goes with {relation} in " + ("only " if weight < 0 and rate < 0.5 else "") + "{share} of cases."
    )
    return words, values | {"share": ("share", rate)}


def _nearness_words(paths: list[_Path]) -> tuple[str, Values]:
    if not paths:
        return "No short path was found between {subject} and {object}.", {}
    if len(paths[0].events) == 1:
        return "Another fact joins {subject} and {object}.", {}
    return "{subject} and {object} are {steps} steps apart.", {"steps": ("count", len(paths[0].events))}
