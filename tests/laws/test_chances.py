"""Chances are near the true ones, add up to what happens, and ignore what should not matter."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from foretell.data.worlds import WORLDS, draw
from tests.laws.logs import AMPLE, START, TOLERANCE, against_truth, daily, fit, fitted, pairs, poisson

MIXED_RATES = np.geomspace(0.01, 0.6, 25)
# The benchmark has all worlds at this size, and many draws of each.
FITTED_AMPLY = ["bursts", "gaps", "month_days", "subscriptions", "steps", "hubs", "first_purchases"]


def week(model, asked):
    return model.when(asked, within="7d")["probability"].to_numpy()


def assert_barely_differ(first, second):
    assert np.quantile(np.abs(first - second), 0.95) <= TOLERANCE


@pytest.fixture(scope="module")
def mixed():
    log = poisson(MIXED_RATES, 300)
    return log, week(fit(log), pairs(log))


@pytest.mark.parametrize("name", FITTED_AMPLY)
def test_with_ample_data_chances_are_near_the_truth(name):
    answers = against_truth(*fitted(name, AMPLE)).filter(pl.max_horizontal("chance", "forecast") >= 0.01)
    assert (answers["forecast"] - answers["chance"]).abs().mean() <= TOLERANCE


UNDIRECTED_KINDS = pytest.mark.xfail(
    reason="This draw is undirected, and joins two kinds. First-time chances are spread over pairs of one kind too",
    raises=AssertionError,
)


@pytest.mark.parametrize("name", [pytest.param(n, marks=UNDIRECTED_KINDS) if n == "hubs" else n for n in FITTED_AMPLY])
def test_chances_add_up_among_repeats_first_time_events_and_open_objects(name):
    answers = against_truth(*fitted(name, AMPLE)).filter(pl.col("kind") != "likely")
    for kind, forecast, true in answers.group_by("kind").agg(pl.sum("forecast", "chance")).rows():
        assert forecast == pytest.approx(true, rel=0.2, abs=3), kind


@pytest.mark.parametrize("name", WORLDS)
def test_chances_add_up_on_a_small_log(name):
    answers = against_truth(*fitted(name)).filter(pl.col("kind") != "likely")
    assert answers["forecast"].sum() == pytest.approx(answers["chance"].sum(), rel=0.3, abs=3)


@pytest.mark.parametrize(("customers", "products"), [(250, 100), (100, 250)])
def test_first_purchases_add_up_over_all_pairs(customers, products):
    rng, days, rate = np.random.default_rng(customers), 200, 0.1 / 200
    popularity = (np.arange(products) + 5.0) ** -0.8
    rates = np.tile(rate * popularity / popularity.mean(), (customers, 1))
    day = rng.exponential(1 / rates)
    log = daily(*np.nonzero(day < days), day[day < days].astype(int))
    customer, product = np.nonzero(day >= days)
    asked = daily(customer, product, 0).drop("time").with_columns(chance=-np.expm1(-30 * rates[customer, product]))
    asked = asked.join(log, "subject", "semi").join(log, "object", "semi").gather_every(7)
    forecast = fit(log).when(asked.drop("chance"), within="30d")["probability"]
    assert forecast.sum() == pytest.approx(asked["chance"].sum(), rel=0.2)


@pytest.mark.parametrize(("series", "faster"), [(600, 1), (120, 8)])
def test_chances_add_up_after_an_update_with_far_more_events(series, faster):
    model, rate = fit(poisson(np.full(30, 0.04), 400)), 0.04 * faster
    more = poisson(np.full(series, rate), 400, seed=1).with_columns(pl.col("time") + timedelta(400))
    forecast = model.update(more).when(pairs(more), within="3d")["probability"]
    assert forecast.mean() == pytest.approx(1 - np.exp(-3 * rate), rel=0.2)


@pytest.mark.parametrize(("series", "rate", "days"), [(40, 0.2, 200), (200, 0.02, 300), (25, 0.05, 400)])
def test_without_signal_the_answer_is_the_base_rate(series, rate, days):
    log = poisson(np.full(series, rate), days, seed=series)
    model = fit(log)
    for after, within in ((0, 1), (0, 7), (20, 3)):
        forecast = model.when(pairs(log), after=f"{after}d", within=f"{within}d")["probability"]
        assert_barely_differ(forecast.to_numpy(), 1 - np.exp(-within * len(log) / series / days))


@pytest.mark.parametrize(("series", "years"), [(25, 30), (60, 12)])
def test_a_sparse_log_barely_depends_on_the_seed_and_matches_a_fading_rate(series, years):
    days, weights = 365 * years, np.geomspace(1, 15, series)
    rates = 500 / days * weights / weights.sum()
    log = poisson(rates, days, seed=years)
    fading = ((pl.col("time") - START).dt.total_days() / days - 1).mul(3).exp().sum() * 3 / days / -np.expm1(-3)
    asked = log.group_by("subject", "object").agg(rate=fading).sort("subject")
    true = 1 - np.exp(-365 * rates[asked["subject"].str.slice(1).cast(pl.Int64)])
    found = np.array([fit(log, seed).when(asked.drop("rate"), within="365d")["probability"] for seed in range(3)])
    assert np.ptp(found, axis=0).max() <= TOLERANCE
    assert np.abs(found - true).mean() <= np.abs(1 - np.exp(-365 * asked["rate"].to_numpy()) - true).mean()
    assert found.sum(axis=1) == pytest.approx(true.sum(), rel=0.2)


@pytest.mark.parametrize("name", ["bursts", "churn", "gaps", "steps"])
def test_a_small_draw_barely_depends_on_the_seed(name):
    world, model = fitted(name)
    first, second = (against_truth(world, one)["forecast"].to_numpy() for one in (model, fit(world.events, seed=1)))
    matters = np.maximum(first, second) >= 0.01
    assert_barely_differ(first[matters], second[matters])


def test_the_unit_of_time_changes_nothing(mixed):
    log = mixed[0].with_columns(day=(pl.col("time") - START).dt.total_days())

    def forecast(time, within):
        return fit(log.select("subject", "object", time=time)).when(pairs(log), within=within)["probability"].to_numpy()

    counted = forecast("day", 7)
    assert forecast(pl.col("day") * 3600 + 17, 7 * 3600) == pytest.approx(counted, abs=1e-4)
    assert forecast(pl.col("day") * 0.25, 1.75) == pytest.approx(counted, abs=1e-4)
    assert forecast(pl.col("time").cast(pl.Datetime("ns")), "168h") == pytest.approx(mixed[1], abs=1e-4)
    assert_barely_differ(counted, mixed[1])


def test_the_resolution_of_time_barely_matters():
    worlds = [draw("churn", 400, 4000, resolution) for resolution in ("weeks", "microseconds")]
    first, second = (against_truth(world, fit(world.events))["forecast"].to_numpy() for world in worlds)
    matters = np.maximum(first, second) >= 0.01
    assert_barely_differ(first[matters], second[matters])


@pytest.mark.parametrize("stray", [date(1970, 1, 1), date(2009, 5, 5)])
def test_a_stray_early_row_barely_moves_the_answers(mixed, stray):
    log, plain = mixed
    model = fit(pl.concat([log, pl.DataFrame({"subject": "x", "object": "y", "time": [stray]})]))
    assert_barely_differ(week(model, pairs(log)), plain)
    top = model.outlook(within="7d", k=20).filter(pl.col("subject") != "x")
    true = 1 - np.exp(-7 * MIXED_RATES[top["subject"].str.slice(1).cast(pl.Int64)])
    assert np.abs(top["usual"].to_numpy() - true).mean() <= 2 * TOLERANCE


@pytest.mark.parametrize("partners", [1, 2000])
def test_one_giant_entity_barely_moves_the_answers_for_others(mixed, partners):
    (log, plain), rng = mixed, np.random.default_rng(partners)
    giant = daily(999, 100 + rng.integers(partners, size=4 * len(log)), rng.integers(300, size=4 * len(log)))
    assert_barely_differ(week(fit(pl.concat([log, giant])), pairs(log)), plain)
