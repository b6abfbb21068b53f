"""Laws that hold by construction, on a small draw of every world: wider is likelier, one number, no look ahead."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.data.worlds import WORLDS, draw
from tests.laws.logs import chances, fit, fitted

ROUNDING = 1e-5
NESTED = ((1, 6), (0, 7)), ((4, 2), (0, 7)), ((9, 10), (0, 20))  # the inner and the outer, each as (after, within)

every_world = pytest.mark.parametrize("name", WORLDS)


def triples(world):
    return world.queries.drop("kind").drop_nulls()


@every_world
def test_an_open_object_is_at_least_as_likely_as_any_one(name):
    world, model = fitted(name)
    for window in world.windows:
        one, anyone = (
            chances(world, model, *window, asked) for asked in (triples(world), triples(world).drop("object"))
        )
        assert (one - anyone).max() <= ROUNDING


@pytest.mark.parametrize(("days", "within"), [(60, "1d"), (90, "5d")])
def test_a_port_ships_to_anyone_at_least_as_likely_as_to_one_port(days, within):
    events = ft.simulate(days, seed=days)
    model, asked = fit(events), events.to_polars().select("subject", "relation", "object").unique()
    one, anyone = (model.when(queries, within=within)["probability"] for queries in (asked, asked.drop("object")))
    assert (one - anyone).max() <= ROUNDING


@every_world
def test_a_longer_window_is_at_least_as_likely(name):
    world, model = fitted(name)
    for after in (0, 3):
        found = np.array([chances(world, model, after, within) for within in (1, 2, 3, 7, 8, 20)])
        assert ((found >= 0) & (found <= 1)).all()
        assert np.diff(found, axis=0).min() >= -ROUNDING


@every_world
def test_a_window_that_opens_at_once_is_at_least_as_likely_as_one_inside_it(name):
    world, model = fitted(name)
    queries, duration = world.queries.drop("kind"), world.axis.duration
    for windows in NESTED:
        inner, outer = (model.when(queries, after=duration(a), within=duration(w))["probability"] for a, w in windows)
        assert (inner - outer).max() <= ROUNDING


@pytest.mark.xfail(
    reason="Windows that both open after `until` are forecast apart, and cross by up to .0004", raises=AssertionError
)
def test_a_later_window_is_at_least_as_likely_as_one_inside_it():
    for world, model in map(fitted, WORLDS):
        for inner, outer in NESTED:
            assert (chances(world, model, *inner) - chances(world, model, *outer)).max() <= ROUNDING


@every_world
def test_outlook_when_and_timeline_show_one_number(name):
    world, model = fitted(name)
    for after, within in world.windows[1::2]:
        window = {"after": world.axis.duration(after), "within": world.axis.duration(within), "time": world.until}
        outlook = model.outlook(k=15, **window)
        asked, shown = outlook.select(world.series.columns), outlook["probability"].to_list()
        assert model.when(asked, **window)["probability"].to_list() == pytest.approx(shown, abs=ROUNDING)
        timeline = model.timeline(**asked.row(-1, named=True), **window)
        assert timeline.answer["probability"].item() == pytest.approx(shown[-1], abs=ROUNDING)
        curve, closes = timeline.hazard, timeline.window[1]
        assert (curve.filter(pl.col("end") <= closes)["probability"] <= shown[-1] + ROUNDING).all()
        assert curve.filter(pl.col("end") >= closes)["probability"].min() >= shown[-1] - ROUNDING


@every_world
def test_the_median_is_inside_a_window_just_when_that_is_likelier_than_not(name):
    world, model = fitted(name)
    for after, within in world.windows:
        window = {"after": world.axis.duration(after), "within": world.axis.duration(within), "time": world.until}
        answer = model.when(world.queries.drop("kind"), **window)
        opens, closes = world.axis.starts.cast(answer["median"].dtype).gather(
            [world.now + after, world.now + after + within]
        )
        clear = answer.filter((pl.col("probability") - 0.5).abs() > 0.01)
        assert (clear["median"] < closes).fill_null(False).to_list() == (clear["probability"] > 0.5).to_list()
        assert ((answer["low"] <= answer["median"]) & (answer["median"] <= answer["high"])).all()
        slack = 1e-6 if world.axis.resolution == "floats" else timedelta(0) if world.axis.unit else 0
        assert (answer["low"] >= opens - slack).all()


@every_world
def test_a_later_time_is_the_same_as_a_delay(name):
    world, model = fitted(name)
    asked, within = world.queries.drop("kind"), world.axis.duration(3)
    for delay in (1, 4, 19):
        later = model.when(asked, within=within, time=world.axis.starts[world.now + delay])["probability"]
        assert (later - chances(world, model, delay, 3)).abs().max() <= ROUNDING


@pytest.mark.parametrize("name", ["poisson", "gaps"])
def test_an_undirected_pair_has_one_chance_in_both_orders(name):
    log = fitted(name)[0].events.to_polars()
    model, world = fit(ft.read(log, undirected=True)), fitted(name)[0]
    forward = triples(world)
    backward = forward.with_columns(subject="object", object="subject")
    for window in world.windows:
        assert (
            chances(world, model, *window, forward) - chances(world, model, *window, backward)
        ).abs().max() <= ROUNDING


@pytest.mark.parametrize("name", ["bursts", "gaps", "hours", "steps", "growth"])
def test_a_question_sees_nothing_from_its_own_time_or_later(name):
    world = draw(name, 200 + WORLDS.index(name), 600)
    log = world.events.to_polars()
    time, cut = log["time"][len(log) * 7 // 10], len(log) * 4 // 5
    model = fit(world.events.filter(pl.int_range(pl.len()) < cut))
    asked = log.filter(pl.col("time") < time).select(world.series.columns).unique(maintain_order=True).tail(40)
    window = {"within": world.axis.duration(5), "time": time}

    def answers():
        columns = [*asked.columns, "probability"]
        found = model.when(asked, **window), model.when(asked.drop("object"), **window), model.outlook(**window)
        return pl.concat(answer.select(columns) for answer in found)

    before = answers()
    model.update(log[cut:])
    model.update(asked.with_columns(time=pl.lit(time, log["time"].dtype)))
    assert_frame_equal(answers(), before, abs_tol=ROUNDING)
