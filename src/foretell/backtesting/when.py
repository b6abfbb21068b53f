"""The backtest of `when`."""

from typing import Any

import numpy as np
import polars as pl

from foretell.backtesting.plan import BacktestPlan, reveal, with_model_column
from foretell.backtesting.verdict import compare
from foretell.base.arrays import Floats
from foretell.base.errors import ForetellError
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.durations import Duration
from foretell.data.rows import TIMELESS, Rows
from foretell.forecaster.forecaster import Forecaster
from foretell.forecaster.queries import as_series, resolve, resolve_times
from foretell.graph.history import History
from foretell.graph.lookup import latest_times, next_times
from foretell.graph.triples import lower_first
from foretell.metrics.probabilities import average_precision, brier_skill, brier_skills, reliability
from foretell.results.report import Report
from foretell.tasks.when.hazard import usual_chance

_MOST_FORECAST_TIMES = 8
_CHUNK = 16_384
_BASELINE = "own mean rate"


def run(plan: BacktestPlan, within: Duration | None = None, at: Any = None) -> Report:
    """Ask, at times fixed in advance, about every triple seen before.

    Args:
        within: The horizon. By default a week, or a quarter of the test period if that is shorter or has no dates.
        at: When to ask. By default, from the start of the test period, a horizon or more apart.
    """
    splits = plan.by_time()
    scores, reliabilities, errors, skills = [], [], [], {}
    for label, settings in plan.with_baselines():
        model = plan.fit(label, settings, splits, "when")
        store = model.store
        history, fitted = store.history, len(store.history)
        reveal(model, splits.validation, splits.test)
        test = store.encode(splits.test).rows
        horizon, times = _schedule(model, test, within, at)
        cases = _seen_before(history, times)
        cases = cases.take(plan.sampled(cases.size))
        waits = next_times(history.index, cases) - cases.time
        with plan.timing(label, "test"):
            chance, low, high, _, _ = _forecasts(model, cases, horizon)
        skills[label] = brier_skills(chance, waits < horizon)
        judged = cases.time + high <= history.latest  # decided by the forecast alone, so it favours no outcome
        covered = (waits[judged] >= low[judged]) & (waits[judged] < high[judged] + 1)
        intervals = {"intervals": int(judged.sum()), "coverage": float(covered.mean()) if judged.any() else None}
        scores.append({"model": label, **_skill(chance, waits < horizon), **intervals})
        reliabilities.append(with_model_column(label, reliability(chance, waits < horizon)))

        repeats, gaps = _gaps(history, test.take(plan.sampled(test.size)))
        _, _, _, median, mean = _forecasts(model, repeats, horizon)
        for name, guess in ((f"{label}, median", median), (f"{label}, mean", mean)):
            errors.append({"model": name, **_error(guess + 1 - gaps, store.clock.unit[1])})

    scores.append({"model": _BASELINE, **_skill(usual_chance(history, cases, horizon), waits < horizon)})
    known_gaps = _gaps(history, history.rows.take(slice(fitted)))[1]
    constant = np.median(known_gaps) if len(known_gaps) else np.nan
    errors.append({"model": "constant median gap", **_error(constant - gaps, store.clock.unit[1])})
    protocol = (
        splits.describe(),
        f"Asked at {', '.join(map(str, store.clock.times(times)))}, about every triple seen before"
        f"{'' if plan.sample is None else ' (sampled)'}: will it happen within {store.clock.words(horizon)}? "
        "Rolling history; weights stay as fitted.",
        "Brier skill is against the observed base rate. Coverage is of the 80% intervals that end within the data; "
        "both ends count, so it is higher where times are coarse.",
        f"Time error, in {store.clock.unit[0]}s, is over the test events that repeat a triple, asked just after its "
        "previous event. The median and the mean are those of an event that comes within the model's reach.",
    )
    tables = {
        "Scores": pl.DataFrame(scores),
        "Reliability": pl.concat(reliabilities),
        "Time error": pl.DataFrame(errors),
        "Cost": plan.costs(),
    }
    skills[_BASELINE] = brier_skills(usual_chance(history, cases, horizon), waits < horizon)
    verdict = compare(skills, "Brier skill", int(np.sum(waits < horizon)), "events", [cases.subject, cases.time])
    return Report("Backtest of when", protocol, tables, verdict)


