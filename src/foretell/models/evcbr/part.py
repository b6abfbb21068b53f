"""EvCBR's answer to `effects`: retrieve cases, learn their paths, follow them, and refine."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import Unsupported
from foretell.base.threads import thread_map
from foretell.graph.id_set import CAPACITY
from foretell.graph.ranking import PADDING, Ranking
from foretell.models.evcbr.refinement import REFINED, refine
from foretell.models.evcbr.retrieval import retrieve
from foretell.models.evcbr.settings import EvCBR
from foretell.tasks.effects.graph import CaseGraph, thinned
from foretell.tasks.effects.meanings import fitted_meanings
from foretell.tasks.effects.paths import PathSearch, learn, reach
from foretell.tasks.effects.question import EffectAnswer, EffectQuery
from foretell.tasks.effects.reuse import with_reuse
from foretell.tasks.effects.similarity import resemblance
from foretell.tasks.effects.trials import HeldOutEffect, held_out, rehearsals
from foretell.tasks.effects.votes import ValueVotes, completed, count_votes, fitting
from foretell.tasks.fitting import FitJob

_COMPARED = 2048  # causes
_VALUES = 3  # of one case's property are searched for
_EDGES = 128  # of a step, in the search
_FOLLOWED = 16  # paths of one property, the best. Following few in full beats following all by samples
_LISTED = 500  # values of one property
_TRIALS = 60
_SHARPNESS = np.geomspace(0.25, 4, 17)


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
        chosen = [given[i] for i in thinned(np.arange(len(given)), _TRIALS)]
        groups = [(graph, chosen)] if chosen else rehearsals(graph, _TRIALS, job.seed)
        raw = cls(settings, job.seed % 2**31)
        outcomes = [o for rest, trials in groups for o in thread_map(lambda t, g=rest: raw._attempt(g, t), trials)]  # type: ignore[misc]
        if not outcomes:
            return raw
        misfit, missed, tried = (np.sum(column, axis=0) for column in zip(*outcomes, strict=True))
        sharpness = _SHARPNESS[np.argmin(misfit + np.log(_SHARPNESS) ** 2)]  # with a weak prior, for few trials
        return replace(raw, sharpness=float(sharpness), missed=float((missed + 0.5) / (tried + 5)))

    def effects(self, graph: CaseGraph, question: EffectQuery, k: int) -> EffectAnswer:
        answer = self._score(graph, question)
        ids, scores, _ = answer.ranking
        chances = (1 - self.missed) * _shares(scores, self.sharpness)
        return answer._replace(ranking=completed(graph, question, ids, chances, k, below=True))

    def _score(self, graph: CaseGraph, question: EffectQuery) -> EffectAnswer:
        """An answer whose ranking holds the scores, base + refined, and 0 for padding."""
        settings, properties = self.settings, question.properties
        cause = question.cause.only(
            (question.cause.relations & 1 == 0) | np.isin(question.cause.relations, question.link)
        )
        found = resemblance(graph, cause, question.link, _COMPARED)
        cases = retrieve(graph, question, found, settings)
        count = len(cases.causes)
        search = PathSearch(count, _VALUES, settings.paths, count * settings.paths, _FOLLOWED, _EDGES)
        rules = learn(graph, cases.causes, cases.effects, properties, cause.relations, search, self.seed)
        reached = reach(graph, cause, rules.steps, CAPACITY)
        if settings.reuse:
            rules, reached = with_reuse(graph, cases, properties, rules, reached)
        votes = ValueVotes(rules.property[reached.rule], reached.value, reached.rule, reached.walks)
        ids, sums = count_votes(votes, rules.score[:, None], np.ones((len(properties), 1)), _LISTED)
        ids, base = _fitting_first(graph, question, ids, sums[..., 0])
        scores, refinement = base.astype(np.float64), None
        if settings.refine:
            gain, refinement = refine(graph, found, cases, properties, ids[:, :REFINED], search, self.seed)
            scores[:, :REFINED] *= 1 + gain
        ranking = Ranking(ids, scores, np.zeros(len(ids), np.float32))
        return EffectAnswer(ranking, cases, rules, reached, refinement, {"refined_score": scores})

    def _attempt(self, graph: CaseGraph, trial: HeldOutEffect) -> tuple[Floats, int, int]:
        """The negative log-likelihood at each sharpness, how many values no path reached, and of how many."""
        question = trial.question(graph)
        ids, scores, _ = self._score(graph, question).ranking
        row = np.searchsorted(question.properties, trial.relations)
        row = row[(tried := ids[row, 0] != PADDING)]
        fact, column = np.nonzero(ids[row] == trial.values[tried, None])
        misfit = [-np.log(_shares(scores, power)[row[fact], column] + 1e-300).sum() for power in _SHARPNESS]
        return np.array(misfit), len(row) - len(fact), len(row)


def _fitting_first(graph: CaseGraph, question: EffectQuery, ids: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """The values that fit their property's type, in the same order, and then padding."""
    fits = fitting(graph, question.cause, question.properties, ids)[0]
    order = np.argsort(~fits, axis=1, kind="stable")[:, : max(REFINED, fits.sum(axis=1).max())]
    ids, scores = np.where(fits, ids, PADDING), np.where(fits, scores, 0)
    return np.take_along_axis(ids, order, 1), np.take_along_axis(scores, order, 1)


def _shares(scores: Floats, sharpness: float) -> Floats:
    weights = (scores / np.maximum(scores.max(axis=1, keepdims=True), 1e-300)) ** sharpness
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
