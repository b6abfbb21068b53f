"""The default model's part for facts."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foretell.data.rows import Rows, Side
from foretell.graph.adjacency import adjacency
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.models.evidence.facts.attribution import explain_fact
from foretell.models.evidence.facts.checker import FactChecker
from foretell.models.evidence.facts.folds import fit_folds
from foretell.models.evidence.facts.gathering import FactQueries, GraphView
from foretell.models.evidence.facts.ranker import FactRanker
from foretell.models.evidence.facts.statistics import FactStatistics
from foretell.models.evidence.settings import Evidence
from foretell.tasks.check import Verdicts
from foretell.tasks.explain import Attribution
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented

_RECENT = 256  # the ends of so many of the latest facts, if they came after the fit, are candidates for their relations


@dataclass(frozen=True)
class FactEvidence:
    dense: ClassVar[bool] = False
    ranks_relations: ClassVar[bool] = False

    statistics: FactStatistics
    ranker: FactRanker | None
    checker: FactChecker | None
    fitted: int
    """How many rows the history had at the fit."""

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history = job.history
        folds, statistics = fit_folds(job, settings.queries // 8)
        first_seen = history.known_ids["object"].first_seen, history.known_ids["subject"].first_seen
        ranker = FactRanker.fit(settings, folds, first_seen, job.seed) if "predict" in job.tasks else None
        checker = FactChecker.fit(settings, job, folds, statistics) if job.tasks & {"check", "explain"} else None
        return cls(statistics, ranker, checker, len(history))

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        assert self.ranker
        asked = FactQueries.of(*oriented(queries, side, history.inverse_bit)[:3])
        return self.ranker.rank(
            self._view(history, side), self.statistics, asked, history.known_ids[side].count(queries.time)
        )

    def check(self, history: History, facts: Rows) -> Verdicts:
        assert self.checker
        return self.checker.check(self._views(history), self.statistics, facts)

    def explain(self, history: History, query: Rows) -> Attribution:
        assert self.checker
        return explain_fact(self.checker, self._views(history), self.statistics, query)

    def _views(self, history: History) -> list[GraphView]:
        return [self._view(history, "object"), self._view(history, "subject")]

    def _view(self, history: History, side: Side) -> GraphView:
        latest = oriented(
            history.rows.take(slice(max(self.fitted, len(history) - _RECENT), None)), side, history.inverse_bit
        )
        return GraphView(
            adjacency(history), history.known_ids[side].first_seen, np.stack(latest[1:3], axis=1, dtype=np.int32)
        )
