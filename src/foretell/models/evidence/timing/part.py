"""The part of the default model that answers `when` and `outlook`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.errors import Unsupported
from foretell.base.threads import chunks
from foretell.base.workers import cluster_map
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.lookup import latest_times, next_times
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Schedule, fit_head
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import triple_batch
from foretell.models.evidence.events.describe import EventStatistics
from foretell.models.evidence.events.training import FOLDS, training_set
from foretell.models.evidence.settings import Evidence
from foretell.models.evidence.timing import rhythm
from foretell.models.evidence.timing.excitation import excitation_from, excited_rates
from foretell.models.evidence.timing.shortlist import shortlist
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when import survival
from foretell.tasks.when.cases import draw_cases
from foretell.tasks.when.follow_ups import FollowUpRules, follow_ups
from foretell.tasks.when.hazard import Hazard

_INTERVALS = 32
_CASES_PER_EVENT, _LEAST_CASES = 4, 6000
_CHUNK = 512
_SCHEDULE = Schedule(batch=512, rate=0.004, decay=2, table_decay=10, orthogonal=2)


_OWN = FeatureSchema(
    Feature("delay", "context", (0.1,)),  # until the window opens
    Feature("open", "context"),
    Feature("regularity", "rhythm", (RAW, RAW)),
    Feature("excitation", "rules", (RAW, RAW, RAW)),  # in the first interval, at most in the first few, and on average
)
FEATURES = FeatureSchema(*f.FEATURES.features, *_OWN.features)


class _Targets(NamedTuple):
    passed: Ints
    came: Bools
    signals: Floats


@dataclass(frozen=True)
class HazardFeatures:
    """All that turns a history into evidence about the future, which is cut into intervals at `edges`."""

    statistics: EventStatistics
    excitation: Floats
    edges: Floats
    overall: Floats
    """The logarithm of each interval's rate over all cases."""
    profile: Floats

    def evidence(self, history: History, queries: Rows, after: Floats) -> tuple[Inputs, Floats]:
        """The head's inputs, and the signals for each interval."""
        statistics, edges = self.statistics, self.edges
        batch = triple_batch(history.index, statistics, oriented(queries, "object", history.inverse_bit))
        past = latest_times(history.index, queries, rhythm.TIMES)
        excited = excited_rates(
            history, statistics.rules, self.excitation, queries, after[:, None] + (edges[:-1] + edges[1:] - 1) / 2
        )
        excited = np.log(excited * np.exp(-self.overall) + 0.05)
        own = {
            "delay": after / history.scales[0],
            "open": queries.object == OPEN,
            "regularity": rhythm.regularity(past),
            "excitation": np.column_stack([excited[:, 0], excited[:, :8].max(axis=1), excited.mean(axis=1)]),
        }
        features = np.hstack([batch.inputs.features[:, 0], _OWN.transformed(_OWN.matrix(own, (queries.size,)))])
        signals = rhythm.signals(past, queries.time + after, edges, self.profile, statistics.day, statistics.monday)
        # Many cases share one outcome, so weights for particular entities would only memorise it.
        return Inputs(features[:, None], batch.tokens[..., :-1].copy(), batch.contexts[:, :-1].copy()), np.dstack(
            [signals, excited]
        )


@dataclass(frozen=True)
class TimingEvidence:
    horizon: HazardFeatures
    follow_ups: FollowUpRules
    head: Head

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history, rng = job.history, np.random.default_rng(job.seed)
        span = history.latest - history.earliest
        if span < 1:
            raise Unsupported("All events have the same time, so there are no waits to learn from.")
        ends = np.round(np.geomspace(max(1, history.scales[0] / 30), span + 1, _INTERVALS))
        edges = np.unique(np.append(0, np.minimum(np.maximum(ends, np.arange(1, _INTERVALS + 1)), ends[-1])))
        cases, after = draw_cases(
            history, follow_ups(job), min(settings.queries, max(_LEAST_CASES, _CASES_PER_EVENT * len(history))), rng
        )
        opens = cases.time + after
        waits = next_times(history.index, cases._replace(time=opens)) - opens
        outcomes = survival.Outcomes.of(waits, history.latest + 1 - opens, edges)

        training = training_set(settings, job)
        statistics = training.statistics
        excitation = excitation_from(history, statistics.rules, training.counts, training.queries.size)
        horizon = HazardFeatures(
            statistics,
            excitation,
            edges,
            outcomes.overall(edges),
            rhythm.weekly_profile(history, statistics.day, statistics.monday),
        )

        def reader(fold: EventStatistics, counts: Floats) -> Callable[[slice], Examples[_Targets]]:
            excitation = excitation_from(
                history, statistics.rules, counts, training.queries.size * (FOLDS - 1) // FOLDS + 1
            )
            own = replace(horizon, statistics=fold, excitation=excitation)

            def read(which: slice) -> Examples[_Targets]:
                inputs, signals = own.evidence(history, cases.take(which), after[which])
                return Examples(inputs, _Targets(outcomes.passed[which], outcomes.came[which], signals.astype("f2")))

            return read

        def loss(targets: _Targets) -> Loss:
            return survival.survival_loss(survival.Outcomes(*targets[:2]), targets.signals, horizon.overall, edges)

        outputs = survival.output_count(edges)
        shape = HeadShape(
            len(FEATURES), statistics.token_count, statistics.context_count, outputs, settings.width, lead=0
        )
        schedule = replace(_SCHEDULE, passes=settings.passes)
        head, _ = fit_head(
            shape, lambda _: training.gather(cases.time, reader, _CHUNK), cases.size, loss, schedule, job.seed
        )
        return cls(horizon, follow_ups(job), head)

    @property
    def reach(self) -> float:
        return float(self.horizon.edges[-1])

    def hazard(self, history: History, queries: Rows, after: Floats) -> Hazard:
        order = np.lexsort((queries.relation, queries.subject, queries.time))
        horizon = self.horizon

        def work(chunk: slice) -> Floats:
            some = queries.take(order[chunk])
            inputs, signals = horizon.evidence(history, some, after[order[chunk]])
            return survival.log_odds(self.head(inputs), signals, horizon.overall, horizon.edges)

        parts, logits = chunks(queries.size, _CHUNK), np.empty((queries.size, len(horizon.overall)), np.float32)
        for chunk, found in zip(parts, cluster_map(work, parts, "Timing"), strict=True):
            logits[order[chunk]] = found
        return survival.hazard_from(logits, horizon.edges)

    def shortlist(self, history: History, pattern: Rows, size: int) -> Rows:
        return shortlist(history, self.follow_ups, pattern, size)
