"""Training: the likelihood of each event's far end, in both directions, and of its time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foretell.base.arrays import Array, Ints, paired, ranks_within, spans
from foretell.base.threads import chunks
from foretell.data.rows import TIMELESS
from foretell.graph.ranking import DENSE_SCORES
from foretell.learning.neural.validation import reciprocal_ranks, sample
from foretell.models.ghnn.cell import integral
from foretell.models.ghnn.network import GHNNNetwork, GHNNShape, QueryState
from foretell.models.ghnn.settings import GHNN
from foretell.models.ghnn.windows import FOREVER
from foretell.tasks.fitting import Split
from foretell.tasks.predict.ranker import oriented

_SIZE = 200
_RUN = 4  # successive times of one entity and relation go into one batch, where their windows overlap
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
        size = settings.size or int(np.clip(history.entities, 16, _SIZE))
        self.shape = GHNNShape(history.entities, 2 * history.relations, size, settings.steps)

        events = oriented(train, "object", history.inverse_bit).joined(oriented(train, "subject", history.inverse_bit))
        chain = paired(events.subject, events.relation)
        ends = np.unique(chain, return_index=True)[1]
        closing = events.take(ends)._replace(time=np.full(len(ends), train.time.max() + 1))
        rows, chain = events.joined(closing), np.append(chain, chain[ends])
        order = np.lexsort((rows.time, chain))
        rows, chain = rows.take(order), chain[order]
        self.starts = np.flatnonzero(np.append(True, (np.diff(chain) != 0) | (np.diff(rows.time) != 0)))
        self.queries, self.answers = rows.take(self.starts), rows.object
        self.counts = np.add.reduceat(order < events.size, self.starts, dtype=np.int64)
        self.chain = np.cumsum(np.append(0, np.diff(chain[self.starts]) != 0))
        self.valid = history.as_known(sample(split.valid))

    def data(self) -> Iterable[Array]:
        return (*self.split.train, *self.split.valid)

    def build(self, device: torch.device) -> GHNNNetwork:
        network = GHNNNetwork(self.shape, self.settings.dropout)
        scales = self.split.history.scales
        times = self.queries.time
        waits = np.diff(times)[(np.diff(self.chain) == 0) & (times[:-1] > TIMELESS)]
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
        place = ranks_within(self.chain) - 1
        run = np.cumsum(place % _RUN == 0) - 1
        order = np.argsort(rng.permutation(run[-1] + 1)[run], kind="stable")
        parts = []
        for direction in (0, 1):
            own = order[self.queries.relation[order] & 1 == direction]
            if len(own):
                parts += np.array_split(own, max(-(-len(own) // self.settings.batch), min(_LEAST_BATCHES, len(own))))
        entities, negatives = self.shape.entities, self.settings.negatives
        return [
            QueryBatch(parts[i], rng.choice(entities, negatives, replace=False) if entities > negatives else None)
            for i in rng.permutation(len(parts))
        ]

    def loss(self, network: GHNNNetwork, batch: QueryBatch) -> Tensor:
        counts = self.counts[batch.queries]
        reading = network.read(network.vectors(), self.split.history, self.queries.take(batch.queries))
        total = self._link_loss(network, reading, batch)
        if self.settings.steps and self.settings.time_weight:
            total = total + self.settings.time_weight * time_loss(network, reading, network.tensor(counts > 0))
        return total / max(int(counts.sum()), len(counts) // 2, 1)

    def _link_loss(self, network: GHNNNetwork, reading: QueryState, batch: QueryBatch) -> Tensor:
        """Cross-entropy, summed over the answers."""
        asking = np.flatnonzero(self.counts[batch.queries])
        counts = self.counts[batch.queries[asking]]
        answers = self.answers[spans(self.starts[batch.queries[asking]], counts)].astype(np.int64)
        questions = network.question(reading).index_select(0, network.tensor(asking))
        if batch.negatives is None:
            logits = questions @ network.entities.T
        else:
            # Each sampled entity stands for its share of all those that answer nothing in this batch.
            true, answers = np.unique(answers, return_inverse=True)
            others = np.setdiff1d(batch.negatives, true, assume_unique=True)
            offsets = np.zeros(len(true) + len(others), np.float32)
            offsets[len(true) :] = np.log(max(self.shape.entities - len(true), 1) / max(len(others), 1))
            vectors = network.entities.index_select(0, network.tensor(np.append(true, others)))
            logits = torch.addmm(network.tensor(offsets), questions, vectors.T)
        cells = np.repeat(np.arange(len(asking)), counts) * logits.shape[1] + answers
        return -logits.log_softmax(dim=1).flatten().index_select(0, network.tensor(cells)).sum()

    def score(self, network: GHNNNetwork) -> float | None:
        """MRR over the entities, in both directions."""
        vectors, history = network.vectors(), self.split.history
        found = []
        for side in ("object", "subject"):
            queries = oriented(self.valid, side, history.inverse_bit)
            for chunk in chunks(queries.size, max(1, DENSE_SCORES // history.entities)):
                some = queries.take(chunk)
                scores = network.question(network.read(vectors, history, some)) @ vectors.entities[:-1].T
                found.append(reciprocal_ranks(scores.cpu().numpy(), some.object))
        return float(np.concatenate(found).mean()) if found else None


def time_loss(network: GHNNNetwork, reading: QueryState, happened: Tensor) -> Tensor:
    """Minus the log-likelihood of the silence before each query, and of an event in its tick if one `happened`."""
    timed = reading.ages < FOREVER
    ages = torch.where(timed, reading.ages, 1)
    silence = integral(lambda at: network.log_intensity(reading.state, at).exp(), ages)
    event = -torch.expm1(-network.log_intensity(reading.state, ages[:, None])[:, 0].exp())
    return ((silence - happened * event.log()) * timed).sum()
