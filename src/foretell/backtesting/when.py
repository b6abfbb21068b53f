"""The backtest of `when`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from foretell.backtesting.baselines.rates import FadingRate, Occurrences
from foretell.backtesting.glossary import BASELINES
from foretell.backtesting.plan import BacktestPlan, reveal
from foretell.backtesting.verdict import compare
from foretell.backtesting.windows import CHUNK, OUTLOOK_LENGTH, Row, Windows, skill, totals
from foretell.base.arrays import Floats
from foretell.base.errors import ForetellError
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.durations import Duration
from foretell.data.rows import Rows
from foretell.forecaster.forecaster import Forecaster
from foretell.forecaster.queries import as_series, resolve, resolve_times
from foretell.graph.history import History
from foretell.graph.lookup import latest_times, next_times
from foretell.metrics.probabilities import brier_skills, reliability
from foretell.results.report import Report
from foretell.tasks.when.hazard import usual_chance

_MOST_FORECAST_TIMES = 8
_INTERVALS = 20_000  # quantiles cost far more than chances
_COUNTED = {
    "Scores": "repeats",
    "Outlook": "of the events in its outlooks",
    "Open objects": "events with an open object",
    "First-time events": "first-time events",
}
_TABLES = ("Scores", "Reliability", "Outlook", "Open objects", "First-time events", "Time error")


def run(plan: BacktestPlan, within: Duration | None = None, at: Any = None) -> Report:
    """Ask, at times fixed in advance, about every triple seen before.

    Args:
        within: The horizon. By default a week, or a quarter of the test period if that is shorter or has no dates.
        at: When to ask. By default, from the start of the test period, a horizon or more apart.
    """
    splits = plan.by_time()
    found: dict[str, list[Row]] = {title: [] for title in _TABLES}
    skills = {}

    def note(title: str, label: str, *rows: Row) -> None:
        found[title] += [{"model": label} | row for row in rows]

    for label, settings in plan.with_baselines():
        model = plan.fit(label, settings, splits, "when")
        store = model.store
        history, fitted = store.history, len(store.history)
        reveal(model, splits.validation, splits.test)
        test = store.encode(splits.test).rows
        horizon, times = _schedule(model, test, within, at)
        windows = Windows(times, horizon, test.time.min(), plan.sample, plan.seed)
        known = Occurrences.of(history)
        every = known.seen_before(times)
        cases = every.take(sampled := plan.sampled(every.size))
        came = windows.came(history, cases)
        with plan.timing(label, "test"):
            watched = np.minimum(np.floor(history.latest - cases.time) + 1, np.ceil(model.answerer("when").reach))
            chance, by_end = windows.chances_within(
                model, cases, np.column_stack([np.full_like(watched, horizon), watched])
            ).T
            ending = cases.take(by_end > 0.89)  # no other interval can end within the data
            coverage = _coverage(model, ending.take(windows.some(ending.size, _INTERVALS)))
        skills[label] = brier_skills(chance, came)
        note("Scores", label, skill(chance, came) | coverage | totals(chance, came))
        note("Reliability", label, *reliability(chance, came).to_dicts())
        with plan.timing(label, "other tests"):
            note("Open objects", label, windows.open_objects(model))
            note("First-time events", label, windows.first_time(model))
            if "outlook" in model.tasks:
                note("Outlook", label, windows.outlook(model))
            repeats, gaps = _gaps(history, test.take(plan.sampled(test.size)))
            for name, guess in zip(("median", "mean"), _waits(model, repeats)[2:], strict=True):
                note("Time error", f"{label}, {name}", _error(guess + 1 - gaps, store.clock.unit[1]))

    rate = FadingRate.fit(known, windows.start, horizon)
    fading = rate.chances(known, times)
    for label, chance in (("own mean rate", usual_chance(history, cases, horizon)), ("fading rate", fading[sampled])):
        skills[label] = brier_skills(chance, came)
        note("Scores", label, skill(chance, came) | totals(chance, came))
    note("Open objects", "fading rate", windows.open_objects(model, by_rate=True))
    note("First-time events", "previous window", windows.first_time_before(history))
    note("Outlook", "fading rate", windows.outlook_by(history, every, fading))
    known_gaps = _gaps(history, history.rows.take(slice(fitted)))[1]
    constant = np.median(known_gaps) if len(known_gaps) else np.nan
    note("Time error", "constant median gap", _error(constant - gaps, store.clock.unit[1]))
    protocol = (
        splits.describe(),
        f"Asked at {', '.join(map(str, store.clock.times(times)))}, about every triple seen before"
        f"{'' if plan.sample is None else ' (sampled)'}: will it happen within {store.clock.words(horizon)}? "
        "Rolling history; weights stay as fitted.",
        f"The fading rate has a half-life of {store.clock.words(np.ceil(rate.half_life))} and a factor of "
        f"{rate.factor:.2f}, chosen before the test period.",
        "Brier skill is against the observed base rate. Coverage is of the 80% intervals that end within the data, "
        f"at most {_INTERVALS:,} of them; both ends count, so it is higher where times are coarse.",
        "Open objects are a sample of the subjects and relations seen before, with anyone as the object. First-time "
        "events are the new triples of those with a known object. The outlook lists the "
        f"{OUTLOOK_LENGTH} likeliest events at each time.",
        f"Time error, in {store.clock.unit[0]}s, is over the test events that repeat a triple, asked just after its "
        "previous event. The median and the mean are those of an event that comes within the model's reach.",
    )
    tables = {title: pl.DataFrame(rows) for title, rows in found.items()} | {"Cost": plan.costs()}
    measure = "Brier skill" if np.var(came) else "1 − Brier score"
    verdict = compare(skills, measure, int(came.sum()), "events that came", [cases.subject, cases.time])
    return Report("Backtest of when", protocol, tables, verdict, tuple(_cautions(found)))


def _cautions(found: dict[str, list[Row]]) -> Iterator[str]:
    """Where a model expected over twice or under half of what came, by more than chance explains."""
    for title, events in _COUNTED.items():
        for row in found[title]:
            expected, observed = row["expected_events"], row["observed_events"]
            low, high = sorted((expected, observed))
            if row["model"] not in BASELINES and high > max(2 * low, low + row.get("margin", 0) + 3 * np.sqrt(high)):
                yield f"Take care: {row['model']} expected {expected:,.0f} {events}, and {observed:,} came."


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
        times = np.unique(resolve_times(model.store, given, len(given))[1])
    if not len(times) or times.min() < start or times.max() + horizon > end:
        first, last = clock.times(np.array([start, end - 1]))
        raise ForetellError(
            f"Each window of {clock.words(horizon)} must lie within the test period, {first} to {last}."
        )
    return horizon, times


def _coverage(model: Forecaster, cases: Rows) -> Row:
    history = model.store.history
    low, high, _, _ = _waits(model, cases)
    waits = next_times(history.index, cases) - cases.time
    judged = cases.time + high <= history.latest  # decided by the forecast alone, so it favours no outcome
    covered = (waits[judged] >= low[judged]) & (waits[judged] < high[judged] + 1)
    return {"intervals": int(judged.sum()), "coverage": float(covered.mean()) if judged.any() else None}


def _gaps(history: History, events: Rows) -> tuple[Rows, Floats]:
    """The events that repeat a triple, each moved to just after its previous time; and the gaps."""
    previous = latest_times(history.index, events, 1)[:, 0]
    repeats = np.isfinite(previous)
    asked = events._replace(time=np.minimum(previous + 1, events.time))
    return asked.take(repeats), (events.time - previous)[repeats]


def _waits(model: Forecaster, cases: Rows) -> Floats:
    """[4, cases], in ticks: the 10% and 90% quantiles, and the median and mean if the event comes within reach."""
    found = np.empty((4, cases.size))
    for chunk in track(chunks(cases.size, CHUNK), "Timing"):
        some = cases.take(chunk)
        hazard = model.answerer("when").hazard(model.store.history, some, np.zeros(some.size))
        half = hazard.chance(hazard.edges[-1]) / 2
        waits = hazard.quantiles(np.column_stack([np.tile([0.1, 0.9], (some.size, 1)), half]))
        found[:, chunk] = [*waits.T, np.floor(hazard.mean(waits))]
    return found


def _error(errors: Floats, unit: float) -> dict[str, float]:
    sizes = np.abs(errors) / unit if len(errors) else np.array([np.nan])
    return {"events": len(errors), "mean_error": float(sizes.mean()), "median_error": float(np.median(sizes))}
