"""Every model finds a planted pattern on each kind of data, and finds none in noise."""

import numpy as np
import polars as pl
import pytest

import foretell as ft
from tests import samples
from tests.conformance.fits import IN_DEPTH, each
from tests.conformance.questions import ask
from tests.conformance.worlds import KINDS

LISTING = ("predict", "next_set", "effects")
"""The tasks whose answer is a list of objects."""
BRIEF = {
    "evidence": {"queries": 500},
    "ghnn": {"epochs": 3},
    "dgnn": {"epochs": 2},
    "dnntsp": {"epochs": 10},
}
"""Timed events and facts are learned with the default settings, and the other kinds with these."""


@each(fit for fit in IN_DEPTH if fit.data == "events" and "predict" in fit.tasks)
def test_random_events_score_at_chance(fit):
    rng = np.random.default_rng(0)
    rows = [(f"e{s}", "r", f"e{o}", t // 10) for t, (s, o) in enumerate(rng.integers(0, 20, (800, 2)))]
    scores = ft.backtest(samples.table(rows), fit.model, split=(0.6, 0.1), raw=True).scores
    assert scores["mrr"][0] == pytest.approx(np.mean(1 / np.arange(1, 21)), abs=0.04)


@each(fit for fit in IN_DEPTH if fit.data in KINDS and fit.data != "facts")
def test_a_planted_pattern_is_learned(fit):
    """Most events go to one object, so that even a count of popularity can find it."""
    world, tasks = fit.world, [task for task in fit.tasks if task in LISTING]
    planted = (pl.col("time") % 4 > 0) & pl.col("relation").is_in(["calls", "visits"])
    rows = world.rows().with_columns(object=pl.when(planted).then(pl.lit("hub")).otherwise("object"))
    settings = {} if fit.data == "events" else BRIEF.get(fit.model, {})
    model = ft.fit(world.read(rows), ft.settings(fit.model, **settings), tasks=tasks)
    for task in tasks:
        right = _country_of("wave0") if task == "effects" and fit.data == "mixed" else "hub"
        assert ask(model, task, world)["object"][0] == right, task


@each(fit for fit in IN_DEPTH if fit.data == "facts")
def test_a_wave_is_found_to_be_in_the_country_of_its_quake(fit):
    model = samples.fitted(*fit)
    for task in (task for task in fit.tasks if task in LISTING):
        assert _country_of("wave0") in ask(model, task, fit.world, k=4).filter(query=0)["object"], task


def _country_of(event):
    return samples.facts().filter(subject=event, relation="country")["object"].item()
