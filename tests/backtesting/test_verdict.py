import json

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.backtesting.verdict import compare
from tests import samples


def outcome(ours, theirs, *groupings):
    return compare({"model": ours, "recency": theirs}, "MRR", len(ours), "events", groupings)[0].outcome


def test_pairing_shows_a_gain_that_is_far_below_the_spread_of_the_scores():
    rng = np.random.default_rng(0)
    theirs = rng.random(200)
    noise = rng.normal(0, 0.01, 200)
    noise -= noise.mean()
    assert [outcome(theirs + noise + gain, theirs) for gain in (0.01, 0, -0.01)] == ["better", "no better", "worse"]


def test_few_cases_or_a_wide_interval_settle_nothing():
    assert outcome(np.ones(20), np.zeros(20)) == "too few"
    assert outcome(np.tile([1.0, 0.0], 20), np.tile([0.0, 1.0], 20)) == "too few"


def test_a_gain_from_one_subject_is_no_proof():
    subjects = np.repeat(np.arange(10), 100)
    ours, theirs = 0.5 + 0.2 * (subjects == 0), np.full(1000, 0.5)
    assert (outcome(ours, theirs), outcome(ours, theirs, subjects)) == ("better", "no better")


def test_equal_models_are_seldom_told_apart():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 10)
    found = [outcome(rng.random(200) + rng.random(20)[groups], 0.5 + rng.random(200), groups) for _ in range(400)]
    assert 0 < found.count("better") <= 18


def test_each_model_meets_the_best_baseline_and_no_other_model():
    scores = {"a": 0.5, "b": 0.9, "recency": 0.2, "frequency": 0.6}
    found = compare({label: np.full(50, score) for label, score in scores.items()}, "MRR", 50, "events")
    assert [each[:3] for each in found] == [("a", "worse", "frequency"), ("b", "better", "frequency")]


def test_a_report_opens_with_its_verdict_and_names_its_data_model_and_measures(tmp_path):
    samples.events().write_csv(tmp_path / "calls & visits.csv")
    report = ft.backtest(tmp_path / "calls & visits.csv", "recency")
    (comparison,) = report.comparisons
    others = report.scores.filter(pl.col("model") != "recency")
    assert (comparison.score, comparison.baseline_score) == pytest.approx(
        (report.scores["mrr"][0], others["mrr"].max())
    )
    assert " ".join(str(report).split()).startswith(report.verdict)
    page = report.to_html()
    assert page.index(report.verdict) < page.index("Fitted on")
    assert "recency on calls &amp; visits.csv" in page
    assert "Mean reciprocal rank" in page
    assert str(tmp_path) not in page


def test_the_command_gives_the_verdict_as_json(cli, tmp_path):
    samples.events().write_csv(tmp_path / "events.csv")
    found = json.loads(cli("backtest", tmp_path / "events.csv", "-m", "recency", "-f", "json").out)
    assert found["verdict"] == ft.backtest(samples.events(), "recency").verdict
    assert (found["data"], found["comparisons"][0]["model"]) == ("events.csv", "recency")


def test_a_plain_fit_trains_on_the_validation_events_and_says_so():
    events = samples.events()
    parts = [events.filter(pl.col("time").is_between(*ends, "left")) for ends in ((0, 30), (30, 45), (45, 999))]
    usual, plain = (
        ft.backtest(parts[0], "recency", validation=parts[1], test=parts[2], plain=plain) for plain in (False, True)
    )
    assert "for validation" in usual.protocol[0]
    assert "plain fit" not in usual.protocol[0]
    assert "plain fit" in plain.protocol[0]
    assert plain.tables["Reliability"].equals(
        ft.backtest(pl.concat(parts[:2]), "recency", test=parts[2]).tables["Reliability"]
    )
    assert "plain fit" in ft.backtest(events, "recency", plain=True).protocol[0]
