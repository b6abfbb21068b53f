"""Settings of EvCBR."""

from dataclasses import dataclass

from foretell.base.errors import switch, whole_number
from foretell.tasks.effects.meanings import RelationNames


@dataclass(frozen=True)
class EvCBR(RelationNames):
    """The numbers are the paper's."""

    cases: int = 5
    """How many cases to take for the similarity of their cause and of their effect's properties."""
    coverage: int = 3
    """How many more to take for having the properties that were asked for."""
    paths: int = 80
    """The most sequences of relations to sample for one case and property."""
    reuse: bool = True
    """Whether the values of the cases' own effects count as one more path. The paper has no such path."""
    refine: bool = True
    """Whether to raise the values from which paths lead back to the cause's own facts."""

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("cases", self.cases, most=100)
        whole_number("coverage", self.coverage, least=0, most=100)
        whole_number("paths", self.paths, most=1000)
        switch("reuse", self.reuse)
        switch("refine", self.refine)
