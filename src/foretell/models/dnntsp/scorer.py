"""From queries to the network's inputs, and from its logits to probabilities, in training and after it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.graph.ranking import PADDING
from foretell.graph.sets import Sequences, sequences
from foretell.models.dnntsp.graphs import Graphs, graphs
from foretell.models.dnntsp.network import DNNTSPNetwork
from foretell.models.dnntsp.settings import DNNTSP
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior

_MOST_EVENTS = 2048  # of a subject; past them, the network reads no earlier set


@dataclass(frozen=True)
class SetScorer:
    network: DNNTSPNetwork
    items: Ints
    """The id of each of the network's items, sorted."""
    settings: DNNTSP

    def places(self, items: Ints) -> Ints:
        """Each id's place among the network's items, or −1."""
        place = np.minimum(np.searchsorted(self.items, items), len(self.items) - 1)
        return np.where(self.items[place] == items, place, -1)

    def logits(self, known: Sequences, queries: Rows) -> tuple[Ints, Ints, Tensor]:
        """The query, the id and the logit of each item that the queries' subjects have had."""
        found = graphs(known.before(queries, self.settings.sets, _MOST_EVENTS), self.settings.counted_loops)
        device = self.network.gates.device
        tensors = Graphs(*(torch.from_numpy(a).to(device) for a in found._replace(item=self.places(found.item))))
        return found.query, found.item, self.network(tensors, int(found.overlap.max(initial=0)) + 1)

    @cached_property
    def catalogue(self) -> ItemPrior:
        chances = _chances(self.network.shared())
        return ItemPrior.of(np.zeros(len(chances), np.int64), self.items, chances, chances.min(keepdims=True))

    def include(self, history: History, queries: Rows) -> Inclusion:
        with torch.no_grad():
            query, item, logits = self.logits(sequences(history), queries)
        place = np.arange(len(query)) - np.searchsorted(query, query)
        items = np.full((queries.size, place.max(initial=0) + 1), PADDING, np.int32)
        chances = np.zeros(items.shape)
        items[query, place], chances[query, place] = item, _chances(logits)
        replaced = self.catalogue.weight(np.zeros(queries.size, np.int64), items).sum(axis=1, dtype=np.float64)
        size = chances.sum(axis=1) + np.maximum(self.catalogue.totals[0] - replaced, 0)
        return Inclusion(items, chances, np.ones(queries.size), size)


def _chances(logits: Tensor) -> Floats:
    return logits.detach().double().sigmoid().clamp(min=1e-30).cpu().numpy()
