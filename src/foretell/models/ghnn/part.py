"""GHNN as a model: it answers `predict` and `when`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from foretell.base.arrays import Floats
from foretell.base.errors import Unsupported
from foretell.data.rows import Rows, Side
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.learning.neural.training import TrainingResult, train
from foretell.learning.neural.weights import restore
from foretell.models.ghnn.network import GHNNEmbeddings, GHNNNetwork, GHNNShape
from foretell.models.ghnn.objective import GHNNObjective
from foretell.models.ghnn.settings import GHNN
from foretell.models.ghnn.timing import GHNNTiming
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.calibration import SoftmaxCalibration
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when.hazard import Hazard


@dataclass(frozen=True)
class GHNNPart:
    dense: ClassVar[bool] = True
    ranks_relations: ClassVar[bool] = False

    shape: GHNNShape
    trained: TrainingResult
    calibration: SoftmaxCalibration
    timing: GHNNTiming | None

    @classmethod
    def fit(cls, settings: GHNN, job: FitJob) -> Self:
        if job.history.latest - job.history.earliest < 1:
            raise Unsupported("All events have the same time, so there is no history to learn from.")
        split = job.split()
        objective = GHNNObjective(settings, split)
        uncalibrated = cls(objective.shape, train(objective, settings, job.seed), SoftmaxCalibration(), None)
        return replace(
            uncalibrated,
            calibration=SoftmaxCalibration.fit(uncalibrated._score, split.history, split.valid, ("object", "subject")),
            timing=GHNNTiming.fit(*uncalibrated._network, job) if "when" in job.tasks else None,
        )

    @cached_property
    def _network(self) -> tuple[GHNNNetwork, GHNNEmbeddings]:
        network = restore(lambda: GHNNNetwork(self.shape), self.trained.weights)
        return network, network.embeddings()

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        return self.calibration.apply(self._score(history, queries, side), history, queries, side)

    def _score(self, history: History, queries: Rows, side: Side) -> Ranking:
        network, embeddings = self._network
        encoded = network.encode(embeddings, history, oriented(queries, side, history.inverse_bit))
        scores = (network.link_query(encoded) @ embeddings.entities.T).numpy()
        unseen = np.broadcast_to(scores[:, -1:], (queries.size, history.entities - self.shape.entities))
        return Ranking.dense(np.hstack([scores[:, :-1], unseen]))

    @property
    def reach(self) -> float:
        return float(self.timing.grid.edges[-1]) if self.timing else 0.0

    def hazard(self, history: History, queries: Rows, after: Floats) -> Hazard:
        assert self.timing
        return self.timing.hazard(*self._network, history, queries, after)
