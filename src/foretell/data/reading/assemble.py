"""Making `Events` of a sheet's rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.events import COLUMNS, KEPT, NAMES, Events
from foretell.data.reading.conventions import QUANTITIES
from foretell.data.reading.names import as_name, as_names, check_exact, tidy
from foretell.data.reading.numbers import NO_VALUE, amounts, may_mark_thousands
from foretell.data.reading.options import MAPPED, ROLES, Options
from foretell.data.reading.patterns import has_clock
from foretell.data.reading.roles import find_roles
from foretell.data.reading.sheet import BadValue, Sheet, key, nulls, refuse, repeated
from foretell.data.reading.times import Parsed, likely_unit, parse_column

_TRUTH = {"true": True, "false": False}
_LOOSE_TRUTH = _TRUTH | {"1": True, "0": False, "-1": False, "yes": True, "no": False, "t": True, "f": False}


@dataclass
class Draft:
    """A sheet's columns by role, with names cleaned and incomplete rows left out. Times are not yet read."""

    sheet: Sheet
    options: Options
    positions: dict[str, int]
    columns: dict[str, pl.Series]
    rows: pl.Series

    def drop(self, unwanted: pl.Series, reason: str) -> None:
        kept, self.rows = self.sheet.keep((list(self.columns.values()), self.rows), unwanted, reason)
        self.columns = dict(zip(self.columns, kept, strict=True))

    @contextmanager
    def locating(self, role: str) -> Iterator[None]:
        """Add the file, the row and the column to a complaint about a value."""
        try:
            yield
        except BadValue as error:
            at = _position_of(error.value, self.columns[role])
            row = None if at is None else self.rows[at]
            where, column = "" if row is None else f", row {row}", self.sheet.name_of(self.positions[role])
            error.field = role.removeprefix(KEPT)
            error.at(f"{self.sheet.title}{where}, column {column!r}", row)
            raise


def draft(sheet: Sheet, options: Options, beside: bool = False) -> Draft:
    """With `beside`, other sources have the times, so this one may be facts without a time column."""
    positions = find_roles(sheet, options, beside)
    if quantities := [at for at, name in enumerate(sheet.columns) if key(name) in QUANTITIES]:
        positions["quantity"] = quantities[0]
    try:
        cells, rows = sheet.fetch(list(positions.values()))
    except BadValue as error:
        raise ForetellError(f"{sheet.title}: {error}") from None
    result = Draft(sheet, options, positions, dict(zip(positions, cells, strict=True)), rows)
    if not len(rows):
        return result
    for role, values in result.columns.items():
        if role not in ("time", "label", "quantity") and not role.startswith(KEPT):
            with result.locating(role):
                result.columns[role] = tidy(values, sheet.escaped, options.missing)
                if sheet.escaped and role in (*NAMES, "set", "key"):
                    check_exact(result.columns[role])
    _drop_unused_roles(result)
    if sheet.gridded:
        _drop_clutter(result)
    for role in (*NAMES, "set"):
        if role in result.columns and result.columns[role].null_count():
            result.drop(result.columns[role].is_null(), f"empty {role}")
    if "quantity" in positions:
        _point_out_returns(result)
    if "key" in positions and result.columns["key"].has_nulls():
        row, column = result.rows.filter(result.columns["key"].is_null())[0], sheet.name_of(positions["key"])
        raise ForetellError("The key is empty.", "key").at(f"{sheet.title}, row {row}, column {column!r}", row)
    return result


def finish(draft: Draft, **settled: Any) -> Events:
    """Read a draft's times and truth values. `settled` holds options that other sources have decided."""
    sheet, options = draft.sheet, replace(draft.options, **settled) if settled else draft.options
    found: dict[str, Any] = {
        role: sheet.name_of(position) for role, position in draft.positions.items() if role in MAPPED
    }
    if "time" in draft.columns and len(draft.rows):
        parsed = _times(draft, options)
        draft = replace(draft, columns=draft.columns | {"time": parsed.times})
        found |= parsed.found
        if parsed.note:
            sheet.notes.append(parsed.note)
        dated = "date" in key(found["time"]).replace("update", "")
        if dated and parsed.times.dtype.is_numeric() and not options.time_format:
            advice = _date_advice(parsed.times)
            sheet.warnings.append(f"Column {found['time']!r} is read as plain numbers. {advice}")
        if parsed.times.null_count():
            _settle_timeless(draft)
    if "label" in draft.columns:
        _read_truth(draft)
    table = _table(draft, options)
    if table["time"].dtype == pl.Null:
        found.pop("time", None)
    for end in {"subject", "object"} - draft.columns.keys():
        found |= {end: False, "bipartite": True, "undirected": None}
        options = replace(options, bipartite=True, undirected=False)
    # A later file need not have the columns that were taken only because of their names, and needs its own year.
    found = {name: value for name, value in found.items() if name not in ("set", "label") or options.names(name)}
    read = {name: value for name, value in (options.as_json() | found | {"year": None}).items() if value is not None}
    labels = _labels(draft.columns) if sheet.labels is None else sheet.labels
    return Events(table, options.layout, labels, read, (*sheet.notes, *sheet.warnings), dict(sheet.skipped))


