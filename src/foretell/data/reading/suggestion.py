"""A look at the columns of a source that has no mapping yet, and a mapping where its conventions give one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import polars as pl

from foretell.base.errors import ForetellError
from foretell.base.progress import notice
from foretell.data.events import Events
from foretell.data.reading.conventions import CONVENTIONS, DESCRIBING, RELATIONS, SETS, TIMES, noun, words
from foretell.data.reading.dates import looks_like_date
from foretell.data.reading.header import is_value
from foretell.data.reading.names import as_names
from foretell.data.reading.numbers import NO_VALUE
from foretell.data.reading.options import Options
from foretell.data.reading.presets import GDELT_ADDED, PRESETS
from foretell.data.reading.read import first_sheet, read_parts
from foretell.data.reading.sheet import BadValue, Sheet
from foretell.data.reading.times import likely_unit

SAMPLE = 200  # rows

_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?", re.IGNORECASE)
_RATINGS = 21  # from −10 to 10
_BEGINNINGS = {"start", "started", "created", "order", "invoice", "transaction", "visit", "sent"}
_OF_A_THING = {"birth", "birthdate", "dob", "death", "signup", "joined", "expiry", "due", "updated", "modified"}


@dataclass(frozen=True)
class Preview:
    file: str
    columns: pl.DataFrame
    """`position`, `column`, `holds` and `examples`, from the first rows."""
    suggested: Mapping[str, Any]
    """Options of `read`, or none. They are a guess, and so are never used unasked."""
    events: Events | None = None
    """What the suggested options give."""
    question: str = ""
    """What the times leave open, if that keeps them from giving anything."""


@dataclass(frozen=True)
class _Column:
    name: str
    reference: str | int
    values: list[str]
    """Those of the first rows that are not empty."""
    holds: str


def preview(sources: list[Any], options: Mapping[str, Any]) -> Preview:
    """The columns of the first source. A mapping is suggested only if it keeps most rows of them all."""
    with ExitStack() as stack:
        sheet = first_sheet(sources, Options.of(options), stack)
        samples = _samples(sheet)
    columns = [
        _Column(sheet.columns[at], sheet.name_of(at), values, _kind(values)) for at, values in enumerate(samples)
    ]
    listed = pl.DataFrame(
        {
            "position": range(len(columns)),
            "column": sheet.columns,
            "holds": [column.holds for column in columns],
            "examples": [", ".join(value[:30] for value in list(dict.fromkeys(values))[:3]) for values in samples],
        }
    )
    for mapping in _mappings(sheet, columns):
        notices: list[str] = []  # held back, since the mapping may yet be given up
        try:
            [events] = read_parts([sources], mapping | dict(options), report=notices.append)
        except ForetellError as error:
            if isinstance(error, BadValue) and error.field == "time" and "=" in error.complaint:  # names an option
                return Preview(sheet.title, listed, mapping, question=str(error))
            continue
        row_ids = len(events) > SAMPLE and len(events) in (
            events.table[end].n_unique() for end in ("subject", "object")
        )
        if len(events) > sum(count for why, count in events.skipped.items() if "line" not in why) and not row_ids:
            for message in notices:
                notice(message)
            return Preview(sheet.title, listed, mapping, events)
    return Preview(sheet.title, listed, {})


def _samples(sheet: Sheet) -> list[list[str]]:
    def texts(at: int) -> list[str]:
        if sheet.top is not None:
            return ["".join(row[at : at + 1]).strip() for row in sheet.top]
        try:
            return as_names(sheet.fetch([at])[0][0].head(SAMPLE)).drop_nulls().to_list()
        except ForetellError:  # lists, for example
            return []

    return [[text for text in texts(at) if text not in NO_VALUE] for at in range(len(sheet.columns))]


def _kind(values: list[str]) -> str:
    if not values:
        return "nothing"
    if all(map(str.isdecimal, values)):
        compact = all(len(value) in (8, 14) and value[:2] in ("19", "20") and value[4:6] < "13" for value in values)
        return "dates" if compact else "whole numbers"
    if sum(map(looks_like_date, values)) > 0.9 * len(values):
        return "dates"
    if all(map(_CLOCK.fullmatch, values)):
        return "times of day"
    return "numbers" if all(map(is_value, values)) else "text"


def _mappings(sheet: Sheet, columns: list[_Column]) -> Iterator[dict[str, Any]]:
    """The mappings that the columns' names or order call for, the fullest first."""
    if all(sheet.find(PRESETS["icews"][role]) is not None for role in ("subject", "relation_label", "object", "time")):
        yield {"preset": "icews"}
    headless = all(name in ("", str(at)) for at, name in enumerate(sheet.columns))
    if headless and len(columns) in GDELT_ADDED:
        yield {"preset": "gdelt"}
    time = _time(columns, headless)
    if not time and any(c.holds == "dates" or noun(c.name) in TIMES.split() for c in columns):
        return  # these are no facts, and nothing says which column has their time
    free = [c for c in columns if c.holds in ("text", "whole numbers", "numbers") and c.reference != time.get("time")]
    if time and not free and len(columns) < 3:
        yield {"subject": False} | time
    if headless:
        yield from (ends | time for ends in _by_order(columns, free, bool(time)))
        return
    relation = _first("relation", [c for c in _called(RELATIONS, free) if not c.name.lower().endswith("id")])
    lone = []
    for convention in CONVENTIONS:
        for subject in _called(convention.subjects, free)[:1]:
            for target in (targets := _called(convention.objects, free))[:1]:
                mapping = {"subject": subject.reference, **relation, "object": target.reference, **time}
                if convention.separate:
                    mapping |= _basket(free) | _label(targets, free) | {"bipartite": True}
                yield mapping
            lone += [{"subject": subject.reference, **relation, "object": False, **time}] * convention.alone
    yield from lone if time else ()


