"""Kernels do not check bounds, so `load` refuses a file in which anything that they index with is out of range."""

import copy
import os

import numpy as np
import polars as pl
import pytest

import foretell as ft
from foretell.storage.archive import read_archive, write_archive
from tests import samples
from tests.conformance.questions import WORLDS, ask
from tests.storage.files import kept_models, rewritten, unpack

COUNTS = ("follow_ups.cases", "space.counts", "delays.steps", "delays.keys")  # nothing is indexed with them
FREE_AXES = {  # any length is safe, and kernels look at it
    ("statistics.busiest", 0),
    ("delays.steps", 0),
    ("counted.peers", 0),
    ("statistics.rules.slots", 0),
    ("statistics.regions", 1),
    ("last_fitted", 0),
    ("space.vectors.entities", 0),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return unpack(1, tmp_path_factory.mktemp("kept"))


@pytest.fixture(params=kept_models(1))
def stored(request, folder, tmp_path, monkeypatch):
    """The content of a file of the present version, and a function that loads it with some parts replaced."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    ft.load(folder / f"{request.param}.foretell").save(path := tmp_path / "model")
    archive = read_archive(path)

    def refuses(**changes):
        write_archive(path, archive._replace(**changes))
        try:
            model = ft.load(path)
        except ft.ForetellError as error:
            return "damaged" in str(error)
        for task in model.tasks:
            assert ask(model, task, WORLDS[request.param.partition("-")[2]]).height
        return False

    return archive, refuses


def changed(array, place, value):
    array = array.copy()
    array.flat[place] = value
    return array


def test_every_integer_array_and_every_shape(stored):
    archive, refuses = stored
    for name, array in archive.arrays.items():
        wrong = [array[None]]
        if array.dtype.kind == "i" and array.size:
            wrong += [changed(array, array.size // 2, -(2**20)), array.astype(float)]
            wrong += [] if name.endswith(COUNTS) else [changed(array, array.size // 2, 2**20)]
        for axis in np.flatnonzero(array.shape):
            if not any(name.endswith(end) and axis == free for end, free in FREE_AXES):
                wrong.append(np.delete(array, -1, axis))
        for each in wrong:
            assert refuses(arrays={**archive.arrays, name: each}), (name, each.shape)


def test_ids_that_are_only_just_out_of_range(stored):
    """Where the next larger id is in range, the model must be able to answer with it."""
    archive, refuses = stored
    entities = archive.tables["entities"].height
    for name, array in archive.arrays.items():
        if array.dtype.kind == "i" and array.size:
            refused = refuses(arrays={**archive.arrays, name: changed(array, array.argmax(), array.max() + 1)})
            assert refused or not name.endswith(("starts", "slots")), name
            if name.endswith(("items", "targets", "ends", "owners", "partners")):
                assert refuses(arrays={**archive.arrays, name: changed(array, array.argmax(), entities)}), name


def shapes_in(tree):
    if isinstance(tree, dict) and isinstance(tree.get("shape"), dict):
        yield tree["shape"]
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from shapes_in(branch)


def test_every_size_in_the_header(stored):
    archive, refuses = stored
    header = copy.deepcopy(archive.header)
    for shape in shapes_in(header["parts"]):
        for name, size in shape.items():
            shape[name] = -1 if name == "lead" else size + 1
            assert refuses(header=header), name
            shape[name] = size


def test_a_sound_head_with_too_few_tokens(tmp_path):
    def shrink(archive):
        head = archive.header["parts"]["events"]["content"]["entities"]["head"]
        head["shape"]["tokens"] -= 1
        archive.arrays[head["weights"]] = archive.arrays[head["weights"]][: -head["shape"]["width"]]

    samples.fitted().save(tmp_path / "model")
    with pytest.raises(ft.ForetellError, match="damaged, at events"):
        ft.load(rewritten(tmp_path / "model", shrink))


@pytest.mark.parametrize("table", ["events", "validation"])
@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("subject", [-1, 24, None, 2**32]),
        ("relation", [-1, 2]),
        ("object", [-1, 24]),
        ("set", [-2, 60]),
        ("tick", [np.nan, np.inf, -np.inf]),
    ],
)
def test_every_column_of_ids(table, column, values, tmp_path):
    events = ft.read(samples.events().with_columns(day="time"), set="day")
    ft.fit(events, "frequency", validation=events, tasks="predict").save(path := tmp_path / "model")
    archive = read_archive(path)
    for value in values:
        damaged = pl.when(pl.int_range(pl.len()) == 5).then(value).otherwise(column).alias(column)
        tables = {**archive.tables, table: archive.tables[table].with_columns(damaged)}
        write_archive(path, archive._replace(tables=tables))
        with pytest.raises(ft.ForetellError, match=f"damaged, at {table}.{column}"):
            ft.load(path)
