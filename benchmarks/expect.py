"""`expect` on real data, beside LightGBM, BG/NBD and StatsForecast, which the extra `peers` installs.

python -m benchmarks --data DIR expect [parts=groups,series,worlds,scale] [jobs=cdnow] [peers=false] [earlier=1]

`earlier` moves every cut back by so many times the length of the test period. Designs are chosen there.
"""

import copy
import time
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import foretell as ft
from benchmarks import _count_peers as peer
from benchmarks._timing import peak_bytes, timed
from foretell.data.worlds import WORLDS, Sales, draw
from foretell.metrics.counts import deviance_explained
from foretell.metrics.probabilities import brier_skill


class Job(NamedTuple):
    data: str
    by: tuple[str, ...]
    cuts: tuple[datetime, ...]
    days: int
    total: str | None = None
    customers: bool = False


def _cuts(first: str, count: int, days: int) -> tuple[datetime, ...]:
    return tuple(datetime.fromisoformat(first) + timedelta(days * step) for step in range(count))


_QUARTERS = datetime(1997, 10, 1), datetime(1998, 1, 1), datetime(1998, 4, 1)
JOBS = {
    "cdnow": Job("cdnow", ("subject",), _QUARTERS, 90, "amount", True),
    "customers": Job(
        "invoices", ("subject",), tuple(datetime(2011, month, 1) for month in (9, 10, 11)), 30, "amount", True
    ),
    "products": Job("lines", ("object",), _cuts("2011-09-05", 6, 14), 14, "quantity"),
    "actors": Job("icews14", ("subject",), _cuts("2014-12-01", 4, 7), 7),
    "pairs": Job("icews14", ("subject", "object"), _cuts("2014-12-01", 4, 7), 7),
}
_FITS: dict[tuple[str, datetime], ft.Forecaster] = {}
_WEEKS = 4  # that a single series is forecast for


@cache
def _table(data: Path, name: str) -> pl.DataFrame:
    if name == "cdnow":
        return pl.read_parquet(data / "customers/cdnow/events.parquet").drop("quantity")
    if name == "icews14":
        return pl.read_parquet(data / "events/icews14/*.parquet").sort("time")
    sold = pl.read_parquet(data / "raw/online_retail/onlineretail.parquet").drop_nulls("CustomerID")
    lines = sold.filter(pl.col("Quantity") > 0, pl.col("UnitPrice") > 0).select(
        subject=pl.col("CustomerID").cast(int).cast(str),
        object="StockCode",
        time="InvoiceDate",
        set="InvoiceNo",
        quantity="Quantity",
        amount=pl.col("Quantity") * pl.col("UnitPrice"),
    )
    if name == "lines":
        return lines.drop("amount")
    return (
        lines.group_by("subject", "set")
        .agg(pl.col("time").min(), pl.col("amount").sum())
        .sort("time", "set")
        .drop("set")
    )


def _events(table: pl.DataFrame) -> ft.Events:
    columns = [name for name in ("amount", "quantity") if name in table]
    options = {"set": "set", "bipartite": True} if "set" in table else {}
    return ft.read(table, subject="subject", time="time", columns=columns or None, **options)


def _days(time: pl.Expr | datetime) -> pl.Expr:
    return (time if isinstance(time, pl.Expr) else pl.lit(time)).cast(pl.Datetime("ms")).dt.epoch("ms") / 86_400_000


