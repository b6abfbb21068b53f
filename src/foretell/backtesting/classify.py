"""The backtest of `classify`: hide some of the labels, and ask for them."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from foretell.backtesting.plan import BacktestPlan, BacktestSplits, reveal, with_model_column
from foretell.backtesting.verdict import compare
from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError, whole_number
from foretell.base.progress import track
from foretell.forecaster.classify import read_labels
from foretell.forecaster.questions import End
from foretell.forecaster.store import EventStore
from foretell.graph.history import History
from foretell.metrics.classes import class_f1, f1_scores
from foretell.metrics.intervals import summarise
from foretell.metrics.probabilities import reliability
from foretell.results.report import Report
from foretell.tasks.classify.labels import NodeLabels
from foretell.tasks.classify.propagation import label_propagation


def run(
    plan: BacktestPlan,
    labels: Any = None,
    known: float | Sequence[float] = 0.6,
    repeats: int = 3,
    side: End | None = None,
) -> Report:
    """Score each model on the labels that it was not shown.

    Args:
        labels: A table or file of `node` and `label`. Nodes without events are left out.
        known: The share of the labels that is shown, or several shares.
        repeats: How many random splits of the labels to average over.
        side: As in `classify`.
    """
    if labels is None:
        raise ForetellError("The classify backtest needs labels: a table or file with the columns node and label.")
    shares: list[Any] = list(known) if isinstance(known, list | tuple | np.ndarray) else [known]
    if not shares or not all(isinstance(share, Real) and 0 < float(share) < 1 for share in shares):
        raise ForetellError(f"known takes shares between 0 and 1, such as 0.6, not {known!r}.")
    repeats = whole_number("repeats", repeats)

    # The baselines go first, so that a fault in the labels shows before any long fit.
    store = EventStore.of(plan.events)
    for part in filter(None, (plan.validation, plan.test)):
        store.append(part)
    given, classes, side, _ = read_labels(store, labels, np.inf, side, "fallback")
    splits = list(_splits(plan, given, sorted(set(shares)), repeats))
    baselines = {"label propagation": label_propagation, "majority class": _majority}
    of_baselines = {
        name: [ask(store.history, shown, hidden.nodes, np.inf) for _, shown, hidden in splits]
        for name, ask in baselines.items()
    }
    of_models: dict[str, list[Floats]] = {}
    for label, settings in plan.with_baselines():
        # The model is told the same events in the same order as `store`, so it has the same ids.
        model = plan.fit(label, settings, BacktestSplits(plan.events, None, plan.events), "classify")
        reveal(model, plan.validation, plan.test)
        with plan.timing(label, "test"):
            ask, history = model.answerer("classify").classify, model.store.history
            now = history.latest + 1 if history.kind != "facts" else 0.0
            of_models[label] = [
                ask(history, shown, hidden.nodes, now) for _, shown, hidden in track(splits, "Classifying")
            ]

    scores, by_class, reliabilities = [], [], []
    for label, answers in (of_models | of_baselines).items():
        for share in sorted(set(shares)):
            cases = [
                (hidden.classes, chances)
                for (at, _, hidden), chances in zip(splits, answers, strict=True)
                if at == share
            ]
            truth, chances = (np.concatenate(column) for column in zip(*cases, strict=True))
            scores.append({"model": label, "known": share, "nodes": len(cases[0][0]), **_summary(cases, given.count)})
            if label in of_models:
                f1 = class_f1(truth, chances.argmax(axis=1), given.count)
                counts = np.bincount(given.classes, minlength=given.count)
                by_class.append(
                    pl.DataFrame({"model": label, "known": share, "label": classes, "labelled": counts, "f1": f1})
                )
        if label in of_models:
            truth, chances = np.concatenate([hidden.classes for *_, hidden in splits]), np.concatenate(answers)
            table = reliability(chances.max(axis=1), chances.argmax(axis=1) == truth)
            reliabilities.append(with_model_column(label, table))

    protocol = (
        f"{len(given.nodes):,} labelled nodes in {given.count} classes. Every model sees all {len(store.history):,} "
        "events and the `known` share of the labels, and is asked for the others.",
        f"Each figure is the mean of {repeats} random split{'s' * (repeats > 1)}, the same for all models. "
        "Margins are 95% intervals over the splits.",
        "Micro F1 is the share of nodes that get the right label. Macro F1 gives every class the same weight.",
    )
    tables = {
        "Scores": pl.DataFrame(scores).sort("known", maintain_order=True),
        "By class": pl.concat(by_class),
        "Reliability": pl.concat(reliabilities),
        "Cost": plan.costs(),
    }
    nodes, truth = (np.concatenate([getattr(hidden, name) for *_, hidden in splits]) for name in ("nodes", "classes"))
    right = {
        label: (np.concatenate(answers).argmax(axis=1) == truth).astype(float)
        for label, answers in (of_models | of_baselines).items()
    }
    verdict = compare(right, "micro F1", len(np.unique(nodes)), "hidden nodes", [nodes])
    return Report("Backtest of classify", protocol, tables, verdict)


def _splits(
    plan: BacktestPlan, labels: NodeLabels, shares: list[float], repeats: int
) -> Iterator[tuple[float, NodeLabels, NodeLabels]]:
    """Random splits of the labels: for each share and repeat, the share, the labels shown and those hidden."""
    for share in shares:
        count = round(share * len(labels.nodes))
        if not 2 <= count < len(labels.nodes):
            raise ForetellError(
                f"{len(labels.nodes)} labels are too few to show {share:.0%} of them and hide the rest."
            )
        for repeat in range(repeats):
            shown, hidden = np.split(np.random.default_rng([plan.seed, repeat]).permutation(len(labels.nodes)), [count])
            yield share, labels.take(np.sort(shown)), labels.take(np.sort(hidden[: plan.sample]))


def _majority(history: History, labels: NodeLabels, nodes: Ints, time: float) -> Floats:
    return np.tile(labels.shares(), (len(nodes), 1))


def _summary(cases: list[tuple[Ints, Floats]], classes: int) -> dict[str, float]:
    """The mean of each F1 score over the splits, with its interval. A split is (true classes, probabilities)."""
    each = pl.DataFrame([f1_scores(truth, chances.argmax(axis=1), classes) for truth, chances in cases])
    return summarise({column.name: column.to_numpy() for column in each})
