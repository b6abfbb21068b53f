"""How time and memory grow with the rows, on made-up data with hubs and a tenth as many entities."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import foretell as ft
from benchmarks._made_up import write
from benchmarks._timing import in_new_process, peak_bytes, timed
from benchmarks.interfaces import question

METHODS = {
    "events": {"predict": 200, "when": 200, "explain": 50, "next_set": 50, "outlook": 3},
    "facts": {"predict": 200, "check": 200, "explain": 50, "effects": 60},
}
"""Each with its number of calls."""
HUB = {"subject": "account 0", "relation": "action 0"}


def run(data: Path, sizes: str = "100000,1000000,10000000", kinds: str = "events,facts") -> dict[str, pl.DataFrame]:
    tables = {}
    for kind in kinds.split(","):
        columns = {}
        with tempfile.TemporaryDirectory() as scratch:
            for size in map(int, str(sizes).split(",")):
                write(path := Path(scratch) / "rows.csv", size, size // 10, "instants" if kind == "events" else "none")
                found = in_new_process(measure, path, kind) | in_new_process(reopen, path.with_suffix(".foretell"))
                columns |= {"ms": list(found), f"{size:,} {kind}": list(found.values())}
        tables[f"Growth of {kind}"] = pl.DataFrame(columns)
    return tables


def load_kernels(timed: bool) -> None:
    events = ft.simulate(60).to_polars()
    model = ft.fit(events if timed else events.drop("time"))
    model.update(model.events.to_polars().head(1)).predict(subject="Riga", relation="ships to")


def measure(path: Path, kind: str) -> dict[str, float]:
    load_kernels(kind == "events")
    held: dict[str, Any] = {}
    found = {}

    def note(work: str, call: Callable[[int], object], repeats: int = 1) -> None:
        found[work] = timed(work, call, repeats)["ms"]

    note("`read`", lambda _: held.update(events=ft.read(path)))
    latest = held["events"].filter(pl.int_range(pl.len()) >= pl.len() - 2000).to_polars()
    note("`fit`, all questions", lambda _: held.update(model=ft.fit(held.pop("events"))))
    model, asked = held.pop("model"), latest.rows(named=True)
    news = latest.with_columns(pl.col("object").reverse())
    news = news.with_columns(pl.col("time") + pl.duration(days=30)) if kind == "events" else news

    def ask(method: str, number: int) -> None:
        getattr(model, method)(**question(method, asked[number], None))

    for method, repeats in METHODS[kind].items():
        note(f"One `{method}`", lambda i, method=method: ask(method, i), repeats)
    note("One `predict` for the largest hub", lambda _: model.predict(**HUB), 200)
    note("`update` with one row", lambda i: model.update(news[i]), 200)
    note("The same, and a `predict`", lambda i: (model.update(news[200 + i]), ask("predict", i)), 200)
    if kind == "facts":
        note("The same, and `effects`", lambda i: (model.update(news[400 + i]), ask("effects", i)), 3)
    note("`save`", lambda _: model.save(path.with_suffix(".foretell")))
    return found | {"Peak memory, MB": peak_bytes() / 2**20}


def reopen(path: Path) -> dict[str, float]:
    """The second time, when the code is loaded."""
    work = "`load`, and the first `predict`"
    return {work: min(timed(work, lambda _: ft.load(path).predict(**HUB))["ms"] for _ in range(2))}
