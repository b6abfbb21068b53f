"""`predict`: the head that weighs a query's candidates, and the probabilities of everyone else."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import UNKNOWN
from foretell.graph.ranking import PADDING, Ranking
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Pack, Schedule, fit_head, softmax_loss
from foretell.learning.odds import log_softmax
from foretell.models.evidence.facts.features import FEATURES
from foretell.models.evidence.facts.folds import Fold
from foretell.models.evidence.facts.gathering import Candidates, FactQueries, GraphView, answers_of, gather
from foretell.models.evidence.facts.statistics import FactStatistics
from foretell.models.evidence.settings import Evidence

_LEAD = 8  # rows that every row may look at
_BEST = 20  # candidates that a training query always shows the head
_DRAWN = 14  # and how many it draws from the others
_TAIL = 300  # entities that are listed after the candidates, in the order of the blend
_UNKNOWN_GIVEN = 64  # training queries that lose their given entity, as a dense graph has none without facts
_MOST_KNOWN = 4096
_CHUNK = 64
_ROUND = 96  # chunks. Those of the first round set the features' scales


class _Targets(NamedTuple):
    truth: Ints
    """[Q]: the right row."""
    offsets: Floats
    """[Q, rows], as `softmax_loss` takes them."""
    missed: Bools
    """[Q, 3]: whether the answer is in the tail, is not listed, and is not in the graph at all."""

    def loss(self) -> Loss:
        return softmax_loss(self.truth, self.offsets)


@dataclass(frozen=True)
class FactRanker:
    head: Head
    candidates: int
    tail: float
    """Of the chance that no candidate is the answer, the share of the tail."""
    anyone: float
    """The share of all known entities other than the candidates, alike. What is left is someone new."""

    @classmethod
    def fit(cls, settings: Evidence, folds: list[Fold], first_seen: tuple[Floats, Floats], seed: int) -> Self:
        """Train on the folds' held-out facts. `first_seen` is that of the objects, and that of the subjects."""
        work, rng, count = [], np.random.default_rng(seed), 2 * sum(fold.held.size for fold in folds)
        for fold in folds:
            sides = FactQueries.both(fold.held, fold.graph.inverse_bit)
            for queries, eligible in zip(sides, first_seen, strict=True):
                queries.given[rng.random(fold.held.size) < min(_UNKNOWN_GIVEN / count, 0.05)] = UNKNOWN
                view = GraphView.unchanged(fold.graph, eligible)
                work += [(view, fold.statistics, queries.take(some)) for some in chunks(fold.held.size, _CHUNK)]

        def examples_of(number: int) -> Examples[_Targets]:
            return _examples(*work[number], settings.candidates, np.random.default_rng([seed, number]))

        order = rng.permutation(len(work)).tolist()
        pilot = thread_map(examples_of, order[:_ROUND])

        def packed(pack: Pack[_Targets]) -> Iterator[Examples[_Targets]]:
            while pilot:
                yield pack(pilot.pop(0))
            for some in track(chunks(len(order), _ROUND)[1:], "Gathering evidence"):
                yield from thread_map(lambda number: pack(examples_of(number)), order[some])

        slots = folds[0].statistics.roles.slot_count
        shape = HeadShape(len(FEATURES), slots, slots, width=settings.width, lead=_LEAD)
        head, examples = fit_head(shape, packed, count, _Targets.loss, Schedule(settings.passes), seed, pilot)
        shares = examples.targets.missed.sum(axis=0) + 1
        return cls(head, settings.candidates, *(shares[:2] / shares.sum()).tolist())

    def _logits(self, view: GraphView, statistics: FactStatistics, queries: FactQueries) -> tuple[Candidates, Floats]:
        """The evidence, and the logits of its rows. They are −inf where there is no candidate."""
        picks = np.broadcast_to(np.arange(self.candidates), (len(queries.given), self.candidates))
        found = gather(view, statistics, queries, picks, self.candidates, self.candidates + _TAIL)
        # The head knows nothing of a relation that came after the fit.
        logits = found.priors + self.head(found.inputs)[..., 0] * statistics.roles.has(queries.relation)[:, None]
        logits[:, 1:-1][found.ids[:, : self.candidates] == PADDING] = -np.inf
        return found, logits

    def rank(self, view: GraphView, statistics: FactStatistics, queries: FactQueries, entities: Ints) -> Ranking:
        """`entities` [Q] is how many can be answers.

        A true fact that matches a query is one of its n known answers, or else missing from the graph. So each
        known answer gets 1 / (n + m), and the others share m / (n + m), where m is the chance that one is missing.
        """
        found, logits = self._logits(view, statistics, queries)
        chances = np.exp(log_softmax(logits[:, :-1].astype(np.float64)))
        known, count = answers_of(view.graph, queries, _MOST_KNOWN)
        missing = statistics.roles.missing(queries.relation, count)[:, None]
        others = entities - (known >= 0).sum(axis=1) - (found.ids[:, : self.candidates] >= 0).sum(axis=1)
        floor = chances[:, :1] * self.anyone / np.maximum(others, 1)[:, None]
        blends = found.blends[:, self.candidates :]
        tail = floor + chances[:, :1] * self.tail * blends / (blends.sum(axis=1, keepdims=True) + 1e-30)
        each = 1 / (count[:, None] + missing)
        ids = np.hstack([found.ids, known])
        listed = np.hstack([chances[:, 1:] * missing, tail * missing, np.ones(known.shape)]) * each
        scores = np.where(ids >= 0, np.log(listed + 1e-30), -np.inf)
        return Ranking(ids, scores.astype(np.float32), np.log(floor * missing * each + 1e-30)[:, 0].astype(np.float32))


def _examples(
    view: GraphView, statistics: FactStatistics, queries: FactQueries, candidates: int, rng: np.random.Generator
) -> Examples[_Targets]:
    """Some of each query's candidates, with the answer among them if it is a candidate at all."""
    size = len(queries.given)
    drawn = min(_DRAWN, candidates - _BEST)
    later = _BEST + rng.random((size, candidates - _BEST)).argsort(axis=1)[:, :drawn]
    picks = np.hstack([np.tile(np.arange(_BEST), (size, 1)), later])
    found = gather(view, statistics, queries, picks, candidates, candidates + _TAIL)
    right = found.ids == queries.target[:, None]
    picked = np.take_along_axis(right, picks, axis=1)
    listed, chosen = right.any(axis=1), right[:, :candidates].any(axis=1)

    # An answer that was not drawn takes the place of the last draw.
    swapped = chosen & ~picked.any(axis=1)
    for column in (found.inputs.features, found.inputs.tokens, found.priors):
        column[swapped, -2] = column[swapped, -1]
    picked[swapped, -1] = True
    offsets = np.where(picks < _BEST, 0, np.log((candidates - _BEST) / drawn))
    offsets[(np.take_along_axis(found.ids, picks, axis=1) == PADDING) & ~picked] = -np.inf
    offsets = np.pad(offsets, ((0, 0), (1, 0))).astype(np.float32) + found.priors[:, :-1]

    inputs = Inputs(found.inputs.features[:, :-1], found.inputs.tokens[:, :-1], found.inputs.contexts)
    new = view.graph.starts[queries.target] == view.graph.starts[queries.target + 1]
    missed = np.column_stack([listed & ~chosen, ~listed & ~new, new])
    return Examples(
        inputs, _Targets(np.where(chosen, 1 + picked.argmax(axis=1), 0), offsets, missed), offsets > -np.inf
    )
