"""The default model on facts, with default settings. Narrow it with `sets=wn18rr,codex-s`."""

import time
from pathlib import Path

import numpy as np
import polars as pl

import foretell as ft
from benchmarks._timing import in_new_process, peak_bytes

TASKS = {"fb15k-237": "facts", "wn18rr": "facts", "codex-s": "check", "wn11": "check", "fb13": "check"}
NAMES = ["subject", "relation", "object"]
TITLES = {"facts": "Completion", "check": "Checking"}


def run(
    data: Path, sets: str = ",".join(TASKS), models: str = "evidence,transh", part: str = "test"
) -> dict[str, pl.DataFrame]:
    tables: dict[str, list[dict]] = {}
    for name in sets.split(","):
        tables.setdefault(TITLES[TASKS[name]], []).append(in_new_process(measure, data, name))
    if "codex-s" in sets:
        rows = (in_new_process(curate, data, model, part) for model in models.split(","))
        tables["CoDEx-S without validation"] = list(rows)
    return {title: pl.DataFrame(rows) for title, rows in tables.items()}


def measure(data: Path, name: str) -> dict:
    report = ft.backtest(data / "facts" / name, task=TASKS[name])
    scores = report.scores.drop("model", "^hits.*_(low|high)$").row(0, named=True)
    fit, test = report.tables["Cost"]["cpu_seconds"][:2]
    return {"data": name, **scores, "fit": fit, "test": test, "peak_mb": peak_bytes() >> 20}


def curate(data: Path, name: str, part: str) -> dict:
    """A plain fit on CoDEx-S: its accuracy, the share of each kind of wrong claim that passes, and its suggestions."""
    train, valid, test = (pl.read_parquet(data / "facts/codex-s" / f"{s}.parquet") for s in ("train", "valid", "test"))
    model, judged = ft.fit(train, name, tasks=["check"]), {"valid": valid, "test": test}[part]
    held = pl.concat([valid, test]).filter("label").select(NAMES)
    row = {"model": name, "accuracy": (model.check(judged)["plausible"] == judged["label"]).mean()}
    for kind, claims in wrong_claims(train, judged.filter("label").select(NAMES)).items():
        row[kind] = model.check(claims.join(pl.concat([train, held]), on=NAMES, how="anti"))["plausible"].mean()
    began = time.process_time()
    found = model.suggest(1000).join(held.with_columns(held=True), on=NAMES, how="left", maintain_order="left")
    hits = {f"held_out_in_{k}": found["held"][:k].sum() for k in (100, 1000)}
    return row | hits | {"suggest_seconds": time.process_time() - began}


def wrong_claims(graph: pl.DataFrame, true: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Made from true facts that the graph lacks, and from as many of its own."""
    facts, rng = pl.concat([true, graph.sample(len(true), seed=0)]), np.random.default_rng(0)

    def any_of(names: pl.Series) -> pl.Series:
        distinct = names.unique().sort()
        return distinct.gather(rng.integers(0, len(distinct), len(facts)))

    entities = pl.concat([graph["subject"], graph["object"]])
    strangers = facts.with_columns(subject=any_of(entities), object=any_of(entities))
    for end in ("subject", "object"):
        strangers = strangers.join(graph, on=["relation", end], how="anti")
    swapped = facts.with_columns(subject="object", object="subject").select(NAMES)
    return {
        "outside_domain_and_range": strangers,
        "wrong_relation": facts.with_columns(relation=any_of(graph["relation"])),
        "swapped": swapped,
        "loop": facts.with_columns(object="subject"),
    }
