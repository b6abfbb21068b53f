import tracemalloc

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.metrics.probabilities import reliability
from tests import samples
from tests.samples import table


def mrr(train, test, **options):
    return ft.backtest(table(train), "frequency", test=table(test), sides="object", **options).scores["mrr"][0]


def test_the_filter_removes_only_answers_at_the_same_time():
    train = [("a", "r", name, day) for name, days in (("x", 3), ("z", 2), ("y", 1)) for day in range(1, 1 + days)]
    test = [("a", "r", "y", 9), ("a", "r", "z", 9)]
    assert mrr(train, test) == 1 / 2  # x stays ahead of both
    assert mrr(train, test, raw=True) == pytest.approx((1 / 2 + 1 / 3) / 2)
    assert mrr(train, [("a", "r", "y", 9), ("a", "r", "x", 10)]) == pytest.approx((1 / 3 + 1) / 2)


def test_rolling_learns_a_new_pair_and_frozen_does_not():
    train = table([("a", "r", "x", 1), ("b", "r", "y", 2), ("c", "r", "x", 3)])
    test = table([("c", "r", "b", day) for day in range(5, 15)])
    rolling, frozen = (ft.backtest(train, "recency", test=test, mode=mode) for mode in ("rolling", "frozen"))
    assert rolling.scores["hits@1"][0] == 0.9
    assert frozen.scores["hits@1"][0] == 0
    assert "Rolling history" in str(rolling)
    assert "Frozen history" in str(frozen)


def test_a_frozen_history_takes_the_test_period_as_unknown_however_late_it_is():
    events, quick = samples.events(), ft.settings("evidence", width=8, queries=200, passes=1)
    train, test = events.filter(pl.col("time") < 45), events.filter(pl.col("time") >= 45)
    report = ft.backtest(train, quick, test=test.with_columns(pl.col("time") + 500), mode="frozen", sides="object")
    answers = ft.fit(train, quick, tasks=["predict"]).predict(
        test.select("subject", "relation", pl.col("time") + 500), unknown="fallback"
    )
    bands = reliability(answers["probability"].to_numpy(), np.zeros(answers.height, bool))
    assert report.tables["Reliability"]["forecast"].to_list() == pytest.approx(bands["forecast"].to_list(), abs=1e-4)


def test_repeats_and_first_time_events_are_reported_apart():
    train = table([("a", "r", "x", 1), ("b", "r", "y", 2)])
    report = ft.backtest(train, "recency", test=table([("a", "r", "x", 5), ("a", "r", "y", 6)]), sides="object")
    halves = report.tables["Repeats and first-time events"].filter(model="recency")
    assert halves.select("events", "queries", "mrr").rows() == [("repeats", 1, 1.0), ("first-time", 1, 0.5)]


def test_rows_labelled_false_are_not_scored_as_events():
    test = table([("a", "r", "x", 5), ("a", "r", "y", 6)]).with_columns(label=pl.Series([True, False]))
    report = ft.backtest(table([("a", "r", "x", 1), ("b", "r", "y", 2)]), "recency", test=test, sides="object")
    assert report.scores.select("queries", "mrr").row(0) == (1, 1.0)


def test_a_split_keeps_each_timestamp_whole():
    rows = [(f"a{i}", "r", "b", time) for time, count in ((1, 6), (2, 10), (3, 4)) for i in range(count)]
    assert "Fitted on 16 rows (1 to 2), tested on 4 rows (3 to 3)" in ft.backtest(table(rows), "recency").protocol[0]


def test_the_default_beats_the_baselines_which_are_always_shown(tmp_path):
    report = ft.backtest(ft.simulate(150))
    scores = report.scores
    assert scores["model"].to_list() == ["evidence", "recency", "frequency", "Markov chain", "item-to-item"]
    assert report.verdict.startswith("Better than")
    assert scores["mrr_low"][0] > scores["mrr_high"][1:].max()
    bands = report.tables["Reliability"].filter(pl.col("forecasts") >= 200)
    assert (bands["forecast"] - bands["observed"]).abs().max() < 0.08
    report.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("<svg") == 3


def test_when_beats_each_triples_own_rate():
    report = ft.backtest(ft.simulate(200), task="when", within="7d")
    ours, *baselines = report.scores.rows(named=True)
    assert ours["brier_skill"] > max(baseline["brier_skill"] for baseline in baselines) + 0.05
    assert report.verdict.startswith("Better than")
    assert ours["coverage"] > 0.7
    assert report.tables["Time error"]["model"][-1] == "constant median gap"
    assert "Asked at 2024-06-20, 2024-06-27, 2024-07-04, 2024-07-11," in report.protocol[1]


def test_many_entities_and_queries_fit_in_little_memory():
    rng = np.random.default_rng(0)
    names = pl.Series(np.arange(200_000)).cast(pl.String)
    train = pl.DataFrame({"subject": names[::2], "object": names[1::2], "time": rng.integers(0, 50, 100_000)})
    test = train.head(10_000).with_columns(time=60)
    tracemalloc.start()
    report = ft.backtest(train, ft.settings("evidence", queries=1000, candidates=32), test=test)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.scores["queries"][0] == 10_000
    assert peak < 400e6  # a score for each query and entity would take 8 GB


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": samples.events().head(5)}, "after all training"),
        ({"validation": samples.events()}, "Give test as well"),
        ({"mode": "rolled"}, "Did you mean 'rolling'"),
        ({"horizon": 3}, "Unknown option of the predict backtest"),
        ({"split": (0.9, 0.2)}, "split takes"),
        ({"models": ["evidnce"]}, "Did you mean 'evidence'"),
        ({"task": "when", "within": 30}, "within the test period"),
    ],
)
def test_a_bad_request_names_its_fault(options, message):
    with pytest.raises(ft.ForetellError, match=message):
        ft.backtest(samples.events(), **options)


def test_events_without_objects_are_tested_on_their_timing():
    events = ft.read(samples.events().drop("object"))
    report = ft.backtest(events, ft.settings("evidence", width=8, queries=200, passes=1))
    assert report.tables["Outlook"]["observed_events"][0] == report.scores["observed_events"][0] > 0
    with pytest.raises(ft.ForetellError, match="no objects to predict"):
        ft.backtest(events, task="predict")
