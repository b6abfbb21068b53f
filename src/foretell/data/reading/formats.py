"""Which reader a file goes to, and the formats that need little: Parquet, Arrow and JSON."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.reading.databases import database_kind, database_sheet
from foretell.data.reading.delimited import delimited_sheet
from foretell.data.reading.files import File
from foretell.data.reading.memory import series_of
from foretell.data.reading.names import as_names
from foretell.data.reading.options import Options
from foretell.data.reading.sheet import Cells, Sheet, nulls, numbered, shown
from foretell.data.reading.xes import xes_sheet

MAX_ROWS = 2**31 - 1
MAX_JSON = 1 << 30
"""Bytes in a JSON file that is one value, and so must be held whole."""
MAX_KEYS = 2_000
BATCH = 20_000  # rows

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XES = re.compile(rb"\s*(<[?!][^>]*>\s*|<!--.*?-->\s*)*+<(\w+:)?log[\s>]", re.DOTALL)
_FOREIGN = {
    "an OCEL log": rb'\s*\{.*"(ocel:|objectTypes"|eventTypes")|\s*<.*<(object-types|global scope="log")',
    "a web page": rb"(?i)\s*<(!doctype html|html|table)",
    "RDF/XML": rb"\s*<.*<rdf:RDF",
    "XML": rb"\s*<\?xml",
    "a PDF": rb"%PDF-",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\x00-\x08\n].*\x00",
    "an HDF5 file": rb"\x89HDF",
    "a Feather file of version 1": rb"FEA1\x00",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "an R data file": rb"RD[XA][23]\n|X\n\x00",
    "a Stata file": rb"<stata_dta>",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an Access database": rb"\x00\x01\x00\x00Standard (Jet|ACE)",
    "a PostgreSQL dump": rb"PGDMP\x01|--\r?\n-- PostgreSQL database dump",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "packed with zstd": rb"\x28\xb5\x2f\xfd",
    "packed with LZ4": rb"\x04\x22\x4d\x18",
}
"""How the known formats start that are not read."""
# Numbers stay the text that they were, so that 7 and 7.0 differ and long ids keep their digits.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def file_sheet(file: File, options: Options) -> Sheet:
    """The table in a file. Its first bytes say more about its format than its name does."""
    start = file.start(4096).removeprefix(b"\xef\xbb\xbf")
    if kind := database_kind(start):
        return database_sheet(file, kind, options)
    if start.startswith(b"PAR1") or (file.suffix == ".parquet" and start):
        return _lazy_sheet(file, "Parquet", lambda: pl.scan_parquet(file.path, glob=False, hive_partitioning=False))
    if start.startswith(b"ARROW1\0"):
        return _lazy_sheet(file, "Arrow", lambda: pl.scan_ipc(file.path, glob=False, hive_partitioning=False))
    if start.startswith(b"\xff\xff\xff\xff"):
        return _lazy_sheet(file, "an Arrow stream", lambda: pl.read_ipc_stream(file.path).lazy())
    if start.startswith(_WORKBOOK):
        from foretell.data.reading.workbook import workbook_sheet

        return workbook_sheet(file, options)
    if file.suffix in (".ttl", ".nt", ".nq", ".trig"):
        from foretell.data.reading.rdf import rdf_sheet

        return rdf_sheet(file, options)
    foreign = next((name for name, mark in _FOREIGN.items() if re.match(mark, start, re.DOTALL)), None)
    if foreign in (None, "XML") and (file.suffix == ".xes" or _XES.match(start)):
        return xes_sheet(file)
    if foreign:
        advice = "Unpack it first." if foreign.startswith("packed") or "archive" in foreign else "Export it as CSV."
        raise ForetellError(f"{file.name} is {foreign}, which Foretell does not read. {advice}")
    text = b"".join(start.split())
    if text and (file.suffix in (".json", ".jsonl", ".ndjson") or text.startswith((b'{"', b'[{"'))):
        return _json_sheet(file, options, whole=text.startswith(b"[") or file.suffix == ".json")
    return delimited_sheet(file, options)


def _lazy_sheet(file: File, kind: str, scanner: Callable[[], pl.LazyFrame]) -> Sheet:
    def collect(query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        try:
            return query(scan()).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise ForetellError(f"Cannot read {file.name} as {kind}: {str(error).splitlines()[0]}") from None

    scan = cache(scanner)
    names = collect(lambda rows: rows.head(0)).columns

    def fetch(positions: Sequence[int]) -> Cells:
        if collect(lambda rows: rows.select(pl.len())).item() > MAX_ROWS:
            raise ForetellError(f"{file.name} has more than {MAX_ROWS:,} rows.")
        frame = collect(lambda rows: rows.select(pl.nth(sorted(set(positions)))))
        return [frame[names[position]] for position in positions], numbered(1, frame.height)

    return Sheet(names, fetch, file.name)


def load_json(file: File, encoding: str = "utf-8") -> Any:
    """The one value in a JSON file, or None if it holds several."""
    if file.path.stat().st_size > MAX_JSON:
        raise ForetellError(f"{file.name} is larger than {MAX_JSON >> 30} GB. Save it as JSON Lines.")
    with file.text(encoding) as stream:
        text = stream.read()
    return _decoded(text, file, 0)


def _decoded(text: str, file: File, lines_before: int) -> Any:
    try:
        return _JSON.decode(text)
    except RecursionError:
        raise ForetellError(f"{file.name}, row {lines_before + 1} is nested too deeply.") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        row = lines_before + min(error.lineno, text.rstrip().count("\n") + 1)
        near = text[max(0, error.pos - 30) : error.pos + 30].strip()
        raise ForetellError(f"{file.name}, row {row} is not valid JSON ({error.msg}), at {shown(near)}.") from None


def _json_records(file: File, options: Options, whole: bool) -> Iterator[tuple[int, Any]]:
    value = load_json(file, options.encoding) if whole else None
    if isinstance(value, dict):  # a wrapper around the list of events, their columns, or one event
        lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
        value = lists[0] if len(lists) == 1 else _transposed(value) or [value]
    if isinstance(value, list):
        yield from enumerate(value, 1)
        return
    with file.lines(options.encoding) as lines:
        yield from ((at + 1, _decoded(line, file, at)) for at, line in enumerate(lines) if line.strip())


def _transposed(table: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of an object of columns, each a list or, as pandas writes it, an object with the rows' numbers."""
    columns = [dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in table.values()]
    if not columns or not all(isinstance(cells, dict) and cells.keys() == columns[0].keys() for cells in columns):
        return []
    rows = columns[0] if all(str(row).isdecimal() for row in columns[0]) else ()
    return [{name: cells[row] for name, cells in zip(table, columns, strict=True)} for row in rows]


