"""What each kind of evidence is worth: validation MRR when the head is trained and asked without it."""

from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

import foretell as ft
from benchmarks.events import source
from foretell.backtesting.plan import BacktestPlan
from foretell.data.reading import read_splits
from foretell.models.evidence.events import features, ranker

KINDS = ("nothing", "repeats", "pair", "rules", "rhythm", "paths", "steps", "popularity", "context")
TOKENS = {"rules": slice(features.PAIR_TOKENS), "popularity": slice(features.PAIR_TOKENS, None)}


def run(data: Path, sets: str = "icews14,uci") -> dict[str, pl.DataFrame]:
    table = {"left out": KINDS}
    for name in sets.split(","):
        train, valid, _ = BacktestPlan(*read_splits(source(data, name)), [], (0.7, 0.15), None, 0).by_time()
        table[name] = [without(kind, train, valid) for kind in KINDS]
    return {"Validation MRR without each kind of evidence": pl.DataFrame(table)}


def without(kind: str, train: ft.Events, valid: ft.Events) -> float:
    """Candidates are chosen as ever. The blend sums up every kind, so it is hidden from the head throughout."""
    real = ranker.candidate_batch

    def blinded(*arguments):
        batch = real(*arguments)
        batch.tokens[..., TOKENS.get(kind, slice(0))] = 0
        return batch

    hidden = np.isin(features.FEATURES.kinds, (kind, "blend"))
    transformed = features.FEATURES.transformed
    with (
        mock.patch.object(ranker, "candidate_batch", blinded),
        mock.patch.object(ranker, "_prior", lambda records: np.zeros(records.shape, np.float32)),
        mock.patch.object(features.FEATURES, "transformed", lambda records: np.where(hidden, 0, transformed(records))),
    ):
        return ft.backtest(train, test=valid).scores["mrr"][0]
