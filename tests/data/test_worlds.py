"""The true chances of the simulated worlds, against what then happens in them."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from foretell.data.worlds import WORLDS, draw
from foretell.data.worlds.axis import RESOLUTIONS

LIMIT = 4.5  # standard errors
ONE_OBJECT_EACH = ("subscriptions", "churn")


@cache
def draws(name):
    return [draw(name, seed, 12_000) for seed in range(3)]


def errors_by_band(chance, happened):
    """For independent trials: how many standard errors each band of chances is off. Certainties must hold."""
    assert not happened[chance < 1e-9].any()
    assert happened[chance > 1 - 1e-9].all()
    band = np.digitize(chance, [0.02, 0.1, 0.3, 0.6, 0.9])
    return np.abs(np.bincount(band, happened - chance)) / np.sqrt(np.bincount(band, chance * (1 - chance)) + 1)


@pytest.mark.parametrize("name", WORLDS)
def test_true_chances_and_counts_come_true(name):
    for window in range(5):
        for open_object in (False, True):
            found = []
            for world in draws(name):
                queries = world.series.with_columns(object=pl.lit(None, pl.String)) if open_object else world.series
                truth = world.truth(*world.windows[window], queries.unique(maintain_order=True))
                found.append(truth.select("chance", "count", "came"))
            chance, count, came = pl.concat(found).to_numpy().T
            assert errors_by_band(chance, came > 0).max() < LIMIT
            assert abs((came - count).sum()) < LIMIT * np.sqrt(((came - count) ** 2).sum() + 1)
            assert (chance <= count + 1e-9).all()


@pytest.mark.parametrize("name", [name for name in WORLDS if name not in ONE_OBJECT_EACH])
def test_the_true_next_object_comes_as_often_as_it_should(name):
    rng, found = np.random.default_rng(0), []
    for world in draws(name):
        names, coming = world.series.columns, world.counts[:, world.now :]
        step = (coming > 0).argmax(axis=1)
        moment = step + rng.beta(1, np.maximum(coming[np.arange(len(step)), step], 1))
        events = world.series.with_columns(moment=moment).filter(coming.any(axis=1))
        firsts = events.with_columns(first=pl.col("moment") == pl.col("moment").min().over(names[:-1]))
        truth = world.who("object", next=True).join(firsts, names[:-1], "semi")
        found.append(truth.join(firsts, names, "left").select("chance", pl.col("first").fill_null(False)))
    chance, first = pl.concat(found).to_numpy().T
    assert len(chance) > 50
    assert errors_by_band(chance, first > 0).max() < LIMIT


@pytest.mark.parametrize("name", WORLDS)
def test_a_draw_has_its_size_and_asks_only_about_names_that_it_has_shown(name):
    world = draws(name)[0]
    events = world.events.to_polars()
    assert 6000 < len(events) < 24_000
    assert events["time"].max() < world.until
    assert set(world.queries["subject"]) <= set(events["subject"]) | set(events["object"])
    assert {"repeat", "likely", "open"} <= set(world.queries["kind"])


@pytest.mark.parametrize("resolution", RESOLUTIONS)
def test_every_resolution_keeps_events_in_their_steps_and_a_seed_repeats(resolution):
    for seed in range(4):
        world, again = (draw("bursts", seed, 500, resolution) for _ in range(2))
        times = world.events.to_polars()["time"]
        steps = world.axis.starts.search_sorted(times.cast(world.axis.starts.dtype), "right") - 1
        assert steps.to_list() == world.log["step"].floor().to_list()
        assert world.events.to_polars().equals(again.events.to_polars())
        assert world.truth(2, 3).equals(again.truth(2, 3))
