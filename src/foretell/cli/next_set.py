"""`foretell next-set`."""

from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def next_set(
    model: opt.ModelFile,
    subject: Annotated[
        list[str] | None, typer.Option("--subject", "-s", help="Whose set. May be repeated. Default: everyone's.")
    ] = None,
    relation: opt.Relation = None,
    time: opt.Time = None,
    queries: opt.Queries = None,
    k: opt.K = 10,
    new_only: opt.NewOnly = False,
    exclude: opt.Exclude = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """What is in the next basket, prescription or other set: the likeliest items, each with its chance."""
    answer = ft.load(model).next_set(
        queries,
        subject=subject or None,
        relation=relation,
        time=time,
        k=k,
        new_only=new_only,
        exclude=exclude,
        unknown=unknown,
    )
    show(answer, output)
