"""A last calibration on cases that the head has not seen. It corrects for drift and keeps the candidates' order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.learning.calibration import most_likely
from foretell.learning.odds import log_softmax
from foretell.models.evidence.events.batch import CANDIDATES

_PRIOR = np.array([150.0, *[15.0] * CANDIDATES])  # the precision with which each value is held at 0


class Outcomes(NamedTuple):
    """What was forecast for some cases, and what came."""

    logits: Floats
    offsets: Floats
    truth: Ints
    weights: Floats
    upcoming: Bools
    asked: Ints
    """The asked relation's context."""


@dataclass(frozen=True)
class Tuning:
    values: Floats
    """[upcoming, asked relation's context]: the logarithm of a sharpness, and a shift of each outcome that is no
    candidate."""

    @classmethod
    def fit(cls, outcomes: Outcomes, count: int) -> "Tuning":
        """By penalised likelihood. Values are the sum of a shared part, the relation's, and one for the next event."""
        logits, offsets, truth, weights, upcoming, asked = outcomes
        true_rows = np.arange(len(truth)), truth

        def tuning(parts: Floats) -> "Tuning":
            at_time = parts[0] + parts[2:]
            return cls(np.array([at_time, at_time + parts[1]], np.float32))

        def misfit(parts: Floats) -> tuple[float, Floats]:
            trial = tuning(parts)
            scores = log_softmax(trial.apply(logits, upcoming, asked) + offsets)
            slope = np.exp(scores)
            slope[true_rows] -= 1
            sharpness = np.exp(trial.values[upcoming.view(np.int8), asked, 0])
            by_case = np.column_stack([sharpness * np.vecdot(slope, logits), slope[:, :CANDIDATES]]) * weights[:, None]
            own = np.column_stack([np.bincount(asked, column, count) for column in by_case.T])
            gradient = np.vstack([own.sum(axis=0), by_case[upcoming].sum(axis=0), own])
            return -float(scores[true_rows].astype(float) @ weights), gradient

        curvature = np.append([len(truth), upcoming.sum()], np.bincount(asked, minlength=count))[:, None] / 4
        return tuning(most_likely(misfit, np.zeros((2 + count, len(_PRIOR))), _PRIOR, curvature=curvature, steps=25))

    def apply(self, logits: Floats, upcoming: Bools, asked: Ints) -> Floats:
        values = self.values[upcoming.view(np.int8), asked]
        tuned = logits * np.exp(values[:, :1])
        tuned[:, :CANDIDATES] += values[:, 1:]
        return tuned
