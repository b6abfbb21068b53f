"""Means with 95% intervals."""

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from foretell.base.arrays import Array, Floats


def mean_interval(values: Floats, groups: Array | None = None) -> tuple[float, float, float]:
    """The mean and the ends of its 95% interval, by Student's t.

    With `groups` the standard error is cluster-robust: values in one group, such as one subject's, may be dependent.
    """
    if not len(values):
        return np.nan, np.nan, np.nan
    mean = float(values.mean())
    residuals: Array = values - mean
    if groups is not None:
        residuals = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
    count = len(residuals)
    if count < 2:
        return mean, np.nan, np.nan
    error = np.sqrt(count / (count - 1) * np.sum(residuals**2)) / len(values)
    margin = float(stdtrit(count - 1, 0.975) * error)
    return mean, mean - margin, mean + margin


def summarise(shares: Mapping[str, Floats], groups: Array | None = None) -> dict[str, float]:
    """Columns `name`, `name_low` and `name_high` for each metric whose values lie between 0 and 1."""
    columns: dict[str, float] = {}
    for name, values in shares.items():
        mean, low, high = np.clip(mean_interval(values, groups), 0, 1).tolist()
        columns |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    return columns
