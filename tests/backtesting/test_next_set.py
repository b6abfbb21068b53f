import numpy as np
import polars as pl
import pytest

import foretell as ft
from tests import baskets

TRAIN = {"ann": ["milk", "milk tea", "milk"], "bob": ["jam", "milk"]}


def test_a_worked_example():
    test = baskets.read({"cy": ["tea", "tea", "tea milk"], "dee": ["jam", "figs"]})
    report = ft.backtest(baskets.read(TRAIN), "frequency", test=test, k=[1, 2])
    scores = report.scores.filter(model="frequency")
    assert scores.select("k", "sets", "recall", "phr").rows() == [(1, 2, 0.25, 0.5), (2, 2, 0.5, 0.5)]
    apart = report.tables["Repeat and new items"].filter(model="frequency", k=2)
    assert apart.select("items", "sets", "recall", "listed").rows() == [("repeat", 1, 1, 0.5), ("new", 2, 0.5, 0.5)]
    assert {"frequency", "popularity", "recency", "transitions", "item-to-item"} <= set(report.scores["model"])


@pytest.mark.parametrize(("mode", "sets", "recall"), [("rolling", 3, 2 / 3), ("frozen", 1, 0)])
def test_rolling_learns_a_new_habit_and_frozen_does_not(mode, sets, recall):
    events = baskets.table({"ann": ["milk"] * 7 + ["kale"] * 3})
    report = ft.backtest(events, "recency", task="next_set", split=(0.5, 0.2), k=1, mode=mode)
    assert report.scores.select("sets", "recall").row(0) == pytest.approx((sets, recall))
    assert mode in report.title


@pytest.mark.parametrize("clock", ["subject", "global"])
def test_random_sets_score_at_chance_with_true_probabilities(clock):
    rng = np.random.default_rng(0)
    sets = {f"s{who}": [" ".join(f"i{i}" for i in rng.permutation(40)[:4]) for _ in range(5)] for who in range(300)}
    report = ft.backtest(baskets.read(sets, clock), task="next_set", split=(0.6, 0), k=10)
    assert report.scores["recall"].to_list() == pytest.approx([0.25] * 6, abs=0.06)
    bands = report.tables["Reliability"].filter(pl.col("forecasts") >= 200)
    assert (bands["forecast"] - bands["observed"]).abs().max() < 0.05


def test_the_commonest_relations_are_also_scored_apart():
    kinds = pl.when(pl.col("object").str.starts_with("staple")).then(pl.lit("staple")).otherwise(pl.lit("other"))
    events = baskets.table(baskets.shoppers(40)).with_columns(relation=kinds)
    table = ft.backtest(events, "frequency", task="next_set", k=1).tables["By relation"]
    assert table.filter(model="frequency", relation="staple")["recall"].item() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"k": []}, "k is empty"),
        ({"mode": "frozen"}, "shared clock"),
        ({"test": baskets.table({"ann": ["milk", "tea"]})}, "must come after"),
    ],
)
def test_mistakes_get_a_clear_message(options, message):
    with pytest.raises(ft.ForetellError, match=message):
        ft.backtest(baskets.read(TRAIN), "frequency", **options)


def test_popularity_has_its_known_recall_on_dc(real_data):
    train, test = (ft.read(real_data / "sets/dc" / f"{part}.parquet", clock="subject") for part in ("train", "test"))
    assert ft.backtest(train, "popularity", test=test, k=10).scores["recall"][0] == pytest.approx(0.1618, abs=5e-5)
