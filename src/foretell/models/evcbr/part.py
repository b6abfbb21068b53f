"""EvCBR's answer to `effects`: retrieve cases, learn their paths, follow them, and refine."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import Unsupported
from foretell.base.threads import thread_map
from foretell.graph.directed import is_backward
from foretell.graph.id_set import CAPACITY
from foretell.graph.ranking import PADDING, Ranking
from foretell.learning.calibration import most_likely
from foretell.models.evcbr.refinement import REFINED, refine
from foretell.models.evcbr.retrieval import retrieve
from foretell.models.evcbr.settings import EvCBR
from foretell.tasks.effects.graph import CaseGraph, even_sample
from foretell.tasks.effects.meanings import fitted_meanings
from foretell.tasks.effects.paths import PathSearch, follow_paths, learn_paths
from foretell.tasks.effects.question import EffectAnswer, EffectQuery
from foretell.tasks.effects.reuse import with_reuse
from foretell.tasks.effects.similarity import compare_causes
from foretell.tasks.effects.trials import HeldOutEffect, held_out, trial_folds
from foretell.tasks.effects.votes import ValueVotes, check_types, count_votes, with_fallback
from foretell.tasks.fitting import FitJob

_COMPARED = 2048  # causes
_VALUES = 3  # of one case's property are searched for
_EDGES = 128  # of a step, in the search
_FOLLOWED = 16  # paths of one property, the best. Following few in full beats following all by samples
_LISTED = 500  # values of one property
_TRIALS = 60
_SHARPNESS = (0.25, 4.0)  # its range


class _Outcome(NamedTuple):
    """The answer to one trial, and where its true values stand in it."""

    scores: Floats
    """[P, C]."""
    rows: Ints
    columns: Ints
    missed: int
    """How many more true values no path reached."""


@dataclass(frozen=True)
class EvCBRPart:
    """Nothing is trained. The two fitted numbers turn scores into chances, and change no ranking."""

    settings: EvCBR
    seed: int
    sharpness: float = 1.0
    """A value's chance is proportional to this power of its score."""
    missed: float = 0.1
    """The chance that no path leads to the true value."""

    @classmethod
    def fit(cls, settings: EvCBR, job: FitJob) -> Self:
        if job.relations.names == [""]:
            raise Unsupported("Effects need relations, to tell a cause's link to its effect from their properties.")
        graph = CaseGraph.of(job.history, fitted_meanings(job.relations, settings, job.history.inverse_bit))
        given = [] if job.validation is None else held_out(graph, job.validation.true_rows)
        chosen = [given[i] for i in even_sample(np.arange(len(given)), _TRIALS)]
        groups = [(graph, chosen)] if chosen else trial_folds(graph, _TRIALS, job.seed)
        raw = cls(settings, job.seed % 2**31)
        outcomes = [each for rest, trials in groups for each in thread_map(partial(raw._outcome, rest), trials)]
        if not outcomes:
            return raw
        missed, found = sum(each.missed for each in outcomes), sum(len(each.rows) for each in outcomes)
        return replace(raw, sharpness=_fit_sharpness(outcomes), missed=(missed + 0.5) / (missed + found + 5))

    def effects(self, graph: CaseGraph, question: EffectQuery, k: int) -> EffectAnswer:
        answer = self._score(graph, question)
        ids, scores, _ = answer.ranking
        chances = (1 - self.missed) * _shares(scores, self.sharpness)
        return answer._replace(ranking=with_fallback(graph, question, ids, chances, k, below=True))

    def _score(self, graph: CaseGraph, question: EffectQuery) -> EffectAnswer:
        """An answer whose ranking holds the scores, base + refined, and 0 for padding."""
        settings, properties = self.settings, question.properties
        cause = question.cause.only(
            ~is_backward(question.cause.relations) | np.isin(question.cause.relations, question.link)
        )
        found = compare_causes(graph, cause, question.link, _COMPARED)
        cases = retrieve(graph, question, found, settings)
        count = len(cases.causes)
        search = PathSearch(count, _VALUES, settings.paths, count * settings.paths, _FOLLOWED, _EDGES)
        rules = learn_paths(graph, cases.causes, cases.effects, properties, cause.relations, search, self.seed)
        reached = follow_paths(graph, cause, rules.steps, CAPACITY)
        if settings.reuse:
            rules, reached = with_reuse(graph, cases, properties, rules, reached)
        votes = ValueVotes(rules.property[reached.rule], reached.value, reached.rule, reached.walks)
        ids, sums = count_votes(votes, rules.score[:, None], np.ones((len(properties), 1)), _LISTED)
        ids, base = _of_right_type(graph, question, ids, sums[..., 0])
        scores, refinement = base.astype(np.float64), None
        if settings.refine:
            gain, refinement = refine(graph, found, cases, properties, ids[:, :REFINED], search, self.seed)
            scores[:, :REFINED] *= 1 + gain
        ranking = Ranking(ids, scores, np.zeros(len(ids), np.float32))
        return EffectAnswer(ranking, cases, rules, reached, refinement, {"refined_score": scores})

    def _outcome(self, graph: CaseGraph, trial: HeldOutEffect) -> _Outcome:
        question = trial.question(graph)
        ids, scores, _ = self._score(graph, question).ranking
        row = np.searchsorted(question.properties, trial.relations)
        row = row[(tried := ids[row, 0] != PADDING)]
        fact, column = np.nonzero(ids[row] == trial.values[tried, None])
        return _Outcome(scores, row[fact], column, len(row) - len(fact))


def _fit_sharpness(outcomes: list[_Outcome]) -> float:
    """The likeliest power of the scores. A weak prior holds its logarithm near 0, for when trials are few."""

    def misfit(log_sharpness: Floats) -> tuple[float, Floats]:
        sharpness, value, slope = float(np.exp(log_sharpness[0])), 0.0, 0.0
        for scores, rows, columns, _ in outcomes:
            shares, logs = _shares(scores, sharpness), np.log(scores + 1e-300)
            value -= np.log(shares[rows, columns] + 1e-300).sum()
            slope += np.sum(np.vecdot(shares, logs)[rows] - logs[rows, columns])
        return value, np.array([sharpness * slope])

    found = sum(len(each.rows) for each in outcomes)
    return float(np.clip(np.exp(most_likely(misfit, np.zeros(1), 2.0, curvature=found)[0]), *_SHARPNESS))


def _of_right_type(graph: CaseGraph, question: EffectQuery, ids: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """The values that fit their property's type, in the same order, and then padding."""
    fits = check_types(graph, question.cause, question.properties, ids)[0]
    order = np.argsort(~fits, axis=1, kind="stable")[:, : max(REFINED, fits.sum(axis=1).max())]
    ids, scores = np.where(fits, ids, PADDING), np.where(fits, scores, 0)
    return np.take_along_axis(ids, order, 1), np.take_along_axis(scores, order, 1)


def _shares(scores: Floats, sharpness: float) -> Floats:
    weights = (scores / np.maximum(scores.max(axis=1, keepdims=True), 1e-300)) ** sharpness
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
