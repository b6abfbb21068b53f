import errno
import os
import zipfile

import numpy as np
import pytest

import foretell as ft
from foretell.storage.archive import VERSION, read_archive
from foretell.storage.writer import sole_writer
from tests import samples
from tests.storage.files import rewritten


@pytest.fixture
def saved(tmp_path):
    samples.fitted().save(tmp_path / "model.foretell")
    return tmp_path / "model.foretell"


def test_a_model_keeps_its_events_and_metadata(saved):
    model = ft.load(saved)
    model.metadata["owner"] = ["me"]
    model.save(saved)
    again = ft.load(saved)
    assert again.metadata == {"owner": ["me"]}
    assert sorted(again.events.to_polars().rows()) == sorted(samples.events().rows())
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(saved).namelist()} == {"json", "safetensors", "parquet"}


def test_arrays_have_readable_names_and_shared_ones_are_stored_once(saved):
    header, arrays, _ = read_archive(saved)
    rules = header["parts"]["timing"]["content"]["statistics"]["rules"]
    assert rules["rates"] == "events.statistics.rules.rates"
    assert {"events.statistics.rules.rates", "timing.triples.mixture.weights"} <= arrays.keys()
    assert not any(name.startswith("timing.evidence.statistics") for name in arrays)
    assert len(header["parts"]["events"]["features"]) == len(arrays["events.entities.head.scaler.mean"])


def test_a_cut_off_or_corrupted_file(saved):
    whole = saved.read_bytes()
    for end in np.linspace(4, len(whole) - 1, 12).astype(int):
        saved.write_bytes(whole[:end])
        with pytest.raises(ft.ForetellError, match="cut off or damaged"):
            ft.load(saved)
    saved.write_bytes(whole[:30_000] + bytes([whole[30_000] ^ 1]) + whole[30_001:])
    with pytest.raises(ft.ForetellError, match="cut off or damaged"):
        ft.load(saved)


def test_a_foreign_or_missing_file(tmp_path):
    (tmp_path / "text").write_text("subject,object\n")
    (tmp_path / "empty").touch()
    with zipfile.ZipFile(tmp_path / "zip", "w") as other:
        other.writestr("model.json", "[]")
    for name in ("text", "empty", "zip"):
        with pytest.raises(ft.ForetellError, match="not a Foretell model"):
            ft.load(tmp_path / name)
    with pytest.raises(ft.ForetellError, match="No such file"):
        ft.load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=VERSION + 1), f"format version {VERSION + 1}"),
        (lambda header: header.update(model="oracle"), "newer Foretell"),
        (lambda header: header["parts"]["events"]["content"].pop("statistics"), "damaged, at events"),
        (lambda header: header["parts"].pop("timing"), "damaged, at training.tasks"),
        (lambda header: header["settings"].update(width="wide"), "width must be"),
    ],
)
def test_a_newer_or_incomplete_header(saved, change, message):
    with pytest.raises(ft.ForetellError, match=message):
        ft.load(rewritten(saved, lambda archive: change(archive.header)))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    whole = saved.read_bytes()
    other = samples.fitted("recency")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ft.ForetellError, match="No space"):
        other.save(saved)
    assert saved.read_bytes() == whole
    assert list(saved.parent.iterdir()) == [saved]


def test_a_second_writer_is_refused(saved):
    with sole_writer(saved), pytest.raises(ft.ForetellError, match="already writing"), sole_writer(saved):
        pass
