"""The default model's part for facts."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foretell.data.rows import Rows, Side
from foretell.graph.adjacency import adjacency
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.models.evidence.facts.attribution import account
from foretell.models.evidence.facts.checker import FactChecker
from foretell.models.evidence.facts.folds import study
from foretell.models.evidence.facts.knowledge import FactQueries, FactStatistics, GraphView
from foretell.models.evidence.facts.ranker import FactRanker
from foretell.models.evidence.settings import Evidence
from foretell.tasks.check import Verdicts
from foretell.tasks.explain import Attribution
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented

_FRESH = 256  # of the facts that came after the fit, the latest put their ends forward


@dataclass(frozen=True)
class FactEvidence:
    dense: ClassVar[bool] = False
    ranks_relations: ClassVar[bool] = False

    knowledge: FactStatistics
    ranker: FactRanker | None
    checker: FactChecker | None
    fitted: int
    """How many rows the history had at the fit."""

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history = job.history
        folds, knowledge = study(job, settings.queries // 8)
        first_seen = history.known_ids["object"].first_seen, history.known_ids["subject"].first_seen
        ranker = FactRanker.fit(settings, folds, first_seen, job.seed) if "predict" in job.tasks else None
        checker = FactChecker.fit(job, folds, knowledge, settings.width) if job.tasks & {"check", "explain"} else None
        return cls(knowledge, ranker, checker, len(history))

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        assert self.ranker
        questions = FactQueries.of(*oriented(queries, side, history.inverse_bit)[:3])
        return self.ranker.rank(
            self._scene(history, side), self.knowledge, questions, history.known_ids[side].count(queries.time)
        )

    def check(self, history: History, facts: Rows) -> Verdicts:
        assert self.checker
        return self.checker.check(self._scenes(history), self.knowledge, facts)

    def explain(self, history: History, query: Rows) -> Attribution:
        assert self.checker
        return account(self.checker, self._scenes(history), self.knowledge, query)

    def _scenes(self, history: History) -> list[GraphView]:
        return [self._scene(history, "object"), self._scene(history, "subject")]

    def _scene(self, history: History, side: Side) -> GraphView:
        latest = oriented(
            history.rows.take(slice(max(self.fitted, len(history) - _FRESH), None)), side, history.inverse_bit
        )
        return GraphView(
            adjacency(history), history.known_ids[side].first_seen, np.stack(latest[1:3], axis=1, dtype=np.int32)
        )
