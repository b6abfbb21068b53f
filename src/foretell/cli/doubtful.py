"""`foretell doubtful`."""

from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def doubtful(
    model: opt.ModelFile,
    relation: Annotated[
        list[str] | None, typer.Option("--relation", "-r", help="Only this one. May be repeated.")
    ] = None,
    k: opt.K = 20,
    output: opt.Output = opt.Format.table,
) -> None:
    """Which of my own facts are wrong? Those that the others support least."""
    show(ft.load(model).doubtful(k, relation=relation or None), output)
