"""Scoring every node as the other end of a link."""

import numpy as np
import torch

from foretell.base.arrays import Floats
from foretell.data.rows import Rows, Side
from foretell.models.dgnn.network import DGNNNetwork, Nodes
from foretell.models.dgnn.stream import SeekableStream


def link_scores(network: DGNNNetwork, timeline: SeekableStream, queries: Rows, sides: tuple[Side, ...]) -> Floats:
    """[side, Q, node] The logit of each node on each of `sides`, for queries in order of time, on the CPU."""
    nodes, stranger = timeline.nodes, network.shape.relations
    scores = np.empty((len(sides), queries.size, nodes), np.float32)
    known = (queries.relation >= 0) & (queries.relation < stranger)
    relations = torch.from_numpy(np.where(known, queries.relation, stranger).astype(np.int64))
    times, starts = np.unique(queries.time, return_index=True)
    for time, start, stop in zip(times, starts, [*starts[1:], queries.size], strict=True):
        with timeline.before(time) as stream:
            hiddens = stream.hiddens[:nodes].reshape(nodes, -1)
            staleness = timeline.dynamics.fading.staleness(stream.contacts.last[:nodes], time)
            everyone = Nodes(torch.from_numpy(hiddens), torch.from_numpy(staleness))
            for place, side in enumerate(sides):
                end = int(side == "subject")
                ids = queries[2 * end][start:stop, None]
                rows, seen = np.maximum(ids[:, 0], 0), ids >= 0
                given = Nodes(torch.from_numpy(hiddens[rows] * seen), torch.from_numpy(staleness[rows] * seen[:, 0]))
                same = torch.from_numpy(ids == np.arange(nodes))
                scores[place, start:stop] = network.links(given, end, relations[start:stop], everyone, same).numpy()
    return scores
