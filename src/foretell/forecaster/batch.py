"""`batch`: one question for every row in a folder of Parquet files."""

import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from foretell.base import workers
from foretell.base.declarations import REQUIRED
from foretell.base.errors import ForetellError, choose
from foretell.data.events import COLUMNS
from foretell.distributed.session import cluster
from foretell.forecaster.forecaster import Forecaster
from foretell.forecaster.questions import QUESTIONS


def batch(
    model: Forecaster, question: str, source: str | os.PathLike[str], target: str | os.PathLike[str], **options: Any
) -> None:
    """Answer the queries in the Parquet files under `source`, and write the answers to the new folder `target`.

    It runs on the cluster in use, or else on a local one. The answers are partitioned like the queries, in no
    fixed order, and keep the queries' other columns. `query` is a hash that tells the queries apart.

    Args:
        question: One that takes a table of queries, such as "predict", "when", "next_set" or "check".
        options: The question's own, such as k=5. Each holds for all queries.
    """
    entry = QUESTIONS[choose("question", question, (name for name in QUESTIONS if QUESTIONS[name].batched))]
    if entry.task:
        model.answerer(entry.task)
    _check_options(question, options)
    folder, files = _parquet_files(Path(source).expanduser().absolute())
    answers = Path(target).expanduser().resolve()
    if answers.exists() and (not answers.is_dir() or any(answers.iterdir())):
        raise ForetellError(f"{target} exists already. Name a new or empty folder for the answers.")
    if not answers.parent.is_dir():
        raise ForetellError(f"The folder {answers.parent} does not exist.")
    with cluster("local") if workers.cluster.get() is None else nullcontext():
        from foretell.distributed.tables import map_parquet

        used: Any = workers.cluster.get()
        map_parquet(used, partial(_answer, model, question, options), folder, files, answers)


def _check_options(question: str, options: dict[str, Any]) -> None:
    offered = {name: option for name, option in QUESTIONS[question].options.items() if name != "queries"}
    for name in options:
        choose(f"option of {question}", name, offered, name)
    for name, option in offered.items():
        if option.default is REQUIRED and name not in options:
            raise ForetellError(f"{question} needs the option {name}.", name)


def _parquet_files(source: Path) -> tuple[Path, list[Path]]:
    if source.is_file():
        return source.parent, [source]
    # Writers keep drafts and bookkeeping under names that begin with a dot or an underscore.
    files = [
        file
        for file in sorted(source.rglob("*"))
        if not any(name[0] in "._" and "=" not in name for name in file.relative_to(source).parts) and file.is_file()
    ]
    if not files:
        raise ForetellError(f"There are no Parquet files in {source}.")
    return source, files


def _answer(
    model: Forecaster, question: str, options: dict[str, Any], queries: pl.DataFrame, numbers: pl.Series
) -> pl.DataFrame:
    try:
        answer = getattr(model, question)(queries, **options)
    except ForetellError as error:  # a query's place among these rows would mislead
        raise ForetellError(error.problem, error.field) from None
    others = queries.drop(name for name in COLUMNS if name in answer and name in queries)
    others = others.rename(lambda name: f"query_{name}" if name in answer else name)
    return answer.with_columns(query=numbers[answer["query"]]).hstack(others[answer["query"]].get_columns())
