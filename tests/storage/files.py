"""Model files for the tests here: those that releases wrote, and ones that are changed by hand."""

import zipfile
from pathlib import Path

from foretell.storage.archive import read_archive, write_archive

KEPT = {int(path.stem.partition("-")[2]): path for path in Path(__file__).parent.glob("version-*.zip")}


def kept_models(version):
    with zipfile.ZipFile(KEPT[version]) as kept:
        return [name.removesuffix(".foretell") for name in kept.namelist() if name.endswith(".foretell")]


def unpack(version, folder):
    with zipfile.ZipFile(KEPT[version]) as kept:
        kept.extractall(folder)
    return folder


def rewritten(path, change):
    """`change` gets the file's `Archive`, to change in place."""
    change(archive := read_archive(path))
    write_archive(path, archive)
    return path
