"""`next_set` on made-up worlds whose chances are known."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

import foretell as ft

START = datetime(2024, 1, 1)
clocks = pytest.mark.parametrize("clock", ["global", "subject"])


def fit(rows, clock="global", seed=0, bipartite=True):
    table = pl.DataFrame(rows, ["subject", "object", "time"], orient="row")
    return ft.fit(ft.read(table, clock=clock, bipartite=bipartite), tasks=["next_set"], seed=seed)


def chances(model, **query):
    return dict(model.next_set(k=1000, **query).select("object", "probability").rows())


def add(model, subject, steps, times):
    model.update({"subject": [subject] * len(steps), "object": list(steps), "time": times})


def shoppers(rng, customers, size, items=60):
    days = (rng.choice(300, 5, replace=False) for _ in range(customers))
    return [
        (f"c{who}", f"i{item}", int(day))
        for who, each in enumerate(days)
        for day in each
        for item in rng.choice(items, size, replace=False)
    ]


@clocks
@pytest.mark.parametrize(("customers", "size", "giant", "visits"), [(200, 3, 5000, 4), (40, 6, 800, 9)])
def test_a_giants_baskets_change_nobody_elses_size(clock, customers, size, giant, visits):
    rows = shoppers(np.random.default_rng(0), customers, size)
    model = fit(rows + [("giant", f"i{i}", 299 - 30 * visit) for visit in range(visits) for i in range(giant)], clock)
    answer = model.next_set(k=3)
    others = answer.filter(pl.col("subject") != "giant")
    np.testing.assert_allclose(others["expected_size"], size, atol=0.02)
    assert others["probability"].mean() == pytest.approx(size / 60, abs=0.03)
    assert answer.filter(subject="giant")["expected_size"][0] == pytest.approx(giant, rel=0.05)


def test_a_subject_with_most_of_the_sets_does_not_set_the_others_taste():
    rng = np.random.default_rng(0)
    rows = [(f"c{who}", rng.choice(["tea", "jam"]), int(t)) for who in range(150) for t in rng.choice(9000, 4, False)]
    found = chances(fit(rows + [("robot", "ping", t) for t in range(9000)]), subject="new", unknown="fallback")
    assert found["ping"] < 0.1
    assert found["tea"] == pytest.approx(0.5, abs=0.1)


@clocks
def test_the_step_before_the_last_decides_and_an_open_case_is_not_taken_for_ending(clock):
    rng = np.random.default_rng(0)
    paths = [("web", "check", "mail", "close"), ("shop", "check", "call", "close"), ("shop", "check", "mail", "close")]
    rows = [
        (f"case{case}", step, 3 * case + 5 * place)
        for case in range(900)
        for place, step in enumerate(paths[rng.choice(3, p=[0.5, 0.35, 0.15])])
    ]
    model = fit(rows, clock)
    for name in ("web", "shop"):
        add(model, name, [name, "check"], [2720, 2725])
    assert chances(model, subject="web")["mail"] > 0.95
    assert chances(model, subject="shop")["call"] == pytest.approx(0.7, abs=0.07)
    assert chances(model, subject="new", unknown="fallback")["web"] == pytest.approx(0.5, abs=0.07)
    answer = model.next_set(k=10)
    assert answer["expected_size"].unique().to_list() == [pytest.approx(1, abs=1e-9)]
    assert answer.filter(subject="shop")["probability"].sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("before", "late"), [(1, 0.3), (5, 0.2)])
def test_a_long_silence_points_to_the_step_that_comes_late(before, late):
    rng, rows = np.random.default_rng(0), []
    for case in range(900):
        slow = rng.random() < late
        minutes = np.cumsum([*rng.uniform(1, 60, before), rng.uniform(3000, 5000) if slow else rng.uniform(1, 60)])
        steps = [*(f"step{place}" for place in range(before - 1)), "ask", "remind" if slow else "answer"]
        rows += [
            (f"case{case}", s, START + timedelta(hours=3 * case, minutes=int(m)))
            for s, m in zip(steps, minutes, strict=True)
        ]
    model = fit(rows)
    now = START + timedelta(days=120)
    add(model, "open", steps[:-1], [now - timedelta(minutes=30 * back) for back in range(before)][::-1])
    add(model, "other", ["ask"], [now + timedelta(days=2)])
    soon, later = (chances(model, subject="open", time=now + timedelta(minutes=wait)) for wait in (1, 1440))
    assert soon["remind"] == pytest.approx(late, abs=0.08)
    assert later["remind"] > 0.9


def test_the_weekday_decides():
    rng = np.random.default_rng(0)
    days = [(who, START + timedelta(days=int(day))) for who in range(150) for day in rng.choice(200, 12, replace=False)]
    rows = [(f"case{who}-{day}", "open", day + timedelta(hours=9)) for who, day in days]
    rows += [(f"case{who}-{d}", "wait" if d.weekday() > 4 else "work", d + timedelta(hours=10)) for who, d in days]
    model = fit(rows)
    for name, day, step in (("wednesday", 205, "work"), ("saturday", 208, "wait")):
        add(model, name, ["open"], [START + timedelta(days=day, hours=9)])
        assert chances(model, subject=name)[step] > 0.9


@clocks
def test_without_signal_a_small_log_gives_the_base_rates_with_any_seed(clock):
    rng, shares = np.random.default_rng(0), {"a": 0.5, "b": 0.3, "c": 0.15, "d": 0.05}
    items = rng.choice(list(shares), 500, p=list(shares.values()))
    rows = [(f"c{rng.integers(40)}", item, time) for time, item in enumerate(items)]
    answers = [fit(rows, clock, seed).next_set(k=4).sort("subject", "object") for seed in range(3)]
    found = np.array([answer["probability"] for answer in answers])
    assert np.abs(found - answers[0]["object"].replace_strict(shares).to_numpy()).mean() < 0.035
    assert np.ptp(found, axis=0).max() < 0.05


def test_whoever_wrote_last_gets_the_reply_and_nobody_writes_to_themselves():
    rng, rows = np.random.default_rng(0), []
    for time in range(0, 3000, 2):
        first, second = (f"p{who}" for who in rng.choice(300, 2, replace=False))
        rows += [(first, second, time), (second, first, time + 1)]
    model = fit(rows, bipartite=False)
    add(model, "p7", ["p250"], [3000])
    assert model.next_set(subject="p250", k=1).select("object", pl.col("probability") > 0.7).row(0) == ("p7", True)
    for new_only in (False, True):
        assert "p250" not in chances(model, subject="p250", new_only=new_only)


@cache
def five_kinds_of_basket(clock):
    rng = np.random.default_rng(0)
    kinds = [["tea"], ["tea", "jam"], ["tea", "jam", "scones"], ["beer", "crisps"], ["beer", "nuts", "limes"]]
    visits = [(who, int(day), kinds[rng.integers(5)]) for who in range(500) for day in rng.choice(99, 5, False)]
    return fit([(f"c{who}", item, day) for who, day, basket in visits for item in basket], clock)


@clocks
def test_the_rest_of_a_basket_follows_the_baskets_that_hold_the_given_items(clock):
    model = five_kinds_of_basket(clock)
    assert chances(model, containing="tea")["jam"] == pytest.approx(2 / 3, abs=0.1)
    assert chances(model, containing="nuts", subject="c3")["limes"] > 0.85
    rest = chances(model, containing=["tea", "jam"])
    assert sorted(rest) == ["beer", "crisps", "limes", "nuts", "scones"]
    assert [item for item, chance in rest.items() if chance >= 0.05] == ["scones"]
    assert model.next_set(containing=["nuts", "nuts"])["expected_size"][0] == pytest.approx(3, abs=0.25)


ONLY_PAIRS = pytest.mark.xfail(reason="The evidence is pairs of items, which gives .62", raises=AssertionError)


@pytest.mark.parametrize("clock", [pytest.param("global", marks=ONLY_PAIRS), "subject"])
def test_several_given_items_give_the_share_of_the_baskets_that_hold_them_all(clock):
    rest = chances(five_kinds_of_basket(clock), containing=["tea", "jam"])
    assert rest["scones"] == pytest.approx(0.5, abs=0.12)


@clocks
@pytest.mark.parametrize("options", [{}, {"new_only": True}, {"containing": ["i1", "i2"]}])
def test_a_top_k_is_the_head_of_the_whole_list(clock, options):
    model = fit(shoppers(np.random.default_rng(0), 40, 4, items=500), clock)
    model.update({"subject": ["c0", "c1"], "object": ["novel", "rare"], "time": [400, 400]})
    whole = model.next_set(subject=["c0", "c2"], k=10_000, **options)
    for k in (5, 150):
        assert model.next_set(subject=["c0", "c2"], k=k, **options).equals(whole.filter(pl.col("rank") <= k))
