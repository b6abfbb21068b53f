"""The backtest of `predict` on facts: graph completion."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foretell.backtesting.plan import BacktestPlan, BacktestSplits
from foretell.backtesting.scoring import other_answers, parse_sides, true_ranks
from foretell.backtesting.verdict import compare
from foretell.base.arrays import Floats, Ints, among
from foretell.base.errors import ForetellError
from foretell.data.events import NAMES, Events
from foretell.data.rows import Rows, Side
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.ranking import Ranking
from foretell.graph.triples import CATEGORIES, categories, first_rows, triple_keys
from foretell.metrics.intervals import summarise
from foretell.metrics.ranks import Ranks, rank_scores
from foretell.results.report import Report
from foretell.tasks.predict.ranker import ask


def run(plan: BacktestPlan, sides: str | Sequence[str] = "both") -> Report:
    """Rank the missing part of each test fact.

    Args:
        sides: What to ask for: "both" ends, or any of "object", "subject" and "relation".
    """
    asked, splits = parse_sides(sides), split_facts(plan)
    filtered: list[dict[str, Any]] = []
    raw: list[dict[str, Any]] = []
    by_category, reciprocal = [], {}
    for label, settings in plan.with_baselines("popularity"):
        model = plan.fit(label, settings, splits, "predict")
        history = model.store.history
        with plan.timing(label, "test"):
            test = as_queries(model.store.encode(splits.test).true_rows)
            if not test.size:
                raise ForetellError("No test fact is labelled true, so there is nothing to rank.")
            rows, true = test.take(plan.sampled(test.size)), true_facts(model, splits)
            found = np.stack([rank_facts(model, rows, true, side) for side in asked], axis=1)
        facts = np.tile(np.arange(rows.size), len(asked))
        for table, rank in zip((filtered, raw), found, strict=True):
            table.append({"model": label, **_summary(rank.ravel(), facts)})
        reciprocal[label] = 1 / found[0].ravel()
        graph = history.rows.take(first_rows(history.rows))
        category = categories(graph, history.relations)[rows.relation]
        for side, rank in zip(asked, found[0], strict=True):
            by_category += [
                {"model": label, "asked": side, "category": CATEGORIES[place], **_summary(rank[category == place])}
                for place in np.unique(category).tolist()
            ]

    undirected = history.layout.undirected
    repeated = among(triple_keys(rows, undirected), np.sort(triple_keys(graph, undirected))).sum()
    each = "Each test fact" if rows.size == test.size else f"Each of {rows.size:,} sampled test facts"
    protocol = (
        describe(plan, splits),
        f"{each} asks for its {' and for its '.join(asked)}, ranked over all values. Ties take the mean rank, and "
        "an answer that no training fact has ranks last.",
        "Filtered ranks ignore the other answers that are true in training, validation or test. Raw ranks do not.",
        "A side of a relation is N where the training facts average 1.5 or more entities there for one at the other.",
        *([f"{repeated:,} of the test facts are also training facts."] if repeated else []),
        "Margins are 95% intervals over the test facts.",
    )
    tables = {
        "Scores": pl.DataFrame(filtered),
        "Raw scores": pl.DataFrame(raw),
        "By relation category": pl.DataFrame(by_category).drop("^.*_(low|high)$", "hits@3"),
        "Cost": plan.costs(),
    }
    verdict = compare(reciprocal, "MRR", rows.size, "test facts", [facts, rows.subject[facts]])
    return Report("Backtest of predict on facts", protocol, tables, verdict)


def rank_facts(model: Forecaster, rows: Rows, true: Rows, side: Side) -> Floats:
    """[2, Q]: the filtered and the raw rank of `side` of each row."""
    history = model.store.history
    order = np.argsort(rows.relation, kind="stable")  # what a model works out for a relation then serves many queries
    rows = rows.take(order)
    others = other_answers(rows, true, side, history.layout.undirected)
    ranker = model.answerer("predict")
    if hasattr(ranker, "for_order_only"):
        ranker = ranker.for_order_only()

    def rank(which: Ints, ranking: Ranking) -> tuple[Ints, Ranks]:
        return which, true_ranks(history, rows.take(which), side, ranking, others.take(which))

    found = np.empty((2, rows.size))
    for which, ranked in ask(ranker, history, rows, side, rank):
        found[:, order[which]] = ranked.filtered, ranked.raw
    return found


def split_facts(plan: BacktestPlan) -> BacktestSplits:
    """The given splits, or else a random split of the distinct facts. Times are dropped."""
    if plan.test is not None:
        validation = None if plan.validation is None else _timeless(plan.validation)
        return BacktestSplits(_timeless(plan.events), validation, _timeless(plan.test))
    first, relation, second = (pl.col(name).cast(pl.String) for name in NAMES)
    if plan.events.layout.undirected:
        first, second = pl.min_horizontal(first, second), pl.max_horizontal(first, second)
    triple = pl.struct(subject=first, relation=relation, object=second)
    events = _timeless(plan.events).filter(triple.is_first_distinct())
    # By name, so that the order of the rows does not matter.
    place = events.table.select(triple.rank("ordinal") - 1).to_series().to_numpy()
    place = np.random.default_rng(plan.seed).permutation(len(events))[place]
    part = np.searchsorted(np.round(np.cumsum(plan.shares) * len(events)), place, "right")
    train, validation, test = (events.filter(pl.Series(part == which)) for which in range(3))
    if not (len(train) and len(test)):
        raise ForetellError(f"{len(events)} distinct facts are too few to split into training and test facts.")
    return BacktestSplits(train, validation if len(validation) else None, test)


def describe(plan: BacktestPlan, splits: BacktestSplits) -> str:
    """The splits of `split_facts`, in words."""
    drawn = " The distinct facts were split at random." if plan.test is None else ""
    return splits.describe() + drawn + (" Times were ignored." if plan.events.timed else "")


def true_facts(model: Forecaster, splits: BacktestSplits) -> Rows:
    """Everything true in training, validation or test, as queries."""
    rows = model.store.history.rows
    for events in (splits.validation, splits.test):
        if events is not None:
            rows = rows.joined(model.store.encode(events).true_rows)
    return as_queries(rows)


def as_queries(facts: Rows) -> Rows:
    """At the time 0, from which every fact without a time is visible."""
    return facts._replace(time=np.zeros(facts.size))


def _timeless(events: Events) -> Events:
    return replace(events, table=events.table.with_columns(time=None).drop("set", strict=False))


def _summary(rank: Floats, groups: Ints | None = None) -> dict[str, Any]:
    return {"queries": len(rank), **summarise(rank_scores(rank), groups), "mean_rank": float(rank.mean())}
