"""Training examples for the rest of a set: past sets, with some of their items given."""

import numpy as np

from foretell.base.arrays import Ints, ranks_within
from foretell.data.rows import UNKNOWN
from foretell.graph.ranking import PADDING
from foretell.tasks.next_set.examples import SetExamples

_MOST_GIVEN = 64
_MOST_SUBSETS = 16
_ANONYMOUS = 0.25  # the share of examples whose subject is hidden
_TRIES = 16  # for each example that is drawn


def partial_sets(examples: SetExamples, count: int, rng: np.random.Generator) -> tuple[SetExamples, Ints, Ints]:
    """`count` examples that keep only the rest of their sets, the given items [count, G], and whose they are.

    The question is about all sets that hold the given items, so a set is drawn as often as it has subsets of that many.
    Beyond a few subsets it counts no more, or the largest sets would be the only ones drawn.
    """
    which = rng.integers(examples.size, size=_TRIES * count)
    number = np.append(1, np.exp(rng.uniform(0, np.log(_MOST_GIVEN + 1), len(which) - 1))).astype(np.int64)
    sizes = examples.sizes[which]
    fewer, subsets = np.minimum(number, sizes - number), (number <= sizes).astype(np.float64)
    for taken in range(3):  # three factors of the binomial coefficient reach the cap
        subsets *= np.where(taken < fewer, (sizes - taken) / (taken + 1), 1)
    weights = np.minimum(subsets, _MOST_SUBSETS)
    drawn = rng.choice(len(which), count, p=weights / weights.sum())
    drawn = drawn[np.argsort(which[drawn], kind="stable")]
    chosen, number = examples.take(which[drawn]), number[drawn]

    example, items = chosen.pairs()
    items, place = items[np.argsort(example + rng.random(len(example)))], ranks_within(example) - 1
    shown = place < number[example]
    given = np.full((count, number.max()), PADDING, np.int32)
    given[example[shown], place[shown]] = items[shown]
    sizes = chosen.sizes - number
    subjects = np.where(rng.random(count) < _ANONYMOUS, np.int32(UNKNOWN), chosen.queries.subject)
    queries = chosen.queries._replace(subject=subjects, time=chosen.begins)
    return (
        chosen._replace(queries=queries, starts=np.cumsum(sizes) - sizes, sizes=sizes, items=items[~shown]),
        given,
        which[drawn],
    )
