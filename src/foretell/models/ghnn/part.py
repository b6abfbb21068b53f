"""GHNN as a model: it answers `predict` and `when`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from foretell.base.errors import Unsupported
from foretell.data.rows import Rows, Side
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.models.calibration import Calibration
from foretell.models.contract import Job, oriented
from foretell.models.ghnn.course import GHNNCourse
from foretell.models.ghnn.network import Network, Shape, Vectors
from foretell.models.ghnn.settings import GHNN
from foretell.models.ghnn.timing import Timing
from foretell.models.neural.training import Trained, train
from foretell.models.neural.weights import restore
from foretell.models.timing.hazard import Hazard


@dataclass(frozen=True)
class GHNNPart:
    dense: ClassVar[bool] = True
    ranks_relations: ClassVar[bool] = False

    shape: Shape
    trained: Trained
    calibration: Calibration
    timing: Timing | None

    @classmethod
    def fit(cls, settings: GHNN, job: Job) -> Self:
        if job.history.latest - job.history.earliest < 1:
            raise Unsupported("All events have the same time, so there is no history to learn from.")
        split = job.split()
        course = GHNNCourse(settings, split)
        raw = cls(course.shape, train(course, settings, job.seed), Calibration(), None)
        return replace(
            raw,
            calibration=Calibration.fit(raw._score, split.history, split.valid, ("object", "subject")),
            timing=Timing.fit(*raw._network, job) if "when" in job.tasks else None,
        )

    @cached_property
    def _network(self) -> tuple[Network, Vectors]:
        network = restore(lambda: Network(self.shape), self.trained.weights)
        return network, network.vectors()

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        return self.calibration.apply(self._score(history, queries, side), history, queries, side)

    def _score(self, history: History, queries: Rows, side: Side) -> Ranking:
        network, vectors = self._network
        reading = network.read(vectors, history, oriented(queries, side, history.flip))
        scores = (network.question(reading) @ vectors.entities.T).numpy()
        newer = np.broadcast_to(scores[:, -1:], (queries.size, history.entities - self.shape.entities))
        return Ranking.dense(np.hstack([scores[:, :-1], newer]))

    @property
    def reach(self) -> float:
        return float(self.timing.outlook.edges[-1]) if self.timing else 0.0

    def hazard(self, history: History, queries: Rows, after: float) -> Hazard:
        assert self.timing
        return self.timing.hazard(*self._network, history, queries, after)