def _table(draft: Draft, options: Options) -> pl.DataFrame:
    sheet, columns, count = draft.sheet, draft.columns, len(draft.rows)
    constant = options.constant_relation and options.constant_relation.replace("{file}", _stem(sheet))
    table = {role: columns.get(role, repeated(None, count)) for role in COLUMNS}
    if "relation" not in columns:
        table["relation"] = repeated(as_name(constant), count)
    if not table["time"].count():
        table["time"] = nulls(count)
    table["row"] = draft.rows
    if sheet.file:
        table["file"] = repeated(sheet.file, count, pl.Categorical)
    table |= {role: columns[role].cast(pl.String) for role in ("set", "key") if role in columns}
    if "key" in table and table["key"].str.contains(r"^\d+\.0$").all():
        table["key"] = table["key"].str.strip_suffix(".0")  # so that an export by way of floats repeats no event
    if "label" in columns:
        table["label"] = columns["label"]
    for name, kind in options.kept.items():
        with draft.locating(KEPT + name):
            values = columns[KEPT + name]
            if kind == "category" or _has_missing(values, options):
                values = tidy(values, sheet.escaped, options.missing).cast(pl.String)
            table[KEPT + name] = values if kind == "category" else amounts(values, name)
        if kind == "number" and may_mark_thousands(values):
            sheet.warnings.append(f"The points in {name!r} are read as decimal points, though they may mark thousands.")
    return pl.DataFrame(table)


def _times(draft: Draft, options: Options) -> Parsed:
    times, clock = draft.columns["time"], draft.columns.get("time_of_day")
    if options.unit == "excel" and draft.sheet.from_1904:
        options = replace(options, unit="excel1904")
    with draft.locating("time"):
        times = tidy(times, missing=options.missing) if _has_missing(times, options) else times
        if clock is None:
            return parse_column(times, options)
        whole = has_clock(options.time_format or "")
        days = Parsed(times) if whole else parse_column(times, replace(options, time_zone=None, instants=False))
        if not whole and days.times.dtype.is_numeric():
            refuse(times, days.times.is_not_null(), f"is not a date. {_date_advice(days.times)}")
    dates = days.times.cast(pl.Date) if days.times.dtype.is_temporal() else days.times
    joined = dates.cast(pl.String).str.strip_chars() + " " + _clock_texts(clock, options)
    try:
        parsed = parse_column(joined, options if whole else replace(options, time_format=None, unit=None))
    except BadValue as error:
        with replace(draft, columns={"time_of_day": joined}).locating("time_of_day"):
            raise error from None
    return Parsed(parsed.times, {**days.found, **parsed.found}, days.note or parsed.note)


def _date_advice(numbers: pl.Series) -> str:
    unit = likely_unit(numbers)
    return f"For dates, pass unit={unit!r}." if unit else "For dates, pass time_format=, such as '%d%m%Y'."


def _clock_texts(cells: pl.Series, options: Options) -> pl.Series:
    """Times of day, which may be a spreadsheet's shares of a day, or numbers such as 930 that lost their zeros."""
    texts = tidy(cells, missing=(*NO_VALUE, *options.missing)).cast(pl.String)
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.count() < texts.count():
        return texts
    if str(options.unit).startswith("excel") and (numbers < 1).all():
        return ((numbers * 86_400_000).round().cast(pl.Int64) * 10**6).cast(pl.Time).dt.to_string("%T%.f")
    if texts.str.contains(r"^\d+(\.0)?$").all():
        texts = texts.str.strip_suffix(".0")
        return texts.str.zfill(next((width for width in (2, 4) if (texts.str.len_bytes() <= width).all()), 6))
    return texts


def _point_out_returns(draft: Draft) -> None:
    quantities, name = draft.columns.pop("quantity"), draft.sheet.name_of(draft.positions.pop("quantity"))
    if quantities.dtype.is_numeric() or quantities.dtype in (pl.String, pl.Categorical):
        count = int(quantities.cast(pl.String).str.contains(r"^\s*-[\d.,]*[1-9]").sum())
        warning = f"{count:,} rows of {draft.sheet.title} have a negative {name!r}, as returns do. Each is an event."
        draft.sheet.warnings += [warning] * bool(count)


