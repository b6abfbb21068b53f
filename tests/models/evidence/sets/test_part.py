from functools import cache

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.graph.sets import sequences, set_queries
from foretell.models.evidence.sets import candidates as c
from foretell.models.evidence.sets.context import SetContext
from foretell.models.evidence.sets.inclusion import SetTargets, inclusion_loss
from tests import baskets

NEWCOMERS = {
    "ann": ["staple3 extra1", "staple3 extra2", "staple3 printer"],
    "bob": ["staple3 extra1", "staple3 extra2", "staple3 extra4"],
}


@cache
def fitted(clock):
    return ft.fit(baskets.read(baskets.shoppers(300), clock), tasks=["next_set"]).update(baskets.table(NEWCOMERS))


@pytest.fixture(params=["subject", "global"])
def model(request):
    return fitted(request.param)


def chance(model, subject, item):
    return model.next_set(subject=subject, k=100).filter(object=item)["probability"].item()


def test_habits_and_follow_ups_carry_over_to_subjects_added_later(model):
    assert set(model.next_set(subject="ann", k=2)["object"]) == {"ink", "staple3"}
    assert chance(model, "ann", "ink") > 0.7 > 0.1 > chance(model, "bob", "ink")


def test_a_staple_gets_its_true_chance_on_average(model):
    staples = model.next_set(k=3).filter(pl.col("object").str.starts_with("staple"))
    assert staples["probability"].mean() == pytest.approx(0.7, abs=0.08)


def test_chances_add_up_to_the_expected_size(model):
    answer = model.next_set(k=100).group_by("query").agg(pl.col("probability").sum(), pl.col("expected_size").first())
    assert answer["expected_size"].mean() == pytest.approx(2.95, abs=0.3)
    np.testing.assert_allclose(answer["probability"], answer["expected_size"], atol=0.15)


def test_an_explanation_cites_the_event_that_points_to_the_item(model):
    why = model.explain(subject="ann", object="ink")
    assert why.probability == pytest.approx(chance(model, "ann", "ink"), rel=1e-4)
    assert "printer" in why.reasons["reason"][0]
    assert why.reasons.filter(pl.col("reason").str.contains("last set of ann had printer"))["weight"].item() > 0.5
    assert why.events.select("subject", "object", "time").row(0) == ("ann", "printer", 2)


def test_the_next_single_item_is_explained_with_the_chance_of_predict():
    model = ft.fit(baskets.read(baskets.shoppers(30), "subject"), tasks=["predict"])
    subject = model.events.to_polars()["subject"][0]
    for item, expected in model.predict(subject=subject, k=3).select("object", "probability").rows():
        assert model.explain(subject=subject, object=item, next=True).probability == pytest.approx(expected, rel=1e-4)


def test_an_explanation_of_a_habit_counts_its_sets(model):
    why = model.explain(subject="bob", object="staple3")
    assert "staple3 was in 3 of bob's last 3 sets" in why.reasons["reason"][0]
    assert why.events.filter(subject="bob", object="staple3")["time"].to_list() == [2, 1, 0]


def test_the_gathered_sums_equal_plain_ones():
    model = fitted("subject")
    history, tables = model.store.history, model.parts["sets"].tables
    given = tables.items[None, 5:8]
    context = SetContext.of(
        history, sequences(history), tables, set_queries(np.array([history.entities - 2]), 9), given
    )
    batch, sets = context.candidates(100), context.own
    sources, which = np.unique(sets.items, return_inverse=True)
    weights = np.bincount(which, 0.8**sets.holder + 0.95**sets.holder)
    assert len(sources) == 4
    assert sorted(batch.items[batch.items >= 0]) == sorted(set(tables.items) - set(given[0]))
    dense = np.zeros((c.TABLES, history.entities, history.entities))
    for matrix, (starts, targets, strengths) in zip(dense, tables.links, strict=True):
        matrix[np.repeat(np.arange(len(starts) - 1), np.diff(starts)), targets] = strengths
        np.fill_diagonal(matrix, 0)
    dense[c.NEAR][:, sources] = 0
    for item, sums in zip(batch.items[batch.items >= 0], batch.sums[batch.rows[batch.items >= 0]], strict=True):
        ages = sets.holder[sets.items == item]
        assert sums[:4].tolist() == pytest.approx([np.sum(fade**ages) for fade in c.DECAYS])
        assert sums[c.PATTERN] == np.sum(2**ages)
        for place, strengths in enumerate(dense[: c.IMPLIES, sources, item]):
            assert sums[c.FROM_ALL + place] == pytest.approx(strengths @ weights / weights.sum(), rel=1e-4)
            assert sums[c.STRONGEST + place] == pytest.approx(strengths.max())
        assert sums[c.SQUARES_GIVEN + c.TOGETHER] == pytest.approx(np.sum(dense[c.TOGETHER, given, item] ** 2), 1e-4)


def test_the_slope_of_the_loss_is_its_derivative():
    rng = np.random.default_rng(0)
    counts = np.hstack([rng.integers(0, 4, (3, 2)), rng.integers(0, 2, (3, 5))]).astype(float)
    loss = inclusion_loss(SetTargets(counts, rng.integers(0, 3, (3, 7)) * 1.0, rng.normal(size=(3, 7)), None, None))
    outputs, step = rng.normal(size=(2, 3, 7, 1))
    up, down = (loss(outputs + sign * 1e-5 * step, np.arange(3))[0] for sign in (1, -1))
    assert np.sum(loss(outputs, np.arange(3))[1] * step) == pytest.approx((up - down) / 2e-5, rel=1e-4)
