"""The backtest of `predict` on timed events."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from foretell.backtesting.baselines.sequences import SEQUENCE_BASELINES, SequenceBaseline, sequence_baselines
from foretell.backtesting.next_step import LISTED, next_steps, score_steps
from foretell.backtesting.plan import BacktestPlan, BacktestSplits, before_test, reveal, time_blocks, with_model_column
from foretell.backtesting.scoring import other_answers, parse_sides, score_rows, true_ranks
from foretell.backtesting.verdict import compare
from foretell.base.arrays import Floats
from foretell.base.errors import ForetellError, choose
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import Rows, Side
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.history import History
from foretell.graph.lookup import have_happened
from foretell.metrics.intervals import summarise
from foretell.metrics.probabilities import reliability
from foretell.metrics.ranks import OtherAnswers, rank_scores
from foretell.results.report import Report
from foretell.tasks.predict.ranker import ForwardLooking

_MODES = {
    "rolling": "Rolling history: a query sees every event from before its own time. Weights stay as fitted.",
    "frozen": "Frozen history: a query sees no event of the test period, and takes that period as unknown.",
}
_CHUNK = 512  # queries to a sequence baseline


class _Cases(NamedTuple):
    """The test events that are scored."""

    rows: Rows
    """Each at the time of its question."""
    times: Floats
    """When each came."""
    others: dict[Side, OtherAnswers]
    total: int
    """How many there were before sampling."""


def run(
    plan: BacktestPlan,
    mode: str = "rolling",
    sides: str | Sequence[str] | None = None,
    raw: bool = False,
    next: bool = False,
) -> Report:
    """Rank the true answer to each test event.

    Args:
        mode: "rolling" or "frozen".
        sides: What to ask for: "both" ends (the default with relations), or any of "object" (the default
            without), "subject" and "relation".
        raw: Count other true answers as misses.
        next: Ask for each event's object just after the subject's step before, as `predict(next=True)`.
    """
    choose("mode", mode, _MODES)
    splits = plan.by_time()
    has = {"subject": splits.test.has_subjects, "relation": True, "object": splits.test.has_objects}
    asked = parse_sides(sides or ("both" if splits.test.has_relations and has["subject"] and not next else "object"))
    for side in asked:
        if not has[side]:
            raise ForetellError(f"These events have no {side}s to predict. Choose other sides, or the task when.")
    if next and (mode != "rolling" or asked != ["object"]):
        raise ForetellError("The next step is tested on objects, with a rolling history. Leave out mode and sides.")
    outcomes, reliabilities = {}, []
    for place, (label, settings) in enumerate(plan.with_baselines("recency", "frequency")):
        model = plan.fit(label, settings, splits, "predict", specialists=next)
        with plan.timing(label, "test"):
            reveal(model, splits.validation, splits.test if mode == "rolling" else None)
            cases = _cases(plan, model, splits, asked, mode, next)
            found = [
                score_steps(model, cases.rows, others) if next else score_rows(model, cases.rows, side, others)
                for side, others in cases.others.items()
            ]
        outcomes[label], forecasts = (pl.concat(part) for part in zip(*found, strict=True))
        if place < len(plan.models):
            table = reliability(forecasts["forecast"].to_numpy(), forecasts["happened"].to_numpy())
            reliabilities.append(with_model_column(label, table))
    if "relation" not in asked:
        outcomes |= dict(_by_sequence(plan, model, splits, cases))

    times, count = np.tile(cases.times, len(asked)), cases.rows.size
    repeat = np.tile(have_happened(model.store.history, cases.rows), len(asked))
    scores, reciprocal = [], {}
    for label, outcome in outcomes.items():
        rank = outcome["raw" if raw else "filtered"].to_numpy()
        rank = np.where(outcome["raw"].to_numpy() > LISTED, np.inf, rank) if next else rank
        reciprocal[label] = 1 / rank
        for events, among in (("all", np.ones_like(repeat)), ("repeats", repeat), ("first-time", ~repeat)):
            summary = summarise(rank_scores(rank[among]), time_blocks(times[among]))
            scores.append({"model": label, "events": events, "queries": int(among.sum()), **summary})

    table, whole = pl.DataFrame(scores), pl.col("events") == "all"
    events = "Each test event" if count == cases.total else f"Each of {count:,} sampled test events"
    question = (
        f"{events} that follows another of its subject and relation in the test period is asked for just after that "
        f"one, as the next step. Only the first {LISTED} answers count."
        if next
        else f"{events} asks for its {' and for its '.join(asked)}, ranked over all known values."
    )
    protocol = (
        splits.describe(),
        _MODES[mode],
        f"{question} Ties take the mean rank, and an answer never seen before ranks last.",
        "Ranks are raw." if raw else "Ranks are filtered: other true answers to that query at that time do not count.",
        "Margins are 95% intervals, over up to 30 stretches of the test period.",
    )
    tables = {
        "Scores": table.filter(whole).drop("events"),
        "Repeats and first-time events": table.filter(~whole),
        "Reliability": pl.concat(reliabilities),
        "Cost": plan.costs(),
    }
    groupings = time_blocks(times), np.tile(cases.rows.subject, len(asked)), np.tile(np.arange(count), len(asked))
    verdict = compare(reciprocal, "MRR", count, "test events", groupings)
    return Report(f"Backtest of predict, {'the next step' if next else mode}", protocol, tables, verdict)


def _cases(
    plan: BacktestPlan, model: Forecaster, splits: BacktestSplits, sides: list[Side], mode: str, next: bool
) -> _Cases:
    history, true = model.store.history, model.store.encode(splits.test).rows
    if next:
        events, asked_at = next_steps(history, true)
    else:
        # One that looks forward keeps its evidence at the history's end by itself, and its calendar at the time.
        held_back = mode == "frozen" and not isinstance(model.answerer("predict"), ForwardLooking)
        events, asked_at = np.arange(true.size), history.as_of(true.time) if held_back else true.time
    sampled = plan.sampled(len(events))
    rows = true.take(events[sampled])
    others = {side: other_answers(rows, true, side, history.layout.undirected) for side in sides}
    return _Cases(rows._replace(time=asked_at[sampled]), rows.time, others, len(events))


def _by_sequence(
    plan: BacktestPlan, model: Forecaster, splits: BacktestSplits, cases: _Cases
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The ranks of each sequence baseline that applies on every side. For subjects, the events are turned round."""
    history, known = model.store.history, before_test(model, splits)
    with plan.timing(SEQUENCE_BASELINES, "fit"):
        views = {side: _facing(history, side) for side in cases.others}
        fitted = {side: sequence_baselines(_facing(known, side), plan.seed) for side in cases.others}

    def ranks(baseline: SequenceBaseline, side: Side) -> pl.DataFrame:
        def work(chunk: slice) -> pl.DataFrame:
            rows = cases.rows.take(chunk)
            queries = history.as_known(rows)
            ranking = baseline.rank(views[side], queries.turned() if side == "subject" else queries)
            found = true_ranks(history, rows, side, ranking, cases.others[side].take(chunk))
            return pl.DataFrame({"filtered": found.filtered, "raw": found.raw})

        return pl.concat(thread_map(work, chunks(cases.rows.size, _CHUNK)))

    for label in dict.fromkeys(label for baselines in fitted.values() for label in baselines):
        if all(label in baselines for baselines in fitted.values()):
            with plan.timing(label, "test"):
                outcome = pl.concat([ranks(baselines[label], side) for side, baselines in fitted.items()])
            yield label, outcome


def _facing(history: History, side: Side) -> History:
    """A history whose objects are the values of `side`."""
    return history.like(history.rows.turned()) if side == "subject" else history
