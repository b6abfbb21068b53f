"""What a model is: settings, and parts that each answer some questions.

A part is a frozen dataclass of arrays, numbers, text, and tuples, dicts and dataclasses of those, so the
model file can hold it without any code of its own. It keeps no history: each question is handed the
`History`, and must use only the events from strictly before the query's time. Weights never change after the
fit, and must cope with ids that came later, and with UNKNOWN.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints
from foretell.data.rows import TIMELESS, Rows, Side, cut_point
from foretell.data.vocabulary import Vocabulary
from foretell.graph.history import History
from foretell.graph.ranking import Ranking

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
class Job:
    """Everything that a part is fitted on."""

    history: History
    validation: Validation | None
    seed: int
    tasks: frozenset[str]
    relations: Vocabulary
    """For the few relations whose name has a known meaning, such as Wikidata's "has effect"."""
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
    def fit(cls, settings: Any, job: Job) -> Self:
        """Raises `Unsupported` where the data cannot support the part's questions."""


class Ranker(Protocol):
    """Answers `predict`. One that can also rank relations has `ranks_relations`."""

    dense: ClassVar[bool]
    """A dense ranker scores every entity and brings its own threads. It gets its queries in time order."""
    ranks_relations: ClassVar[bool]

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        """Rank the OPEN `side` of each query. A query about facts has the time 0."""


def oriented(queries: Rows, side: Side, flip: int) -> Rows:
    """Queries for an entity as (given entity, directed relation, asked entity, time)."""
    if side == "subject":
        return Rows(queries.object, 2 * queries.relation ^ flip, queries.subject, queries.time)
    return queries._replace(relation=2 * queries.relation)


class Reason(NamedTuple):
    """One kind of evidence for one forecast."""

    kind: str
    words: str
    """A sentence with the fields {subject}, {relation} and {object}, and any of `values`."""
    weight: float
    """How much this evidence raises the log-probability, or lowers it if negative."""
    values: dict[str, tuple[str, float]]
    """Further fields, each ("count", n), ("times", n), ("share", 0 to 1), ("duration", ticks), ("entity", id)
    or ("relation", id)."""


class Path(NamedTuple):
    """A chain of events that leads from the subject to the object."""

    events: tuple[int, ...]
    """Their numbers in the history."""
    weight: float
    rate: float = np.nan
    """How often a path like this was right in the fitted data, if it is a rule."""


class Account(NamedTuple):
    """Why a forecast is what it is."""

    probability: float
    reasons: list[Reason]
    events: Array
    """The numbers, in the history, of the events behind it."""
    weights: Floats
    paths: list[Path]


class Explainer(Protocol):
    """Answers `explain`."""

    def explain(self, history: History, query: Rows) -> Account:
        """Account for one triple, as of its time."""


class Embeddings(Protocol):
    """What a part's `embed(history, time)` gives, for `embeddings` and `nearest`."""

    entities: Floats
    normals: Floats
    translations: Floats

    def closeness(self, entity: Ints, relation: Ints) -> Floats:
        """[Q, E]: minus the squared distance of every entity, as each relation sees it or, for −1, in all of space."""
