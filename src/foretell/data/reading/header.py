"""Finding where a table starts among the top rows of a text file or a worksheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from foretell.base.errors import ForetellError
from foretell.data.events import COLUMNS
from foretell.data.reading.conventions import KNOWN, words
from foretell.data.reading.dates import looks_like_date
from foretell.data.reading.options import ROLES, Options
from foretell.data.reading.sheet import key, uncommented

Row = Sequence[str]

TOP = 200  # the header must lie within this many rows

COMMENT = "# "
"""How a comment starts anywhere in a file. Above the header, other marks count too."""

_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_UNIT = re.compile(
    r"\(.*\)|\[.*\]|<.*>|[-=:+ ]+|utc|gmt|iso.?(8601)?|(unix|epoch).*|[mun]?s|secs?|seconds|min|minutes"
    r"|h|hours|d|days?|years?|date|time|datetime|timestamp|text|string|int|integer|float|units?|[ymdhst:/. -]{6,}"
)


@dataclass
class Start:
    """Where the table starts."""

    columns: list[str]
    first: int
    """The index of the first row of data."""
    notes: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def named_header(rows: Sequence[Row], options: Options) -> int | None:
    """The index of the first row that holds the names of all the columns that were asked for."""
    given = [getattr(options, role) for role in ROLES if role != "time" or options.subject is False]
    if options.subject is None:
        given += ["subject"] if options.object is not None else ["subject", "object"]
    wanted = {key(column) for column in given if isinstance(column, str) and not column.isdecimal()}
    if not wanted or options.header is False:
        return None
    return next((at for at, row in enumerate(rows) if row and wanted <= {*map(key, row), uncommented(row[0])}), None)


def find_start(rows: Sequence[Row], options: Options, title: str) -> Start:
    """Tell the header from the titles and comments above it, and from a row of tags or units below it."""
    top = named_header(rows, options)
    headed = top is not None
    if top is None:
        top = _first_of_table(rows, title)
        headed = _is_header(rows[top], data_rows(rows[top + 1 :]), options, title)
        if not headed:  # the first events may lack cells that are not needed
            places = [int(place) for role in COLUMNS if str(place := getattr(options, role)).isdecimal()]
            complete = (at for at in range(top) if places and _has_cells(rows[at], places, len(rows[top])))
            top = next(complete, top)
    start = Start([cell.strip() for cell in rows[top]] if headed else [], top + headed)
    start.skipped.update("comment line" if is_comment(row) else "title line" for row in rows[:top] if filled(row))
    if not headed:
        start.notes.append("There is no header, so columns go by position.")
    below = [at for at in range(start.first, len(rows)) if filled(rows[at])][:3]
    for at, following in zip(below, below[1:] if headed else [], strict=False):
        if not _describes(rows[at], rows[following], rows[below[-1]]):
            break
        start.skipped["row of tags or units"] += 1
        start.first = at + 1
    return start


def filled(row: Row) -> int:
    """How many cells hold something."""
    return sum(bool(cell.strip()) for cell in row)


def extent(row: Row) -> int:
    """The number of cells up to the last that holds something."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell.strip()), 0)


def is_comment(row: Row) -> bool:
    """Whether a row is surely a comment. `#python` in a full row is a name."""
    first = row[0].lstrip() if row else ""
    return first[:2].rstrip() in ("#", "%", "##", "%%") or (first.startswith(("#", "%", "//")) and filled(row) == 1)


def data_rows(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if filled(row) and not is_comment(row)]


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a time, which a column's name is not."""
    return len(cell) < 64 and (bool(_NUMBER.fullmatch(cell.strip())) or looks_like_date(cell))


def _counts_columns(row: Row) -> bool:
    """Pandas numbers the columns that have no name, after an empty cell for its index."""
    numbers = list(row[1:] if row and not row[0] else row)
    return numbers == [str(at) for at in range(max(len(numbers), 2))]


def _has_cells(row: Row, places: Sequence[int], width: int) -> bool:
    return len(row) == width > max(places) and not is_comment(row) and all(row[place].strip() for place in places)


def _first_of_table(rows: Sequence[Row], title: str) -> int:
    """The first row that is about as full as those after it. Titles and export details are emptier."""
    candidates = [at for at, row in enumerate(rows) if filled(row) and not is_comment(row)]
    if not candidates:
        raise ForetellError(f"{title} is empty." if not any(map(filled, rows)) else f"{title} has only comments.")
    counts = sorted(filled(rows[at]) for at in candidates)
    fullest = max(candidates, key=lambda at: filled(rows[at]))
    above = [extent(rows[at]) for at in candidates if at < fullest]
    if 2 * max(above, default=0) <= counts[-1] and looks_like_header(rows[fullest], data_rows(rows[fullest + 1 :])):
        return fullest  # a header under pairs of a caption and its value
    usual = counts[len(counts) // 2]
    for at in candidates:
        count, values = filled(rows[at]), sum(map(is_value, rows[at]))
        if count >= usual - (usual > 3) or (count > 2 and (values > 1 or (not values and count * 2 > usual))):
            return at
        if _counts_columns(rows[at]) or (count > 1 and all(key(cell) in KNOWN for cell in rows[at])):
            return at
    return candidates[0]


def looks_like_header(row: Row, below: Sequence[Row]) -> bool | None:
    """Whether a row names the columns of the rows below it. None if nothing shows it either way."""
    if _counts_columns(row):
        cells = [cell for other in below for cell in other if cell.strip()]
        return not row[0] or not all(_NUMBER.fullmatch(cell.strip()) for cell in cells)
    if any(map(is_value, row)):
        return sum(bool(KNOWN.intersection(words(cell))) for cell in row) > 1 and not _recurs(row, below)
    for place, cell in enumerate(row):
        column = [other[place] for other in below if place < len(other) and other[place].strip()]
        if cell.strip() and column and sum(map(is_value, column)) > len(column) * 0.8:
            return True
    if _recurs(row, below):
        return False
    return sum(key(cell).removesuffix("id").strip("_ ") in KNOWN for cell in row) > 1 or None


def _is_header(row: Row, below: Sequence[Row], options: Options, title: str) -> bool:
    verdict = looks_like_header(row, below) if options.header is None else options.header
    if verdict is not None:
        return verdict
    if not any(str(column).isdecimal() for column in (options.subject, options.object)):
        return True
    if all(re.search(r"\d.*\d|/", cell) for cell in (row[0], row[-1])):  # ids
        return False
    raise ForetellError(
        f"{title}: is the row that starts with {row[0][:80]!r} a header or the first event? "
        "Pass header=True or header=False (--header or --no-header)."
    )


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    cells = {cell.strip() for cell in row} - {""}
    return any(cells.intersection(map(str.strip, other)) for other in below if other != row)


def _describes(row: Row, following: Row, last: Row) -> bool:
    """Whether a row under the header holds tags or units."""
    cells = [key(cell) for cell in row if cell.strip()]
    if all(cell.startswith("#") for cell in cells):
        return len(cells) > 1 and not all(cell.startswith("#") for cell in last if cell.strip())
    if all(set(cell) <= set("-=:+") for cell in cells):
        return True
    above_values = [key(cell) for cell, value in zip(row, following, strict=False) if is_value(value)]
    return not any(map(is_value, row)) and any(map(_UNIT.fullmatch, above_values)) and "-" not in above_values[:1]
