"""A head over candidates: its training, and its probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Array, Floats, Ints, stacked
from foretell.base.threads import chunks
from foretell.base.workers import cluster_map
from foretell.data.rows import TIMELESS, Rows
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.graph.index import Index
from foretell.graph.ranking import Ranking
from foretell.learning.head import (
    Examples,
    Head,
    HeadShape,
    Pack,
    Schedule,
    fit_head,
    softmax_loss,
)
from foretell.learning.odds import log_softmax
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import (
    CANDIDATES,
    OUTSIDE_POOL,
    REST_OF_POOL,
    CandidateBatch,
    candidate_batch,
)
from foretell.models.evidence.events.describe import EventStatistics
from foretell.models.evidence.events.training import TrainingSet
from foretell.models.evidence.events.tuning import Tuning
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import Split
from foretell.tasks.predict.ranker import oriented

_ALWAYS = 8  # the best candidates, which are in every training query and which every row may look at
_DRAWN = 13  # further rows in a training query, each drawn from a band of ranks
_PASSES = 2 / 3  # of the setting: orthogonalised steps need fewer
_PILOT = 2000  # queries from which features are scaled
_TUNING_EVENTS = 200, 10_000  # the fewest that are worth it, and the most that are used
_CHUNK = 128


@dataclass(frozen=True)
class CandidateRanker:
    head: Head
    candidates: int
    for_relation: bool
    tuning: Tuning

    @classmethod
    def fit(
        cls, settings: Evidence, training: TrainingSet, chosen: Ints | slice, for_relation: bool, seed: int
    ) -> Self:
        """Train on the `chosen` of the training queries."""
        queries, copies = training.queries.take(chosen), training.copies[chosen]
        history, rng = training.history, np.random.default_rng(seed)
        known_ids = history.known_ids["relation" if for_relation else "object"]
        candidates = min(settings.candidates // 3 if for_relation else settings.candidates, max(known_ids.size, 2))
        drawn = _DrawnQueries.of(history, queries, for_relation, candidates, rng)

        def examples(statistics: EventStatistics, which: Ints | slice) -> Examples[_Targets]:
            batch = drawn.batch(statistics, which)
            targets = _Targets(batch.truth, batch.offsets, weights[which])
            return Examples(batch.inputs, targets, batch.offsets > -np.inf)

        def gather(pack: Pack[_Targets]) -> Iterator[Examples[_Targets]]:
            return training.gather(
                queries.time, lambda statistics, _: lambda which: pack(examples(statistics, which)), _CHUNK
            )

        weights, lead = copies / copies.mean(), CANDIDATES + min(_ALWAYS, candidates)
        shape = HeadShape(
            len(f.FEATURES), training.statistics.token_count, training.statistics.context_count, 1, settings.width, lead
        )
        schedule = Schedule(settings.passes * _PASSES, orthogonal=3)
        pilot = examples(training.statistics, np.sort(rng.permutation(queries.size)[:_PILOT]))
        head, _ = fit_head(shape, gather, queries.size, lambda targets: softmax_loss(*targets), schedule, seed, [pilot])
        return cls(head, candidates, for_relation, Tuning.none(len(training.statistics.rules.rates) + 1))

    def tuned(self, statistics: EventStatistics, split: Split, seed: int) -> Self:
        """The ranker for entities, calibrated on both sides of the validation rows."""
        history, rng = split.history, np.random.default_rng(seed)
        rows = split.valid.take(split.valid.time > TIMELESS)
        if rows.size < _TUNING_EVENTS[0]:
            return self
        rows = history.as_known(rows.take(np.sort(rng.permutation(rows.size)[: _TUNING_EVENTS[1]])))
        queries = oriented(rows, "object", history.inverse_bit).joined(oriented(rows, "subject", history.inverse_bit))
        drawn = _DrawnQueries.of(history, queries, False, self.candidates, rng)

        def weigh(which: slice) -> tuple[Array, ...]:
            batch = drawn.batch(statistics, which)
            return self._logits(batch), batch.offsets, batch.truth, batch.contexts[:, 0]

        parts = cluster_map(weigh, chunks(queries.size, _CHUNK), "Calibrating")
        logits, offsets, truth, contexts = stacked(parts, queries.size)
        return replace(self, tuning=Tuning.fit(logits, offsets, truth, contexts, len(self.tuning.values)))

    def _logits(self, batch: CandidateBatch) -> Floats:
        return self.head(batch.inputs)[..., 0]

    def batch(self, index: Index, statistics: EventStatistics, queries: Rows) -> CandidateBatch:
        return candidate_batch(index, statistics, queries, self.for_relation, np.arange(self.candidates + 1))

    def outcomes(self, batch: CandidateBatch, known: Ints) -> Floats:
        """The log-probability of each row, when `known` values could be the answer."""
        return log_softmax(self.tuning.apply(self._logits(batch), batch.contexts[:, 0]) + _offsets(batch, known))

    def ranking(self, batch: CandidateBatch, known: Ints) -> Ranking:
        """The rest of the pool splits its outcome's chance by the blend, and those outside it evenly."""
        outcomes = self.outcomes(batch, known)
        shares = batch.pool_shares
        rest = np.maximum(batch.records["blend"][:, REST_OF_POOL, 0], np.float32(1e-30))
        with np.errstate(divide="ignore"):
            scores = np.log(shares) + (outcomes[:, REST_OF_POOL] - np.log(rest))[:, None]
        scores[:, : self.candidates] = outcomes[:, CANDIDATES : CANDIDATES + shares.shape[1]]
        outside = np.log(np.maximum(known - batch.pool_size, 1), dtype=np.float32)
        return Ranking(batch.pool_ids, scores, outcomes[:, OUTSIDE_POOL] - outside)


class _Targets(NamedTuple):
    truth: Ints
    offsets: Floats
    weights: Floats


class _DrawnQueries(NamedTuple):
    """Oriented queries with their answers, and the draws that pick their candidates."""

    history: History
    queries: Rows
    for_relation: bool
    bands: Ints
    draws: Floats
    known: Ints

    @classmethod
    def of(
        cls, history: History, queries: Rows, for_relation: bool, candidates: int, rng: np.random.Generator
    ) -> "_DrawnQueries":
        bands = _bands(candidates)
        subjects, relations, objects = (known_ids.count(queries.time) for known_ids in history.known_ids.values())
        known = relations if for_relation else np.where(is_backward(queries.relation), subjects, objects)
        return cls(history, queries, for_relation, bands, rng.random((queries.size, len(bands) - 1), np.float32), known)

    def batch(self, statistics: EventStatistics, which: Ints | slice) -> CandidateBatch:
        queries, draws = self.queries.take(which), self.draws[which]
        batch = candidate_batch(self.history.index, statistics, queries, self.for_relation, self.bands, draws)
        return batch._replace(offsets=_offsets(batch, self.known[which]))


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
