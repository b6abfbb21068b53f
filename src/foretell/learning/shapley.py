"""Shapley values, by which kinds of evidence share the credit for a forecast."""

import math

import numpy as np

from foretell.base.arrays import Floats, Ints


def subsets_of(count: int) -> Ints:
    """[2^count, count]: 1 for each member. The empty subset comes first, and the full one last."""
    return np.arange(2**count)[:, None] >> np.arange(count) & 1


def shapley_values(worth: Floats) -> Floats:
    """Each member's value, from the worth of each of `subsets_of`."""
    count = len(worth).bit_length() - 1
    subsets = subsets_of(count)
    orders = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    return worth @ (orders[subsets.sum(axis=1, keepdims=True) - subsets] * (2 * subsets - 1))
