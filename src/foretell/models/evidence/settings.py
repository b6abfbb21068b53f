"""Settings of the default model."""

from dataclasses import dataclass

from foretell.base.errors import number, whole_number
from foretell.tasks.effects.meanings import RelationNames


@dataclass(frozen=True)
class Evidence(RelationNames):
    """The defaults suit data of every kind and size. Time scales are taken from the data itself."""

    candidates: int = 100
    """How many answers the head weighs for each query. The others keep the order of the first, cheap blend."""
    width: int = 64
    """Units in each of the head's two layers."""
    queries: int = 150_000
    """The most queries to train on."""
    passes: float = 3.0
    """Passes over those queries."""

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("candidates", self.candidates, least=32, most=1024)
        whole_number("width", self.width, most=4096)
        whole_number("queries", self.queries, least=100)
        number("passes", self.passes, most=1000, positive=True)
