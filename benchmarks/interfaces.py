"""Every method of every model through Python, HTTP and the command line, on tiny and on large made-up data.

python -m benchmarks interfaces [models=evidence,transh] [sizes=500,200000]
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import foretell as ft
from benchmarks._made_up import write
from benchmarks._serving import Client, encoded, serving
from benchmarks._timing import process
from foretell.models.registry import MODELS, models_for

FITS = [(name, "events") for name in MODELS if name not in ("transh", "evcbr")]
FITS += [(name, "facts") for name in MODELS if name in models_for("check", "facts") + models_for("effects", "facts")]
ALIKE = ("frequency", "popularity", "transitions")  # they share the kernels of recency
ARGUMENTS = ("name", "text", "labels")  # on the command line; all others are flags
CALLS, BUDGET = 50, 0.5  # at most; seconds


def run(data: Path, models: str = ",".join(MODELS), sizes: str = "500,200000") -> dict[str, pl.DataFrame]:
    tables = {}
    for size in map(int, str(sizes).split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            fits = [(name, kind) for name, kind in FITS if name in models.split(",")]
            rows = [row for name, kind in fits for row in measure(name, kind, size, Path(scratch))]
        tables[f"Each method on {size:,} rows"] = pl.DataFrame(rows)
    firsts = [first_run(name, kind) for name, kind in FITS if name in models.split(",") and name not in ALIKE]
    return tables | {"`foretell fit` on 500 rows, in seconds": pl.DataFrame(firsts)}


def first_run(name: str, kind: str) -> dict[str, Any]:
    """With an empty cache of kernels, and then with a full one."""
    with tempfile.TemporaryDirectory() as folder:
        write(source := Path(folder) / "rows.csv", 500, 50, "instants" if kind == "events" else "none")
        words = ["fit", source, "--model", name, "--output", Path(folder) / "model"]
        first, later = (process("fit", "-m", "foretell", *words, NUMBA_CACHE_DIR=folder)["seconds"] for _ in range(2))
    return {"model": name, "data": kind, "first run": first, "later runs": later}


def brief(name: str) -> Any:
    """How long a model has trained does not change what a question costs."""
    return ft.settings(name, epochs=1) if hasattr(ft.settings(name), "epochs") else ft.settings(name)


def measure(name: str, kind: str, size: int, folder: Path) -> Iterator[dict[str, Any]]:
    write(source := folder / "rows.csv", size, size // 10, "instants" if kind == "events" else "none")
    events, path = ft.read(source), folder / f"{name}-{kind}.foretell"
    ft.fit(events, brief(name)).save(path)
    model, rows = ft.load(path), events.to_polars()
    asked = rows.sample(CALLS, seed=0).rows(named=True)
    nodes = rows["subject"].unique().sort().gather_every(5)
    labels = pl.DataFrame({"node": nodes, "label": nodes.str.slice(-1).cast(int) % 3})
    labels.write_csv(folder / "labels.csv")
    methods = [method for method in model.methods if name == "evidence" or method not in ("search", "history")]

    def options(method: str, number: int) -> dict[str, Any]:
        return question(method, asked[number], labels.to_dicts())

    with serving(path, "--read-only") as server, closing(Client(server)) as client:
        served = {m: median(partial(client.call, m, encoded(**options(m, i))) for i in range(CALLS)) for m in methods}
    for method in methods:
        ask = getattr(model, method)
        python = median(partial(ask, **options(method, i)) for i in range(CALLS))

        def after_news(number: int, ask: Callable[..., Any] = ask, method: str = method) -> Callable[[], Any]:
            model.update([asked[number] | {"object": f"new {method} {number}", "time": rows["time"].max()}])
            return partial(ask, **options(method, number))

        updated = median(map(after_news, range(CALLS)))
        words = [method.replace("_", "-"), path]
        for option, value in question(method, asked[0], folder / "labels.csv").items():
            words += [value] if option in ARGUMENTS else [f"--{option}", value]
        command = process(method, "-m", "foretell", *words, "--format", "json")["seconds"]
        times = {
            "Python, ms": python,
            "after an update, ms": updated,
            "HTTP, ms": served[method],
            "command, s": command,
        }
        yield {"model": name, "data": kind, "method": method, **times}


def question(method: str, row: dict[str, Any], labels: Any) -> dict[str, Any]:
    """The options that a method needs in order to ask about one row."""
    subject, relation = row["subject"], row["relation"]
    triple = {"subject": subject, "relation": relation, "object": row["object"]}
    return {
        "predict": {"subject": subject, "relation": relation},
        **dict.fromkeys(("when", "timeline"), triple | {"within": "7d"}),
        "outlook": {"within": "7d"},
        **dict.fromkeys(("explain", "check"), triple),
        "next_set": {"subject": subject},
        "doubtful": {"relation": relation},
        "effects": {"cause": subject},
        "explain_effects": {"cause": subject},
        "classify": {"labels": labels},
        "embeddings": {"of": "relations"},
        "nearest": {"name": subject},
        "history": {"name": subject},
        "search": {"text": subject[-4:]},
        "rules": {},
    }[method]


def median(calls: Iterator[Callable[[], Any]]) -> float:
    """In milliseconds, without the first call. Slow calls are made only twice."""
    times: list[float] = []
    for call in calls:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
        if sum(times[1:]) > BUDGET:
            break
    return 1000 * statistics.median(times[1:])
