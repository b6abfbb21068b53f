"""Counterfactual accounts of models whose workings are known."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from foretell.data.clock import Clock
from foretell.data.events import Layout
from foretell.data.rows import OPEN, Rows
from foretell.graph.excerpt import Excerpt, neighbourhood
from foretell.graph.history import History
from foretell.learning.odds import logit, sigmoid
from foretell.learning.shapley import asymmetric_shapley_values, shapley_values, subsets_of
from foretell.tasks.attribution.counterfactuals import Forecast, account_for
from foretell.tasks.attribution.regularity import MONTH_END, find_regularity, irregular

QUERY = Rows(*np.array([[0], [0], [1]], np.int32), np.array([900.0]))


def random_history(size, entities=40):
    rng = np.random.default_rng(0)
    history = History(Layout(), np.array([1.5, 10, 50, 300]), None)
    history.reserve(entities, 2)
    ids = rng.integers(0, [entities, 2, entities], (size, 3)).astype(np.int32).T.copy()
    history.append(Rows(*ids, rng.integers(0, 1000, size).astype(float)))
    return history


def test_an_additive_model_gives_each_group_its_own_term():
    def counts(history):
        rows = history.rows.take(history.rows.time < 900)
        ahead, back = (rows.subject == 0) & (rows.object == 1), (rows.subject == 1) & (rows.object == 0)
        return np.sum(ahead & (rows.relation == 0)), np.sum(back | ahead & (rows.relation == 1))

    def chances(history, rows):
        return np.full(rows.size, sigmoid(np.dot(counts(history), [0.3, -0.1]) - 2))

    history = random_history(20_000)
    account = account_for(history, Forecast(QUERY, chances, 900), None)
    repeats, others = counts(history)
    assert min(repeats, others) > 3
    assert (account.weights["repeats"], account.weights["pair"]) == pytest.approx((0.3 * repeats, -0.1 * others))
    assert [account.weights[kind] for kind in ("activity", "paths", "other")] == pytest.approx([0, 0, 0], abs=1e-9)
    assert sum(account.weights.values()) == pytest.approx(logit(account.probability) - logit(account.baseline))


def test_an_excerpt_is_bounded_sees_only_the_past_and_keeps_the_span():
    sizes = []
    for history in (random_history(40_000), random_history(160_000)):
        for query in (QUERY, QUERY.having("object", np.array([OPEN], np.int32))):
            numbers = neighbourhood(history, query)
            assert history.rows.time[numbers].max() == 899
            sizes.append(len(numbers))
        excerpt = Excerpt(history, history.rows.take(numbers[-5:]), history.sets[numbers[-5:]])
        assert (len(excerpt), excerpt.earliest, excerpt.until) == (5, history.earliest, history.until)
        assert excerpt.known_ids["object"].count(QUERY.time) == 40
    assert max(sizes) < 4000


def test_asymmetric_shapley_values_are_plain_ones_unless_an_order_is_set():
    table = np.random.default_rng(0).random(16)
    worth = {frozenset(np.array([*"abcd"])[row == 1]): value for row, value in zip(subsets_of(4), table, strict=True)}
    assert list(asymmetric_shapley_values("abcd", worth.get, "x", "y").values()) == pytest.approx(shapley_values(table))
    assert asymmetric_shapley_values("abc", lambda some: bool(some & {"a", "b"}), "b", "a") == pytest.approx(
        {"a": 0, "b": 1, "c": 0}
    )


def every(start, gaps):
    return [start + timedelta(days) for days in np.cumsum([0, *gaps]).tolist()]


@pytest.mark.parametrize(
    ("times", "kind", "value", "due"),
    [
        (every(date(2024, 1, 5), [30] * 9), "period", 30, date(2024, 10, 31)),
        (every(date(2024, 1, 1), [7] * 5), "weekly", 0, date(2024, 2, 12)),
        (every(date(2024, 1, 3), [7, 21, 14, 7, 35, 14, 28]), "weekday", 2, None),
        ([date(2023, month, 1) for month in range(1, 13)], "month day", 0, date(2024, 1, 1)),
        ([date(2024, month, 1) - timedelta(1) for month in range(2, 9)], "month day", MONTH_END, date(2024, 8, 31)),
        (every(datetime(2024, 1, 1, 9), [1, 3, 2, 5, 1, 4, 8]), "hour", 9 / 24, None),
    ],
)
def test_schedules_are_seen_with_their_due_time(times, kind, value, due):
    step = timedelta(minutes=1) if kind == "hour" else timedelta(1)
    clock = Clock.fit(pl.Series([times[0] + step * place for place in range(500)]))
    found = find_regularity(clock.ticks(pl.Series(times)), clock.calendar)
    assert (found.kind, found.value) == (kind, pytest.approx(value))
    assert clock.times(np.array([found.due]))[0] == due


def test_a_row_logged_twice_keeps_its_schedule_and_chance_has_none():
    times = np.arange(12) * 1e6
    twice = np.sort(np.append(times, times + 3))
    assert find_regularity(twice, None).value == 1e6
    uneven = irregular(times)
    assert irregular(twice).tolist() == sorted([*uneven, *uneven + 3])
    assert (uneven[0], uneven[-1], len(uneven)) == (0, times[-1], 12)
    assert find_regularity(uneven, None) is None
    draws = np.random.default_rng(0).exponential(20, (200, 8)).cumsum(axis=1).round()
    assert sum(find_regularity(each, None) is not None for each in draws) <= 2
