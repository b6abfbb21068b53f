"""The fitted vectors, and the scores that they give.

With P(x) = x − (w·x)w, a triple's score is −‖P(h) + d − P(t)‖².
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel
from foretell.base.threads import chunks, thread_map
from foretell.data.rows import Rows, Side

_TRIPLES = 2048  # scored at once
_BLOCK = 2**18  # scores; they are completed while still in the processor's cache


@dataclass(frozen=True)
class TransHVectors:
    """All float32. Every method takes only ids that are in range."""

    entities: Floats
    """[E, D]."""
    normals: Floats
    """[R, D]: w, of length 1, or 0 for a relation without projection."""
    translations: Floats
    """[R, D]: d."""

    @cached_property
    def squares(self) -> Floats:
        """[E]: each entity's squared length."""
        return dots(self.entities, self.entities)

    def scores(self, rows: Rows) -> Floats:
        """[N]: of each triple."""
        scores = np.empty(rows.size, np.float32)
        for chunk in chunks(rows.size, _TRIPLES):
            subject, relation, target, _ = rows.take(chunk)
            gap = self.moved(self.entities[subject] - self.entities[target], relation, "object")
            scores[chunk] = -dots(gap, gap)
        return scores

    def scores_of_all(self, entity: Ints, relation: Ints, side: Side) -> Floats:
        """[Q, E]: of every entity on `side`, with `entity` at the other end."""
        return self.scores_from(self.entities[entity], relation, side)

    def scores_from(self, points: Floats, relation: Ints, side: Side) -> Floats:
        """[Q, E]: the same from any points [Q, D], as 2·P(q)·t − ‖q‖² − ‖t‖² + (w·t)² with q = P(point) ± d."""
        targets = self.moved(points, relation, side)
        distinct, which = np.unique(relation, return_inverse=True)
        factors = np.vstack([2 * self.projected(targets, relation), self.normals[distinct]])
        products = np.empty((len(factors), len(self.entities)), np.float32)
        scores, heights = np.split(products, [len(targets)])
        squares, own = self.squares, dots(targets, targets)

        def fill(block: slice) -> None:
            np.matmul(factors, self.entities[block].T, out=products[:, block])
            _complete(scores, heights, which, squares, own, block.start, block.stop)

        thread_map(fill, chunks(len(self.entities), _BLOCK // max(len(factors), 1) + 1))
        return scores

    def scores_of_relations(self, gaps: Floats) -> Floats:
        """[Q, R]: of every relation, between subjects and objects that differ by `gaps` [Q, D]."""
        heights = gaps @ self.normals.T
        normal_part, length = dots(self.normals, self.translations), dots(self.translations, self.translations)
        return (
            heights * (heights + 2 * normal_part) - 2 * gaps @ self.translations.T - length - dots(gaps, gaps)[:, None]
        )

    def closeness(self, entity: Ints, relation: Ints) -> Floats:
        """[Q, E]: minus the squared distance of every entity, in each relation's plane or, for −1, in all of space."""
        normals = self.normals[relation] * (relation >= 0)[:, None]
        still = TransHVectors(self.entities, normals, np.zeros_like(normals))
        return still.scores_of_all(entity, np.arange(len(entity)), "object")

    def projected(self, points: Floats, relation: Ints) -> Floats:
        normals = self.normals[relation]
        return points - dots(points, normals)[:, None] * normals

    def moved(self, points: Floats, relation: Ints, side: Side) -> Floats:
        """Where in each relation's plane the entity on `side` belongs, given the point at the other end."""
        return self.projected(points, relation) + (1 if side == "object" else -1) * self.translations[relation]


@kernel
def _complete(
    products: Floats, heights: Floats, which: Ints, squares: Floats, own: Floats, start: int, stop: int
) -> None:
    """Add the other terms to these columns, in place. Query q's entities have the `heights[which[q]]`."""
    squares = squares[start:stop]
    for q in range(len(products)):
        row, height, square = products[q, start:stop], heights[which[q], start:stop], own[q]
        for i in range(len(row)):
            row[i] += height[i] * height[i] - squares[i] - square


def dots(first: Floats, second: Floats) -> Floats:
    """Row by row."""
    return np.einsum("ij,ij->i", first, second)
