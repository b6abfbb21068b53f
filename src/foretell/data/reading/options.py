"""The options of `read`. Its signature, its help and the command line's flags follow from `Options`."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal, Self, get_args

from foretell.base.errors import ForetellError, choose, whole_number
from foretell.data.events import COLUMNS, NAMES, Layout
from foretell.data.reading.presets import PRESETS

Column = str | int | Literal[False] | None
"""A column's name, or its position from 0. None takes the column with the standard name, and False none."""
Unit = Literal["s", "ms", "us", "ns", "d", "excel", "excel1904"]

ROLES = (*COLUMNS, "set", "label")
LABELS = tuple(f"{role}_label" for role in NAMES)
MAPPED = (*ROLES, "key", "time_of_day", *LABELS)
LAYOUT = ("clock", "undirected", "bipartite")
TIMING = ("unit", "day_first", "time_format", "time_zone", "instants")
KINDS = ("number", "category")

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Options:
    """How to read a source.

    Args:
        subject: The column that says who acts. False for a list of times.
        relation: The column that says what they do, if there is one.
        object: The column that says to whom or to what, if there is one.
        time: The column that says when. Without one, the rows are facts.
        time_of_day: The column of clock times, where `time` holds only the date.
        set: The column of set ids, such as an invoice number.
        label: The column that says whether a fact is true.
        key: The column of each event's own id. A row with a known key replaces the earlier one.
        columns: Other columns to keep. Each is a number or a category, as its values show or as in "zip:category".
        subject_label: The column of readable labels for coded subjects.
        relation_label: The column of readable labels for coded relations.
        object_label: The column of readable labels for coded objects.
        constant_relation: One relation for all rows. `{file}` in it stands for each file's name.
        missing: Words that mean an empty cell, such as "NA". Otherwise they are names.
        facts: Keep rows with an empty time as facts. Otherwise they are skipped.
        unit: Numeric times count "s", "ms", "us", "ns" or "d" since 1970, or are serial dates: "excel", "excel1904".
        day_first: Whether 01/02/2024 is 1 February. It is needed only if every date fits both orders.
        time_format: A `strptime` pattern; "number" to keep 20191024 a number; "compact" to make it a date; or "unix"
            for seconds since 1970 if the numbers are large enough to be.
        time_zone: The zone of the answers, and of times without a UTC offset, such as "Europe/Paris".
        instants: Read a date as its midnight in `time_zone`.
        year: The year of the first row, where times have none.
        clock: "subject" if times are only positions in each subject's own sequence.
        undirected: Subject and object are interchangeable.
        bipartite: Subjects and objects are separate kinds, so user 1 is not item 1.
        preset: A known layout: "gdelt", "icews", "jodie", "konect", "snap" or "snap-signed".
        sheet: A workbook's sheet, by name or position. By default, the first that has the columns.
        table: The table of a database file. By default, the only one that has the columns.
        query: An SQL query that gives the rows of a database.
        header: Whether a text file or a sheet has a header. By default this is found out.
        separator: Of a text file: its characters, "tab", or "space" for any run of blanks.
        encoding: The encoding of a text file, if it is not UTF-8.
        language: The language of the labels that are taken from RDF, if it is not "en".
    """

    subject: Column = None
    relation: Column = None
    object: Column = None
    time: Column = None
    _: KW_ONLY
    time_of_day: Column = None
    set: Column = None
    label: Column = None
    key: Column = None
    columns: Sequence[str] = ()
    subject_label: Column = None
    relation_label: Column = None
    object_label: Column = None
    constant_relation: str | None = None
    missing: Sequence[str] = ()
    facts: bool = False
    unit: Unit | None = None
    day_first: bool | None = None
    time_format: str | None = None
    time_zone: str | None = None
    instants: bool = False
    year: int | None = None
    clock: Literal["global", "subject"] = "global"
    undirected: bool = False
    bipartite: bool = False
    preset: str | None = None
    sheet: str | int | None = None
    table: str | None = None
    query: str | None = None
    header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    language: str = "en"

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check what a user gave, where None stands for the default, and fill in the preset."""
        values = {name: _checked(name, value) for name, value in given.items() if value is not None}
        if "preset" in values:
            preset = PRESETS[values["preset"]]
            # A preset's label column belongs to the preset's own choice of names.
            stale = {f"{role}_label" for role in NAMES if role in values}
            if "constant_relation" in values:
                stale |= {"relation", "relation_label"}
            values = {name: value for name, value in preset.items() if name not in stale} | values
        options = cls(**values)
        if options.undirected and options.bipartite:
            raise ForetellError("Events cannot be both undirected and bipartite: choose one of the two.")
        if options.constant_relation and options.names("relation"):
            raise ForetellError("Give either relation=, which is a column, or constant_relation=, not both.")
        if options.subject is False and options.names("object"):
            raise ForetellError("Events with one name have it as their subject: pass subject= in place of object=.")
        return options

    def names(self, role: str) -> bool:
        """Whether a column was given for this role."""
        column = getattr(self, role)
        return column is not None and column is not False

    def unmapped(self, roles: Iterable[str]) -> Self:
        """These options without the columns that were given for `roles`."""
        cleared: dict[str, Any] = dict.fromkeys(filter(self.names, roles))
        return replace(self, **cleared)

    @property
    def kept(self) -> dict[str, str | None]:
        """The names of `columns`, and their kinds where those are settled."""
        parts = (column.rpartition(":") for column in self.columns)
        return dict(
            (name, kind) if name and kind in KINDS else (name + colon + kind, None) for name, colon, kind in parts
        )

    @property
    def layout(self) -> Layout:
        return Layout(self.clock, self.undirected, self.bipartite)

    def as_json(self) -> dict[str, Any]:
        """The options that differ from the defaults."""
        changed = {name: value for name, value in vars(self).items() if value != _DEFAULTS[name]}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in changed.items()}


_DEFAULTS = {option.name: option.default for option in fields(Options)}
_SWITCHES = {option.name for option in fields(Options) if option.type in (bool, bool | None)}
_TEXTS = {option.name for option in fields(Options) if option.type in (str, str | None)}


def _checked(name: str, value: Any) -> Any:
    if name not in _DEFAULTS:
        choose("reading option", name, _DEFAULTS, name)
    if name in (*MAPPED, "sheet"):
        if (isinstance(value, str) and value) or (value is False and name != "sheet"):
            return value
        if isinstance(value, bool) or not hasattr(value, "__index__") or value < 0:
            raise ForetellError(f"{name}= takes a name, or a position from 0, not {value!r}.", name)
        return int(value)
    if name in _SWITCHES and not isinstance(value, bool):
        raise ForetellError(f"{name}= must be True or False, not {value!r}.", name)
    if name in _TEXTS and not (isinstance(value, str) and value):
        raise ForetellError(f"{name}= must be text that is not empty, not {value!r}.", name)
    match name:
        case "unit":
            return choose("unit", value, get_args(Unit))
        case "clock":
            return choose("clock", value, ("global", "subject"))
        case "preset":
            return choose("preset", value.lower(), PRESETS)
        case "year":
            return whole_number("year", int(value) if isinstance(value, str) and value.isdecimal() else value, 1, 9999)
        case "missing" | "columns":
            if isinstance(value, Mapping):
                value = [f"{column}:{choose('kind', kind, KINDS, name)}" for column, kind in value.items()]
            return tuple(map(str, value if isinstance(value, list | tuple | set) else [value]))
        case "separator":
            value = _SEPARATORS.get(value, value)
            if set(value) & set('"\r\n'):
                raise ForetellError(f"separator= cannot hold a quote or a line end, as {value!r} does.", name)
        case "encoding":
            try:
                "".encode(value)
            except LookupError:
                raise ForetellError(f"Unknown encoding {value!r}. Try 'cp1252' or 'utf-16'.", name) from None
            return codecs.lookup(value).name
    return value
