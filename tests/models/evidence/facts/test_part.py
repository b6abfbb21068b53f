import numpy as np
import polars as pl
import pytest

import foretell as ft
from tests.samples import table

PEOPLE, TOWNS, COUNTRIES = 150, 30, 6
UNSTATED = range(0, PEOPLE, 11)
WRONG = ("person7", "citizen of", "country3")


def citizenship(person, shift=0):
    return f"person{person}", "citizen of", f"country{(person % TOWNS + shift) % COUNTRIES}"


def world():
    """People are citizens of the country of their birthplace. Some of that is left unsaid, and one row is wrong."""
    rng = np.random.default_rng(0)
    rows = [(f"town{town}", "lies in", f"country{town % COUNTRIES}") for town in range(TOWNS)]
    for person in range(PEOPLE):
        rows += [(f"person{person}", "born in", f"town{person % TOWNS}")]
        rows += [(f"person{person}", "plays", f"game{game}") for game in rng.permutation(8)[: rng.integers(1, 5)]]
        if person not in UNSTATED:
            rows.append(WRONG if person == 7 else citizenship(person))
    return table(rows)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("facts") / "model"
    ft.fit(world(), tasks=["predict", "check"]).save(path)
    return path


@pytest.fixture
def model(saved):
    return ft.load(saved)


def keywords(fact):
    return dict(zip(("subject", "relation", "object"), fact, strict=True))


def test_a_rule_completes_the_graph_on_every_side(model):
    missing = table([citizenship(person) for person in UNSTATED])
    objects = model.predict(missing.drop("object"), k=1)
    assert objects["object"].equals(missing["object"])
    assert objects["probability"].min() > 0.6
    assert set(model.predict(missing.drop("relation"), k=1)["relation"]) == {"citizen of"}
    citizens = model.predict(relation="citizen of", object="country0", k=3)["subject"]
    assert set(citizens) == set(missing.filter(object="country0")["subject"])


def test_known_answers_leave_little_where_a_relation_has_one_end(model):
    answer = model.predict(subject="person1", relation="born in", k=1, include_known=True)
    assert answer["object"][0] == "town1"
    assert answer["probability"][0] > 0.95


def test_check_tells_true_from_false(model):
    true, false = (model.check(table([citizenship(person, shift) for person in UNSTATED])) for shift in (0, 1))
    assert true["plausible"].all()
    assert not false["plausible"].any()


def test_a_known_fact_is_no_evidence_for_itself(model):
    assert model.doubtful(k=1, relation="citizen of").select("subject", "relation", "object").row(0) == WRONG
    explanation = model.explain(**keywords(WRONG))
    assert explanation.probability < 0.2
    assert "known" in explanation.reasons["kind"]
    assert WRONG not in explanation.events.select("subject", "relation", "object").rows()


def test_explain_shows_the_path_and_agrees_with_check(model):
    fact = keywords(citizenship(20))
    explanation = model.explain(**fact)
    assert explanation.probability == pytest.approx(model.check(**fact)["probability"][0])
    path = explanation.paths.filter(pl.col("events").list.len() == 2).row(0, named=True)
    steps = explanation.events[path["events"]].select("subject", "relation", "object")
    assert steps.rows() == [("person20", "born in", "town20"), ("town20", "lies in", "country2")]
    assert path["rate"] > 0.9
    assert explanation.reasons.filter(kind="rules")["weight"][0] > 0


def test_new_facts_and_new_entities_count_at_once(model):
    model.update(table([("Ada", "born in", "town4"), ("Bo", "born in", "Newtown"), ("Newtown", "lies in", "Newland")]))
    facts = table([("Ada", "citizen of", "country4"), ("Bo", "citizen of", "Newland")])
    assert model.predict(facts.drop("object"), k=1)["object"].equals(facts["object"])
    assert model.check(facts[0])["plausible"].all()


def test_an_end_that_only_updates_have_is_put_forward(model):
    model.update(table([(f"visitor{visitor}", "drinks", "tea") for visitor in range(5)]))
    assert model.predict(subject="person1", relation="drinks", k=1)["object"][0] == "tea"


def test_such_an_end_is_put_forward_after_a_removal_too(model):
    model.remove(relation="plays").update(table([(f"visitor{visitor}", "drinks", "tea") for visitor in range(5)]))
    assert model.predict(subject="person1", relation="drinks", k=1)["object"][0] == "tea"


def test_random_facts_are_not_believed():
    """If a training fact leaked into its own evidence, the head would be sure of its guesses."""
    ids = np.random.default_rng(0).integers(0, [80, 2, 80], (700, 3))
    facts = table([(f"e{s}", f"r{r}", f"e{o}") for s, r, o in ids])
    model = ft.fit(facts[:600], tasks=["predict", "check"])
    assert model.predict(facts[600:].drop("object"), k=1)["probability"].mean() < 0.02
    own, other = (model.check(some)["probability"].mean() for some in (facts[:600], facts[600:]))
    assert own == pytest.approx(other, abs=0.05)


@pytest.mark.parametrize("hidden", [False, True])
def test_validation_says_whether_missing_facts_join_linked_entities(hidden):
    pairs = [(f"a{i}", f"b{i * 7 % 30}") for i in range(90)]
    facts = [(a, "has", b) for a, b in pairs[:70]] + [(b, "of", a) for a, b in pairs[: 70 if hidden else 90]]
    facts += [(a, "is", "thing") for a, _ in pairs]
    model = ft.fit(table(facts), validation=table([(a, "has", b) for a, b in pairs[70:]]), tasks=["check"])
    assert model.answerer("check").statistics.hide_pairs == hidden


@pytest.mark.parametrize("layout", [{}, {"undirected": True}, {"bipartite": True}])
def test_repeats_loops_and_a_relation_with_one_fact(layout):
    rows = [(f"e{i % 9}", "knows", f"e{i * i % 7}") for i in range(24)] * 2 + [("e1", "rules", "e2")]
    model = ft.fit(ft.read(table(rows), **layout), tasks=["predict", "check"])
    for relation in ("knows", "rules"):
        answer = model.predict(subject="e3", relation=relation, k=100, include_known=True)
        assert answer["object"].is_unique().all()
        assert answer.height == (4 if layout.get("bipartite") else 9)
        assert 0.5 < answer["probability"].sum() <= 1 + 1e-6
    for fact in (rows[0], rows[-1]):
        assert 0 < model.explain(**keywords(fact)).probability < 1


def test_two_facts_are_too_few():
    with pytest.raises(ft.ForetellError, match="at least 3"):
        ft.fit(table([("a", "r", "b"), ("b", "r", "c")]), tasks=["predict"])


def test_names_without_history_get_an_answer(model):
    facts = table([("who", "born in", "town1"), ("person1", "born in", "where"), ("person1", "what", "town1")])
    assert model.check(facts, unknown="fallback")["probability"].is_between(0, 1).all()
    assert model.check(facts[:0]).is_empty()
    birthplaces = model.predict(facts[0].drop("object"), k=TOWNS, unknown="fallback")
    assert birthplaces["object"].str.starts_with("town").all()
    assert birthplaces["probability"].sum() > 0.8
    for fact in facts.rows():
        assert np.isfinite(model.explain(**keywords(fact), unknown="fallback").reasons["weight"].to_numpy()).all()
