from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from tests import samples
from tests.forecaster.test_classify import accuracy, clubs, truth


def quick(**values):
    return ft.settings("dgnn", **{"epochs": 1, "size": 16} | values)


def ask(model, **options):
    return model.predict(subject="g0m0", relation="calls", k=30, **options)


def test_updates_in_any_order_give_the_answers_of_a_fresh_replay(tmp_path):
    rng = np.random.default_rng(0)
    model = samples.fitted("dgnn")
    for step in range(12):
        ends = [samples.member(*rng.integers(0, 6, 2)), rng.choice(["g0m0", f"new{step}"])]
        model.update(samples.table([(ends[0], "calls", ends[1], samples.DAYS + step // 3 - 8 * (step % 5 == 4))]))
        model.save(tmp_path / "m")
        for time in (None, int(rng.integers(40, 70))):
            assert_frame_equal(ask(model, time=time), ask(ft.load(tmp_path / "m"), time=time), rel_tol=1e-4)


def test_the_saved_states_are_those_of_a_replay():
    model, replayed = samples.fitted("dgnn"), samples.fitted("dgnn")
    object.__setattr__(replayed.parts["network"], "fitted", None)
    assert_frame_equal(ask(model), ask(replayed))


def test_threads_may_ask_about_different_times():
    model, times = samples.fitted("dgnn"), [60, 20, 45, 30] * 2
    with ThreadPoolExecutor(4) as pool:
        for time, answer in zip(times, pool.map(lambda time: ask(model, time=time), times), strict=True):
            assert_frame_equal(answer, ask(samples.fitted("dgnn"), time=time))


def test_a_new_node_is_followed_without_a_refit():
    rng = np.random.default_rng(0)
    partners = rng.integers(0, 30, (30, 20))
    rows = [(f"s{s}", "r", f"o{partners[s, t // 300]}", t) for t, s in enumerate(rng.integers(0, 30, 3000))]
    model = ft.fit(samples.table(rows), quick(size=64, epochs=2))
    model.update(samples.table([("fan", "r", "star", 3000 + t) for t in range(3)]))
    assert model.predict(subject="fan", relation="r", k=1)["object"][0] == "star"


@pytest.mark.parametrize(
    "values",
    [
        {name: False}
        for name in ("interact", "update", "merge", "propagation", "decay", "threshold", "attention", "softmax")
    ]
    + [{"identities": 0}, {"repeats": 0}],
    ids=str,
)
def test_each_switch_changes_the_model(values):
    usual, changed = (ask(ft.fit(samples.events(), quick(horizon=0.05, **each))) for each in ({}, values))
    assert np.abs(usual["probability"] - changed["probability"]).max() > 1e-6


@pytest.mark.parametrize("options", [{}, {"undirected": True}, {"bipartite": True}], ids=str)
def test_classes_are_found(options):
    model = ft.fit(ft.read(clubs(), **options), quick(size=64))
    assert (
        accuracy(model.classify(truth(range(30)), side="subject" if not options.get("bipartite") else "object")) > 0.6
    )


def test_undirected_events_may_be_written_either_way():
    turned = clubs().rename({"subject": "object", "object": "subject"})
    first, second = (ft.fit(ft.read(events, undirected=True), quick()) for events in (clubs(), turned))
    assert_frame_equal(first.predict(subject=3), second.predict(subject=3))
    np.testing.assert_allclose(
        first.predict(subject=3)["probability"], first.predict(object=3)["probability"], rtol=1e-4
    )


def test_facts_beside_the_events_come_first():
    events = pl.concat([samples.events(), samples.table([("g0m0", "in", "town")])], how="diagonal")
    assert "town" in ask(ft.fit(events, quick()))["object"]
