"""What is learned from a graph before any question is asked, and the form that questions take."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.data.rows import Rows
from foretell.graph.adjacency import Adjacency
from foretell.models.evidence.facts.embedding import Embedding
from foretell.models.evidence.facts.roles import Roles
from foretell.models.evidence.facts.rules import FactRules
from foretell.models.evidence.facts.traits import TraitLinks


class FactStatistics(NamedTuple):
    """It is frozen at the fit. All else is read from the graph of the moment, so a new fact counts at once."""

    rules: FactRules
    roles: Roles
    traits: TraitLinks
    embedding: Embedding
    regions: Floats
    hide_pairs: bool
    """Whether to leave a fact out means to leave out every fact between its two ends."""


class FactQueries(NamedTuple):
    """Questions (given, directed relation, ?), as parallel arrays. Ids are int64, and may be UNKNOWN."""

    given: Ints
    relation: Ints
    target: Ints
    """An entity to describe whether or not it is a candidate, or OPEN. If it is a known answer, it is left out."""
    blind: Bools
    """Whether to do without the vectors and the usual ends. A known fact always does, as it has shaped both."""

    @classmethod
    def of(cls, given: Ints, relation: Ints, target: Ints, blind: Bools | bool = False) -> "FactQueries":
        ids = (np.array(column, np.int64) for column in (given, relation, target))
        return cls._make([*ids, np.full(len(given), blind)])

    @classmethod
    def both(cls, facts: Rows, inverse_bit: int, blind: Bools | bool = False) -> tuple["FactQueries", "FactQueries"]:
        """Each fact as a question for its object, and as one for its subject."""
        subject, relation, other, _ = facts
        return cls.of(subject, 2 * relation, other, blind), cls.of(other, 2 * relation ^ inverse_bit, subject, blind)

    def take(self, which: Ints | slice) -> "FactQueries":
        return FactQueries._make(column[which] for column in self)


class GraphView(NamedTuple):
    """The graph as a question meets it."""

    graph: Adjacency
    first_seen: Floats
    """Finite for the entities that can be answers."""
    fresh: Ints
    """[n, 2] int32: (directed relation, end) of the latest facts that came after the fit."""

    @classmethod
    def still(cls, graph: Adjacency, first_seen: Floats) -> "GraphView":
        """A graph that has not changed since its knowledge was learned."""
        return cls(graph, first_seen, np.empty((0, 2), np.int32))
