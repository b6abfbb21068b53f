"""TransH: accuracy on the standard graphs, and speed and memory beside PyKEEN and TorchKGE.

Narrow it with `parts=completion,checking,doubtful,speed` and `sets=wn18,fb13`. The speed part
leaves out a peer that is not installed.
"""

import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

import foretell as ft
from benchmarks._timing import in_new_process, peak_bytes

VARIANTS = {
    "TransH, bern": {},
    "TransH, unif": {"sampling": "unif"},
    "TransE, bern": {"projection": False},
    "TransE, unif": {"projection": False, "sampling": "unif"},
}
COMPLETION = ("wn18", "fb15k-237", "wn18rr", "fb15k")
CHECKING = ("wn11", "fb13", "codex-s", "fb15k")
COMPARED = ("wn18", "fb15k-237", "wn11")
"""Where every variant is run, and not just the default."""
TUNED = {"wn11": {"TransH, tuned": {"negatives": 4, "pull": 0.5, "margin": 1.0}}}
"""Chosen on the validation split."""

SIZE = 100
BATCHES = (2048, 16384)  # a peer's training speed is the best of these
RANKED_AT_ONCE = (1, 8)  # and its ranking speed the best of these


def run(
    data: Path, parts: str = "completion,checking,doubtful,speed", sets: str | None = None
) -> dict[str, pl.DataFrame]:
    def chosen(names: tuple[str, ...]) -> list[Path]:
        return [data / "facts" / name for name in names if sets is None or name in sets.split(",")]

    jobs = {
        "completion": lambda: backtests(chosen(COMPLETION), "facts"),
        "checking": lambda: backtests(chosen(CHECKING), "check"),
        "doubtful": lambda: {"Planted errors": pl.DataFrame([planted(data / "facts" / "codex-s")])},
        "speed": lambda: {"Speed": speed(data / "facts" / "fb15k-237")},
    }
    return {title: table for part in parts.split(",") for title, table in jobs[part]().items()}


def backtests(folders: list[Path], task: str) -> dict[str, pl.DataFrame]:
    wanted = ("Scores", "Raw scores", "By relation category", "Cost")
    tables: dict[str, list[pl.DataFrame]] = {}
    for folder in folders:
        variants = dict(list(VARIANTS.items())[: None if folder.name in COMPARED else 1]) | TUNED.get(folder.name, {})
        report = ft.backtest(folder, [ft.settings("transh", **values) for values in variants.values()], task=task)
        labels = dict(zip(report.scores["model"], variants, strict=False))
        for title in filter(report.tables.__contains__, wanted):
            table = report.tables[title].with_columns(pl.col("model").replace(labels))
            tables.setdefault(f"{title}, {task}", []).append(table.select(pl.lit(folder.name).alias("data"), pl.all()))
    return {title: pl.concat(each) for title, each in tables.items()}


def planted(folder: Path, share: float = 0.01) -> dict:
    """Add facts whose object is that of another fact of the relation, and see how many `doubtful` finds."""
    names = ["subject", "relation", "object"]
    graph = pl.read_parquet(folder / "train.parquet")
    true = pl.concat(
        [pl.read_parquet(folder / f"{part}.parquet", columns=names) for part in ("train", "valid", "test")]
    )
    swapped = graph.with_columns(pl.col("object").shuffle(0).over("relation"))
    wrong = swapped.join(true, on=names, how="anti").unique().sort(names).sample(int(share * len(graph)), seed=0)
    doubts = ft.fit(pl.concat([graph, wrong]), "transh", tasks=["check"]).doubtful(10 * len(wrong))
    hits = doubts.join(wrong, on=names)["rank"].to_numpy()
    shares = {"precision@100": np.sum(hits <= 100) / 100, "found_in_first_tenth": len(hits) / len(wrong)}
    return {"data": folder.name, "planted": len(wrong), **shares}


def speed(folder: Path) -> pl.DataFrame:
    """Each in a process of its own: training with one false fact for each true one, then filtered ranking."""
    rows = []
    for contender in (foretell, torchkge, pykeen):
        if find_spec(contender.__name__):
            rows.append(in_new_process(measured, contender, folder))
    ours = {name: value for name, value in rows[0].items() if name in ("facts_per_second", "queries_per_second")}
    ratios = {f"{name.split('_')[0]}_ratio": value / pl.col(name) for name, value in ours.items()}
    return pl.DataFrame(rows).with_columns(**ratios)


