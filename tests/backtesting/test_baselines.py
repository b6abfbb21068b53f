"""The baselines that only backtests run, on worlds where each should win, and the counts beside `when`."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.backtesting.baselines.rates import FadingRate, Occurrences
from foretell.backtesting.new_events import count_new, draw_new
from foretell.forecaster.store import EventStore
from tests import samples


def log(sequences, **layout):
    """One item a tick for each subject, and a new subject at each tick."""
    rows = [(f"s{who}", f"i{item}", who + at) for who, items in enumerate(sequences) for at, item in enumerate(items)]
    return ft.read(pl.DataFrame(rows, ["subject", "object", "time"], orient="row"), **layout)


def hits(events, task, k=1, **given):
    options, measure = ({"k": k}, "recall") if task == "next_set" else ({"sides": "object"}, f"hits@{k}")
    return dict(ft.backtest(events, "frequency", task=task, **options, **given).scores.select("model", measure).rows())


def history_of(rows, **layout):
    return EventStore.of(ft.read(samples.table(rows), **layout)).history


@pytest.mark.parametrize(("task", "clock"), [("predict", "global"), ("next_set", "global"), ("next_set", "subject")])
def test_the_markov_chain_looks_two_steps_back(task, clock):
    cycle = ["hub", "a", "hub", "b", "hub", "c"] * 4
    found = hits(log([cycle[: 20 + who % 3 * 2] for who in range(40)], clock=clock), task)
    assert found.pop("Markov chain") == 1
    assert max(found.values()) < 0.9
    assert "unseen popularity" not in found


@pytest.mark.parametrize("task", ["predict", "next_set"])
def test_where_nothing_repeats_seen_items_come_last_and_neighbours_first(task):
    rng = np.random.default_rng(0)
    tastes = [[f"{who % 10}-{item}" for item in ["hit", *rng.permutation(5)]] for who in range(200)]
    found = hits(log([["bestseller", *items] for items in tastes]), task, k=10)
    assert found["item-to-item"] > 6 / 7 > 0.5 > found["unseen popularity"]  # the second step shows no taste yet
    in_order = hits(log([range(8)[: 8 - who % 7] for who in range(100)]), task)
    assert in_order["unseen popularity"] == 1 > in_order["frequency"]


def test_subjects_are_ranked_by_the_sequence_of_the_object():
    rows = [(f"s{time % 5}", "r", "desk", time) for time in range(100)]
    scores = ft.backtest(samples.table(rows), "frequency", sides="subject").scores
    assert scores.filter(model="Markov chain")["hits@1"].item() == 1


def test_baskets_get_no_markov_chain():
    rows = [(f"s{who}", "r", f"i{item}", time) for who, item, time in product(range(5), range(3), range(10))]
    assert "Markov chain" not in hits(samples.table(rows), "next_set")


@pytest.mark.parametrize("task", ["predict", "next_set"])
def test_a_pattern_of_the_test_period_alone_is_not_counted(task):
    train = samples.table([("a", "r", f"old{time % 3}", time) for time in range(30)])
    test = samples.table([("a", "r", f"new{time % 3}", time) for time in range(30, 90)])
    assert hits(train, task, test=test)["Markov chain"] == 0


def test_the_fading_rate_forgets_as_fast_as_the_rates_change():
    rng = np.random.default_rng(0)
    fitted = []
    for spells in (1, 20):
        rates = np.repeat(rng.choice([0.01, 0.3], (100, spells)), 400 // spells, axis=1)
        rows = [(f"s{who}", "r", "x", time) for who, time in np.argwhere(rng.random(rates.shape) < rates).tolist()]
        known = Occurrences.of(history_of(rows))
        fitted.append(rate := FadingRate.fit(known, 400, 3))
        if spells == 1:
            assert np.sort(rate.chances(known, np.array([400.0])))[-20] == pytest.approx(1 - 0.7**3, abs=0.05)
            later = Occurrences.of(history_of([*rows, *[("s0", "r", "x", time) for time in range(400, 450)]]))
            assert FadingRate.fit(later, 400, 3) == rate
            stray = Occurrences.of(history := history_of([*rows, ("s0", "r", "x", -(10**6))]))
            assert FadingRate.fit(stray, history.until, 3) == pytest.approx(rate, rel=0.01)
    assert fitted[0].half_life > 100 > 20 > fitted[1].half_life


@pytest.mark.parametrize("undirected", [False, True])
def test_first_time_events_are_drawn_and_counted_as_a_full_list_would_have_them(undirected):
    rng = np.random.default_rng(0)
    rows = [
        (f"e{s}", f"r{r}", f"e{o}", time // 4) for time, (s, r, o) in enumerate(rng.zipf(1.4, (200, 3)) % [15, 2, 15])
    ]
    history = history_of(rows, undirected=undirected)
    events = list(zip(*(column.tolist() for column in history.rows), strict=True))
    events += [(o, r, s, time) for s, r, o, time in events if undirected]
    past = {event[:3] for event in events if event[3] < 30}
    new = {(s, r, o) for s, r, _ in past for _, _, o in past if s <= o or not undirected} - past
    assert count_new(history, 30, 10) == len(new & {event[:3] for event in events if 30 <= event[3] < 40}) > 0
    drawn, weights = draw_new(history, 30.0, 50_000, rng)
    assert set(zip(*drawn[:3], strict=True)) == new
    assert weights.sum() / 50_000 == pytest.approx(len(new), rel=0.03)


def test_the_outlook_and_open_objects_are_counted_against_what_came():
    rows = [(f"s{who}", "r", f"o{who}", time) for who in range(6) for time in range(60 if who < 4 else 30)]
    quick = ft.settings("evidence", width=8, queries=200, passes=1)
    tables = ft.backtest(samples.table(rows), quick, task="when", within=2, at=[52, 55]).tables
    for title in ("Scores", "Outlook", "Open objects"):
        assert set(tables[title]["observed_events"]) == {8}
        assert tables[title].filter(model="fading rate")["expected_events"].item() == pytest.approx(8, abs=0.5)
    assert tables["First-time events"]["observed_events"].to_list() == [0, 0]


def test_a_verdict_is_given_where_every_event_came():
    rows = [(f"s{who}", "r", "x", time) for who in range(20) for time in range(60)]
    quick = ft.settings("evidence", width=8, queries=200, passes=1)
    (comparison,) = ft.backtest(samples.table(rows), quick, task="when", within=2).comparisons
    assert comparison.outcome != "too few"
    assert comparison.baseline_score == pytest.approx(1, abs=0.01)


def test_the_verdict_owns_up_to_a_count_that_is_far_off():
    rows = [(f"s{who}", "r", f"o{who}", time) for who in range(20) for time in range(60)]
    quick = ft.settings("evidence", width=8, queries=200, passes=1)
    burst = [(f"s{who}", "r", f"o{other}", 56) for who, other in product(range(20), range(20)) if other < who]
    report = ft.backtest(samples.table(rows + burst), quick, task="when", within=2, at=55, split=(0.5, 0.1))
    assert report.verdict.endswith("first-time events, and 190 came.")
    assert report.cautions[-1] in report.to_html()
