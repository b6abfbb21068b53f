"""`next_set` by candidates, evidence and head."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretell.base.arrays import Floats
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.sets import sequences
from foretell.learning.odds import sigmoid
from foretell.models.evidence.sets.features import OTHERS, SPECIAL, ItemBatch, SetContext
from foretell.models.evidence.sets.inputs import Encoder
from foretell.models.evidence.sets.tables import SetStatistics
from foretell.models.evidence.sets.training import InclusionHead, fit_inclusion_head
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import FitJob
from foretell.tasks.next_set.examples import SetCorpus
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior


@dataclass(frozen=True)
class SetEvidence:
    """The fitted part. `candidates` is how many items each query scores beside the subject's own."""

    tables: SetStatistics
    encoder: Encoder
    inclusion_head: InclusionHead | None
    """None where there were too few sets to train a head."""
    candidates: int
    answers_next: bool
    """Whether the next object is a question for this part: on each subject's own clock, or if objects do not act."""

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history = job.history
        corpus = SetCorpus.of(history, job.seed)
        encoder = Encoder.of(corpus.examples, corpus.sequences.by_relation)
        inclusion_head = fit_inclusion_head(settings, history, corpus, encoder, job.seed)
        tables = SetStatistics.count(corpus.sequences, corpus.owners, history.kind != "sequences")
        return cls(
            tables, encoder, inclusion_head, settings.candidates, history.kind == "sequences" or corpus.two_kinds
        )

    @property
    def catalogue(self) -> ItemPrior:
        return self.tables.catalogue

    def include(self, history: History, queries: Rows) -> Inclusion:
        context = self._context(history, queries)
        batch = context.candidates(self.candidates)
        unlisted = context.unlisted(batch)
        logits = self._logits(context, batch, unlisted).astype(np.float64)
        items = batch.items[:, SPECIAL:]
        chances, counts = sigmoid(logits[:, SPECIAL:]) * (items >= 0), np.exp(logits[:, :SPECIAL])
        return Inclusion(items, chances, counts[:, OTHERS] / unlisted, chances.sum(axis=1) + counts.sum(axis=1))

    def _context(self, history: History, queries: Rows) -> SetContext:
        return SetContext.of(history, sequences(history), self.tables, queries, self.encoder.related)

    def _logits(self, context: SetContext, batch: ItemBatch, unlisted: Floats) -> Floats:
        evidence = context.evidence(batch, unlisted)
        if self.inclusion_head is None:
            return evidence.prior
        inputs = self.encoder.inputs(context, batch, evidence, np.zeros(context.queries.size, np.int32))
        return self.inclusion_head(inputs, evidence.prior)
