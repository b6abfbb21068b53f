"""`check`: examples of true and false facts, and the step from any score to a probability and a verdict.

A part fits a `FactCalibration` on its scores of `examples`, and later passes scores to its `verdicts`. It scales those
by each claim's agreement with the graph's `RelationSchema`.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.threads import chunks
from foretell.base.workers import cluster_map
from foretell.data.rows import TIMELESS, Rows, Side
from foretell.graph.history import History
from foretell.learning.calibration import most_likely
from foretell.learning.odds import log_softmax, sigmoid
from foretell.tasks.claims import Proposals, Propose, denied_examples, wrong_claims
from foretell.tasks.fitting import FitJob
from foretell.tasks.schema import RelationSchema

_AT_ONCE = 8192  # facts
_FEWEST_FALSE = 20  # labelled false facts; below that, generated ones join them
_FEWEST_EXAMPLES = 1000  # with fewer true facts than half of this, each gives several false ones
_THRESHOLDS = 1024  # tried for each relation
_PRIOR_EXAMPLES = 10.0  # a relation's threshold and slopes count the other relations as this many examples
_MOST_LOG_ODDS = 12.0  # log-odds


class Verdicts(NamedTuple):
    probability: Floats
    plausible: Bools

    def scaled(self, factors: Floats) -> "Verdicts":
        probability = self.probability * factors
        return Verdicts(probability, probability > 0.5)


class Checker(Protocol):
    """Answers `check`.

    One whose weights remember the facts that they were fitted on also has `audit`, with the same arguments, which
    scores the history's own facts without that memory.
    """

    def check(self, history: History, facts: Rows) -> Verdicts:
        """Score triples, as of their times. That the history has a triple is not taken as proof."""

    def propose(self, history: History, queries: Rows, side: Side, k: int) -> Proposals:
        """For queries with an OPEN `side`: cheap guesses at the answers that the history lacks."""


def verdicts_of(checker: Checker, history: History, facts: Rows) -> Verdicts:
    """`checker.check` on any number of facts, a part at a time, and on a cluster where one is in use."""
    parts = chunks(facts.size, _AT_ONCE) or [slice(0)]
    found = cluster_map(lambda part: checker.check(history, facts.take(part)), parts, "Checking", threads=False)
    return Verdicts(*(np.concatenate(column) for column in zip(*found, strict=True)))


class LabelledFacts(NamedTuple):
    """Facts that the history of `FitJob.split` does not hold, as queries: with the time 0 if they have none."""

    rows: Rows
    labels: Bools


def examples(job: FitJob, schema: RelationSchema, propose: Propose, most: int = 20_000) -> LabelledFacts:
    """The user's labelled facts, or else up to `most` true ones from `job.split` and as many false; and denied ones."""
    train, valid, history = job.split()
    given, rng = job.validation, np.random.default_rng(job.seed)
    false = valid.take(slice(0)) if given is None or given.labels is None else given.rows.take(~given.labels)
    if false.size < min(_FEWEST_FALSE, valid.size):
        true = train.joined(valid)
        repeats = int(np.clip(_FEWEST_EXAMPLES // (2 * valid.size), 1, 3))
        valid = valid.take(np.tile(np.sort(rng.permutation(valid.size)[:most]), repeats))
        made = wrong_claims(as_claims(valid), history, true, schema, propose, rng)
        false = false.take(np.tile(np.arange(false.size), repeats)).joined(made)
    if (denied := denied_examples(job.denied, false.size, rng)) is not None:
        false = false.joined(denied)
    rows = as_claims(valid.joined(false))
    return LabelledFacts(history.as_known(rows), np.arange(rows.size) < valid.size)


def as_claims(rows: Rows) -> Rows:
    """Facts as queries. One without a time is asked at 0, where all such facts are known."""
    return rows._replace(time=np.where(rows.time > TIMELESS, rows.time, 0))


@dataclass(frozen=True)
class FactCalibration:
    """A threshold for each relation, at which the odds are even, and a logistic slope on either side of it.

    A higher score means more likely true, and NaN that the model has nothing to go on. The last row of each
    array is pooled over the relations, and serves those that came later.
    """

    thresholds: Floats
    """[R + 1]."""
    slopes: Floats
    """[R + 1, 2]: below the threshold and above it."""
    unscored_chance: float
    """The probability without a score."""

    @classmethod
    def blank(cls, probability: float = 0.5) -> Self:
        """One that ignores the scores."""
        return cls(np.zeros(1), np.zeros((1, 2)), probability)

    @classmethod
    def fit(cls, scores: Floats, relations: Ints, labels: Bools) -> Self:
        unscored = np.isnan(scores)
        unscored_chance = (labels[unscored].sum() + _PRIOR_EXAMPLES * (labels.sum() + 1) / (len(labels) + 2)) / (
            unscored.sum() + _PRIOR_EXAMPLES
        )
        used = np.isfinite(scores)
        scores, relations, labels = scores[used].astype(np.float64), relations[used], labels[used]
        if not len(scores) or np.ptp(scores) == 0:
            return cls.blank(float(unscored_chance))
        count = int(relations.max(initial=-1)) + 1
        groups = np.where(relations >= 0, relations, count)
        thresholds = _thresholds(scores, groups, labels, count + 1)
        return cls(thresholds, _slopes(scores - thresholds[groups], groups, labels, count + 1), float(unscored_chance))

    def verdicts(self, scores: Floats, relations: Ints) -> Verdicts:
        groups = np.where((relations >= 0) & (relations < len(self.thresholds)), relations, -1)
        margin = np.nan_to_num(scores - self.thresholds[groups], posinf=1e30, neginf=-1e30)
        odds = np.clip(margin * self.slopes[groups, (margin > 0).astype(int)], -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        probability = np.where(np.isnan(scores) | ~self.slopes.any(), self.unscored_chance, sigmoid(odds))
        return Verdicts(probability, probability > 0.5)


def _thresholds(scores: Floats, groups: Ints, labels: Bools, count: int) -> Floats:
    """[count]: each group's mean threshold, weighted by exp(right verdicts). The very best one would overfit."""
    spread = scores.std()
    inner = np.quantile(scores, np.linspace(0, 1, _THRESHOLDS - 2))
    grid = np.concatenate([[inner[0] - spread], inner, [inner[-1] + spread]])
    present, group = np.unique(groups, return_inverse=True)
    cells = group * _THRESHOLDS + np.searchsorted(grid, scores)
    gains = np.bincount(cells, np.where(labels, -1.0, 1.0), len(present) * _THRESHOLDS)
    right = gains.reshape(-1, _THRESHOLDS).cumsum(axis=1)
    pooled = right.sum(axis=0)
    thresholds = np.full(count, np.exp(log_softmax(pooled)) @ grid)
    thresholds[present] = np.exp(log_softmax(right + pooled * (_PRIOR_EXAMPLES / len(scores)))) @ grid
    return thresholds


def _slopes(margins: Floats, groups: Ints, labels: Bools, count: int) -> Floats:
    """[count, 2]. Their logarithms are fitted pooled first, and then for each relation with a prior around that."""
    scale = np.abs(margins).mean()
    margins, above = margins / scale, (margins > 0).astype(int)

    def fitted(cells: Ints, prior: Floats, precision: float) -> Floats:
        def misfit(logs: Floats) -> tuple[float, Floats]:
            odds = np.exp(logs[cells]) * margins
            gradient = np.bincount(cells, (sigmoid(odds) - labels) * odds, len(logs)).astype(float)
            return float(np.sum(np.logaddexp(0, odds) - labels * odds)), gradient

        return most_likely(misfit, prior, precision, curvature=np.bincount(cells, minlength=len(prior)) / 5)

    pooled = fitted(above, np.zeros(2), 1.0)
    return np.exp(fitted(2 * groups + above, np.tile(pooled, count), _PRIOR_EXAMPLES / 3)).reshape(count, 2) / scale
