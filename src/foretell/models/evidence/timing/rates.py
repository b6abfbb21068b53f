"""The prior of a triple's rate, by empirical Bayes: a gamma law, and a small chance of a rate far outside it.

Where all triples are alike, the law is narrow and each gets the base rate. A giant, or a triple that has since grown,
falls outside it, so it neither widens the law nor is held back by it.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from foretell.base.kernels import lean_kernel
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.triples import triple_keys
from foretell.models.evidence.timing.cases import without_giants

_OUTSIDE, _WIDE = 0.01, 0.3  # the chance of being outside, and the shape of that law
_SHAPES = np.geomspace(0.3, 300, 13)
_SERIES = 3000


class RatePrior(NamedTuple):
    shape: float
    mean: float
    """Per tick."""


def fit_rate_prior(history: History, rows: Rows) -> RatePrior:
    """By marginal likelihood, from each distinct triple's events after its first. The `rows` are in order of time."""
    _, first, counts = np.unique(triple_keys(rows, history.layout.undirected), return_index=True, return_counts=True)
    some = np.flatnonzero(without_giants(rows.subject[first]))
    some = some[:: len(some) // _SERIES + 1]
    repeats, spans = counts[some] - 1.0, np.maximum(history.until - rows.time[first[some]] - 1, 0.5)
    typical = np.quantile(repeats / spans, [0.2, 0.9]) + 0.2 / spans.sum()
    best = -np.inf, RatePrior(1.0, float(typical[1]))
    for _ in range(2):  # the second time, near the first's mean
        shape, mean = _SHAPES[:, None, None], np.geomspace(typical[0] / 1.3, typical[1] * 1.3, 14)[:, None]

        def marginal(shape: np.ndarray | float, mean: np.ndarray = mean) -> np.ndarray:
            gammas = scipy.special.gammaln(shape + repeats) - scipy.special.gammaln(shape)
            return gammas + shape * np.log(shape / mean) - (shape + repeats) * np.log(shape / mean + spans)

        scores = np.logaddexp(marginal(shape), marginal(_WIDE) + math.log(_OUTSIDE)).sum(axis=2)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        best = max(best, (scores.max(), RatePrior(float(_SHAPES[row]), float(mean[column, 0]))))
        typical = mean[[max(column - 1, 0), min(column + 1, len(mean) - 1)], 0] * [1.3, 1 / 1.3]
    return best[1]


@lean_kernel
def posterior(prior: RatePrior, events: float, span: float) -> tuple[float, float]:
    """The level and the span of a rate, after so many events in so many ticks."""
    odds = _OUTSIDE * math.exp(
        min(_marginal(_WIDE, prior.mean, events, span) - _marginal(prior.shape, prior.mean, events, span), 50)
    )
    inside, outside = prior.shape / prior.mean + span, _WIDE / prior.mean + span
    rate = ((prior.shape + events) / inside + odds * (_WIDE + events) / outside) / (1 + odds)
    length = (inside + odds * outside) / (1 + odds)
    return rate * length, length


@lean_kernel
def _marginal(shape: float, mean: float, events: float, span: float) -> float:
    gammas = math.lgamma(shape + events) - math.lgamma(shape)
    return gammas + shape * math.log(shape / mean) - (shape + events) * math.log(shape / mean + span)
