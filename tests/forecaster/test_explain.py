import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.learning.odds import logit
from foretell.tasks.predict.ranker import log_probabilities
from tests import samples
from tests.samples import table

TODAY = date(2024, 5, 30)


@pytest.fixture(scope="module")
def ports():
    return samples.fitted(data="ports")


def test_the_planted_cause_is_cited_by_its_row_and_matters(ports, tmp_path):
    asked = {"subject": "Riga", "relation": "suspends", "object": "Kobe", "time": TODAY}
    news = tmp_path / "news.csv"
    news.write_text(
        "subject,relation,object,time\nLagos,ships to,Dakar,2024-05-28\nRiga,complains about,Kobe,2024-05-28\n"
    )
    explanation = samples.fitted(data="ports").update(news).explain(**asked)
    assert explanation.events.select("relation", "time", "row").row(0) == ("complains about", date(2024, 5, 28), 3)
    assert explanation.reasons["reason"][0].startswith("Riga “complains about” Kobe happened 2 days earlier.")
    assert explanation.paths["events"][0].to_list() == [0]
    assert explanation.probability > max(0.5, 10 * ports.explain(**asked).probability)


@pytest.mark.parametrize(
    "when", [{}, {"time": TODAY}, {"time": date(2024, 6, 4)}, {"time": date(2024, 5, 1), "next": True}]
)
def test_the_probability_is_that_of_predict(ports, when):
    for answer in ports.predict(subject="Riga", relation="ships to", k=30, **when)[[0, 5, 29]].iter_rows(named=True):
        explanation = ports.explain(subject="Riga", relation="ships to", object=answer["object"], **when)
        assert explanation.probability == pytest.approx(answer["probability"], rel=1e-4)
        assert adds_up(explanation)


def adds_up(why):
    return why.reasons["weight"].sum() == pytest.approx(logit(why.probability) - logit(why.baseline), abs=1e-6)


@pytest.mark.parametrize(
    "window", [{"within": "3d"}, {"within": "1w", "after": "2d"}, {"within": "2d", "time": date(2024, 6, 4)}]
)
def test_a_row_of_an_outlook_is_explained_with_its_own_chance(ports, window):
    for row in ports.outlook(k=200, **window)[[0, 10, 199]].iter_rows(named=True):
        triple = {side: row[side] for side in ("subject", "relation", "object")}
        why, anyone = ports.explain(**triple, **window), triple | {"object": None}
        assert why.probability == pytest.approx(row["probability"], rel=1e-4)
        assert adds_up(why)
        why = ports.explain(**anyone, **window)
        assert why.probability == pytest.approx(ports.when(**anyone, **window)["probability"].item(), rel=1e-4)
        assert adds_up(why)
    assert why.until == TODAY
    assert ("the record ends" in why.summary) == ("time" in window)
    assert "the record ends" not in ports.explain(**triple, within="1d", time="2024-05-29 10:00").summary


@pytest.mark.parametrize("options", [{}, {"within": "7d"}, {"question": "next_set"}])
@pytest.mark.parametrize("time", [date(2024, 2, 1), TODAY])
def test_an_explanation_sees_nothing_from_its_own_time_or_later(ports, options, time):
    asked = {"subject": "Riga", "relation": "ships to", "object": "Kobe", "time": time, **options}
    later = [("Riga", verb, "Kobe", time + timedelta(day)) for verb in ("ships to", "suspends") for day in (0, 1)]
    before, after = ports.explain(**asked), samples.fitted(data="ports").update(table(later)).explain(**asked)
    assert adds_up(before)
    assert str(before) == str(after)
    assert after.events["time"].max() < time


def test_many_repeats_lead_the_reasons():
    days = np.append(np.random.default_rng(0).choice(np.arange(2, 140), 50, replace=False), 1).tolist()
    asked = {"subject": "Troy", "relation": "ships to", "object": "Kobe"}
    rows = [(*asked.values(), TODAY - timedelta(day)) for day in days]
    model = samples.fitted(data="ports").update(table([*rows, ("Troy", "ships to", "Riga", TODAY - timedelta(1))]))
    for options in ({}, {"within": "3d"}):
        leading = model.explain(**asked, **options).reasons["reason"][0]
        assert leading == "Troy “ships to” Kobe has happened 51 times, most recently 1 day earlier."


