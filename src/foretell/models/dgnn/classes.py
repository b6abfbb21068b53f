"""Node classes: a linear layer and a softmax on the summaries.

A summary that was trained for links says whom a node has met, but not what they are. So the events are also
replayed with each labelled node's identity replaced by a code for its class, and all others blank. The units
then carry classes where they learned to carry identities.
"""

import numpy as np
import torch

from foretell.base.arrays import Floats, Ints
from foretell.base.threads import thread_map
from foretell.graph.history import History
from foretell.models.dgnn.network import DGNNNetwork, Nodes
from foretell.models.dgnn.stream import IDENTITY, NodeStates, SeekableStream, in_order
from foretell.tasks.classify.labels import LinearClassifier, NodeLabels

_FOLDS = 3


def classify(
    network: DGNNNetwork,
    seekable: SeekableStream,
    history: History,
    labels: NodeLabels,
    nodes: Ints,
    time: float,
    seed: int,
) -> Floats:
    """[nodes, class] Probabilities, as the mean over replays that each hide some of the labels."""
    size, entities = network.settings.size, history.entities
    with seekable.before(time) as stream:
        link_summaries = network.summaries(torch.from_numpy(stream.hiddens[:entities].reshape(entities, -1))).numpy()
    rows = in_order(history.rows.take(history.rows.time < time), history.layout.undirected)
    codes = np.copysign(IDENTITY, np.random.default_rng(seed).random((labels.count, size)) - 0.5).astype(np.float32)
    classes = Nodes(torch.from_numpy(np.pad(codes, ((0, 0), (2 * size, 0)))), torch.zeros(labels.count))

    def replay(fold: tuple[NodeLabels, NodeLabels]) -> tuple[Floats, Floats]:
        """For the hidden nodes and then `nodes`: their link logits with each class's code, and their summaries."""
        shown, hidden = fold
        stream = NodeStates.start(network.settings, shown.nodes, codes[shown.classes], None)
        stream.reserve(entities)
        seekable.dynamics.advance(stream, rows)
        ids = np.append(hidden.nodes, nodes)
        given = Nodes(torch.from_numpy(stream.hiddens[ids].reshape(len(ids), -1)), torch.zeros(len(ids)))
        relations, same = torch.full((len(ids),), network.shape.relations), torch.tensor(False)
        logits = torch.stack([network.links(given, end, relations, classes, same) for end in (0, 1)], dim=2).numpy()
        return logits, np.hstack([link_summaries[ids], network.summaries(given.hiddens).numpy()])

    folds = labels.folds(_FOLDS, seed)
    replays = thread_map(replay, folds)
    hidden_rows = [
        [part[: len(hidden.nodes)] for part in found] for found, (_, hidden) in zip(replays, folds, strict=True)
    ]
    logits, summaries = map(np.concatenate, zip(*hidden_rows, strict=True))
    mean, scale = summaries.mean(axis=0), summaries.std(axis=0) + np.float32(0.01)
    truth = np.concatenate([hidden.classes for _, hidden in folds])
    layer = LinearClassifier.fit(logits, (summaries - mean) / scale, truth, np.full(2, 0.5))
    answers = [
        np.exp(layer(logits[-len(nodes) :], (summaries[-len(nodes) :] - mean) / scale)) for logits, summaries in replays
    ]
    return np.mean(answers, axis=0)
