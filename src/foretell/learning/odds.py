"""Between probabilities and their logarithms. SciPy has these too, but importing it doubles a command's start-up."""

import numpy as np

from foretell.base.arrays import Floats


def sigmoid(logits: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def logit(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(chances) - np.log1p(-chances)


def log_softmax(logits: Floats) -> Floats:
    """Over the last axis. Each row needs one finite logit."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
