"""What a curator does: judge claims, find gaps, and accept or reject what was found."""

import io
import zipfile
from functools import cache

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.forecaster.changes import Change, plan_update
from foretell.server.served import ServedModel
from tests import samples
from tests.samples import table

NAMES = ["subject", "relation", "object"]
PEOPLE, TOWNS, COUNTRIES = 160, 24, 6
GAPS = [(f"person{p}", "citizen of", f"country{p % TOWNS % COUNTRIES}") for p in range(3, PEOPLE, 17)]
both_models = pytest.mark.parametrize("name", ["evidence", "transh"])


@cache
def world():
    rng = np.random.default_rng(1)
    rows = [(f"town{t}", "lies in", f"country{t % COUNTRIES}") for t in range(TOWNS)]
    rows += [(f"country{c}", "official language", f"language{c % 3}") for c in range(COUNTRIES)]
    for p in range(PEOPLE):
        rows += [(f"person{p}", "born in", f"town{p % TOWNS}"), (f"person{p}", "spouse", f"person{p ^ 1}")]
        rows += [(f"person{p}", "citizen of", f"country{p % TOWNS % COUNTRIES}")]
        rows += [(f"person{p}", "plays", f"game{game}") for game in rng.permutation(9)[: rng.integers(1, 4)]]
        rows += [(f"person{p}", "taught", f"person{p + 6}")] * (p % 3 == 0 and p + 6 < PEOPLE)
    return table([row for row in rows if row not in GAPS])


@cache
def _copier(name):
    return samples.copier(ft.fit(world(), name, tasks=["predict", "check"]))


def fitted(name):
    return _copier(name)()


def triples(answer):
    return answer.select(NAMES).rows()


def new(claims):
    return claims.select(NAMES).join(world(), on=NAMES, how="anti")


@both_models
def test_every_kind_of_absurd_claim_is_implausible(name):
    model, facts = fitted(name), world()
    people = [f"person{p}" for p in range(40)]
    kinds = {
        "outside": table([(a, "official language", b) for a, b in zip(people, people[::-1], strict=True)]),
        "swapped": facts.with_columns(subject="object", object="subject"),
        "swapped, of one kind": facts.filter(relation="taught").with_columns(subject="object", object="subject"),
        "loop": facts.with_columns(object="subject"),
        "relation": facts.with_columns(pl.col("relation").shuffle(0)),
    }
    for kind, claims in kinds.items():
        assert model.check(new(claims))["plausible"].mean() <= 0.05, kind
    assert model.check(table(GAPS))["plausible"].mean() >= 0.8


@both_models
def test_a_graph_that_has_loops_may_have_more(name):
    loops = [(f"person{p}", "employs", f"person{p}") for p in range(60)]
    model = ft.fit(pl.concat([world(), table(loops[:50])]), name, tasks=["check"])
    assert model.check(table(loops[50:]))["plausible"].mean() >= 0.7


def test_an_explanation_names_what_is_absurd_and_agrees_with_check():
    model, claim = fitted("evidence"), {"subject": "game1", "relation": "citizen of", "object": "country1"}
    explanation = model.explain(**claim)
    assert explanation.probability == pytest.approx(model.check(**claim)["probability"][0], rel=1e-4)
    assert explanation.reasons.filter(kind="schema")["weight"].item() < -1


@both_models
def test_suggestions_are_new_facts_with_the_probability_of_check(name):
    model = fitted(name)
    found = model.suggest(30)
    assert found.height == new(found).unique().height == 30
    assert found["probability"].is_sorted(descending=True)
    np.testing.assert_allclose(found["probability"], model.check(found.select(NAMES))["probability"], rtol=1e-4)
    assert len(set(triples(found.head(12))) & set(GAPS)) >= {"evidence": 8, "transh": 5}[name]


@both_models
def test_suggestions_keep_to_the_names_given(name):
    model, (subject, relation, country) = fitted(name), GAPS[2]
    assert triples(model.suggest(1, subject=subject, relation=relation)) == [GAPS[2]]
    assert set(model.suggest(5, object=country)["object"]) == {country}
    assert set(model.suggest(50, relation=["plays", "taught"])["relation"]) <= {"plays", "taught"}


