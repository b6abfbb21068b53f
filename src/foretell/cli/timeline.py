"""`foretell timeline`."""

from pathlib import Path
from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show_result


def timeline(
    model: opt.ModelFile,
    within: opt.Within,
    subject: opt.Subject = None,
    relation: opt.Relation = None,
    object: opt.Object = None,
    after: opt.After = "0",
    time: opt.Time = None,
    plot: Annotated[Path | None, typer.Option(help="Draw it to a .png, .svg, .pdf or .html file.")] = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """One answer of `when` in full: the hazard of each interval to come, as a table or a plot."""
    found = ft.load(model).timeline(
        subject=subject, relation=relation, object=object, within=within, after=after, time=time, unknown=unknown
    )
    if plot:
        found.save(plot)
    show_result(found, {"hazard": found.hazard, "answer": found.answer}, output, summary=found.summary)
