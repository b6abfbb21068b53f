"""`read`: from a source to `Events`."""

import inspect
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache, wraps
from io import IOBase
from itertools import islice
from typing import Any, Concatenate, ParamSpec

import polars as pl

from foretell.base.errors import ForetellError
from foretell.base.progress import notice, track
from foretell.data.events import Events
from foretell.data.reading.assemble import Draft, draft
from foretell.data.reading.conventions import are_separate
from foretell.data.reading.databases import database_kind, is_database, query_sheet
from foretell.data.reading.files import File, expand, open_files, spooled
from foretell.data.reading.folders import SplitFile, main_files, split_sources, triples_sheet
from foretell.data.reading.formats import file_sheet
from foretell.data.reading.joining import finish_together, join
from foretell.data.reading.memory import is_rows, table_sheet
from foretell.data.reading.options import LABELS, LAYOUT, MAPPED, ROLES, TIMING, Options
from foretell.data.reading.sheet import MissingColumn, Sheet
from foretell.data.reading.variations import declared, fitted
from foretell.data.reading.zones import in_zone, zone_of

P = ParamSpec("P")

_CARRIED = (*LAYOUT, *TIMING, "facts", "language", "key", "columns", "table", "query")
"""The options that hold for later sources, whatever their columns are called."""


def _taking(options: Callable[P, Options]) -> Callable[[Callable[..., Events]], Callable[Concatenate[Any, P], Events]]:
    """Give a function of a source and `**options` the parameters of `Options`, for callers, `help` and mypy."""

    def decorate(function: Callable[..., Events]) -> Any:
        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Events:
            return function(**signature.bind(*arguments, **keywords).arguments)

        own = inspect.signature(function)
        signature = own.replace(parameters=[own.parameters["source"], *inspect.signature(options).parameters.values()])
        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.__doc__ = (inspect.getdoc(function) or "") + (inspect.getdoc(options) or "").partition("Args:")[2]
        return checked

    return decorate


@_taking(Options)
def read(source: Any, **options: Any) -> Events:
    """Read events from files or tables. Skipped rows are reported on standard error, and in `.skipped`.

    A column is given by its name, regardless of case and surrounding spaces, or by its position from 0.
    Columns called `subject`, `relation`, `object`, `time`, `set` and `label` need no mapping; False ignores one.
    A source that cannot be read, or is ambiguous, raises a `ForetellError` that names the cause.

    Args:
        source: A path, a pattern, a folder or an archive; a polars, pandas or Arrow table; a list of dicts
            or a dict of columns; a database's connection or address; `Events`; or a list of any of these. Files
            are delimited text, Parquet, Arrow, JSON Lines, workbooks, SQLite, DuckDB, XES or RDF, packed or not.
    """
    events = read_parts([source], options)[0]
    ends = events.options.get("subject"), events.options.get("object")
    if not (events.layout.bipartite or events.layout.undirected) and are_separate(*ends):
        subjects, objects = (events.table[end].unique().cast(pl.String) for end in ("subject", "object"))
        if len(both := subjects.filter(subjects.is_in(objects.implode()))):
            notice(
                f"{both.min()!r} is in {ends[0]!r} and in {ends[1]!r}. If those are two things, pass bipartite=True."
            )
    return events


def as_events(source: Any, like: Mapping[str, Any] | None = None, **options: Any) -> Events:
    """`source` itself if it is `Events`, and otherwise what `read` makes of it.

    `like` is the `options` of earlier events. A source with the same columns is read the same way, and one
    with the standard column names works too. `options` override them: `key=False` and `columns=()` read rows
    that lack those.
    """
    if isinstance(source, Events) and not options:
        return source
    return read_parts([source], options, like)[0]


def read_parts(
    sources: Sequence[Any],
    given: Mapping[str, Any],
    like: Mapping[str, Any] | None = None,
    report: Callable[[str], None] = notice,
) -> list[Events]:
    """The events of each source, with their times read alike. `report` is told of warnings and skipped rows."""
    given = {name: value for name, value in given.items() if value is not None}
    attempts = _attempts(given, like) if given else _remembered_attempts(json.dumps(like and dict(like)))
    with ExitStack() as stack:
        groups = [list(_items(source, given.get("query"), stack)) for source in sources]
        items = [item for group in groups for item in group]
        if "query" in given and not any(map(_takes_query, items)):
            raise ForetellError("query= is for databases, and no source is one.", "query")
        beside = len(items) > 1 or (bool(like) and "time" not in given)
        parts = [_part(item, attempts, given, beside) for item in (track(items, "Reading") if items[1:] else items)]
        drafts = [part for part in parts if isinstance(part, Draft)]
        if "time" in given and drafts and not any(map(_has_time, parts)):
            draft(drafts[0].sheet, drafts[0].options)  # raises if the column that was named is nowhere
        finished = iter(zip(parts, finish_together(parts), strict=True))
    results = [_joined(list(islice(finished, len(group))), report) for group in groups]
    return results if like is None or "time_zone" in {**like, **given} else list(map(_in_utc, results))


def _in_utc(events: Events) -> Events:
    times = events.table["time"]
    return replace(events, table=events.table.with_columns(in_zone(times, "UTC"))) if zone_of(times) else events


