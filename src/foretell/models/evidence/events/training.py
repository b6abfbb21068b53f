"""What is learned before any head: training queries, rules and the blend of sources."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import Unsupported
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.base.workers import cluster_map
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import triple_batch
from foretell.models.evidence.events.describe import MOST_EMBEDDED, EventStatistics
from foretell.models.evidence.events.rules import blank_rules, count_rules, with_rates
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented

FOLDS = 6
_LEAST_EVENTS = 100  # the fewest events with which an entity gets weights of its own
_BLEND_QUERIES = 4000

T = TypeVar("T")


@dataclass(frozen=True)
class TrainingSet:
    history: History
    queries: Rows
    """Oriented, with their answers (UNKNOWN for someone new), in time order."""
    copies: Floats
    """How many equal events each query stands for."""
    statistics: EventStatistics
    counts: Floats
    fold_starts: Floats

    def gather(
        self, times: Floats, reader: Callable[[EventStatistics, Floats], Callable[[slice], T]], chunk: int
    ) -> Iterator[T]:
        """What `reader` makes of each chunk of the training cases at these sorted times.

        The cases fall into periods. For each, `reader` gets the rules, and their counts, of the other periods
        alone. A case then never meets its own answer in a rule, just as a real query does not.
        """

        def parts() -> Iterator[T]:
            periods = (_periods(each, self.fold_starts) for each in (self.queries.time, times))
            for own, cases in zip(*periods, strict=True):
                if cases.stop > cases.start:
                    counts = count_rules(self.history.index, self.statistics.rules, self.queries.take(own))
                    rules = with_rates(self.statistics.rules, np.subtract(self.counts, counts, out=counts))
                    read = reader(self.statistics._replace(rules=rules), counts)
                    yield from cluster_map(read, chunks(cases.stop, chunk, cases.start), "Gathering evidence")

        return track(parts(), "Gathering evidence", len(times) // chunk + FOLDS)


def training_set(settings: Evidence, job: FitJob) -> TrainingSet:
    """Shared by the parts for `predict` and `when`."""
    return job.once("event study", lambda: _training_set(settings, job))


def _training_set(settings: Evidence, job: FitJob) -> TrainingSet:
    history, rng = job.history, np.random.default_rng(job.seed)
    queries, copies = _training_queries(history, settings.queries, rng)
    blank = blank_rules(history)
    counts = count_rules(history.index, blank, queries)
    calendar = history.calendar
    day, monday = (calendar.day, calendar.monday) if calendar and calendar.day > 1 / 7 else (0.0, 0.0)
    even = np.full((2, f.SOURCES), 1 / f.SOURCES, np.float32)
    statistics = EventStatistics(
        with_rates(blank, counts), even, history.layout.bipartite, _embedded(history), day, monday
    )

    sample = queries.take(np.sort(rng.permutation(queries.size)[:_BLEND_QUERIES]))
    for_objects = sample.take(~is_backward(sample.relation))
    blend = np.array(
        [_mixture(history, statistics, sample, False), _mixture(history, statistics, for_objects, True)], np.float32
    )
    starts = np.quantile(queries.time, np.arange(1, FOLDS) / FOLDS)
    return TrainingSet(history, queries, copies, statistics._replace(blend=blend), counts, starts)


def _periods(times: Floats, starts: Floats) -> list[slice]:
    cuts = [0, *np.searchsorted(times, starts).tolist(), len(times)]
    return [slice(cuts[i], cuts[i + 1]) for i in range(len(cuts) - 1)]


def _training_queries(history: History, most: int, rng: np.random.Generator) -> tuple[Rows, Floats]:
    """Both sides of each distinct event, and its copies. Of too many, the later are likelier to be kept."""
    rows = history.rows
    timed = np.flatnonzero(rows.time > TIMELESS)
    usable = timed if history.facts else timed[rows.time[timed] > rows.time[timed].min()]
    if not len(usable):
        raise Unsupported("All events have the same time, so none shows what follows another.")
    # A fit's rows are sorted, so the copies of an event lie together. Training on each would only memorise it.
    firsts = np.flatnonzero(np.append(True, np.any([np.diff(column[usable]) != 0 for column in rows], axis=0)))
    copies = np.diff(firsts, append=len(usable)).astype(np.float32)
    chosen: Ints = np.arange(2 * len(firsts))
    if len(chosen) > most:
        lateness = np.linspace(0.01, 1, len(chosen), dtype=np.float32) ** 2
        chosen = np.argpartition(rng.standard_exponential(len(chosen), np.float32) / lateness, most)[:most]
    for_objects, for_subjects = (chosen[chosen % 2 == side] // 2 for side in (0, 1))
    queries = oriented(history.as_known(rows.take(usable[firsts[for_objects]])), "object", history.inverse_bit).joined(
        oriented(history.as_known(rows.take(usable[firsts[for_subjects]])), "subject", history.inverse_bit)
    )
    order = np.lexsort((queries.object, queries.relation, queries.subject, queries.time))
    return queries.take(order), copies[np.append(for_objects, for_subjects)[order]]


def _embedded(history: History) -> Ints:
    rows, size = history.rows, history.entities
    counts = np.bincount(rows.subject, minlength=size) + np.bincount(rows.object, minlength=size)
    busiest = np.argsort(-counts, kind="stable")[: min(MOST_EMBEDDED, np.count_nonzero(counts >= _LEAST_EVENTS))]
    numbers = np.zeros(size, np.int32)
    numbers[busiest] = np.arange(1, len(busiest) + 1)
    return numbers


def _mixture(history: History, statistics: EventStatistics, queries: Rows, for_relation: bool) -> Floats:
    """The weights of the sources under which the true answers are likeliest, by expectation-maximisation."""
    weights = np.full(f.SOURCES, 1 / f.SOURCES)
    if not queries.size:
        return weights
    parts = thread_map(
        lambda c: triple_batch(history.index, statistics, queries.take(c), for_relation), chunks(queries.size, 512)
    )
    shares = f.source_shares(np.concatenate([batch.records[:, 0] for batch in parts]))
    for _ in range(30):
        credit = shares * weights
        weights = (credit / (credit.sum(axis=1, keepdims=True) + 1e-12)).sum(axis=0) + 0.01 * len(shares)
        weights /= weights.sum()
    return weights
