"""Keep a small model of each kind in the present format, with its answers: python -m tests.storage.keep_version

Run it once for each new format version. It never replaces the files of an older one.
"""

import shutil
import tempfile
import zipfile
from pathlib import Path

import foretell as ft
from foretell.server.served import ServedModel
from foretell.storage.archive import VERSION
from tests.conformance.questions import WORLDS
from tests.conformance.test_every_model import FITS, tasks_of

SMALL = {"evidence": {"width": 8}, **{name: {"size": 8, "epochs": 2} for name in ("ghnn", "dgnn", "dnntsp", "transh")}}


def keep(folder):
    for name, data in FITS:
        model = ft.fit(WORLDS[data].table(), ft.settings(name, **SMALL.get(name, {})))
        model.update(WORLDS[data].updates[0]).save(folder / f"{name}-{data}.foretell")
        for case in tasks_of(name, data):
            case.ask(model).write_parquet(folder / f"{'-'.join(case)}.parquet")

    # As a service leaves it when it is killed: with a batch that only the log holds.
    with tempfile.TemporaryDirectory() as scratch:
        served = ServedModel(Path(shutil.copy(folder / "frequency-events.foretell", Path(scratch) / "served")))
        served.post(ft.read(WORLDS["events"].updates[1]))
        for name in ("served", "served.sqlite", "served.sqlite-wal"):
            shutil.copy(Path(scratch) / name, folder)
        served.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        keep(Path(name))
        with zipfile.ZipFile(Path(__file__).parent / f"version-{VERSION}.zip", "x", zipfile.ZIP_DEFLATED) as kept:
            for file in sorted(Path(name).iterdir()):
                kept.write(file, file.name)
