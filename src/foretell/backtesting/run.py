"""`backtest`: choose the protocol, and run it."""

import inspect
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from foretell.backtesting.glossary import definitions
from foretell.backtesting.plan import BacktestPlan
from foretell.base.errors import ForetellError, choose, whole_number
from foretell.data.events import Events
from foretell.data.reading import as_events, read_splits
from foretell.models.registry import identify
from foretell.results.report import Report

TASKS = ("predict", "new_links", "when", "expect", "next_set", "classify", "facts", "check", "effects")
"""Each is a module here, whose `run` takes a `BacktestPlan` and its own options. It may have its own `SPLIT`."""

_NAMED_FILES = 3


def backtest(
    events: Any,
    models: Any = ("evidence",),
    *,
    task: str | None = None,
    validation: Any = None,
    test: Any = None,
    split: Sequence[float] | None = None,
    sample: int | None = None,
    seed: int = 0,
    plain: bool = False,
    name: str | None = None,
    **options: Any,
) -> Report:
    """Fit models on the earlier part of the data and score them on the rest, beside the baselines.

    Args:
        events: All events; or the training events, with `test`; or a folder of train, valid and test files.
        models: Names or settings objects.
        task: The protocol. By default "predict" for timed events, "next_set" where each subject has its own
            clock, "when" for events without objects, and "facts" for data without time.
        validation: Events for choosing settings, with `test`.
        test: Events to score on.
        split: The shares for training and for validation, where no `test` is given. By default 0.7 and 0.15.
        sample: Score only this many test cases, drawn at random.
        plain: Fit as `fit(events)` does, with no validation set. The validation events join the training events.
        name: What the report calls the data. By default, its files.
        options: The protocol's own, such as `mode="frozen"`.
    """
    source = events
    if test is None:
        if validation is not None:
            raise ForetellError("Give test as well as validation, or neither.")
        events, validation, test = read_splits(events)
    events = as_events(events)
    validation, test = (None if part is None else as_events(part, events.options) for part in (validation, test))
    if task in (None, "predict") and not events.timed:
        task = "facts"
    usual = "next_set" if events.layout.clock == "subject" else "predict" if events.has_objects else "when"
    task = choose("task", task or usual, TASKS)
    protocol = import_module(f"foretell.backtesting.{task}")
    run, split = protocol.run, getattr(protocol, "SPLIT", (0.7, 0.15)) if split is None else split
    for option in options:
        choose(f"option of the {task} backtest", option, list(inspect.signature(run).parameters)[1:])

    models = list(models) if isinstance(models, list | tuple) else [models]
    models = list(dict.fromkeys(identify(model)[1] for model in models))
    if not models:
        raise ForetellError("Name at least one model.")
    if len(split) != 2 or not (split[0] > 0 and split[1] >= 0 and sum(split) < 1):
        raise ForetellError("split takes the shares for training and validation, with some left over: 0.7, 0.15.")
    sample = None if sample is None else whole_number("sample", sample)
    name = name or _data_name(source, [part for part in (events, validation, test) if part is not None])
    if plain:
        events, validation, split = _joined(events, validation), None, (sum(split), 0)
    plan = BacktestPlan(
        events, validation, test, models, (split[0], split[1]), sample, whole_number("seed", seed, least=0)
    )
    report: Report = run(plan, **options)
    return replace(report, data=name, definitions=definitions(report.tables.values()) | dict(report.definitions))


def _data_name(source: Any, parts: list[Events]) -> str:
    """The names of the files, without their folders: a saved report is passed on."""
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return Path(source).resolve().name
    files = (part.table["file"].drop_nulls().unique(maintain_order=True) for part in parts if "file" in part.table)
    names = list(dict.fromkeys(Path(file).name for some in files for file in some))
    more = f" and {len(names) - _NAMED_FILES:,} more" * (len(names) > _NAMED_FILES)
    return ", ".join(names[:_NAMED_FILES]) + more or f"a table of {sum(map(len, parts)):,} rows"


def _joined(events: Events, later: Events | None) -> Events:
    if later is None:
        return events
    return replace(events, table=pl.concat([events.table, later.table], how="diagonal_relaxed"))
