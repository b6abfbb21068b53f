"""Scores of forecast counts and totals."""

import numpy as np

from foretell.base.arrays import Floats


def poisson_deviances(forecast: Floats, observed: Floats) -> Floats:
    forecast = np.maximum(forecast, 1e-9)
    return 2 * (observed * np.log(np.where(observed > 0, observed, 1) / forecast) - observed + forecast)


def deviance_shares(forecast: Floats, observed: Floats) -> Floats:
    """For each case, the value whose mean is D²; or 1 − the deviance, if all outcomes are the same."""
    null = float(poisson_deviances(np.full(len(observed), observed.mean()), observed).mean())
    return 1 - poisson_deviances(forecast, observed) / (null if np.ptp(observed) else 1)


def deviance_explained(forecast: Floats, observed: Floats) -> float:
    """D²: 1 − the Poisson deviance over that of the observed mean. NaN for outcomes that are equal or negative."""
    return float(deviance_shares(forecast, observed).mean()) if np.ptp(observed) and observed.min() >= 0 else np.nan
