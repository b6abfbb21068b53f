"""What a model needs in order to answer `classify`. Labels come with the question, so whatever reads them is
fitted then, and the model itself stays as it is."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from foretell.base.arrays import Array, Floats, Ints
from foretell.graph.history import History
from foretell.learning.calibration import most_likely
from foretell.learning.odds import log_softmax, sigmoid

_LEARNED_FROM = 20_000  # labelled nodes at most; all labels still count as evidence
_PRECISIONS = 3, 30, 300, 3000  # of the weights' prior, against one node's log-likelihood
_CHECKED_FROM, _CHECK_FOLDS = 12, 3  # nodes, and their folds
_CLEAR_GAIN = 4.0  # in held-out log-likelihood, at which evidence is as likely to be real as chance
_TUNED_ON = 30, 2000  # nodes, at least and at most


class NodeLabels(NamedTuple):
    nodes: Ints
    classes: Ints
    """For each node, a number below `count`."""
    count: int  # type: ignore[assignment]

    def take(self, which: Array) -> "NodeLabels":
        return NodeLabels(self.nodes[which], self.classes[which], self.count)

    def shares(self) -> Floats:
        """[class]: the share of the labels, smoothed so that none is 0."""
        return (np.bincount(self.classes, minlength=self.count) + 1) / (len(self.classes) + self.count)

    def base_rates(self) -> Floats:
        """[class]: `shares`, drawn towards equal ones as far as chance could have made the difference."""
        counts, total = np.bincount(self.classes, minlength=self.count).tolist(), len(self.classes)
        unequal = sum(math.lgamma(n + 1) for n in counts) + math.lgamma(self.count) - math.lgamma(total + self.count)
        weight = sigmoid(np.array(unequal + total * math.log(self.count)))
        return weight * self.shares() + (1 - weight) / self.count

    def folds(self, count: int, seed: int, most: int = _LEARNED_FROM) -> list[tuple["NodeLabels", "NodeLabels"]]:
        """(shown, hidden) pairs that hide up to `most` nodes in all. A node is an example only while it is hidden.

        Each fold has its share of each class. Otherwise a class's scarcity among the shown would give the hidden away.
        """
        order = np.random.default_rng(seed).permutation(len(self.nodes))[: min(most, _LEARNED_FROM)]
        order = order[np.argsort(self.classes[order], kind="stable")]
        fold = np.full(len(self.nodes), -1)
        fold[order] = np.arange(len(order)) % count
        return [(self.take(fold != i), self.take(fold == i)) for i in range(min(count, len(order)))]


class Classifier(Protocol):
    """Answers `classify`."""

    def classify(self, history: History, labels: NodeLabels, nodes: Ints, time: float) -> Floats:
        """[nodes, class] Probabilities. All nodes have an event before `time`, and none of `nodes` has a label."""


class LinearClassifier(NamedTuple):
    """A linear layer, on evidence for each class [Q, C, F] and on features of the node itself [Q, D]."""

    shared: Floats
    """[F] The same for all classes."""
    own: Floats
    """[D, C]"""
    bias: Floats

    def __call__(self, evidence: Floats, features: Floats) -> Floats:
        """Log-probabilities [Q, C]."""
        return log_softmax(evidence @ self.shared + features @ self.own + self.bias)

    @classmethod
    def fit(cls, evidence: Floats, features: Floats, truth: Ints, prior: Floats) -> "LinearClassifier":
        """Cross-validation says how far to shrink the weights, and whether they beat the base rates at all.

        With few nodes, `shared` stays near `prior`.
        """
        if len(truth) < _CHECKED_FROM:
            return cls._likeliest(evidence, features, truth, prior, _PRECISIONS[0])
        precisions, prior = (_PRECISIONS[:1], prior) if len(truth) < _TUNED_ON[0] else (_PRECISIONS, 0 * prior)
        sample = np.arange(0, len(truth), -(-len(truth) // _TUNED_ON[1]))
        sample = sample[np.argsort(truth[sample], kind="stable")]
        labels = NodeLabels(sample, truth, evidence.shape[1])

        def held_out(precision: float) -> float:
            total = 0.0
            for test in (sample[fold::_CHECK_FOLDS] for fold in range(_CHECK_FOLDS)):
                rest = np.setdiff1d(sample, test)
                layer = cls._likeliest(evidence[rest], features[rest], truth[rest], prior, precision)
                total += layer(evidence[test], features[test])[np.arange(len(test)), truth[test]].sum()
            return total

        fit, precision = max((held_out(precision), precision) for precision in precisions)
        # Two linked nodes each vote for the other, so one coincidence gains twice.
        gain = (fit - np.log(labels.shares())[truth[sample]].sum()) / 2
        real = np.float32(sigmoid(gain - np.interp(len(truth), (_CHECKED_FROM, 40), (0, _CLEAR_GAIN))))
        shared, own, bias = cls._likeliest(evidence, features, truth, prior, precision)
        return cls(real * shared, real * own, real * bias + (1 - real) * np.log(labels.base_rates(), dtype=np.float32))

    @classmethod
    def _likeliest(
        cls, evidence: Floats, features: Floats, truth: Ints, prior: Floats, precision: float
    ) -> "LinearClassifier":
        nodes, classes, kinds = evidence.shape
        flat = evidence.reshape(nodes * classes, kinds)
        start = np.concatenate([prior, np.zeros((features.shape[1] + 1) * classes)])
        strength = np.full(len(start), precision)
        strength[-classes:] = _PRECISIONS[0]

        def unpack(weights: Floats) -> "LinearClassifier":
            single = weights.astype(np.float32)
            return cls(single[:kinds], single[kinds:-classes].reshape(-1, classes), single[-classes:])

        def mean_misfit(weights: Floats) -> tuple[float, Floats]:
            layer = unpack(weights)
            scores = log_softmax((flat @ layer.shared).reshape(nodes, classes) + features @ layer.own + layer.bias)
            slope = np.exp(scores)
            slope[np.arange(nodes), truth] -= 1
            gradient = np.concatenate([slope.ravel() @ flat, (features.T @ slope).ravel(), slope.sum(axis=0)])
            return -scores[np.arange(nodes), truth].mean(dtype=np.float64), gradient.astype(np.float64) / nodes

        return unpack(most_likely(mean_misfit, start, strength / nodes, curvature=None, tolerance=1e-5))
