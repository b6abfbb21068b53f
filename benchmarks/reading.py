"""How fast a large CSV file becomes `Events`, beside a bare polars read of the same file."""

import tempfile
import time
from pathlib import Path

import polars as pl

import foretell as ft
from benchmarks._made_up import write
from benchmarks._timing import in_new_process, peak_bytes


def measure(reader: str, path: Path) -> dict[str, float]:
    read = ft.read if reader == "foretell" else pl.read_csv
    cpu, wall = time.process_time(), time.perf_counter()
    rows = len(read(path))
    return {"rows": rows, "cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall, "peak": peak_bytes()}


def run(data: Path, rows: int = 10_000_000, entities: int = 100_000) -> dict[str, pl.DataFrame]:
    found = []
    for times in ("dates", "instants", "seconds"):
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "events.csv"), rows, entities, times)
            size = path.stat().st_size
            bare, ours = in_new_process(measure, "polars", path), in_new_process(measure, "foretell", path)
        if ours["rows"] != rows:
            raise RuntimeError(f"Read {ours['rows']:,} rows of {rows:,}.")
        seconds = {"polars, s": bare["wall"], "read, s": ours["wall"], "ratio": ours["wall"] / bare["wall"]}
        ratios = {"ratio of CPU": ours["cpu"] / bare["cpu"], "memory / file": ours["peak"] / size}
        found.append({"times": times, "file, MB": size // 10**6, **seconds, **ratios})
    return {f"Reading {rows:,} rows": pl.DataFrame(found)}
