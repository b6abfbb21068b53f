"""What the baselines and the measures in a report mean."""

import re
from collections.abc import Iterable

import polars as pl

BASELINES = {
    "recency": "The latest answers to the same question first.",
    "frequency": "The commonest answers to the same question first.",
    "popularity": "Everyone's commonest answers first.",
    "transitions": "What most often followed the items of the subject's last set.",
    "Markov chain": "What most often followed the last two steps, or the last one where those are rare.",
    "item-to-item": "Items that often come near the subject's own, whose later ones count more.",
    "unseen popularity": "Everyone's commonest items, without those that the subject has had.",
    "own mean rate": "Each event at its own rate since the history began.",
    "fading rate": "Each event at its own recent rate. The half-life and a factor are chosen before the test period.",
    "previous window": "As many as came in the window just before.",
    "label propagation": "The labels of a node's neighbours, and of theirs.",
    "majority class": "The commonest label, for every node.",
    "counting": "The values of the cause's other effects, then the cause's own, then the commonest.",
    "commoner verdict": "Every fact is judged as most of the test facts are.",
    "known roles": "A fact is plausible if each end has stood at that end of the relation before.",
}
"""A row of a report with one of these names is a baseline, and any other is a model."""

MEASURES = {
    "mrr": "Mean reciprocal rank: 1 if the true answer is listed first, 1/2 if second, and so on. Higher is better.",
    "hits@k": "The share of questions whose true answer is among the first k.",
    "recall@k": "The share of questions whose true answer is among the first k.",
    "mean_rank": "The mean place of the true answer. Lower is better.",
    "k": "How many answers are listed.",
    "recall": "The share of the true set that is among the k listed items.",
    "ndcg": "Like recall, but a hit counts more near the top. 1 is the best possible list.",
    "phr": "The share of sets with at least one item among the k listed.",
    "listed": "The share of the listed items that are of this kind.",
    "error": "The mean distance between the expected and the true size of a set.",
    "base_rate": "The share of the forecast events that came.",
    "brier_skill": "The share of the squared error that is saved, against always forecasting the base rate. "
    "0 is no skill, and 1 is perfect.",
    "average_precision": "How well the likeliest cases are put first: the base rate by chance, and 1 at best.",
    "coverage": "The share of the 80% intervals for an event's time that held it.",
    "mean_error": "The mean distance between the forecast time and the true one.",
    "median_error": "The median of that distance.",
    "accuracy": "The share of facts that were judged rightly.",
    "micro_f1": "The share of nodes that got the right label.",
    "macro_f1": "The mean of the classes' F1, so that each class has the same weight.",
    "f1": "The harmonic mean of a class's precision and recall.",
    "forecast": "The mean chance given in a band. It should be near the share observed.",
    "expected_events": "The sum of the chances given. It should be near the number observed.",
    "margin": "How far the expected number may be off (95%), because it comes from a sample.",
    "observed": "The share of the forecasts in a band that came true.",
    **{
        f"{name}_{measure}": meaning.format(name)
        for name in ("count", "total")
        for measure, meaning in {
            "d2": "The share of the {}'s Poisson deviance that is explained, against the observed mean. 1 is perfect.",
            "error": "The mean distance between the forecast {} and the true one.",
            "ratio": "The sum of the forecast {}s over the sum observed. It should be near 1.",
            "below": "The share of {}s below the 10% bound. It is lower where most are 0.",
            "above": "The share of {}s above the 90% bound.",
        }.items()
    },
    "cpu_seconds": "Processor time, over all threads.",
}


def definitions(tables: Iterable[pl.DataFrame]) -> dict[str, str]:
    """The meanings of the measures and the baselines that the tables name."""
    measures: dict[str, str] = {}
    baselines: dict[str, str] = {}
    for table in tables:
        names = (re.sub(r"@\d+$", "@k", column) for column in table.columns)
        measures |= {name: MEASURES[name] for name in names if name in MEASURES}
        labels = table["model"].unique(maintain_order=True) if "model" in table else ()
        baselines |= {label: f"A baseline. {BASELINES[label]}" for label in labels if label in BASELINES}
    return measures | baselines
