"""A world whose events have an amount, with the true counts and totals of any grouping."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foretell.base.arrays import Floats
from foretell.data.events import Events
from foretell.data.reading import read
from foretell.data.worlds.world import World


@dataclass(frozen=True)
class Sales:
    """Each subject has a price of its own. An event's `amount` is that price times log-normal noise."""

    world: World
    tail: float = 0.7
    """The standard deviation of the noise's logarithm."""
    returns: float = 0.0
    """The share of amounts that are negative."""

    @cached_property
    def events(self) -> Events:
        world = self.world
        amounts = self._amounts(world.log["subject"], np.random.default_rng([world.seed, 1]))
        table = world.log.drop("step").with_columns(time=world.axis.times(world.log["step"].to_numpy()), amount=amounts)
        return read(table, bipartite=world.layout == "bipartite", columns=["amount"])

    def truth(self, by: Sequence[str], after: int, within: int) -> pl.DataFrame:
        """For each group seen so far, or for the whole: the true mean `count` and `total` in a window of steps, and
        the `count_came` and `total_came` of one draw."""
        world = self.world
        series = world.truth(after, within, world.series)
        each = np.repeat(np.arange(series.height), series["came"].cast(int))
        amounts = self._amounts(series["subject"][each], np.random.default_rng([world.seed, 2]))
        series = series.with_columns(
            count_came="came",
            total=pl.col("count") * self._prices(series["subject"]) * (1 - 2 * self.returns),
            total_came=np.bincount(each, amounts, series.height),
        )
        sums = pl.col("count", "total", "count_came", "total_came").sum()
        return series.group_by(by).agg(sums).join(world.log, by, "semi").sort(by) if by else series.select(sums)

    def _prices(self, subjects: pl.Series) -> Floats:
        names = self.world.series["subject"].unique().sort()
        prices = np.random.default_rng([self.world.seed, 0]).lognormal(3, 0.7, len(names))
        return prices[names.search_sorted(subjects).to_numpy()]

    def _amounts(self, subjects: pl.Series, rng: np.random.Generator) -> Floats:
        noise = rng.lognormal(-(self.tail**2) / 2, self.tail, len(subjects))
        return self._prices(subjects) * noise * np.where(rng.random(len(subjects)) < self.returns, -1, 1)
