"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator, Sequence

import fastexcel
import polars as pl

from foretell.base.errors import ForetellError, choose
from foretell.data.reading.files import File
from foretell.data.reading.header import COMMENT, TOP, Row, filled, find_start, named_header
from foretell.data.reading.options import Options
from foretell.data.reading.sheet import Cells, Sheet, key, numbered

MAX_CELLS = 200_000_000
"""Between a sheet's first cell and its last row and column, all of which are held in memory."""

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')


def workbook_sheet(file: File, options: Options) -> Sheet:
    """The sheet that was asked for, or the first that has the named columns, or the first with rows."""
    try:
        _check_extent(file)
        book = fastexcel.read_excel(content := file.path.read_bytes())
        late = _counts_from_1904(file, content)
        name, frame, top = _chosen(book, file, options)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise ForetellError(f"Cannot read {file.name} as a workbook: {str(error).splitlines()[0]}") from None
    title = file.name if len(book.sheet_names) == 1 else f"{file.name}[{name}]"
    start = find_start(top, options, title)
    body = frame.slice(start.first)

    def fetch(positions: Sequence[int]) -> Cells:
        cells = [
            _as_shown(body.to_series(position), "1904-01-01 " if late else "1899-12-31 ") for position in positions
        ]
        comments = body.to_series(0).str.starts_with(COMMENT)
        return sheet.keep((cells, numbered(start.first + 1, body.height)), comments, "comment line")

    notes = start.notes + [f"Of {len(book.sheet_names)} sheets, {name!r} is read."] * (title != file.name)
    sheet = Sheet(start.columns or [""] * frame.width, fetch, title, gridded=True, notes=notes, skipped=start.skipped)
    sheet.from_1904 = late
    return sheet


def _chosen(book: fastexcel.ExcelReader, file: File, options: Options) -> tuple[str, pl.DataFrame, list[Row]]:
    fallback = None
    for name, frame in _candidates(book, options.sheet):
        top: list[Row] = [[cell or "" for cell in row] for row in frame.head(TOP).iter_rows()]
        at = named_header(top, options)
        if at is not None and (not isinstance(options.time, str) or key(options.time) in map(key, top[at])):
            return name, frame, top
        # A cover sheet has a few lone cells, and no table.
        promise = (at is not None, sum(filled(row) > 1 for row in top) > 1, bool(top))
        if fallback is None or promise > fallback[0]:
            fallback = promise, (name, frame, top)
    if fallback is None:
        raise ForetellError(f"{file.name} has no visible sheet. Name one with sheet=.")
    return fallback[1]


def _candidates(book: fastexcel.ExcelReader, asked: str | int | None) -> Iterator[tuple[str, pl.DataFrame]]:
    names = book.sheet_names
    if asked is not None:
        known = {str(at): name for at, name in enumerate(names)} | {key(name): name for name in names}
        by_position = names[asked : asked + 1] if isinstance(asked, int) else []
        names = by_position or [known.get(key(asked)) or choose("sheet", str(asked), names)]
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if asked is not None or sheet.visible == "visible":
            yield name, sheet.to_polars()


def _counts_from_1904(file: File, content: bytes) -> bool:
    if not zipfile.is_zipfile(file.path):
        return b"\x22\x00\x02\x00\x01\x00" in content[:8192]  # the record Date1904 of an xls file
    with zipfile.ZipFile(file.path) as archive:
        settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
    return bool(re.search(rb"""date1904=["'](1|true)""", settings))


def _as_shown(cells: pl.Series, day_zero: str) -> pl.Series:
    """A workbook stores a date as its midnight, and a time of day as a time on day zero."""
    cells = cells.str.strip_prefix(day_zero)
    midnight = cells.str.contains(r"^\d{4}-\d\d-\d\d 00:00:00$")
    if midnight.any() and (midnight == cells.str.contains(r"^\d{4}-\d\d-\d\d \d")).all():
        return cells.str.strip_suffix(" 00:00:00")
    return cells


def _check_extent(file: File) -> None:
    """One stray cell in a far corner would have the reader ask for hundreds of gigabytes."""
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            letters, height = set(), 0
            with archive.open(name) as stream:
                while block := stream.read(1 << 22):
                    cells = _FILLED_CELL.findall(block)
                    letters |= {column for column, _ in cells}
                    height = max(height, int(cells[-1][1])) if cells else height
            widths = (sum((code - 64) * 26**at for at, code in enumerate(reversed(word))) for word in letters)
            if (width := max(widths, default=0)) * height > MAX_CELLS:
                raise ForetellError(
                    f"{file.name} has a sheet of {height:,} rows by {width:,} columns, and the limit is "
                    f"{MAX_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
                )