def test_a_schedule_is_named_with_its_due_day():
    asked = {"subject": "Troy", "relation": "ships to", "object": "Kobe"}
    rows = [(*asked.values(), TODAY - timedelta(6 + 7 * week)) for week in range(20)]
    reasons = samples.fitted(data="ports").update(table(rows)).explain(**asked, within="2d").reasons
    _, sentence, weight = reasons.row(by_predicate=pl.col("kind") == "rhythm")
    assert sentence == "Troy “ships to” Kobe happens every Friday, and is next due on 2024-05-31."
    assert weight > 0.5


def test_a_rule_is_cited_as_rules_has_it_until_it_lapses_or_is_fulfilled(ports):
    rule = ports.rules(k=1, relation="suspends").row(0, named=True)
    asked = {"subject": "Riga", "relation": "suspends", "object": "Kobe", "within": "3d"}

    def explained(*rows):
        news = [("Riga", verb, "Kobe", TODAY - age) for verb, age in rows]
        return samples.fitted(data="ports").update(table(news)).explain(**asked)

    why = explained(("complains about", timedelta(1)))
    assert why.reasons["reason"][0].endswith(rule["rule"])
    assert why.paths["rate"][0] == rule["share"]
    lapsed = explained(("complains about", rule["within"] + timedelta(1)))
    fulfilled = explained(("complains about", timedelta(2)), ("suspends", timedelta(1)))
    assert rule["rule"] not in lapsed.reasons["reason"].str.join()[0] + fulfilled.reasons["reason"].str.join()[0]


def test_a_cases_previous_step_leads_and_reads_without_relations():
    """A case is checked or called at random. It is then paid or closed, by which of the two it was."""
    routes = np.random.default_rng(0).integers(2, size=400).tolist()
    steps = [("open", "check", "pay", "file"), ("open", "call", "close", "file")]
    rows = [(str(case), step, case + 2 * at) for case, way in enumerate(routes) for at, step in enumerate(steps[way])]
    log = pl.DataFrame(rows, ["subject", "object", "time"], orient="row").filter(pl.col("time") < 400)
    model = ft.fit(ft.read(log, bipartite=True))
    _, previous, following, _ = steps[routes[397]]
    for when in ({}, {"time": 400}, {"time": 405, "next": True}):
        for other, chance in model.predict(subject="397", **when).select("object", "probability").rows():
            assert model.explain(subject="397", object=other, **when).probability == pytest.approx(chance, rel=1e-4)
    for options in ({}, {"within": 3}, {"question": "next_set"}):
        why = model.explain(subject="397", object=following, **options)
        assert f"The previous step of “397” was {previous}, 1 time unit earlier." in why.reasons["reason"][:2]
        assert why.reasons.filter(kind="previous")["weight"].item() > 0.5
        assert "→" not in why.summary + why.reasons["reason"].str.join()[0]
        assert adds_up(why)
    finished = model.explain(subject="390", within=3)
    assert finished.probability < 0.05
    assert finished.reasons.filter(kind="previous")["reason"].item().startswith("The previous step of “390” was file")


def test_events_without_objects_read_as_sentences():
    days = [(f"c{c}", date(2023, 1, 1) + timedelta(c + 20 * i)) for c in range(20) for i in range(12)]
    model = ft.fit(ft.read(pl.DataFrame(days, ["subject", "time"], orient="row"), object=False), tasks=["when"])
    why = model.explain(subject="c1", within="3d")
    assert why.probability == pytest.approx(model.when(subject="c1", within="3d")["probability"].item())
    assert why.summary.startswith("As of 2023-08-29, the chance of an event of c1 within 3 days is")
    assert set(why.reasons.filter(pl.col("kind") != "other")["reason"]) == {
        "An event of c1 happens every 20 days, and is next due on 2023-08-30.",
        "c1 has had 12 events, most recently 19 days earlier.",
    }
    assert "happens every 20 days" in why.to_html()
    with pytest.raises(ft.ForetellError, match="no objects, so give within"):
        model.explain(subject="c1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"question": "when"}, "give its horizon as within"),
        ({"question": "predict", "within": "3d"}, "leave within out"),
        ({"next": True, "within": "3d"}, "next belongs to predict"),
        ({"after": "3d"}, "needs within"),
        ({"object": None}, "needs a value for object"),
    ],
)
def test_options_that_do_not_go_together(ports, options, message):
    with pytest.raises(ft.ForetellError, match=message):
        ports.explain(**{"subject": "Riga", "relation": "ships to", "object": "Kobe"} | options)


