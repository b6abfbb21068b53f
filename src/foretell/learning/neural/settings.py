"""The settings of the training loop. Each neural model's own settings extend them."""

import os
import re
from dataclasses import dataclass

from foretell.base.errors import ForetellError, number, whole_number


@dataclass(frozen=True, kw_only=True)
class NeuralSettings:
    epochs: int = 10
    """The most passes over the training data."""
    patience: int = 3
    """Stop after this many epochs in a row without a better validation score."""
    rate: float = 1e-3
    """Adam's learning rate."""
    weight_decay: float = 0.0
    clip: float = 1.0
    """The largest norm of a step's gradient; 0 for no limit."""
    device: str = "auto"
    """Where to train: "cpu", "cuda", "cuda:1", or "auto" for the GPU where there is one."""
    checkpoint: str = ""
    """A file that is written after each epoch. A fit that finds it goes on from there."""

    def __post_init__(self) -> None:
        whole_number("epochs", self.epochs)
        whole_number("patience", self.patience)
        number("rate", self.rate, positive=True)
        number("weight_decay", self.weight_decay)
        number("clip", self.clip)
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(self.device)):
            raise ForetellError(f"device must be auto, cpu, cuda or cuda:N, not {self.device!r}.")
        if not isinstance(self.checkpoint, str | os.PathLike):
            raise ForetellError(f"checkpoint must be the path of a file, not {self.checkpoint!r}.")
        object.__setattr__(self, "checkpoint", os.fspath(self.checkpoint))
