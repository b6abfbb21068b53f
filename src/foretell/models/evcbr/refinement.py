"""Refinement: a value gains if, supposing that the effect has it, paths lead back to the cause's own facts."""

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, wide
from foretell.data.rows import OPEN
from foretell.graph.adjacency import Adjacency
from foretell.graph.id_set import new_id_set
from foretell.graph.paths import STOP, Avoid, follow
from foretell.tasks.effects.graph import CaseGraph, Cause
from foretell.tasks.effects.paths import PathSearch, first_per_group, learn_paths
from foretell.tasks.effects.question import Refinement, RetrievedCases
from foretell.tasks.effects.similarity import CaseSimilarity

REFINED = 32
"""How many of each property's best values are refined. The others stay behind them."""

_RELATIONS = 12  # of the cause, the most important
_RULES = 4  # the best, from one property back to one of those relations
_EDGES = 128


def refine(
    graph: CaseGraph,
    found: CaseSimilarity,
    cases: RetrievedCases,
    properties: Ints,
    ids: Ints,
    search: PathSearch,
    seed: int,
) -> tuple[Floats, Refinement]:
    """For the values `ids` [P, C], the max plus the mean over the cause's facts of how well each leads back."""
    facts = found.facts
    relations, first = np.unique(facts.relations, return_index=True)
    relations = relations[np.argsort(-found.importance[first], kind="stable")[:_RELATIONS]]
    facts = facts.only(np.isin(facts.relations, relations))
    rules = learn_paths(
        graph, cases.effects, cases.causes, relations, properties, search._replace(best=search.kept), seed
    )
    rules = rules.take(np.flatnonzero(rules.steps[:, 0] != STOP))
    by_relation = np.argsort(properties)
    start = by_relation[np.searchsorted(properties, rules.steps[:, 0], sorter=by_relation)]
    group = rules.property * len(properties) + start
    kept = first_per_group(group, np.lexsort((-rules.score, group)), _RULES)
    rules, start = rules.take(kept), start[kept]

    shares = _lead_back(graph.edges, facts, rules.steps, relations[rules.property], ids[start])
    rule, column, fact = np.nonzero(shares)
    share = shares[rule, column, fact]
    support = np.zeros((*ids.shape, max(len(facts.values), 1)))
    np.add.at(support, (start[rule], column, fact), rules.score[rule] * share)
    support /= np.maximum(support.max(axis=1, keepdims=True), 1e-300)
    refinement = Refinement(relations, rules, rule, ids[start[rule], column], facts.values[fact], share)
    return support.max(axis=2) + support.mean(axis=2), refinement


@kernel
def _lead_back(graph: Adjacency, cause: Cause, steps: Ints, relations: Ints, values: Ints) -> Floats:
    """[rules, values, facts]: the share of the walks from a value, after a rule's first step, that end at a fact."""
    shares = np.zeros((len(steps), values.shape[1], len(cause.values)), np.float32)
    members = new_id_set()
    avoid = Avoid(wide(cause.entity), wide(OPEN), wide(OPEN))
    for rule in range(len(steps)):
        for column in range(values.shape[1]):
            if values[rule, column] < 0:
                continue
            ends, walks = follow(graph, wide(values[rule, column]), steps[rule, 1:], avoid, wide(_EDGES), members)
            total = 0.0
            for count in walks:
                total += count
            for fact in range(len(cause.values)):
                if cause.relations[fact] == relations[rule]:
                    for i in range(len(ends)):
                        if ends[i] == cause.values[fact]:
                            shares[rule, column, fact] = walks[i] / total
    return shares
