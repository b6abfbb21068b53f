"""The backtest of `check`: telling true facts from false ones."""

import numpy as np
import polars as pl

from foretell.backtesting.facts import as_queries, describe, split_facts, true_facts
from foretell.backtesting.plan import BacktestPlan, BacktestSplits, with_model_column
from foretell.backtesting.verdict import compare
from foretell.base.arrays import Bools, among, paired
from foretell.base.errors import ForetellError
from foretell.data.rows import Rows
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.history import History
from foretell.metrics.intervals import summarise
from foretell.metrics.probabilities import average_precision, brier_skill, reliability
from foretell.results.report import Report
from foretell.tasks.check import LabelledFacts, verdicts_of
from foretell.tasks.claims import false_facts


def run(plan: BacktestPlan) -> Report:
    """Judge each test fact. If none is labelled false, each true one gets a generated false one beside it."""
    splits = split_facts(plan)
    labelled = "label" in splits.test.table and not splits.test.table["label"].all()
    scores, by_relation, reliabilities, rights = [], [], [], {}
    for label, settings in plan.with_baselines():
        model = plan.fit(label, settings, splits, "check")
        rows, truth = _cases(plan, model, splits, labelled)
        history = model.store.history
        with plan.timing(label, "test"):
            probability, plausible = verdicts_of(model.answerer("check"), history, history.as_known(rows))
        rights[label] = right = (plausible == truth).astype(float)
        scores.append(
            {
                "model": label,
                "facts": rows.size,
                **summarise({"accuracy": right}),
                "average_precision": average_precision(probability, truth),
                "brier_skill": brier_skill(probability, truth),
            }
        )
        outcomes = pl.DataFrame({"relation": model.store.names("relation", rows.relation), "accuracy": right})
        outcomes = outcomes.group_by("relation").agg(pl.len().alias("facts"), pl.mean("accuracy"))
        by_relation.append(with_model_column(label, outcomes.sort("facts", "relation", descending=[True, False])))
        reliabilities.append(with_model_column(label, reliability(probability, truth)))

    guesses = {"commoner verdict": np.full(rows.size, truth.mean() >= 0.5), "known roles": _known_roles(history, rows)}
    for label, guess in guesses.items():
        rights[label] = (guess == truth).astype(float)
        scores.append({"model": label, "facts": rows.size, **summarise({"accuracy": rights[label]})})

    source = (
        "The test facts are labelled true or false."
        if labelled
        else "Each true test fact has a generated false one beside it: one end is replaced by an entity that "
        "stands at that end of the relation elsewhere, to give a fact that is true in no split."
    )
    protocol = (
        describe(plan, splits),
        source,
        "Margins are 95% intervals over the test facts.",
    )
    tables = {
        "Scores": pl.DataFrame(scores),
        "Commonest relations": pl.concat(table.head(20) for table in by_relation),
        "Reliability": pl.concat(reliabilities),
        "Cost": plan.costs(),
    }
    verdict = compare(rights, "accuracy", rows.size, "test facts", [rows.subject, rows.object])
    return Report("Backtest of check", protocol, tables, verdict)


def _known_roles(history: History, facts: Rows) -> Bools:
    """Whether both ends of each fact have stood at their end of its relation."""
    known = history.rows.joined(history.rows.turned()) if history.layout.undirected else history.rows
    subjects, objects = (
        among(paired(facts.relation, getattr(facts, end)), np.sort(paired(known.relation, getattr(known, end))))
        for end in ("subject", "object")
    )
    return subjects & objects


def _cases(plan: BacktestPlan, model: Forecaster, splits: BacktestSplits, labelled: bool) -> LabelledFacts:
    """The facts to judge. They depend on the data and the seed, and not on the model."""
    rows, _, labels = model.store.encode(splits.test)
    if not rows.size:
        raise ForetellError("There are no test facts.")
    sampled = plan.sampled(rows.size)
    rows = as_queries(rows.take(sampled))
    if labelled and labels is not None:
        return LabelledFacts(rows, labels[sampled])
    history, rng = model.store.history, np.random.default_rng(plan.seed)
    false = false_facts(rows, history.rows, true_facts(model, splits), history.layout.undirected, rng)
    return LabelledFacts(rows.joined(false), np.arange(rows.size + false.size) < rows.size)
