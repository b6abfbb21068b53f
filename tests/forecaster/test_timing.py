from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import foretell as ft
from tests import samples
from tests.samples import table

MONDAY = date(2024, 1, 1)
PAIR = {"subject": "a0", "relation": "meets", "object": "b0"}


def fit_when(times_of_pairs):
    rows = [(f"a{i}", "meets", f"b{i}", time) for i, times in enumerate(times_of_pairs) for time in times]
    return ft.fit(table(rows), tasks=["when"])


@pytest.fixture(scope="module")
def ports():
    return samples.fitted(data="ports")


def test_a_pair_that_meets_every_monday():
    model = fit_when([[MONDAY + timedelta(7 * week + pair) for week in range(30)] for pair in range(6)])
    monday, thursday = MONDAY + timedelta(weeks=30), MONDAY + timedelta(weeks=29, days=3)
    assert model.when(**PAIR, within="1d", time=monday)["probability"][0] > 0.8
    on_thursday = model.when(**PAIR, within="1d", time=thursday)
    assert on_thursday["probability"][0] < 0.05
    assert on_thursday["median"][0] == monday
    assert model.when(**PAIR, within="1d", after="4d", time=thursday)["probability"][0] > 0.5


def test_a_pair_that_meets_at_nine():
    rng = np.random.default_rng(0)
    start = datetime(2024, 1, 1, 9)
    days = [np.flatnonzero(rng.random(120) < 0.7).tolist() for _ in range(8)]
    model = fit_when(
        [
            [start + timedelta(day, hours=3 * i, minutes=int(rng.integers(50))) for day in own]
            for i, own in enumerate(days)
        ]
    )
    at_nine, at_three = (model.when(**PAIR, within="1h", time=start + timedelta(121, hours=h)) for h in (0, 6))
    assert at_nine["probability"][0] > 10 * at_three["probability"][0]


@pytest.mark.parametrize("pairs", [1, 12])
def test_an_event_on_three_days_in_ten(pairs):
    rng = np.random.default_rng(0)
    model = fit_when([np.flatnonzero(rng.random(600) < 0.3).tolist() for _ in range(pairs)])
    assert model.when(**PAIR, within=1)["probability"][0] == pytest.approx(0.3, abs=0.08)
    assert model.when(**PAIR, within=3)["probability"][0] == pytest.approx(1 - 0.7**3, abs=0.12)
    assert model.when(**PAIR, within=1, after=20)["probability"][0] == pytest.approx(0.3, abs=0.08)
    assert model.when(subject="a0", relation="meets", within=1)["probability"][0] == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("phases", [[0], [1700, 13, 407, 911]])
def test_gaps_of_exactly_an_hour(phases):
    model = fit_when([[phase + 3600 * step for step in range(150)] for phase in phases])
    answer = model.when(**PAIR, within=3600).row(0, named=True)
    assert answer["median"] - (phases[0] + 3600 * 149) == pytest.approx(3600, rel=0.15)
    assert answer["low"] <= answer["median"] <= answer["high"] < answer["low"] + 1800
    assert model.when(**PAIR, within=7200)["probability"][0] > 0.95


def test_the_chance_is_higher_just_after_a_burst():
    rng = np.random.default_rng(0)
    bursts = [[start + gap for start in rng.uniform(0, 5000, 15) for gap in rng.exponential(3, 5)] for _ in range(10)]
    model = fit_when(bursts)
    calm = model.when(**PAIR, within=5, time=5200.0)["probability"][0]
    model.update(table([("a0", "meets", "b0", time) for time in (5198.5, 5199.0, 5199.8)]))
    assert model.when(**PAIR, within=5, time=5200.0)["probability"][0] > max(0.3, 5 * calm)


def test_a_first_time_triple_follows_the_rule(ports):
    asked = {"subject": "Riga", "relation": "suspends", "object": "Newport", "within": "3d"}
    chances = []
    for relation in ("ships to", "complains about"):
        model = samples.fitted(data="ports").update(table([("Riga", relation, "Newport", date(2024, 5, 29))]))
        chances.append(model.when(**asked)["probability"][0])
    assert chances[0] < 0.1
    assert chances[1] == pytest.approx(0.75, abs=0.25)
    assert ("Riga", "suspends", "Newport") in model.outlook(within="3d", by="rise").select(
        "subject", "relation", "object"
    ).rows()


def test_the_outlook_agrees_with_when_and_misses_nothing_likely(ports):
    outlook = ports.outlook(within="7d", k=15)
    again = ports.when(outlook.select("subject", "relation", "object"), within="7d")
    np.testing.assert_allclose(outlook["probability"], again["probability"], rtol=1e-5)
    seen = ports.events.to_polars().drop("time").unique()
    assert outlook["probability"].min() >= ports.when(seen, within="7d")["probability"].top_k(15).min() - 1e-6
    first = ports.events.to_polars().join(outlook.head(1), on=seen.columns)
    assert outlook["usual"][0] == pytest.approx(1 - np.exp(-7 * first.height / 150))


@pytest.mark.parametrize("only", [{"subject": "Riga"}, {"object": "Riga"}, {"relation": "suspends"}])
def test_the_outlook_keeps_to_its_filter(ports, only):
    outlook = ports.outlook(within="7d", k=5, by="rise", **only)
    assert outlook.filter(**only).height == 5
    assert (outlook["probability"] - outlook["usual"]).is_sorted(descending=True)


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ({"within": "-7d"}, "not negative"),
        ({"within": "0d"}, "longer than zero"),
        ({"within": "a while"}, "Cannot read within"),
        ({"within": 7}, '"7d"'),
        ({"within": "10y"}, "beyond the model's reach of 150 days"),
        ({"within": "100d", "after": "100d"}, "beyond the model's reach"),
    ],
)
def test_a_bad_horizon_names_its_fault(ports, window, message):
    with pytest.raises(ft.ForetellError, match=message):
        ports.when(subject="Riga", relation="ships to", **window)
    with pytest.raises(ft.ForetellError, match=message):
        ports.outlook(**window)


def test_the_timeline_has_the_past_and_the_hazard(ports, tmp_path):
    asked = ports.outlook(within="7d", k=1).select("subject", "relation", "object").row(0, named=True)
    timeline = ports.timeline(**asked, within="7d")
    assert set(timeline.past) == set(ports.events.to_polars().filter(**asked)["time"])
    week = timeline.hazard.filter(pl.col("end") == timeline.window[1])
    assert week["probability"][0] == pytest.approx(timeline.answer["probability"][0])
    timeline.save(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "past events" in timeline.to_html()


def test_without_a_subject_it_answers_for_every_one(ports):
    roles = ports.events.to_polars().select("subject", "relation").unique().sort(pl.all())
    everyone = ports.when(within="2d").sort("subject", "relation")
    assert everyone.select(roles.columns).equals(roles)
    np.testing.assert_allclose(everyone["probability"], ports.when(roles, within="2d")["probability"], rtol=1e-5)
    one = ports.when(relation="suspends", object="Kobe", within="2d")
    assert sorted(one["subject"]) == roles.filter(relation="suspends")["subject"].to_list()
    assert set(one["object"]) == {"Kobe"}


def test_a_list_in_an_outlook_means_any_of_its_names(ports):
    subjects, relations = ["Riga", "Kobe"], ["ships to", "suspends"]
    each = [ports.outlook(within="7d", k=8, subject=s, relation=r) for s in subjects for r in relations]
    together = ports.outlook(within="7d", k=8, subject=subjects, relation=relations)
    np.testing.assert_allclose(together["probability"], pl.concat(each)["probability"].sort(descending=True)[:8])
