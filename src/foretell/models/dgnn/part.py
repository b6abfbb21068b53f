"""DGNN as a model: it answers `predict` and `classify`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows, Side
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.learning.neural.training import TrainingResult, train
from foretell.learning.neural.weights import restore
from foretell.models.dgnn.classes import classify
from foretell.models.dgnn.network import DGNNNetwork, DGNNShape, link_scores
from foretell.models.dgnn.objective import ENDS, DGNNObjective
from foretell.models.dgnn.settings import DGNN
from foretell.models.dgnn.steps import TimeDecay
from foretell.models.dgnn.stream import NodeStates, SeekableStream
from foretell.tasks.classify.labels import NodeLabels
from foretell.tasks.fitting import FitJob
from foretell.tasks.predict.calibration import SoftmaxCalibration


@dataclass(frozen=True)
class DGNNPart:
    dense: ClassVar[bool] = True
    ranks_relations: ClassVar[bool] = False

    settings: DGNN
    shape: DGNNShape
    fading: TimeDecay
    seed: int
    trained: TrainingResult
    calibration: SoftmaxCalibration
    fitted: NodeStates | None
    """The states after the events of the fit, so that a loaded model need not replay them."""

    @classmethod
    def fit(cls, settings: DGNN, job: FitJob) -> Self:
        split = job.split()
        objective = DGNNObjective(settings, split, job.seed)
        # On a GPU each wave costs a few hundred kernel launches, so the compiled CPU path is the faster one.
        schedule = replace(settings, device="cpu") if settings.device == "auto" else settings
        trained = train(objective, schedule, job.seed)
        part = cls(settings, objective.shape, objective.fading, job.seed, trained, SoftmaxCalibration(), None)
        seekable = part._follow(None, split.history)

        def score(history: History, queries: Rows, side: Side) -> Ranking:
            return Ranking.dense(link_scores(part._network, seekable, queries, (side,))[0])

        calibration = SoftmaxCalibration.fit(score, split.history, split.valid, ENDS)
        if job.validation is not None and np.any(split.valid.time <= job.history.latest):
            seekable = part._follow(None, job.history)
        with seekable.before(np.nextafter(job.history.latest, np.inf)) as stream:
            return replace(part, calibration=calibration, fitted=stream)

    def revised(self) -> "DGNNPart":
        """For a history whose past was rewritten, which the saved stream no longer stands for."""
        return replace(self, fitted=None)

    @cached_property
    def _network(self) -> DGNNNetwork:
        return restore(lambda: DGNNNetwork(self.settings, self.shape), self.trained.weights)

    def _follow(self, stale: SeekableStream | None, history: History) -> SeekableStream:
        """The stream over all of `history`, which goes on from `stale` if there is one."""
        network = self._network
        seekable = stale or SeekableStream(network.dynamics(self.fading), network.start(self.seed), self.fitted)
        return seekable.follow(history)

    def _seekable(self, history: History) -> SeekableStream:
        return history.view(self._network, lambda stale, _: self._follow(stale, history), history.sizes)

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        scores = link_scores(self._network, self._seekable(history), queries, (side,))[0]
        return self.calibration.apply(Ranking.dense(scores), history, queries, side)

    def classify(self, history: History, labels: NodeLabels, nodes: Ints, time: float) -> Floats:
        return classify(self._network, self._seekable(history), history, labels, nodes, time, self.seed)
