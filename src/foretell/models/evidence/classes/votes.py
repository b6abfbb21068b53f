"""The evidence for each class at each node: votes of the labelled nodes, carried in different ways."""

from collections.abc import Iterator

import numpy as np

from foretell.base.arrays import Array, Floats, Ints, paired
from foretell.data.rows import TIMELESS
from foretell.graph.directed import backward, forward, is_backward
from foretell.graph.history import History
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.tasks.classify.labels import NodeLabels
from foretell.tasks.classify.propagation import Matrix, counts, harmonic, indicators, links, scaled, visible

_WALK, _DIFFUSION = 10, 8  # steps
_PERIODS = 16, 256
_VOTE = (RAW,) * 3  # the logarithm of a class's share of the votes, that share, and the logarithm of their total


class ClassVotes:
    """The graph before one time, as the sparse matrices that carry votes. `features` depends on the kind of data."""

    def __init__(self, history: History, time: float) -> None:
        rows, self.nodes = visible(history, time), history.entities
        self.rows, self.inverse_bit = rows, history.inverse_bit
        sent = links(rows, self.nodes)
        events = (sent + sent.T).tocsr()
        partners = events.sign()
        ages = (rows.time.max() - rows.time) / (history.scales[-1] / 4)
        recent = links(rows, self.nodes, np.exp(-np.minimum(ages, 20)))
        self.walk, self.diffusion = scaled(events, rows=1), scaled(events.sqrt(), 0.5, 0.5)
        self.direct = {
            "events": events,
            "partners": scaled(partners, columns=0.5),
            "recent": (recent + recent.T).tocsr(),
        }
        self.sides = (
            {"objects": sent.sign(), "subjects": sent.T.tocsr().sign()} if self.inverse_bit else {"both": partners}
        )
        self.traits = self.sides | dict(self._traits())
        self.transposed = {name: matrix.T.tocsr() for name, matrix in self.traits.items()}
        degrees = [matrix.sum(axis=1) for matrix in (events, *self.sides.values())]
        degrees += [scaled(side, rows=1) @ side.sum(axis=0) for side in self.sides.values()]
        self.degrees = np.log1p(np.column_stack(degrees))
        self.features = FeatureSchema(
            *(Feature(name, "nearness", _VOTE) for name in ("walk", "diffusion", *self.direct)),
            *(Feature(f"neighbours_{name}", "neighbours", (*_VOTE, RAW)) for name in self.sides),  # and compatibility
            *(Feature(f"same_{name}", "traits", (*_VOTE, RAW)) for name in self.traits),  # and summed lifts
            Feature("class_share", "popularity"),
            Feature("degrees", "popularity", (RAW,) * len(degrees)),
        )

    def _traits(self) -> Iterator[tuple[str, Matrix]]:
        """Named [node, trait] matrices, besides a node's partners: its relations and the periods in which it acts."""
        rows = self.rows
        nodes = np.concatenate([rows.subject, rows.object])
        roles = np.concatenate([forward(rows.relation), backward(rows.relation, self.inverse_bit)])
        yield "roles", self._having(nodes, roles)
        if rows.relation.any():
            yield "facts", self._having(nodes, paired(roles, np.concatenate([rows.object, rows.subject])))
        if rows.time.max() > TIMELESS:
            place = np.searchsorted(np.sort(rows.time), rows.time) / rows.size
            for periods in _PERIODS:
                period = np.tile((place * periods).astype(np.int64), 2)
                yield f"periods_{periods}", self._having(nodes, paired(period, is_backward(roles)))

    def _having(self, nodes: Ints, traits: Ints) -> Matrix:
        distinct, columns = np.unique(traits, return_inverse=True)
        return counts(nodes, columns, (self.nodes, len(distinct))).sign()

    def evidence(self, labels: NodeLabels, nodes: Ints) -> Array:
        """[nodes, class, feature] as float16."""
        known, shares = indicators(labels, self.nodes), labels.shares().astype(np.float32)
        evidence = np.empty((len(nodes), labels.count, len(self.features)), np.float16)

        def put(name: str, *values: Floats) -> None:
            for column, value in enumerate(values, self.features.column(name)):
                evidence[..., column] = value

        def vote(votes: Floats, prior_votes: float) -> tuple[Floats, ...]:
            total = votes.sum(axis=1, keepdims=True) + prior_votes
            share = (votes + prior_votes * shares) / total
            return np.log(share + 0.01), share, np.log(total)

        put("walk", *vote(harmonic(self.walk, labels, _WALK)[nodes], 0.01))
        spreading, spread = known, np.zeros_like(known)
        for _ in range(_DIFFUSION):
            spreading = self.diffusion @ spreading
            spread += spreading
        put("diffusion", *vote(spread[nodes], 0.01))
        for name, matrix in self.direct.items():
            put(name, *vote(matrix[nodes] @ known, 0.1))
        for name, side in self.sides.items():
            votes = side @ known
            put(f"neighbours_{name}", *vote(votes[nodes], 0.5), _compatibility(votes, labels, shares, nodes))
        for name, trait in self.traits.items():
            holders, own = self.transposed[name] @ known, trait[nodes]
            number = holders.sum(axis=1, keepdims=True)
            lifts = own @ np.log((holders + 2 * shares) / (number + 2) / shares) / np.sqrt(own @ np.sign(number) + 1)
            put(f"same_{name}", *vote(own @ (holders / (number + 1)), 0.1), lifts)
        put("class_share", np.log(shares))
        put("degrees", *self.degrees[nodes].T[..., None])
        return evidence


def _compatibility(votes: Floats, labels: NodeLabels, shares: Floats, nodes: Ints) -> Floats:
    """How well each class fits the classes of a node's neighbours, which need not be its own."""
    mix = votes / (votes.sum(axis=1, keepdims=True) + 1)
    pairs = counts(labels.classes, labels.nodes, (labels.count, len(votes))) @ mix
    lifts = np.log((pairs + 2 * shares[:, None]) / (pairs.sum(axis=0) + 2) / shares[:, None])
    return mix[nodes] @ lifts.T
