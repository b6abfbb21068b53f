"""Arguments that several subcommands share, declared once so that their names and help agree."""

import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from foretell.base.declarations import REQUIRED
from foretell.base.errors import ForetellError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Sources = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, a folder, or a data set's name.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, from `foretell fit`.")]
Output = Annotated[Format, typer.Option("--format", "-f", help="How to print the result.")]
Html = Annotated[Path | None, typer.Option("--html", help="Also write a self-contained page to this file.")]
Seed = Annotated[int, typer.Option("--seed", help="The same seed gives the same result.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--setting", metavar="NAME=VALUE", help="A setting of the model. May be repeated."),
]


Declared = tuple[str, Any, Any]
"""A parameter's name, annotation and default."""


def with_parameters(command: Callable[..., None], declared: Iterable[Declared]) -> Callable[..., None]:
    """Give `command` the signature from which Typer makes its arguments and flags."""
    keyword, empty = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
    parameters = [
        inspect.Parameter(name, keyword, annotation=annotation, default=empty if default is REQUIRED else default)
        for name, annotation, default in declared
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def listed(values: Sequence[str] | None) -> list[str]:
    """The values of an option that may be repeated, or given once with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


WHERE = "COLUMN=VALUE"


def grouped(given: Sequence[str] | None, flag: str, form: str) -> dict[str, list[str]]:
    """The values of each name, from NAME=VALUE pairs in which a name may be repeated."""
    values: dict[str, list[str]] = {}
    for assignment in given or ():
        name, _, value = (part.strip() for part in assignment.partition("="))
        if not (name and value):
            raise ForetellError(f"Write {flag} as {form}, not {assignment!r}.")
        values.setdefault(name, []).append(value)
    return values


def assignments(given: Sequence[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is a number, true or false where it can be, and otherwise text."""
    values = {}
    for assignment in given or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ForetellError(f"Write a setting as NAME=VALUE, not {assignment!r}.")
        try:
            value = json.loads(text.lower())
        except ValueError:
            value = text
        values[name.strip().replace("-", "_")] = value
    return values
