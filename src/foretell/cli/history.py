"""`foretell history`."""

from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def history(
    model: opt.ModelFile,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An entity.")],
    k: opt.K = 50,
    time: opt.Time = None,
    side: opt.Side = "subject",
    output: opt.Output = opt.Format.table,
) -> None:
    """An entity's latest events, at either end."""
    show(ft.load(model).history(name, k, time, side), output, marked=False)
