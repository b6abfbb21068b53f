import numpy as np
import pytest
from scipy.special import expit

from foretell.data.rows import Rows
from foretell.metrics.probabilities import reliability
from foretell.tasks.check import FactCalibration
from foretell.tasks.claims import false_facts


def rows(triples):
    return Rows(*np.array(triples, np.int32).T.copy(), np.zeros(len(triples)))


def triples(rows):
    return list(zip(*(column.tolist() for column in rows[:3]), strict=True))


@pytest.mark.parametrize("undirected", [False, True])
def test_false_facts_are_false_and_have_one_other_end_of_the_right_kind(undirected):
    rng = np.random.default_rng(0)
    true = [(s + 100 * r, r, o + 100 * r + 10) for r, s, o in rng.integers(0, [3, 30, 30], (300, 3)).tolist()]
    graph = rows(true)
    false = triples(false_facts(graph, graph, graph, undirected, rng))
    assert len(false) == len(true)
    assert not set(false) & set(true)
    assert not undirected or not {fact[::-1] for fact in false} & set(true)
    subjects, objects = {fact[:2] for fact in true}, {fact[1:] for fact in true}
    for made, source in zip(false, true, strict=True):
        assert made[:2] in subjects
        assert made[1:] in objects
        assert sum(a != b for a, b in zip(made, source, strict=True)) == 1


def test_a_relation_with_one_fact_borrows_entities_and_a_full_graph_gives_nothing():
    graph = rows([(0, 0, 1), *((i, 1, i + 1) for i in range(2, 30))])
    rng = np.random.default_rng(0)
    assert false_facts(graph.take(slice(1)), graph, graph, False, rng).relation.tolist() == [0]
    full = rows([(0, 0, 2), (1, 0, 2)])
    assert false_facts(full, full, full, False, rng).size == 0


def test_a_judge_finds_each_relations_threshold_and_true_probabilities():
    rng = np.random.default_rng(0)
    relations = rng.integers(0, 3, 30_000)
    middle, slope = np.array([-3.0, 0.0, 2.0]), np.array([1.0, 3.0, 0.7])
    scores = middle[relations] + rng.normal(0, 2, len(relations))
    labels = rng.random(len(scores)) < expit(slope[relations] * (scores - middle[relations]))
    calibration = FactCalibration.fit(1000 * scores[:10_000], relations[:10_000], labels[:10_000])
    np.testing.assert_allclose(calibration.thresholds[:3] / 1000, middle, atol=0.35)
    probability, plausible = calibration.verdicts(1000 * scores[10_000:], relations[10_000:])
    bands = reliability(probability, labels[10_000:])
    np.testing.assert_allclose(bands["forecast"], bands["observed"], atol=0.05)
    assert np.array_equal(plausible, probability > 0.5)


def test_a_judge_copes_with_new_relations_and_missing_scores():
    scores = np.array([-2.0, -1.0, 1.0, 2.0] * 10 + [np.nan] * 90)
    labels = scores > 0
    calibration = FactCalibration.fit(scores, np.zeros(len(scores), int), labels)
    probability, plausible = calibration.verdicts(
        np.array([2, -2, np.nan, np.inf, -np.inf]), np.array([7, -2, 0, 0, 0])
    )
    assert plausible.tolist() == [True, False, False, True, False]
    assert probability[2] < 0.05


def test_a_judge_without_examples_says_one_half():
    calibration = FactCalibration.fit(np.empty(0), np.empty(0, int), np.empty(0, bool))
    assert calibration.verdicts(np.array([3.0]), np.array([0])).probability.tolist() == [0.5]
