"""Training data for the heads: facts that are held out of a copy of the graph, and of all that is learned from it.

An embedding remembers the facts that it was trained on, so leaving a fact out of the walks alone would teach the
head to trust the embedding far too much. Each fold therefore has an embedding and rules of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, among
from foretell.base.errors import Unsupported
from foretell.data.rows import Rows
from foretell.graph.adjacency import Adjacency, adjacency, adjacency_of
from foretell.graph.triples import first_rows, pair_keys, triple_keys
from foretell.models.evidence.facts.embedding import Embedding, Trainer, regions
from foretell.models.evidence.facts.mining import mine_rules
from foretell.models.evidence.facts.rules import FactRules
from foretell.models.evidence.facts.statistics import FactStatistics, count_roles, fit_traits, slots_of
from foretell.tasks.fitting import FitJob

_SHARE = 0.1  # of the facts, in each fold
_ENOUGH = 4000  # facts held out. A graph whose fold has fewer gets more folds
_FEWEST = 3  # pairs of entities
_SIZE = 128
_EDGE_VISITS = 3_300_000  # for each embedding
_PASSES = (2, 14)
_VECTOR_DROPOUT = 0.03  # of a fold's entities lose their vectors, as those that come after the fit have none
_LEAST_LINKED = 5.0  # validation facts that would have to be linked, for their absence to mean something


class Fold(NamedTuple):
    """A graph without the facts `held`, and what was learned from it."""

    graph: Adjacency
    statistics: FactStatistics
    held: Rows


def fit_folds(job: FitJob, most: int) -> tuple[list[Fold], FactStatistics]:
    """Folds that hold out up to `most` facts in all, and the statistics of the whole graph."""
    history, rng = job.history, np.random.default_rng(job.seed)
    whole = adjacency(history)
    facts = history.rows.take(first_rows(history.rows, history.layout.undirected))
    pairs, pair = np.unique(pair_keys(facts, undirected=True), return_inverse=True)
    if len(pairs) < _FEWEST:
        raise Unsupported(f"Learning from facts takes at least {_FEWEST} of them, between different pairs of names.")
    valid = facts.take(slice(0)) if job.validation is None else job.validation.true_rows
    valid = valid.take(~among(triple_keys(valid), triple_keys(facts)))
    hide_pairs = _hides_pairs(
        facts, np.bincount(pair)[pair] > 1, valid, among(pair_keys(valid, undirected=True), pairs)
    )
    chances = min(_SHARE, most / facts.size) * _relation_weights(facts, valid, history.relations)[facts.relation]
    groups = pair if hide_pairs else np.arange(facts.size)
    draws = rng.permutation(groups.max() + 1)[groups] / (groups.max() + 1)

    slots = slots_of(whole, history.relations)
    passes = int(np.clip(_EDGE_VISITS / len(whole.others), *_PASSES))
    count = min(math.ceil(min(_ENOUGH, most) / (_SHARE * facts.size)), round(1 / _SHARE))

    def learn(graph: Adjacency, rules: FactRules, embedding: Embedding) -> FactStatistics:
        roles, traits = count_roles(graph, slots), fit_traits(graph, history.relations)
        return FactStatistics(rules, roles, traits, embedding, regions(graph, job.seed), hide_pairs)

    folds = []
    for number in range(count):
        held = (draws - number / count) % 1 < chances
        if not held.any():
            continue
        graph = adjacency_of(facts.take(~np.isin(groups, groups[held])), whole.entities, history.inverse_bit)
        trainer = Trainer.start(whole.entities, history.relations, _SIZE, job.seed + number)
        rules = mine_rules(graph, history.relations, hide_pairs, job.seed)
        statistics = learn(graph, rules, trainer.run(graph, passes))
        statistics.embedding.entities[rng.random(whole.entities) < _VECTOR_DROPOUT] = 0
        folds.append(Fold(graph, statistics, facts.take(held)))

    if count > 1:  # a large graph's rules gain next to nothing from its last few facts
        rules = mine_rules(whole, history.relations, hide_pairs, job.seed)
    return folds, learn(whole, rules, trainer.run(whole, (passes + 1) // 2))


def _hides_pairs(facts: Rows, linked: Bools, valid: Rows, valid_linked: Bools) -> bool:
    """Whether another fact joins the ends of a validation fact far less often than those of the graph's own."""
    size = int(max(facts.relation.max(), valid.relation.max(initial=0))) + 1
    rates = np.bincount(facts.relation, linked, size) / np.maximum(np.bincount(facts.relation, minlength=size), 1)
    expected = rates[valid.relation].sum()
    return bool(expected > _LEAST_LINKED and valid_linked.sum() < expected / 5)


def _relation_weights(facts: Rows, valid: Rows, relations: int) -> Floats:
    """How much more often than its share of the graph to hold out each relation, as the validation facts suggest."""
    own = np.bincount(facts.relation, minlength=relations) / facts.size
    asked = (np.bincount(valid.relation, minlength=relations) + 100 * own) / (valid.size + 100)
    return np.minimum(0.15 + 0.85 * asked / np.maximum(own, 1e-12), 2.0)