def test_removing_the_cited_events_matters_far_more_than_removing_others(ports):
    """The weights stay; only the history changes. The other events are the subject's own latest."""
    rng = np.random.default_rng(0)
    history, part = ports.store.history, ports.answerer("predict")
    drops = []
    for number in rng.integers(len(history) - 500, len(history), 25):
        query = history.rows.take([number])
        found = ports.explain(**ports.store.table([number])[:, :4].row(0, named=True))
        numbered = ports.store.table(np.arange(len(history))).with_row_index("number")
        cited = found.events.head(3).join(numbered, on="row")["number"].to_numpy()
        own = np.flatnonzero((history.rows.subject == query.subject) & (history.rows.time < query.time))
        others = rng.choice(np.setdiff1d(own, cited)[-20:], len(cited), replace=False)
        without = [
            history.like(history.rows.take(np.delete(np.arange(len(history)), gone))) for gone in (cited, others)
        ]
        drops.append([found.probability - np.exp(log_probabilities(part, h, query, "object")[0]) for h in without])
    cited, others = np.mean(drops, axis=0)
    assert cited > max(0.25, 5 * abs(others))


def test_rules_are_found_with_their_true_shares(ports):
    rules = ports.rules(k=4)
    planted = {("asks for a quote from", "sends a quote to", True), ("complains about", "suspends", False)}
    assert planted <= set(rules.select("first", "then", "reverse").rows())
    rule = ports.rules(k=1, relation="suspends").row(0, named=True)
    events = ports.events.to_polars().unique()
    complaints = events.filter(pl.col("time") + rule["within"] < TODAY, relation="complains about")
    pairs = complaints.join(events.filter(relation="suspends"), on=["subject", "object"])
    followed = pairs.filter((pl.col("time_right") - pl.col("time")).is_between(timedelta(1), rule["within"]))
    assert rule["cases"] == complaints.height
    assert rule["share"] == pytest.approx(followed.n_unique(["subject", "object", "time"]) / complaints.height)


def test_a_fit_for_explain_alone():
    model = ft.fit(samples.events(), tasks=["explain"])
    assert model.explain(subject="g0m0", relation="calls", object="g0m1").probability > 0.6


def test_an_event_in_the_year_one_can_be_drawn():
    asked = {"subject": "Riga", "relation": "suspends", "object": "Troy"}
    model = samples.fitted(data="ports").update([{**asked, "time": date(1, 1, 5)}])
    assert "past events" in model.timeline(**asked, within="7d").to_html()
    assert "0001-01-05" in model.explain(**asked).to_html()


def test_an_entitys_history(ports):
    events = ports.events.to_polars().filter((pl.col("subject") == "Riga") | (pl.col("object") == "Riga"))
    assert ports.history("Riga", k=7)["time"].to_list() == events["time"].top_k(7).sort(descending=True).to_list()


def test_names_stay_text_in_every_view():
    names = ["<script>alert(1)</script>", "[red]x[/red] {object} $a^$ \x1b[2J 東京"]
    rows = [(names[0], '"><b>', names[1], day) for day in (58, 59)] + [
        (names[0], "calls", "g0m0", 59),
        ("g0m0", "calls", names[1], 59),
    ]
    model = samples.fitted().update(table(rows))
    asked = {"subject": names[0], "relation": '"><b>', "object": names[1]}
    explanation = model.explain(**asked)
    assert "[red]x[/red] {object}" in str(explanation)
    assert "\x1b" not in str(explanation)
    for page in (explanation.to_html(), explanation._repr_html_(), model.timeline(**asked, within=3).to_html()):
        assert "<script>alert" not in page
        assert "<b>" not in page
        assert "東京" in page
        assert not re.search(r'(src|href)="(https?:)?//', page)
