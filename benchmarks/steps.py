"""The next step of a process and its time, beside a Markov chain, a median by activity and LightGBM.

python -m benchmarks --data DIR steps [part=step|time] [name=helpdesk] [split=valid] [references=false]
"""

import time
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import foretell as ft

LOGS = ("helpdesk", "bpi_12_w")
LAST = ("last", "second_last", "third_last")
TREE_FEATURES = (*LAST, "position", "last_gap", "age", "hour", "weekday")


class Log(NamedTuple):
    """Events on either side of the cut. A step is a row with what was known at its predecessor, and its outcome."""

    early: pl.DataFrame
    late: pl.DataFrame
    training_steps: pl.DataFrame
    test_steps: pl.DataFrame

    @property
    def queries(self) -> pl.DataFrame:
        return self.test_steps.select("subject", pl.col("time") + timedelta(seconds=1))


def days(duration: pl.Expr) -> pl.Expr:
    return duration.dt.total_seconds() / 86_400


def split_log(data: Path, name: str, split: str = "test") -> Log:
    """The first 80% of events by time, and the rest. The split "valid" does the same within the first 80%."""
    events = pl.read_parquet(data / "processes" / name / "events.parquet").sort("time", maintain_order=True)
    if split == "valid":
        events = events.filter(pl.col("time") < events["time"][int(0.8 * events.height)])
    cut, moment = events["time"][int(0.8 * events.height)], pl.col("time")
    activity = pl.col("object").rank("dense").cast(pl.Int32)
    steps = events.with_columns(code=activity).with_columns(
        *(pl.col("code").shift(back, fill_value=0).over("subject").alias(name) for back, name in enumerate(LAST)),
        position=pl.int_range(pl.len()).over("subject"),
        last_gap=days(moment.diff().over("subject")),
        age=days(moment - moment.first().over("subject")),
        hour=moment.dt.hour(),
        weekday=moment.dt.weekday(),
        next_step=pl.col("object").shift(-1).over("subject"),
        next_time=moment.shift(-1).over("subject"),
    )
    steps = steps.filter(pl.col("next_time") > moment).with_columns(wait=days(pl.col("next_time") - moment))
    early, late = events.filter(moment < cut), events.filter(moment >= cut)
    return Log(early, late, steps.filter(pl.col("next_time") < cut), steps.filter(moment >= cut))


def fitted(log: Log, tasks: list[str], seed: int) -> tuple[ft.Forecaster, float]:
    """The model with all events, and the CPU seconds of its fit."""
    began = time.process_time()
    model = ft.fit(ft.read(log.early, bipartite=True), tasks=tasks, seed=seed)
    spent = time.process_time() - began
    return model.update(log.late), spent


def by_context(log: Log, outcome: pl.Expr, order: int) -> pl.Series:
    """For each test step, the outcome among training steps with the same last activities, or with fewer of them."""
    found = pl.repeat(log.training_steps.select(outcome).item(), log.test_steps.height, eager=True)
    for length in range(1, order + 1):
        table = log.training_steps.group_by(LAST[:length]).agg(outcome.alias("outcome"))
        found = log.test_steps.join(table, LAST[:length], "left", maintain_order="left")["outcome"].fill_null(found)
    return found


def trees(log: Log, outcome: str) -> np.ndarray:
    import lightgbm

    known, asked = (steps.select(TREE_FEATURES).to_numpy() for steps in (log.training_steps, log.test_steps))
    truth = log.training_steps[outcome].to_numpy()
    options = {"verbose": -1, "num_threads": 1, "learning_rate": 0.05, "objective": "l1"}
    if outcome == "next_step":
        names, truth = np.unique(truth, return_inverse=True)
        options |= {"objective": "multiclass", "num_class": len(names)}
    found = lightgbm.train(options, lightgbm.Dataset(known, truth, categorical_feature=[0, 1, 2]), 200).predict(asked)
    return names[found.argmax(axis=1)] if outcome == "next_step" else found


def next_step(
    data: Path, name: str, split: str = "test", references: bool = True, seed: int = 0, verbs: str = "predict,next_set"
) -> dict[str, object]:
    """The share of next steps that each method names."""
    log = split_log(data, name, split)
    model, spent = fitted(log, verbs.split(","), seed)
    answers = {}
    if references:
        answers["Markov, 2nd order"] = by_context(log, pl.col("next_step").mode().min(), 2)
        answers["trees"] = pl.Series(trees(log, "next_step").tolist())
    for verb in verbs.split(","):
        options = {"next": True} if verb == "predict" else {}
        answers[verb] = getattr(model, verb)(log.queries, k=1, **options)["object"]
    accuracy = {method: (answer == log.test_steps["next_step"]).mean() for method, answer in answers.items()}
    return {"data": name, "steps": log.test_steps.height, **accuracy, "fit, CPU s": spent}


def time_error(data: Path, name: str, split: str = "test", references: bool = True, seed: int = 0) -> dict[str, object]:
    """The mean absolute error, in days, of the time of the next step."""
    log = split_log(data, name, split)
    model, spent = fitted(log, ["when"], seed)
    usual = by_context(log, pl.col("wait").median(), 1)
    median = model.when(log.queries, within="1d")["median"]
    waits = {"median by activity": usual} | ({"trees": pl.Series(trees(log, "wait"))} if references else {})
    waits["when"] = log.test_steps.select(days(median - pl.col("time")).fill_null(usual)).to_series()
    errors = {method: (wait - log.test_steps["wait"]).abs().mean() for method, wait in waits.items()}
    return {"data": name, **errors, "null medians": median.is_null().mean(), "fit, CPU s": spent}


def run(
    data: Path,
    part: str | None = None,
    name: str | None = None,
    split: str = "test",
    references: bool = True,
    seed: int = 0,
) -> dict[str, pl.DataFrame]:
    """`part` is step or time, and `name` one of LOGS. By default, all of them."""
    parts = {"step": ("The next step: accuracy", next_step), "time": ("Its time: mean error in days", time_error)}
    return {
        title: pl.DataFrame([measure(data, each, split, references, seed) for each in ([name] if name else LOGS)])
        for key, (title, measure) in parts.items()
        if part in (None, key)
    }
