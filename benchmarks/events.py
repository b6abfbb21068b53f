"""Accuracy of the default model on events and streams, with default settings."""

from pathlib import Path

import polars as pl

import foretell as ft

EVENTS = "icews14,icews18,yago,wiki"
STREAMS = "wikipedia,uci,dnc,enron,bitcoin_otc"
LEAST_FORECASTS = 200  # in a band of the reliability table, for it to count


def source(data: Path, name: str) -> Path | pl.DataFrame:
    """A folder of given splits, or a stream without its relations, which the backtest splits by time."""
    if (data / "events" / name).is_dir():
        return data / "events" / name
    return pl.read_parquet(data / "streams" / name / "events.parquet").drop("relation", strict=False)


def worst_band(report: ft.Report) -> float:
    bands = report.tables["Reliability"].filter(pl.col("forecasts") >= LEAST_FORECASTS)
    return (bands["forecast"] - bands["observed"]).abs().max()


def run(data: Path, sets: str = f"{EVENTS},{STREAMS}", when: str = "icews14,icews500") -> dict[str, pl.DataFrame]:
    ranks, chances, errors = [], [], []
    for name in filter(None, sets.split(",")):
        report = ft.backtest(source(data, name))
        ours, *baselines = report.scores.rows(named=True)
        repeats, first_time = report.tables["Repeats and first-time events"]["mrr"].head(2)
        scores = {key: ours[key] for key in ("mrr", "mrr_low", "mrr_high", "hits@1", "hits@10")}
        scores |= {"repeats": repeats, "first-time": first_time} | {row["model"]: row["mrr"] for row in baselines}
        cost = report.tables["Cost"]["cpu_seconds"]
        ranks.append({"data": name, **scores, "worst band": worst_band(report), "fit": cost[0], "test": cost[1]})
    for name in filter(None, when.split(",")):
        # The times of icews500 are hours.
        report = ft.backtest(source(data, name), task="when", within=7 * 24 if name == "icews500" else "7d")
        band = pl.when(pl.col("model").is_in(report.tables["Reliability"]["model"].implode())).then(worst_band(report))
        chances.append(report.scores.select(pl.lit(name).alias("data"), pl.all(), worst_band=band))
        errors.append(report.tables["Time error"].select(pl.lit(name).alias("data"), pl.all()))
    tables = {"Who is next": pl.DataFrame(ranks)} if ranks else {}
    return tables | ({"When": pl.concat(chances), "Time error": pl.concat(errors)} if chances else {})
