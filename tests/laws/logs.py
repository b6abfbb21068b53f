"""Logs and fits that the tests of the laws share."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl

import foretell as ft
from foretell.data.worlds import WORLDS, draw

TOLERANCE = 0.05  # from a true chance
SMALL, AMPLE = 500, 8000
START = date(2021, 3, 1)


def fit(events, seed=0):
    return ft.fit(events, seed=seed, tasks=["when", "outlook"])


@cache
def fitted(name, events=SMALL):
    """A world and its model, which no test may change. Each world has another seed, for a mix of forms."""
    world = draw(name, 100 + WORLDS.index(name), events)
    return world, fit(world.events)


def chances(world, model, after, within, queries=None):
    queries = world.queries.drop("kind") if queries is None else queries
    duration = world.axis.duration
    return model.when(queries, after=duration(after), within=duration(within), time=world.until)["probability"]


def against_truth(world, model):
    """The world's queries in all its windows, with `chance` and `forecast`."""
    return pl.concat(
        world.truth(after, within).with_columns(within=within, forecast=chances(world, model, after, within))
        for after, within in world.windows
    )


def daily(subjects, objects, days):
    """A log from arrays of ids, and of days since START."""
    return pl.DataFrame({"subject": subjects, "object": objects, "time": days}).select(
        subject=pl.format("s{}", "subject"),
        object=pl.format("o{}", "object"),
        time=pl.lit(START) + pl.duration(days="time"),
    )


def poisson(rates, days, seed=0):
    """Subject i meets one of five objects at the daily rate `rates[i]`."""
    counts = np.random.default_rng(seed).poisson(np.asarray(rates)[:, None], (len(rates), days))
    subject, day = (np.repeat(index.ravel(), counts.ravel()) for index in np.indices(counts.shape))
    return daily(subject, subject % 5, day)


def pairs(log):
    return log.select("subject", "object").unique().sort("subject", "object")


def scheduled(times, subjects):
    """Each subject has an event at each of the times."""
    names = pl.DataFrame({"subject": [f"s{number}" for number in range(subjects)], "object": "shop"})
    return names.join(pl.DataFrame({"time": times}), how="cross")
