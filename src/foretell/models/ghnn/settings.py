"""Settings of GHNN."""

from dataclasses import dataclass

from foretell.base.errors import number, whole_number
from foretell.learning.neural.settings import NeuralSettings


@dataclass(frozen=True, kw_only=True)
class GHNN(NeuralSettings):
    size: int | None = None
    """Of each vector and state. By default 200, and less for a graph with fewer entities than that."""
    steps: int = 10
    """How many earlier times of a subject and relation the cell reads. 0 switches history off."""
    batch: int = 1024
    """Queries in one step of training; fewer on small data."""
    negatives: int = 2048
    """Where there are more entities than this, each step estimates its softmax from a sample of that many."""
    dropout: float = 0.3
    time_weight: float = 0.1
    """The weight of the likelihood of the times, beside that of the links."""
    weight_decay: float = 1e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None:
            whole_number("size", self.size, most=2048)
        whole_number("steps", self.steps, least=0, most=200)
        whole_number("batch", self.batch)
        whole_number("negatives", self.negatives)
        number("dropout", self.dropout, most=0.99)
        number("time_weight", self.time_weight)
