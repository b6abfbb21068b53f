"""Delimited text. Polars reads regular files; the `csv` module reads the rest, and finds the row at fault."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from mmap import ACCESS_READ, mmap
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.reading import header
from foretell.data.reading.conventions import KNOWN
from foretell.data.reading.files import File
from foretell.data.reading.header import COMMENT, TOP, Row, Start, data_rows, extent, is_value
from foretell.data.reading.options import Options
from foretell.data.reading.records import records
from foretell.data.reading.sheet import Cells, Sheet, key, numbered, shown

SEPARATORS = ("\t", ",", ";", "|", "::", " ")
LARGE = 16 << 20  # bytes
SAMPLE = 50_000  # rows
BATCH = 400_000  # cells
MAX_COLUMNS = 50_000


def delimited_sheet(file: File, options: Options) -> Sheet:
    with file.lines(options.encoding) as lines:
        head = list(islice(lines, TOP))
    declared = re.fullmatch(r'"?sep=([^"])"?\s*', "".join(head[:1]), re.IGNORECASE)
    separator = options.separator or (declared[1] if declared else _separator(head, options))
    with file.lines(options.encoding) as lines:
        rows = list(islice(records(lines, separator, file.name), TOP))
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise ForetellError(f"{file.name} has more than {MAX_COLUMNS:,} columns.")
    start = header.find_start([["# sep"], *rows[1:]] if declared else rows, options, file.name)
    body = data_rows(rows[start.first :])
    width = len(columns := _columns(start, body))
    regular = options.encoding == "utf-8" and _is_regular(head, start.first, separator, width)
    text = _Text(file, options.encoding, separator, start.first, width, regular)

    def fetch(positions: Sequence[int]) -> Cells:
        *cells, comments = text.load(positions).get_columns()
        return sheet.keep((cells, numbered(start.first + 1, len(comments))), comments, "comment line")

    sheet = Sheet(columns, fetch, file.name, body, gridded=True, escaped=True, notes=start.notes, skipped=start.skipped)
    return sheet


def _separator(head: list[str], options: Options) -> str:
    """The separator that gives the header that was asked for, or else the most even rows."""
    scores: dict[str, tuple[bool, bool, bool, float, int]] = {}
    for separator in SEPARATORS:
        if not any(separator in line for line in head):
            continue
        rows = list(records(head, separator, None))
        widths = [len(row) for row in data_rows(rows)] or [0]
        width, count = Counter(widths).most_common(1)[0]
        named, even = header.named_header(rows, options) is not None, width > 1 and count * 2 > len(widths)
        # These are common inside names and titles, so they need more evidence.
        if separator in ("::", " ") and (any(any(score[:2]) for score in scores.values()) or not (named or even)):
            continue
        if named or width > 1:
            scores[separator] = named, even, widths[0] == width, count / len(widths), width
    alone = bool(head) and key(head[0]) == key(options.time)
    if alone or (head and key(head[0]) in KNOWN and not any(score[0] for score in scores.values())):
        return "\t"  # a single column, in which commas and spaces are part of the names
    return max(scores, key=lambda separator: scores[separator], default=",")


def _columns(start: Start, body: Sequence[Row]) -> list[str]:
    """The header, made as wide as the rows."""
    names = start.columns
    if not names:
        return [""] * max((width for width, _ in Counter(map(len, body)).most_common(1)), default=1)
    if not body or any(len(row) <= len(names) for row in body):
        return names
    if all(extent(row) == len(names) + 1 and row[0] == str(number) for number, row in enumerate(body, 1)):
        start.notes.append("The first column numbers the rows, and has no name in the header.")
        return ["", *names]
    # A last name may stand for a list of numbers. Any other surplus means that cells have shifted.
    if all(is_value(cell) or not cell.strip() for row in body for cell in row[len(names) - 1 :]) or all(
        extent(row) <= len(names) for row in body
    ):
        return names + [""] * (max(map(len, body)) - len(names))
    return names


def _is_regular(head: list[str], first: int, separator: str, width: int) -> bool:
    """Whether polars, which knows no runs of blanks and no old line ends, will see the same cells as `records`."""
    if len(separator.encode()) > 1 or any(line.endswith("\r") for line in head):
        return False
    if any(line.count('"') % 2 for line in head[:first]):
        return False
    return separator != " " or all(line.count(" ") == width - 1 and "\t" not in line for line in head[first:])


def _compact(sample: pl.DataFrame) -> dict[Any, Any]:
    """Categorical for columns of few values. For many, its table outgrows the processor's cache and is slow."""
    texts = sample.select(pl.col(pl.String))
    return {column.name: pl.Categorical for column in texts if column.n_unique() < len(column) // 4}


@dataclass(frozen=True)
class _Text:
    """The rows of a file below its header."""

    file: File
    encoding: str
    separator: str
    first: int
    width: int
    regular: bool

    def load(self, positions: Sequence[int]) -> pl.DataFrame:
        """The columns at `positions`, then whether each row is a comment."""
        cells = [pl.col(str(position)).alias(f"cell {index}") for index, position in enumerate(positions)]
        first = pl.col("0")
        comment = first.str.contains("^[#%]( |$)") if self.separator == " " else first.str.starts_with(COMMENT)
        wanted = [*cells, comment.alias("comment")]
        large = self.file.path.stat().st_size > LARGE
        if self.regular and not self._has_padded_quotes():
            with suppress(pl.exceptions.PolarsError):
                scan = self._scan().select(wanted)
                frame = scan.cast(_compact(scan.head(SAMPLE).collect()) if large else {}).collect(engine="streaming")
                if self.separator != "\t" or frame.height == self._scan(quote=None).select(pl.len()).collect().item():
                    return frame  # and otherwise a cell spans lines, which `records` judges
        batches = (batch.select(wanted) for batch in self._batches({0, *positions}))
        sample = next(batches)
        types = _compact(sample) if large else {}
        return pl.concat(batch.cast(types) for batch in chain([sample], batches))

    def _has_padded_quotes(self) -> bool:
        with self.file.path.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as content:
            first = content.find(b'"')
            marks = (f'{self.separator} "'.encode(), b'" "')
            return first >= 0 and any(content.find(mark, max(0, first - 2)) >= 0 for mark in marks)

    def _scan(self, quote: str | None = '"') -> pl.LazyFrame:
        return pl.scan_csv(
            self.file.path,
            has_header=False,
            separator=self.separator,
            quote_char=quote,
            skip_lines=self.first,
            schema={str(position): pl.String for position in range(self.width)},
            missing_columns="insert",
            truncate_ragged_lines=False,
            glob=False,
        )

    def _batches(self, positions: set[int]) -> Iterator[pl.DataFrame]:
        with self.file.lines(self.encoding) as lines:
            numbered_rows = enumerate(records(lines, self.separator, self.file.name), 1)
            rows = (
                row if len(row) == self.width else self._fitted(row, at)
                for at, row in islice(numbered_rows, self.first, None)
            )
            while True:
                batch = list(islice(rows, max(1, BATCH // self.width)))
                yield pl.DataFrame([pl.Series(str(at), [row[at] for row in batch], pl.String) for at in positions])
                if not batch:
                    return

    def _fitted(self, row: Row, number: int) -> Row:
        if header.is_comment(row):
            row = [COMMENT]
        if extent(row) > self.width:
            raise ForetellError(
                f"{self.file.name}, row {number} has {extent(row)} cells where {self.width} are expected: "
                f"{shown(self.separator.join(row))}. A name that holds the separator needs double quotes."
            )
        return [*row, *[""] * (self.width - len(row))]
