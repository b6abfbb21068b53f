"""What `expect` answers, and the laws that its answers keep."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.data.worlds import Sales, draw
from tests import samples

MONDAY, DAYS = date(2023, 1, 2), 280


def fit(table, seed=0, until=None, **options):
    return ft.fit(ft.read(table, time="time", **options), tasks=["expect"], seed=seed, until=until)


def poisson(rates, seed=0):
    """Events of subjects s0, s1, ... from `rates` [subjects, days]."""
    counts = np.random.default_rng(seed).poisson(rates)
    subject, day = (np.repeat(each, counts[counts > 0]) for each in np.nonzero(counts))
    return pl.DataFrame({"subject": [f"s{s}" for s in subject], "time": [MONDAY + timedelta(int(d)) for d in day]})


def on_days(rates, seed=0, **options):
    return fit(poisson(rates, seed), until=MONDAY + timedelta(rates.shape[1]), subject="subject", **options)


@cache
def orders():
    """Twelve customers buy one to three of five products on each order, by two channels. Sundays are quiet."""
    rng = np.random.default_rng(1)
    heads = poisson(np.outer(np.geomspace(0.03, 0.6, 12), np.where(np.arange(DAYS) % 7 == 6, 0.2, 1)))
    heads = heads.with_row_index("set").with_columns(channel=rng.choice(["web", "web", "shop"], heads.height))
    lines = heads[np.repeat(np.arange(heads.height), rng.integers(1, 4, heads.height))]
    return lines.with_columns(object=rng.choice(list("aabcde"), lines.height), amount=rng.gamma(2, 10, lines.height))


@cache
def shop():
    return fit(orders(), until=MONDAY + timedelta(DAYS), set="set", bipartite=True, columns=["amount", "channel"])


def one(model, column="probability", **question):
    return model.expect(**{"within": "14d"} | question)[column].item()


def test_the_answer_has_a_row_for_each_group_and_step():
    answer = shop().expect(within="1mo", every="2w", by=["subject", "channel"], total="amount")
    numbers = ["probability", "count", "count_low", "count_high", "usual", "total", "total_low", "total_high"]
    assert answer.columns[:12] == ["subject", "channel", "start", "end", *numbers]
    assert answer.height == 3 * orders().n_unique(["subject", "channel"])
    assert answer.head(3).select("start", "end").rows() == [
        (date(2023, 10, 9), date(2023, 10, 23)),
        (date(2023, 10, 23), date(2023, 11, 6)),
        (date(2023, 11, 6), date(2023, 11, 9)),
    ]
    assert (answer["probability"] <= answer["count"]).all()
    assert (answer["count_low"] <= answer["count_high"]).all()
    assert one(shop(), "usual") == pytest.approx(orders().height * 14 / DAYS)


@pytest.mark.parametrize("by", ["subject", "object", "channel", ["subject", "object"]])
def test_groups_add_up_to_their_whole(by):
    whole, groups = (shop().expect(within="4w", total="amount", by=each) for each in (None, by))
    for name in ("count", "total"):
        assert 0.96 * whole[name].item() < groups[name].sum() <= 1.002 * whole[name].item()


@pytest.mark.parametrize("question", [{}, {"by": "subject"}, {"object": ["a", "b"], "of": "sets"}])
def test_steps_add_up_to_their_window(question):
    whole, steps = (shop().expect(within="30d", total="amount", every=every, **question) for every in (None, "4d"))
    for name in ("count", "total", "usual"):
        np.testing.assert_allclose(steps[name].to_numpy().reshape(whole.height, -1).sum(axis=1), whole[name], 1e-6)


def test_a_wider_or_longer_question_is_at_least_as_likely():
    chain = [
        {"subject": "s3", "object": "b", "where": {"channel": "web"}},
        {"subject": "s3", "object": "b"},
        {"subject": "s3", "object": ["b", "c"]},
        {"subject": ["s3", "s0"], "object": ["b", "c"]},
        {"subject": ["s3", "s0"], "object": ["b", "c", "e"]},
        {"subject": ["s3", "s0"]},
        {},
    ]
    for column in ("probability", "count"):
        found = np.array(
            [[one(shop(), column, within=f"{days}d", **each) for days in (1, 6, 7, 400)] for each in chain]
        )
        assert (np.diff(found, axis=0) >= -1e-9).all()
        assert (np.diff(found, axis=1) >= -1e-9).all()


def test_one_forecast_has_one_number():
    model, numbers = shop(), ["probability", "count", "count_low", "count_high", "usual"]
    rows = model.expect(within="2w", by="subject", object=["a", "c"], total="amount").filter(subject="s5")
    named = model.expect(within="2w", subject="s5", object=["a", "c"])
    asked = model.expect(pl.DataFrame({"subject": ["s1", "s5", None, "s5"]}), within="2w", object=["c", "a"])
    assert asked["query"].to_list() == [0, 1, 2, 3]
    for other in (rows, asked[1], asked[3]):
        assert_frame_equal(named.select(numbers), other.select(numbers))
    assert asked["count"][2] == pytest.approx(one(model, "count", object=["a", "c"]))
    assert one(model, subject="s5", of="sets") == one(model, subject="s5")


def test_sets_count_an_order_once():
    true = 0.6 * 6.2 * 2
    assert one(shop(), "count", subject="s11", of="sets") == pytest.approx(true, rel=0.2)
    assert one(shop(), "count", subject="s11") == pytest.approx(2 * true, rel=0.2)
    everything = {"subject": "s11", "of": "sets", "object": list("abcde")}
    assert 0.8 * true < one(shop(), "count", **everything) <= one(shop(), "count", subject="s11", of="sets")
    assert one(shop(), "usual", **everything) == pytest.approx(one(shop(), "usual", subject="s11", of="sets"))


def test_a_single_triple_has_the_chance_that_when_gives():
    model, window = samples.fitted(), {"within": 3, "after": 1}
    triples = pl.DataFrame({"subject": "g0m0", "relation": "calls", "object": ["g0m1", "g0m2", "g3m3", None]})
    chances = model.expect(triples, **window)["probability"]
    np.testing.assert_allclose(chances, model.when(triples, **window)["probability"], 1e-5)
    wider = [{"object": ["g0m2", "g3m3"], "relation": "calls"}, {"relation": ["calls", "visits"]}, {}]
    found = [one(model, subject="g0m0", **window, **each) for each in wider]
    assert chances[1] <= found[0] <= chances[3] <= found[1] + 1e-9 <= found[2] + 2e-9


@pytest.mark.parametrize("sides", [["subject"], ["subject", "object"], ["subject", "relation"]], ids="-".join)
def test_a_subject_has_the_chance_that_when_gives_whichever_sides_the_data_has(sides):
    rng = np.random.default_rng(0)
    sizes = {"subject": 30, "relation": 2, "object": 5}
    table = {side: [f"{side}{each}" for each in rng.integers(sizes[side], size=300)] for side in sides}
    model = ft.fit(pl.DataFrame(table | {"time": rng.integers(200, size=300)}), tasks=["when", "expect"])
    keys = [side for side in sides if side != "object"]
    both = model.expect(within=5, by=keys).join(model.when(within=5), keys)
    assert both.height >= 30
    np.testing.assert_allclose(both["probability"], both["probability_right"], 1e-5)
    assert (both["count"] >= both["probability"]).all()
    pair = both.filter(pl.col("subject").is_in(["subject0", "subject1"]))["probability"].max()
    assert pair <= one(model, within=5, subject=["subject0", "subject1"]) + 1e-9 <= one(model, within=5) + 2e-9


def test_a_question_sees_nothing_from_its_own_time_on():
    cut, question = MONDAY + timedelta(200), {"within": "3w", "by": "channel", "total": "amount"}
    options = {"set": "set", "bipartite": True, "columns": ["amount", "channel"]}
    earlier = fit(orders().filter(pl.col("time") < cut), until=cut, **options)
    assert_frame_equal(earlier.expect(**question), shop().expect(**question, time=cut))


def test_a_later_time_treats_the_gap_as_unknown():
    later, delayed = shop().expect(within="3d", time="2023-10-15"), shop().expect(within="3d", after="6d")
    assert_frame_equal(later.drop("time"), delayed.drop("time"))


@pytest.mark.parametrize(("subjects", "rate", "tolerance"), [(1, 4, 0.12), (8, 0.5, 0.15), (300, 0.03, 0.3)])
def test_without_signal_the_answer_is_the_base_rate(subjects, rate, tolerance):
    answer = on_days(np.full((subjects, DAYS), rate)).expect(within="2w", by="subject")
    assert np.quantile(np.abs(answer["count"] / (14 * rate) - 1), 0.95) < tolerance
    assert answer["probability"].mean() == pytest.approx(-np.expm1(-14 * rate), abs=0.04)


def test_little_data_barely_depends_on_the_seed():
    table = poisson(np.outer(np.geomspace(0.004, 0.1, 60), np.ones(DAYS)))
    found = [fit(table, seed, subject="subject").expect(within="30d", by="subject")["probability"] for seed in range(3)]
    assert np.ptp(found, axis=0).max() < 0.05


@pytest.mark.parametrize("days", [[0], [0, 0], [0, 1], [0, 3, 4]])
def test_the_shortest_history_has_an_answer(days):
    model = fit({"time": [MONDAY + timedelta(day) for day in days], "amount": 5}, columns="amount")
    answer = model.expect(within="30d", total="amount").row(0, named=True)
    assert 0.5 < answer["probability"] <= 1 < answer["count"] < 90
    assert answer["count_low"] < answer["count"] < answer["count_high"]
    assert answer["total"] == pytest.approx(5 * answer["count"], rel=0.01)
    assert model.explain_expect(within="30d").checked == 0


def test_each_group_keeps_to_its_own_weekdays():
    week = np.array([[3, 3, 3, 3, 3, 0, 0], [0, 0, 0, 0, 0, 5, 5], [1, 1, 1, 1, 1, 1, 1], [0.6, 0, 0, 0, 0, 0, 0]])
    answer = on_days(np.tile(week, 40)).expect(within="1w", every="1d", by="subject")
    np.testing.assert_allclose(answer["count"].to_numpy().reshape(4, 7), week, rtol=0.3, atol=0.08)


def test_a_busy_series_is_sure_of_its_quiet_days_too():
    answer = on_days(np.tile([[100, 100, 100, 100, 100, 10, 10]], 40)).expect(within="1w", every="1d")
    assert answer["probability"].min() > 0.97
    np.testing.assert_allclose(answer["count_high"] - answer["count_low"], [26] * 5 + [8] * 2, rtol=0.35)


def test_a_rise_of_the_whole_lifts_groups_that_do_not_show_it_alone():
    level = np.where(np.arange(DAYS) < DAYS - 14, 1, 1.6)
    rates = np.outer(np.geomspace(0.005, 0.08, 3000), level)
    assert one(on_days(rates), "count", within="1w") == pytest.approx(7 * rates[:, -1].sum(), rel=0.17)


def test_a_season_and_a_trend_go_on():
    day = np.arange(4 * 365 + 120)
    rates = (4 + day / 200) * (1 + 0.6 * np.cos(2 * np.pi * day / 365.25))
    answer = on_days(rates[None, :-300]).expect(within="300d", every="30d")
    np.testing.assert_allclose(answer["count"], rates[-300:].reshape(10, 30).sum(axis=1), rtol=0.22)


@pytest.mark.parametrize(
    ("times", "asked", "quiet", "due"),
    [
        ([date(2020 + month // 12, month % 12 + 1, 1) for month in range(24)], date(2021, 12, 2), "28d", "31d"),
        ([MONDAY + timedelta(30 * step) for step in range(8)], MONDAY + timedelta(220), "19d", "22d"),
        ([datetime(2023, 1, 1, 9) + timedelta(day) for day in range(60)], datetime(2023, 3, 1, 10), "12h", "24h"),
    ],
)
def test_a_schedule_is_kept_among_random_events(times, asked, quiet, due):
    shares = np.random.default_rng(0).random(300)
    others = [times[0] + (asked - times[0]) * share for share in shares]
    table = {"subject": ["regular"] * len(times) + ["other"] * len(others), "time": times + others}
    model = fit(table, until=asked, subject="subject")
    assert one(model, subject="regular", within=quiet) < 0.05
    assert one(model, subject="regular", within=due) > 0.9
    assert one(model, "count", subject="regular", within=due) == pytest.approx(1, abs=0.15)


def test_a_stray_row_or_a_giant_barely_moves_the_others():
    table = poisson(np.outer(np.geomspace(0.05, 0.5, 10), np.ones(DAYS)))
    stray = pl.DataFrame({"subject": ["s1"], "time": [date(1970, 1, 1)]})
    giant = poisson(np.tile([[300, 0, 0, 0, 0, 0, 0]], 40)).with_columns(subject=pl.lit("x"))
    plain, *others = (
        fit(pl.concat([table, more]), subject="subject").expect(within="3d", by="subject")["count"].head(10)
        for more in (table.clear(), stray, giant)
    )
    for other in others:
        np.testing.assert_allclose(other, plain, rtol=0.15)


@pytest.mark.parametrize(("name", "tail", "returns"), [("churn", 1.2, 0), ("poisson", 0.5, 0.3), ("growth", 0.7, 0)])
def test_counts_and_totals_are_true_in_known_worlds(name, tail, returns):
    sales = Sales(world := draw(name, 1, 6000), tail, returns)
    model, window = ft.fit(sales.events, tasks=["expect"]), {"within": world.axis.duration(world.horizon)}
    answer = model.expect(by="subject", total="amount", time=world.until, **window).sort("subject")
    truth = sales.truth(["subject"], 0, world.horizon)
    for measure in ("count", "total"):
        assert answer[measure].sum() == pytest.approx(truth[measure].sum(), rel=0.25)
        assert np.corrcoef(answer[measure], truth[measure])[0, 1] > 0.85
        assert (truth[f"{measure}_came"] < answer[f"{measure}_low"]).mean() < 0.18
        assert (truth[f"{measure}_came"] > answer[f"{measure}_high"]).mean() < 0.18
    assert (answer["total_low"] < 0).any() == bool(returns)
    assert one(model, "count", **window) == pytest.approx(sales.truth([], 0, world.horizon)["count"].item(), rel=0.25)


def test_an_undirected_event_counts_for_both_ends():
    model = fit(samples.events(), undirected=True)
    there, back = (one(model, within=2, subject=s, object=o) for s, o in (("g0m0", "g1m0"), ("g1m0", "g0m0")))
    assert there == pytest.approx(back, abs=0.005)
    whole = one(model, "count", within=5)
    assert whole == pytest.approx(70, rel=0.1)
    assert model.expect(within=5, by="subject")["count"].sum() == pytest.approx(2 * whole, rel=0.02)


def test_a_model_that_was_not_fitted_for_it_answers_too():
    model = ft.fit(samples.events(), tasks=["classify"])
    assert "expect" in model.methods
    assert one(model, "count", within=1) == pytest.approx(14, rel=0.1)


@pytest.mark.parametrize(
    ("question", "field", "words"),
    [
        ({"total": "price"}, "total", r"columns=\['price'\]"),
        ({"total": "channel"}, "total", "needs numbers"),
        ({"by": "region"}, "by", "It has: amount, channel"),
        ({"by": "subjects"}, "by", "Did you mean 'subject'"),
        ({"by": "relation"}, "by", "no relations"),
        ({"where": {"channel": "wbe"}}, "where", "Did you mean 'web'"),
        ({"where": "web"}, "where", "maps columns to values"),
        ({"subject": ["s1", "s1x"]}, "subject", "Unknown subject 's1x'"),
        ({"subject": []}, "subject", "empty list"),
        ({"every": "1m"}, "every", "at most 1,000 steps"),
        ({"every": 0}, "every", "at most 1,000 steps"),
        ({"within": 0}, "within", "longer than zero"),
        ({"within": "99999y"}, "within", "out of the range"),
        ({"of": "rows"}, "of", "events, sets"),
        ({"time": "2020-01-01"}, "time", "no event before"),
    ],
)
def test_a_wrong_question_names_its_fault(question, field, words):
    with pytest.raises(ft.ForetellError, match=words) as caught:
        shop().expect(**{"within": "7d"} | question)
    assert caught.value.field == field


def test_a_filter_that_nothing_has_matched_has_no_groups():
    answer = shop().expect(within="7d", subject="nobody", by="object", total="amount", unknown="fallback")
    assert answer.is_empty()
    assert "total_high" in answer


def test_reasons_add_up_and_the_record_is_that_of_earlier_answers(tmp_path):
    question = {"within": "4w", "every": "1w", "by": "subject", "total": "amount"}
    result = shop().explain_expect(**question, checks=2)
    assert_frame_equal(result.answer, shop().expect(**question))
    for (name,), reasons in result.reasons.group_by("subject"):
        own = result.answer.filter(subject=name)
        assert reasons["count"].sum() == pytest.approx(own["count"].sum())
        assert reasons.row(0)[2:] == ("usual", pytest.approx(own["usual"].sum()))
    name, start, end, count = result.past.select("subject", "start", "end", "count").row(-1)
    assert count == orders().filter(pl.col("time").is_between(start, end, "left"), subject=name).height

    errors = []
    for weeks in (4, 8):
        answer = shop().expect(**question, time=MONDAY + timedelta(DAYS - 7 * weeks))
        for name, start, end, count in answer.select("subject", "start", "end", "count").rows():
            errors.append(count - orders().filter(pl.col("time").is_between(start, end, "left"), subject=name).height)
    ours, *baselines = result.track_record.to_dicts()
    assert ours["count_error"] == pytest.approx(np.abs(errors).mean())
    assert ours["count_d2"] > baselines[-1]["count_d2"]
    result.save(tmp_path / "fan.png")
    assert (tmp_path / "fan.png").read_bytes().startswith(b"\x89PNG")
    assert "Track record" in result.to_html()


def test_the_backtest_beats_the_baselines_where_customers_leave():
    sales = Sales(world := draw("churn", 0, 8000))
    report = ft.backtest(sales.events, task="expect", within=world.axis.duration(14), total="amount")
    assert report.scores["model"][0] == "evidence"
    assert report.scores["count_d2"][0] > report.scores["count_d2"][1:].max()
    assert report.verdict.startswith("Better than")
