"""Similarity, path scores, walks, votes and refinement, each against a slow and plain reference."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from foretell.data.rows import TIMELESS, Rows
from foretell.graph.adjacency import adjacency_of
from foretell.models.evcbr.refinement import refine
from foretell.tasks.effects.graph import CaseGraph, Cause
from foretell.tasks.effects.meanings import SpecialRelations
from foretell.tasks.effects.paths import PathSearch, example_walk, follow_paths, learn_paths
from foretell.tasks.effects.question import RetrievedCases
from foretell.tasks.effects.reuse import with_reuse
from foretell.tasks.effects.similarity import compare_causes
from foretell.tasks.effects.votes import ValueVotes, count_votes

ENTITIES, RELATIONS = 30, 5
LINK, INSTANCE, SUBCLASS = 0, 2, 4
PROPERTIES = np.array([8, 6], np.int32)
EVERYTHING = PathSearch(cases=100, values=100, each=10_000, kept=10_000, best=10_000, edges=1024)


class Plain:
    """A random graph, with cycles among its classes, as Python sets."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        triples = rng.integers(0, [ENTITIES, RELATIONS, ENTITIES], (110, 3)).astype(np.int32)
        self.next = defaultdict(set)
        for subject, relation, other in triples.tolist():
            self.next[subject, 2 * relation].add(other)
            self.next[other, 2 * relation + 1].add(subject)
        edges = adjacency_of(Rows(*triples.T, np.full(len(triples), TIMELESS)), ENTITIES, 1)
        self.graph = CaseGraph(edges, SpecialRelations((LINK,), (INSTANCE,), (SUBCLASS,), {}, {}), RELATIONS)
        links = self.graph.links((LINK,))
        causes = np.repeat(links.causes, np.diff(links.starts))
        self.cases = RetrievedCases(causes, links.effects, rng.random(len(causes)))
        self.cause = self.graph.cause(int(self.graph.outdegrees.argmax()))

    def walks(self, start, steps, avoid=None):
        ends = Counter([start] if start != avoid or steps[0] < 0 else [])
        for step in (step for step in steps if step >= 0):
            ends = Counter(far for near in ends.elements() for far in self.next[near, step] if far != avoid)
        return ends

    def traits(self, entity):
        classes = self.next[entity, INSTANCE] | self.next[entity, SUBCLASS]
        for _ in range(ENTITIES):
            classes = classes.union(*(self.next[each, SUBCLASS] for each in classes))
        return classes.union([entity], *(self.next[entity, 2 * r] for r in range(RELATIONS)))


@pytest.fixture(params=range(3))
def plain(request):
    return Plain(request.param)


def test_similarity_is_the_best_weighted_jaccard_index_under_each_relation(plain):
    traits = [plain.traits(entity) for entity in range(ENTITIES)]
    having = Counter(trait for each in traits for trait in each)

    def weight(some):
        return sum(math.log((plain.graph.size + 1) / having[trait]) for trait in some)

    cause = plain.cause.only(plain.cause.relations % 2 == 0)
    found = compare_causes(plain.graph, cause, (LINK,), 1000)
    facts = list(zip(found.facts.relations.tolist(), found.facts.values.tolist(), found.importance, strict=True))

    def similarity(past):
        best = Counter()
        for relation, value, importance in facts:
            for other in plain.next[past, relation]:
                jaccard = weight(traits[value] & traits[other]) / weight(traits[value] | traits[other])
                best[relation] = max(best[relation], importance * jaccard)
        return best.total()

    pasts = plain.graph.links((LINK,)).causes[found.causes].tolist()
    assert cause.entity not in pasts
    assert 0 < found.similarity.max() < 1
    np.testing.assert_allclose(found.similarity, [similarity(p) / similarity(cause.entity) for p in pasts], atol=1e-6)
    assert found.shared.tolist() == [[value in plain.next[p, relation] for relation, value, _ in facts] for p in pasts]


def test_every_path_is_scored_on_all_cases_without_passing_through_the_effect(plain):
    causes, effects, _ = plain.cases
    rules = learn_paths(plain.graph, causes, effects, PROPERTIES, np.array([2, 6, 8]), EVERYTHING, 0)
    assert len(rules.score) > 10
    assert set(rules.steps[:, 0].tolist()) <= {-1, 2, 6, 8}
    for place, steps, hits, walks, score in zip(*(column.tolist() for column in rules), strict=True):
        right = total = 0
        for cause, effect in zip(causes.tolist(), effects.tolist(), strict=True):
            if true := plain.next[effect, PROPERTIES[place]]:
                ends = plain.walks(cause, steps, effect)
                right, total = right + sum(ends[value] for value in true), total + ends.total()
        assert (hits, walks, score) == pytest.approx((right, total, right / (total + 5)))


