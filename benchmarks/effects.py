"""Accuracy and cost of `effects`."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import foretell as ft
from benchmarks._timing import peak_bytes

MODELS = ("evidence", "evcbr")
SETS = ("fb15k-237_2hop", "noaa_quake_tsunami", "wikicausal")


def run(data: Path, only: str = "", models: str = ",".join(MODELS), sample: int = 0) -> dict[str, pl.DataFrame]:
    """`only` is a data set, "hub" or "fit". `sample` scores that many connections in place of all."""
    tables = {}
    for name in SETS:
        if only in ("", name):
            tables |= _scores(data / "effects" / name, models.split(","), int(sample) or None)
    if only in ("", "hub"):
        tables["A hub with a million edges"] = _hub()
    if only in ("", "fit"):
        tables["The default's fit for effects"] = _fits(data)
    return tables | {"Peak memory of the whole run": pl.DataFrame({"megabytes": [peak_bytes() >> 20]})}


def _scores(folder: Path, models: list[str], sample: int | None) -> dict[str, pl.DataFrame]:
    source = folder / "triples.parquet" if (folder / "triples.parquet").exists() else folder
    ft.backtest(_warm_up(), models, task="effects")
    report = ft.backtest(source, models, task="effects", sample=sample)
    titles = ("Scores", "Causes with and without a known effect", "Reliability", "Cost")
    return {f"{folder.name}: {title}": report.tables[title] for title in titles}


def _warm_up() -> ft.Events:
    """A small graph, so that compiling the kernels is not timed."""
    return ft.read(Path(__file__).parents[1] / "examples/illustrative_events.csv")


def _cpu(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments, **keywords), time.process_time() - start


def _hub() -> pl.DataFrame:
    """Half a million cases, whose causes and effects all lie in one country."""
    each = pl.int_range(500_000, eager=True)
    cause, effect, kind = "c" + each.cast(pl.String), "e" + each.cast(pl.String), "k" + (each % 50).cast(pl.String)
    triples = [(cause, "has effect", effect), (cause, "country", "hub"), (effect, "country", "hub")]
    triples += [(cause, "instance of", kind), (effect, "instance of", "after " + kind)]
    graph = pl.concat(pl.DataFrame({"subject": s, "relation": r, "object": o}) for s, r, o in triples)
    rows = []
    for name in MODELS:
        ft.fit(_warm_up(), name, tasks=["effects"])
        model, fit = _cpu(ft.fit, graph, name, tasks=["effects"])
        first = _cpu(model.effects, {"country": "hub", "instance of": "k7"})[1]
        answer, later = _cpu(model.effects, {"country": "hub", "instance of": "k8"})
        of_hub = _cpu(model.effects, "hub")[1]
        right = answer.filter(relation="instance of")["object"][0] == "after k8"
        rows.append({"model": name, "fit": fit, "first": first, "later": later, "hub as cause": of_hub, "right": right})
    return pl.DataFrame(rows)


def _fits(data: Path) -> pl.DataFrame:
    ft.fit(_warm_up(), tasks=["effects"])
    graphs = {name: ft.read(data / "facts" / name / "train.parquet") for name in ("fb15k-237", "wn18rr")}
    costs = [
        (name, len(graph), _cpu(ft.fit, graph, tasks=["effects"])[1])
        for name, graph in (graphs | {"illustrative": _warm_up()}).items()
    ]
    return pl.DataFrame(costs, ["graph", "facts", "cpu_seconds"], orient="row")
