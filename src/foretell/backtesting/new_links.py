"""The protocol of the DGNN paper: freeze the history, and rank the pairs that have never met in that order."""

import numpy as np
import polars as pl

from foretell.backtesting.plan import BacktestPlan, BacktestSplits, time_blocks
from foretell.backtesting.scoring import other_answers, score_rows
from foretell.backtesting.verdict import compare
from foretell.base.errors import ForetellError
from foretell.data.clock import Clock
from foretell.data.rows import Rows, Side, cut_point
from foretell.graph.history import History
from foretell.graph.triples import pair_keys
from foretell.metrics.intervals import summarise
from foretell.results.report import Report

SPLIT = 0.8, 0.01
_TEST_SHARE = 0.1
_RECALL_AT = 20, 50
_SIDES: tuple[Side, ...] = ("object", "subject")


def run(plan: BacktestPlan) -> Report:
    """Fit on the first 80% of the events, choose settings on the next 1%, and test on the 10% after that."""
    splits = _splits(plan)
    scores, reciprocal = [], {}
    for label, settings in plan.with_baselines("popularity"):
        model = plan.fit(label, settings, splits, "predict")
        with plan.timing(label, "test"):
            rows = _new_links(model.store.history, model.store.encode(splits.test).rows)
            rows = rows.take(plan.sampled(rows.size))
            asked = rows._replace(time=np.full(rows.size, np.floor(model.store.history.latest) + 1))
            found = [score_rows(model, asked, side, other_answers(asked, asked, side, False))[0] for side in _SIDES]
        rank = pl.concat(found)["raw"].to_numpy()
        reciprocal[label] = 1 / rank
        shares = {"mrr": 1 / rank, **{f"recall@{k}": (rank <= k).astype(float) for k in _RECALL_AT}}
        scores.append({"model": label, "queries": len(rank), **summarise(shares, time_blocks(np.tile(rows.time, 2)))})
    protocol = (
        splits.describe(),
        "Frozen history: every query is asked just after the last training event.",
        "A test event counts if training has no event from its subject to its object, and has both nodes in both "
        "roles. Each asks for its object and for its subject, ranked over all known nodes, old partners included.",
        "Ranks are raw, and ties take the mean rank. These scores cannot be compared with those of a rolling backtest.",
        "Margins are 95% intervals, over up to 30 stretches of the test period.",
    )
    groupings = [np.tile(each, 2) for each in (rows.subject, pair_keys(rows))]
    verdict = compare(reciprocal, "MRR", rows.size, "new links", [*groupings, time_blocks(np.tile(rows.time, 2))])
    tables = {"Scores": pl.DataFrame(scores), "Cost": plan.costs()}
    return Report("Backtest of new links, frozen", protocol, tables, verdict)


def _splits(plan: BacktestPlan) -> BacktestSplits:
    splits = plan.by_time()
    if plan.test is not None:
        return splits
    times = plan.events.table["time"].drop_nulls()
    clock = Clock.fit(times)
    end = cut_point(clock.ticks(times), sum(plan.shares) + _TEST_SHARE)
    ticks = clock.ticks(splits.test.table["time"])
    return splits._replace(test=splits.test.filter(pl.Series((ticks < end) | (ticks == ticks.min()))))


def _new_links(history: History, test: Rows) -> Rows:
    """The test events between two known nodes that training has no event for, in that direction."""
    known = history.rows
    if history.layout.undirected:
        known = known.joined(known.turned())
    # Where subjects and objects are different things, a node has only one role.
    nodes = (np.union1d if history.layout.bipartite else np.intersect1d)(known.subject, known.object)
    pairs, old = (pair_keys(rows) for rows in (test, known))
    rows = test.take(np.isin(test.subject, nodes) & np.isin(test.object, nodes) & ~np.isin(pairs, old))
    if not rows.size:
        raise ForetellError("No test event is a first link between two nodes that training has in both roles.")
    return rows
