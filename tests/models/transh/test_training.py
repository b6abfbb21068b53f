import numpy as np
import pytest

from foretell.base import threads
from foretell.data.rows import Rows
from foretell.models.transh import training
from foretell.models.transh.settings import TransH
from foretell.models.transh.vectors import TransHVectors


def rows(subject, relation, target):
    return Rows(*(np.asarray(ids, np.int32) for ids in (subject, relation, target)), np.zeros(len(subject)))


def clusters(count=36_000, entities=2000):
    """Relation r leads from an entity of group g to one of group g + 5·(r + 1), for g under 5."""
    rng = np.random.default_rng(0)
    subject, relation, member = rng.integers(0, [entities, 3, entities // 20], (count, 3)).T
    return rows(subject // 20 * 20 + subject % 5, relation, 20 * member + subject % 5 + 5 * (relation + 1))


def test_the_result_depends_on_the_seed_and_not_on_the_threads(monkeypatch):
    facts, settings = clusters(), TransH(size=12, epochs=3)
    shards = []
    monkeypatch.setattr(training, "thread_map", lambda work, cells: shards.append(len(threads.thread_map(work, cells))))
    results = []
    for count, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        results.append(training.train(facts, 2000, 3, settings, seed))
    assert set(shards) == {4}
    assert np.array_equal(results[0].entities, results[1].entities)
    assert np.array_equal(results[0].normals, results[1].normals)
    assert not np.array_equal(results[0].entities, results[2].entities)


def test_every_fact_is_stepped_on_once_and_shards_share_no_entity(monkeypatch):
    facts, calls = clusters(), []
    monkeypatch.setattr(training, "sgd_steps", lambda _, __, own, pool, *___: calls.append((own.copy(), pool)))
    training.train(facts, 2000, 3, TransH(size=8, epochs=1))
    seen = np.concatenate([own for own, _ in calls])
    assert sorted(map(tuple, seen.tolist())) == sorted(set(zip(*(ids.tolist() for ids in facts[:3]), strict=True)))
    assert all(np.isin(own[:, ::2], pool).all() for own, pool in calls)
    for first in range(0, len(calls), 4):
        assert np.sort(np.concatenate([pool for _, pool in calls[first : first + 4]])).tolist() == list(range(2000))


@pytest.mark.parametrize("changes", [{}, {"projection": False}, {"sampling": "unif"}])
def test_a_planted_pattern_is_learned_within_the_constraints(changes):
    facts = clusters()
    vectors = training.train(facts.take(slice(500, None)), 2001, 3, TransH(size=30, epochs=25, **changes))
    held = facts.take(slice(500))
    scores = vectors.scores_of_all(held.subject, held.relation, "object")[:, :2000]
    assert np.mean(np.count_nonzero(scores > vectors.scores(held)[:, None], axis=1)) < 250
    np.testing.assert_allclose(np.linalg.norm(vectors.normals, axis=1), changes.get("projection", 1), atol=1e-5)
    assert vectors.squares.max() < 1.2
    assert not vectors.entities[2000].any()


def test_a_dense_noisy_graph_does_not_shrink_to_a_point():
    facts = rows(*np.random.default_rng(0).integers(0, [100, 5, 100], (5000, 3)).T)
    vectors = training.train(facts, 100, 5, TransH(size=16, epochs=40, negatives=32))
    assert vectors.entities.var(axis=0).sum() > 0.02


@pytest.mark.parametrize("entities", [7, 60])  # with 60, the scores are filled in several blocks
def test_scores_by_matrix_products_equal_the_formula(entities):
    rng = np.random.default_rng(0)
    points, normals, moves = (rng.normal(size=(count, 5)).astype(np.float32) for count in (entities, 3, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    vectors = TransHVectors(points, normals, moves)

    def formula(h, r, t):
        first, second = (points[e] - (normals[r] @ points[e]) * normals[r] for e in (h, t))
        return -np.sum((first + moves[r] - second) ** 2)

    h, r, t = np.indices((entities, 3, entities)).reshape(3, -1)
    expected, each = np.array(list(map(formula, h, r, t))), np.arange(len(h))
    for found in (
        vectors.scores(rows(h, r, t)),
        vectors.scores_of_all(h, r, "object")[each, t],
        vectors.scores_of_all(t, r, "subject")[each, h],
        vectors.scores_of_relations(points[h] - points[t])[each, r],
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4)
