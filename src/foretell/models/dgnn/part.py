"""DGNN as a model: it answers `predict` and `classify`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows, Side
from foretell.graph.history import History
from foretell.graph.ranking import Ranking
from foretell.models.calibration import Calibration
from foretell.models.contract import Job
from foretell.models.dgnn.classes import classify
from foretell.models.dgnn.course import ENDS, DGNNCourse
from foretell.models.dgnn.network import Network, Shape
from foretell.models.dgnn.scoring import link_scores
from foretell.models.dgnn.settings import DGNN
from foretell.models.dgnn.steps import Fading
from foretell.models.dgnn.stream import Stream, Timeline
from foretell.models.labelling import Labels
from foretell.models.neural.training import Trained, train
from foretell.models.neural.weights import restore


@dataclass(frozen=True)
class DGNNPart:
    dense: ClassVar[bool] = True
    ranks_relations: ClassVar[bool] = False

    settings: DGNN
    shape: Shape
    fading: Fading
    seed: int
    trained: Trained
    calibration: Calibration
    fitted: Stream | None
    """The states after the events of the fit, so that a loaded model need not replay them."""

    @classmethod
    def fit(cls, settings: DGNN, job: Job) -> Self:
        split = job.split()
        course = DGNNCourse(settings, split, job.seed)
        # On a GPU each wave costs a few hundred kernel launches, so the compiled CPU path is the faster one.
        schedule = replace(settings, device="cpu") if settings.device == "auto" else settings
        raw = cls(
            settings, course.shape, course.fading, job.seed, train(course, schedule, job.seed), Calibration(), None
        )
        timeline = raw._follow(None, split.history)

        def score(history: History, queries: Rows, side: Side) -> Ranking:
            return Ranking.dense(link_scores(raw._network, timeline, queries, (side,))[0])

        calibration = Calibration.fit(score, split.history, split.valid, ENDS)
        if job.validation is not None and np.any(split.valid.time <= job.history.latest):
            timeline = raw._follow(None, job.history)
        with timeline.before(np.nextafter(job.history.latest, np.inf)) as stream:
            return replace(raw, calibration=calibration, fitted=stream)

    @cached_property
    def _network(self) -> Network:
        return restore(lambda: Network(self.settings, self.shape), self.trained.weights)

    def _follow(self, stale: Timeline | None, history: History) -> Timeline:
        network = self._network
        return (stale or Timeline(network.dynamics(self.fading), network.start(self.seed), self.fitted)).follow(history)

    def _timeline(self, history: History) -> Timeline:
        return history.view(self._network, lambda stale, _: self._follow(stale, history), history.sizes)

    def rank(self, history: History, queries: Rows, side: Side) -> Ranking:
        scores = link_scores(self._network, self._timeline(history), queries, (side,))[0]
        return self.calibration.apply(Ranking.dense(scores), history, queries, side)

    def classify(self, history: History, labels: Labels, nodes: Ints, time: float) -> Floats:
        return classify(self._network, self._timeline(history), history, labels, nodes, time, self.seed)
