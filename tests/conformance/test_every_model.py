"""The laws that every registered model keeps, in each question that it offers, on each kind and layout of data."""

import subprocess
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.forecaster.questions import QUESTIONS
from foretell.models.registry import MODELS, PARTS, TASKS
from tests import samples
from tests.conformance.fits import IN_DEPTH, PROMISED, Fit, assert_all_same, assert_same, each
from tests.conformance.questions import about, answers, ask, names_an_entity, takes
from tests.conformance.worlds import KINDS, WORLDS
from tests.samples import DAYS

TIME_COLUMNS = ("time", "median", "low", "high", "expected", "within", "start", "end", "until")
TIMED = [fit for fit in IN_DEPTH if fit.world.kind != "facts"]
WITHOUT_CASES = {
    Fit("evcbr", "bipartite"): "There is no past case",  # no object has properties of its own
    Fit("evcbr", "relationless"): "Effects need relations",
}


class Case(NamedTuple):
    """An answer that `tests/storage` keeps beside a model file of each version. `FITS` lists those files."""

    model: str
    data: str
    task: str

    def ask(self, model):
        return ask(model, self.task, WORLDS[self.data])


FITS = [fit for fit in IN_DEPTH if fit.data in ("events", "facts")]


def tasks_of(model, data):
    return [Case(model, data, task) for task in Fit(model, data).tasks]


def test_the_suite_covers_every_model_question_and_kind_of_data():
    assert {fit.model for fit in IN_DEPTH} == set(MODELS)
    assert {kind for part in PARTS for kind in part.data} == set(KINDS)
    assert set(TASKS) <= {question.task for question in QUESTIONS.values()}
    assert {name for fit in IN_DEPTH for name in fit.fitted().methods} == set(QUESTIONS)


@each(fit for fit in PROMISED if fit not in WITHOUT_CASES)
def test_it_answers_what_the_registry_promises_and_refuses_the_rest(fit):
    model = fit.fitted()
    assert model.training.data == fit.world.kind
    assert set(model.tasks) == set(fit.tasks)
    assert {name for name, question in QUESTIONS.items() if question.task in (None, *fit.tasks)} <= set(model.methods)
    for name, question in QUESTIONS.items():
        if name in model.methods:
            assert ask(model, name, fit.world).height, name
        else:
            refusal = (
                "has no embeddings"
                if question.task == "embed"
                else f"(does not answer|No model answers) {question.task}"
            )
            with pytest.raises(ft.ForetellError, match=refusal):
                ask(model, name, fit.world)


@each(WITHOUT_CASES)
def test_a_layout_that_cannot_hold_causes_and_effects_is_refused(fit):
    with pytest.raises(ft.ForetellError, match=WITHOUT_CASES[fit]):
        ask(fit.fitted(), "effects", fit.world)


@each(IN_DEPTH)
def test_a_query_does_not_depend_on_its_batch(fit):
    model, world, order = fit.fitted(), fit.world, [2, 0, 3, 1]
    for question in (question for question in model.methods if takes(question, "queries")):
        together, shuffled = (ask(model, question, world, queries) for queries in (world.queries, world.queries[order]))
        for query in range(len(order)):
            alone = ask(model, question, world, world.queries[query]).drop("query")
            with about(question):
                assert_same(alone, together.filter(query=query).drop("query"))
                assert_same(alone, shuffled.filter(query=order.index(query)).drop("query"))