def groups(data: Path, name: str, peers: bool, earlier: int, tasks: str) -> list[dict[str, object]]:
    """At each cut, know only what came before, and forecast every group seen so far. The cuts are pooled."""
    job, found, seconds = JOBS[name], {}, {}
    table = _table(data, job.data).with_columns(
        day=_days(pl.col("time")), value=pl.col(job.total) if job.total else 1.0
    )
    back = earlier * (job.cuts[-1] - job.cuts[0] + timedelta(job.days) if job.data != "cdnow" else timedelta(job.days))
    cuts = [cut - back for cut in job.cuts][: 1 if earlier and job.data == "cdnow" else None]
    outcomes, model, since = [], None, -np.inf

    def note(label: str, began: float, forecast: object) -> None:
        seconds[label] = seconds.get(label, 0) + time.process_time() - began
        found.setdefault(label, []).append(pl.DataFrame(forecast))

    for cut in cuts:
        day = pl.select(_days(cut)).item()
        new, since = _events(table.filter(pl.col("day").is_between(since, day, "left"))), day
        until = cut.date() if table["time"].dtype == pl.Date else cut
        if model is None:
            if (job.data, cut) not in _FITS:
                _FITS[job.data, cut] = ft.fit(new, tasks=tasks.split(","), until=until)
            model = copy.deepcopy(_FITS[job.data, cut])
        else:
            model.update(new, until=until, overlap="add")
        question = {"within": f"{job.days}d", "by": job.by, "total": job.total}
        began = time.process_time()
        answer = model.expect(**question)
        note("expect", began, answer := answer.sort(job.by))
        again = timed("again", lambda _: model.expect(**question), 3)["cpu ms"]  # noqa: B023
        numbered = table.join(answer.select(job.by).with_row_index("group"), job.by)
        past = numbered.filter(pl.col("day") < day).select("group", "day", "value")
        assert answer.height == table.filter(pl.col("day") < day).n_unique(job.by)
        window = numbered.filter(pl.col("day").is_between(day, day + job.days, "left"))
        came = [np.bincount(window["group"], values, answer.height) for values in (None, window["value"])]
        outcomes.append(pl.DataFrame(came, ["count", "total"]))
        if peers:
            note("LightGBM", time.process_time(), peer.trees(past, day, job.days, job.total is not None))
        if peers and job.customers:
            note("BG/NBD", time.process_time(), peer.bg_nbd(past, day, job.days))

    came, rows = pl.concat(outcomes), []
    for label, forecasts in found.items():
        forecast = pl.concat(forecasts)
        row = {"job": name, "model": label}
        row["Brier skill"] = brier_skill(forecast["probability"].to_numpy(), came["count"].to_numpy() > 0)
        for measure in ("count", "total")[: 1 + bool(job.total)]:
            row[f"{measure} D²"] = deviance_explained(forecast[measure].to_numpy(), came[measure].to_numpy())
            row[f"{measure} ratio"] = forecast[measure].sum() / came[measure].sum()
            if label == "expect":
                row[f"{measure} below"] = (came[measure] < forecast[f"{measure}_low"]).mean()
                row[f"{measure} above"] = (came[measure] > forecast[f"{measure}_high"]).mean()
        rows.append(
            row | {"cpu s a cut": seconds[label] / len(cuts), "again, ms": again if label == "expect" else None}
        )
    return rows


def series(data: Path, peers: bool, earlier: int) -> pl.DataFrame:
    """The mean absolute error of weekly series, one to four weeks ahead, at six cuts four weeks apart.

    They are each data set's events and totals in all, and those of its eight largest groups before the first cut.
    """
    rows = []
    for name, side in (
        ("cdnow", None),
        ("invoices", "subject"),
        ("lines", "object"),
        ("icews14", "subject"),
        ("icews14", "relation"),
    ):
        table = _table(data, name)
        total = next((column for column in ("amount", "quantity") if column in table), None)
        monday = pl.col("time").cast(pl.Date).dt.truncate("1w")
        table = table.with_columns(week=monday, count=1.0, total=pl.col(total) if total else 0.0)
        weeks = pl.date_range(table["week"].min(), table["week"].max(), "1w", eager=True).alias("week")[1:-1]
        cuts = [len(weeks) - _WEEKS * step for step in (range(7, 10) if earlier else range(1, 7))]
        known = table.filter(pl.col("week") < weeks[min(cuts)])
        largest = known[side].value_counts().sort("count", side)[side].tail(8).to_list() if side else []
        filters = [{}] * (side != "relation") + [{side: each} for each in largest]
        model, errors = ft.fit(_events(table.drop("week", "count", "total")), tasks=["expect"]), {}
        for cut, chosen in ((cut, chosen) for cut in cuts for chosen in filters):
            own = table.filter(True, **chosen).group_by("week").agg(pl.col("count", "total").sum())
            own = weeks.to_frame().join(own, "week", "left", maintain_order="left").fill_null(0)
            began = time.process_time()
            answer = model.expect(within=f"{_WEEKS}w", every="1w", total=total, time=weeks[cut], **chosen)
            spent = {"expect": time.process_time() - began}
            for measure in ("count", "total")[: 1 + bool(total)]:
                past, came = np.split(own[measure].to_numpy()[: cut + _WEEKS], [cut])
                forecasts = {"expect": answer[measure].to_numpy(), "naive": peer.seasonal_naive(past, _WEEKS)}
                began = time.process_time()
                forecasts |= {"AutoETS": peer.auto_ets(past, _WEEKS)} if peers else {}
                spent["AutoETS"] = time.process_time() - began
                row = {label: np.abs(forecast - came).mean() for label, forecast in forecasts.items()}
                row["inside"] = np.mean(
                    (answer[f"{measure}_low"].to_numpy() <= came) & (came <= answer[f"{measure}_high"].to_numpy())
                )
                row |= {f"{label} cpu s": seconds for label, seconds in spent.items()}
                errors.setdefault(" ".join([name, *chosen.values(), measure]), []).append(row)
        rows += [{"series": label} | pl.DataFrame(each).mean().row(0, named=True) for label, each in errors.items()]
    best = pl.min_horizontal("naive", "AutoETS") if peers else pl.col("naive")
    return pl.DataFrame(rows).with_columns(wins=pl.col("expect") < best)


