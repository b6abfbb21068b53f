"""`foretell nearest`."""

from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def nearest(
    model: opt.ModelFile,
    name: Annotated[list[str], typer.Argument(metavar="NAME...", help="One entity or several.")],
    k: opt.K = 10,
    relation: Annotated[str | None, typer.Option("--relation", "-r", help="Measure in this relation's plane.")] = None,
    side: opt.Side = "subject",
    output: opt.Output = opt.Format.table,
) -> None:
    """Which entities are most like this one, by their embeddings."""
    show(ft.load(model).nearest(name, k, relation=relation, side=side), output)
