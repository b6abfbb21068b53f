"""Settings of DNNTSP."""

from dataclasses import dataclass

from foretell.base.errors import ForetellError, switch, whole_number
from foretell.learning.neural.settings import NeuralSettings

MOST_SETS = 62  # so that the sets that hold an item fit into the bits of one integer


@dataclass(frozen=True, kw_only=True)
class DNNTSP(NeuralSettings):
    size: int = 32
    """The width of an item's vector."""
    heads: int = 4
    layers: int = 2
    """Graph convolutions."""
    counted_loops: bool = True
    """Weigh an item's self-loop by the number of sets that hold it. In the paper the weight is 1."""
    sets: int = 32
    """How many of a subject's latest sets the network reads."""
    targets: int = 1
    """How many of each subject's latest sets it learns to forecast. Where subjects are few it takes more."""
    batch: int = 64
    epochs: int = 100
    patience: int = 8
    rate: float = 0.003
    clip: float = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("size", self.size, most=1024)
        whole_number("layers", self.layers, most=16)
        whole_number("sets", self.sets, most=MOST_SETS)
        for name in ("heads", "targets", "batch"):
            whole_number(name, getattr(self, name))
        switch("counted_loops", self.counted_loops)
        if self.size % self.heads:
            raise ForetellError(f"size must be a multiple of heads ({self.heads}), not {self.size}.")
