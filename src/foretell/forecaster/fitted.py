"""`FittedModel`: what every question stands on. The questions themselves are in the modules beside this one."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Ints
from foretell.base.errors import ForetellError
from foretell.base.locks import ReadWriteLock
from foretell.forecaster.queries import ResolvedQueries
from foretell.forecaster.questions import QUESTIONS
from foretell.forecaster.store import EventStore
from foretell.models.registry import PartEntry, models_for, parts_of

_DATA = {
    "events": "timed events",
    "mixed": "timed events",
    "sequences": "events that have no order between subjects",
    "facts": "facts without time",
}


@dataclass(frozen=True)
class FitRecord:
    """How a model was fitted."""

    seed: int
    tasks: tuple[str, ...]
    """The questions that the fit prepared."""
    until: float
    """The latest tick that had a say in the weights."""
    data: str
    obstacles: dict[str, str]
    """For a question that the data could not support, the reason."""
    entities: int
    """The weights know nothing of the entities from this id on."""


@dataclass(eq=False, repr=False)
class FittedModel:
    name: str
    settings: Any
    store: EventStore
    parts: Mapping[str, Any]
    training: FitRecord
    metadata: dict[str, Any] = field(default_factory=dict)
    """JSON values of the caller's own, which are saved with the model. Dates and times count as such."""
    forgotten: tuple[str, ...] = ()
    """Names that `forget` has erased since the model was opened, and that a save must erase from the log."""
    lock: ReadWriteLock = field(default_factory=ReadWriteLock, init=False)
    """Questions share it, and a change has it alone while it takes effect."""
    writing: AbstractContextManager[Any] = field(default_factory=threading.RLock, init=False)
    """Held throughout a change."""

    @property
    def tasks(self) -> tuple[str, ...]:
        """The questions that this model answers."""
        return self.training.tasks

    @property
    def methods(self) -> list[str]:
        """The methods that this model can answer. Each is also a command, and an endpoint of the service."""
        able = {None, *self.tasks, *self._weightless}
        able |= {"embed" for part in self.parts.values() if hasattr(part, "embed")}
        return [name for name, question in QUESTIONS.items() if question.task in able]

    def answerer(self, task: str) -> Any:
        """The part that answers `task`, or an error that says why there is none."""
        if task in self.tasks:
            return next(self.parts[e.part] for e in parts_of(self.name) if task in e.tasks and e.part in self.parts)
        if task in self._weightless:
            return self._weightless[task].load()()
        raise cannot_answer(self.name, task, self.training.data, self.training.obstacles)

    @property
    def _weightless(self) -> dict[str, PartEntry]:
        entries = (entry for entry in parts_of(self.name) if entry.weightless and self.training.data in entry.data)
        return {task: entry for entry in entries for task in entry.tasks}

    def _marks(self, asked: ResolvedQueries, query: Ints) -> list[pl.Series]:
        """The closing columns of every answer: `time`, `in_sample`, `unknown`, and `until`, where its evidence ends."""
        ends = np.minimum(asked.ticks, asked.rows.time)
        until = asked.times if np.array_equal(ends, asked.ticks) else self.store.clock.times(ends)
        time, until = (
            times.new_from_index(0, len(query)) if asked.rows.size == 1 else times.gather(query)
            for times in (asked.times, until)
        )
        return [
            time,
            pl.Series("in_sample", asked.ticks[query] <= self.training.until),
            pl.Series("unknown", asked.fallback[query]),
            until.alias("until"),
        ]


def cannot_answer(model: str, task: str, data: str, obstacles: Mapping[str, str]) -> ForetellError:
    able = models_for(task, data)
    if task in obstacles:
        return ForetellError(f"This {model} model cannot answer {task}. {obstacles[task]}")
    if model in able:
        return ForetellError(f"This {model} model was not fitted for {task}. Fit it again with {task} in tasks.")
    if able:
        return ForetellError(
            f"The {model} model does not answer {task} on {_DATA[data]}. Models that do: {', '.join(able)}."
        )
    return ForetellError(
        f"No model answers {task} on {_DATA[data]}. On other data, these do: {', '.join(models_for(task))}."
    )
