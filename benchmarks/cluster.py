"""How much faster a large batch is on two one-core Ray nodes than on one. Both run on this machine."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import polars as pl

import foretell as ft
from benchmarks._made_up import write


@contextmanager
def head_node() -> Iterator:
    """A real cluster of one one-core node at 127.0.0.1, to which `add_node()` adds more like it."""
    from ray.cluster_utils import Cluster

    from foretell.distributed.ray_internals import private_nodes

    logging.getLogger("ray").setLevel(logging.ERROR)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as logs,
        patch.dict("os.environ", RAY_TMPDIR=logs),
        private_nodes() as options,
    ):
        nodes = Cluster(initialize_head=True, head_node_args=options)
        try:
            yield nodes
        finally:
            nodes.shutdown()


def run(data: Path, events: int = 200_000, queries: int = 50_000, repeats: int = 3) -> dict[str, pl.DataFrame]:
    if not find_spec("ray"):
        return {"Batch `predict` on a cluster": pl.DataFrame({"skipped": ["Ray is not installed"]})}
    with tempfile.TemporaryDirectory() as scratch:
        write(path := Path(scratch) / "events.csv", events, events // 10, "instants")
        history = ft.read(path)
    model = ft.fit(history, tasks=["predict"])
    batch = history.to_polars().select("subject", "relation").sample(queries, with_replacement=True, seed=0)
    expected, rows = model.predict(batch), []

    def measure(where: str) -> None:
        seconds = []
        for _ in range(1 + repeats):
            began = time.perf_counter()
            answer = model.predict(batch)
            seconds.append(time.perf_counter() - began)
        rows.append((where, seconds[0], min(seconds[1:]), answer.equals(expected)))

    with head_node() as nodes, ft.cluster(nodes.address):
        measure("one one-core worker")
        nodes.add_node(resources={"TPU": 0})
        measure("two one-core workers")
    measure("no cluster, all cores")
    table = pl.DataFrame(rows, ["where", "first call, s", "later calls, s", "equal answers"], orient="row")
    later = pl.col("later calls, s")
    table = table.with_columns(
        (queries / later).cast(int).alias("queries a second"), (later.first() / later).alias("speed-up")
    )
    return {f"`predict` for {queries:,} queries on {events:,} events": table}