def _joined(parts: Sequence[tuple[Draft | Events, Events]], report: Callable[[str], None]) -> Events:
    events = join([finished for _, finished in parts])
    sheets = [part.sheet for part, _ in parts if isinstance(part, Draft)]
    if not len(events):
        why = f"every row was skipped: {_reasons(events.skipped)}" if events.skipped else "it has no rows"
        raise ForetellError(f"{sheets[0].title if sheets else 'The table'} has no events: {why}.")
    for warning in dict.fromkeys(warning for sheet in sheets for warning in sheet.warnings):
        report(warning)
    earlier = sum((Counter(part.skipped) for part, _ in parts if isinstance(part, Events)), Counter[str]())
    skipped = Counter(events.skipped) - earlier
    if skipped:
        report(f"Read {len(events):,} rows and skipped {skipped.total():,}: {_reasons(skipped)}.")
    return events


def _reasons(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{reason} ({count:,})" for reason, count in skipped.items())


def _has_time(part: Draft | Events) -> bool:
    return part.timed if isinstance(part, Events) else "time" in part.positions


@lru_cache(64)
def _remembered_attempts(like: str) -> list[Options]:
    """A model reads each of its updates with the same options."""
    return _attempts({}, json.loads(like))


def _attempts(given: Mapping[str, Any], like: Mapping[str, Any] | None) -> list[Options]:
    """The options for each source. After earlier events, it has their columns or else the standard ones."""
    if like is None:
        return [Options.of(given)]
    overridden = {"relation": "constant_relation", "constant_relation": "relation", "query": "table"}
    remembered = {name: like[name] for name in like if overridden.get(name) not in given}
    carried = {name: remembered[name] for name in _CARRIED if name in remembered}
    if "preset" in given:
        return [Options.of(carried | dict(given))]
    ends = {"subject": "subject", "object": "object"}  # named, so that a source that lacks one is refused
    original = Options.of(({} if "preset" in like else ends) | remembered | dict(given))
    plain: dict[str, Any] = ends | {role: role for role in ("relation", "time") if original.names(role)}
    plain |= {role: False for role in ROLES if like.get(role) is False}
    return [original, Options.of(carried | plain | {"constant_relation": original.constant_relation} | dict(given))]


def _items(source: Any, query: str | None, stack: ExitStack) -> Iterator[Any]:
    """The single files, tables and `Events` in a source."""
    if is_database(source):  # never with a model's remembered query: a model file must not run SQL on a server
        yield query_sheet(source, query)
    elif isinstance(source, str | os.PathLike):
        for path in expand(source):
            files = open_files(path, stack)
            splits = split_sources(files)
            yield from (sheet for sheets in splits for sheet in sheets) if splits else main_files(files)
    elif isinstance(getattr(source, "train", None), Events):
        yield from _items([source.train, source.valid, source.test], query, stack)
    elif isinstance(source, list | tuple) and not is_rows(source):
        if all(item is None for item in source):
            raise ForetellError("There is nothing to read: the list is empty.")
        for item in source:
            if item is not None:
                yield from _items(item, query, stack)
    elif isinstance(source, IOBase):
        yield from open_files(spooled(source, stack), stack)
    elif isinstance(source, Iterator):
        yield from _items(list(source), query, stack)
    else:
        yield source


def _takes_query(item: Any) -> bool:
    return isinstance(item, Sheet | Events) or (isinstance(item, File) and bool(database_kind(item.start())))


def first_sheet(source: Any, options: Options, stack: ExitStack) -> Sheet:
    """The first table in a source, before its columns have roles."""
    return _opened(next(_items(source, options.query, stack)), options)[0]


def _part(item: Any, attempts: Sequence[Options], given: Mapping[str, Any], beside: bool) -> Draft | Events:
    if isinstance(item, Events):
        layout = {name: given[name] for name in LAYOUT if name in given}
        return (
            replace(item, layout=replace(item.layout, **layout), options={**item.options, **layout}) if layout else item
        )
    if len(attempts) == 1:
        return draft(*_opened(item, attempts[0]), beside)
    original, standard = attempts
    # Positions fit any table, so they must not take one that has the standard names in another order.
    by_position = str(original.subject if original.names("subject") else original.time).isdecimal()
    errors = {}
    for options in (standard, original) if by_position else attempts:
        try:
            sheet, fit = _opened(item, options)
            return draft(sheet, _later(sheet, fit, given), beside)
        except ForetellError as error:
            undecodable = by_position and options is standard and error.field == "encoding"
            if not (isinstance(error, MissingColumn) or undecodable):
                raise
            errors[options is original] = error
    has_standard_names = errors[True].field == "subject" and errors[False].field not in ("subject", "encoding")
    raise errors[not has_standard_names]


def _later(sheet: Sheet, options: Options, given: Mapping[str, Any]) -> Options:
    """A later source may lack the labels, and with the standard names it may bring its own relations."""
    lacking = [role for role in LABELS if options.names(role) and sheet.find(getattr(options, role)) is None]
    options = options.unmapped(role for role in lacking if role not in given) if lacking else options
    constant = options.constant_relation and "constant_relation" not in given and options.subject == "subject"
    if constant and options.relation is None and sheet.find("relation") is not None:
        return replace(options, constant_relation=None)
    return options


def _opened(item: Any, options: Options) -> tuple[Sheet, Options]:
    if isinstance(item, File):
        options = declared(item, options)
        sheet = (triples_sheet(item, options) if isinstance(item, SplitFile) else None) or file_sheet(item, options)
        options = fitted(item, sheet, options)
    else:
        sheet = item if isinstance(item, Sheet) else table_sheet(item)
    if sheet.implied is not None:
        return sheet, replace(options.unmapped(MAPPED), **sheet.implied)
    usual = {name: value for name, value in sheet.usual.items() if name != "relation" or not options.constant_relation}
    return sheet, Options.of(usual | options.as_json()) if usual else options
