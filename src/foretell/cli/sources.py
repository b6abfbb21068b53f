"""The reading flags, which every subcommand that takes events has. They follow from the fields of `Options`."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foretell.base.declarations import REQUIRED, Parameter, declaration
from foretell.cli import options as opt

if TYPE_CHECKING:
    from foretell.data.events import Events
    from foretell.data.reading import Splits

_NEGATIVES = {"day_first": "--month-first", "header": "--no-header"}
_PANEL = "Reading (a COLUMN is a name or a position from 0; '' is none)"


@dataclass(frozen=True)
class ReadingFlags:
    """Reads what the user named, with the flags that they gave."""

    options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `read`."""
    addresses: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Addresses with their passwords, by the form without one in which a command gets them."""

    def events(self, paths: Sequence[str], like: Mapping[str, Any] | None = None) -> "Events":
        """Files, patterns, folders and data sets as one table. Flags override `like`; see `as_events`."""
        from foretell.data.reading import as_events

        return as_events(self.sources(paths), like, **self.options)

    def splits(self, paths: Sequence[str]) -> "Splits":
        """Train, valid and test where the source has them, and otherwise (events, None, None)."""
        from foretell.data.reading import read_splits

        sources = self.sources(paths)
        return read_splits(sources[0] if len(sources) == 1 else sources, **self.options)

    def as_arguments(self) -> list[str]:
        """These options, as one would type them."""
        words = []
        for name, value in self.options.items():
            flag = opt.flag(name)
            if isinstance(value, bool):
                words.append(flag if value else _NEGATIVES.get(name, f"{flag}="))
            else:
                words += [
                    word for item in (value if isinstance(value, list) else [value]) for word in (flag, str(item))
                ]
        return words

    def sources(self, paths: Sequence[str]) -> list[Any]:
        """`paths`, with each data set's name replaced by the data set. A file of that name comes first."""
        from foretell.data import datasets

        def source(path: str) -> Any:
            if path == "-":
                return sys.stdin.buffer
            if path in self.addresses:
                return self.addresses[path]
            named = path.lower() in datasets.names() and not os.path.exists(path)  # noqa: PTH110
            return datasets.load(path) if named else path

        return [source(str(path)) for path in paths]


def _annotation(option: Parameter) -> Any:
    kinds: dict[str, Any] = {"bool": bool, "Sequence[str]": list[str]}
    flag = "/".join(filter(None, (opt.flag(option.name), _NEGATIVES.get(option.name))))
    metavar = "COLUMN" if option.annotation == "Column" else None
    text = option.help + " May be repeated." * (option.annotation == "Sequence[str]")
    how = typer.Option(flag, metavar=metavar, help=text, show_default=False, rich_help_panel=_PANEL)
    return Annotated[kinds.get(option.annotation, str) | None, how]


def _without_password(argument: Any, addresses: dict[str, str]) -> Any:
    """So that no command can print one, or put one into a report's title."""
    if not (isinstance(argument, str) and "://" in argument):
        return argument
    from foretell.data.reading.files import redacted

    addresses[redacted(argument)] = argument
    return redacted(argument)


def reads_events(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reader: ReadingFlags` by the reading flags."""
    # The prefix keeps these apart from the command's own parameters.
    flags = {f"reading_{o.name}": _annotation(o) for o in declaration("data.reading.options", "Options").parameters}

    @wraps(command)
    def wrapper(**values: Any) -> None:
        given = {name.removeprefix("reading_"): values.pop(name) for name in flags}
        # An empty column, as in --time "", is the command line's way of saying False.
        options = {name: False if value == "" else value for name, value in given.items() if value not in (None, [])}
        addresses: dict[str, str] = {}
        for name, value in values.items():
            if isinstance(value, list):
                values[name] = [_without_password(item, addresses) for item in value]
        command(**values, reader=ReadingFlags(options, addresses))

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reader"]
    declared = [(p.name, p.annotation, REQUIRED if p.default is p.empty else p.default) for p in own]
    return opt.with_parameters(wrapper, declared + [(name, annotation, None) for name, annotation in flags.items()])
