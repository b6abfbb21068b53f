"""What the service adds to the Python calls, on icews18 over loopback. It needs a machine that is otherwise idle."""

import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

import foretell as ft
from benchmarks._serving import Client, Server, encoded, serving

RATE = 1000  # events a second


def run(
    data: Path, model: str | None = None, questions: int = 1000, seconds: float = 6, rounds: int = 3
) -> dict[str, pl.DataFrame]:
    """`model` is a file that was fitted on the train split. Without it, the default model is fitted first."""
    source = Path(data) / "events" / "icews18"
    later = pl.concat([ft.read(source / f"{split}.parquet").to_polars() for split in ("valid", "test")])
    with tempfile.TemporaryDirectory() as name:
        fitted = Path(model or Path(name) / "fitted")
        if model is None:
            ft.fit(source / "train.parquet", tasks=["predict"]).save(fitted)
        asked = later.sample(int(questions), seed=0).select("subject", "relation").to_dicts()
        asked = [query | {"unknown": "fallback"} for query in asked]

        def on_a_copy(measure: Callable[..., Any], *arguments: Any) -> Any:
            path = Path(tempfile.mkdtemp(dir=name)) / "model"
            shutil.copy(fitted, path)
            with serving(path, "--checkpoint-every", "10") as server, closing(Client(server)) as client:
                return measure(server, client, *arguments)

        cost, memory = on_a_copy(_idle, ft.load(fitted), asked, int(rounds))
        return {
            "One prediction, median ms": cost,
            "Predictions while events arrive, ms": on_a_copy(_loaded, asked, later, float(seconds)),
            "One batch of events, median ms": on_a_copy(_ingest, ft.load(fitted), later, Path(name) / "plain.sqlite"),
            "Memory under repeated questions": memory,
        }


def _timed(call: Callable[[], Any]) -> float:
    began = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - began)


def _idle(server: Server, client: Client, model: ft.Forecaster, asked: list[dict], rounds: int) -> list[pl.DataFrame]:
    ways = {
        "predict in Python": [partial(model.predict, **query) for query in asked],
        "health check": [partial(client.call, "health")] * len(asked),
        "predict by HTTP": [partial(client.call, "predict", encoded(**query)) for query in asked],
    }
    times: dict[str, list[float]] = {way: [] for way in ways}
    memory = []
    for done in range(1, rounds + 1):
        for way, calls in ways.items():
            times[way] += map(_timed, calls)
        megabytes = psutil.Process(server.process.pid).memory_info().rss / 2**20
        memory.append({"questions": done * len(asked), "resident MB": round(megabytes, 1)})
    medians = {way: np.median(values) for way, values in times.items()}
    python, health, served = medians.values()
    return [pl.DataFrame([medians | {"HTTP / (Python + health)": served / (python + health)}]), pl.DataFrame(memory)]


def _loaded(server: Server, client: Client, asked: list[dict], later: pl.DataFrame, seconds: float) -> pl.DataFrame:
    """The running score is on, and a checkpoint comes every 10 seconds."""
    calls = [partial(client.call, "predict", encoded(**query)) for query in asked]
    idle, rows = np.median([_timed(call) for call in calls]), []

    def post(bodies: list[bytes], gap: float) -> None:
        with closing(Client(server)) as poster:
            began = time.perf_counter()
            for place, body in enumerate(bodies):
                time.sleep(max(0, began + place * gap - time.perf_counter()))
                poster.call("events", body)

    count = int(RATE * seconds)
    for place, size in enumerate((1000, 100, 10, 1)):
        bodies = [encoded(events=part.to_dicts()) for part in later.slice(place * count, count).iter_slices(size)]
        poster = threading.Thread(target=post, args=(bodies, size / RATE))
        began, times = time.perf_counter(), []
        poster.start()
        while poster.is_alive():
            times.append(_timed(calls[len(times) % len(calls)]))
        median, p99, worst = np.percentile(times, [50, 99, 100])
        rate = round(count / (time.perf_counter() - began + size / RATE))
        row = {"batch": size, "events a second": rate, "idle median": idle, "p50": median, "p99": p99}
        rows.append(row | {"worst": worst, "p99 / idle median": p99 / idle})
    return pl.DataFrame(rows)


def _ingest(_: Server, client: Client, model: ft.Forecaster, later: pl.DataFrame, plain: Path) -> pl.DataFrame:
    """`update` gets a polars table, its fastest input. The insert is as durable as the service's."""
    model.predict(subject=later["subject"][0], relation=later["relation"][0], unknown="fallback")  # builds the index
    rows, start = [], 0
    with closing(sqlite3.connect(plain)) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE events (s, r, o, t)")

        def insert(values: list[tuple]) -> None:
            with database:
                database.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", values)

        for size, batches in ((100, 100), (1000, 30), (10_000, 5)):
            times = []
            for part in later.slice(start, size * batches).iter_slices(size):
                calls = (
                    partial(model.update, part),
                    partial(insert, part.cast({pl.Date: pl.String}).rows()),
                    partial(client.call, "events", encoded(events=part.to_dicts(), key=str(start := start + size))),
                )
                times.append([_timed(call) for call in calls])
            update, inserted, served = np.median(times, axis=0)
            row = {"batch": size, "update": update, "SQLite insert": inserted, "by HTTP": served}
            rows.append(row | {"HTTP / (update + insert)": served / (update + inserted)})
    return pl.DataFrame(rows)
