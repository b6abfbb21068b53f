"""What DNNTSP learns from: each subject's last set, given those before it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from foretell.base.arrays import Array, Ints, ranks_within
from foretell.base.threads import chunks
from foretell.graph.history import History
from foretell.graph.sets import Sequences, sequences, set_queries
from foretell.metrics.sets import set_scores
from foretell.models.dnntsp.network import DNNTSPNetwork
from foretell.models.dnntsp.scorer import SetScorer
from foretell.models.dnntsp.settings import DNNTSP
from foretell.tasks.fitting import FitJob
from foretell.tasks.next_set.asking import next_items
from foretell.tasks.next_set.examples import SetCorpus, SetExamples, with_validation

_LEAST_EXAMPLES = 256  # with fewer, earlier sets become targets too
_MOST_VALIDATED = 2000  # examples that an epoch is scored on
_K = 10


@dataclass(frozen=True)
class DNNTSPObjective:
    settings: DNNTSP
    items: Ints
    known: Sequences
    train: SetExamples
    valid: SetExamples
    history: History
    """What the validation queries are asked of."""

    @classmethod
    def of(cls, settings: DNNTSP, job: FitJob) -> Self:
        corpus, rng = SetCorpus.of(job.history, job.seed), np.random.default_rng(job.seed)
        train = corpus.examples.take(corpus.examples.previous > -np.inf)
        enough = np.sort(train.age)[min(_LEAST_EXAMPLES, train.size) - 1]
        train = train.take(train.age <= max(settings.targets - 1, enough))
        history = with_validation(job)
        if job.validation is None:
            order = rng.permutation(train.size)
            held = min(train.size // 10, _MOST_VALIDATED) if train.size >= 100 else 0
            train, valid = train.take(order[held:]), train.take(order[:held])
        else:
            owners = set_queries(np.unique(job.validation.true_rows.subject), np.inf)
            valid = SetExamples.of(owners, sequences(history).before(owners, sets=1))
            valid = valid.take(rng.permutation(valid.size)[:_MOST_VALIDATED])
        return cls(settings, np.unique(corpus.examples.items), corpus.sequences, train, valid, history)

    def build(self, device: torch.device) -> DNNTSPNetwork:
        share = self.train.sizes.mean() / (len(self.items) + 1)
        return DNNTSPNetwork(len(self.items), self.settings, float(np.log(share / (1 - share))))

    def batches(self, rng: np.random.Generator) -> list[Ints]:
        order = rng.permutation(self.train.size)
        return [order[chunk] for chunk in chunks(len(order), self.settings.batch)]

    def loss(self, network: DNNTSPNetwork, batch: Ints) -> Tensor:
        """Binary cross-entropy over all items. A shared logit counts once for each subject without the item."""
        examples, scorer = self.train.take(batch), self.scorer(network)
        query, item, own = scorer.logits(self.known, examples.queries)
        held, places, count = examples.hold(query, item), scorer.places(item), len(self.items)
        without = len(batch) - np.bincount(places, minlength=count)
        gained = np.bincount(scorer.places(examples.pairs()[1]), minlength=count) - np.bincount(places, held, count)
        logits = torch.cat([network.shared(), own])
        trials, hits = torch.from_numpy(np.hstack([[without, gained], [np.ones(len(held)), held]])).to(logits)
        return (trials @ softplus(logits) - hits @ logits) / len(batch)

    def score(self, network: DNNTSPNetwork) -> float | None:
        """NDCG at 10."""
        if not self.valid.size:
            return None
        (query, items, _), _ = next_items(self.scorer(network), self.history, self.valid.queries, _K)
        rank = ranks_within(query)
        return float(set_scores(query, rank, self.valid.hold(query, items), self.valid.sizes, _K)["ndcg"].mean())

    def data(self) -> Iterable[Array]:
        return (*self.history.rows, self.history.sets, *self.train.queries, *self.valid.queries)

    def scorer(self, network: DNNTSPNetwork) -> SetScorer:
        return SetScorer(network, self.items, self.settings)
