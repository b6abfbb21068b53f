"""Keep a small model of each kind in the present format, with its answers: python -m tests.storage.keep_version

Run it for a release that has a new format version, and not before: until then the version may still change. It never
replaces a kept version. With a folder as its argument, it writes there.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import foretell as ft
from foretell.models.registry import PARTS
from foretell.server.served import ServedModel
from foretell.storage.archive import VERSION
from tests.conformance.questions import WORLDS, ask

SMALL = {"evidence": {"width": 8}, **{name: {"size": 8, "epochs": 2} for name in ("ghnn", "dgnn", "dnntsp", "transh")}}


def keep(folder):
    for name, data in dict.fromkeys(
        (entry.model, data) for entry in PARTS for data in ("events", "facts") if data in entry.data
    ):
        if (name, data) == ("evcbr", "events"):  # those events have no causes and effects in them
            continue
        model = ft.fit(WORLDS[data].table(), ft.settings(name, **SMALL.get(name, {})))
        model.update(WORLDS[data].updates[0]).save(folder / f"{name}-{data}.foretell")
        for task in model.tasks:
            ask(model, task, WORLDS[data]).write_parquet(folder / f"{name}-{data}-{task}.parquet")

    # As a service leaves it when it is killed: with a batch that only the log holds.
    with tempfile.TemporaryDirectory() as scratch:
        served = ServedModel(Path(shutil.copy(folder / "frequency-events.foretell", Path(scratch) / "served")))
        served.post(ft.read(WORLDS["events"].updates[1]))
        for name in ("served", "served.sqlite", "served.sqlite-wal"):
            shutil.copy(Path(scratch) / name, folder)
        served.close()


if __name__ == "__main__":
    target = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent) / f"version-{VERSION}.zip"
    with tempfile.TemporaryDirectory() as name:
        keep(Path(name))
        with zipfile.ZipFile(target, "x", zipfile.ZIP_DEFLATED) as kept:
            for file in sorted(Path(name).iterdir()):
                kept.write(file, file.name)
