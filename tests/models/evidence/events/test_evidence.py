"""The default model's kernels against plain scans."""

import numpy as np
import pytest

from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import CANDIDATES, candidate_batch, triple_batch
from foretell.models.evidence.events.rules import blank_rules, column_of, count_rules, slot_of
from foretell.tasks.predict.ranker import oriented
from tests import samples


@pytest.fixture(scope="module")
def world():
    model = samples.fitted()
    history = model.store.history
    return history, model.parts["events"].statistics, history.rows.take(slice(300, None, 37))


def test_counters_and_shares(world):
    history, statistics, queries = world
    s, r, o, t = history.rows
    records = triple_batch(history.index, statistics, oriented(queries, "object", 1)).records[:, 0]
    for record, (subject, relation, target, time) in zip(records, zip(*queries, strict=True), strict=True):
        counted = {
            "triple": (s == subject) & (r == relation) & (o == target),
            "pair": (s == subject) & (o == target) | (s == target) & (o == subject),
            "role": (r == relation) & (o == target),
            "asker_role": (s == subject) & (r == relation),
            "candidate": (s == target).astype(int) + (o == target),
        }
        for name, times in counted.items():
            ages = time - np.repeat(t, times * (t < time))
            fading = np.exp(-ages[:, None] / history.scales).sum(axis=0)
            np.testing.assert_allclose(record[name][: f.LAST], [*fading, len(ages)], rtol=1e-4, atol=1e-6)
            if len(ages):
                np.testing.assert_allclose(
                    record[name][f.LAST :] * history.scales[0], [ages.min(), ages.max()], rtol=1e-5
                )
        own = counted["asker_role"] & (t < time)
        weights = (1 + (time - t[own]) / history.scales[0]) ** -2
        assert record["own_shares"][0] == pytest.approx(weights[o[own] == target].sum() / weights.sum(), rel=1e-4)


def test_candidates_are_the_best_of_the_pool_in_order(world):
    history, statistics, queries = world
    batch = candidate_batch(history.index, statistics, oriented(queries, "object", 1), False, np.arange(9))
    np.testing.assert_array_equal(batch.records["blend"][:, CANDIDATES:, 0], -np.sort(-batch.pool_shares)[:, :8])
    np.testing.assert_allclose(batch.pool_shares.sum(axis=1), 1, rtol=1e-4)


def test_rule_counts(world):
    history, _, queries = world
    rules = blank_rules(history)
    expected = np.zeros((2, *rules.rates.shape))
    for subject, relation, target, time in zip(*(column.tolist() for column in queries), strict=True):
        for s, r, o, t in zip(*(column.tolist() for column in history.rows), strict=True):
            for own, earlier, partner in ((s, 2 * r, o), (o, 2 * r + 1, s)):
                if own == subject and t < time:
                    at = slot_of(rules.slots, 2 * relation), column_of(rules.slots, 2 * relation, earlier)
                    expected[(slice(None), *at, np.searchsorted(rules.ages, time - t))] += (1, partner == target)
    np.testing.assert_array_equal(count_rules(history.index, rules, oriented(queries, "object", 1)), expected)