def worlds(events: int = 8000) -> pl.DataFrame:
    """Each subject in each simulated world, beside the truth: D² on what came, and the forecast over the true sum."""
    rows = []
    for name in WORLDS:
        sales = Sales(world := draw(name, 0, events))
        model, row = ft.fit(sales.events, tasks=["expect"]), {"world": name}
        for label, (after, within) in zip(("short", "long"), world.windows[1:3], strict=True):
            window = {"within": world.axis.duration(within), "total": "amount", "time": world.until}
            answer, truth = (
                model.expect(by="subject", **window).sort("subject"),
                sales.truth(["subject"], after, within),
            )
            came = truth["count_came"].to_numpy()
            row[f"{label} D²"] = deviance_explained(answer["count"].to_numpy(), came)
            row[f"{label} ideal"] = deviance_explained(truth["count"].to_numpy(), came)
            row[f"{label} Brier"] = brier_skill(answer["probability"].to_numpy(), came > 0)
        row |= {f"{measure} ratio": answer[measure].sum() / truth[measure].sum() for measure in ("count", "total")}
        row["whole ratio"] = model.expect(**window)["count"].item() / sales.truth([], after, within)["count"].item()
        row["totals below"] = (truth["total_came"] < answer["total_low"]).mean()
        rows.append(row | {"totals above": (truth["total_came"] > answer["total_high"]).mean()})
    return pl.DataFrame(rows)


def scale(sizes: tuple[int, ...] = (100_000, 1_000_000)) -> pl.DataFrame:
    """So many customers, with four orders each on average, over two years."""
    rows = []
    for size in sizes:
        rng = np.random.default_rng(0)
        subject = np.repeat(np.arange(size), 1 + rng.poisson(rng.gamma(0.5, 6, size)))
        days = pl.Series(19_000 + rng.integers(730, size=len(subject))).cast(pl.Date)
        table = pl.DataFrame({"subject": subject, "time": days, "amount": rng.lognormal(3, 1, len(subject))})
        model = ft.fit(_events(table), tasks=["expect"])
        for work in ("a new question", "the same again"):
            spent = timed(work, lambda _: model.expect(within="90d", by="subject", total="amount"))  # noqa: B023
            rows.append({"groups": size, "events": len(subject), **spent, "peak MB": peak_bytes() >> 20})
    return pl.DataFrame(rows)


def run(
    data: Path,
    parts: str = "groups,series,worlds,scale",
    jobs: str = ",".join(JOBS),
    peers: bool = True,
    earlier: int = 0,
    tasks: str = "when,expect",
) -> dict[str, pl.DataFrame]:
    """No other task bears on the answers. With `tasks=expect` the fit is instant, and no chance follows `when`'s."""
    small = _table(data, "lines").head(20_000)
    ft.fit(_events(small), tasks=["expect"]).expect(within="1d", by="object", total="quantity")  # loads the kernels
    tables = {}
    if "groups" in parts:
        rows = [row for name in jobs.split(",") for row in groups(data, name, peers, earlier, tasks)]
        tables["Groups"] = pl.DataFrame(rows)
    if "series" in parts:
        tables["Weekly series"] = series(data, peers, earlier)
    if "worlds" in parts:
        tables["Simulated worlds"] = worlds()
    if "scale" in parts:
        tables["Many groups"] = scale()
    return tables
