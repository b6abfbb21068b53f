"""Facts from text: precision and recall on FewRel's sentences, with and without TransH on the WD50K graph.

The entity pairs are split into two halves. For each half, every fact between its pairs is removed from the graph,
and its facts are then extracted: with the other half's labels, and by distant supervision. A quarter of the pairs
serve for choosing settings (`part=validation`), and the rest are the test.
"""

import time
from pathlib import Path

import numpy as np
import polars as pl

import foretell as ft
from foretell.extraction.extract import extract

NAMES = ["subject", "relation", "object"]
PAIR = pl.concat_str(pl.min_horizontal("subject", "object"), pl.max_horizontal("subject", "object"), separator=" ")
RESAMPLES = 1000
GRAPH_MODEL = ft.settings("transh", epochs=40)


def split(data: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sentences, each with its pair's `half` and `part`; and the graph."""
    folder = data / "text" / "fewrel_wd50k"
    sentences = pl.read_parquet(folder / "val_wiki.parquet").with_columns(pair=PAIR)
    number = sentences["pair"].rank("dense").to_numpy() - 1
    draw = pl.Series(np.random.default_rng(0).permutation(number.max() + 1)[number])
    part = pl.when(draw // 2 % 4 == 0).then(pl.lit("validation")).otherwise(pl.lit("test"))
    return sentences.with_columns(half=draw % 2, part=part), pl.read_parquet(folder / "kg_wd50k.parquet", columns=NAMES)


def run(data: Path, part: str = "test") -> dict[str, pl.DataFrame]:
    sentences, graph = split(data)
    found: dict[str, list[pl.DataFrame]] = {"labelled": [], "distant": []}
    costs = []
    for half in (0, 1):
        asked, other = sentences.filter(half=half), sentences.filter(half=1 - half)
        model = ft.fit(graph.filter(~PAIR.is_in(asked["pair"].implode())), GRAPH_MODEL, tasks=["check"])
        for mode, texts, labelled in (("labelled", asked, other), ("distant", sentences, None)):
            began = time.process_time()
            facts = extract(texts.drop("relation"), model, labelled=labelled, threshold=0)
            costs.append({"training": mode, "sentences": len(texts), "cpu_seconds": time.process_time() - began})
            found[mode].append(facts.filter(PAIR.is_in(asked["pair"].implode())))
    scored = sentences.filter(part=part)
    groups = {"both in graph": scored.filter("both_in_kg"), "all": scored}
    scores, gains = [], []
    for mode, halves in found.items():
        for group, truth in groups.items():
            rows, gain = measure(pl.concat(halves), truth)
            named = {"training": mode, "pairs": group}
            scores += [named | row for row in rows]
            gains.append(named | {"sentences": len(truth), "facts": truth.n_unique(NAMES)} | gain)
    return {
        "Precision and recall": pl.DataFrame(scores),
        "Gain from TransH": pl.DataFrame(gains),
        "Mostly other relations": pl.DataFrame([among_others(sentences, part, count) for count in (15, 100, 1500)]),
        "Cost": pl.DataFrame(costs),
    }


def among_others(sentences: pl.DataFrame, part: str, count: int) -> dict:
    """Learn every third relation from `count` sentences, and read text in which most pairs have none of those."""
    taught = pl.col("relation").is_in(sorted(sentences["relation"].unique())[::3])
    asked, examples = sentences.filter(half=0), sentences.filter(taught, half=1).sample(count, seed=0)
    truth = asked.filter(taught, part=part).select(*NAMES, true=True).unique()
    found = extract(asked.drop("relation"), labelled=examples)
    found = found.filter(PAIR.is_in(asked.filter(part=part)["pair"].implode())).join(truth, on=NAMES, how="left")
    right = found["true"].sum()
    scores = {"probability": found["probability"].mean(), "precision": right / len(found), "recall": right / len(truth)}
    return {"labelled": count, "found": len(found), **scores}


def measure(facts: pl.DataFrame, truth: pl.DataFrame) -> tuple[list[dict], dict]:
    """Scores of the text alone and with the graph, and the gain in average precision. Intervals resample pairs."""
    truth = truth.unique(NAMES).select(*NAMES, "pair", true=True)
    pairs = truth.group_by("pair").len().sort("pair").with_row_index("number")
    facts = facts.with_columns(pair=PAIR).join(pairs, on="pair").join(truth.drop("pair"), on=NAMES, how="left")
    rng = np.random.default_rng(0)
    weights = [np.ones(len(pairs)), *rng.multinomial(len(pairs), np.full(len(pairs), 1 / len(pairs)), RESAMPLES)]
    rows, areas = [], []
    for scorer, column in (("text", "text_probability"), ("text + transh", "probability")):
        ranked = facts.sort(column, *NAMES, descending=True)
        true, number = ranked["true"].fill_null(False).to_numpy(), ranked["number"].to_numpy()
        area = []
        for weight in weights:
            hits = weight[number] * true
            precision = np.cumsum(hits) / np.maximum(np.cumsum(weight[number]), 1)
            area.append(hits @ precision / (weight @ pairs["len"].to_numpy()))
        precision, recall = np.cumsum(true) / np.arange(1, len(true) + 1), np.cumsum(true) / len(truth)
        curve = {f"precision@{at}": precision[recall >= at][:1].sum() or None for at in (0.2, 0.4, 0.6, 0.8)}
        kept = true[ranked[column].to_numpy() >= 0.5]
        default = {"precision": kept.mean(), "recall": kept.sum() / len(truth)}
        rows.append({"scorer": scorer, **interval("average_precision", np.array(area)), **curve, **default})
        areas.append(np.array(area))
    return rows, interval("gain", areas[1] - areas[0])


def interval(name: str, values: np.ndarray) -> dict[str, float]:
    """The first value, and the middle 95% of the others."""
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}