def _drop_unused_roles(draft: Draft) -> None:
    """A column that was taken only because of its name is let go if it does not hold what the name says."""
    ends = ("object", "subject") if _is_own(draft.sheet) and "time" in draft.columns else ()
    for role in ("relation", "set", "label", *ends):
        values = draft.columns.get(role)
        if values is None or draft.options.names(role) or (role == "subject" and "object" in draft.columns):
            continue
        if values.null_count() == len(values) or (role == "label" and not _is_truth(draft)):
            del draft.columns[role], draft.positions[role]


def _is_truth(draft: Draft) -> bool:
    """Beside timed events, a `label` of 0 and 1 is usually a class such as fraud: the events happened."""
    values = draft.columns["label"]
    times = draft.columns.get("time")
    timed = times is not None and times.null_count() < len(times)
    if values.dtype.is_nested() or (timed and not _all_standard(draft)):
        return False
    texts = _truth_words(values).drop_nulls()
    return 2 * texts.is_in(list(_TRUTH if timed else _LOOSE_TRUTH)).sum() > len(texts)


def _truth_words(values: pl.Series) -> pl.Series:
    return as_names(values).str.to_lowercase().str.strip_suffix(".0")


def _read_truth(draft: Draft) -> None:
    values = draft.columns["label"]
    if values.dtype != pl.Boolean:
        with draft.locating("label"):
            texts = _truth_words(values)
            truth = texts.replace_strict(_LOOSE_TRUTH, default=None, return_dtype=pl.Boolean)
            refuse(values, truth.is_null() & texts.is_not_null(), "is not true or false.")
        draft.columns = draft.columns | {"label": truth}
    draft.drop(draft.columns["label"].is_null(), "empty label")


def _drop_clutter(draft: Draft) -> None:
    """Blank rows, and the headers of files that were pasted together."""
    lead = "subject" if "subject" in draft.columns else "time"
    if draft.columns[lead].null_count():
        blank = draft.columns[lead].is_null()
        for values in draft.columns.values():
            blank &= values.is_null() | (values == "")
        draft.drop(blank, "empty row")
    names = {role: draft.sheet.columns[draft.positions[role]] for role in COLUMNS if role in draft.columns}
    if all(map(names.get, names.keys() & {lead, "object"})) and (repeats := draft.columns[lead] == names[lead]).any():
        for role, name in names.items():
            repeats &= draft.columns[role].cast(pl.String).str.strip_chars() == name
        draft.drop(repeats, "repeated header")


def _is_own(sheet: Sheet) -> bool:
    """Whether this is what `Events.to_polars` gives, in which null marks what there is none of."""
    return not sheet.gridded and sheet.columns[:4] == list(COLUMNS)


def _all_standard(draft: Draft) -> bool:
    return set(map(key, draft.sheet.columns)) <= {*ROLES, "key", *map(key, draft.options.kept)}


def _has_missing(times: pl.Series, options: Options) -> bool:
    return bool(options.missing) and times.dtype in (pl.String, pl.Categorical)


def _settle_timeless(draft: Draft) -> None:
    """Rows with an empty time are skipped, unless they are meant as facts."""
    sheet, options, timeless = draft.sheet, draft.options, draft.columns["time"].is_null()
    own = _is_own(sheet) and _all_standard(draft)
    if "object" in draft.columns and (options.facts or own or (timeless.all() and not options.names("time"))):
        if not timeless.all() and sheet.implied is None:
            sheet.warnings.append(f"{int(timeless.sum()):,} rows have no time, and are read as facts.")
    else:
        draft.drop(timeless, "empty time")


def _labels(columns: dict[str, pl.Series]) -> pl.DataFrame | None:
    frames = [
        pl.DataFrame({"name": columns[role], "label": columns[f"{role}_label"]})
        .drop_nulls()
        .unique("name", keep="first", maintain_order=True)
        .select(pl.all().cast(pl.String), role=pl.lit(role))
        for role in NAMES
        if role in columns and f"{role}_label" in columns
    ]
    return pl.concat(frames) if frames else None


def _stem(sheet: Sheet) -> str:
    return Path(sheet.file).name.split(".")[0] if sheet.file else "table"


def _position_of(value: Any, values: pl.Series) -> int | None:
    """Where a value is, which may have been trimmed or made a number since it was read."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        return next((at for at, other in enumerate(values.to_list()) if other == value), None)
    if isinstance(value, int | float):
        texts = (values.to_physical() if values.dtype.is_temporal() else values).cast(pl.String).str.strip_chars()
        same = texts.cast(pl.Float64, strict=False) == float(value)
    else:
        texts = values.cast(pl.String)
        same = (texts == str(value)) | (texts.str.normalize("NFKC").str.strip_chars() == str(value))
    return same.arg_true().first()  # type: ignore[return-value]
