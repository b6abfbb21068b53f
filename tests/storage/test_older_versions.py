"""Files that releases wrote open whole, and their weights answer as they did. See `keep_version`."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.forecaster.saving import format_of
from foretell.models.registry import parts_of
from foretell.server.served import ServedModel
from foretell.storage.archive import VERSION, read_archive
from foretell.storage.migrations import migrated
from tests.conformance.questions import WORLDS, ask
from tests.storage.files import KEPT, kept_models, unpack


def holds(model, *tables):
    rows = pl.concat(tables)
    return sorted(model.events.to_polars().select(rows.columns).rows()) == sorted(rows.rows())


def assert_same(answer, kept):
    assert kept.height
    if "expected" in kept:  # an event that may well never come has no mean time
        kept = kept.with_columns(pl.when(pl.col("high").is_not_null()).then("expected"))
    assert_frame_equal(answer.select(kept.columns), kept, rel_tol=1e-3, abs_tol=1e-6)


def assert_sensible(answer, kept):
    """Other weights give other numbers, but as many, as honest, and for the most part about the same things."""
    assert answer.height
    assert set(kept.columns) <= set(answer.columns)
    assert all(column.is_nan().sum() == 0 for column in answer.select(pl.selectors.float()))
    if "probability" in kept:
        assert answer.height == kept.height
        assert answer["probability"].is_between(0, 1).all()
        assert np.abs(answer["probability"] - kept["probability"]).mean() < 0.15
    if "in_sample" in kept:
        assert answer["in_sample"].equals(kept["in_sample"])
    if "rank" in kept and "object" in kept:
        best = [table.filter(rank=1)["object"] for table in (answer, kept)]
        assert (best[0] == best[1]).mean() >= 0.5


def test_every_earlier_version_is_kept():
    assert set(range(1, VERSION)) <= set(KEPT) <= set(range(1, VERSION + 1))


@pytest.mark.parametrize(("version", "fit"), [(version, fit) for version in KEPT for fit in kept_models(version)])
def test_models_answer_as_they_did(version, fit, tmp_path, caplog):
    name, data = fit.split("-")
    path, world = unpack(version, tmp_path) / f"{fit}.foretell", WORLDS[data]
    model, header = ft.load(path), migrated(read_archive(path)).header
    entries = [entry for entry in parts_of(name) if entry.part in header["parts"]]
    stored = {name: (part["revision"], part["features"]) for name, part in header["parts"].items()}
    raised = [e for e in entries if (format_of(e).revision, list(format_of(e).features)) != stored[e.part]]
    assert bool(caplog.text) == bool(raised)
    assert list(model.tasks) == header["training"]["tasks"]
    model.save(tmp_path / "again")
    again = ft.load(tmp_path / "again")
    assert holds(again, world.table(), world.updates[0])
    answers = sorted(tmp_path.glob(f"{fit}-*.parquet"))
    assert answers
    for file in answers:
        task, kept = file.stem.rpartition("-")[2], pl.read_parquet(file)
        refitted = next(entry for entry in entries if task in entry.tasks) in raised
        assert_same(ask(again, task, world), answer := ask(model, task, world))
        if (version, data, task) == (1, "facts", "check"):  # a quake's second region or size used to pass
            assert not answer.filter(known=False)["plausible"].any()
            answer, kept = answer.filter("known"), kept.filter("known")
        # `check` discounts claims that do not suit the graph's relations, and `classify` is fitted when it is asked.
        judged_anew = task == "check" or (task, name) == ("classify", "dgnn")
        (assert_sensible if refitted or judged_anew else assert_same)(answer, kept)


@pytest.mark.parametrize("version", KEPT)
def test_a_service_log_is_replayed(version, tmp_path):
    path, world = unpack(version, tmp_path) / "served", WORLDS["events"]
    assert holds(ft.load(path), world.table(), *world.updates)
    ServedModel(path).close()
    assert holds(ft.load(path), world.table(), *world.updates)


def test_labels_and_metadata_of_version_1_come_through(tmp_path):
    path = unpack(1, tmp_path) / "frequency-events.foretell"
    archive, metadata = read_archive(path), {"tables": {"$array": 3}, "lens": ["mine"]}
    entities = archive.tables["entities"].with_columns(label=pl.col("name").str.to_uppercase())
    entities.write_parquet(tmp_path / "entities.parquet")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new", "w") as new:
        new.writestr("model.json", json.dumps({**archive.header, "metadata": metadata}))
        new.write(tmp_path / "entities.parquet", "entities.parquet")
        for member in set(old.namelist()) - set(new.namelist()):
            new.writestr(member, old.read(member))
    model = ft.load(tmp_path / "new")
    assert model.metadata == metadata
    assert model.search("G1M2", k=1).rows() == [("g1m2", "G1M2")]
