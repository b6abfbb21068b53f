"""Small data with planted patterns, and fitted models that tests share."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import foretell as ft

GROUPS, SIZE, DAYS = 4, 6, 60


def table(rows):
    return pl.DataFrame(rows, ["subject", "relation", "object", "time"][: len(rows[0])], orient="row")


def member(group, place):
    return f"g{group % GROUPS}m{place % SIZE}"


@cache
def events():
    """Members mostly call the next member of their group, and visit their namesake in the next group."""
    rng = np.random.default_rng(0)
    rows = []
    for day in range(DAYS):
        for group, place, kind, noise, stray in rng.integers(0, [GROUPS, SIZE, 3, 10, SIZE], (14, 5)).tolist():
            target = member(group, place + 1) if kind else member(group + 1, place)
            rows.append(
                (
                    member(group, place),
                    "calls" if kind else "visits",
                    target if noise else member(group, stray),
                    day,
                )
            )
    return table(rows)


@cache
def facts():
    """Quakes cause waves in their own region, and regions lie in countries."""
    rng = np.random.default_rng(0)
    rows = [(f"region{r}", "part of", f"country{r % 4}") for r in range(8)]
    for case, (region, size) in enumerate(rng.integers(0, [8, 3], (60, 2)).tolist()):
        quake, wave = f"quake{case}", f"wave{case}"
        rows += [
            (quake, "has effect", wave),
            (quake, "size", f"size{size}"),
            (wave, "height", f"height{size}"),
        ]
        for event, kind in ((quake, "earthquake"), (wave, "tsunami")):
            rows += [(event, "instance of", kind), (event, "region", f"region{region}")]
            rows += [(event, "country", f"country{region % 4}")]
    return table(rows)


@cache
def mixed():
    """The events, and 20 of the quakes: each causes its wave on a known day, and their other facts have no time."""
    case = pl.col("subject").str.extract(r"^(?:quake|wave)(\d+)").cast(pl.Int64)
    quakes = facts().filter(case.fill_null(0) < 20)
    return pl.concat([events(), quakes.with_columns(time=pl.when(pl.col("relation") == "has effect").then(3 * case))])


@cache
def sequences():
    """The events, with each day replaced by its place among the subject's own days."""
    return events().with_columns(pl.col("time").rank("dense").over("subject").cast(pl.Int64))


def copier(model):
    """A function that gives a new copy of `model` on each call, by way of its file."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        content = (Path(folder) / "model").read_bytes()

    def copy():
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "model").write_bytes(content)
            return ft.load(Path(folder) / "model")

    return copy


@cache
def _copier(model, data):
    return copier(ft.fit({"events": events, "facts": facts, "ports": lambda: ft.simulate(150)}[data](), model))


def fitted(model="evidence", data="events"):
    """A model that is fitted once for the whole run. Each call gives a copy, which the test may update."""
    return _copier(model, data)()
