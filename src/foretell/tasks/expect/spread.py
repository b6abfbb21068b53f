"""`Spread`: how far an outcome strays from its mean.

A window is empty, or else its outcome follows a gamma distribution. That one's squared coefficient of variation is a
sum of terms, whose weights are fitted to the replays.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from foretell.base.arrays import Floats
from foretell.learning.calibration import most_likely

LEVELS = 0.1, 0.9

_PRIOR = np.log([1.0, 1.0, 0.003, 0.05, 1.0, 0.1])
_PRECISION = np.array([4, 4, 0.5, 0.5, 1, 0.5])


class Sources(NamedTuple):
    """What makes an outcome uncertain. The fields broadcast."""

    mean: Floats
    """Of the count, given that anything comes."""
    dispersion: Floats
    visits: Floats
    """In the group's past."""
    lead: Floats
    """The wait until the window ends, as a share of the history's span."""
    values: Floats | None = None
    """For a total: the dispersion of values, over the number of visits to come."""

    def terms(self) -> Floats:
        """[..., 6]: chance, the doubt about the rate, shocks, drift, and the values' spread and doubt."""
        count = np.maximum(self.mean, 1)
        more, doubt = 1 - 1 / count, 1 / (self.visits + 1)
        counts = self.dispersion * (more + 0.01) / count, doubt * more, more, more * self.lead
        values = (0.0, 0.0) if self.values is None else (self.values, doubt)
        return np.stack(np.broadcast_arrays(*counts, *values), axis=-1)


@dataclass(frozen=True)
class Spread:
    weights: Floats

    @classmethod
    def prior(cls) -> "Spread":
        return cls(np.exp(_PRIOR))

    @classmethod
    def fit(cls, terms: Floats, ratios: Floats, weights: Floats) -> "Spread":
        """To the `ratios` [N] of outcomes to their means, given that anything came."""
        ratios = np.clip(ratios, 0.02, 50)
        deviance = ratios - 1 - np.log(ratios)

        def misfit(logs: Floats) -> tuple[float, Floats]:
            shape = 1 / (terms @ np.exp(np.minimum(logs, 10)) + 1e-5)
            value = scipy.special.gammaln(shape) + shape * (1 + deviance - np.log(shape))
            slope = scipy.special.digamma(shape) - np.log(shape) + deviance
            return float(weights @ value), -(weights * slope * shape**2) @ terms * np.exp(np.minimum(logs, 10))

        curvature = weights.sum() / 20
        return cls(np.exp(most_likely(misfit, _PRIOR, _PRECISION, curvature=curvature, tolerance=1e-4, steps=30)))

    def variation(self, sources: Sources) -> Floats:
        """The squared coefficient of variation, given that anything comes."""
        return np.minimum(sources.terms() @ self.weights + 1e-5, 4)


def count_bounds(chance: Floats, mean: Floats, variation: Floats) -> list[Floats]:
    """Whole numbers at the LEVELS."""
    given = np.maximum(mean / np.maximum(chance, 1e-300), 1)
    bounds: list[Floats] = []
    for level in LEVELS:
        some, bound = chance > 1 - level, np.zeros(chance.shape)
        bound[some] = np.maximum(np.round(given[some] * _gamma(1 - (1 - level) / chance[some], variation[some])), 1)
        bounds.append(bound)
    return bounds


def total_bounds(chance: Floats, gain: Floats, loss: Floats, variation: Floats, visits: Floats) -> list[Floats]:
    """At the LEVELS, for the total `gain` − `loss` over so many `visits`, given that any come."""
    size = (gain + loss) / np.maximum(chance, 1e-300)
    balance = np.abs(gain - loss) / np.maximum(gain + loss, 1e-300)
    variance = balance**2 * variation + (1 - balance**2) * (1 + variation) / np.maximum(visits, 1)
    shift = 6 * (1 - balance) * np.sqrt(variance)  # the more the signs are mixed, the closer to a normal distribution

    def quantile(levels: Floats) -> Floats:
        some, found = (levels > 0) & (levels < 1) & (size > 0), np.zeros(size.shape)
        centre = (balance + shift)[some]
        found[some] = size[some] * (centre * _gamma(levels[some], variance[some] / centre**2) - shift[some])
        return found

    safe = np.maximum(chance, 1e-300)
    low, high = (
        np.minimum(quantile(np.where(shift > 0, level / safe, 0)), 0) + np.maximum(quantile(1 - (1 - level) / safe), 0)
        for level in LEVELS
    )
    return [np.where(gain >= loss, low, 0 - high), np.where(gain >= loss, high, 0 - low)]


def _gamma(levels: Floats, variation: Floats) -> Floats:
    """Quantiles of the gamma distribution with mean 1, by the approximation of Wilson and Hilferty."""
    return np.maximum(1 - variation / 9 + scipy.special.ndtri(levels) * np.sqrt(variation) / 3, 0) ** 3
