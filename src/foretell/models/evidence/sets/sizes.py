"""The expected size of the next set, to which the items' chances are then made to add up.

A sum of many small chances drifts with whatever the head has seen little of. Past sizes do not, and where every set has
had the same size they give it exactly.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Floats
from foretell.graph.sets import Sets
from foretell.learning.odds import sigmoid

_DECAY = 0.9
_SHRINKS = (0.01, 0.25, 1.0, 4.0, 16.0, 256.0)
_NEWTON_STEPS = 8


class PastSizes(NamedTuple):
    """[Q] each."""

    total: Floats
    """The sizes of the subject's sets, with decaying weights."""
    weight: Floats
    usual: Floats
    """Everyone's mean."""

    @classmethod
    def of(cls, sets: Sets, usual: Floats) -> "PastSizes":
        weights, query = _DECAY**sets.age, sets.query
        total, weight = (np.bincount(query, weights * each, len(usual)) * 1.0 for each in (sets.sizes, 1))
        return cls(total, weight, usual)

    def mean(self, shrink: float) -> Floats:
        return (self.total + shrink * self.usual) / (self.weight + shrink)


@dataclass(frozen=True)
class SizeBlend:
    shrink: float = 1.0
    """How many of a subject's own sets everyone's mean size is worth."""
    trust: float = 0.0
    """The weight of the head's sum, against that of the past sizes."""

    @classmethod
    def fit(cls, past: PastSizes, summed: Floats, true: Floats) -> Self:
        """By least squares, relative to each set's likely size."""
        weights, fits = 1 / past.mean(1.0), []
        for shrink in _SHRINKS:
            error, lead = true - past.mean(shrink), summed - past.mean(shrink)
            trust = float(np.clip(weights @ (error * lead) / (weights @ lead**2 + 1e-9), 0, 1))
            fits.append((float(weights @ (error - trust * lead) ** 2), shrink, trust))
        return cls(*min(fits)[1:])

    def __call__(self, past: PastSizes, summed: Floats, largest: int) -> Floats:
        """The head has no say about a subject whose sets are beyond the `largest` that it trained on."""
        mean = past.mean(self.shrink)
        return np.maximum(mean + self.trust * (mean <= largest) * (summed - mean), 1)


def expected_counts(logits: Floats, special: int) -> Floats:
    """[Q, C] exp(logit) for the first `special` rows, which stand for many items, and a chance for the others."""
    return np.hstack([np.exp(logits[:, :special]), sigmoid(logits[:, special:])])


def counts_adding_to(sizes: Floats, logits: Floats, special: int) -> Floats:
    """`expected_counts`, with each query's logits moved by the one amount that makes them add up to its size."""
    counts = expected_counts(logits, special)
    for _ in range(_NEWTON_STEPS):
        total = counts.sum(axis=1)
        slope = total - np.sum(counts[:, special:] ** 2, axis=1)
        logits = logits + np.clip(np.log(sizes / total) * total / (slope + 1e-12), -3, 3)[:, None]
        counts = expected_counts(logits, special)
    return counts * np.minimum(sizes / counts.sum(axis=1), 1)[:, None]
