"""`backtest`: choose the protocol, and run it."""

import inspect
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from foretell.backtesting.plan import BacktestPlan
from foretell.base.errors import ForetellError, choose, whole_number
from foretell.data.reading import as_events, read_splits
from foretell.models.registry import identify
from foretell.results.report import Report

TASKS = ("predict", "new_links", "when", "next_set", "classify", "facts", "check", "effects")
"""Each is a module here, whose `run` takes a `BacktestPlan` and its own options. It may have its own `SPLIT`."""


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
    **options: Any,
) -> Report:
    """Fit models on the earlier part of the data and score them on the rest, beside the baselines.

    Args:
        events: All events; or the training events, with `test`; or a folder of train, valid and test files.
        models: Names or settings objects.
        task: The protocol. By default "predict" for timed events, "next_set" where each subject has its own
            clock, and "facts" for data without time.
        validation: Events for choosing settings, with `test`.
        test: Events to score on.
        split: The shares for training and for validation, where no `test` is given. By default 0.7 and 0.15.
        sample: Score only this many test cases, drawn at random.
        options: The protocol's own, such as `mode="frozen"`.
    """
    if test is None:
        if validation is not None:
            raise ForetellError("Give test as well as validation, or neither.")
        events, validation, test = read_splits(events)
    events = as_events(events)
    validation, test = (None if part is None else as_events(part, events.options) for part in (validation, test))
    if task in (None, "predict") and not events.timed:
        task = "facts"
    task = choose("task", task or ("next_set" if events.layout.clock == "subject" else "predict"), TASKS)
    protocol = import_module(f"foretell.backtesting.{task}")
    run, split = protocol.run, getattr(protocol, "SPLIT", (0.7, 0.15)) if split is None else split
    for name in options:
        choose(f"option of the {task} backtest", name, list(inspect.signature(run).parameters)[1:])

    models = list(models) if isinstance(models, list | tuple) else [models]
    models = list(dict.fromkeys(identify(model)[1] for model in models))
    if not models:
        raise ForetellError("Name at least one model.")
    if len(split) != 2 or not (split[0] > 0 and split[1] >= 0 and sum(split) < 1):
        raise ForetellError("split takes the shares for training and validation, with some left over: 0.7, 0.15.")
    sample = None if sample is None else whole_number("sample", sample)
    plan = BacktestPlan(
        events, validation, test, models, (split[0], split[1]), sample, whole_number("seed", seed, least=0)
    )
    return run(plan, **options)
