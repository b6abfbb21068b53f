"""Training: the likelihood of each event's far end, in both directions, and of its time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foretell.base.arrays import Array, Ints, paired, ranks_within, spans
from foretell.base.threads import chunks
from foretell.data.rows import TIMELESS
from foretell.graph.directed import is_backward
from foretell.graph.ranking import DENSE_SCORES
from foretell.learning.neural.validation import reciprocal_ranks, validation_sample
from foretell.models.ghnn.cell import integral
from foretell.models.ghnn.network import GHNNNetwork, GHNNShape, QueryState
from foretell.models.ghnn.settings import GHNN
from foretell.models.ghnn.windows import FOREVER
from foretell.tasks.fitting import Split
from foretell.tasks.predict.ranker import oriented

_DEFAULT_SIZE = 200
_RUN_LENGTH = 4  # successive times of one entity and relation go into one batch, where their windows overlap
_LEAST_BATCHES = 6  # for each direction


class QueryBatch(NamedTuple):
    queries: Ints
    negatives: Ints | None
    """A sample of the entities, where there are too many to score all."""


class GHNNObjective:
    """One query for each time of each (entity, directed relation), with all its answers at that time.

    A last query without answers stands at the end of the data, so that the closing silence counts as well.
    """

    independent = True

    def __init__(self, settings: GHNN, split: Split) -> None:
        self.settings, self.split = settings, split
        history, train = split.history, split.train
        size = settings.size or int(np.clip(history.entities, 16, _DEFAULT_SIZE))
        self.shape = GHNNShape(history.entities, 2 * history.relations, size, settings.steps)

        events = oriented(train, "object", history.inverse_bit).joined(oriented(train, "subject", history.inverse_bit))
        series = paired(events.subject, events.relation)  # one for each (entity, directed relation)
        ends = np.unique(series, return_index=True)[1]
        closing = events.take(ends)._replace(time=np.full(len(ends), train.time.max() + 1))
        rows, series = events.joined(closing), np.append(series, series[ends])
        order = np.lexsort((rows.time, series))
        rows, series = rows.take(order), series[order]
        self.starts = np.flatnonzero(np.append(True, (np.diff(series) != 0) | (np.diff(rows.time) != 0)))
        self.queries, self.answers = rows.take(self.starts), rows.object
        self.counts = np.add.reduceat(order < events.size, self.starts, dtype=np.int64)
        self.series = np.cumsum(np.append(0, np.diff(series[self.starts]) != 0))
        self.valid = history.as_known(validation_sample(split.valid))

    def data(self) -> Iterable[Array]:
        return (*self.split.train, *self.split.valid)

    def build(self, device: torch.device) -> GHNNNetwork:
        network = GHNNNetwork(self.shape, self.settings.dropout)
        scales = self.split.history.scales
        times = self.queries.time
        waits = np.diff(times)[(np.diff(self.series) == 0) & (times[:-1] > TIMELESS)]
        with torch.no_grad():
            network.pace[:] = torch.from_numpy(4 / np.geomspace(scales[0], scales[-1], self.shape.size))
            network.entity_counts[:] = torch.from_numpy(
                np.bincount(self.queries.subject, self.counts, self.shape.entities)
            )
            network.relation_counts[:] = torch.from_numpy(
                np.bincount(self.queries.relation, self.counts, self.shape.relations)
            )
            network.clock.weight.zero_()
            network.clock.bias.fill_(-np.log(waits.mean()))
        return network

    def batches(self, rng: np.random.Generator) -> list[QueryBatch]:
        place = ranks_within(self.series) - 1
        run = np.cumsum(place % _RUN_LENGTH == 0) - 1
        order = np.argsort(rng.permutation(run[-1] + 1)[run], kind="stable")
        parts = []
        for backward in (False, True):
            own = order[is_backward(self.queries.relation[order]) == backward]
            if len(own):
                parts += np.array_split(own, max(-(-len(own) // self.settings.batch), min(_LEAST_BATCHES, len(own))))
        entities, negatives = self.shape.entities, self.settings.negatives
        return [
            QueryBatch(parts[i], rng.choice(entities, negatives, replace=False) if entities > negatives else None)
            for i in rng.permutation(len(parts))
        ]

    def loss(self, network: GHNNNetwork, batch: QueryBatch) -> Tensor:
        counts = self.counts[batch.queries]
        encoded = network.encode(network.embeddings(), self.split.history, self.queries.take(batch.queries))
        total = self._link_loss(network, encoded, batch)
        if self.settings.steps and self.settings.time_weight:
            total = total + self.settings.time_weight * time_loss(network, encoded, network.tensor(counts > 0))
        return total / max(int(counts.sum()), len(counts) // 2, 1)

    def _link_loss(self, network: GHNNNetwork, encoded: QueryState, batch: QueryBatch) -> Tensor:
        """Cross-entropy, summed over the answers."""
        answered = np.flatnonzero(self.counts[batch.queries])
        counts = self.counts[batch.queries[answered]]
        answers = self.answers[spans(self.starts[batch.queries[answered]], counts)].astype(np.int64)
        link_queries = network.link_query(encoded).index_select(0, network.tensor(answered))
        if batch.negatives is None:
            logits = link_queries @ network.entities.T
        else:
            # Each sampled entity stands for its share of all those that answer nothing in this batch.
            true, answers = np.unique(answers, return_inverse=True)
            others = np.setdiff1d(batch.negatives, true, assume_unique=True)
            offsets = np.zeros(len(true) + len(others), np.float32)
            offsets[len(true) :] = np.log(max(self.shape.entities - len(true), 1) / max(len(others), 1))
            embeddings = network.entities.index_select(0, network.tensor(np.append(true, others)))
            logits = torch.addmm(network.tensor(offsets), link_queries, embeddings.T)
        cells = np.repeat(np.arange(len(answered)), counts) * logits.shape[1] + answers
        return -logits.log_softmax(dim=1).flatten().index_select(0, network.tensor(cells)).sum()

    def score(self, network: GHNNNetwork) -> float | None:
        """MRR over the entities, in both directions."""
        embeddings, history = network.embeddings(), self.split.history
        found = []
        for side in ("object", "subject"):
            queries = oriented(self.valid, side, history.inverse_bit)
            for chunk in chunks(queries.size, max(1, DENSE_SCORES // history.entities)):
                some = queries.take(chunk)
                scores = network.link_query(network.encode(embeddings, history, some)) @ embeddings.entities[:-1].T
                found.append(reciprocal_ranks(scores.cpu().numpy(), some.object))
        return float(np.concatenate(found).mean()) if found else None


def time_loss(network: GHNNNetwork, encoded: QueryState, happened: Tensor) -> Tensor:
    """Minus the log-likelihood of the silence before each query, and of an event in its tick if one `happened`."""
    timed = encoded.ages < FOREVER
    ages = torch.where(timed, encoded.ages, 1)
    silence = integral(lambda at: network.log_intensity(encoded.state, at).exp(), ages)
    event = -torch.expm1(-network.log_intensity(encoded.state, ages[:, None])[:, 0].exp())
    return ((silence - happened * event.log()) * timed).sum()
