"""Scores of yes-or-no forecasts."""

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Floats

BANDS = np.linspace(0, 1, 11)


def reliability(forecast: Floats, happened: Bools) -> pl.DataFrame:
    """For each tenth of the range of probabilities: how many forecasts, their mean, and the share observed."""
    band = np.digitize(forecast, BANDS[1:-1])
    count = np.bincount(band, minlength=len(BANDS) - 1)
    used = np.flatnonzero(count)
    return pl.DataFrame(
        {
            "band": pl.Series([f"{BANDS[i]:.1f} to {BANDS[i + 1]:.1f}" for i in used], dtype=pl.String),
            "forecasts": count[used],
            "forecast": np.bincount(band, forecast)[used] / count[used],
            "observed": np.bincount(band, happened)[used] / count[used],
        }
    )


def brier_skill(forecast: Floats, happened: Bools) -> float:
    """1 − the Brier score over that of the observed base rate. NaN where all outcomes are the same."""
    return float(np.mean(brier_skills(forecast, happened))) if np.var(happened) else np.nan


def brier_skills(forecast: Floats, happened: Bools) -> Floats:
    """For each case, the value whose mean is the Brier skill; or 1 − the Brier score, if all outcomes are the same."""
    return 1 - (forecast - happened) ** 2 / (float(np.var(happened)) or 1.0)


def average_precision(forecast: Floats, happened: Bools) -> float:
    """The area under the precision-recall steps. Equal forecasts form one step."""
    if not happened.any():
        return np.nan
    step = np.unique(-forecast, return_inverse=True)[1]
    hits = np.bincount(step, happened)
    return float(np.sum(hits * np.cumsum(hits) / np.cumsum(np.bincount(step))) / hits.sum())
