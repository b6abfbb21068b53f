"""The part of the default model that answers `predict` and `rules` on timed events."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from foretell.data.rows import Rows, Side
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.graph.triples import lower_first
from foretell.models.evidence.events.describe import EventStatistics
from foretell.models.evidence.events.ranker import CandidateRanker
from foretell.models.evidence.events.training import later_preferred, training_set
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when.follow_ups import FollowUpRules, follow_ups

_ENTITY_SHARE, _RELATION_SHARE = 0.6, 0.075  # of the setting `queries`. Each head also learns a third as many upcoming


@dataclass(frozen=True)
class EventEvidence:
    dense: ClassVar[bool] = False
    ranks_relations: ClassVar[bool] = True

    statistics: EventStatistics
    entities: CandidateRanker
    relations: CandidateRanker
    follow_ups: FollowUpRules
    upcoming: bool = False
    """Whether it ranks the next event, whenever that comes, in place of one at the query's time."""

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        training, rng = training_set(settings, job), np.random.default_rng(job.seed)
        chosen = later_preferred(training.queries.size, int(settings.queries * _ENTITY_SHARE), rng)
        entities = CandidateRanker.fit(settings, job, training, chosen, False)
        for_objects = np.flatnonzero(~is_backward(training.queries.relation))
        most = int(settings.queries * _RELATION_SHARE) if job.history.relations > 1 else 24
        relations = CandidateRanker.fit(settings, job, training, np.sort(rng.permutation(for_objects)[:most]), True)
        return cls(training.statistics, entities, relations, follow_ups(job))

    def asking(self, upcoming: bool) -> Self:
        return replace(self, upcoming=upcoming)

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        """For a time after `history.until`, the evidence stands there, and the calendar at the time."""
        if side == "relation" and history.layout.undirected:
            queries = lower_first(queries)
        ranker, known = self.relations if side == "relation" else self.entities, history.known_ids[side]
        asked = oriented(queries, side, history.inverse_bit)
        return ranker.rank(history, self.statistics, asked, known.count(queries.time), self.upcoming)
