"""`foretell extract`."""

from pathlib import Path
from typing import Annotated

import typer

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def extract(
    sentences: Annotated[Path, typer.Argument(help="A .txt file, or a table with a sentence column.")],
    model: Annotated[Path | None, typer.Option("--model", "-m", help="A model file of the graph to grow.")] = None,
    labelled: Annotated[Path | None, typer.Option(help="A table of sentence and relation, to learn from.")] = None,
    threshold: Annotated[float, typer.Option(help="Leave out facts with a lower probability.")] = 0.5,
    k: Annotated[int | None, typer.Option("--k", "-k", help="The most facts to list.")] = None,
    graph_weight: Annotated[float, typer.Option(help="How much the graph's opinion counts. 0: not at all.")] = 0.5,
    include_known: Annotated[bool, typer.Option("--include-known", help="Also list facts already known.")] = False,
    seed: opt.Seed = 0,
    output: opt.Output = opt.Format.table,
) -> None:
    """Which facts does this text state? With --format csv, the result can go into `foretell update`."""
    import polars as pl

    from foretell.forecaster.forecaster import load_and_keep

    facts = ft.extract(
        sentences,
        None if model is None else load_and_keep(model),
        labelled=labelled,
        threshold=threshold,
        k=k,
        graph_weight=graph_weight,
        include_known=include_known,
        seed=seed,
    )
    if output == opt.Format.table:
        brief = pl.exclude("text_probability", "graph_probability", "sentences", *([] if include_known else ["known"]))
        facts = facts.select(brief, sentence=pl.col("sentences").list.first())
    show(facts, output)
