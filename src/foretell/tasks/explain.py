"""What a model of facts gives in order to answer `explain`. For events, see `attribution`."""

from typing import NamedTuple, Protocol

import numpy as np

from foretell.base.arrays import Array, Floats
from foretell.data.rows import Rows
from foretell.graph.history import History


class Reason(NamedTuple):
    """One kind of evidence for one forecast."""

    kind: str
    words: str
    """A sentence with the fields {subject}, {relation} and {object}, and any of `values`."""
    weight: float
    """How much this evidence raises the log-odds, or lowers them if negative."""
    values: dict[str, tuple[str, float]]
    """Further fields, each ("count", n), ("times", n), ("share", 0 to 1), ("entity", id) or ("relation", id)."""


class EventPath(NamedTuple):
    """A chain of events that leads from the subject to the object."""

    events: tuple[int, ...]
    """Their numbers in the history."""
    weight: float
    rate: float = np.nan
    """How often a path like this was right in the fitted data, if it is a rule."""


class Attribution(NamedTuple):
    """Why a forecast is what it is."""

    probability: float
    reasons: list[Reason]
    events: Array
    """The numbers, in the history, of the events behind it."""
    weights: Floats
    paths: list[EventPath]


class FactExplainer(Protocol):
    """Answers `explain`."""

    def explain(self, history: History, query: Rows) -> Attribution:
        """Account for the chance that one fact is true."""
