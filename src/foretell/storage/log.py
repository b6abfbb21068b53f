"""The SQLite log beside a served model file: batches of events that the file may not hold yet."""

import io
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from foretell.base.errors import ForetellError
from foretell.base.files import sqlite_uri
from foretell.data.events import Events

KEPT_RECEIPTS = 1_000_000

# On macOS, only fullfsync gets a write past the drive's own cache.
_DURABLE = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA temp_store=MEMORY;"
# A row outlives its events, as the receipt that makes a retry harmless. Row 0 stands for the model itself.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS batches (
    number INTEGER PRIMARY KEY, token TEXT NOT NULL, key TEXT, digest BLOB,
    size INTEGER NOT NULL, events BLOB, labels BLOB, until BLOB
);
CREATE UNIQUE INDEX IF NOT EXISTS keys ON batches (key) WHERE key IS NOT NULL;
CREATE INDEX IF NOT EXISTS unfolded ON batches (number, size) WHERE events IS NOT NULL;
"""


class StorageError(ForetellError):
    """The log or the model file cannot be read or written, as on a full disk."""


class Mark(NamedTuple):
    """A place in a log. The random token tells it from the same place in any other log, even a copy."""

    number: int
    token: str

    @classmethod
    def new(cls, number: int = 0) -> "Mark":
        return cls(number, secrets.token_hex(8))


class Receipt(NamedTuple):
    number: int
    size: int
    digest: bytes | None
    """None once a name has been forgotten."""


class Batch(NamedTuple):
    events: Events
    until: pl.Series | None
    """One time, at which the record ends after these events. None is just after its latest."""


def log_path(model: str | os.PathLike[str]) -> Path:
    target = Path(model).expanduser().resolve()
    return target.with_name(f"{target.name}.sqlite")


class EventLog:
    """One thread at a time may use it. Opened for reading, it shows the log as of one moment."""

    def __init__(self, model: str | os.PathLike[str], write: bool = False) -> None:
        self.path, self._write = log_path(model), write
        with self._failing("open"):
            if write and not self.path.exists():
                self.path.touch()
                shutil.copymode(Path(model).expanduser(), self.path)
            address = sqlite_uri(self.path, "rw" if write else "ro")
            self._database = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
            try:
                if write:
                    self._database.executescript(_DURABLE + _SCHEMA)
                else:
                    self._database.execute("BEGIN")
                columns = [row[1] for row in self._database.execute("PRAGMA table_info(batches)")]
                self._made = bool(columns)
                if write and "until" not in columns:  # a log of the first release
                    self._database.execute("ALTER TABLE batches ADD COLUMN until BLOB")
            except sqlite3.Error:
                self._database.close()
                raise

    def close(self) -> None:
        if self._write:
            with suppress(sqlite3.Error):  # without WAL it is one plain file, readable in a read-only folder too
                self._database.executescript("PRAGMA busy_timeout=0; PRAGMA journal_mode=DELETE")
        self._database.close()

    def has(self, mark: Mark | None) -> bool:
        return mark is not None and bool(self._value("SELECT 1 FROM batches WHERE number = ? AND token = ?", *mark))

    def continues(self, mark: Mark | None) -> bool:
        """Whether the log has that place, and still has the events of every batch after it."""
        folded = "SELECT 1 FROM batches WHERE number > ? AND events IS NULL"
        return mark is not None and self.has(mark) and not self._value(folded, mark.number)

    def unfolded(self) -> int:
        """How many events the log holds."""
        return self._value("SELECT sum(size) FROM batches WHERE events IS NOT NULL")

    def after(self, number: int) -> Iterator[tuple[Mark, Batch]]:
        query = "SELECT * FROM batches WHERE number > ? AND events IS NOT NULL ORDER BY number"
        with self._failing("read"):
            for place, token, _, _, _, events, labels, *until in self._database.execute(query, (number,)):
                rows = Events(pl.read_ipc_stream(events), labels=labels and pl.read_ipc_stream(labels))
                yield Mark(place, token), Batch(rows, pl.read_ipc_stream(until[0]).to_series() if any(until) else None)

    def receipt(self, key: str) -> Receipt | None:
        with self._failing("read"):
            row = self._database.execute("SELECT number, size, digest FROM batches WHERE key = ?", (key,)).fetchone()
        return row and Receipt(*row)

    def append(self, mark: Mark, batch: Batch, key: str | None, digest: bytes | None) -> None:
        """When this returns, the batch is on disk."""
        events, until = batch
        tables = events.table, events.labels, None if until is None else until.to_frame()
        row = (*mark, key, digest, len(events), *map(_packed, tables))
        self._commit(("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row))

    def sign(self, mark: Mark, key: str | None, digest: bytes | None) -> None:
        """Give a place its receipt, for a change that went straight into the model file."""
        self._commit(("UPDATE batches SET key = ?, digest = ? WHERE number = ?", (key, digest, mark.number)))

    def scrub(self, words: Iterable[str]) -> None:
        """Leave no byte of a folded event, in the file, its free pages or the WAL; and no key with one of `words`."""
        keys = (("UPDATE batches SET key = NULL WHERE instr(key, ?)", (word,)) for word in words if len(word) > 3)
        self._commit(("UPDATE batches SET digest = NULL", ()), *keys)
        with self._failing("write"):
            self._database.execute("VACUUM")
            if self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program keeps reading it")

    def withdraw(self, mark: Mark) -> None:
        self._commit(("DELETE FROM batches WHERE number = ?", (mark.number,)))

    def fold(self, mark: Mark) -> None:
        """Let go of the events up to `mark`, which the model file must hold by now."""
        self._commit(
            (
                "UPDATE batches SET events = NULL, labels = NULL WHERE number <= ? AND events IS NOT NULL",
                mark[:1],
            ),
            ("DELETE FROM batches WHERE number <= ?", (mark.number - KEPT_RECEIPTS,)),
        )

    def restart(self, mark: Mark) -> None:
        """Forget everything, and go on from a model file that has `mark`."""
        self._commit(("DELETE FROM batches", ()), ("INSERT INTO batches (number, token, size) VALUES (?, ?, 0)", mark))

    def _value(self, query: str, *values: object) -> int:
        with self._failing("read"):
            row = self._made and self._database.execute(query, values).fetchone()
        return (row and row[0]) or 0

    def _commit(self, *statements: tuple[str, tuple[object, ...]]) -> None:
        with self._failing("write"), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            for statement in statements:
                self._database.execute(*statement)

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, pl.exceptions.PolarsError) as error:
            raise StorageError(f"Cannot {verb} the event log {self.path}: {error}.") from error


def _packed(table: pl.DataFrame | None) -> memoryview | None:
    if table is None:
        return None
    table.write_ipc_stream(buffer := io.BytesIO())
    return buffer.getbuffer()
