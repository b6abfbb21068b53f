"""Arguments that several subcommands share, declared once so that their names and help agree."""

import json
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from foretell.base.errors import ForetellError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Sources = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, a folder, or a data set's name.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, from `foretell fit`.")]
Subject = Annotated[str | None, typer.Option("--subject", "-s", help="Who acts.")]
Relation = Annotated[str | None, typer.Option("--relation", "-r", help="What is done.")]
Object = Annotated[str | None, typer.Option("--object", "-o", help="To whom or what.")]
Time = Annotated[
    str | None,
    typer.Option("--time", "-t", help="Ask as of this time: only earlier events count. Default: after the latest."),
]
Queries = Annotated[Path | None, typer.Option("--queries", "-q", help="A file with one query in each row.")]
Within = Annotated[
    str, typer.Option("--within", "-w", help="The horizon: 7d or 36h, or a number if times are numbers.")
]
After = Annotated[str, typer.Option("--after", help="Open the window this much later.")]
K = Annotated[int, typer.Option("--k", "-k", help="How many answers.")]
NewOnly = Annotated[bool, typer.Option("--new-only", help="Leave out those that the given entity has met before.")]
Exclude = Annotated[list[str] | None, typer.Option("--exclude", help="A name to leave out. May be repeated.")]
Side = Annotated[
    Literal["subject", "object"],
    typer.Option("--side", help="Which kind a name is, where subjects and objects differ."),
]
Unknown = Annotated[Literal["error", "fallback"], typer.Option("--unknown", help="What a name without history gets.")]
Output = Annotated[Format, typer.Option("--format", "-f", help="How to print the result.")]
Html = Annotated[Path | None, typer.Option("--html", help="Also write a self-contained page to this file.")]
Seed = Annotated[int, typer.Option("--seed", help="The same seed gives the same result.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--setting", metavar="NAME=VALUE", help="A setting of the model. May be repeated."),
]


def listed(values: Sequence[str] | None) -> list[str]:
    """The values of an option that may be repeated, or given once with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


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
