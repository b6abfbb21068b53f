"""Training examples for the set models: past sets, each with the query that came just before it, and their folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, among, paired, parted, spans
from foretell.base.errors import Unsupported
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import NO_SET, History
from foretell.graph.index import Index
from foretell.graph.sets import Sequences, Sets, later_event_times, sequences, set_events, set_queries
from foretell.tasks.fitting import FitJob

SMALL_SETS = 4
"""Sets of fewer items, on average, are more like steps than like baskets."""

_EVENTS = 1_000_000  # the most that a fit reads
_EACH = 4096  # events of one subject, where the fit cannot read everything
_FOLDS = 4
_BETWEEN = 8  # of a subject's events after a set may each prompt a query
_CUTS = (0.2, 0.5, 0.7, 0.87)  # shares of the sets that come before each fold


class SetExamples(NamedTuple):
    """Sets to forecast. A query's time is that of its set's first event, so it sees nothing of the set."""

    queries: Rows
    previous: Floats
    """When the set before it ended; −inf if there is none."""
    age: Ints
    """How many sets came after it."""
    starts: Ints
    """Set i is items[starts[i] : starts[i] + sizes[i]]."""
    sizes: Ints
    items: Ints
    begins: Floats
    """When the set began. A query may be moved before that."""

    @classmethod
    def of(cls, owners: Rows, sets: Sets) -> "SetExamples":
        """Every one of the `sets` that `owners` have."""
        query, age = sets.query, sets.age
        previous = np.where(age + 1 < sets.lengths[query], np.roll(sets.last, -1), -np.inf)
        queries = owners.take(query)._replace(time=sets.first)
        return cls(queries, previous, age, sets.starts[:-1], sets.sizes, sets.items, sets.first)

    @property
    def size(self) -> int:
        return self.queries.size

    def take(self, which: Array | slice) -> "SetExamples":
        age, starts, sizes = self.age[which], self.starts[which], self.sizes[which]
        queries, previous = self.queries.take(which), self.previous[which]
        return SetExamples(queries, previous, age, starts, sizes, self.items, self.begins[which])

    def pairs(self) -> tuple[Ints, Ints]:
        """Every (example, item), flat."""
        return np.repeat(np.arange(self.size), self.sizes), self.items[spans(self.starts, self.sizes)]

    def hold(self, example: Ints, items: Ints) -> Bools:
        """Whether the examples' sets hold the items. The arguments broadcast."""
        return among(paired(example, items), np.sort(paired(*self.pairs())))


@dataclass(frozen=True)
class SetCorpus:
    """The sequences that a fit reads: all of them, or on very large data the latest events of some subjects."""

    sequences: Sequences
    owners: Rows
    """Each subject with the relation OPEN and then, where there are several, with each of its relations."""
    examples: SetExamples

    @classmethod
    def of(cls, history: History, seed: int) -> Self:
        rows, numbers = set_events(history, np.arange(len(history), dtype=np.int32))
        if rows.size > _EVENTS:
            chosen = _sample_events(rows, np.random.default_rng(seed))
            rows = rows.take(chosen)
            found = Sequences.of(history, rows, numbers[chosen])
        else:
            found = sequences(history)
        owners = set_queries(np.unique(rows.subject), np.inf)
        if found.by_relation:
            subjects, relations = parted(np.unique(paired(rows.subject, rows.relation)))
            owners = owners.joined(set_queries(subjects, np.inf, relations))
        examples = SetExamples.of(owners, found.before(owners))
        if not np.any((examples.previous > -np.inf) & (examples.queries.relation == OPEN)):
            raise Unsupported("No subject has more than one set, so nothing shows what follows a set.")
        return cls(found, owners, examples)


def with_validation(job: FitJob) -> History:
    """The job's history, followed by its validation rows."""
    history, validation = job.history, job.validation
    if validation is None:
        return history
    true = slice(None) if validation.labels is None else validation.labels
    sets = np.full(validation.rows.size, NO_SET, np.int32) if validation.sets is None else validation.sets
    return history.like(history.rows.joined(validation.true_rows), np.concatenate([history.sets, sets[true]]))


