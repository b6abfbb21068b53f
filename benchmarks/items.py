"""The next item, the rest of a basket and first purchases, beside EASE and item-to-item cosines.

python -m benchmarks --data DIR items [part=ml-100k|beauty|basket|first] [split=valid] [references=false]
"""

import time
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

import foretell as ft

K = 10
CUTS = {"test": datetime(2011, 9, 9), "valid": datetime(2011, 7, 1)}
EASE_PENALTIES, EASE_FADES = (100, 300, 1000), (0.6, 0.8, 0.9)


def fitted(events: ft.Events, tasks: list[str], seed: int) -> tuple[ft.Forecaster, dict[str, float]]:
    began = time.process_time()
    model = ft.fit(events, tasks=tasks, seed=seed)
    return model, {"fit, CPU s": time.process_time() - began}


def scores(answer: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """Recall and NDCG over the subjects of `truth`. The answer has `subject`, `object` and `rank`."""
    ranks = truth.join(answer, ["subject", "object"], "left")
    ideal = (1 / (pl.int_range(pl.len()).head(K) + 2).log(2)).sum()
    each = ranks.group_by("subject").agg(
        recall=pl.col("rank").is_not_null().mean(), ndcg=(1 / (pl.col("rank") + 1).log(2)).sum() / ideal
    )
    return {f"{name}@{K}": each[name].mean() for name in ("recall", "ndcg")}


def matrix(rows: pl.Series, row_names: pl.Series, items: pl.Series, item_names: pl.Series, values: Any = 1.0) -> Any:
    """A sparse matrix over sorted names."""
    places = row_names.search_sorted(rows).to_numpy(), item_names.search_sorted(items).to_numpy()
    return sparse.csr_array((np.full(len(rows), values, np.float32), places), (len(row_names), len(item_names)))


def top(weights: np.ndarray, barred: Any, subjects: pl.Series, items: pl.Series) -> pl.DataFrame:
    best = np.argsort(-np.where(barred.toarray() > 0, -np.inf, weights), axis=1)[:, :K]
    row, rank = np.indices(best.shape).reshape(2, -1)
    return pl.DataFrame({"subject": subjects.gather(row), "object": items.gather(best.ravel()), "rank": rank + 1})


def leave_last(events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    last = pl.col("subject").is_last_distinct()
    return events.filter(~last), events.filter(last)


def single_items(data: Path, name: str, split: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """All but each subject's last row, and that row. The split "valid" drops the last row first."""
    events = pl.read_parquet(data / "items" / name / "events.parquet", columns=["subject", "object", "time"])
    events = events.sort("time", maintain_order=True)
    return leave_last(leave_last(events)[0] if split == "valid" else events)


def ease(known: pl.DataFrame, penalty: float, fade: float) -> pl.DataFrame:
    """EASE (Steck 2019), whose input fades with each later item of the subject."""
    subjects, items = known["subject"].unique().sort(), known["object"].unique().sort()
    ages = known.select(pl.int_range(pl.len()).reverse().over("subject")).to_series().to_numpy()
    had, recent = (matrix(known["subject"], subjects, known["object"], items, each) for each in (1.0, fade**ages))
    inverse = np.linalg.inv((had.T @ had).toarray() + np.float32(penalty) * np.eye(len(items), dtype=np.float32))
    return top(recent @ (inverse / -np.diag(inverse)), had, subjects, items)


def movielens(
    data: Path, split: str = "test", references: bool = True, seed: int = 0, verbs: str = "predict,next_set"
) -> list[dict[str, Any]]:
    known, truth = single_items(data, "ml-100k", split)
    model, cost = fitted(ft.read(known, bipartite=True), verbs.split(","), seed)
    rows = [
        {"method": verb} | scores(getattr(model, verb)(subject=truth["subject"], k=K), truth) | cost
        for verb in verbs.split(",")
    ]
    if references:
        earlier, later = leave_last(known)
        settings = product(EASE_PENALTIES, EASE_FADES)
        best = max(settings, key=lambda setting: scores(ease(earlier, *setting), later)[f"recall@{K}"])
        rows.append({"method": "EASE with fading input"} | scores(ease(known, *best), truth))
    return rows


def beauty(data: Path, split: str = "test", references: bool = True, seed: int = 0) -> list[dict[str, Any]]:
    known, truth = single_items(data, "beauty", split)
    events, rows = ft.read(known, bipartite=True, clock="subject"), []
    model, cost = fitted(events, ["next_set"], seed)
    rows.append({"method": "next_set"} | scores(model.next_set(k=K, new_only=True), truth) | cost)
    if references:
        answer = ft.fit(events, "transitions").next_set(k=K, new_only=True)
        rows.append({"method": "transitions"} | scores(answer, truth))
    return rows


def purchases(data: Path, split: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Online Retail's rows with a customer and a positive quantity and price, before the cut and from it on."""
    sales = pl.read_parquet(data / "raw/online_retail/onlineretail.parquet").drop_nulls("CustomerID")
    sales = sales.filter(pl.col("Quantity") > 0, pl.col("UnitPrice") > 0).select(
        subject=pl.col("CustomerID").cast(pl.Int64).cast(pl.String),
        object=pl.col("StockCode"),
        time=pl.col("InvoiceDate"),
        set=pl.col("InvoiceNo"),
    )
    if split == "valid":
        sales = sales.filter(pl.col("time") < CUTS["test"])
    sales, early = sales.sort("time", maintain_order=True), pl.col("time") < CUTS[split]
    return sales.filter(early), sales.filter(~early)


def rest_of_basket(data: Path, split: str = "test", references: bool = True, seed: int = 0) -> list[dict[str, Any]]:
    """Each known customer's first later invoice with four or more known items, of which a random half is given."""
    known, later = purchases(data, split)
    later = later.join(known, "subject", "semi").join(known, "object", "semi").sort("time", "set", "object")
    later = later.unique(["set", "object"], keep="first", maintain_order=True).filter(pl.len().over("set") >= 4)
    later = later.filter(pl.col("set") == pl.col("set").first().over("subject"))
    later = later[np.random.default_rng(0).permutation(later.height)]
    shown = pl.int_range(pl.len()).over("set") < pl.len().over("set") // 2
    given, truth = later.filter(shown), later.filter(~shown)
    baskets = given.group_by("subject").agg("object").sort("subject")

    model, cost = fitted(ft.read(known, set="set", bipartite=True), ["next_set"], seed)
    subjects, lists = baskets["subject"], baskets["object"].to_list()
    anonymous = model.next_set(containing=lists, k=K)
    answers = {
        "containing": model.next_set(subject=subjects, containing=lists, k=K),
        "containing, customer unknown": anonymous.with_columns(subject=subjects.gather(anonymous["query"])),
        "exclude": model.next_set(subject=subjects, exclude=lists, k=K),
    }
    rows = [{"method": method} | scores(answer, truth) | cost for method, answer in answers.items()]
    if references:
        items = known["object"].unique().sort()
        held = matrix(known["set"], known["set"].unique().sort(), known["object"], items).sign()
        both, asked = (held.T @ held).toarray(), matrix(given["subject"], subjects, given["object"], items)
        answer = top(asked @ (both**2 / np.outer(both.diagonal(), both.diagonal())), asked, subjects, items)
        rows.append({"method": "squared cosine"} | scores(answer, truth))
    return rows


def first_purchases(
    data: Path, split: str = "test", seed: int = 0, products: int = 120, share: float = 1.0
) -> dict[str, float]:
    """All customers and some random products, over 30 days. For a quick look, `when` gets a `share` of the pairs."""
    known, later = purchases(data, split)
    model, cost = fitted(ft.read(known, set="set", bipartite=True), ["when"], seed)
    chosen = np.random.default_rng(0).choice(known["object"].unique().sort().to_numpy(), products, replace=False)
    ends = ["subject", "object"]
    pairs = known.select("subject").unique().join(pl.DataFrame({"object": chosen.tolist()}), how="cross")
    pairs = pairs.join(known, ends, "anti").sort(ends)
    came = pairs.join(later.filter(pl.col("time") < CUTS[split] + timedelta(30)), ends, "semi").height
    chances = model.when(pairs.sample(fraction=share, seed=0), within="30d", time=CUTS[split])["probability"]
    forecast = chances.mean() * pairs.height
    return {"pairs": pairs.height, "forecast": forecast, "observed": came, "ratio": forecast / came} | cost


def run(
    data: Path, part: str | None = None, split: str = "test", references: bool = True, seed: int = 0
) -> dict[str, pl.DataFrame]:
    """`part` is ml-100k, beauty, basket or first. By default, all of them."""
    parts = {
        "ml-100k": ("MovieLens 100K: the next film", lambda: movielens(data, split, references, seed)),
        "beauty": ("Amazon Beauty: the next product", lambda: beauty(data, split, references, seed)),
        "basket": ("Online Retail: the rest of a basket", lambda: rest_of_basket(data, split, references, seed)),
        "first": ("Online Retail: first purchases", lambda: [first_purchases(data, split, seed)]),
    }
    return {title: pl.DataFrame(measure()) for key, (title, measure) in parts.items() if part in (None, key)}
