"""The neural models' backtests, with default settings, trained on the CPU and on a GPU of the same machine."""

from pathlib import Path
from typing import Any

import polars as pl

import foretell as ft
from benchmarks.events import source
from benchmarks.sets import splits

JOBS = {"ghnn": ("icews14", "mrr"), "dgnn": ("uci", "mrr"), "dnntsp": ("tafeng", "recall")}


def run(data: Path, models: str = ",".join(JOBS), devices: str = "cpu,cuda") -> dict[str, pl.DataFrame]:
    import torch

    if not torch.cuda.is_available():
        return {"Training on a GPU": pl.DataFrame({"skipped": ["PyTorch finds no GPU"]})}
    rows = [backtest(data, model, device) for model in models.split(",") for device in devices.split(",")]
    return {f"{torch.cuda.get_device_name()}, beside {torch.get_num_threads()} CPU threads": pl.DataFrame(rows)}


def backtest(data: Path, model: str, device: str) -> dict[str, Any]:
    name, metric = JOBS[model]
    ft.fit(ft.simulate(60), ft.settings(model, device=device, epochs=1))  # loads all code
    settings = ft.settings(model, device=device)
    if model == "dnntsp":
        train, validation, test = splits(data, name)
        report = ft.backtest(train, settings, validation=validation, test=test, k=10)
    else:
        report = ft.backtest(source(data, name), settings)
    scores = {"metric": metric, "score": report.scores[metric][0], "fit, s": report.tables["Cost"]["seconds"][0]}
    return {"model": model, "data": name, "device": device, **scores}
