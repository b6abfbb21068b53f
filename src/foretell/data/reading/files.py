"""Finding, unpacking and opening files, within limits."""

import bz2
import glob
import gzip
import lzma
import os
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import IOBase
from pathlib import Path
from typing import IO, Any

from foretell.base.errors import ForetellError

MAX_BYTES = 32 << 30
"""Of one file, unpacked."""
MAX_RATIO = 500
"""Of unpacked to packed size, once past `FREE_BYTES`. Real tables stay below 100."""
FREE_BYTES = 64 << 20
MAX_LINE = 16 << 20
MAX_MEMBERS = 10_000

_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\x00": lzma.open}
_PACKED |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e)(\.|$)|(source|stat)\.txt$|meta\.|.*\.md$", re.IGNORECASE)
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError)


@dataclass(frozen=True)
class File:
    """A plain file, which may be an unpacked copy of what the user named."""

    path: Path
    name: str
    """What messages call it."""

    @property
    def suffix(self) -> str:
        return Path(self.bare).suffix.lower()

    @property
    def stem(self) -> str:
        return Path(self.bare).stem

    @property
    def bare(self) -> str:
        """The name without folders and without the ending of its compression."""
        return re.sub(r"\.(gz|bz2|xz)$", "", Path(self.name).name, flags=re.IGNORECASE)

    def start(self, size: int = 512) -> bytes:
        try:
            with self.path.open("rb") as stream:
                return stream.read(size)
        except OSError as error:
            raise ForetellError(f"Cannot read {self.name}: {error.strerror or error}.") from None

    @contextmanager
    def lines(self, encoding: str = "utf-8") -> Iterator[Iterator[str]]:
        """The lines of a text file, with their ends."""

        def bounded(stream: IO[str]) -> Iterator[str]:
            while line := stream.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise ForetellError(f"{self.name} has a line of more than {MAX_LINE >> 20} MB.")
                yield line

        with self.text(encoding) as stream:
            yield bounded(stream)

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        try:
            with self.path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as stream:
                yield stream
        except UnicodeError as error:
            found = getattr(error, "object", b"")[max(0, getattr(error, "start", 0) - 20) :][:40]
            raise ForetellError(
                f"{self.name} is not {encoding.upper()} text, at {found!r}. "
                "Save it as UTF-8, or name its encoding, as in encoding='cp1252' or 'utf-16'.",
                "encoding",
            ) from None


def redacted(text: str) -> str:
    """`text` without the password of any address in it."""
    return re.sub(r"(://[^:/]*:).*(?=@)|((?:password|pwd)=).*", r"\1\2***", text, flags=re.IGNORECASE)


def expand(source: str | os.PathLike[str]) -> list[Path]:
    """The path itself if it exists, and otherwise what it matches as a pattern."""
    text = os.path.expanduser(source)  # noqa: PTH111  Path's version raises for an unknown user
    if os.path.exists(text):  # noqa: PTH110  Path's version raises for a name that is too long
        return [Path(text)]
    if "://" in text:
        raise ForetellError(f"Cannot read {redacted(text)[:200]}: only local files are read. Download it first.")
    found = [] if "\0" in text else sorted(glob.glob(text, recursive=True) or glob.glob(_literal_folder(text)))  # noqa: PTH207
    if not found:
        raise ForetellError(f"There is no file {redacted(text)[:300]!r}.")
    return [Path(path) for path in found if _is_data(path)] or [Path(path) for path in found]


def _literal_folder(pattern: str) -> str:
    """The pattern for a folder that has brackets in its name."""
    return str(Path(glob.escape(str(Path(pattern).parent)), Path(pattern).name))


