"""`BacktestPlan`: what every protocol is given, and the steps that they share."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Ints
from foretell.base.errors import ForetellError
from foretell.base.threads import refuse_forked
from foretell.data.clock import Clock
from foretell.data.events import Events
from foretell.data.rows import cut_point
from foretell.forecaster.fitting import fit_model
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.history import History
from foretell.models.registry import identify, settings


class BacktestSplits(NamedTuple):
    """The events to fit on, to choose settings on, and to score on."""

    train: Events
    validation: Events | None
    test: Events

    def describe(self) -> str:
        def part(events: Events) -> str:
            times = events.table["time"]
            return f"{len(events):,} rows" + (f" ({times.min()!s} to {times.max()!s})" if events.timed else "")

        middle = "" if self.validation is None else f", with {part(self.validation)} for validation"
        plain = " It is a plain fit, with no validation set." * (self.validation is None)
        return f"Fitted on {part(self.train)}{middle}, tested on {part(self.test)}.{plain}"


@dataclass(frozen=True)
class BacktestPlan:
    """The checked arguments of `backtest`, and a record of the time that each model takes."""

    events: Events
    """The training events if `test` is given, and otherwise all events, still to be split."""
    validation: Events | None
    test: Events | None
    models: Sequence[Any]
    shares: tuple[float, float]
    """The shares of the events for training and for validation, where the protocol has to split them."""
    sample: int | None
    """The most test cases to score; None for all."""
    seed: int
    _costs: list[dict[str, Any]] = field(default_factory=list)

    def by_time(self) -> BacktestSplits:
        """The given splits, or else a split by time that keeps each timestamp whole."""
        if not self.events.timed or self.events.layout.clock == "subject":
            raise ForetellError("This backtest needs events with times on one shared clock.")
        clock = Clock.fit(self.events.table["time"])
        if self.test is not None:
            known = [self.events] if self.validation is None else [self.events, self.validation]
            latest = max(np.nanmax(clock.ticks(part.table["time"]), initial=-np.inf) for part in known)
            if not np.all(clock.ticks(self.test.table["time"]) > latest):
                raise ForetellError("Every test event needs a time after all training and validation events.")
            return BacktestSplits(self.events, self.validation, self.test.true())
        ticks = clock.ticks(self.events.table["time"])
        first, second = (cut_point(ticks[~np.isnan(ticks)], share) for share in np.cumsum(self.shares))
        if np.isinf(second):
            raise ForetellError("All events have one time, so there is no later part to test on.")
        parts = (~(ticks >= first), (ticks >= first) & (ticks < second), ticks >= second)
        train, validation, test = (self.events.filter(pl.Series(part)) for part in parts)
        return BacktestSplits(train, validation if len(validation) else None, test.true())

    def with_baselines(self, *baselines: str) -> list[tuple[str, Any]]:
        """A label and the settings of each model asked for, and then of the `baselines` not among them."""
        found: dict[str, Any] = {}
        for name, chosen in map(identify, [*self.models, *baselines]):
            usual = vars(settings(name))
            changed = [f"{key}={value}" for key, value in vars(chosen).items() if value != usual[key]]
            found.setdefault(f"{name}({', '.join(changed)})" if changed else name, chosen)
        return list(found.items())

    def fit(self, label: str, model: Any, splits: BacktestSplits, task: str, specialists: bool = False) -> Forecaster:
        """Fit `model` for one task on the training events, and record the time under `label`.

        Only a question about the next event needs `specialists`: see `fit_parts`.
        """
        refuse_forked()
        with self.timing(label, "fit"):
            return fit_model(
                Forecaster, splits.train, model, splits.validation, self.seed, [task], specialists=specialists
            )

    def sampled(self, count: int) -> Ints:
        """Which of `count` test cases to score: all, or a seeded sample."""
        if self.sample is None or self.sample >= count:
            return np.arange(count)
        return np.sort(np.random.default_rng(self.seed).choice(count, self.sample, replace=False))

    @contextmanager
    def timing(self, label: str, step: str) -> Iterator[None]:
        """Record the wall and CPU seconds of one step of the model with this label."""
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        spent = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        self._costs.append({"model": label, "step": step, **spent})

    def costs(self) -> pl.DataFrame:
        """What `fit` and `timing` have measured."""
        return pl.DataFrame(self._costs).group_by("model", "step", maintain_order=True).sum()


def reveal(model: Forecaster, *parts: Events | None) -> None:
    """Add every row to a model's history. Each question still sees only those before its own time."""
    for events in parts:
        if events is not None:
            model.store.append(events)


def before_test(model: Forecaster, splits: BacktestSplits) -> History:
    """The training and validation events alone, from a model that has been told at least those."""
    history = model.store.history
    known = slice(sum(len(part.true()) for part in splits[:2] if part is not None))
    return history.like(history.rows.take(known), history.sets[known])


def time_blocks(times: np.ndarray) -> Ints | None:
    """The block of each time, of up to 30 with equal counts; None where there would be fewer than 5.

    Events that are close in time depend on each other, so a confidence interval treats each block as one cluster.
    """
    blocks = np.searchsorted(np.quantile(times, np.arange(1, 30) / 30), times) if len(times) else times
    return blocks if len(np.unique(blocks)) >= 5 else None


def with_model_column(label: str, table: pl.DataFrame) -> pl.DataFrame:
    """The table, with the model's label as its first column."""
    return table.select(pl.lit(label).alias("model"), pl.all())