@each(TIMED)
def test_later_events_do_not_change_an_answer(fit):
    model, world = fit.fitted(), fit.world
    times = world.time(DAYS - 5), world.time(DAYS)
    before = [answers(model, world, time=time) for time in times]
    later = [("g0m0", "calls", "stranger"), ("g1m1", "greets", "g0m0"), ("g0m0", "calls", "g3m3")] * 5
    later += [("quake0", "has effect", "wave1"), ("wave0", "country", "elsewhere")]
    model.update(world.adapt(samples.table([(*triple, DAYS + i // 3) for i, triple in enumerate(later)])))
    for time, earlier in zip(times, before, strict=True):
        assert_all_same(earlier, answers(model, world, time=time))


@each(IN_DEPTH)
def test_two_updates_equal_one(fit):
    def unnumbered(model):
        """An event's `row` is its place in the table that brought it."""
        return {question: answer.drop("row", strict=False) for question, answer in answers(model, fit.world).items()}

    first, second = fit.world.updates
    twice = fit.fitted()
    answers(twice, fit.world)  # whatever a question caches, the update has to renew
    answers(twice.update(first), fit.world)
    assert_all_same(unnumbered(twice.update(second)), unnumbered(fit.fitted().update(pl.concat([first, second]))))


@each(IN_DEPTH)
def test_new_names_can_be_asked_about(fit):
    model, newcomers = fit.fitted().update(pl.concat(fit.world.updates)), fit.world.newcomers
    for question, answer in answers(model, fit.world, newcomers, k=1000).items():
        lonely = question == "nearest" and fit.world.options.get("bipartite")  # no other subject has had its object
        assert answer.is_empty() == bool(lonely), question
        if question in ("predict", "next_set"):
            assert newcomers["object"][0] in answer["object"], question


@each(IN_DEPTH)
def test_an_unknown_name_is_an_error_or_a_marked_fallback(fit):
    model, query = fit.fitted(), fit.world.queries[0]
    name = query["subject"][0]
    typo = query.with_columns(subject=pl.lit(name + "x"))
    for question in filter(names_an_entity, model.methods):
        with about(question), pytest.raises(ft.ForetellError, match=f"Did you mean '{name}'"):
            ask(model, question, fit.world, typo)
        if takes(question, "unknown"):
            answer = ask(model, question, fit.world, typo, unknown="fallback")
            assert answer.height, question
            if QUESTIONS[question].tabular:
                assert answer["unknown"].all(), question
                assert answer["probability"].is_between(0, 1).all(), question


def test_saved_models_answer_alike_in_a_new_process(tmp_path):
    for fit in IN_DEPTH:
        fit.fitted().save(tmp_path / "-".join(fit))
    script = (
        "import pathlib, sys, foretell as ft; from tests.conformance.questions import WORLDS, answers\n"
        "for path in list(pathlib.Path(sys.argv[1]).iterdir()):\n"
        "    world = WORLDS[path.name.split('-')[1]]\n"
        "    for question, answer in answers(ft.load(path).update(world.updates[0]), world).items():\n"
        "        answer.write_parquet(f'{path}-{question}')"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    for fit in IN_DEPTH:
        for question, answer in answers(fit.fitted().update(fit.world.updates[0]), fit.world).items():
            name = "-".join([*fit, question])
            with about(name):
                assert_same(answer, pl.read_parquet(tmp_path / name))


@each(fit for fit in IN_DEPTH if fit not in TIMED)
def test_the_same_seed_gives_the_same_answers_as_the_saved_model(fit):
    """Where there are times, the next test shows this too, with its second fit."""
    assert_all_same(answers(fit.on(fit.world.read()), fit.world), answers(fit.fitted(), fit.world))


@each(TIMED)
def test_the_same_seed_gives_the_same_answers_in_any_unit_of_time(fit):
    """Days become seconds, and dates become midnights."""
    world = fit.world
    dated = world.table()["time"].dtype == pl.Date

    def finer(days):
        return days.cast(pl.Datetime) if dated else days * 86_400

    fine = replace(world, clock=lambda day: finer(world.clock(day)))
    found = answers(fit.on(fine.read()), fine)
    for question, coarse in answers(fit.fitted(), world).items():
        times = [name for name in coarse.columns if name in TIME_COLUMNS]
        with about(question):
            assert_same(coarse.drop(times), found[question].drop(times))
            for name in times:
                np.testing.assert_allclose(_days(coarse[name], 1), _days(found[question][name], 86_400), atol=1)


def _days(times, per_day):
    """Numbers, dates or durations, as numbers of days."""
    if not times.dtype.is_temporal():
        return times.to_numpy() / per_day
    in_microseconds = times.cast(pl.Duration("us") if times.dtype == pl.Duration else pl.Datetime("us"))
    return in_microseconds.to_physical().to_numpy() / 86_400e6


@each(fit for fit in IN_DEPTH if "predict" in fit.tasks)
def test_probabilities_leave_room_only_for_someone_new(fit):
    model, queries = fit.fitted(), fit.world.queries
    for side in ["object"] if fit.world.kind == "sequences" else queries.columns:
        for _, rows in model.predict(queries.drop(side), k=10_000, include_known=True).group_by("query"):
            assert rows["probability"].is_sorted(descending=True), side
            assert rows[side].is_unique().all(), side
            assert 0.5 < rows["probability"].sum() <= 1 + 1e-5, side
