"""The events before one time as sparse matrices, and label propagation on them."""

from typing import Any

import numpy as np
import scipy

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.tasks.classify.labels import NodeLabels

Matrix = Any
"""A SciPy array in CSR form."""

_ROUNDS = 1000
_SETTLED = 1e-4


def visible(history: History, time: float) -> Rows:
    return history.rows.take(history.rows.time < time)


def counts(rows: Ints, columns: Ints, shape: tuple[int, int], weights: Floats | None = None) -> Matrix:
    """Repeated places add up."""
    values = np.ones(len(rows), np.float32) if weights is None else weights.astype(np.float32)
    return scipy.sparse.csr_array((values, (rows, columns)), shape)


def links(rows: Rows, nodes: int, weights: Floats | None = None) -> Matrix:
    """[subject, object] Events between different nodes."""
    apart = rows.subject != rows.object
    return counts(rows.subject[apart], rows.object[apart], (nodes, nodes), None if weights is None else weights[apart])


def scaled(matrix: Matrix, rows: float = 0, columns: float = 0) -> Matrix:
    """Each entry divided by its row's sum to the power `rows`, and by its column's to the power `columns`."""
    left, right = (np.maximum(matrix.sum(axis=axis), 1e-20) ** -power for axis, power in ((1, rows), (0, columns)))
    return (scipy.sparse.diags_array(left) @ matrix @ scipy.sparse.diags_array(right)).tocsr().astype(np.float32)


def indicators(labels: NodeLabels, nodes: int) -> Floats:
    """[node, class] 1 for a known label."""
    known = np.zeros((nodes, labels.count), np.float32)
    known[labels.nodes, labels.classes] = 1
    return known


def harmonic(walk: Matrix, labels: NodeLabels, rounds: int) -> Floats:
    """[node, class] The chance that a random walk's first labelled node has the class, within `rounds` steps."""
    known = reached = indicators(labels, walk.shape[0])
    for _ in range(rounds):
        before, reached = reached, walk @ reached
        reached[labels.nodes] = known[labels.nodes]
        if (reached - before).max() < _SETTLED:
            break
    return reached


def label_propagation(history: History, labels: NodeLabels, nodes: Ints, time: float) -> Floats:
    """The baseline: each node takes the mean of its neighbours' classes, by their events, until that settles.

    A node that no label reaches gets the classes' overall shares.
    """
    met = links(visible(history, time), history.entities)
    reached = harmonic(scaled(met + met.T, rows=1), labels, _ROUNDS)[nodes] + 1e-9 * labels.shares()
    return reached / reached.sum(axis=1, keepdims=True)
