"""Made-up data with hubs, to which nothing was tuned."""

from pathlib import Path

import numpy as np
import polars as pl

YEAR = 365 * 86_400
START = 1_700_000_000


def write(path: Path, rows: int, entities: int, times: str) -> None:
    """Events over one year, in which a few entities are far busier than the rest.

    `times` is "dates", "instants" or "seconds"; or "none" for facts, one of whose relations is causal.
    """
    random = np.random.default_rng(0)
    step = 1_000_000
    with path.open("wb") as file:
        for first in range(0, rows, step):
            count = min(step, rows - first)
            numbers = pl.DataFrame(
                {
                    "subject": (entities * random.random(count) ** 3).astype(np.int64),
                    "relation": random.integers(0, 50, count),
                    "object": (entities * random.random(count) ** 3).astype(np.int64),
                    "time": START + np.arange(first, first + count) * YEAR // rows,
                }
            )
            instant = pl.from_epoch("time")
            named = numbers.with_columns(
                subject=pl.format("account {}", "subject"),
                relation=pl.format("action {}", "relation"),
                object=pl.format("account {}", "object"),
                time={"dates": instant.dt.date(), "instants": instant, "seconds": pl.col("time")}.get(times),
            )
            if times == "none":
                named = named.drop("time").with_columns(pl.col("relation").replace("action 1", "has effect"))
            named.write_csv(file, include_header=not first, datetime_format="%Y-%m-%d %H:%M:%S")
