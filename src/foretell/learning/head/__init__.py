"""The small network that weighs evidence, for every question of the default model.

It is plain NumPy, so that a saved model answers without loading PyTorch. Its gradients are written by hand
and tested against autograd.
"""

from foretell.learning.head.fitting import Examples, Pack, fit_head, gather_examples
from foretell.learning.head.losses import Loss, softmax_loss
from foretell.learning.head.network import Head, HeadShape, Inputs
from foretell.learning.head.scaling import Scaler
from foretell.learning.head.training import Schedule, cross_train, train

__all__ = [
    "Examples",
    "Head",
    "HeadShape",
    "Inputs",
    "Loss",
    "Pack",
    "Scaler",
    "Schedule",
    "cross_train",
    "fit_head",
    "gather_examples",
    "softmax_loss",
    "train",
]