def _called(nouns: str, columns: list[_Column]) -> list[_Column]:
    """The columns that name one of `nouns`, in their order. Ids come before descriptions."""
    ranked = sorted(columns, key=lambda column: bool(set(words(column.name)) & set(DESCRIBING)))
    return [column for word in nouns.split() for column in ranked if noun(column.name) == word]


def _time(columns: list[_Column], headless: bool) -> dict[str, Any]:
    most = max((len(column.values) for column in columns), default=0)
    full = [c for c in columns if 2 * len(c.values) > most and not _OF_A_THING.intersection(words(c.name))]
    dated = [c for c in full if c.holds == "dates"]
    dated = [c for c in dated if not c.values[0].isdecimal() or headless or set(words(c.name)) & set(TIMES.split())]
    if len(dated) > 1 and not headless:
        dated = [
            *(c for c in dated if "event" in words(c.name)),
            *_called(TIMES, dated),
            *(c for c in dated if _BEGINNINGS.intersection(words(c.name))),
        ]
    if dated:
        clocks = [c for c in full if c.holds == "times of day" and ":" not in dated[0].values[0]]
        return {"time": dated[0].reference} | _first("time_of_day", clocks if len(clocks) == 1 else [])
    numeric = [column for column in full if column.holds.endswith("numbers")]
    named = _called("timestamp unixtimestamp unixtime epoch time ts t date createdat", numeric)
    for column in [c for c in numeric if c is columns[-1]] if headless else named:
        unit = likely_unit(pl.Series(column.values).cast(pl.Float64, strict=False).fill_null(0))
        if unit and (unit != "excel" or noun(column.name) == "date"):
            return {"time": column.reference, "unit": unit}
        if not headless:
            return {"time": column.reference}
    return _first("time", _called("timestamp datetime date time", full))  # reading it will say what it lacks


def _by_order(columns: list[_Column], free: list[_Column], timed: bool) -> Iterator[dict[str, Any]]:
    """Without names, only two layouts are usual: triples, and pairs that may have a weight before their time."""
    if free != columns[: len(free)] or len(free) + timed != len(columns):
        return
    distinct = [len(set(column.values)) for column in free]
    if len(free) == 3 and free[1].holds == "text" and distinct[1] <= min(distinct) and distinct[1] < max(distinct):
        yield {"subject": 0, "relation": 1, "object": 2}
    elif len(free) == 2 or (len(free) == 3 and timed and free[2].holds != "text" and distinct[2] <= _RATINGS):
        yield {"subject": 0, "object": 1}


def _first(role: str, columns: list[_Column]) -> dict[str, Any]:
    return {role: columns[0].reference} if columns else {}


def _basket(free: list[_Column]) -> dict[str, Any]:
    return _first("set", [column for column in _called(SETS, free) if len(set(column.values)) < len(column.values)])


def _label(targets: list[_Column], free: list[_Column]) -> dict[str, Any]:
    described = [column for column in targets[1:] if words(column.name)[-1] in DESCRIBING]
    described = [column for column in described if column.values != targets[0].values]
    return _first("object_label", described + _called("description", free))
