"""The small logistic regression that calibrates a set model's chances."""

from collections.abc import Sequence

import numpy as np
import scipy

from foretell.base.arrays import Floats
from foretell.learning.odds import sigmoid


def fit_logistic(
    terms: Floats, hits: Floats, trials: Floats | float, start: Sequence[float], least: Sequence[float | None]
) -> tuple[float, ...]:
    """Factors for the `terms` [N, F], each at `least` its bound. A weak prior holds them near `start`."""

    def loss(factors: Floats) -> tuple[float, Floats]:
        logits, away = terms @ factors, factors - start
        value = np.sum(trials * np.logaddexp(0, logits) - hits * logits) + away @ away
        return float(value), (trials * sigmoid(logits) - hits) @ terms + 2 * away

    return tuple(scipy.optimize.minimize(loss, start, jac=True, bounds=[(bound, None) for bound in least]).x.tolist())