def _sample_events(rows: Rows, rng: np.random.Generator) -> Ints:
    """The positions of the latest events of a random share of the subjects."""
    counts = np.bincount(rows.subject)
    subjects = rng.permutation(np.flatnonzero(counts))
    each = max(_EACH, _EVENTS // len(subjects))
    wanted = np.zeros(len(counts), bool)
    wanted[subjects[np.cumsum(np.minimum(counts[subjects], each)) <= _EVENTS]] = True
    chosen = np.flatnonzero(wanted[rows.subject])
    chosen = chosen[np.lexsort((rows.time[chosen], rows.subject[chosen]))]
    ends = np.cumsum(counts * wanted)[rows.subject[chosen]]
    return np.sort(chosen[ends - np.arange(len(chosen)) <= each])


def split_folds(
    corpus: SetCorpus, count: int, shared_clock: bool, rng: np.random.Generator, index: Index | None = None
) -> list[tuple[Rows, SetExamples]]:
    """Up to `count` examples in folds, each with the owners whose sets may be counted for its statistics.

    No query may be scored with statistics that have counted its answer. So they come from the time before the fold on
    a shared clock, and from the other subjects without one. With the `index`, sets are also asked about right after a
    subject's other events.
    """
    return list(_by_time(corpus, count, rng, index) if shared_clock else _by_subject(corpus, count, rng))


def _by_subject(corpus: SetCorpus, count: int, rng: np.random.Generator) -> Iterator[tuple[Rows, SetExamples]]:
    """Each fold's owners to count, and its examples: the latest sets of the other subjects."""
    examples = corpus.examples
    examples = examples.take(np.argsort(examples.age + rng.random(examples.size))[:count])
    fold = rng.permutation(corpus.owners.subject.max() + 1) % _FOLDS
    for place in np.unique(fold[examples.queries.subject]):
        others = corpus.owners.take(fold[corpus.owners.subject] != place)
        yield others, examples.take(fold[examples.queries.subject] == place)


def _by_time(
    corpus: SetCorpus, count: int, rng: np.random.Generator, index: Index | None
) -> Iterator[tuple[Rows, SetExamples]]:
    """Each fold's owners, as of its start, and its examples.

    A set is asked about right after the one before it, and again after a wait drawn from everyone's if it has not come
    by then. The wait does not depend on the set, so it tells just what it tells a user: that nothing has come so far.
    Baskets are also asked about at the till, so for them the first query comes as the set begins.
    """
    examples = corpus.examples
    times, follows = examples.queries.time, examples.previous > -np.inf
    cuts = np.unique(np.quantile(times[examples.queries.relation == OPEN], _CUTS, method="higher"))
    gaps = np.where(follows, times - examples.previous, 0)
    moments = [examples.previous + 1, examples.previous + rng.choice(gaps[follows | ~follows.any()], len(gaps))]
    if index is not None:
        skipped = np.floor((_BETWEEN + 1) ** rng.random(len(gaps))).astype(np.int64) - 1
        moments.append(later_event_times(index, examples.queries.subject, examples.previous, skipped) + 1)
    when, at_till = np.column_stack(moments), examples.sizes.mean() >= SMALL_SETS
    asked = (when > when[:, :1]) & (when <= times[:, None])
    asked[:, 0], when[:, 0] = True, np.where(follows & ~at_till, np.minimum(when[:, 0], times), times)
    fold = np.searchsorted(cuts, times, "right") - 1
    which, turn = np.nonzero(asked & (fold >= 0)[:, None])
    chosen = np.sort(np.argsort(rng.random(len(which)) / (1 + fold[which]))[:count])
    which, turn = which[chosen], turn[chosen]
    for place in np.unique(fold[which]):
        inside = fold[which] == place
        some = examples.take(which[inside])
        queries = some.queries._replace(time=when[which[inside], turn[inside]])
        owners = corpus.owners._replace(time=np.full(corpus.owners.size, cuts[place]))
        yield owners, some._replace(queries=queries, age=np.zeros_like(some.age))
