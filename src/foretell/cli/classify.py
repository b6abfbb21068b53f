"""`foretell classify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def classify(
    model: opt.ModelFile,
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A file with the columns node and label.")],
    k: Annotated[int, typer.Option("--k", "-k", help="How many labels to list for each node.")] = 1,
    time: opt.Time = None,
    side: Annotated[
        Literal["subject", "object"] | None,
        typer.Option(help="Which the nodes are, where subjects and objects differ."),
    ] = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """What kind of thing is it? From the labels of some nodes to those of the rest."""
    show(ft.load(model).classify(labels, k=k, time=time, side=side, unknown=unknown), output)
