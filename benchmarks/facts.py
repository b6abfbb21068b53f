"""The default model on facts, with default settings. Narrow it with `sets=wn18rr,codex-s`."""

from pathlib import Path

import polars as pl

import foretell as ft
from benchmarks._timing import in_new_process, peak_bytes

TASKS = {"fb15k-237": "facts", "wn18rr": "facts", "codex-s": "check", "wn11": "check", "fb13": "check"}
TITLES = {"facts": "Completion", "check": "Checking"}


def run(data: Path, sets: str = ",".join(TASKS)) -> dict[str, pl.DataFrame]:
    tables: dict[str, list[dict]] = {}
    for name in sets.split(","):
        tables.setdefault(TITLES[TASKS[name]], []).append(in_new_process(measure, data, name))
    return {title: pl.DataFrame(rows) for title, rows in tables.items()}


def measure(data: Path, name: str) -> dict:
    report = ft.backtest(data / "facts" / name, task=TASKS[name])
    scores = report.scores.drop("model", "^hits.*_(low|high)$").row(0, named=True)
    fit, test = report.tables["Cost"]["cpu_seconds"][:2]
    return {"data": name, **scores, "fit": fit, "test": test, "peak_mb": peak_bytes() >> 20}
