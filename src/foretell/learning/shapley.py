"""Shapley values, by which kinds of evidence share the credit for a forecast."""

import itertools
import math
from collections.abc import Callable, Sequence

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


def asymmetric_shapley_values(
    members: Sequence[str], worth: Callable[[frozenset[str]], float], earlier: str, later: str
) -> dict[str, float]:
    """Each member's mean gain over the orders of joining in which `later` does not come before `earlier`.

    Only the subsets that such orders pass through are valued, but many times: `worth` should keep its results.
    """
    values = dict.fromkeys(members, 0.0)
    orders = list(itertools.permutations(members))
    if earlier in members and later in members:
        orders = [order for order in orders if order.index(earlier) < order.index(later)]
    for order in orders:
        for place, member in enumerate(order):
            values[member] += (worth(frozenset(order[: place + 1])) - worth(frozenset(order[:place]))) / len(orders)
    return values
