"""Probabilities for models that only score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from foretell.base.arrays import Floats
from foretell.data.rows import OPEN, Rows, Side
from foretell.graph.history import History
from foretell.graph.ranking import DENSE_SCORES, Ranking
from foretell.learning.softmax import softmax_in_place

Scorer = Callable[[History, Rows, Side], Ranking]
"""Like `Ranker.rank`, but with scores on any scale."""

_QUERIES = 1000


@dataclass(frozen=True)
class SoftmaxCalibration:
    """A softmax over the known ids at one sharpness, less a fixed chance of someone new."""

    sharpness: float = 1.0
    new: float = 0.01

    @classmethod
    def fit(cls, score: Scorer, history: History, valid: Rows, sides: tuple[Side, ...]) -> "SoftmaxCalibration":
        """By maximum likelihood, on a sample of the true rows `valid`."""
        if not valid.size:
            return cls()
        if history.kind == "facts":
            valid = valid._replace(time=np.zeros(valid.size))
        count = int(np.clip(DENSE_SCORES // history.entities, 100, _QUERIES)) // len(sides)
        chosen = np.random.default_rng(0).permutation(valid.size)[:count]
        sample = history.as_known(valid.take(chosen[np.argsort(valid.time[chosen], kind="stable")]))
        cases, new = [], 0
        for side in sides:
            truth = getattr(sample, side)
            known = sample.take(truth >= 0)
            new += sample.size - known.size
            if known.size:
                ranking = score(history, known.having(side, np.full_like(known.subject, OPEN)), side)
                ranking, unlisted = _known_only(ranking.checked(), history, known, side)
                cases.append((ranking, unlisted, ranking.score_of(truth[truth >= 0], np.array(True))))

        def loss(log_sharpness: float) -> float:
            sharpness = float(np.exp(log_sharpness))
            misfit = sum(np.sum(_log_total(r, n, sharpness) - sharpness * own) for r, n, own in cases)
            return float(misfit) + log_sharpness**2 / 8  # a weak prior, for validation data without a miss

        found = scipy.optimize.minimize_scalar(loss, bounds=(-7, 7), method="bounded", options={"xatol": 0.02})
        return cls(float(np.exp(found.x)), (new + 0.5) / (sample.size * len(sides) + 1))

    def apply(self, scores: Ranking, history: History, queries: Rows, side: Side) -> Ranking:
        """Log-probabilities from `scores`, with −inf for every id that is not known at the query's time.

        Dense scores are overwritten.
        """
        if scores.is_dense:
            softmax_in_place(
                scores.scores, self.sharpness, 1 - self.new, history.known_ids[side].first_seen, queries.time
            )
            return scores
        scores, unlisted = _known_only(scores, history, queries, side)
        shift = (np.log1p(-self.new) - _log_total(scores, unlisted, self.sharpness)).astype(np.float32)
        sharpness = np.float32(self.sharpness)
        return Ranking(scores.ids, scores.scores * sharpness + shift[:, None], scores.floor * sharpness + shift)


def _known_only(ranking: Ranking, history: History, queries: Rows, side: Side) -> tuple[Ranking, Floats]:
    """The ranking without unknown ids, and how many known ones share its floor."""
    known_ids = history.known_ids[side]
    ids = ranking.ids[:1] if ranking.is_dense else ranking.ids
    times = queries.time[:1] if np.ptp(queries.time) == 0 else queries.time
    known = known_ids.knows(ids, times[:, None])
    scores = ranking.scores if known.all() else np.where(known, ranking.scores, np.float32(-np.inf))
    return ranking._replace(scores=scores), known_ids.count(queries.time) - known.sum(axis=1)


def _log_total(ranking: Ranking, unlisted: Floats, sharpness: float) -> Floats:
    """The logarithm of the softmax's denominator; 0 where nothing is known."""
    floor = np.where(unlisted > 0, ranking.floor, np.float32(-np.inf))
    peak = np.maximum(ranking.scores.max(axis=1), floor)
    peak[np.isinf(peak)] = 0
    shifted = ranking.scores - peak[:, None]
    shifted *= np.float32(sharpness)
    total = np.exp(shifted, out=shifted).sum(axis=1) + unlisted * np.exp((floor - peak) * sharpness)
    return sharpness * peak + np.log(np.where(total > 0, total, 1))
