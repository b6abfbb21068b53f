"""`next_set` by candidates, evidence and head."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.sets import sequences
from foretell.models.evidence.sets.context import OTHERS, SPECIAL, SetContext
from foretell.models.evidence.sets.features import item_evidence
from foretell.models.evidence.sets.inclusion import InclusionHead
from foretell.models.evidence.sets.inputs import Encoder
from foretell.models.evidence.sets.profile import SetProfile, without_giants
from foretell.models.evidence.sets.sizes import SizeBlend, counts_adding_to, expected_counts
from foretell.models.evidence.sets.tables import SetStatistics
from foretell.models.evidence.sets.training import fit_inclusion_head
from foretell.models.evidence.settings import Evidence
from foretell.tasks.fitting import FitJob
from foretell.tasks.next_set.examples import SetCorpus
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior

_NO_ROOM = 1e-3  # the expected rest of a set that is already as large as any before it


@dataclass(frozen=True)
class SetEvidence:
    """The fitted part. `candidates` is how many items each query scores beside the subject's own."""

    tables: SetStatistics
    encoder: Encoder
    inclusion_head: InclusionHead | None
    """None where there were too few sets to train a head."""
    candidates: int

    @classmethod
    def fit(cls, settings: Evidence, job: FitJob) -> Self:
        history, (corpus, profile) = job.history, _profiled(job)
        if not profile.by_age:
            corpus = replace(corpus, examples=corpus.examples._replace(age=np.zeros_like(corpus.examples.age)))
        encoder = Encoder.of(corpus.examples)
        inclusion_head = fit_inclusion_head(settings, history, corpus, profile, encoder, job.seed)
        tables = SetStatistics.count(corpus.sequences, corpus.owners, profile)
        return cls(tables, encoder, inclusion_head, settings.candidates)

    @classmethod
    def takes_over(cls, job: FitJob) -> bool:
        """Whether it would have `answers_next`."""
        return _profiled(job)[1].item_streams

    @property
    def catalogue(self) -> ItemPrior:
        return self.tables.catalogue

    @property
    def answers_next(self) -> bool:
        """Whether "which object is next" is a question for this part."""
        return self.tables.profile.item_streams

    def include(self, history: History, queries: Rows) -> Inclusion:
        return self.complete(history, queries, np.empty((queries.size, 0), np.int32))

    def complete(self, history: History, queries: Rows, given: Ints) -> Inclusion:
        context = SetContext.of(history, sequences(history), self.tables, queries, given)
        batch = context.candidates(self.candidates)
        unlisted, items = context.unlisted(batch), batch.items[:, SPECIAL:]
        evidence = item_evidence(context, batch, unlisted)
        logits: Floats = evidence.prior.astype(np.float64)
        blend = SizeBlend()
        if self.inclusion_head is not None:
            inputs = self.encoder.inputs(context, batch, evidence, np.zeros(queries.size, np.int32))
            logits, blend = self.inclusion_head(inputs, evidence.prior, context.kinds), self.inclusion_head.sizes
        logits[:, SPECIAL:][items < 0] = -np.inf
        summed, largest = expected_counts(logits, SPECIAL).sum(axis=1), self.tables.profile.largest
        known = (given >= 0).sum(axis=1)
        rest = np.minimum(summed, np.maximum(largest - known, _NO_ROOM))
        rest = np.where(known > 0, rest, blend(context.past_sizes, summed, largest))
        counts = counts_adding_to(rest, logits, SPECIAL)
        return Inclusion(items, counts[:, SPECIAL:], counts[:, OTHERS] / unlisted, known + rest)


def _profiled(job: FitJob) -> tuple[SetCorpus, SetProfile]:
    def make() -> tuple[SetCorpus, SetProfile]:
        corpus = without_giants(SetCorpus.of(job.history, job.seed), np.random.default_rng(job.seed))
        return corpus, SetProfile.of(job.history, corpus)

    return job.once("set profile", make)
