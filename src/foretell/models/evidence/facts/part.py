"""The default model's part for facts. Beside timed events it answers `check` alone, and takes each event as a fact."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foretell.base.arrays import Ints, among
from foretell.data.rows import Rows, Side
from foretell.graph.adjacency import adjacency
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.graph.triples import triple_keys
from foretell.models.evidence.facts.attribution import explain_fact
from foretell.models.evidence.facts.checker import FactChecker
from foretell.models.evidence.facts.folds import fit_folds
from foretell.models.evidence.facts.gathering import FactQueries, GraphView, proposals
from foretell.models.evidence.facts.ranker import FactRanker
from foretell.models.evidence.facts.statistics import FactStatistics
from foretell.models.evidence.settings import Evidence
from foretell.tasks.check import Verdicts
from foretell.tasks.claims import Proposals
from foretell.tasks.explain import Attribution
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented

_RECENT = 256  # the ends of so many of the latest facts, if they came after the fit, are candidates for their relations
_REMEMBERED = 4096  # rows


@dataclass(frozen=True)
class FactEvidence:
    dense: ClassVar[bool] = False
    ranks_relations: ClassVar[bool] = False

    statistics: FactStatistics
    ranker: FactRanker | None
    checker: FactChecker | None
    last_fitted: Ints
    """The sorted `triple_keys` of the fit's last rows, which tell later rows from them, after a removal too."""

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history = job.history
        folds, statistics = fit_folds(job, settings.queries // 8)
        first_seen = history.known_ids["object"].first_seen, history.known_ids["subject"].first_seen
        tasks = job.tasks if history.kind == "facts" else {"check"}
        ranker = FactRanker.fit(settings, folds, first_seen, job.seed) if "predict" in tasks else None
        checker = FactChecker.fit(settings, job, folds, statistics) if tasks & {"check", "explain"} else None
        return cls(statistics, ranker, checker, np.unique(triple_keys(history.rows.take(slice(-_REMEMBERED, None)))))

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        assert self.ranker
        asked = FactQueries.of(*oriented(queries, side, history.inverse_bit)[:3])
        return self.ranker.rank(
            self._view(history, side), self.statistics, asked, history.known_ids[side].count(queries.time)
        )

    def check(self, history: History, facts: Rows) -> Verdicts:
        assert self.checker
        probability = np.empty(facts.size)
        for time in np.unique(facts.time).tolist():
            now, views = facts.time == time, self._views(history, time)
            probability[now] = self.checker.check(views, self.statistics, facts.take(now)).probability
        return Verdicts(probability, probability > 0.5).scaled(self.checker.schema.agreement(history, facts).factor)

    def propose(self, history: History, queries: Rows, side: Side, k: int) -> Proposals:
        """All queries have one time."""
        return proposals(self._view(history, side, queries.time[0]), self.statistics, queries, side, k)

    def explain(self, history: History, query: Rows) -> Attribution:
        assert self.checker
        agreement = self.checker.schema.agreement(history, query)
        return explain_fact(self.checker, self._views(history), self.statistics, query, agreement)

    def _views(self, history: History, time: float = np.inf) -> list[GraphView]:
        return [self._view(history, "object", time), self._view(history, "subject", time)]

    def _view(self, history: History, side: Side, time: float = np.inf) -> GraphView:
        latest, first_seen = history.rows.take(slice(-_RECENT, None)), history.known_ids[side].first_seen
        if time <= history.latest:
            latest, first_seen = latest.take(slice(0)), np.where(first_seen < time, first_seen, np.inf)
        later = oriented(latest.take(~among(triple_keys(latest), self.last_fitted)), side, history.inverse_bit)
        return GraphView(adjacency(history, time), first_seen, np.stack(later[1:3], axis=1, dtype=np.int32))
