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

from foretell.base.errors import ForetellError
from foretell.base.progress import notice, track
from foretell.data.events import Events
from foretell.data.reading.assemble import Draft, draft
from foretell.data.reading.files import File, expand, open_files, spooled
from foretell.data.reading.folders import SplitFile, main_files, split_sources, triples_sheet
from foretell.data.reading.formats import file_sheet
from foretell.data.reading.joining import finish_together, join
from foretell.data.reading.memory import is_rows, table_sheet
from foretell.data.reading.options import LABELS, LAYOUT, MAPPED, ROLES, TIMING, Options
from foretell.data.reading.presets import KONECT_KINDS
from foretell.data.reading.sheet import MissingColumn, Sheet
from foretell.data.reading.zones import in_zone, zone_of

P = ParamSpec("P")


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
            or a dict of columns; `Events`; or a list of any of these. Files are delimited text, Parquet,
            JSON Lines, workbooks or RDF, packed or not.
    """
    return read_parts([source], options)[0]


def as_events(source: Any, like: Mapping[str, Any] | None = None, **options: Any) -> Events:
    """`source` itself if it is `Events`, and otherwise what `read` makes of it.

    `like` is the `options` of earlier events. A source with the same columns is read the same way, and one
    with the standard column names works too. `options` override them: `key=False` and `columns=()` read rows
    that lack those.
    """
    if isinstance(source, Events) and not options:
        return source
    return read_parts([source], options, like)[0]


def read_parts(sources: Sequence[Any], given: Mapping[str, Any], like: Mapping[str, Any] | None = None) -> list[Events]:
    """The events of each source, with their times read alike."""
    given = {name: value for name, value in given.items() if value is not None}
    attempts = _attempts(given, like) if given else _remembered_attempts(json.dumps(like and dict(like)))
    with ExitStack() as stack:
        groups = [list(_items(source, stack)) for source in sources]
        items = [item for group in groups for item in group]
        beside = len(items) > 1 or (bool(like) and "time" not in given)
        parts = [_part(item, attempts, given, beside) for item in (track(items, "Reading") if items[1:] else items)]
        drafts = [part for part in parts if isinstance(part, Draft)]
        if "time" in given and drafts and not any(map(_has_time, parts)):
            draft(drafts[0].sheet, drafts[0].options)  # raises if the column that was named is nowhere
        finished = iter(zip(parts, finish_together(parts), strict=True))
    results = [_joined(list(islice(finished, len(group)))) for group in groups]
    return results if like is None or "time_zone" in {**like, **given} else list(map(_in_utc, results))


def _in_utc(events: Events) -> Events:
    times = events.table["time"]
    return replace(events, table=events.table.with_columns(in_zone(times, "UTC"))) if zone_of(times) else events


def _joined(parts: Sequence[tuple[Draft | Events, Events]]) -> Events:
    events = join([finished for _, finished in parts])
    sheets = [part.sheet for part, _ in parts if isinstance(part, Draft)]
    if not len(events):
        why = f"every row was skipped: {_reasons(events.skipped)}" if events.skipped else "it has no rows"
        raise ForetellError(f"{sheets[0].title if sheets else 'The table'} has no events: {why}.")
    for warning in dict.fromkeys(warning for sheet in sheets for warning in sheet.warnings):
        notice(warning)
    earlier = sum((Counter(part.skipped) for part, _ in parts if isinstance(part, Events)), Counter[str]())
    skipped = Counter(events.skipped) - earlier
    if skipped:
        notice(f"Read {len(events):,} rows and skipped {skipped.total():,}: {_reasons(skipped)}.")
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
    """The options to try on each source, in order: the earlier columns, and the standard ones."""
    if like is None:
        return [Options.of(given)]
    carried = {name: like[name] for name in (*LAYOUT, *TIMING, "facts", "language", "key", "columns") if name in like}
    if "preset" in given:
        return [Options.of(carried | dict(given))]
    overridden = {"relation": "constant_relation", "constant_relation": "relation"}
    ends = {"subject": "subject", "object": "object"}  # named, so that a source that lacks one is refused
    remembered = {name: like[name] for name in like if overridden.get(name) not in given}
    original = Options.of(({} if "preset" in like else ends) | remembered | dict(given))
    unlabelled = [original.unmapped(LABELS)] if any(map(original.names, LABELS)) else []
    plain = carried | ends | {role: False for role in ROLES if like.get(role) is False}
    plain |= {role: role for role in ("relation", "time") if original.names(role)}
    if not original.constant_relation:
        standard = Options.of(plain | dict(given))
        # Positions fit any table, so they must not take one that has the standard names in another order.
        by_position = type(original.subject if original.names("subject") else original.time) is int
        return [standard, original] if by_position else [original, *unlabelled, standard]
    constant = Options.of(plain | {"constant_relation": original.constant_relation} | dict(given))
    related = [] if "constant_relation" in given else [replace(constant, constant_relation=None, relation="relation")]
    return [*related, constant, original, *unlabelled]


def _items(source: Any, stack: ExitStack) -> Iterator[Any]:
    """The single files, tables and `Events` in a source."""
    if isinstance(source, str | os.PathLike):
        for path in expand(source):
            files = open_files(path, stack)
            splits = split_sources(files)
            yield from (sheet for sheets in splits for sheet in sheets) if splits else main_files(files)
    elif isinstance(getattr(source, "train", None), Events):
        yield from _items([source.train, source.valid, source.test], stack)
    elif isinstance(source, list | tuple) and not is_rows(source):
        if all(item is None for item in source):
            raise ForetellError("There is nothing to read: the list is empty.")
        for item in source:
            if item is not None:
                yield from _items(item, stack)
    elif isinstance(source, IOBase):
        yield from open_files(spooled(source, stack), stack)
    elif isinstance(source, Iterator):
        yield from _items(list(source), stack)
    else:
        yield source


def _part(item: Any, attempts: Sequence[Options], given: Mapping[str, Any], beside: bool) -> Draft | Events:
    if isinstance(item, Events):
        layout = {name: given[name] for name in LAYOUT if name in given}
        return (
            replace(item, layout=replace(item.layout, **layout), options={**item.options, **layout}) if layout else item
        )
    errors = []
    for options in attempts:
        try:
            return draft(*_opened(item, options), beside)
        except MissingColumn as error:
            errors.append((options.subject in (None, "subject"), error))
    raise min(errors, key=lambda failure: failure[0])[1]


def _opened(item: Any, options: Options) -> tuple[Sheet, Options]:
    if isinstance(item, File):
        options = _declared(item, options)
        sheet = (triples_sheet(item, options) if isinstance(item, SplitFile) else None) or file_sheet(item, options)
    else:
        sheet = item if isinstance(item, Sheet) else table_sheet(item)
    if sheet.implied is None:
        return sheet, options
    return sheet, replace(options.unmapped(MAPPED), **sheet.implied)


def _declared(file: File, options: Options) -> Options:
    """The options with what the file's first line says of its layout."""
    first = file.start().removeprefix(b"\xef\xbb\xbf").decode("ascii", "replace")
    kind = first.split()[1:2] if first.startswith("% ") else []
    if kind and kind[0] in KONECT_KINDS:
        preset, layout = "konect", KONECT_KINDS[kind[0]]
    elif first.startswith("user_id,item_id,timestamp,state_label"):
        preset, layout = "jodie", {"bipartite": True}
    else:
        return options
    if options.undirected or options.bipartite:
        layout = {}
    chosen = options.as_json() | layout
    return Options.of({"preset": preset} | chosen if options.subject is None and options.object is None else chosen)
