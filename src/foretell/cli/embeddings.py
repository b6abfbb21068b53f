"""`foretell embeddings`."""

from typing import Annotated, Literal

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def embeddings(
    model: opt.ModelFile,
    of: Annotated[Literal["entities", "relations"], typer.Option(help="Whose embeddings.")] = "entities",
    output: opt.Output = opt.Format.csv,
) -> None:
    """Print the embeddings by name. In CSV, each number has a column of its own."""
    show(ft.load(model).embeddings(of), output)
