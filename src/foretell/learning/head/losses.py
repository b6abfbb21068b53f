"""Losses for the head."""

from collections.abc import Callable

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.learning.odds import log_softmax

Loss = Callable[[Floats, Ints], tuple[float, Floats]]
"""From outputs [Q, C, D] and the positions of those queries, to the summed loss and its float32 slope."""


def softmax_loss(targets: Ints, offsets: Floats, weights: Floats | None = None) -> Loss:
    """Cross-entropy over each query's rows, with the row `targets` [Q] as the truth.

    `offsets` [Q, C] are added to the logits: −inf for padding, and log n for a row that was drawn from n,
    which keeps the probabilities true when the head later sees all rows. `weights` [Q] are 1 by default.
    """

    def loss(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
        scores = log_softmax(outputs[..., 0] + offsets[queries])
        truth = np.arange(len(queries)), targets[queries]
        slope = np.exp(scores, dtype=np.float32)
        slope[truth] -= 1
        weight = np.ones(len(queries), np.float32) if weights is None else weights[queries]
        return -float(scores[truth] @ weight), (slope * weight[:, None])[..., None]

    return loss
