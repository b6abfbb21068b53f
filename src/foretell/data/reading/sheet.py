"""`Sheet`: what every format is turned into before its columns get their roles."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError

Cells = tuple[list[pl.Series], pl.Series]
"""Some columns, and the number of each row."""


class MissingColumn(ForetellError):
    """The source lacks a column that was asked for."""


class BadValue(ForetellError):
    """One value of a column cannot be read. Whoever knows the source adds the file and the row."""

    def __init__(self, value: object, problem: str) -> None:
        super().__init__(f"{shown(value)} {problem}")
        self.value, self.complaint = value, problem


def refuse(values: pl.Series, wrong: pl.Series, problem: str) -> None:
    """Raise `BadValue` for the first of `values` that is `wrong`."""
    if wrong.any():
        raise BadValue(values.filter(wrong)[0], problem)


def shown(value: object) -> str:
    """A value as a message quotes it: on one line, and not too long."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def key(name: object) -> str:
    """A column's name as it is matched: regardless of case and spaces."""
    return " ".join(unicodedata.normalize("NFC", str(name)).lower().split())


def uncommented(name: str) -> str:
    """The key of the first name in a header that is written as a comment."""
    return key(name.lstrip("#% "))


def numbered(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)


def repeated(value: str | None, count: int, kind: type[pl.DataType] = pl.String) -> pl.Series:
    return pl.Series([value], dtype=kind).new_from_index(0, count)


def nulls(count: int) -> pl.Series:
    return repeated(None, count, pl.Null)


@dataclass
class Sheet:
    """A table whose columns are known, and whose cells are loaded only for the columns that are needed."""

    columns: list[str]
    """The header. A column without a name has an empty one."""
    fetch: Callable[[Sequence[int]], Cells]
    """Loads the columns at these positions."""
    file: str | None = None
    top: Sequence[Sequence[str]] | None = None
    """The first rows, where they are at hand without loading the rest."""
    gridded: bool = False
    """Text or a worksheet: all cells are text, and rows may be blank or repeat the header."""
    escaped: bool = False
    """Delimited text, in which an apostrophe may guard a cell against being run as a formula."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Notes that are shown without being asked for."""
    skipped: Counter[str] = field(default_factory=Counter)
    labels: pl.DataFrame | None = None
    implied: Mapping[str, Any] | None = None
    """Where the format itself says which column is which, the other options that it implies."""
    usual: Mapping[str, Any] = field(default_factory=dict)
    """The options by which the format is read, unless others are given."""
    from_1904: bool = False
    """A workbook whose serial dates count from 1904."""

    @property
    def title(self) -> str:
        return self.file or "The table"

    def find(self, column: str | int) -> int | None:
        """The position of a column that is given by name or by position, if it exists."""
        if isinstance(column, int):
            return column if column < len(self.columns) else None
        if self.columns.count(column) == 1:
            return self.columns.index(column)
        wanted = key(column)
        found = [place for place, name in enumerate(self.columns) if key(name) == wanted]
        if len(found) > 1:
            raise ForetellError(
                f"{self.title} has {len(found)} columns called {column!r}. "
                f"Give the position of the one that you mean: {' or '.join(map(str, found))}."
            )
        found = found or [0] * (bool(wanted) and [wanted] == [uncommented(name) for name in self.columns[:1]])
        if not found and column.isdecimal() and len(column) < 9:  # a position, typed on the command line
            return self.find(int(column))
        return found[0] if found else None

    def missing(self, role: str, column: str | int, advice: str = "") -> MissingColumn:
        """The error for a column that is not there."""
        names = [name for name in self.columns if name]
        if not self.columns:
            return MissingColumn(f"{self.title} is empty.")
        if not names or isinstance(column, int):
            header = "" if names else " and no header"
            return MissingColumn(
                f"{self.title} has {len(self.columns)} columns{header}, so column {column!r} cannot be the "
                f"{role}. Give {role}= a position from 0 to {len(self.columns) - 1}.",
                role,
            )
        near = get_close_matches(key(column), {*map(key, names)} - {"subject", "object"}, n=1, cutoff=0.7)
        hint = f" Did you mean {next(name for name in names if key(name) == near[0])!r}?" if near else ""
        listed = ", ".join(map(shown, names[:70])) + (", ..." if len(names) > 70 else "")
        purpose = f" Say which is the {role} with {role}=." if column == role and not advice else ""
        return MissingColumn(
            f"{self.title} has no column {column!r}.{hint} Its columns are: {listed}.{purpose}{advice}", role
        )

    def name_of(self, position: int) -> str | int:
        """What a message, or a later read, calls this column."""
        name = self.columns[position]
        return name if name and self.columns.count(name) == 1 else position

    def keep(self, cells: Cells, unwanted: pl.Series, reason: str) -> Cells:
        """`cells` without the `unwanted` rows, which are counted."""
        count = int(unwanted.sum())
        if not count:
            return cells
        self.skipped[reason] += count
        wanted = ~unwanted.fill_null(False)
        return [column.filter(wanted) for column in cells[0]], cells[1].filter(wanted)


def frame_sheet(frame: pl.DataFrame, file: str | None = None, rows: pl.Series | None = None) -> Sheet:
    """A table that is already in memory. Its rows count from 0 unless `rows` numbers them."""

    def fetch(positions: Sequence[int]) -> Cells:
        columns = [frame.to_series(position) for position in positions]
        return columns, numbered(0, frame.height) if rows is None else rows

    return Sheet(frame.columns, fetch, file)
