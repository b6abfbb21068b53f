"""`foretell explain`."""

from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show_result


def explain(
    model: opt.ModelFile,
    subject: opt.Subject = None,
    relation: opt.Relation = None,
    object: opt.Object = None,
    time: opt.Time = None,
    question: Annotated[str | None, typer.Option(help="The answer to explain: predict or next_set.")] = None,
    html: opt.Html = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """Why: the reasons for a forecast, and your own events behind them."""
    found = ft.load(model).explain(
        subject=subject,
        relation=relation,
        object=object,
        time=time,
        question=question and question.replace("-", "_"),  # type: ignore[arg-type]
        unknown=unknown,
    )
    tables = {"reasons": found.reasons, "events": found.events, "paths": found.paths}
    show_result(found, tables, output, probability=found.probability, time=found.time)
    if html:
        found.save(html)
