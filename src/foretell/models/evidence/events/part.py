"""The part of the default model that answers `predict`, `explain` and `rules` on timed events."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foretell.data.rows import Rows, Side
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.models.evidence.events.describe import EventStatistics
from foretell.models.evidence.events.ranker import CandidateRanker
from foretell.models.evidence.events.training import training_set
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when.follow_ups import FollowUpRules, follow_ups

_RELATION_SHARE = 10  # the head for relations trains on this many times fewer queries


@dataclass(frozen=True)
class EventEvidence:
    dense: ClassVar[bool] = False
    ranks_relations: ClassVar[bool] = True

    statistics: EventStatistics
    entities: CandidateRanker
    relations: CandidateRanker
    follow_ups: FollowUpRules

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        training = training_set(settings, job)
        entities = CandidateRanker.fit(settings, training, slice(None), False, job.seed)
        entities = entities.tuned(training.statistics, job.split(), job.seed)
        for_objects = np.flatnonzero(~is_backward(training.queries.relation))
        most = settings.queries // _RELATION_SHARE if job.history.relations > 1 else 100
        chosen = np.sort(np.random.default_rng(job.seed).permutation(for_objects)[:most])
        relations = CandidateRanker.fit(settings, training, chosen, True, job.seed)
        return cls(training.statistics, entities, relations, follow_ups(job))

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        ranker = self.relations if side == "relation" else self.entities
        batch = ranker.batch(history.index, self.statistics, oriented(queries, side, history.inverse_bit))
        return ranker.ranking(batch, history.known_ids[side].count(queries.time))
