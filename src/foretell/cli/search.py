"""`foretell search`."""

from typing import Annotated, Literal

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def search(
    model: opt.ModelFile,
    text: Annotated[str, typer.Argument(help="Part of a name or label.")],
    side: Annotated[
        Literal["subject", "relation", "object"], typer.Option(help="Where the name can stand.")
    ] = "subject",
    k: opt.K = 10,
    output: opt.Output = opt.Format.table,
) -> None:
    """Find the names that a model knows."""
    show(ft.load(model).search(text, k, side), output)