def open_files(path: Path | File, stack: ExitStack) -> list[File]:
    """The plain files in a file, a folder or an archive. Unpacked copies last as long as `stack`."""
    try:
        if isinstance(path, File):
            return _unpacked(path, stack)
        if path.is_file():
            return _unpacked(File(path, str(path)), stack)
        if not path.is_dir():  # a pipe
            return _unpacked(spooled(stack.enter_context(path.open("rb")), stack), stack)
        inside = _data_files(path, "*") or _data_files(path, "**/*")
        files = [file for entry in inside for file in _unpacked(File(entry, str(entry)), stack)]
    except _DAMAGED as error:
        reason = getattr(error, "strerror", None) or f"it is cut off, damaged or locked ({error})"
        raise ForetellError(f"Cannot read {path.name if isinstance(path, File) else path}: {reason}.") from None
    if not files:
        raise ForetellError(f"The folder {path} holds no data files.")
    return files


def spooled(stream: IOBase, stack: ExitStack) -> File:
    """A copy of an open file, which may be one that can be read only once."""
    name = name if isinstance(name := getattr(stream, "name", None), str) else "the stream"
    try:
        return _Scratch(name, MAX_BYTES, stack).copy(stream, name)
    except (OSError, ValueError) as error:
        raise ForetellError(f"Cannot read {name}: {error}") from None


def _unpacked_limit(packed: int) -> int:
    return min(MAX_BYTES, max(FREE_BYTES, packed * MAX_RATIO))


def _too_large(name: object, limit: int) -> ForetellError:
    return ForetellError(
        f"{name} holds more than {limit >> 20:,} MB. The limit is {MAX_BYTES >> 30} GB for one file, "
        f"and {MAX_RATIO} times its packed size."
    )


def _data_files(folder: Path, pattern: str) -> list[Path]:
    entries = (entry for entry in folder.glob(pattern) if all(map(_is_data, entry.relative_to(folder).parts)))
    return sorted(entry for entry in entries if entry.is_file())


def _is_data(name: str) -> bool:
    return not _NOT_DATA.match(Path(name).name) and not name.startswith("__MACOSX")


class _Scratch:
    """Temporary copies of what one file holds, with one limit on their total size."""

    def __init__(self, name: str, limit: int, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="foretell-")))
        self.name, self.limit, self.written, self.count = name, limit, 0, 0

    def copy(self, stream: Any, name: str) -> File:
        self.count += 1
        if self.count > MAX_MEMBERS:
            raise ForetellError(f"{self.name} holds more than {MAX_MEMBERS:,} files.")
        path = self.folder / str(self.count)  # never a name from the archive, which could point anywhere
        with path.open("wb") as target:
            while block := stream.read(1 << 20):
                self.written += target.write(block.encode() if isinstance(block, str) else block)
                if self.written > self.limit:
                    raise _too_large(self.name, self.limit)
        return File(path, name)


def _unpacked(file: File, stack: ExitStack) -> list[File]:
    path = file.name
    size, start = file.path.stat().st_size, file.start()
    if size > MAX_BYTES:
        raise _too_large(path, MAX_BYTES)
    limit = _unpacked_limit(size)
    for magic, opener in _PACKED.items():
        if start.startswith(magic):
            with opener(file.path) as stream:
                file = _Scratch(file.name, limit, stack).copy(stream, file.name)
    if file.start()[257:262] == b"ustar":
        scratch = _Scratch(file.name, limit, stack)
        with tarfile.open(file.path, "r:") as tar:
            members = (member for member in tar if member.isfile() and _is_data(member.name))
            files = [scratch.copy(tar.extractfile(member), f"{path}/{member.name}") for member in members]
    elif start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise _too_large(path, limit)
            if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
                return [file]
            scratch = _Scratch(file.name, limit, stack)
            names = [name for name in archive.namelist() if not name.endswith("/") and _is_data(name)]
            files = [scratch.copy(archive.open(name), f"{path}/{name}") for name in names]
    else:
        return [file]
    if not files:
        raise ForetellError(f"The archive {path} holds no data files.")
    return sorted(files, key=lambda member: member.name)
