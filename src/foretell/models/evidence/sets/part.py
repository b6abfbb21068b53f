"""`next_set` by candidates, evidence and head."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.base.arrays import Floats
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.sets import sequences
from foretell.learning.odds import sigmoid
from foretell.models.evidence.sets.attribution import account, popular
from foretell.models.evidence.sets.features import OTHERS, SPECIAL, ItemBatch, SetContext
from foretell.models.evidence.sets.inputs import Encoder
from foretell.models.evidence.sets.tables import SetStatistics
from foretell.models.evidence.sets.training import InclusionHead, fit_weigher
from foretell.models.evidence.settings import Evidence
from foretell.tasks.explain import Attribution, Reason
from foretell.tasks.fitting import FitJob
from foretell.tasks.next_set.asking import bounded
from foretell.tasks.next_set.examples import SetCorpus
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior


@dataclass(frozen=True)
class SetEvidence:
    tables: SetStatistics
    encoder: Encoder
    weigher: InclusionHead | None
    """None where there were too few sets to train a head."""
    candidates: int

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history = job.history
        corpus = SetCorpus.of(history, job.seed)
        encoder = Encoder.of(corpus.examples, corpus.sequences.by_relation)
        weigher = fit_weigher(settings, history, corpus, encoder, job.seed)
        tables = SetStatistics.count(corpus.sequences, corpus.owners, history.kind != "sequences")
        return cls(tables, encoder, weigher, settings.candidates)

    @property
    def catalogue(self) -> ItemPrior:
        return self.tables.catalogue

    def include(self, history: History, queries: Rows) -> Inclusion:
        scene = self._scene(history, queries)
        slate = scene.slate(self.candidates)
        unlisted = scene.unlisted(slate)
        logits = self._logits(scene, slate, unlisted).astype(np.float64)
        items = slate.items[:, SPECIAL:]
        chances, counts = sigmoid(logits[:, SPECIAL:]) * (items >= 0), np.exp(logits[:, :SPECIAL])
        return Inclusion(items, chances, counts[:, OTHERS] / unlisted, chances.sum(axis=1) + counts.sum(axis=1))

    def explain(self, history: History, query: Rows) -> Attribution:
        item = int(query.object[0])
        scene = self._scene(history, query._replace(relation=np.maximum(query.relation, OPEN)))
        slate = scene.slate(self.candidates)
        unlisted = scene.unlisted(slate)
        if item >= 0 and item in slate.items[0]:
            column = int(np.argmax(slate.items[0] == item))
            return account(scene, slate, column, lambda some: bounded(sigmoid(self._logits(scene, some, unlisted))))
        # An item without history gets the weight of any that is not in the catalogue.
        item = item if item >= 0 else history.entities
        weight = self.catalogue.weight(scene.shelves, np.array([[item]]))[0]
        chance = float(bounded(weight * self.include(history, scene.queries).scale)[0])
        words = "Nothing in {subject}'s latest sets points to {object}, so only its popularity counts."
        reasons = [Reason("habit", words, 0.0, {}), popular(scene, item, 0.0)]
        return Attribution(chance, reasons, np.empty(0, np.int32), np.empty(0), [])

    def _scene(self, history: History, queries: Rows) -> SetContext:
        return SetContext.of(history, sequences(history), self.tables, queries, self.encoder.related)

    def _logits(self, scene: SetContext, slate: ItemBatch, unlisted: Floats) -> Floats:
        evidence = scene.evidence(slate, unlisted)
        if self.weigher is None:
            return evidence.prior
        inputs = self.encoder.inputs(scene, slate, evidence, np.zeros(scene.queries.size, np.int32))
        return self.weigher(inputs, evidence.prior)
