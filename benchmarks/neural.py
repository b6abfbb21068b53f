"""GHNN and DGNN: accuracy, ablations, and the speed and memory of training.

python -m benchmarks --data DIR neural [parts=ghnn,when,new_links,rolling,speed] [datasets=uci] [variants=default]
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import foretell as ft
from benchmarks._timing import in_new_process, peak_bytes
from benchmarks.events import source

GHNN = {
    "default": {},
    "no history": {"steps": 0},
    "whole softmax": {"negatives": 10**6},
    "no time loss": {"time_weight": 0},
}
DGNN = {
    "default": {},
    **{
        f"no {unit}": {unit: False}
        for unit in ("propagation", "attention", "threshold", "decay", "interact", "update", "merge")
    },
    "binary loss": {"softmax": False, "negatives": 5},
    "random identities": {"identities": 0},
    "new links": {"repeats": 0},
    "new links; no propagation": {"repeats": 0, "propagation": False},
}
LISTED = {"new_links": "default,no propagation,new links", "rolling": "default"}
WEEKS = {"icews14": "7d", "icews500": 7 * 24}
SPEEDS = {
    "ghnn": ("ghnn", {}, ("icews14",)),
    "ghnn; whole softmax": ("ghnn", GHNN["whole softmax"], ("icews14",)),
    "dgnn": ("dgnn", {}, ("uci",)),
}


def run(
    data: Path,
    parts: str = "ghnn,when,new_links,rolling,speed",
    datasets: str = "",
    variants: str = "",
    epochs: int = 0,
    device: str = "auto",
) -> dict[str, pl.DataFrame]:
    """`variants=all` adds the ablations that the docs do not list. `epochs` shortens the training of both models."""
    common = {"device": device} | ({"epochs": int(epochs)} if epochs else {})
    tables: dict[str, list[pl.DataFrame]] = {}
    wanted = parts.split(",")

    def among(given: str, options: Any) -> list[str]:
        return [option for option in options if given in ("", "all") or option in given.split(",")]

    def note(title: str, name: str, table: pl.DataFrame) -> None:
        label = (
            pl.col("model")
            .str.replace(r", checkpoint=[^,)]*|checkpoint=[^,)]*(, )?", "")
            .str.replace("()", "", literal=True)
        )
        tables.setdefault(title, []).append(table.with_columns(label).insert_column(0, pl.lit(name).alias("data")))

    with TemporaryDirectory() as folder:

        def ghnn(name: str, variant: str) -> Any:
            """Through its checkpoint, one training serves both of GHNN's backtests. The larger set gets one epoch."""
            values = ({"epochs": 1} if name == "icews500" else {}) | common | GHNN[variant]
            return ft.settings("ghnn", checkpoint=f"{folder}/{name} {variant}", **values)

        for name in among(datasets, ["icews14"]) if "ghnn" in wanted else ():
            models = [ghnn(name, variant) for variant in among(variants or "default,no history", GHNN)]
            note("GHNN, rolling", name, ft.backtest(source(data, name), models).scores)
        for name in among(datasets, WEEKS) if "when" in wanted else ():
            models = [ghnn(name, "default"), "evidence"]
            report = ft.backtest(source(data, name), models, task="when", within=WEEKS[name])
            for title in ("Scores", "Time error", "Reliability"):
                note(f"When: {title.lower()}", name, report.tables[title])
    for part, task in (("new_links", "new_links"), ("rolling", "predict")):
        for name in among(datasets, ["uci", "dnc"]) if part in wanted else ():
            models = [
                ft.settings("dgnn", **common | DGNN[variant]) for variant in among(variants or LISTED[part], DGNN)
            ]
            note(f"DGNN, {part}", name, ft.backtest(source(data, name), models, task=task).scores)
    for label in among(variants or "ghnn,dgnn", SPEEDS) if "speed" in wanted else ():
        model, values, names = SPEEDS[label]
        for name in among(datasets, names):
            row = in_new_process(one_epoch, source(data, name), model, common | values)
            note("One epoch", name, pl.DataFrame([{"model": label, **row}]))
    return {title: pl.concat(frames) for title, frames in tables.items()}


def one_epoch(path: Any, model: str, values: dict[str, Any]) -> dict[str, float]:
    """A whole fit of one epoch, with its validation and calibration, after a small one has loaded all code."""
    events = ft.read(path / "train.parquet" if isinstance(path, Path) else path)
    settings = ft.settings(model, **values | {"epochs": 1})
    ft.fit(events.to_polars()[:: len(events) // 1000], settings, tasks=["predict"])
    wall, cpu = time.perf_counter(), time.process_time()
    ft.fit(events, settings, tasks=["predict"])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    trained = 0.9 * len(events)  # the rest is validation
    peak = peak_bytes() / 2**30
    return {"events": round(trained), "per_cpu_second": trained / cpu, "per_second": trained / wall, "peak_gb": peak}
