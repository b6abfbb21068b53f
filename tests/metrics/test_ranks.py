"""Ranks and top lists against a plain sort of every score."""

import numpy as np
import pytest

from foretell.graph.history import KnownIds
from foretell.graph.ranking import Ranking, top_k
from foretell.metrics.intervals import mean_interval
from foretell.metrics.probabilities import average_precision, brier_skill
from foretell.metrics.ranks import OtherAnswers, ranks

NOBODY = OtherAnswers.of(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0, np.int32))


def rank_of_first(scores):
    return ranks(Ranking.dense(scores), np.zeros(1, np.int32), NOBODY, np.zeros(100), np.ones(1), np.array([100]))


def test_a_constant_scorer_ranks_in_the_middle():
    assert rank_of_first(np.full((1, 100), -4, np.float32)).filtered.tolist() == [50.5]


@pytest.mark.parametrize("seed", range(5))
def test_sparse_rankings_equal_their_dense_form(seed):
    rng = np.random.default_rng(seed)
    size, queries = 30, 40
    known_ids = KnownIds()
    known_ids.reserve(size)
    known_ids.note(np.arange(size), rng.integers(0, 10, size).astype(float))
    times = rng.integers(1, 12, queries).astype(float)
    known = known_ids.first_seen < times[:, None]
    ids = np.array([rng.permutation(size)[:12] for _ in range(queries)], np.int32)
    ids[~np.take_along_axis(known, ids, 1)] = -1
    scores = np.where(ids >= 0, -rng.integers(1, 6, ids.shape), -np.inf).astype(np.float32)
    ranking = Ranking(ids, scores, -rng.integers(3, 8, queries).astype(np.float32))
    full = np.where(known, ranking.floor[:, None], -np.inf)
    full[np.nonzero(ids >= 0)[0], ids[ids >= 0]] = scores[ids >= 0]

    truth, others = rng.integers(0, size, queries).astype(np.int32), rng.integers(0, size, (queries, 3), np.int32)
    ignored = OtherAnswers.of(np.arange(queries), np.repeat(np.arange(queries), 3), others.ravel())
    found = ranks(ranking, truth, ignored, known_ids.first_seen, times, known_ids.count(times))
    top = top_k(ranking, 8, known_ids, times, lambda _, ids: ids % 3 > 0)
    for q, row in enumerate(full):
        rest = np.delete(row, [*others[q], truth[q]])
        assert found.filtered[q] == 1 + (rest > row[truth[q]]).sum() + (rest == row[truth[q]]).sum() / 2
        assert found.raw[q] == (row > row[truth[q]]).sum() + ((row == row[truth[q]]).sum() + 1) / 2
        expected = [i for i in np.argsort(-row, kind="stable") if known[q, i] and i % 3][:8]
        assert top.id[top.query == q].tolist() == expected


def test_scores_of_probabilities():
    forecast, happened = np.array([0.9, 0.6, 0.6, 0.1]), np.array([True, False, True, False])
    assert average_precision(forecast, happened) == pytest.approx((1 + 2 / 3) / 2)
    assert brier_skill(forecast, happened) == pytest.approx(1 - (0.01 + 0.36 + 0.16 + 0.01) / 4 / 0.25)


def test_intervals_cover_the_mean_when_values_come_in_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 25)
    ends = [mean_interval(rng.normal(size=20)[groups] + rng.normal(size=500), groups)[1:] for _ in range(400)]
    assert np.mean([low < 0 < high for low, high in ends]) == pytest.approx(0.95, abs=0.03)
