"""How time and memory grow with the number of events, on made-up data with hubs and a tenth as many entities."""

import tempfile
from pathlib import Path

import polars as pl

import foretell as ft
from benchmarks._made_up import write
from benchmarks._timing import in_new_process, peak_bytes, timed


def run(data: Path, sizes: str = "100000,1000000,10000000") -> dict[str, pl.DataFrame]:
    columns = {}
    with tempfile.TemporaryDirectory() as scratch:
        for size in map(int, str(sizes).split(",")):
            write(path := Path(scratch) / "events.csv", size, size // 10, "instants")
            found = in_new_process(measure, path)
            columns |= {"ms": list(found), f"{size:,} events": list(found.values())}
    return {"Growth": pl.DataFrame(columns)}


def measure(path: Path) -> dict[str, float]:
    ft.fit(ft.simulate(60)).outlook(within="7d")  # loads the kernels
    held = {}
    found = [timed("`read`", lambda _: held.update(events=ft.read(path)))]
    latest = held["events"].filter(pl.int_range(pl.len()) >= pl.len() - 2000).to_polars()
    peaks = {"peak MB, after `read`": peak_bytes() / 2**20}
    found.append(timed("`fit`, all questions", lambda _: held.update(model=ft.fit(held.pop("events")))))
    peaks["peak MB, after `fit`"] = peak_bytes() / 2**20
    asked, hub = latest.drop("time").rows(named=True), {"subject": "account 0", "relation": "action 0"}
    news = latest.with_columns(pl.col("time") + pl.duration(days=30))
    for work, call, repeats in (
        ("one `predict`", lambda i: held["model"].predict(**asked[i] | {"object": None}), 200),
        ("one `predict` for the largest hub", lambda _: held["model"].predict(**hub), 200),
        ("one `when`", lambda i: held["model"].when(**asked[i], within="7d"), 200),
        ("one `explain`", lambda i: held["model"].explain(**asked[i]), 50),
        ("one `next_set`", lambda i: held["model"].next_set(subject=asked[i]["subject"]), 50),
        ("`outlook`", lambda _: held["model"].outlook(within="7d"), 1),
        ("`update` with one event", lambda i: held["model"].update(news[i]), 200),
        ("`save`", lambda _: held.pop("model").save(path.with_suffix(".foretell")), 1),
        ("`load`, and the first `predict`", lambda _: ft.load(path.with_suffix(".foretell")).predict(**hub), 1),
    ):
        found.append(timed(work, call, repeats))
        if "update" in work:
            peaks["peak MB, after the questions and updates"] = peak_bytes() / 2**20
    return {row["work"]: row["ms"] for row in found} | peaks | {"peak MB, in all": peak_bytes() / 2**20}
