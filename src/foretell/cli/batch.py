"""`foretell batch`."""

from pathlib import Path
from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import tell
from foretell.forecaster.questions import QUESTIONS

_BATCHED = ", ".join(name.replace("_", "-") for name, question in QUESTIONS.items() if question.batched)


def batch(
    model: opt.ModelFile,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help=f"One of {_BATCHED}.")],
    source: Annotated[Path, typer.Argument(metavar="QUERIES", help="A folder of Parquet files, or one such file.")],
    target: Annotated[Path, typer.Argument(metavar="ANSWERS", help="A new folder.")],
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An option of the question: k=5, within=7d. May be repeated."),
    ] = None,
) -> None:
    """Answer a folder of partitioned Parquet into another, on a Ray cluster."""
    from foretell.forecaster.forecaster import load_and_keep

    ft.batch(load_and_keep(model), question.replace("-", "_"), source, target, **opt.assignments(option))
    tell(f"The answers are in {target}.")
