"""A last calibration on the latest events, which corrects for drift and keeps the candidates' order."""

from dataclasses import dataclass

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.learning.calibration import most_likely
from foretell.learning.odds import log_softmax
from foretell.models.evidence.events.batch import CANDIDATES

_PRIOR = np.array([150.0, *[15.0] * CANDIDATES])  # the precision with which each value is held at 0


@dataclass(frozen=True)
class Tuning:
    values: Floats
    """For each asked relation's context: the logarithm of a sharpness, and a shift of each outcome that is no
    candidate."""

    @classmethod
    def none(cls, contexts: int) -> "Tuning":
        return cls(np.zeros((contexts, 1 + CANDIDATES), np.float32))

    @classmethod
    def fit(cls, logits: Floats, offsets: Floats, truth: Ints, contexts: Ints, count: int) -> "Tuning":
        """By penalised likelihood. Each relation's values are a shared part plus its own."""

        def misfit(parts: Floats) -> tuple[float, Floats]:
            values = (parts[0] + parts[1:]).astype(np.float32)
            scores = log_softmax(cls(values).apply(logits, contexts) + offsets)
            slope = np.exp(scores)
            slope[np.arange(len(truth)), truth] -= 1
            by_query = [np.exp(values[contexts, 0]) * np.vecdot(slope, logits), *slope.T[:CANDIDATES]]
            own = np.column_stack([np.bincount(contexts, column, count) for column in by_query])
            return -scores[np.arange(len(truth)), truth].sum(dtype=float), np.vstack([own.sum(axis=0), own])

        curvature = np.append(len(truth), np.bincount(contexts, minlength=count))[:, None] / 4
        parts = most_likely(misfit, np.zeros((1 + count, len(_PRIOR))), _PRIOR, curvature=curvature, steps=25)
        return cls((parts[0] + parts[1:]).astype(np.float32))

    def apply(self, logits: Floats, contexts: Ints) -> Floats:
        values = self.values[contexts]
        tuned = logits * np.exp(values[:, :1])
        tuned[:, :CANDIDATES] += values[:, 1:]
        return tuned