def _flat(record: dict[str, Any], prefix: str = "", depth: int = 8) -> Iterator[tuple[str, Any]]:
    """Nested objects give columns such as `actor.name`."""
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            yield from _flat(value, f"{prefix}{name}.", depth - 1)
        else:
            yield prefix + name, value


def _json_sheet(file: File, options: Options, whole: bool) -> Sheet:
    records = _json_records(file, options, whole)
    batches: list[tuple[pl.Series, dict[str, Any]]] = []
    names: dict[str, None] = {}
    while batch := list(islice(records, BATCH)):
        objects = [_object(record, file, number) for number, record in batch]
        keys = dict.fromkeys(chain.from_iterable(objects))
        if len(names := names | keys) > MAX_KEYS:
            raise ForetellError(f"{file.name} has more than {MAX_KEYS:,} different keys.")
        rows = pl.Series([number for number, _ in batch], dtype=pl.UInt32)
        batches.append((rows, {name: _packed([record.get(name) for record in objects]) for name in keys}))
    if not names:
        raise ForetellError(f"{file.name} is empty.")

    def column(name: str) -> pl.Series:
        parts = [series_of(values[name]) if name in values else nulls(len(rows)) for rows, values in batches]
        if len({part.dtype for part in parts} - {pl.Null()}) > 1:
            parts = [as_names(part) for part in parts]
        return pl.concat([part.alias(name).to_frame() for part in parts], how="vertical_relaxed").to_series()

    def fetch(positions: Sequence[int]) -> Cells:
        return [column(sheet.columns[position]) for position in positions], pl.concat([rows for rows, _ in batches])

    sheet = Sheet(list(names), fetch, file.name)
    return sheet


def _object(record: Any, file: File, number: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ForetellError(f'{file.name}, row {number} is not one JSON object, such as {{"subject": ...}}.')
    return dict(_flat(record)) if dict in map(type, record.values()) else record


def _packed(values: list[Any]) -> pl.Series | list[Any]:
    """Text leaves Python's objects at once, to save memory. Other values are judged only if they are needed."""
    try:
        return pl.Series(values, dtype=pl.String)
    except (TypeError, ValueError):
        return values
