"""The backtest of `predict` on timed events."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foretell.backtesting.plan import BacktestPlan, reveal, time_blocks, with_model_column
from foretell.backtesting.scoring import other_answers, parse_sides, score_rows
from foretell.backtesting.verdict import compare
from foretell.base.errors import choose
from foretell.graph.lookup import have_happened
from foretell.metrics.intervals import summarise
from foretell.metrics.probabilities import reliability
from foretell.metrics.ranks import rank_scores
from foretell.results.report import Report

_MODES = {
    "rolling": "Rolling history: a query sees every event from before its own time. Weights stay as fitted.",
    "frozen": "Frozen history: a query sees no event of the test period.",
}


def run(
    plan: BacktestPlan, mode: str = "rolling", sides: str | Sequence[str] | None = None, raw: bool = False
) -> Report:
    """Rank the true answer to each test event.

    Args:
        mode: "rolling" or "frozen".
        sides: What to ask for: "both" ends (the default with relations), or any of "object" (the default
            without), "subject" and "relation".
        raw: Count other true answers as misses.
    """
    choose("mode", mode, _MODES)
    splits = plan.by_time()
    asked = parse_sides(sides or ("both" if splits.test.has_relations else "object"))
    sampled = plan.sampled(len(splits.test))
    scores, reliabilities, reciprocal = [], [], {}
    for place, (label, settings) in enumerate(plan.with_baselines("recency", "frequency")):
        model = plan.fit(label, settings, splits, "predict")
        with plan.timing(label, "test"):
            reveal(model, splits.validation, splits.test if mode == "rolling" else None)
            true = model.store.encode(splits.test).rows
            rows, undirected = true.take(sampled), splits.test.layout.undirected
            found = [score_rows(model, rows, side, other_answers(rows, true, side, undirected)) for side in asked]
        outcomes, forecasts = (pl.concat(part) for part in zip(*found, strict=True))
        rank = outcomes["raw" if raw else "filtered"].to_numpy()
        reciprocal[label] = 1 / rank
        times = np.tile(rows.time, len(asked))
        repeat = np.tile(have_happened(model.store.history, rows), len(asked))
        for events, among in (("all", np.ones_like(repeat)), ("repeats", repeat), ("first-time", ~repeat)):
            summary = summarise(rank_scores(rank[among]), time_blocks(times[among]))
            scores.append({"model": label, "events": events, "queries": int(among.sum()), **summary})
        if place < len(plan.models):
            table = reliability(forecasts["forecast"].to_numpy(), forecasts["happened"].to_numpy())
            reliabilities.append(with_model_column(label, table))

    table, whole = pl.DataFrame(scores), pl.col("events") == "all"
    events = "Each test event" if len(sampled) == len(splits.test) else f"Each of {len(sampled):,} sampled test events"
    protocol = (
        splits.describe(),
        _MODES[mode],
        f"{events} asks for its {' and for its '.join(asked)}, ranked over all known values. Ties take the mean "
        "rank, and an answer never seen before ranks last.",
        "Ranks are raw." if raw else "Ranks are filtered: other true answers to that query at that time do not count.",
        "Margins are 95% intervals, over up to 30 stretches of the test period.",
    )
    tables = {
        "Scores": table.filter(whole).drop("events"),
        "Repeats and first-time events": table.filter(~whole),
        "Reliability": pl.concat(reliabilities),
        "Cost": plan.costs(),
    }
    groupings = time_blocks(times), np.tile(rows.subject, len(asked)), np.tile(sampled, len(asked))
    verdict = compare(reciprocal, "MRR", len(sampled), "test events", groupings)
    return Report(f"Backtest of predict, {mode}", protocol, tables, verdict)
