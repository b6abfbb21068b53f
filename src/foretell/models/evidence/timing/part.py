"""The part of the default model that answers `when` and `outlook`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretell.base.arrays import Array, Floats, Ints, stacked
from foretell.base.errors import Unsupported
from foretell.base.threads import chunks, thread_map
from foretell.base.workers import cluster_map
from foretell.data.clock import NO_CALENDAR
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.index import known_triples
from foretell.graph.triples import lower_first
from foretell.learning.head import HeadShape
from foretell.models.evidence.events.describe import EventStatistics
from foretell.models.evidence.events.training import TrainingSet, training_set
from foretell.models.evidence.settings import Evidence
from foretell.models.evidence.timing import patterns as p
from foretell.models.evidence.timing.cases import Cases, draw_open, draw_triples
from foretell.models.evidence.timing.cycles import count_cycles
from foretell.models.evidence.timing.delays import count_delays
from foretell.models.evidence.timing.forecast import (
    FEATURES,
    FIXED_OUTPUTS,
    Guesses,
    HazardNetwork,
    Targets,
    fit_heads,
    head_inputs,
)
from foretell.models.evidence.timing.mixture import Members, MixedHazard, Mixture, Terms
from foretell.models.evidence.timing.proposals import likeliest_ends, proposals
from foretell.models.evidence.timing.rates import fit_rate_prior
from foretell.models.evidence.timing.schedules import peers_among
from foretell.tasks.fitting import FitJob
from foretell.tasks.when.follow_ups import FollowUpRules, follow_ups
from foretell.tasks.when.hazard import Hazard, Window
from foretell.tasks.when.outlook import Filter

_INTERVALS = 32
_CASES_PER_EVENT, _LEAST_CASES = 4, 5000
_MIXTURE_CASES = 45_000
_MEMBERS = 12  # objects that an open one is made of
_CHUNK = 512


@dataclass(frozen=True)
class TimingEvidence:
    statistics: EventStatistics
    counted: p.TimingStatistics
    follow_ups: FollowUpRules
    edges: Floats
    """The waits at which the future is cut into intervals."""
    triples: HazardNetwork
    open: HazardNetwork

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history, rng = job.history, np.random.default_rng(0)  # the seed is for the heads alone
        if history.latest - history.earliest < 1:
            raise Unsupported("All events have the same time, so there are no waits to learn from.")
        cell, rows = max(1, round(history.scales[0] / 30)), history.rows
        ends = np.round(np.geomspace(1, np.ceil((history.until - history.earliest) / cell), _INTERVALS))
        edges = cell * np.unique(np.append(0, np.minimum(np.maximum(ends, np.arange(1, _INTERVALS + 1)), ends[-1])))
        cycles = count_cycles(history, history.calendar or NO_CALENDAR)
        delays, halved = count_delays(history, rng)
        timed = rows.take(rows.time >= history.earliest)
        priors = fit_rate_prior(history, timed), fit_rate_prior(history, timed.having("object", timed.subject))
        counted = p.TimingStatistics(
            cycles, halved, *priors, np.empty((0, 3)), bool(np.any(rows.subject == rows.object))
        )
        known = known_triples(history.index, history.until)
        known = known.take(np.arange(0, known.size, known.size // _MIXTURE_CASES + 1))
        counted = counted._replace(peers=peers_among(p.find_patterns(history, counted, known, np.zeros(1)).schedules))
        training, rules = training_set(settings, job), follow_ups(job)
        blank = HazardNetwork(Mixture(np.empty(0)), (), np.empty(0))
        part = cls(training.statistics, counted, rules, edges, blank, blank)

        count = min(settings.queries, max(_LEAST_CASES, _CASES_PER_EVENT * len(history)))
        cases = draw_triples(history, rules, count, cell, rng)
        sample = draw_triples(history, rules, min(_MIXTURE_CASES, 4 * count), cell, rng)
        part = replace(part, triples=part._fitted(settings, training, sample, cases, job.seed))
        members = min(_MEMBERS, len(np.unique(rows.object[-10_000:])))
        cases = draw_open(history, rules, min(count // 3, settings.queries // (2 * members)), cell, rng)
        sample = draw_open(history, rules, min(_MIXTURE_CASES // (members + 3), count), cell, rng)
        return replace(
            part,
            open=part._fitted(settings, training, sample, cases, job.seed),
            counted=counted._replace(delays=delays),
        )

    @property
    def reach(self) -> float:
        return float(self.edges[-1])

    def hazard(self, history: History, queries: Rows, after: Floats) -> Hazard:
        own, late = self._unbounded(history, queries, after), np.flatnonzero(after >= 1)
        if not len(late):
            return own
        return _Bounded(
            self.edges, own, late, after[late], self._unbounded(history, queries.take(late), after[late] % 1)
        )

    def _unbounded(self, history: History, queries: Rows, after: Floats) -> Hazard:
        is_open = queries.object == OPEN
        order = np.lexsort((queries.relation, queries.subject, queries.time, is_open))
        split = queries.size - int(is_open.sum())
        parts = [order[chunk] for chunk in (*chunks(split, _CHUNK), *chunks(queries.size, _CHUNK // 4, split))]
        found = cluster_map(lambda which: self._hazard(history, queries.take(which), after[which]), parts, "Timing")
        return _Joined(self.edges, parts, list(found))

    def screen(self, history: History, triples: Rows, window: Window) -> Floats:
        """A quick guess at the chance of each triple: the mixture's, with the whole window as one interval."""
        edges = np.array([0, max(np.ceil(window.within.item()), 1)])

        def guess(chunk: slice) -> Floats:
            some = _spelled(history, triples.take(chunk))
            patterns = p.find_patterns(history, self.counted, some, window.after)
            return Guesses.of(history, patterns, edges).mixed(self.triples.mixture).chance(edges[1])

        return np.concatenate([np.empty(0), *thread_map(guess, chunks(triples.size, 8 * _CHUNK))])

    def proposals(self, history: History, wanted: Filter, time: float) -> Rows:
        return proposals(history, self.statistics, self.counted.delays, self.follow_ups, wanted, time)

    def _hazard(self, history: History, queries: Rows, after: Floats) -> MixedHazard:
        """For queries whose objects are all OPEN, or all given."""
        network = self.open if queries.object[0] == OPEN else self.triples
        queries = _spelled(history, queries)
        return network.hazard(history, self.statistics, queries, self._guesses(history, queries, after))

    def _guesses(self, history: History, queries: Rows, after: Floats) -> Guesses:
        members = None
        if queries.object[0] == OPEN:
            triples, query = likeliest_ends(history, self.statistics, queries, "object", _MEMBERS)
            members = Members(self._hazard(history, triples, after[query]), query) if len(query) else None
        return Guesses.of(history, p.find_patterns(history, self.counted, queries, after), self.edges, members)

    def _fitted(
        self, settings: Evidence, training: TrainingSet, sample: Cases, cases: Cases, seed: int
    ) -> HazardNetwork:
        """The mixture is fitted on the `sample`, and the heads on the `cases`."""
        history = training.history
        # Early in a record few entities are known, so shares of the whole mean something else than they will.
        sample, cases = sample.take(slice(sample.size // 3, None)), cases.take(slice(cases.size // 6, None))
        is_open = cases.queries.object[0] == OPEN
        size = _CHUNK // 4 if is_open else _CHUNK

        def terms(chunk: slice) -> tuple[Array, ...]:
            some = sample.take(chunk)
            guesses = self._guesses(history, some.queries, some.after)
            near = some.waits < horizon
            own = guesses.patterns.own
            return (
                *guesses.mixture_terms(np.minimum(some.waits, horizon), some.came & near),
                own["kind"],
                guesses.windows,
            )

        # The mixture has one weight for all waits, so the long ones, which few ask about, must not set it.
        horizon = self.edges[np.searchsorted(self.edges, self.reach / 6)]
        *columns, kinds, windows = stacked(cluster_map(terms, chunks(sample.size, size), "Timing"), sample.size)
        mixture = Mixture.fit(Terms(*columns), kinds, windows, sample.worth(kinds, p.CLASSES))

        def reader(statistics: EventStatistics, _: Floats) -> Callable[[slice], tuple[Array, ...]]:
            def read(chunk: slice) -> tuple[Array, ...]:
                some = cases.take(chunk)
                guesses = self._guesses(history, some.queries, some.after)
                guess = guesses.mixed(mixture)
                inputs, signals = head_inputs(history, statistics, some.queries, guess)
                return *inputs, *Targets.of(guesses, guess, signals, some.waits, some.came), guess.patterns.own["kind"]

            return read

        outputs = FIXED_OUTPUTS + len(self.edges) - 1
        shape = HeadShape(
            len(FEATURES), self.statistics.token_count, self.statistics.context_count, outputs, settings.width, 0
        )
        return HazardNetwork(
            mixture, *fit_heads(settings, shape, training.gather(cases.queries.time, reader, size), cases, seed)
        )


@dataclass
class _Joined(Hazard):
    """The hazards of chunks of the queries, with each chunk's positions."""

    edges: Floats
    positions: Sequence[Ints]
    parts: list[MixedHazard]

    def __len__(self) -> int:
        return sum(map(len, self.positions))

    def cumulative(self, waits: Floats) -> Floats:
        total = np.empty(waits.shape)
        found = thread_map(lambda i: self.parts[i].cumulative(waits[self.positions[i]]), range(len(self.parts)))
        for which, part in zip(self.positions, found, strict=True):
            total[which] = part
        return total


@dataclass
class _Bounded(Hazard):
    """No window that opens `late` is likelier than the one that opens at once and closes with it."""

    edges: Floats
    own: Hazard
    late: Ints
    after: Floats
    at_once: Hazard

    def __len__(self) -> int:
        return len(self.own)

    def cumulative(self, waits: Floats) -> Floats:
        total = self.own.cumulative(waits)
        bound = self.at_once.cumulative(waits[self.late] + np.floor(self.after)[:, None])
        total[self.late] = np.minimum(total[self.late], bound)
        return total


def _spelled(history: History, queries: Rows) -> Rows:
    """An undirected pair has one chance, whichever end is named first."""
    if not history.layout.undirected or queries.object[0] == OPEN:
        return queries
    return lower_first(queries)
