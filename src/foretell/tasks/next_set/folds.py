"""Folds of examples, so that no query is scored with tables that have counted its own answer.

Each fold gets tables of its own: from the time before it on a shared clock, and from the other subjects if not.
"""

from collections.abc import Iterator

import numpy as np

from foretell.data.rows import OPEN, Rows
from foretell.tasks.next_set.examples import SetCorpus, SetExamples

_FOLDS = 4
_CUTS = (0.2, 0.5, 0.7, 0.87)  # shares of the sets that come before each fold


def deal(corpus: SetCorpus, count: int, ordered: bool, rng: np.random.Generator) -> list[tuple[Rows, SetExamples]]:
    """Up to `count` examples, in folds. With each come the owners whose sets its tables may count."""
    return list((_by_time if ordered else _by_subject)(corpus, count, rng))


def _by_subject(corpus: SetCorpus, count: int, rng: np.random.Generator) -> Iterator[tuple[Rows, SetExamples]]:
    """Each fold's owners to count, and its examples: the latest sets of the other subjects."""
    examples = corpus.examples
    examples = examples.take(np.argsort(examples.age + rng.random(examples.size))[:count])
    fold = rng.permutation(corpus.owners.subject.max() + 1) % _FOLDS
    for place in np.unique(fold[examples.queries.subject]):
        others = corpus.owners.take(fold[corpus.owners.subject] != place)
        yield others, examples.take(fold[examples.queries.subject] == place)


def _by_time(corpus: SetCorpus, count: int, rng: np.random.Generator) -> Iterator[tuple[Rows, SetExamples]]:
    """Each fold's owners, as of its start, and its examples."""
    examples = corpus.examples
    times = examples.queries.time
    cuts = np.unique(np.quantile(times[examples.queries.relation == OPEN], _CUTS, method="higher"))
    fold = np.searchsorted(cuts, times, "right") - 1
    chosen = np.flatnonzero(fold >= 0)
    chosen = chosen[np.argsort(rng.random(len(chosen)) / (1 + fold[chosen]))[:count]]
    for place in np.unique(fold[chosen]):
        some = examples.take(np.sort(chosen[fold[chosen] == place]))
        # People ask at the moment of a set, or at any time since the one before.
        wait = np.maximum(some.queries.time - np.maximum(some.previous + 1, cuts[place]), 0)
        early = np.floor(np.maximum(rng.uniform(-1, 1, some.size), 0) * wait + 0.5)
        queries = some.queries._replace(time=some.queries.time - np.minimum(early, wait))
        owners = corpus.owners._replace(time=np.full(corpus.owners.size, cuts[place]))
        yield owners, some._replace(queries=queries, age=np.zeros_like(some.age))
