"""Several sources as one table of events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.events import KEPT, NAMES, Events, Layout
from foretell.data.reading.assemble import Draft, finish
from foretell.data.reading.dates import DayOrderUnknown
from foretell.data.reading.numbers import kind_of
from foretell.data.reading.times import common_type
from foretell.data.reading.zones import common_zone, in_zone


def finish_together(parts: Sequence[Draft | Events]) -> list[Events]:
    """Read the times of several sources. A file whose dates fit both orders follows the others."""
    _settle_kinds([part for part in parts if isinstance(part, Draft)])
    done: dict[int, Events] = {}
    undecided: dict[int, DayOrderUnknown] = {}
    for index, part in enumerate(parts):
        try:
            done[index] = part if isinstance(part, Events) else finish(part)
        except DayOrderUnknown as error:
            undecided[index] = error
    orders = {events.options.get("day_first") for events in done.values()} - {None}
    plain = any(events.options.get("time_format") == "number" for events in done.values())
    for index, part in enumerate(parts):
        if isinstance(part, Events):
            continue
        if index in undecided:
            if len(orders) != 1:
                raise undecided[index]
            done[index] = finish(part, day_first=next(iter(orders)))
        elif plain and done[index].options.get("time_format") == "compact" and len(done[index]) == 1:
            part.sheet.notes.pop()  # one number that is also a date, by chance
            done[index] = finish(part, time_format="number")
    return [done[index] for index in range(len(parts))]


def _settle_kinds(drafts: Sequence[Draft]) -> None:
    """A kept column is a number or a category in all sources alike."""
    kinds = {}
    for name in {name for draft in drafts for name, kind in draft.options.kept.items() if kind is None}:
        kinds[name] = kind_of([draft.columns[KEPT + name] for draft in drafts if name in draft.options.kept])
        if kinds[name] is None and any(len(draft.rows) for draft in drafts):
            raise ForetellError(f"Column {name!r} is empty. Say what it will hold, as in columns=['{name}:number'].")
    for draft in drafts if kinds else ():
        columns = [f"{name}:{kind or kinds[name] or 'category'}" for name, kind in draft.options.kept.items()]
        draft.options = replace(draft.options, columns=tuple(columns))


def join(parts: Sequence[Events]) -> Events:
    """One after another. Rows keep their numbers and their files, and of those with one key the last stays."""
    events = parts[0] if len(parts) == 1 else _stacked(parts)
    if "key" not in events.table or (last := events.table["key"].is_last_distinct()).all():
        return events
    replaced = Counter({"replaced by a later row with its key": len(events) - int(last.sum())})
    return replace(events.filter(last), skipped=dict(Counter(events.skipped) + replaced))


def _stacked(parts: Sequence[Events]) -> Events:
    skipped: Counter[str] = sum((Counter(part.skipped) for part in parts), Counter())
    notes = [note for part in parts for note in part.notes]
    # A file of labels alone comes first, since the others may have made up theirs.
    labelled = [part.labels for part in sorted(parts, key=lambda part: bool(len(part))) if part.labels is not None]
    titles = [_title(part, index) for index, part in enumerate(parts) if len(part)]
    parts = [part for part in parts if len(part)] or parts[:1]
    _require_alike(parts, titles)
    parts = [_coded(part, parts) for part in parts]
    times = [part.table["time"] for part in parts]
    kind = common_type(times, titles or ["the table"])
    if kind == pl.Datetime and any(column.dtype == pl.Date for column in times):
        notes.append("Some sources have dates and others instants. A date is read as its midnight.")
    coded = any(part.table.schema[role] == pl.Categorical for part in parts for role in NAMES)
    names = pl.col(NAMES).cast(pl.Categorical if coded else pl.String)
    options = _options(parts)
    if zone := common_zone(times, [part.options for part in parts]):
        times = [in_zone(column, zone) if column.dtype.is_temporal() else column for column in times]
        kind = in_zone(pl.Series(dtype=kind), zone).dtype
        options |= {"time_zone": zone, "instants": True}
    tables = [part.table.with_columns(names, time=time.cast(kind)) for part, time in zip(parts, times, strict=True)]
    table = pl.concat(tables, how="diagonal_relaxed")
    if "label" in table:
        table = table.with_columns(pl.col("label").fill_null(True))
    labels = pl.concat(labelled).unique(["name", "role"], keep="first", maintain_order=True) if labelled else None
    return Events(table, _layout(parts), labels, options, tuple(dict.fromkeys(notes)), dict(skipped))


def _coded(part: Events, parts: Sequence[Events]) -> Events:
    """A source whose relations are the column that labels the others' relations takes their codes."""
    column = part.options.get("relation")
    known = [p.labels for p in parts if column and p.labels is not None and p.options.get("relation_label") == column]
    if not known or part.options.get("relation_label"):
        return part
    codes = dict(pl.concat(known).filter(role="relation").select("label", "name").iter_rows())
    return replace(part, table=part.table.with_columns(pl.col("relation").cast(pl.String).replace(codes)))


def _require_alike(parts: Sequence[Events], titles: Sequence[str]) -> None:
    def holds(part: Events) -> set[str]:
        names = {"subjects": part.has_subjects, "relations": part.has_relations, "objects": part.has_objects}
        names["keys"] = "key" in part.table
        kept = {
            f"{'numbers' if part.table[KEPT + name].dtype.is_float() else 'categories'} in {name!r}"
            for name in part.columns
        }
        return {name for name in names if names[name]} | kept

    held = dict(zip(titles, map(holds, parts), strict=False))
    for what in sorted(set().union(*held.values())):
        if len(found := {what in names: title for title, names in held.items()}) > 1:
            advice = "Read the second with constant_relation=, and pass the result." if what == "relations" else ""
            raise ForetellError(f"There are {what} in {found[True]} and none in {found[False]}. {advice}".strip())


def _title(part: Events, index: int) -> str:
    return (part.table["file"][0] if "file" in part.table else None) or f"source {index + 1}"


def _layout(parts: Sequence[Events]) -> Layout:
    """What one part says of the rows holds for all, as when a plain table is added to events."""
    layouts = {part.layout for part in parts} - {Layout()}
    if len(layouts) > 1:
        raise ForetellError("These events were read with different clock, undirected or bipartite options.")
    return layouts.pop() if layouts else Layout()


def _options(parts: Sequence[Events]) -> dict[str, Any]:
    """Those of the first timed part, filled in from the others."""
    ordered = sorted(parts, key=lambda part: not part.timed)
    shared = ("day_first", "clock", "undirected", "bipartite")
    extra = {name: part.options[name] for part in reversed(ordered) for name in shared if name in part.options}
    return extra | dict(ordered[0].options)
