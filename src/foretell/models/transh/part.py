"""`predict` and `check` by TransH."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.rows import Rows, Side
from foretell.graph.adjacency import adjacency, edges_along
from foretell.graph.history import History
from foretell.graph.ranking import DENSE_SCORES, PADDING, Ranking
from foretell.graph.triples import triple_keys
from foretell.models.transh.settings import TransH
from foretell.models.transh.space import ExtendedVectors, Space
from foretell.models.transh.vectors import TransHVectors
from foretell.tasks.check import FactCalibration, Verdicts, examples
from foretell.tasks.claims import Proposals
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.calibration import SoftmaxCalibration
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.schema import RelationSchema

_FOLDS, _MOST_SPLITS = 5, 5
_AUDIT_STEPS = 2_000_000  # training steps that an audit may always take
_TYPE_WEIGHT, _FREQUENCY_WEIGHT = 2.0, 0.25  # weights, beside the distance, in ranking relations
_LOOPING = 0.1  # a relation with this share of loops takes them as they come
_PROPOSING_SHARPNESS = 8.0
_UNRELATED = 2.0  # the squared distance between two unrelated unit vectors


@dataclass(frozen=True)
class TransHPart:
    """The vectors, and the calibrations that turn their distances into probabilities.

    Every entity is its own nearest neighbour, so TransH would offer it as its own spouse. Where a relation had few
    such facts in the fit, the entity is therefore moved away, up to the distance of an unrelated one.
    """

    dense: ClassVar[bool] = True
    ranks_relations: ClassVar[bool] = True

    space: Space
    entities: SoftmaxCalibration
    relations: SoftmaxCalibration
    calibration: FactCalibration
    schema: RelationSchema | None
    """None in a file of version 1. It is then counted from the history."""
    settings: TransH
    seed: int
    raw: bool = False

    @classmethod
    def fit(cls, settings: TransH, job: FitJob) -> Self:
        """Probabilities are fitted on facts that the vectors have not seen. If those are the user's own facts, the
        vectors are then fitted again, on all.
        """
        train, valid, history = job.split()
        space = Space.fit(train, history, settings, job.seed)
        uncalibrated = SoftmaxCalibration(), SoftmaxCalibration(), FactCalibration.blank()
        schema = RelationSchema.fit(job.history, job.seed, job.validation)
        draft = cls(space, *uncalibrated, schema, settings, job.seed)
        entities, relations, calibration = draft.entities, draft.relations, draft.calibration
        if "predict" in job.tasks:
            entities = SoftmaxCalibration.fit(draft._score, history, valid, ("object", "subject"))
            relations = SoftmaxCalibration.fit(draft._score, history, valid, ("relation",))
        if "check" in job.tasks:
            facts, labels = examples(job, schema, partial(draft.propose, history))
            calibration = FactCalibration.fit(draft._score_facts(history, facts), facts.relation, labels)
        if train.size < len(job.history):
            space = Space.fit(job.history.rows, job.history, settings, job.seed)
        return cls(space, entities, relations, calibration, schema, settings, job.seed)

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        calibration = self.relations if side == "relation" else self.entities
        ranking = self._score(history, queries, side)
        if not self.raw:
            return calibration.apply(ranking, history, queries, side)
        first_seen = history.known_ids[side].first_seen
        late = np.flatnonzero(first_seen >= queries.time.min())
        ranking.scores[:, late] -= np.where(first_seen[late] < queries.time[:, None], 0, np.inf)
        return ranking

    def for_order_only(self) -> Self:
        """A ranker with the same order, whose scores are not turned into probabilities."""
        return replace(self, raw=True)

    def check(self, history: History, facts: Rows) -> Verdicts:
        return self._verdicts(history, facts, self._score_facts(history, facts))

    def propose(self, history: History, queries: Rows, side: Side, k: int) -> Proposals:
        """The nearest entities, with shares by a softmax among all that would give a new fact."""
        ids, shares = np.full((queries.size, k), PADDING, np.int32), np.zeros((queries.size, k), np.float32)
        graph, times, most = adjacency(history), history.rows.time, min(k, history.entities)
        for chunk in chunks(queries.size, max(DENSE_SCORES // history.entities, 1)):
            some = queries.take(chunk)
            scores = self._score(history, some, side).scores
            scores[history.known_ids[side].first_seen >= some.time[:, None]] = -np.inf
            for row, given, relation, _, time in zip(scores, *oriented(some, side, graph.inverse_bit), strict=True):
                edges = slice(*edges_along(graph, int(given), int(relation)))
                row[graph.others[edges][times[graph.events[edges]] < time]] = -np.inf
            best = np.argpartition(-scores, most - 1, axis=1)[:, :most]
            best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), 1, "stable"), 1)
            weights = np.exp(_PROPOSING_SHARPNESS * np.clip(scores - scores.max(axis=1, initial=-1e9)[:, None], -9, 0))
            ids[chunk, :most] = np.where(np.take_along_axis(scores, best, 1) > -np.inf, best, PADDING)
            shares[chunk, :most] = np.take_along_axis(weights, best, 1) / weights.sum(axis=1, keepdims=True)
        return Proposals(ids, shares)

    def audit(self, history: History, facts: Rows) -> Verdicts:
        """`check` by cross-validation, since vectors memorise a wrong fact like any other. Each fifth of `facts` is
        scored by vectors fitted without it: for a large graph in a quarter of the epochs, for a small one repeatedly.
        """
        epochs, cheap = self.settings.epochs_for(len(history)), _AUDIT_STEPS // len(history)
        settings = replace(self.settings, epochs=max(epochs // 4, min(epochs, cheap), 1))
        scores = np.full((min(max(cheap // epochs, 1), _MOST_SPLITS), facts.size), np.nan, np.float32)
        undirected, rng = history.layout.undirected, np.random.default_rng(self.seed)
        keys = triple_keys(history.rows, undirected)
        folds = [(row, fold) for row in scores for fold in np.array_split(rng.permutation(facts.size), _FOLDS)]
        for row, fold in track(folds, "Judging each fact by the others"):
            rest = history.like(history.rows.take(~np.isin(keys, triple_keys(facts.take(fold), undirected))))
            if len(fold) and len(rest):
                without_fold = replace(self, space=Space.fit(rest.rows, rest, settings, int(rng.integers(2**31))))
                row[fold] = without_fold._score_facts(rest, facts.take(fold))
        return self._verdicts(history, facts, np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan))

    def embed(self, history: History, time: float) -> TransHVectors:
        return self.space.at(history, time).vectors

    def _verdicts(self, history: History, facts: Rows, scores: Floats) -> Verdicts:
        schema = self.schema or history.view("schema", lambda *_: RelationSchema.fit(history, self.seed))
        return self.calibration.verdicts(scores, facts.relation).scaled(schema.agreement(history, facts).factor)

    def _score(self, history: History, queries: Rows, side: Side) -> Ranking:
        parts = [
            (which, self._score_placed(placed, queries.take(which), side))
            for which, placed in self.space.over(history, queries.time)
        ]
        if len(parts) == 1:
            return Ranking.dense(parts[0][1])
        positions, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Ranking.dense(scores[np.argsort(positions)])

    def _score_placed(self, placed: ExtendedVectors, queries: Rows, side: Side) -> Floats:
        vectors = placed.vectors
        if side == "relation":
            return self._score_relations(placed, queries)
        given, relation = queries.subject if side == "object" else queries.object, np.maximum(queries.relation, -1)
        scores = vectors.scores_from(self._points(placed, given, relation, int(side == "subject")), relation, side)
        named = np.flatnonzero(given >= 0)
        scores[named, given[named]] -= self._loop_cost(relation[named])
        return scores

    def _score_relations(self, placed: ExtendedVectors, queries: Rows) -> Floats:
        """Training never sets one relation against another, so the distance alone ranks them badly."""
        first, second = (self._points(placed, ids, None, 0) for ids in (queries.subject, queries.object))
        scores = placed.vectors.scores_of_relations(first - second)[:, :-1]
        prior = _FREQUENCY_WEIGHT * np.log(np.maximum(self.space.counts, 1), dtype=np.float32)
        scores[:, : len(prior)] += _TYPE_WEIGHT * self.space.type_scores(first, second) + prior
        same = (queries.subject == queries.object) & (queries.subject >= 0)
        return scores - np.outer(same, self._loop_cost(np.arange(scores.shape[1])))

    def _score_facts(self, history: History, facts: Rows) -> Floats:
        """NaN where a part of the fact has no place."""
        scores = np.full(facts.size, np.nan, np.float32)
        for which, placed in self.space.over(history, facts.time):
            for ids, has_place in zip(facts[:3], (placed.entities, placed.relations, placed.entities), strict=True):
                which = which[ids[which] >= 0]
                which = which[has_place[ids[which]]]
            scores[which] = placed.vectors.scores(facts.take(which))
        return scores - (facts.subject == facts.object) * self._loop_cost(facts.relation)

    def _points(self, placed: ExtendedVectors, entity: Ints, relation: Ints | None, end: int) -> Floats:
        """The entities' vectors. One without a place gets the mean of that end of its relation, or else 0."""
        ids = np.maximum(entity, 0)
        unplaced = (entity < 0) | ~placed.entities[ids]
        points = placed.vectors.entities[ids]
        points[unplaced] = 0
        if relation is not None:
            unplaced &= (relation >= 0) & (relation < len(self.space.counts))
            points[unplaced] = self.space.typical[end, relation[unplaced]]
        return points

    def _loop_cost(self, relation: Ints) -> Floats:
        costs = _UNRELATED * np.maximum(1 - self.space.loops / _LOOPING, 0) * (self.space.counts > 0)
        fitted = (relation >= 0) & (relation < len(costs))
        return (costs[relation * fitted] * fitted).astype(np.float32)
