"""A ridge regression of each common item on the others that a subject has had: EASE (Steck 2019).

A cosine counts the same crowd again for each of several similar items. The regression does not, and can also speak
against an item.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel
from foretell.base.threads import single_threaded_blas
from foretell.graph.sets import Sets

DECAYS = (0.6, 0.9)
"""What is left of an item's weight after each later set."""
MOST_ITEMS = 1024

_PENALTY = 3.0  # times the mean number of subjects of an item
_SUBJECTS = 16_384  # at most, evenly spaced
_SOURCES = 96  # of a subject's latest items


class Tastes(NamedTuple):
    items: Ints
    """Sorted."""
    weights: Floats
    """[source, target], with an empty diagonal."""

    @classmethod
    def of(cls, starts: Ints, owned: Ints) -> "Tastes":
        """Each subject's distinct items are owned[starts[s] : starts[s + 1]]."""
        counts = np.bincount(owned)
        items = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_ITEMS, np.count_nonzero(counts > 1))])
        if not len(items):
            return cls.empty()
        gram = _gram(starts, _places(items, owned), len(items), len(starts) // _SUBJECTS + 1)
        with single_threaded_blas():
            inverse = np.linalg.inv(gram + _PENALTY * gram.diagonal().mean() * np.eye(len(items), dtype=np.float32))
        weights = (inverse / -inverse.diagonal()).astype(np.float32)
        np.fill_diagonal(weights, 0)
        return cls(items.astype(np.int32), weights / (weights.std() + np.float32(1e-9)))

    @classmethod
    def empty(cls) -> "Tastes":
        return cls(np.empty(0, np.int32), np.empty((0, 0), np.float32))

    def scores(self, sets: Sets, items: Ints) -> Floats:
        """[Q, C, DECAYS] the mean weight from each query's latest items to `items` [Q, C]; 0 for a rare one."""
        return _scores(self.weights, sets, _places(self.items, sets.items), _places(self.items, items))


def _places(known: Ints, items: Ints) -> Ints:
    place = np.searchsorted(known, items)
    return np.where(np.append(known, -9)[place] == items, place, -1)


@kernel
def _gram(starts: Ints, places: Ints, size: int, step: int) -> Floats:
    gram = np.zeros((size, size), np.float32)
    for subject in range(0, len(starts) - 1, step):
        own = places[starts[subject] : starts[subject + 1]]
        own = own[own >= 0]
        for first in own:
            for second in own:
                gram[first, second] += 1
    return gram


@kernel
def _scores(weights: Floats, sets: Sets, sources: Ints, targets: Ints) -> Floats:
    found = np.zeros((targets.shape[0], targets.shape[1], len(DECAYS)), np.float32)
    for q in range(len(targets)):
        fast, slow, fast_total, slow_total, used = 1.0, 1.0, 1.0, 1.0, 0
        for which in range(sets.bounds[q], sets.bounds[q + 1]):
            for source in sources[sets.starts[which] : sets.starts[which + 1]]:
                if source >= 0 and used < _SOURCES:
                    fast_total, slow_total, used = fast_total + fast, slow_total + slow, used + 1
                    for column in range(targets.shape[1]):
                        if targets[q, column] >= 0:
                            found[q, column, 0] += fast * weights[source, targets[q, column]]
                            found[q, column, 1] += slow * weights[source, targets[q, column]]
            fast, slow = fast * DECAYS[0], slow * DECAYS[1]
        for column in range(targets.shape[1]):
            found[q, column, 0] /= fast_total
            found[q, column, 1] /= slow_total
    return found