def measured(contender: Callable, folder: Path) -> dict:
    figures = contender(*(pl.read_parquet(folder / f"{part}.parquet") for part in ("train", "valid", "test")))
    return {"tool": contender.__name__, **figures, "peak_mb": peak_bytes() >> 20}


def rate(count: int, work: Callable, *arguments, **options) -> float:
    """Per CPU second."""
    began = time.process_time()
    work(*arguments, **options)
    return count / (time.process_time() - began)


def foretell(train: pl.DataFrame, valid: pl.DataFrame, test: pl.DataFrame) -> dict:
    from foretell.backtesting.facts import as_queries, rank_facts
    from foretell.models.transh.training import train as train_vectors

    model = ft.fit(train, ft.settings("transh", size=SIZE, epochs=1), validation=valid, tasks=["predict"])
    history = model.store.history
    held_out, asked = (as_queries(model.store.encode(ft.read(part)).rows) for part in (valid, test))
    true = as_queries(history.rows).joined(held_out).joined(asked)
    rank_facts(model, asked.take(slice(8)), true, "object")

    def training(**values) -> float:
        settings = ft.settings("transh", size=SIZE, epochs=20, **values)
        return rate(20 * len(train), train_vectors, history.rows, history.entities, history.relations, settings)

    def rank() -> None:
        for side in ("object", "subject"):
            rank_facts(model, asked, true, side)

    return {
        "facts_per_second": training(negatives=1, pull=0),
        "with_32_negatives": training(negatives=32),
        "queries_per_second": rate(2 * asked.size, rank),
    }


def torchkge(train: pl.DataFrame, valid: pl.DataFrame, test: pl.DataFrame) -> dict:
    import torch
    from torchkge import KnowledgeGraph, LinkPredictionEvaluator, MarginLoss, TransHModel
    from torchkge.sampling import BernoulliNegativeSampler
    from torchkge.utils import DataLoader

    table = pl.concat([train, test, valid]).rename({"subject": "from", "relation": "rel", "object": "to"})
    whole = KnowledgeGraph(table.to_pandas().astype(object))
    graph, asked, _ = whole.split_kg(sizes=(len(train), 64, len(table) - len(train) - 64))
    model, loss = TransHModel(SIZE, whole.n_ent, whole.n_rel), MarginLoss(1.0)
    optimizer, sampler = torch.optim.SGD(model.parameters(), 0.001), BernoulliNegativeSampler(graph)

    def epoch(size: int) -> None:
        for heads, tails, relations in DataLoader(graph, batch_size=size):
            optimizer.zero_grad()
            loss(*model(heads, tails, relations, *sampler.corrupt_batch(heads, tails, relations))).backward()
            optimizer.step()
        model.normalize_parameters()

    def rank(size: int) -> None:
        with torch.no_grad():
            LinkPredictionEvaluator(model, asked).evaluate(size, verbose=False)

    training = max(rate(len(train), epoch, size) for size in BATCHES)
    rank(1)  # the first call also stores every entity's projection on every plane, which is not counted
    ranking = max(rate(2 * len(asked), rank, size) for size in RANKED_AT_ONCE)
    return {"facts_per_second": training, "queries_per_second": ranking}


def pykeen(train: pl.DataFrame, valid: pl.DataFrame, test: pl.DataFrame) -> dict:
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import TransH
    from pykeen.training import SLCWATrainingLoop
    from pykeen.triples import TriplesFactory

    graph = TriplesFactory.from_labeled_triples(train.to_numpy())
    true = [graph.map_triples(part.to_numpy()) for part in (train, valid, test)]
    model = TransH(triples_factory=graph, embedding_dim=SIZE, random_seed=0)

    def epoch(size: int) -> None:
        loop = SLCWATrainingLoop(model=model, triples_factory=graph, optimizer="sgd", negative_sampler="bernoulli")
        loop.train(graph, num_epochs=1, batch_size=size, use_tqdm=False, pin_memory=False)

    def rank(size: int) -> None:
        RankBasedEvaluator().evaluate(model, true[2][:64], size, additional_filter_triples=true, use_tqdm=False)

    training = max(rate(len(train), epoch, size) for size in BATCHES)
    ranking = max(rate(2 * 64, rank, size) for size in RANKED_AT_ONCE)
    return {"facts_per_second": training, "queries_per_second": ranking}
