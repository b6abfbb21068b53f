"""One zip that holds versioned JSON, safetensors and Parquet."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeGuard

import numpy as np
import polars as pl
import safetensors.numpy

from foretell.base.arrays import Array
from foretell.base.errors import ForetellError
from foretell.base.files import replacing

FORMAT = "foretell"
VERSION = 2
MAX_BYTES = 2**36

_HEADER = "model.json"
_ARRAYS = "weights.safetensors"


Place = str | os.PathLike[str] | BinaryIO
"""A path, or a file that is open in binary mode."""


class Archive(NamedTuple):
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]
    tables: Mapping[str, pl.DataFrame]


def is_path(place: Any, method: str) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it is a path; or an error, unless it is a binary file that has this method."""
    if isinstance(place, str | os.PathLike):
        return True
    if isinstance(place, io.TextIOBase) or not hasattr(place, method):
        raise ForetellError(f"A model file is a path, or a file that is open in binary mode, not {place!r:.80}.")
    return False


def write_archive(path: Any, archive: Archive) -> None:
    """A path is written atomically: a reader finds the old file or the new one, whatever goes wrong."""
    arrays = {name: np.require(array, requirements="C") for name, array in archive.arrays.items()}
    with replacing(path) if is_path(path, "write") else nullcontext(path) as file, zipfile.ZipFile(file, "w") as zipped:
        header = {"format": FORMAT, "version": VERSION, **archive.header}
        zipped.writestr(_HEADER, json.dumps(header, indent=1, default=np.generic.item))
        zipped.writestr(_ARRAYS, safetensors.numpy.save(arrays))
        for name, table in archive.tables.items():
            buffer = io.BytesIO()
            table.write_parquet(buffer, compression="zstd", compression_level=1, statistics=False)
            zipped.writestr(f"{name}.parquet", buffer.getbuffer())


def read_archive(path: Any) -> Archive:
    foreign = ForetellError(f"{path} is not a Foretell model file.")
    try:
        with Path(path).expanduser().open("rb") if is_path(path, "read") else io.BytesIO(path.read()) as file:
            if file.read(2) != b"PK":
                raise foreign
            with zipfile.ZipFile(file) as zipped:
                members = zipped.infolist()
                if sum(member.file_size for member in members) > MAX_BYTES:
                    raise ForetellError(f"{path} holds more than {MAX_BYTES >> 30} GB, which is the limit.")
                header = json.loads(zipped.read(_HEADER)) if _HEADER in zipped.namelist() else None
                if not isinstance(header, dict) or header.get("format") != FORMAT:
                    raise foreign
                if header["version"] > VERSION:
                    raise ForetellError(
                        f"{path} has format version {header['version']}, and this Foretell reads up to "
                        f"version {VERSION}. Upgrade Foretell to a newer release."
                    )
                names = [name for name in zipped.namelist() if name.endswith(".parquet")]
                tables = {name.removesuffix(".parquet"): pl.read_parquet(zipped.read(name)) for name in names}
                return Archive(header, safetensors.numpy.load(zipped.read(_ARRAYS)), tables)
    except OSError as error:
        raise ForetellError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise damaged(path) from error


def damaged(path: Place, where: str = "") -> ForetellError:
    return ForetellError(f"The model file {path} is cut off or damaged{where and f', at {where}'}.")


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
    safetensors.SafetensorError,
    pl.exceptions.PolarsError,
)