@both_models
def test_statements_of_which_some_have_dates_are_checked(name):
    years = pl.when(relation="born in").then(1900 + pl.int_range(pl.len()) % 50)
    model = ft.fit(world().with_columns(time=years), name, tasks=["check"])
    assert model.check(table(GAPS))["plausible"].mean() >= 0.7
    assert not model.check(subject="town1", relation="spouse", object="game2")["plausible"][0]
    assert model.doubtful(5).height == 5


def reject(*facts):
    return table(list(facts)).with_columns(label=False)


def assert_rejected(model, fact):
    answer = model.check(table([fact])).row(0, named=True)
    assert [answer[name] for name in ("probability", "plausible", "known", "rejected")] == [0, False, False, True]
    assert fact not in triples(model.suggest(50, subject=fact[0]))
    assert fact not in triples(model.predict(subject=fact[0], relation=fact[1], k=50, include_known=True))


@both_models
def test_a_rejection_holds_through_every_change_and_a_save(name):
    model, own = fitted(name), ("person0", "citizen of", "country0")
    decisions = pl.concat([reject(GAPS[0], own, own), table([GAPS[1], world().row(0)]).with_columns(label=True)])
    assert model.update(decisions).last_change == Change(added=1, known=1, removed=1, rejected=2)
    assert model.update(decisions).last_change == Change(known=4)
    assert len(model.events) == len(world())
    model = samples.copier(model.remove(relation="taught").rename({"country0": "Utopia"}))()
    for each in (model, samples.copier(model)().refit()):
        assert_rejected(each, GAPS[0])
        assert_rejected(each, ("person0", "citizen of", "Utopia"))


def test_a_rejection_is_explained_and_can_be_taken_back():
    model, claims = fitted("evidence").update(reject(*GAPS[:2])), table(GAPS[:2])
    assert model.explain(**claims.row(0, named=True)).probability == 0
    assert model.update(claims[0]).remove(claims[1]).last_change == Change(removed=1)
    assert model.check(claims).select("plausible", "known", "rejected").rows() == [
        (True, True, False),
        (True, False, False),
    ]


def test_false_rows_in_the_fitted_table_are_rejections():
    model = ft.fit(pl.concat([world().with_columns(label=True), reject(GAPS[0], world().row(0))]), "transh")
    assert_rejected(model, GAPS[0])
    assert not model.check(world().head(1))["rejected"][0]


def test_a_rejection_of_a_dated_statement_takes_it_out():
    model = ft.fit(world().with_columns(time=pl.when(relation="born in").then(1900)), "transh")
    fact = ("person0", "born in", "town0")
    assert model.update(reject(fact)).last_change == Change(removed=1, rejected=1)
    assert model.check(table([fact])).select("known", "rejected").row(0) == (False, True)


def test_a_rejection_is_replayed_from_the_log_and_erased_with_its_name(tmp_path):
    fitted("transh").save(path := tmp_path / "model")
    served, rows = ServedModel(path), ft.read(reject(GAPS[0], ("Quillon", "plays", "game1")))
    assert served.post(lambda model: plan_update(model.store, rows))["rejected"] == 2
    model = ft.load(path)  # while the file itself has neither
    served.close()
    assert_rejected(model, GAPS[0])
    model.forget("Quillon").save(content := io.BytesIO())
    assert "Quillon" not in pl.read_parquet(zipfile.ZipFile(content).read("entities.parquet"))["name"]
    assert_rejected(model, GAPS[0])
    assert ft.load(path).store.denials.rows.size == 2


@both_models
def test_a_refit_learns_from_rejections(name):
    model = fitted(name)
    guesses = model.suggest(120, relation="plays").select(NAMES)
    before = model.check(guesses[1::2])["probability"].mean()
    model.update(guesses[::2].with_columns(label=False)).refit()
    assert model.check(guesses[1::2])["probability"].mean() < before - 0.05
    assert model.check(table(GAPS))["plausible"].mean() >= 0.8
