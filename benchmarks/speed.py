"""What each call of the default model costs, in Python and on the command line."""

import tempfile
from pathlib import Path

import polars as pl

import foretell as ft
from benchmarks._timing import process, timed

FIT_AND_SCORE = """
import sys, foretell as ft
from benchmarks.events import source
from pathlib import Path
ft.backtest(source(Path(sys.argv[1]), sys.argv[2]))
"""


def run(data: Path, name: str = "icews14") -> dict[str, pl.DataFrame]:
    folder = data / "events" / name
    asked = pl.read_parquet(folder / "test.parquet").row(0, named=True)
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory starts from its parent's, so the processes go first, while this one is small.
        path = Path(scratch) / "model.foretell"
        query = ("--subject", asked["subject"], "--relation", asked["relation"])
        processes = [
            process("`foretell demo`, compiling the kernels", "-m", "foretell", "demo", NUMBA_CACHE_DIR=scratch),
            process("`foretell demo` again", "-m", "foretell", "demo", NUMBA_CACHE_DIR=scratch),
            process(f"`foretell fit` on all of {name}", "-m", "foretell", "fit", folder, "-o", path),
            process(f"backtest of {name}, baselines included", "-c", FIT_AND_SCORE, data, name),
            process("backtest of uci, baselines included", "-c", FIT_AND_SCORE, data, "uci"),
        ]
        for work, *arguments in (
            ("`foretell --help`", "-m", "foretell", "--help"),
            ("importing polars, numba, typer and rich", "-c", "import polars, numba, typer, rich.table"),
            ("`foretell predict`", "-m", "foretell", "predict", path, *query),
        ):
            runs = sorted((process(work, *arguments) for _ in range(5)), key=lambda found: found["seconds"])
            processes.append(runs[2])
        return {"Whole processes": pl.DataFrame(processes), f"Calls on {name}": calls(folder, path)}


def calls(folder: Path, path: Path) -> pl.DataFrame:
    train, valid, test = (pl.read_parquet(folder / f"{part}.parquet") for part in ("train", "valid", "test"))
    ft.fit(ft.simulate(60)).outlook(within="7d")  # loads the kernels
    found = [timed('`fit(tasks=["predict"])`', lambda _: ft.fit(train, tasks=["predict"]))]
    found.append(timed("`fit`, all questions", lambda _: ft.fit(train).save(path)))
    found.append(
        timed(
            "`load`, and the first `predict`", lambda _: ft.load(path).predict(train.head(1).drop("object", "time")), 3
        )
    )
    model = ft.load(path)
    model.outlook(within="7d")
    found.append(timed("`update`, each event of a batch", lambda _: model.update(valid), each=valid.height))
    singles = [test[row] for row in range(500)]
    found.append(timed("`update` with one event", lambda i: model.update(singles[i]), len(singles)))
    queries = test.drop("time").sample(fraction=1, shuffle=True, seed=0)
    rows = [row | {"unknown": "fallback"} for row in queries.head(300).rows(named=True)]
    for work, call in {
        "one `predict`": lambda i: model.predict(**rows[i] | {"object": None}),
        "one `when`": lambda i: model.when(**rows[i], within="7d"),
        "one `explain`": lambda i: model.explain(**rows[i]),
        "one `next_set`": lambda i: model.next_set(subject=rows[i]["subject"], unknown="fallback"),
    }.items():
        found.append(timed(work, call, len(rows)))
    for work, call in {
        "`predict`, each query of a batch": lambda _: model.predict(queries.drop("object"), unknown="fallback"),
        "`when`, each query of a batch": lambda _: model.when(queries, within="7d", unknown="fallback"),
    }.items():
        found.append(timed(work, call, 3, queries.height))
    found.append(timed("`outlook` for 7 days", lambda _: model.outlook(within="7d"), 3))
    found.append(timed("`save`", lambda _: model.save(path), 3))
    return pl.DataFrame(found)
