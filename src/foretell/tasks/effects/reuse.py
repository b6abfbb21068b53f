"""The path through the cases themselves: to a similar cause, to its effect, and to that effect's value.

In the graph this takes four steps (to a shared value, back to the past cause, on to its effect, and to the value),
which is one more than a path may have. Without it, nothing leads from a class of causes to a class of effects.
"""

import numpy as np

from foretell.base.arrays import Array, Ints, paired, parted
from foretell.graph.paths import STEPS, STOP
from foretell.tasks.effects.graph import CaseGraph
from foretell.tasks.effects.paths import SMOOTHING, PathEnds, PathRules
from foretell.tasks.effects.question import RetrievedCases

REUSE = STOP - 1
"""Stands for each step of this path in `PathRules.steps`."""

_VALUES = 256  # of one case under one property


def with_reuse(
    graph: CaseGraph, cases: RetrievedCases, properties: Ints, rules: PathRules, reached: PathEnds
) -> tuple[PathRules, PathEnds]:
    """Add this path for each property. A walk through a case counts by its similarity, the nearest case as 1.

    Like any path it is scored on the cases: each one is predicted from the others, and never from itself.
    """
    size = len(properties)
    weight = (cases.similarity + 1e-3) / (cases.similarity.max(initial=0) + 1e-3)
    pair, values = graph.neighbours(cases.effects, properties[:, None], _VALUES)
    place, case = np.divmod(pair, max(len(weight), 1))
    keys, which, holders = np.unique(paired(place, values), return_inverse=True, return_counts=True)
    asked, reaches = parted(keys)
    arrivals: Array = np.bincount(which, weight[case], len(keys))
    others = np.bincount(place[np.diff(pair, prepend=-1) > 0], minlength=size) - 1
    hits: Array = np.bincount(asked, arrivals * (holders - 1), size)
    walks: Array = np.bincount(asked, arrivals, size) * others
    # Half a hit in advance gives a lone case, which no other can confirm, a score above 0.
    added = PathRules(
        np.arange(size), np.full((size, STEPS), REUSE, np.int32), hits, walks, (hits + 0.5) / (walks + SMOOTHING)
    )
    further = PathEnds(len(rules.score) + asked, reaches, arrivals)
    return (
        PathRules._make(np.concatenate(pair) for pair in zip(rules, added, strict=True)),
        PathEnds._make(np.concatenate(pair) for pair in zip(further, reached, strict=True)),
    )
