"""Files that were written in each format version open whole, and answer as they did. See `keep_version`."""

import zipfile
from pathlib import Path

import polars as pl
import pytest

import foretell as ft
from foretell.storage.archive import VERSION
from tests.conformance.questions import WORLDS, ask
from tests.conformance.test_every_model import assert_same


@pytest.fixture(params=range(1, VERSION + 1))
def folder(request, tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / f"version-{request.param}.zip") as kept:
        kept.extractall(tmp_path)
    return tmp_path


def holds(model, *tables):
    rows = pl.concat(tables)
    return sorted(model.events.to_polars().select(rows.columns).rows()) == sorted(rows.rows())


def test_models_answer_as_they_did(folder):
    answers = sorted(folder.glob("*.parquet"))
    assert answers
    for answer in answers:
        name, data, task = answer.stem.split("-")
        model, world = ft.load(folder / f"{name}-{data}.foretell"), WORLDS[data]
        assert holds(model, world.table(), world.updates[0])
        assert_same(ask(model, task, world), pl.read_parquet(answer))


def test_a_service_log_is_replayed(folder):
    world = WORLDS["events"]
    assert holds(ft.load(folder / "served"), world.table(), *world.updates)