def _schedule(model: Forecaster, test: Rows, within: Duration | None, at: Any) -> tuple[float, Floats]:
    """The horizon and the times at which to ask, in ticks."""
    clock, start, end = model.store.clock, test.time.min(), test.time.max() + 1
    if within is None:
        week = 7 * clock.calendar.day if clock.calendar else np.inf
        horizon = min(max(1, np.floor(min(week, (end - start) / 4))), model.answerer("when").reach)
    else:
        horizon = clock.duration(within, "within")
        model.window("when", resolve(model.store, None, {}), within)
    if at is None:
        windows = int((end - start) // horizon)
        times = start + horizon * np.unique(np.linspace(0, windows - 1, min(windows, _MOST_FORECAST_TIMES)).round())
    else:
        given = as_series("at", at)
        times = resolve_times(model.store, given, len(given))[1]
    if not len(times) or times.min() < start or times.max() + horizon > end:
        first, last = clock.times(np.array([start, end - 1]))
        raise ForetellError(
            f"Each window of {clock.words(horizon)} must lie within the test period, {first} to {last}."
        )
    return horizon, times


def _seen_before(history: History, times: Floats) -> Rows:
    """Every triple seen before each of `times`, at that time."""
    rows = lower_first(history.rows) if history.layout.undirected else history.rows
    events = pl.DataFrame(rows._asdict()).filter(pl.col("time") > TIMELESS)
    firsts = events.group_by("subject", "relation", "object").min().sort(pl.all())
    cases = pl.concat(firsts.filter(pl.col("time") < time).with_columns(time=pl.lit(time)) for time in times.tolist())
    return Rows._make(column.to_numpy(writable=True) for column in cases)


def _gaps(history: History, events: Rows) -> tuple[Rows, Floats]:
    """The events that repeat a triple, each moved to just after its previous time; and the gaps."""
    previous = latest_times(history.index, events, 1)[:, 0]
    repeats = np.isfinite(previous)
    asked = events._replace(time=np.minimum(previous + 1, events.time))
    return asked.take(repeats), (events.time - previous)[repeats]


def _forecasts(model: Forecaster, cases: Rows, horizon: float) -> Floats:
    """[5, cases]: the chance within `horizon`, and four waits in ticks.

    The waits are the 10% and 90% quantiles, and the median and mean given that the event comes within reach.
    """
    found = np.empty((5, cases.size))
    for chunk in track(chunks(cases.size, _CHUNK), "Timing"):
        some = cases.take(chunk)
        hazard = model.answerer("when").hazard(model.store.history, some, np.zeros(some.size))
        half = hazard.chance(hazard.edges[-1]) / 2
        waits = hazard.quantiles(np.column_stack([np.tile([0.1, 0.9], (some.size, 1)), half]))
        found[:, chunk] = [hazard.chance(horizon), *waits.T, np.floor(hazard.mean(waits))]
    return found


def _skill(chance: Floats, happened: np.ndarray) -> dict[str, float]:
    counts = {"forecasts": len(chance), "base_rate": float(happened.mean())}
    return counts | {
        "brier_skill": brier_skill(chance, happened),
        "average_precision": average_precision(chance, happened),
    }


def _error(errors: Floats, unit: float) -> dict[str, float]:
    sizes = np.abs(errors) / unit if len(errors) else np.array([np.nan])
    return {"events": len(errors), "mean_error": float(sizes.mean()), "median_error": float(np.median(sizes))}
