"""`next_set` by DNNTSP."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from foretell.base.arrays import Ints
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.learning.neural.training import TrainingResult, train
from foretell.learning.neural.weights import restore
from foretell.models.dnntsp.network import DNNTSPNetwork
from foretell.models.dnntsp.objective import DNNTSPObjective
from foretell.models.dnntsp.scorer import SetScorer
from foretell.models.dnntsp.settings import DNNTSP
from foretell.tasks.fitting import FitJob
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior


@dataclass(frozen=True)
class DNNTSPPart:
    settings: DNNTSP
    items: Ints
    trained: TrainingResult

    @classmethod
    def fit(cls, settings: DNNTSP, job: FitJob) -> Self:
        objective = DNNTSPObjective.of(settings, job)
        return cls(settings, objective.items, train(objective, settings, job.seed))

    @cached_property
    def scorer(self) -> SetScorer:
        network = restore(lambda: DNNTSPNetwork(len(self.items), self.settings), self.trained.weights)
        return SetScorer(network, self.items, self.settings)

    @property
    def catalogue(self) -> ItemPrior:
        return self.scorer.catalogue

    def include(self, history: History, queries: Rows) -> Inclusion:
        return self.scorer.include(history, queries)
