"""Training: each batch goes on from the states that the one before left, and scores links before they happen."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from foretell.base.arrays import Array, Bools, Ints
from foretell.base.threads import chunks
from foretell.data.rows import Rows, Side
from foretell.graph.ranking import DENSE_SCORES
from foretell.graph.triples import pair_keys
from foretell.learning.neural.validation import reciprocal_ranks, validation_sample
from foretell.models.dgnn.network import BatchState, DGNNNetwork, DGNNShape, Nodes, link_scores
from foretell.models.dgnn.settings import DGNN
from foretell.models.dgnn.steps import TimeDecay, compact
from foretell.models.dgnn.stream import SeekableStream, in_order
from foretell.tasks.fitting import Split

ENDS: tuple[Side, ...] = ("subject", "object")

_LEAST_BATCHES = 12


class EventBatch(NamedTuple):
    events: slice
    seed: int


class NegativePool(NamedTuple):
    """The nodes that can stand at one end."""

    arrivals: Ints
    """In order of their first events."""
    known: Ints
    """For each event, how many of them came before it."""
    places: Ints
    """Each id's place in `arrivals`."""

    @classmethod
    def of(cls, ends: Ints) -> "NegativePool":
        """From the nodes [events, 1 or 2] of each event."""
        nodes, firsts = np.unique(ends, return_index=True)
        arrivals = nodes[np.argsort(firsts)].astype(np.int64)
        places = np.zeros(nodes[-1] + 1, np.int64)
        places[arrivals] = np.arange(len(nodes))
        return cls(arrivals, np.searchsorted(np.sort(firsts) // ends.shape[1], np.arange(len(ends))), places)


class DGNNObjective:
    def __init__(self, settings: DGNN, split: Split, seed: int) -> None:
        self.settings, self.split, self.seed = settings, split, seed
        history = split.history
        self.rows = rows = in_order(split.train, history.layout.undirected)
        self.valid = history.as_known(validation_sample(split.valid))
        self.fading = TimeDecay(
            1 / float(history.scales[1]) if settings.decay else 0.0,
            settings.horizon * (history.latest - history.earliest)
            if settings.threshold
            else float(np.finfo(float).max),
        )
        ends = np.column_stack([rows.subject, rows.object])
        self.pools = [NegativePool.of(ends[:, end : end + 1] if history.layout.bipartite else ends) for end in (0, 1)]
        self.weights = np.full(rows.size, settings.repeats, np.float32)
        self.weights[np.unique(pair_keys(rows), return_index=True)[1]] = 1

        activity = np.bincount(ends.ravel())
        self.owners = np.argsort(-activity, kind="stable")[: min(settings.identities, np.count_nonzero(activity))]
        self.identity = np.full(history.entities, -1)
        self.identity[self.owners] = np.arange(len(self.owners))
        self.shape = DGNNShape(history.relations, len(self.owners), history.layout.undirected)

    def data(self) -> Iterable[Array]:
        return (*self.split.train, *self.split.valid)

    def build(self, device: torch.device) -> DGNNNetwork:
        network = DGNNNetwork(self.settings, self.shape)
        network.owners[:] = torch.from_numpy(self.owners)
        return network

    def batches(self, rng: np.random.Generator) -> list[EventBatch]:
        size = min(self.settings.batch, -(-self.rows.size // _LEAST_BATCHES))
        return [EventBatch(events, int(rng.integers(2**63))) for events in chunks(self.rows.size, size)]

    def loss(self, network: DGNNNetwork, batch: EventBatch) -> Tensor:
        if not batch.events.start:
            self.stream = network.start(self.seed)
            self.stream.reserve(self.split.history.entities)
        tensor = partial(torch.as_tensor, device=network.merge.device)
        rows = self.rows.take(batch.events)
        ids, known = self._candidates(rows, batch)
        seen = self._advance(network, rows, ids.reshape(rows.size, -1))
        ends = [Nodes(*pair) for pair in zip(*(field.unflatten(1, (2, -1)).unbind(1) for field in seen), strict=True)]

        # The last negative is the given node itself, which a random draw would bring up only this often.
        counts = np.ones(self.settings.negatives + 2, np.float32)
        counts[-1] = self.settings.negatives / self.stream.nodes
        total = tensor(0.0)
        for end in (0, 1):
            # A node is unknown to every question until its first event, so its identity stays hidden.
            given = Nodes(ends[end].hiddens[:, 0] * tensor(known[:, end, None]), ends[end].staleness[:, 0])
            same = tensor(ids[:, 1 - end] == ids[:, end, :1])
            logits = network.links(given, end, tensor(rows.relation).long(), ends[1 - end], same)
            if self.settings.softmax:
                losses = (logits + tensor(np.log(counts))).logsumexp(dim=1) - logits[:, 0]
            else:
                losses = softplus(-logits[:, 0]) + softplus(logits[:, 1:]) @ tensor(counts[1:])
            total = total + (losses * tensor(self.weights[batch.events] * known[:, 1 - end])).mean() / 2
        return total

    def _candidates(self, rows: Rows, batch: EventBatch) -> tuple[Ints, Bools]:
        """[B, 2, Q + 2] For each end its node, Q nodes known by then, and the other end; and if its node is known."""
        rng = np.random.default_rng(batch.seed)
        ids, known = [], []
        for pool, own, other in zip(self.pools, (rows.subject, rows.object), (rows.object, rows.subject), strict=True):
            count = pool.known[batch.events]
            drawn = (rng.random((rows.size, self.settings.negatives)) * count[:, None]).astype(np.int64)
            ids.append(np.column_stack([own, pool.arrivals[drawn], other]))
            known.append(pool.places[own] < count)
        return np.stack(ids, axis=1), np.stack(known, axis=1)

    def _advance(self, network: DGNNNetwork, rows: Rows, reads: Ints) -> Nodes:
        """Run the events, and return the nodes `reads` [B, R] as they were before each."""
        tensor, stream = partial(torch.as_tensor, device=network.merge.device), self.stream
        steps, staleness = stream.admit(rows, reads, self.fading)
        touched, steps, reads = compact(steps, reads, len(stream.cells))
        batch = BatchState(stream.cells[touched], stream.hiddens[touched], steps, reads, self.settings.update)
        learned = np.flatnonzero(self.identity[touched] >= 0)
        current = network.learned_identities(tensor(self.identity[touched[learned]]))
        seen = network.run(batch, tensor(batch.hiddens[:, 2]).index_copy(0, tensor(learned), current))
        stream.cells[touched], stream.hiddens[touched] = batch.cells, batch.hiddens
        return Nodes(seen, tensor(staleness))

    def score(self, network: DGNNNetwork) -> float | None:
        """MRR of both ends over the known nodes, after replaying the events with the weights as they now are."""
        history, network = self.split.history, copy.deepcopy(network).cpu()
        seekable = SeekableStream(network.dynamics(self.fading), network.start(self.seed)).follow(history)
        found = []
        for chunk in chunks(self.valid.size, max(1, DENSE_SCORES // history.entities)):
            some = self.valid.take(chunk)
            for side, scores in zip(ENDS, link_scores(network, seekable, some, ENDS), strict=True):
                scores[history.known_ids[side].first_seen >= some.time[:, None]] = -np.inf
                found.append(reciprocal_ranks(scores, getattr(some, side)))
        return float(np.concatenate(found).mean()) if found else None
