"""`foretell predict`."""

from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def predict(
    model: opt.ModelFile,
    subject: opt.Subject = None,
    relation: opt.Relation = None,
    object: opt.Object = None,
    time: opt.Time = None,
    queries: opt.Queries = None,
    k: opt.K = 10,
    new_only: opt.NewOnly = False,
    exclude: opt.Exclude = None,
    candidates: Annotated[
        list[str] | None, typer.Option("--candidates", "--candidate", help="Consider only this name. May be repeated.")
    ] = None,
    include_known: Annotated[bool, typer.Option("--include-known", help="Also list facts already known.")] = False,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """Who or what is next: the likeliest values of the part that you leave out."""
    answer = ft.load(model).predict(
        queries,
        subject=subject,
        relation=relation,
        object=object,
        time=time,
        k=k,
        new_only=new_only,
        exclude=exclude,
        candidates=candidates,
        include_known=include_known,
        unknown=unknown,
    )
    show(answer, output)
