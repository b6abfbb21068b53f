"""Turning scores into chances that hold: small models, fitted by penalised likelihood."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from foretell.base.arrays import Floats
from foretell.learning.odds import sigmoid

Misfit = Callable[[Floats], tuple[float, Floats]]
"""From parameters to minus the log-likelihood, and its gradient."""


def most_likely(
    misfit: Misfit,
    prior: Floats,
    precision: Floats | float,
    *,
    least: Sequence[float | None] | None = None,
    curvature: Floats | float | None = 0.0,
    tolerance: float = 2.2e-9,
    steps: int = 100,
) -> Floats:
    """The parameters, shaped like `prior`, that are likeliest under a normal prior with that mean and `precision`.

    Args:
        least: A lower bound for each.
        curvature: A guess at the misfit's second derivative in each, with which the search needs fewer `steps`.
            None if all parameters have one scale already.
        tolerance: The search stops when a step gains less than this share of the misfit.
    """
    scale = np.broadcast_to(1.0 if curvature is None else 1 / np.sqrt(curvature + precision), prior.shape)

    def penalised(flat: Floats) -> tuple[float, Floats]:
        away = flat.reshape(prior.shape) * scale
        value, slope = misfit(prior + away)
        return value + float(np.sum(precision * away**2)) / 2, ((slope + precision * away) * scale).ravel()

    bounds = (
        None
        if least is None
        else [
            (None if low is None else (low - at) / by, None)
            for low, at, by in zip(least, prior.flat, scale.flat, strict=True)
        ]
    )
    options = {"maxiter": steps, "ftol": tolerance}
    found = scipy.optimize.minimize(
        penalised, np.zeros(prior.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return prior + found.x.reshape(prior.shape) * scale


def fit_logistic(
    terms: Floats, hits: Floats, trials: Floats | float, start: Sequence[float], least: Sequence[float | None]
) -> tuple[float, ...]:
    """Factors for the `terms` [N, F], each at `least` its bound. A weak prior holds them near `start`."""

    def misfit(factors: Floats) -> tuple[float, Floats]:
        logits = terms @ factors
        return float(np.sum(trials * np.logaddexp(0, logits) - hits * logits)), (
            trials * sigmoid(logits) - hits
        ) @ terms

    return tuple(most_likely(misfit, np.array(start, float), 2.0, least=least).tolist())
