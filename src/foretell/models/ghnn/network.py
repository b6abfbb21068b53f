"""The network: entity and relation embeddings, one cell for each direction, and the two outputs."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from foretell.base.arrays import Array, Ints
from foretell.data.rows import Rows
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.models.ghnn.cell import CANDIDATE, FORGET_GATES, GATES, Cell, State
from foretell.models.ghnn.windows import windows


class GHNNShape(NamedTuple):
    entities: int
    relations: int
    """Directed ones."""
    size: int
    steps: int


class GHNNEmbeddings(NamedTuple):
    """[ids, size] each. Outside training, one more row stands for every id that training did not see."""

    entities: Tensor
    relations: Tensor


class QueryState(NamedTuple):
    """What the network knows of Q queries."""

    given: Tensor
    """[Q, 2 · size] The entity's vector and the relation's."""
    state: State
    """Just after the latest time of that entity and relation."""
    ages: Tensor
    """[Q] Ticks since then."""


class Direction(nn.Module):
    """The cell for queries about objects, or the one for queries about subjects."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.neighbours = nn.Parameter(torch.randn(size, GATES * size) / size**0.5)
        self.given = nn.Linear(2 * size, GATES * size)
        self.cell = Cell(size)
        # The cell starts out as a fading mean of the neighbours, which random weights take long to find.
        with torch.no_grad():
            self.neighbours.view(size, GATES, size)[:, CANDIDATE] = 2 * torch.eye(size)
            self.given.weight *= 0.1
            self.given.bias.view(GATES, size)[FORGET_GATES] = 1


class GHNNNetwork(nn.Module):
    """`link` scores the entities, and `clock` gives the intensity of all of them together."""

    pace: Tensor
    """Each unit's decay per tick where its decay gate is 1."""
    entity_counts: Tensor
    relation_counts: Tensor
    """How many training events each id had."""

    def __init__(self, shape: GHNNShape, dropout: float = 0) -> None:
        super().__init__()
        size = shape.size
        self.steps, self.dropout = shape.steps, dropout
        self.entities = nn.Parameter(torch.randn(shape.entities, size) * 2 / size**0.5)
        self.relations = nn.Parameter(torch.randn(shape.relations, size) * 2 / size**0.5)
        self.directions = nn.ModuleList([Direction(size), Direction(size)])
        self.link = nn.Linear(3 * size, size)
        self.clock = nn.Linear(size, 1)
        with torch.no_grad():
            self.link.weight[:, 2 * size :] = torch.eye(size)
        self.register_buffer("pace", torch.ones(size))
        self.register_buffer("entity_counts", torch.zeros(shape.entities))
        self.register_buffer("relation_counts", torch.zeros(shape.relations))

    def embeddings(self) -> GHNNEmbeddings:
        if self.training:
            return GHNNEmbeddings(self.entities, self.relations)
        return GHNNEmbeddings(
            *map(_with_unseen_row, (self.entities, self.relations), (self.entity_counts, self.relation_counts))
        )

    def encode(self, embeddings: GHNNEmbeddings, history: History, queries: Rows) -> QueryState:
        """Run the cell for oriented queries that all have the same direction."""
        direction = cast(Direction, self.directions[int(is_backward(queries.relation[0]))])
        window = windows(history, queries, self.steps)
        entities, relations = embeddings
        given = torch.cat(
            [
                entities.index_select(0, self.table_rows(queries.subject, entities)),
                relations.index_select(0, self.table_rows(queries.relation, relations)),
            ],
            dim=1,
        )
        given = self._dropout(given)
        inputs: Sequence[Tensor] = ()
        gaps: Sequence[Tensor] = ()
        if window.widths:
            means = embedding_bag(self.table_rows(window.members, entities), entities, self.tensor(window.offsets))
            owners, owner = (self.tensor(part) for part in np.unique(window.owners, return_inverse=True))
            own = direction.given(given.index_select(0, owners)).index_select(0, owner)
            mapped = torch.addmm(own, self._dropout(means), direction.neighbours)
            inputs = mapped.index_select(0, self.tensor(window.groups)).split(window.widths)
            gaps = self.tensor(window.gaps).split(window.widths)
        states, last = direction.cell(inputs, gaps, self.pace), self.tensor(window.last)
        return QueryState(given, states.map(lambda field: field.index_select(0, last)), self.tensor(window.ages))

    def link_query(self, encoded: QueryState) -> Tensor:
        """[Q, size], whose product with an entity's vector is the logarithm of that entity's intensity, but
        for a term that all entities share."""
        return self.link(torch.cat([encoded.given, self._dropout(encoded.state.hidden(encoded.ages))], dim=1))

    def log_intensity(self, state: State, ages: Tensor) -> Tensor:
        """[Q, P] The logarithm of the intensity of all entities together, per tick, at `ages` [Q, P]."""
        return self.clock(state.map(lambda field: field[:, None]).hidden(ages))[..., 0].clamp(-50, 5)

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.pace.device)

    def table_rows(self, ids: Ints, table: Tensor) -> Tensor:
        """Each id's row in one of `GHNNEmbeddings`."""
        return self.tensor(np.where((ids >= 0) & (ids < len(table)), ids, len(table) - 1).astype(np.int64))

    def _dropout(self, values: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return values
        # On a CPU this is three times as fast as PyTorch's dropout.
        return values * torch.rand_like(values).ge_(self.dropout).div_(1 - self.dropout)


def _with_unseen_row(table: Tensor, counts: Tensor) -> Tensor:
    """An id that was not trained gets the mean vector of the rarer half of those that were."""
    trained = counts > 0
    ordered = counts[trained].sort().values
    unseen = table[trained & (counts <= ordered[len(ordered) // 2])].mean(dim=0, keepdim=True)
    return torch.cat([torch.where(trained[:, None], table, unseen), unseen])
