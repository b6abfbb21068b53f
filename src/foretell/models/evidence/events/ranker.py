"""A head over candidates: its training, and its probabilities.

A row's logit is the logarithm of its share in the blend of fading counts, plus the head's correction.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, stacked
from foretell.base.threads import chunks
from foretell.base.workers import cluster_map
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.learning.head import (
    Examples,
    Head,
    HeadShape,
    Inputs,
    Pack,
    Schedule,
    cross_train,
    gather_examples,
    softmax_loss,
    train,
)
from foretell.learning.odds import log_softmax
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import (
    CANDIDATES,
    NEW,
    OUTSIDE_POOL,
    REST_OF_POOL,
    Asking,
    CandidateBatch,
    candidate_batch,
)
from foretell.models.evidence.events.cases import Cases
from foretell.models.evidence.events.describe import ASKED, EventStatistics
from foretell.models.evidence.events.due import due_chains
from foretell.models.evidence.events.training import TrainingSet
from foretell.models.evidence.events.tuning import Outcomes, Tuning
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented

_ALWAYS = 8  # the best candidates, which are in every training query and which every row may look at
_DRAWN = 13  # further rows in a training query, each drawn from a band of ranks
_PASSES = 2 / 3  # of the setting: orthogonalised steps need fewer
_PILOT = 2000  # cases from which features are scaled
_FEW_CASES, _MEMBERS = 16_000, 4  # so few are learned by the mean of so many narrow heads
_MOST_HELD_OUT, _HELD_BLOCKS = 5000, 20  # of the cases, to calibrate on where there are no validation rows
_TUNING_EVENTS = 200, 8000  # the fewest validation rows that are worth it, and the most that are used
_PRIOR_CASES, _LEAST_DECAY = 4000, 0.7  # the cases at which the head's weight decay is 1, and its least
_TRUSTS = np.linspace(0, 1.2, 13)
_CHUNK = 128


@dataclass(frozen=True)
class CandidateRanker:
    head: Head
    candidates: int
    for_relation: bool
    tuning: Tuning

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob, training: TrainingSet, chosen: Ints, for_relation: bool) -> Self:
        """Train on the `chosen` of the training queries, and calibrate on cases that the head has not seen."""
        history, statistics = training.history, training.statistics
        rng = np.random.default_rng(0)  # every seed gets the same cases, so little data gives much the same head
        known_ids = history.known_ids["relation" if for_relation else "object"]
        candidates = min(settings.candidates // 3 if for_relation else settings.candidates, max(known_ids.size, 2))
        cases = Cases.of(history, training.queries.take(chosen), training.copies[chosen], for_relation, rng)
        drawn = _DrawnCases.of(history, cases, for_relation, candidates, rng)

        def gather(pack: Pack[_Targets]) -> Iterator[Examples[_Targets]]:
            return training.gather(cases.times, lambda fold, _: lambda which: pack(drawn.examples(fold, which)), _CHUNK)

        pilot = drawn.examples(statistics, np.sort(rng.permutation(cases.size)[:_PILOT]))
        scaler, (inputs, targets, _) = gather_examples(gather, cases.size, [pilot])
        lead = CANDIDATES + min(_ALWAYS, candidates)
        shape = HeadShape(len(f.FEATURES), statistics.token_count, statistics.context_count, 1, settings.width, lead)
        loss = softmax_loss(targets.truth, targets.offsets + targets.prior, targets.weights)
        validation = None if for_relation else _validation_cases(job, candidates, rng)
        schedule = _schedule(settings, cases.size)

        if cases.size <= _FEW_CASES:
            head, unseen = cross_train(shape, scaler, inputs, loss, schedule, job.seed, _MEMBERS)
            everyone = np.arange(cases.size)
            trust = min(_TRUSTS.tolist(), key=lambda factor: loss(unseen * factor, everyone)[0])
            head, held = head.scaled(trust), everyone[cases.size // 2 :]
            corrections = unseen[held] * trust
        else:
            mask = None if validation else _held_out(cases.size)
            head = train(shape, scaler, inputs, loss, schedule, job.seed, mask)
            held = np.arange(0) if mask is None else np.flatnonzero(mask)
            corrections = head(inputs.take(held))
        outcomes = _Targets._make(column[held] for column in targets).outcomes(corrections)
        if validation:
            outcomes = validation.outcomes(head, statistics)
        return cls(head, candidates, for_relation, Tuning.fit(outcomes, len(statistics.rules.rates) + 1))

    def rank(
        self, history: History, statistics: EventStatistics, queries: Rows, known: Ints, upcoming: bool
    ) -> Ranking:
        """For oriented queries, of which `known` values could be the answer. Evidence stands at `until` at the latest.

        The rest of the pool splits its outcome's chance by the blend, and those outside it evenly.
        """
        due = due_chains(history, statistics.day, statistics.epoch)
        asking = Asking(queries.time, np.full(queries.size, upcoming), due)
        queries = queries._replace(time=np.minimum(queries.time, history.until))
        bands = np.arange(self.candidates + 1)
        batch = candidate_batch(history.index, statistics, queries, self.for_relation, bands, None, asking)
        logits: Floats = _prior(batch.records) + self._corrections(batch.inputs)
        logits = self.tuning.apply(logits, asking.upcoming, batch.contexts[:, ASKED])
        outcomes, shares = log_softmax(logits + _offsets(batch, known)), batch.pool_shares
        rest = np.maximum(batch.records["blend"][:, REST_OF_POOL, 0], np.float32(1e-30))
        with np.errstate(divide="ignore"):
            scores = np.log(shares) + (outcomes[:, REST_OF_POOL] - np.log(rest))[:, None]
        scores[:, : self.candidates] = outcomes[:, CANDIDATES : CANDIDATES + shares.shape[1]]
        outside = np.log(np.maximum(known - batch.pool_size, 1), dtype=np.float32)
        return Ranking(batch.pool_ids, scores, outcomes[:, OUTSIDE_POOL] - outside)

    def _corrections(self, inputs: Inputs) -> Floats:
        """Counts that have outgrown the training data are scaled down together, as clipping would make them equal.

        Where most are far beyond it, the head is guessing, and its correction fades to leave the blend.
        """
        excess = np.maximum(inputs.features[:, CANDIDATES] - self.head.scaler.largest, 0) * f.COUNTS
        if not excess.any():
            return self.head(inputs)[..., 0]
        inputs.features[:] -= excess[:, None]
        beyond = np.maximum(np.median(excess[:, f.COUNTS], axis=1, keepdims=True) - 1, 0)
        return self.head(inputs)[..., 0] / (1 + 3 * beyond**2)


class _Targets(NamedTuple):
    truth: Ints
    offsets: Floats
    prior: Floats
    weights: Floats
    upcoming: Bools
    asked: Ints

    def outcomes(self, corrections: Floats) -> Outcomes:
        logits = self.prior + corrections[..., 0]
        return Outcomes(logits, self.offsets, self.truth, self.weights, self.upcoming, self.asked)


class _DrawnCases(NamedTuple):
    """Cases, and the draws that pick their candidates."""

    history: History
    cases: Cases
    for_relation: bool
    bands: Ints
    draws: Floats
    known: Ints

    @classmethod
    def of(cls, history: History, cases: Cases, for_relation: bool, candidates: int, rng: np.random.Generator) -> Self:
        bands, queries = _bands(candidates), cases.queries
        subjects, relations, objects = (known_ids.count(queries.time) for known_ids in history.known_ids.values())
        known = relations if for_relation else np.where(is_backward(queries.relation), subjects, objects)
        return cls(history, cases, for_relation, bands, rng.random((cases.size, len(bands) - 1), np.float32), known)

    def examples(self, statistics: EventStatistics, which: Ints | slice) -> Examples[_Targets]:
        (queries, _, upcoming, weights), history = self.cases.take(which), self.history
        asking = Asking(queries.time, upcoming, due_chains(history, statistics.day, statistics.epoch))
        batch = candidate_batch(
            history.index, statistics, queries, self.for_relation, self.bands, self.draws[which], asking
        )
        offsets = _offsets(batch, self.known[which])
        targets = _Targets(batch.truth, offsets, _prior(batch.records), weights, upcoming, batch.contexts[:, ASKED])
        return Examples(batch.inputs, targets, offsets > -np.inf)

    def outcomes(self, head: Head, statistics: EventStatistics) -> Outcomes:
        def weigh(which: slice) -> Outcomes:
            inputs, targets, _ = self.examples(statistics, which)
            return targets.outcomes(head(inputs))

        parts = cluster_map(weigh, chunks(self.cases.size, _CHUNK), "Calibrating")
        return Outcomes(*stacked(parts, self.cases.size))


def _schedule(settings: Evidence, cases: int) -> Schedule:
    """Weight decay stands for a prior, so it is greater on few cases. There, orthogonalised steps only add noise."""
    decay = float(np.clip(_PRIOR_CASES / cases, _LEAST_DECAY, 3))
    tables = max(7 * min(_PRIOR_CASES / cases, 3), 1)
    orthogonal = 3 * (cases > _FEW_CASES)
    return Schedule(settings.passes * _PASSES, least_batch=64, decay=decay, table_decay=tables, orthogonal=orthogonal)


def _held_out(count: int) -> Bools:
    """A tenth of the cases at most, in blocks of time. They are spread over the later ones, so no one week decides."""
    block = min(count // 10, _MOST_HELD_OUT) // _HELD_BLOCKS
    from_end = np.arange(count)[::-1] // block
    return (from_end % 5 == 2) & (from_end < 5 * _HELD_BLOCKS)


def _validation_cases(job: FitJob, candidates: int, rng: np.random.Generator) -> _DrawnCases | None:
    """Both sides of the user's validation rows, if there are enough."""
    if job.validation is None:
        return None
    _, rows, history = job.split()
    rows = rows.take(rows.time > TIMELESS)
    if rows.size < _TUNING_EVENTS[0]:
        return None
    rows = history.as_known(rows.take(np.sort(rng.permutation(rows.size)[: _TUNING_EVENTS[1]])))
    queries = oriented(rows, "object", history.inverse_bit).joined(oriented(rows, "subject", history.inverse_bit))
    cases = Cases.of(history, queries, np.ones(queries.size, np.float32), False, rng)
    return _DrawnCases.of(history, cases, False, candidates, rng)


def _prior(records: Array) -> Floats:
    """[Q, C]: the logits that the head corrects. Whom no source puts forward is all but ruled out."""
    shares = records["blend"][..., 0]
    shares = shares + np.minimum(shares, np.float32(1e-4) * (shares > 1e-8))
    first_time, newcomers = records["novelty"][:, 0, 0], records["newcomers"][:, 0, 0]
    shares[:, OUTSIDE_POOL], shares[:, NEW] = 0.1 * (first_time - newcomers) + 0.002, newcomers + 0.002
    return np.log(shares + np.float32(1e-30))


def _offsets(batch: CandidateBatch, known: Ints) -> Floats:
    offsets = batch.offsets.copy()
    offsets[(known <= batch.pool_size) & (batch.truth != OUTSIDE_POOL), OUTSIDE_POOL] = -np.inf
    return offsets


def _bands(candidates: int) -> Ints:
    """Single ranks first, then bands that widen."""
    if candidates <= _ALWAYS + _DRAWN:
        return np.arange(candidates + 1)
    widening = np.round(np.geomspace(_ALWAYS, candidates, _DRAWN + 1)).astype(np.int64)
    return np.unique(np.concatenate([np.arange(_ALWAYS), widening]))
