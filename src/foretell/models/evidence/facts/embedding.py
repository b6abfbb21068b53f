"""A small embedding that is cheap to train: ComplEx with a translation, by a sampled softmax.

The score of (s, r, o) is (e_s ∘ turn_r + shift_r)·e_o, where ∘ multiplies complex numbers. Each directed relation
has its own turn (a complex factor) and shift. A batch holds edges of one relation, so that each edge's end is a hard
negative for all the others, and a step is three matrix products.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np
import scipy

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel, lean_kernel, summing_kernel, wide
from foretell.base.progress import track
from foretell.base.threads import single_threaded_blas
from foretell.graph.adjacency import Adjacency, edges_along
from foretell.graph.directed import directed_count, inverse
from foretell.learning.adagrad import adagrad_step
from foretell.learning.softmax import fast_exp

_BATCH = 64
_NEGATIVES = 64  # further negatives for each batch, drawn evenly from all entities
_NEGATIVES_FOR_AN_EDGE = 4  # of the relation, at most, or thousands of rare ones would cost a full batch each
_RATE = 0.2
_PENALTY = 0.1  # on the squared lengths of the two vectors that make a true fact's score


class Embedding(NamedTuple):
    entities: Floats
    """[entities, size] float32: real parts, then imaginary ones. Zero for an entity without facts."""
    turns: Floats
    """[directed relations, size]."""
    shifts: Floats
    """[directed relations, size]."""


@lean_kernel
def _turn(vectors: Floats, i: int, turns: Floats, j: int, sign: float, into: Floats, k: int) -> None:
    """into[k] = vectors[i] ∘ turns[j], or with `sign` −1 the same with the conjugate of turns[j]."""
    half = vectors.shape[1] // 2
    x, y, u, v = vectors[i, :half], vectors[i, half:], turns[j, :half], turns[j, half:]
    real, imaginary = into[k, :half], into[k, half:]
    conjugate = np.float32(sign)
    for d in range(half):
        real[d] = x[d] * u[d] - conjugate * y[d] * v[d]
        imaginary[d] = y[d] * u[d] + conjugate * x[d] * v[d]


@lean_kernel
def has_vector(vectors: Floats, entity: int) -> bool:
    return 0 <= entity < len(vectors) and vectors[entity, 0] != 0


@lean_kernel
def query_vector(model: Embedding, entity: int, relation: int, into: Floats, k: int) -> None:
    """Write to into[k] the vector whose product with an end is the score of (entity, relation, end)."""
    _turn(model.entities, entity, model.turns, relation, 1.0, into, k)
    for d in range(into.shape[1]):
        into[k, d] += model.shifts[relation, d]


@dataclass
class Trainer:
    """An embedding in training, with Adagrad's sums. It can go on with another graph over the same ids."""

    embedding: Embedding
    squares: Embedding
    rng: np.random.Generator

    @classmethod
    def start(cls, entities: int, relations: int, size: int, seed: int) -> "Trainer":
        rng = np.random.default_rng(seed)
        vectors = rng.standard_normal((entities, size), np.float32) * np.float32(0.03)
        turns = np.zeros((directed_count(relations), size), np.float32)
        turns[:, : size // 2] = 1
        embedding = Embedding(vectors, turns, np.zeros_like(turns))
        return cls(embedding, Embedding(*(np.full((len(table), 1), 1e-6, np.float32) for table in embedding)), rng)

    def run(self, graph: Adjacency, passes: int) -> Embedding:
        import_module("scipy.linalg")  # its BLAS does the products, and must be loaded for its threads to be limited
        owners, sizes = graph.owners(), np.bincount(graph.relations)
        by_relation = np.argsort(graph.relations, kind="stable").astype(np.int32)
        ends = np.cumsum(sizes)
        places = np.arange(len(owners)) - np.repeat(ends - sizes, sizes)
        starts = np.flatnonzero(places % _BATCH == 0)
        batches = np.stack([starts, np.append(starts[1:], len(owners))], axis=1)
        for _ in track(range(passes), "Learning vectors"):
            for begin, end in np.column_stack([ends - sizes, ends])[sizes > _BATCH].tolist():
                self.rng.shuffle(by_relation[begin:end])
            negatives = self.rng.integers(0, graph.entities, (len(batches), _NEGATIVES), np.int32)
            order = self.rng.permutation(batches)
            with single_threaded_blas():  # the products are too small to share
                _pass(self.embedding, self.squares, graph, owners, sizes, by_relation, order, negatives)
        known = (np.diff(graph.starts) > 0)[:, None]
        return Embedding(self.embedding.entities * known, self.embedding.turns.copy(), self.embedding.shifts.copy())


@kernel
def _pass(
    model: Embedding,
    squares: Embedding,
    graph: Adjacency,
    owners: Ints,
    sizes: Ints,
    edges: Ints,
    batches: Ints,
    negatives: Ints,
) -> None:
    vectors, turns, shifts = model
    size = vectors.shape[1]
    all_asked, all_ends = np.empty((_BATCH, size), np.float32), np.empty((_BATCH + _NEGATIVES, size), np.float32)
    ids, drawn = np.empty(_BATCH + _NEGATIVES, np.int32), np.empty(_BATCH + _NEGATIVES, np.float32)
    slope, sums = np.empty((2, size), np.float32), np.empty((2, size), np.float32)
    weight = np.float32(_PENALTY)
    zero, one = wide(0), wide(1)
    for batch in range(len(batches)):
        first, count = batches[batch, 0], batches[batch, 1] - batches[batch, 0]
        relation = wide(graph.relations[edges[first]])
        drawing = min(_NEGATIVES, _NEGATIVES_FOR_AN_EDGE * sizes[relation])
        asked, ends = all_asked[:count], all_ends[: count + drawing]
        for i in range(len(ends)):
            end = ids[i] = graph.others[edges[first + i]] if i < count else negatives[batch, i - count]
            low, high = edges_along(graph, end, inverse(relation, graph.inverse_bit))
            drawn[i] = np.log(count * (high - low) / sizes[relation] + drawing / len(vectors))
            for d in range(size):
                ends[i, d] = vectors[end, d]
        for i in range(count):
            query_vector(model, wide(owners[edges[first + i]]), relation, asked, i)

        errors = np.dot(asked, ends.T)
        _softmax_slope(errors, drawn)
        asked_slopes, end_slopes = np.dot(errors, ends), np.dot(errors.T, asked)

        sums[:] = 0
        for i in range(count):
            owner = wide(owners[edges[first + i]])
            for d in range(size):
                asked_slopes[i, d] += weight * asked[i, d]
                end_slopes[i, d] += weight * ends[i, d]
            _turn(asked_slopes, i, turns, relation, -1.0, slope, zero)
            _turn(asked_slopes, i, vectors, owner, -1.0, slope, one)
            for d in range(size):
                sums[0, d] += slope[1, d]
                sums[1, d] += asked_slopes[i, d]
            adagrad_step(vectors, squares.entities, owner, slope, zero, _RATE)
        for i in range(len(ends)):
            adagrad_step(vectors, squares.entities, wide(ids[i]), end_slopes, i, _RATE)
        adagrad_step(turns, squares.turns, relation, sums, zero, _RATE / 2)
        adagrad_step(shifts, squares.shifts, relation, sums, one, _RATE)


@summing_kernel
def _softmax_slope(scores: Floats, drawn: Floats) -> None:
    """In place: the slope of the cross-entropy, with the truth on the diagonal and column j drawn e^drawn[j] times."""
    for i in range(len(scores)):
        # Scores count from the truth's. Their floor keeps subnormal numbers, which are very slow, out of the products.
        own, total = scores[i, i] - drawn[i], np.float32(0)
        for j in range(scores.shape[1]):
            power = scores[i, j] = fast_exp(min(max(scores[i, j] - drawn[j] - own, np.float32(-20)), np.float32(20)))
            total += power
        share = np.float32(1) / total
        for j in range(scores.shape[1]):
            scores[i, j] *= share
        scores[i, i] -= 1


def regions(graph: Adjacency, seed: int, size: int = 64, steps: int = 12) -> Floats:
    """Unit vectors [entities, size] that are alike within a region of the graph: noise, smoothed along the edges.

    They tell near from far at distances that no bounded walk reaches.
    """
    degrees = np.diff(graph.starts)
    weights = np.repeat(1 / np.maximum(degrees, 1), degrees).astype(np.float32)
    mean = scipy.sparse.csr_array((weights, graph.others, graph.starts), shape=(graph.entities, graph.entities))
    vectors = np.random.default_rng(seed).standard_normal((graph.entities, size), np.float32)
    vectors[degrees == 0] = 0
    for _ in range(steps):
        vectors += 3 * (mean @ vectors)
        vectors[degrees > 0] -= (degrees / max(degrees.sum(), 1)).astype(np.float32) @ vectors
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-9)
    return vectors
