"""Logs of odd shapes are fitted, and their answers are chances."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from foretell.data.worlds import WORLDS, draw
from tests.laws.logs import daily, fit, pairs


def assert_answers(model, queries, within):
    for answer in (model.when(queries, within=within), model.outlook(within=within)):
        assert len(answer)
        assert answer["probability"].is_between(0, 1).all(ignore_nulls=False)


def random_log(days, relations):
    rng = np.random.default_rng(len(days))
    log = daily(rng.integers(40, size=len(days)), rng.integers(25, size=len(days)), days)
    return log.with_columns(relation=pl.Series(rng.integers(relations, size=len(days))).cast(pl.String))


@pytest.mark.parametrize(("rows", "relations", "days"), [(2000, 2, 4), (900, 3, 3), (1500, 5, 6), (300, 1, 5)])
def test_a_log_of_a_few_days(rows, relations, days):
    log = random_log(np.arange(rows) % days, relations)
    assert_answers(fit(log), log.drop("time").head(50), "1d")


@pytest.mark.parametrize(("share", "day"), [(0.4, 0), (0.8, 0), (0.5, 59), (0.6, 30)])
def test_a_log_with_many_rows_at_one_time(share, day):
    rows = np.arange(1000)
    log = random_log(np.where(rows < 1000 * share, day, rows % 60), 2)
    assert_answers(fit(log), log.drop("time").head(50), "3d")


def test_a_log_in_which_nothing_repeats():
    log = daily(np.arange(400), np.arange(400), np.arange(400) // 4)
    assert fit(log).when(pairs(log), within=timedelta(7))["probability"].max() < 0.05


@pytest.mark.parametrize("name", WORLDS)
def test_a_tiny_draw(name):
    number = WORLDS.index(name)
    world = draw(name, 300 + number, 100 + 15 * number)
    assert_answers(fit(world.events), world.queries.drop("kind"), world.axis.duration(4))
