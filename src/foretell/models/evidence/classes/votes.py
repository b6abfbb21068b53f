"""The evidence for each class at each node: votes of the labelled nodes, carried in different ways."""

from collections.abc import Iterator

import numpy as np

from foretell.base.arrays import Array, Floats, Ints, paired
from foretell.data.rows import TIMELESS
from foretell.graph.history import History
from foretell.tasks.classify.labels import NodeLabels
from foretell.tasks.classify.propagation import Matrix, counts, harmonic, indicators, links, scaled, visible

_WALK, _DIFFUSION = 10, 8  # steps
_PERIODS = 16, 256


class ClassVotes:
    """All that does not depend on the labels is prepared once."""

    def __init__(self, history: History, time: float) -> None:
        rows, self.nodes = visible(history, time), history.entities
        self.rows, self.inverse_bit = rows, history.inverse_bit
        sent = links(rows, self.nodes)
        events = (sent + sent.T).tocsr()
        partners = events.sign()
        ages = (rows.time.max() - rows.time) / (history.scales[-1] / 4)
        recent = links(rows, self.nodes, np.exp(-np.minimum(ages, 20)))
        self.walk, self.diffusion = scaled(events, rows=1), scaled(events.sqrt(), 0.5, 0.5)
        self.direct = [events, scaled(partners, columns=0.5), (recent + recent.T).tocsr()]
        self.sides = [sent.sign(), sent.T.tocsr().sign()] if history.inverse_bit else [partners]
        self.traits = [*self.sides, *self._traits()]
        self.backwards = [matrix.T.tocsr() for matrix in self.traits]
        degrees = [matrix.sum(axis=1) for matrix in (events, *self.sides)]
        degrees += [scaled(side, rows=1) @ side.sum(axis=0) for side in self.sides]
        self.degrees = np.log1p(np.column_stack(degrees))

    def _traits(self) -> Iterator[Matrix]:
        """[node, trait] matrices, besides a node's partners: its relations and the periods in which it acts."""
        rows = self.rows
        nodes = np.concatenate([rows.subject, rows.object])
        role = np.repeat([0, self.inverse_bit], rows.size)
        roles = 2 * np.tile(rows.relation, 2) + role
        yield self._having(nodes, roles)
        if rows.relation.any():
            yield self._having(nodes, paired(roles, np.concatenate([rows.object, rows.subject])))
        if rows.time.max() > TIMELESS:
            place = np.searchsorted(np.sort(rows.time), rows.time) / rows.size
            for periods in _PERIODS:
                yield self._having(nodes, 2 * np.tile((place * periods).astype(np.int64), 2) + role)

    def _having(self, nodes: Ints, traits: Ints) -> Matrix:
        distinct, columns = np.unique(traits, return_inverse=True)
        return counts(nodes, columns, (self.nodes, len(distinct))).sign()

    def evidence(self, labels: NodeLabels, nodes: Ints) -> Array:
        """[nodes, class, feature] as float16. The first feature is the plain verdict of the random walks."""
        known, shares = indicators(labels, self.nodes), labels.shares().astype(np.float32)
        features: list[Floats] = []

        def add(*values: Floats) -> None:
            features.extend(np.broadcast_to(value, (len(nodes), labels.count)).astype(np.float16) for value in values)

        def vote(votes: Floats, doubt: float) -> None:
            total = votes.sum(axis=1, keepdims=True)
            share = (votes + doubt * shares) / (total + doubt)
            add(np.log(share + 0.01), share, np.log(total + doubt))

        reached = harmonic(self.walk, labels, _WALK)
        vote(reached[nodes], 0.01)
        spreading, spread = known, np.zeros_like(known)
        for _ in range(_DIFFUSION):
            spreading = self.diffusion @ spreading
            spread += spreading
        vote(spread[nodes], 0.01)
        for matrix in self.direct:
            vote(matrix[nodes] @ known, 0.1)
        for side in self.sides:
            votes = side @ known
            vote(votes[nodes], 0.5)
            add(_fitting(votes, labels, shares, nodes))
        for trait, backward in zip(self.traits, self.backwards, strict=True):
            holders, own = backward @ known, trait[nodes]
            number = holders.sum(axis=1, keepdims=True)
            vote(own @ (holders / (number + 1)), 0.1)
            lifts = np.log((holders + 2 * shares) / (number + 2) / shares)
            add(own @ lifts / np.sqrt(own @ np.sign(number) + 1))
        add(np.log(shares), *self.degrees[nodes].T[..., None])
        return np.stack(features, axis=2)


def _fitting(votes: Floats, labels: NodeLabels, shares: Floats, nodes: Ints) -> Floats:
    """How well each class fits the classes of a node's neighbours, which need not be its own."""
    mix = votes / (votes.sum(axis=1, keepdims=True) + 1)
    pairs = counts(labels.classes, labels.nodes, (labels.count, len(votes))) @ mix
    lifts = np.log((pairs + 2 * shares[:, None]) / (pairs.sum(axis=0) + 2) / shares[:, None])
    return mix[nodes] @ lifts.T
