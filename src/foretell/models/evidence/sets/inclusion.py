"""From evidence to logits: a logistic regression, the head that corrects it, and a calibration of both."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.learning.calibration import fit_logistic
from foretell.learning.features import FeatureSchema
from foretell.learning.head import Head, Inputs, Loss
from foretell.learning.odds import log_softmax, sigmoid
from foretell.models.evidence.sets.context import KINDS, SPECIAL
from foretell.models.evidence.sets.schema import LINEAR, RISING
from foretell.models.evidence.sets.sizes import PastSizes, SizeBlend, expected_counts

FACTORS = SPECIAL + 4

_RANKING = 1.0  # the weight of the softmax in the loss
_CLEAR_GAIN = 6.0  # in log-likelihood. Stopping at the best step gains a few units by chance


class SetTargets(NamedTuple):
    """For the rows that were drawn."""

    counts: Floats
    """[Q, C] how many items of the true set the row stands for."""
    weights: Floats
    """[Q, C] how many rows it was drawn from; 0 for padding."""
    prior: Floats
    """[Q, C] the logit that the head corrects."""
    kinds: Ints
    """[Q] by how many items were given."""
    sizes: Floats
    """[Q, 4] the fields of `PastSizes`, and the true size."""


@dataclass(frozen=True)
class InclusionHead:
    head: Head
    lines: Floats
    """[KINDS, F + 1] a regression for each kind of query: the features' weights, and an intercept."""
    factors: Floats
    """[KINDS, FACTORS] of the head for the items and for the special rows, of the regression, and intercepts."""
    sizes: SizeBlend

    def __call__(self, inputs: Inputs, prior: Floats, kinds: Ints) -> Floats:
        """Logits [Q, C]."""
        terms = _terms(linear(self.lines, inputs.features, prior, kinds), self.head(inputs))
        return np.vecdot(terms, self.factors[kinds, None])


def fit_lines(schema: FeatureSchema, features: Floats, targets: SetTargets) -> Floats:
    """A regression has one best fit, so on little data it steadies the head. Most weights stay 0."""
    names = [name for name in LINEAR if name in schema.names]
    columns, lines = [schema.column(name) for name in names], np.zeros((KINDS, len(schema) + 1), np.float32)
    start, least = np.eye(len(names) + 1)[0].tolist(), [0 if name in RISING else None for name in (*names, "")]
    for kind, line in enumerate(lines):
        real = (targets.weights > 0) & (targets.kinds == kind)[:, None]
        real[:, :SPECIAL] = False
        terms, weights = np.column_stack([features[real][:, columns], np.ones(real.sum())]), targets.weights[real]
        line[[*columns, -1]] = fit_logistic(terms, weights * targets.counts[real], weights, start, least)
    return lines


def linear(lines: Floats, features: Floats, prior: Floats, kinds: Ints) -> Floats:
    """[Q, C] the regression's logits for the items, and the `prior` for the special rows."""
    weights = lines[kinds, :, None]
    logits = np.repeat(weights[:, -1], prior.shape[1], axis=1)
    for column in np.flatnonzero(lines[:, :-1].any(axis=0)):
        logits += features[..., column] * weights[:, column]
    logits[:, :SPECIAL] = prior[:, :SPECIAL]
    return logits


def calibrated(head: Head, lines: Floats, outputs: Floats, targets: SetTargets) -> InclusionHead:
    """The head with the calibration that fits its `outputs` [Q, C, 1]. The softmax loss makes one necessary."""
    counts, weights, prior, kinds, sizes = targets
    terms, whole = _terms(prior, outputs), kinds == 0
    factors = np.array([_factors(terms, counts, weights * (kinds == kind)[:, None]) for kind in range(KINDS)])
    summed = np.sum(weights[whole] * expected_counts(terms[whole] @ factors[0], SPECIAL), axis=1)
    return InclusionHead(head, lines, factors, SizeBlend.fit(PastSizes(*sizes[whole, :3].T), summed, sizes[whole, 3]))


def _factors(terms: Floats, counts: Floats, weights: Floats) -> Floats:
    """The head counts for the items only as far as it clearly does better than the regression alone."""
    real = weights > 0
    terms, hits, trials = terms[real], (weights * counts)[real], (weights * _trials(counts))[real]
    start, least = [0, 1, 1] + [0] * (SPECIAL + 1), [0, 0, 0] + [None] * (SPECIAL + 1)
    full = np.array(fit_logistic(terms, hits, trials, start, least))
    bare = np.array([0, *fit_logistic(terms[:, 1:], hits, trials, start[1:], least[1:])])
    logits = terms @ np.column_stack([bare, full])
    gain = np.diff(hits @ logits - trials @ np.logaddexp(0, logits))
    return bare + sigmoid(gain - _CLEAR_GAIN) * (full - bare)


def _terms(logits: Floats, outputs: Floats) -> Floats:
    """[Q, C, FACTORS]."""
    flags = np.eye(SPECIAL + 1)[np.minimum(np.arange(logits.shape[1]), SPECIAL)]
    heads = outputs * np.column_stack([flags[:, -1], 1 - flags[:, -1]])
    return np.concatenate([heads, logits[..., None], np.broadcast_to(flags, (len(logits), *flags.shape))], axis=2)


def _trials(counts: Floats) -> Floats:
    """A geometric count with the mean exp(logit) has the likelihood of so many successes and one failure."""
    return 1 + counts * (np.arange(counts.shape[1]) < SPECIAL)


def inclusion_loss(targets: SetTargets) -> Loss:
    """Binary cross-entropy for the items, a count's likelihood for the special rows, and a softmax over all.

    The softmax gives each set the same weight however large it is, and leaves a query's level to the other two.
    """

    def loss(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
        counts, weights, prior = (column[queries] for column in targets[:3])
        logits = outputs[..., 0] + prior
        trials, chances, softplus = _trials(counts), sigmoid(logits), np.logaddexp(0, logits)
        value = np.sum(weights * (trials * softplus - counts * logits))
        slope = weights * (trials * chances - counts)

        # Each row's share of the set is its expected count: a chance for an item, and exp(logit) for the others.
        chances[:, :SPECIAL] = softplus[:, :SPECIAL] = 0
        truth = weights * counts
        truth /= truth.sum(axis=1, keepdims=True) + 1e-9
        shares = log_softmax(logits - softplus + np.log(weights + 1e-30))
        value -= _RANKING * np.sum(truth * shares)
        slope += _RANKING * (np.exp(shares) * truth.sum(axis=1, keepdims=True) - truth) * (1 - chances)
        return float(value), slope[..., None].astype(np.float32)

    return loss
