"""How far the default model's chances are from the true ones, on simulated worlds.

python -m benchmarks worlds [worlds=poisson,gaps] [draws=3] [seed=0] [task=when] [events=500] [worst=10]
"""

import time
from pathlib import Path

import numpy as np
import polars as pl

import foretell as ft
from foretell.data.worlds import WORLDS, World, draw

FADING = (2, 5, 15, 50, 150, 1e6)  # mean lives, in steps
SMALL = 2000  # events, up to which a log is fitted with several seeds
QUESTIONS = 100  # of who is next, for each side
SIDES = ("object", "subject")

EVEN_SAMPLE = pl.col("kind") != "likely"
DISTANCE, FADING_DISTANCE = ((pl.col(name) - pl.col("chance")).abs() for name in ("forecast", "fading"))


def run(
    data: Path,
    worlds: str = ",".join(WORLDS),
    draws: int = 3,
    seed: int = 0,
    task: str = "when",
    events: int = 20_000,
    fits: int = 0,
    resolution: str | None = None,
    worst: int = 0,
) -> dict[str, pl.DataFrame]:
    """`task` is "when", "predict" (an event at the time of asking) or "next" (the next one, whenever it comes).

    The draws have the seeds from `seed` on. Each is fitted `fits` times: by default once, or three times if it is
    small. `worst` adds a table of the draws, and each draw's worst queries.
    """
    ask, fitted = {"when": (ask_when, "when"), "predict": (ask_who, "predict"), "next": (ask_next, "predict")}[task]
    fits = fits or (3 if events <= SMALL else 1)
    found, details = [], {}
    for name in worlds.split(","):
        for number in range(seed, seed + draws):
            world, began = draw(name, number, events, resolution), time.process_time()
            if task != "when" and all(world.who(side, task == "next").is_empty() for side in SIDES):
                continue  # nothing is due
            answers = [ask(world, ft.fit(world.events, seed=fit, tasks=[fitted])) for fit in range(fits)]
            spread = np.ptp([answer["forecast"].to_numpy() for answer in answers], axis=0)
            table = with_fading_rate(world, answers[0].with_columns(spread=spread))
            marks = {"world": pl.lit(name), "draw": pl.lit(str(world)), "cpu": (time.process_time() - began) / fits}
            found.append(table.select("kind", "chance", "forecast", "fading", "spread", **marks))
            if worst:
                details[str(world)] = table.sort(DISTANCE, descending=True).head(worst)
    every = pl.concat(found)
    tables = {f"Distance from the true chances: {task}, {events:,} events": summary(every, "world", fits)}
    return tables | ({"Draws": summary(every, "draw", fits)} | details if worst else {})


def summary(answers: pl.DataFrame, by: str, fits: int) -> pl.DataFrame:
    """Distances leave out queries where truth and forecast are both under 1%, which would only dilute them."""

    def distances(name: str, prefix: str) -> dict[str, pl.Expr]:
        distance = (pl.col(name) - pl.col("chance")).abs().filter(matters)
        return {f"{prefix}mean": distance.mean(), f"{prefix}p95": distance.quantile(0.95), f"{prefix}sum": ratio(name)}

    def ratio(name: str, among: pl.Expr = EVEN_SAMPLE) -> pl.Expr:
        true = pl.col("chance").filter(among).sum()
        return pl.when(true >= 1).then(pl.col(name).filter(among).sum() / true)

    matters = pl.max_horizontal("chance", "forecast", "fading") >= 0.01
    columns = distances("forecast", "") | {"first-time sum": ratio("forecast", pl.col("kind") == "first-time")}
    columns |= distances("fading", "fading ")
    if fits > 1:
        columns["seed spread p95"] = pl.col("spread").filter(matters).quantile(0.95)
    return answers.group_by(by, maintain_order=True).agg(**columns, cpu=pl.col("cpu").mean())


def ask_when(world: World, model: ft.Forecaster) -> pl.DataFrame:
    queries, duration, answers = world.queries.drop("kind"), world.axis.duration, []
    for after, within in world.windows:
        forecast = model.when(queries, within=duration(within), after=duration(after), time=world.until)["probability"]
        answers.append(
            world.truth(after, within).drop("came").with_columns(after=after, within=within, forecast=forecast)
        )
    return pl.concat(answers)


def ask_who(world: World, model: ft.Forecaster, next: bool = False) -> pl.DataFrame:
    """Every known answer to some questions for an object, and some for a subject."""
    names, answers = world.series.columns, []
    seen = world.log.select(names).unique().with_columns(kind=pl.lit("repeat"))
    for side in SIDES:
        truth = world.who(side, next)
        asked = truth.drop(side, "chance").unique(maintain_order=True).head(QUESTIONS)
        if asked.is_empty():
            continue
        found = model.predict(asked, time=None if next else world.until, k=world.series[side].n_unique() + 50)
        table = truth.join(asked, asked.columns).join(
            found.select(*names, forecast="probability"), names, "full", coalesce=True
        )
        table = table.join(seen, names, "left").with_columns(pl.col("kind").fill_null("first-time"), side=pl.lit(side))
        answers.append(table.fill_null(0.0).sort(names))
    return pl.concat(answers)


def ask_next(world: World, model: ft.Forecaster) -> pl.DataFrame:
    return ask_who(world, model, next=True)


def with_fading_rate(world: World, answers: pl.DataFrame) -> pl.DataFrame:
    """Add the baseline, at whichever mean life comes closest to this draw's truth. That favours the baseline."""
    names, trials = world.series.columns, []
    for life in FADING:
        weight = ((pl.col("step") - world.now) / life).exp().sum() / (life * -np.expm1(-world.now / life))
        rates = world.log.group_by(names).agg(rate=weight)
        rates = pl.concat([rates, rates.group_by(names[:-1]).agg(pl.sum("rate"))], how="diagonal")
        rate = answers.join(rates, names, "left", nulls_equal=True, maintain_order="left")["rate"].fill_null(0)
        if "within" in answers:
            fading = 1 - (-rate * pl.col("within")).exp()
        else:
            given = (pl.when(pl.col("side") != name).then(name).alias(name) for name in names)
            fading = (pl.col("rate") / pl.col("rate").sum().over(*given)).fill_nan(0)
        trials.append(answers.with_columns(rate=rate).with_columns(fading=fading).drop("rate"))
    return min(trials, key=lambda trial: trial.select(FADING_DISTANCE.mean()).item())
