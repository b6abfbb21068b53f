"""A part whose revision or features differ from the file's is fitted again, alone."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.base.errors import Unsupported
from foretell.forecaster.changes import plan_update
from foretell.forecaster.forecaster import load_and_keep
from foretell.models.evidence.timing.part import TimingEvidence
from foretell.server.served import ServedModel
from foretell.storage.archive import read_archive
from foretell.storage.writer import sole_writer
from tests import samples
from tests.samples import DAYS
from tests.storage.files import rewritten

SMALL = ft.settings("evidence", width=8, queries=1000)
EVENTS = samples.events()
LATE = samples.table([("g0m0", "calls", "g0m1", 30), ("g3m3", "calls", "g0m1", 2), ("g0m0", "calls", "g0m1", 30)])
NEWER = samples.table([("g0m0", "calls", "g2m2", DAYS + day) for day in range(5)])


def outdated(model, path, *parts, **stamp):
    """Save the model as if another release had written these parts, in a form that cannot be read."""

    def change(archive):
        for part in parts:
            archive.header["parts"][part] |= (stamp or {"revision": 0}) | {"content": "unreadable"}

    model.save(path)
    return rewritten(path, change)


def weights(model, tmp_path):
    model.save(tmp_path / "weights")
    return read_archive(tmp_path / "weights").arrays


def assert_same_weights(first, second, tmp_path, *parts):
    first, second = weights(first, tmp_path), weights(second, tmp_path)
    names = [name for name in first if name.startswith(parts)]
    assert names
    for name in names:
        np.testing.assert_array_equal(first[name], second[name], name)


@pytest.fixture
def path(tmp_path):
    return outdated(samples.fitted("frequency"), tmp_path / "model", "sets")


@pytest.mark.parametrize("stamp", [{"revision": 0}, {"features": ["gone"]}])
def test_only_the_stale_part_is_refitted_and_only_once(stamp, tmp_path, caplog):
    model = samples.fitted("frequency")
    model.metadata["owner"] = "me"
    path = outdated(model, tmp_path / "model", "sets", **stamp)
    rewritten(path, lambda archive: archive.header["parts"]["ranks"]["content"]["entities"].update(sharpness=7.0))
    before, loaded = path.read_bytes(), ft.load(path)
    assert "weights for next_set do not apply" in caplog.text
    assert "Save the model" in caplog.text
    assert path.read_bytes() == before
    assert loaded.parts["ranks"].entities.sharpness == 7
    assert (loaded.metadata, loaded.training) == ({"owner": "me"}, model.training)
    assert_frame_equal(loaded.next_set(subject="g0m0"), model.next_set(subject="g0m0"))
    caplog.clear()
    loaded.save(path)
    ft.load(path)
    assert not caplog.text


def test_a_refit_repeats_the_fit_with_its_validation_rows_settings_and_seed(tmp_path):
    early = pl.col("time") < 40
    model = ft.fit(EVENTS.filter(early), SMALL, EVENTS.filter(~early), seed=5).update(NEWER)
    loaded = ft.load(outdated(model, tmp_path / "model", "events", "timing"))
    assert_same_weights(model, loaded, tmp_path, "events", "timing", "sets")
    assert loaded.training == model.training
    marks = [loaded.predict(subject="g0m0", relation="calls", time=t, k=1)["in_sample"].item() for t in (59, 60)]
    assert marks == [True, False]
    assert_frame_equal(loaded.events.table, model.events.table)


def test_late_rows_take_their_place_in_time(tmp_path):
    model = ft.fit(EVENTS, SMALL, tasks=["predict", "when"]).update(NEWER).update(LATE)
    loaded = ft.load(outdated(model, tmp_path / "model", "events", "timing"))
    afresh = ft.fit(pl.concat([EVENTS, LATE]), SMALL, tasks=["predict", "when"])
    np.testing.assert_array_equal(afresh.store.history.scales, model.store.history.scales)
    assert_same_weights(afresh, loaded, tmp_path, "events", "timing")
    assert_frame_equal(loaded.events.table, model.events.table)


def test_a_part_that_the_data_no_longer_supports(tmp_path, monkeypatch, caplog):
    def refuse(*_):
        raise Unsupported("Too few waits.")

    path = outdated(samples.fitted(), tmp_path / "model", "timing")
    monkeypatch.setattr(TimingEvidence, "fit", refuse)
    before, model = path.read_bytes(), load_and_keep(path)
    assert "no longer answers when. Too few waits." in caplog.text
    assert path.read_bytes() == before
    model.save(path)
    for each in (model, ft.load(path)):
        assert "when" not in each.methods
        assert each.predict(subject="g0m0", relation="calls").height
        with pytest.raises(ft.ForetellError, match="Too few waits"):
            each.when(subject="g0m0", relation="calls", object="g0m1", within=3)


def is_stale(path):
    return read_archive(path).header["parts"]["sets"]["revision"] == 0


def test_a_command_saves_the_refit_where_it_safely_can(path, monkeypatch, caplog, cli):
    with sole_writer(path):
        assert load_and_keep(path).next_set(subject="g0m0").height
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)
        load_and_keep(path)
    assert is_stale(path)
    assert caplog.text.count("stays as it was") == 2
    assert cli("next-set", path, "--subject", "g0m0").code == 0
    assert not is_stale(path)


def test_a_command_does_not_write_over_an_update_that_came_meanwhile(path, monkeypatch):
    def meanwhile(_):
        monkeypatch.undo()
        samples.fitted("frequency").update(NEWER).save(path)

    monkeypatch.setattr("foretell.forecaster.fitting.notice", meanwhile)
    load_and_keep(path)
    assert len(ft.load(path).events) == len(EVENTS) + len(NEWER)


@pytest.mark.parametrize("logged", [False, True])
def test_the_service_saves_the_refit_as_it_starts(logged, tmp_path, monkeypatch):
    samples.fitted("frequency").save(path := tmp_path / "model")
    if logged:
        served = ServedModel(path)
        served.post(lambda model: plan_update(model.store, ft.read(NEWER)))
        monkeypatch.setattr(served, "checkpoint", lambda: 0)  # as if it were killed
        served.close()
    rewritten(path, lambda archive: archive.header["parts"]["sets"].update(revision=0))
    ServedModel(path, read_only=True)
    assert is_stale(path)
    served = ServedModel(path)
    assert not is_stale(path)
    assert len(ft.load(path).events) == len(EVENTS) + logged * len(NEWER)
    served.close()
    assert len(ft.load(path).events) == len(EVENTS) + logged * len(NEWER)


def test_validation_rows_are_kept_with_their_times_sets_and_labels(tmp_path):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    table = EVENTS.with_columns(time=start + pl.col("time") * timedelta(hours=7), order=pl.col("time") // 2)
    rows = table.tail(40).with_columns(true=pl.int_range(40) % 3 > 0, object=pl.lit("stranger"))
    validation = ft.read(rows, set="order", label="true")
    ft.fit(ft.read(table.head(700), set="order"), "frequency", validation).save(tmp_path / "model")
    kept = ft.load(tmp_path / "model").store.validation_events()
    assert kept.to_polars().rows() == validation.to_polars().rows()


def test_validation_rows_that_join_the_history_are_no_longer_held_out():
    model = ft.fit(EVENTS, "frequency", NEWER).update(NEWER[0])
    assert model.store.validation_events().to_polars().rows() == NEWER[1:].rows()
    assert model.store.for_fitting(np.inf)[1].rows.size == 4
    model.update(NEWER[1:4])
    assert model.store.validation_events() is model.store.for_fitting(np.inf)[1] is None


def test_the_services_refit_uses_the_validation_rows(tmp_path):
    model = ft.fit(EVENTS, "frequency", NEWER, tasks="predict")
    model.save(path := tmp_path / "model")
    with subprocess.Popen([sys.executable, "-m", "foretell.server.refit", path], stdin=subprocess.PIPE) as child:
        assert child.wait() == 0
    assert ft.load(path).parts == model.parts != ft.fit(EVENTS, "frequency", tasks="predict").parts
    assert len(ft.load(path).store.validation_events()) == len(NEWER)
