"""The backtest of `expect`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from foretell.backtesting.plan import BacktestPlan, reveal, with_model_column
from foretell.backtesting.verdict import compare
from foretell.base.arrays import Floats
from foretell.base.errors import ForetellError
from foretell.data.clock import Clock
from foretell.data.durations import Duration
from foretell.data.events import NAMES
from foretell.forecaster import expect_record
from foretell.forecaster.expect_question import CountQuestion, hierarchy_at
from foretell.forecaster.queries import as_series, resolve, resolve_times
from foretell.metrics.counts import deviance_shares
from foretell.metrics.probabilities import reliability
from foretell.results.report import Report

_MOST_FORECAST_TIMES = 8
_MOST_TIMES_OF_ONE_ROW = 40


def run(
    plan: BacktestPlan,
    within: Duration | None = None,
    at: Any = None,
    by: Any = None,
    where: Mapping[str, Any] | None = None,
    of: str = "events",
    total: str | None = None,
    every: Duration | None = None,
) -> Report:
    """Put one question at times fixed in advance, each learned from what came before it.

    Args:
        within: The horizon. By default a week, or a quarter of the test period if that is shorter or has no dates.
        at: When to ask. By default, from the start of the test period, a horizon or more apart.
        by: As in `expect`. By default "subject", and an empty list asks about the whole.
        where: As in `expect`, but it also takes the filters on subject, relation and object.
    """
    splits, scores, bands = plan.by_time(), [], []
    shares: dict[str, Floats] = {}
    if not isinstance(where, Mapping | None):
        raise ForetellError('where maps sides and columns to values, such as {"relation": "Threaten"}.', "where")
    columns = dict(where or {})
    sides = {side: columns.pop(side, None) for side in NAMES}
    for label, settings in plan.with_baselines():
        model = plan.fit(label, settings, splits, "expect")
        reveal(model, splits.validation, splits.test)
        store, clock = model.store, model.store.clock
        start, end = float(clock.ticks(splits.test.table["time"]).min()), store.history.until
        within = _default_horizon(clock, end - start) if within is None else within
        by = ["subject"] * store.has("subject") if by is None else by
        question = CountQuestion.of(
            store, resolve(store, None, {}), sides, columns, by, of, total, (within, every, 0), "error"
        )
        if at is None:
            horizon = np.ceil(np.ptp(question.edges(start)))
            most, windows = (
                _MOST_FORECAST_TIMES if question.by else _MOST_TIMES_OF_ONE_ROW,
                int((end - start) // horizon),
            )
            times = start + horizon * np.unique(np.linspace(0, windows - 1, min(windows, most)).round())
        else:
            times = np.unique(resolve_times(store, given := as_series("at", at), len(given))[1])
        if not len(times) or times.min() < start or (at is not None and question.edges(times.max())[-1] > end):
            first, last = clock.times(np.array([start, end - 1]))
            raise ForetellError(f"Each window of {within} must lie within the test period, {first} to {last}.")
        with plan.timing(label, "test"):
            every_case = expect_record.checked(model, question, times, hierarchy_at(store, end, plan.seed))
        if every_case is None:
            raise ForetellError("No event matches the filter before the last time of asking.", "where")
        cases = every_case[plan.sampled(every_case.height)]
        came: Floats = cases["count came"].to_numpy()
        scores.append(expect_record.scores(cases, label))
        bands.append(with_model_column(label, reliability(cases["probability"].to_numpy(), came > 0)))
        shares |= {
            name: deviance_shares(own["count"], came) for name, own in expect_record.forecasts(cases, label).items()
        }

    asked = (
        f"each {' and '.join(name.rpartition('.')[2] for name in question.by)} seen before"
        if question.by
        else "the whole"
    )
    protocol = (
        splits.describe(),
        f"Asked at {', '.join(map(str, clock.times(times)))}, about {asked}: how many {of} within "
        f"{clock.words(clock.duration(question.within, 'within'))}? Each answer is learned from its own past.",
        "Brier skill is of the chance of at least one. It and D² are against the observed mean over all forecasts.",
    )
    tables = {
        "Scores": pl.concat([*(each[:1] for each in scores), scores[0][1:]]),
        "Reliability": pl.concat(bands),
        "Cost": plan.costs(),
    }
    groupings = [cases["group"].to_numpy(), cases["tick"].to_numpy()]
    verdict = compare(shares, "count D²", min(cases.height, int(came.sum())), "forecasts with events", groupings)
    return Report("Backtest of expect", protocol, tables, verdict)


def _default_horizon(clock: Clock, period: float) -> Duration:
    if clock.calendar and 1 <= 7 * clock.calendar.day <= period / 4:
        return "7d"
    ticks = max(period // 4, 1)
    return f"{ticks * clock.tick / 1e9:f}s" if clock.dated else float(ticks * clock.tick)
