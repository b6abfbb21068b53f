"""`foretell outlook`."""

from typing import Annotated, Literal

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def outlook(
    model: opt.ModelFile,
    within: opt.Within,
    k: opt.K = 20,
    by: Annotated[
        Literal["probability", "rise"], typer.Option(help="Order by probability, or by rise over the usual chance.")
    ] = "probability",
    subject: opt.Subject = None,
    relation: opt.Relation = None,
    object: opt.Object = None,
    after: opt.After = "0",
    time: opt.Time = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """What to watch in the coming period, over the whole graph or a filter of it."""
    answer = ft.load(model).outlook(
        within=within,
        k=k,
        by=by,
        subject=subject,
        relation=relation,
        object=object,
        after=after,
        time=time,
        unknown=unknown,
    )
    show(answer, output)
