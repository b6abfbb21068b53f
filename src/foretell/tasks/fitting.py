"""What a model is: settings, and parts that each answer some questions.

A part is a frozen dataclass of arrays, numbers, text, and tuples, dicts and dataclasses of those, which the `stored`
module beside it declares for the model file. It keeps no history: each question is handed the `History`, and must use
only the events from strictly before the query's time. Weights never change after the fit, and must cope with ids that
came later, and with UNKNOWN. A part that saves a state of the events themselves has a method `revised()`, which gives
the part without it, for when events are removed or merged.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from foretell.base.arrays import Bools, Ints
from foretell.data.rows import TIMELESS, Rows, cut_point
from foretell.data.vocabulary import Vocabulary
from foretell.graph.history import History

T = TypeVar("T")


class Validation(NamedTuple):
    """Rows that the user set aside for choosing settings. They are not in the history."""

    rows: Rows
    sets: Ints | None
    labels: Bools | None
    """Whether each row is true; None if all are."""

    @property
    def true_rows(self) -> Rows:
        return self.rows if self.labels is None else self.rows.take(self.labels)


class Split(NamedTuple):
    """True rows to learn from, and true rows to choose settings on. `valid` may be empty."""

    train: Rows
    valid: Rows
    history: History
    """What to ask the validation queries of: all rows if they have times, and only `train` if not."""


@dataclass(frozen=True)
class FitJob:
    """Everything that a part is fitted on."""

    history: History
    validation: Validation | None
    seed: int
    tasks: frozenset[str]
    relations: Vocabulary
    """For the few relations whose name has a known meaning, such as Wikidata's "has effect"."""
    denied: Rows | None = None
    """Facts without time that the user has rejected."""
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, name: Hashable, make: Callable[[], T]) -> T:
        """Work that several parts share. An array that they share is also stored only once."""
        if name not in self._shared:
            self._shared[name] = make()
        return self._shared[name]

    def split(self, share: float = 0.1) -> Split:
        """The user's validation rows, or else the latest `share` of the events (of facts, a random share)."""
        return self.once(("split", share), lambda: self._split(share))

    def _split(self, share: float) -> Split:
        history, rows = self.history, self.history.rows
        timeless = history.kind == "facts"
        if self.validation is not None:
            valid = self.validation.true_rows
            return Split(rows, valid, history if timeless else history.like(rows.joined(valid)))
        if timeless:
            held = np.random.default_rng(self.seed).random(rows.size) < share
            held[0] = False
            return Split(rows.take(~held), rows.take(held), history.like(rows.take(~held)))
        held = rows.time >= cut_point(rows.time[rows.time > TIMELESS], 1 - share)
        return Split(rows.take(~held), rows.take(held), history)


class Part(Protocol):
    @classmethod
    def fit(cls, settings: Any, job: FitJob) -> Self:
        """Raises `Unsupported` where the data cannot support the part's questions."""


@runtime_checkable
class Specialist(Protocol):
    """A part that, on some data, takes over a share of a question that an earlier part answers."""

    @classmethod
    def takes_over(cls, job: FitJob) -> bool:
        """Raises `Unsupported` like `fit`."""
