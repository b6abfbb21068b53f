"""The reading flags, declared once for every subcommand that takes events."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from foretell.data.events import Events
    from foretell.data.reading import Splits

_COLUMN = (str, "COLUMN")
_SWITCH = (bool, None)
_FLAGS: dict[str, tuple[tuple[Any, str | None], str]] = {
    "--subject": (_COLUMN, "Who acts. A column is a name or a position from 0; '' is none."),
    "--relation": (_COLUMN, "What they do."),
    "--object": (_COLUMN, "To whom or to what."),
    "--time": (_COLUMN, "When. Without a time, the rows are facts."),
    "--time-of-day": (_COLUMN, "The clock time, where --time holds only the date."),
    "--set": (_COLUMN, "A set id, such as an invoice number."),
    "--label": (_COLUMN, "Whether a fact is true."),
    "--subject-label": (_COLUMN, "Readable labels for coded subjects."),
    "--relation-label": (_COLUMN, "Readable labels for coded relations."),
    "--object-label": (_COLUMN, "Readable labels for coded objects."),
    "--constant-relation": ((str, "NAME"), "One relation for all rows; {file} stands for the file's name."),
    "--missing": ((list[str], "WORD"), "A word that means an empty cell, such as NA. Can be repeated."),
    "--facts": (_SWITCH, "Keep rows without a time, as facts."),
    "--unit": ((str, "UNIT"), "Numeric times count s, ms, us, ns or d since 1970, or are excel dates."),
    "--day-first/--month-first": (_SWITCH, "How to read 01/02/2024, if every date fits both."),
    "--time-format": ((str, "FORMAT"), "A strftime pattern, or 'number' to keep 20191024 a number."),
    "--time-zone": ((str, "ZONE"), "Where times without an offset were taken, such as Europe/Paris."),
    "--clock": ((str, "CLOCK"), "'subject' if times are positions in each subject's own sequence."),
    "--undirected": (_SWITCH, "Subject and object are interchangeable."),
    "--bipartite": (_SWITCH, "Subjects and objects are separate kinds: user 1 is not item 1."),
    "--preset": ((str, "NAME"), "A known layout: gdelt, icews, jodie, konect, snap or snap-signed."),
    "--sheet": ((str, "SHEET"), "A workbook's sheet, by name or position."),
    "--header/--no-header": (_SWITCH, "Whether there is a header, if that cannot be told."),
    "--separator": ((str, "CHAR"), "One character, 'tab' or 'space', if that cannot be told."),
    "--encoding": ((str, "NAME"), "The text's encoding, if it is not UTF-8."),
    "--language": ((str, "CODE"), "The language of RDF labels, if it is not en."),
}


@dataclass(frozen=True)
class ReadingFlags:
    """Reads what the user named, with the flags that they gave."""

    options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `read`."""

    def events(self, paths: Sequence[str], like: Mapping[str, Any] | None = None) -> "Events":
        """Files, patterns, folders and data sets as one table. Flags override `like`; see `as_events`."""
        from foretell.data.reading import as_events

        return as_events(self.sources(paths), like, **self.options)

    def splits(self, paths: Sequence[str]) -> "Splits":
        """Train, valid and test where the source has them, and otherwise (events, None, None)."""
        from foretell.data.reading import read_splits

        sources = self.sources(paths)
        return read_splits(sources[0] if len(sources) == 1 else sources, **self.options)

    def sources(self, paths: Sequence[str]) -> list[Any]:
        """`paths`, with each data set's name replaced by the data set. A file of that name comes first."""
        from foretell.data import datasets

        def source(path: str) -> Any:
            if path == "-":
                return sys.stdin.buffer
            named = path.lower() in datasets.names() and not os.path.exists(path)  # noqa: PTH110
            return datasets.load(path) if named else path

        return [source(str(path)) for path in paths]


def reads_events(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reader: Reader` by the reading flags."""
    flags = {
        # The prefix keeps these apart from the command's own parameters.
        "reading_" + flag.split("/")[0].lstrip("-").replace("-", "_"): Annotated[
            kind | None,
            typer.Option(flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Reading"),
        ]
        for flag, ((kind, metavar), text) in _FLAGS.items()
    }

    @wraps(command)
    def wrapper(**values: Any) -> None:
        given = {name.removeprefix("reading_"): values.pop(name) for name in flags}
        # An empty column, as in --time "", is the command line's way of saying False.
        options = {name: False if value == "" else value for name, value in given.items() if value not in (None, [])}
        command(**values, reader=ReadingFlags(options))

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = inspect.signature(command, eval_str=True).parameters
    parameters = [parameter.replace(kind=keyword) for name, parameter in own.items() if name != "reader"]
    parameters += [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in flags.items()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
