"""How the answers of `expect` fared in windows that are over, beside simple baselines."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from foretell.base.arrays import Floats
from foretell.base.progress import track
from foretell.data.rows import OPEN, Rows
from foretell.forecaster.expect_numbers import numbers
from foretell.forecaster.expect_question import CountQuestion, hierarchy_at
from foretell.forecaster.fitted import FittedModel
from foretell.metrics.counts import deviance_explained
from foretell.metrics.probabilities import brier_skill
from foretell.tasks.expect.hierarchy import Hierarchy, Measure
from foretell.tasks.expect.selection import Selection, observed
from foretell.tasks.expect.series import SETS

BASELINES = ("own mean rate", "fading rate", "previous window")

_PAST_WINDOWS = 12
_KEPT = 0.7  # of a window's weight in the fading rate, with each later window
_POOLED = 0.05  # of the mean over all rows, in a baseline, so that it never rules an event out


def what_came(question: CountQuestion, hierarchy: Hierarchy, rows: Selection, edges: Floats) -> dict[str, Floats]:
    """The `sets`, the `count` and any `total` of each row between the `edges`."""
    measures = {"sets": Measure(SETS), "count": Measure(question.unit)}
    came = {name: observed(hierarchy, rows, measure, edges) for name, measure in measures.items()}
    if question.total is not None:
        gain, loss = (observed(hierarchy, rows, Measure(column=question.total, sign=sign), edges) for sign in (1, -1))
        came["total"] = gain - loss
    return came


def checked(model: FittedModel, question: CountQuestion, times: Floats, later: Hierarchy) -> pl.DataFrame | None:
    """The question's cases at earlier ticks, or None if nothing had matched it by then."""
    found, anyone = [], np.array([OPEN], np.int32)
    for now in track(times.tolist(), "Checking earlier windows"):
        edges = np.unique(np.minimum(question.edges(now), later.frame.now))
        then = hierarchy_at(model.store, now, model.training.seed)
        rows = question.rows(then.past, Rows(anyone, anyone, anyone, np.array([now])))[0]
        if len(edges) > 1 and len(rows.matching(rows.dimensions, then.past.grouping(rows.dimensions).codes)[0]):
            # Weights that have seen the window would flatter the record.
            timing = model.answerer("when") if "when" in model.tasks and now > model.training.until else None
            answer = numbers(question, then, rows, edges, timing).columns
            found.append(_cases(question, then, later, rows, model.store.clock.elapsed(edges), answer))
    return pl.concat(found) if found else None


def _cases(
    question: CountQuestion,
    then: Hierarchy,
    later: Hierarchy,
    rows: Selection,
    edges: Floats,
    answer: Mapping[str, Floats],
) -> pl.DataFrame:
    """For each row and step: the `answer` that `then` gave, what came by `later`, and each baseline's forecast."""
    frame, length = then.frame, edges[-1] - edges[0]
    came = what_came(question, later, rows, edges)
    columns = {**answer, **{f"{name} came": values for name, values in came.items()}}
    back = np.unique(np.maximum(frame.now - length * np.arange(_PAST_WINDOWS + 1), frame.start))
    weights = _KEPT ** np.arange(len(back) - 1)[::-1]
    recent, so_far = (what_came(question, then, rows, ticks) for ticks in (back, np.array([frame.start, frame.now])))
    for name in came:
        rates = so_far[name][:, 0] / frame.span, recent[name] @ weights / (np.diff(back) @ weights)
        for baseline, rate in zip(BASELINES, (*rates, recent[name][:, -1] / np.diff(back)[-1]), strict=True):
            rate = (1 - _POOLED) * rate + _POOLED * rates[0].mean()
            columns[f"{name} by {baseline}"] = np.outer(rate, np.diff(edges))
    table = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    codes = [pl.Series(name, np.repeat(own, len(edges) - 1)) for name, own in rows.fixed.items()]
    group = pl.DataFrame(codes).hash_rows() if codes else pl.lit(0, pl.UInt64)
    return table.with_columns(group=group, tick=pl.lit(frame.now))


def forecasts(table: pl.DataFrame, model: str) -> dict[str, dict[str, Floats]]:
    """From `checked`: the probability, count and any total of the model, and of each baseline."""
    names = [name for name in ("count", "total") if name in table]
    found = {model: {name: table[name].to_numpy() for name in ("probability", *names)}}
    for baseline in BASELINES:
        found[baseline] = {name: table[f"{name} by {baseline}"].to_numpy() for name in names}
        found[baseline]["probability"] = -np.expm1(-table[f"sets by {baseline}"].to_numpy())
    return found


def scores(table: pl.DataFrame, model: str) -> pl.DataFrame:
    """From `checked`: a row for the model, and then the baselines', the best first."""
    found = []
    for label, own in forecasts(table, model).items():
        row = {"model": label, "forecasts": table.height}
        row["brier_skill"] = brier_skill(own.pop("probability"), table["count came"].to_numpy() > 0)
        for name, forecast in own.items():
            came = table[f"{name} came"].to_numpy()
            row |= {f"{name}_d2": deviance_explained(forecast, came), f"{name}_error": np.abs(forecast - came).mean()}
            row |= {f"{name}_ratio": forecast.sum() / came.sum() if came.sum() else None}
            if label == model:
                row[f"{name}_below"] = np.mean(came < table[f"{name}_low"].to_numpy())
                row[f"{name}_above"] = np.mean(came > table[f"{name}_high"].to_numpy())
        found.append(row)
    result = pl.DataFrame(found).fill_nan(None)
    rivals = result[1:].sort("count_d2", "count_error", descending=[True, False], nulls_last=True)
    return pl.concat([result[:1], rivals])