def test_a_described_cause_reaches_what_the_same_known_cause_does(plain):
    steps = np.array([[a, b, c] for a, b, c in itertools.product(range(10), range(-1, 10), (-1, 3)) if b >= 0 or c < 0])
    described = Cause.described(list(zip(plain.cause.relations.tolist(), plain.cause.values.tolist(), strict=True)))
    reached = follow_paths(plain.graph, described, steps.astype(np.int32), 1024)
    expected = {
        (rule, end): walks
        for rule, row in enumerate(steps)
        for end, walks in plain.walks(plain.cause.entity, row).items()
    }
    assert {(rule, end): walks for rule, end, walks in zip(*reached, strict=True)} == expected
    for rule, end in list(expected)[::20]:
        relations = [step for step in steps[rule].tolist() if step >= 0]
        walk = [plain.cause.entity, *example_walk(plain.graph, described, relations, end, -2)]
        assert walk[-1] == end
        assert all(far in plain.next[near, step] for near, step, far in zip(walk, relations, walk[1:], strict=False))


def test_the_path_through_the_cases_never_predicts_a_case_from_itself(plain):
    causes, effects, similarity = plain.cases
    none = learn_paths(plain.graph, causes[:0], effects[:0], PROPERTIES, PROPERTIES, EVERYTHING, 0)
    rules, _ = with_reuse(
        plain.graph, plain.cases, PROPERTIES, none, follow_paths(plain.graph, plain.cause, none.steps, 8)
    )
    for place, relation in enumerate(PROPERTIES):
        known = [(plain.next[e, relation], w) for e, w in zip(effects, similarity / similarity.max(), strict=True)]
        pairs = list(itertools.permutations([case for case in known if case[0]], 2))
        assert rules.hits[place] == pytest.approx(
            sum(w * len(true & given) for (true, _), (given, w) in pairs), rel=0.01
        )
        assert rules.walks[place] == pytest.approx(sum(w * len(given) for _, (given, w) in pairs), rel=0.01)


def test_refinement_is_the_max_plus_the_mean_of_the_support_for_each_fact(plain):
    cause = plain.cause.only(plain.cause.relations % 2 == 0)
    found = compare_causes(plain.graph, cause, (LINK,), 1000)
    ids = np.tile(np.arange(ENTITIES, dtype=np.int32), (2, 1))
    gain, back = refine(plain.graph, found, plain.cases, PROPERTIES, ids, EVERYTHING, 0)
    support = np.zeros((2, ENTITIES, len(cause.values)))
    for place, steps, score in zip(back.rules.property, back.rules.steps, back.rules.score, strict=True):
        for value, fact in itertools.product(range(ENTITIES), np.flatnonzero(cause.relations == back.relations[place])):
            ends = plain.walks(value, steps[1:], cause.entity)
            support[PROPERTIES.tolist().index(steps[0]), value, fact] += (
                score * ends[cause.values[fact]] / (ends.total() or 1)
            )
    support /= np.maximum(support.max(axis=1, keepdims=True), 1e-12)
    assert gain.max() > 1
    np.testing.assert_allclose(gain, support.max(axis=2) + support.mean(axis=2), atol=1e-5)


def test_votes_add_up_and_the_best_values_come_first():
    rng = np.random.default_rng(0)
    votes = ValueVotes(rng.choice([0, 2], 300), rng.integers(0, 20, 300), rng.integers(0, 7, 300), rng.random(300))
    weights, blend = rng.random((7, 3)), rng.random((3, 3))
    ids, sums = count_votes(votes, weights, blend, 5)
    expected = np.zeros((3, 20, 3))
    for place, value, voter, amount in zip(*votes, strict=True):
        expected[place, value] += amount * weights[voter]
    assert (ids[1] == -1).all()
    for place in (0, 2):
        assert ids[place].tolist() == np.argsort(-expected[place] @ blend[place])[:5].tolist()
        np.testing.assert_allclose(sums[place], expected[place, ids[place]], rtol=1e-5)
