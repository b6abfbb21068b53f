"""What is learned before any head: training queries, rules and the blend of sources."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, stacked
from foretell.base.errors import Unsupported
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.base.workers import cluster_map
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.learning.calibration import most_likely
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import Asking, triple_batch
from foretell.models.evidence.events.describe import MOST_EMBEDDED, MOST_STEPS, EventStatistics
from foretell.models.evidence.events.due import due_chains
from foretell.models.evidence.events.rules import blank_rules, count_rules, with_rates
from foretell.models.evidence.events.sources import FEW_PEERS, MANY_PEERS
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented

FOLDS = 6
_LEAST_EVENTS = 100  # the fewest events with which an entity gets weights of its own
_BLEND_QUERIES = 3000  # for each side
_UNPROVEN_WEIGHT, _BLEND_PRECISION = 0.005, 0.3  # the prior on a source's weight, and on its logarithm
_EVEN = 0.3  # the most weight that is spread evenly over the sources
_CLEAR_GAIN = 0.1  # in log-likelihood for each query, over plain counts
_WORTH_PEERS = 0.2  # the share of answers that the peers' steps must explain, to be read in depth
_NEARLY_ALL = 0.9
_GIANT = 20  # times the events that three askers in four stay within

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
    statistics = EventStatistics(
        rules=with_rates(blank, counts),
        blend=np.full((3, f.SOURCES), 1 / f.SOURCES, np.float32),
        peers=np.full(2, MANY_PEERS, np.int32),
        bipartite=history.layout.bipartite,
        loops=bool(np.any(history.rows.subject == history.rows.object)),
        steps=_steps(history),
        busiest=_embedded(history),
        day=day,
        monday=monday,
        epoch=float(calendar.ticks[-1] - calendar.days[-1] * day) if calendar else 0.0,
    )
    sides = [np.flatnonzero(is_backward(queries.relation) == side) for side in (False, True)]
    sides = [which[:: len(which) // _BLEND_QUERIES + 1] for which in sides]

    def mixture(side: int, for_relation: bool = False) -> tuple[Floats, Floats]:
        return _mixture(history, statistics, queries.take(sides[side]), copies[sides[side]], for_relation)

    for side in range(2):
        statistics.blend[side], explained = mixture(side)
        if explained[f.TOGETHER : f.TWO_STEPS + 1].sum() < _WORTH_PEERS:
            statistics.peers[side] = FEW_PEERS
            statistics.blend[side], _ = mixture(side)
    statistics.blend[2], _ = mixture(0, for_relation=True)
    starts = np.quantile(queries.time, np.arange(1, FOLDS) / FOLDS)
    return TrainingSet(history, queries, copies, statistics, counts, starts)


def later_preferred(count: int, most: int, rng: np.random.Generator) -> Ints:
    """At most `most` of range(count), in order. The later are likelier to be kept."""
    if count <= most:
        return np.arange(count)
    lateness = np.linspace(0.01, 1, count, dtype=np.float32) ** 2
    return np.sort(np.argpartition(rng.standard_exponential(count, np.float32) / lateness, most)[:most])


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
    askers = (column[usable[firsts]] for column in (rows.subject, rows.object))
    chosen = np.flatnonzero(np.column_stack([_without_giants(side) for side in askers]))
    chosen = chosen[later_preferred(len(chosen), most, rng)]
    for_objects, for_subjects = (chosen[chosen % 2 == side] // 2 for side in (0, 1))
    queries = oriented(history.as_known(rows.take(usable[firsts[for_objects]])), "object", history.inverse_bit).joined(
        oriented(history.as_known(rows.take(usable[firsts[for_subjects]])), "subject", history.inverse_bit)
    )
    order = np.lexsort((queries.object, queries.relation, queries.subject, queries.time))
    return queries.take(order), copies[np.append(for_objects, for_subjects)[order]]


def _without_giants(askers: Ints) -> Bools:
    """Which queries to keep, so that no asker outweighs the rest. Chances given the asker stay as they are."""
    counts = np.bincount(askers)
    most = max(_GIANT * np.quantile(counts[counts > 0], 0.75, method="lower"), (len(askers) - counts.max()) / 4)
    if counts.max() <= most:
        return np.ones(len(askers), bool)
    return np.random.default_rng(0).random(len(askers), np.float32) * counts[askers] < most


def _embedded(history: History) -> Ints:
    rows, size = history.rows, history.entities
    counts = np.bincount(rows.subject, minlength=size) + np.bincount(rows.object, minlength=size)
    return _numbered(counts * (counts >= _LEAST_EVENTS), MOST_EMBEDDED)


def _steps(history: History) -> Ints:
    counts = np.bincount(history.rows.object, minlength=history.entities)
    numbers = _numbered(counts, MOST_STEPS)
    return numbers * (counts[numbers > 0].sum() >= _NEARLY_ALL * len(history))


def _numbered(counts: Ints, most: int) -> Ints:
    """1, 2, ... for the `most` largest counts, and 0 for the others and for counts of 0."""
    largest = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    numbers = np.zeros(len(counts), np.int32)
    numbers[largest] = np.arange(1, len(largest) + 1)
    return numbers


def _mixture(
    history: History, statistics: EventStatistics, queries: Rows, copies: Floats, for_relation: bool
) -> tuple[Floats, Floats]:
    """The weights of the sources under which the true answers are likeliest, and the share of them that each explains.

    A source is judged only by the queries for which it had an answer. Without evidence, the blend is the asker's fading
    counts, shrunk towards what is popular.
    """
    prior = np.full(f.SOURCES, np.log(_UNPROVEN_WEIGHT))
    prior[[f.OWN_SLOW if for_relation else f.OWN_COUNT, f.POPULAR]] = 0, -1
    if not queries.size:
        return np.exp(prior), np.zeros(f.SOURCES)
    due = due_chains(history, statistics.day, statistics.epoch)

    def read(which: slice) -> tuple[Floats, Floats]:
        some = queries.take(which)
        batch = triple_batch(history.index, statistics, some, for_relation, Asking.plainly(some, due))
        return f.source_shares(batch.records[:, 0]), batch.strengths

    shares, strengths = stacked(thread_map(read, chunks(queries.size, 512)), queries.size)
    found = shares.max(axis=1) > 1e-9
    usual = (strengths.sum(axis=0, dtype=float) + 1) / (np.count_nonzero(strengths, axis=0) + 1)
    strengths = strengths[found] / usual
    shares, counts = shares[found] * strengths, copies[found] / copies.mean()

    def misfit(logarithms: Floats) -> tuple[float, Floats]:
        weights = np.exp(logarithms - logarithms.max()) + 1e-12
        hits, totals = shares @ weights, strengths @ weights
        return float(counts @ np.log(totals / hits)), weights * (counts / totals @ strengths - counts / hits @ shares)

    fitted = most_likely(misfit, prior, _BLEND_PRECISION)
    weights, gain = np.exp(fitted), (misfit(prior)[0] - misfit(fitted)[0]) / queries.size
    explained = weights * (counts / (shares @ weights) @ shares) / max(len(shares), 1)
    # Where plain counts do not explain the answers, a large head does better with candidates from every source.
    unexplained = max(1 - explained[[f.OWN_COUNT, f.POPULAR]].sum(), 0)
    even = _EVEN * unexplained * min(queries.size / _BLEND_QUERIES * 2, 1) ** 2
    even *= np.clip(gain / _CLEAR_GAIN, 0, 1) ** 2
    total = np.median(strengths @ weights) if len(strengths) else 1.0
    return ((1 - even) * weights / total + even / f.SOURCES) / usual, explained
