"""Node classes on the three labelled streams, beside label propagation and the majority class.

python -m benchmarks --data DIR classes [models=evidence,dgnn] [datasets=dblp] [known=0.2,0.6]
"""

from pathlib import Path

import polars as pl

import foretell as ft
from benchmarks.events import worst_band

UNDIRECTED = {"highschool2013": True, "dblp": True, "patent": False}


def run(
    data: Path,
    models: str = "evidence,dgnn",
    datasets: str = ",".join(UNDIRECTED),
    known: str = "0.2,0.4,0.6,0.8",
) -> dict[str, pl.DataFrame]:
    """`dgnn` replays all events for each question, so it gets one epoch and one split, and is spared dblp."""
    tables = {}
    for name in datasets.split(","):
        folder = data / "streams" / name
        events = ft.read(folder / "events.parquet", undirected=UNDIRECTED[name])
        options = {"task": "classify", "labels": folder / "labels.parquet"}
        options["known"] = [float(share) for share in str(known).split(",")]
        for model in models.split(","):
            if model != "dgnn":
                report = ft.backtest(events, model, **options)
            elif name != "dblp":
                report = ft.backtest(events, ft.settings(model, epochs=1), repeats=1, **options)
            else:
                continue
            tables[f"{name}, {model}"] = report.scores.with_columns(worst_band=pl.lit(worst_band(report), float))
    return tables
