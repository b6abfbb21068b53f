"""The text model: a mention's score for a relation is the sum of its word vectors times the relation's vector.

Each relation is a yes-or-no question of its own, since a sentence may state several, or none. The examples are
split into folds by entity pair, and one model is fitted without each fold. An example is scored by the model that
has not seen it, and any other mention by the mean of all.

That model also goes by the names, and would find a birthplace wherever a person meets a town. A second one therefore
reads the wording alone. Its *lift* is how far the wording raises a relation's log-odds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from foretell.base.arrays import Floats, Ints, paired, parted
from foretell.base.kernels import kernel
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.extraction.features import Bags, MentionFeatures
from foretell.learning.calibration import fit_logistic, most_likely
from foretell.learning.odds import sigmoid

_FOLDS = 5
_SIZE = 32
_RATE = 0.6
RELATION_RATE = 0.05  # of the rate: every example moves every relation, but few words
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 50_000, 5, 100
_SCORES = 2**21  # held at once
_KEPT = 4  # relations for each mention
_PRIOR_MIDDLE, _PRIOR_STEEPNESS = 0.5, 1.5  # the lift at which a wording is as likely to state nothing, and the slope
FEWEST_STATED = 10  # known facts of one relation, for distant supervision to be trusted
_HINT, _LEAST_TRUST = 0.3, 0.1  # the chance that needs no trust, and the share of the rest that always stays
_PRIOR_LABELLED = 10  # examples, which say that no label is missing


class LabelledMentions(NamedTuple):
    """Mentions to learn from."""

    mentions: Ints
    """Their positions among all mentions."""
    relations: Bags
    """What each states. It may be nothing."""
    pairs: Ints
    """A number from 0 that is the same for the same two entities."""


class RelationScores(NamedTuple):
    """For each mention, its likeliest relations [M, K] and their probabilities."""

    relations: Ints
    probabilities: Floats


def score_mentions(
    features: MentionFeatures, examples: LabelledMentions, wanted: Ints, incomplete: bool, seed: int
) -> RelationScores:
    """Learn from `examples`, and score the mentions at the positions `wanted`.

    With `incomplete`, an example may state relations that it is not labelled with, as in distant supervision.
    """
    rng = np.random.default_rng(seed)
    count = int(examples.relations.ids.max()) + 1
    truth = _matrix(examples.relations, count, scaled=False)
    folds = np.full(len(features.whole.starts) - 1, -1)
    folds[examples.mentions] = rng.permutation(examples.pairs.max() + 1)[examples.pairs] % _FOLDS
    scores = _cross_fitted(features.whole, examples, folds, seed, with_bias=True)
    lifts = _cross_fitted(*_with_empty_frames(features, examples, folds), seed, with_bias=False)

    size = max(_SCORES // count, 1)
    sample = rng.permutation(len(examples.mentions))[:size]
    own = examples.mentions[sample]
    held_out, stated = scores(own), truth[sample].toarray() > 0
    usual = lifts(own)[np.arange(len(own)), held_out.argmax(axis=1)]
    best_held_out = held_out.max(axis=1)
    # A relation that only one fold has cannot be found by the model without it, which says nothing of the others.
    fair = np.sum([stated[folds[own] == fold].any(axis=0) for fold in range(_FOLDS)], axis=0) > 1
    held_out, stated = held_out[:, fair].ravel(), stated[:, fair].ravel()
    terms = np.column_stack([held_out, np.ones(len(held_out))])
    slope, shift = fit_logistic(terms, stated, 1.0, start=(1, 0), least=(0.1, None))
    coverage = _coverage(sigmoid(slope * held_out[stated] + shift)) if incomplete else 1.0

    found = []
    for chunk in track(chunks(len(wanted), size), "Reading"):
        chances = sigmoid(slope * scores(wanted[chunk]) + shift)
        best = np.argsort(-chances, axis=1, kind="stable")[:, :_KEPT]
        found.append((best, *(np.take_along_axis(each, best, 1) for each in (chances, lifts(wanted[chunk])))))
    best, chances, lift = (np.concatenate(column) for column in zip(*found, strict=True))
    chances = np.minimum(chances / coverage, 0.95 + 0.05 * chances)
    if incomplete:  # the examples are the text itself, so only a wording that is new to them calls for doubt
        facts = np.unique(paired(examples.relations.ids, examples.pairs.repeat(np.diff(examples.relations.starts))))
        support = (np.bincount(parted(facts)[0]) >= FEWEST_STATED)[best]
        trust = np.maximum(support * sigmoid(_PRIOR_STEEPNESS * (lift - _PRIOR_MIDDLE)), _LEAST_TRUST)
        return RelationScores(best, chances - (1 - trust) * np.maximum(chances - _HINT, 0))
    weights = np.append(sigmoid(slope * best_held_out + shift), chances[:, 0])
    return RelationScores(best, chances * _like_the_examples(usual, lift, weights))


def _with_empty_frames(
    features: MentionFeatures, examples: LabelledMentions, folds: Ints
) -> tuple[Bags, LabelledMentions, Ints]:
    """The wordings, and as further examples of no relation, the frames of those that state one in long words."""
    (_, wording, frame), (mentions, relations, pairs) = features, examples
    shorter = np.diff(frame.starts) < np.diff(wording.starts)
    stating = np.flatnonzero((np.diff(relations.starts) > 0) & shorter[mentions])
    more = LabelledMentions(
        np.append(mentions, len(folds) + np.arange(len(stating))),
        relations.joined(Bags.of([] for _ in stating)),
        np.append(pairs, pairs[stating]),
    )
    return wording.joined(frame.take(mentions[stating])), more, np.append(folds, folds[mentions[stating]])


def _cross_fitted(
    bags: Bags, examples: LabelledMentions, folds: Ints, seed: int, with_bias: bool
) -> Callable[[Ints], Floats]:
    """From mentions' positions to their scores [M, R]. Without the bias, 0 says that the words tell nothing."""
    features, count = int(bags.ids.max()) + 1, int(examples.relations.ids.max()) + 1
    everything = _matrix(bags, features, scaled=True)

    def fit(fold: int) -> tuple[Floats, Floats, Floats]:
        chosen = np.flatnonzero(folds[examples.mentions] != fold)
        own, labels = bags.take(examples.mentions[chosen]), examples.relations.take(chosen)
        words, relations, bias = _train(own, labels, features, count, np.random.default_rng([seed, fold]))
        return everything @ words, relations, bias * with_bias

    models = thread_map(fit, range(_FOLDS))

    def scores(which: Ints) -> Floats:
        shares = np.where(folds[which] < 0, 1 / _FOLDS, np.arange(_FOLDS)[:, None] == folds[which])
        each = (sums[which] @ relations.T + bias for sums, relations, bias in models)
        return np.sum([share[:, None] * score for share, score in zip(shares, each, strict=True)], axis=0)

    return scores


def _like_the_examples(usual: Floats, lifts: Floats, weights: Floats) -> Floats:
    """The chance that a mention is like the labelled ones, and no mere meeting of two names, for its `lifts` [M, K].

    Labelled sentences mostly state something, and pairs in running text mostly do not. Those show as a surplus of
    mentions whose wording says little, beside the examples' `usual` lifts. With g that chance, the text's lifts are
    1 / g times as dense as the examples', up to a constant. A short text cannot show this, and gets the prior's g.

    Only mentions that seem to state something matter, so each example and then each mention has that chance as its
    weight.
    """
    lift = np.concatenate([usual, lifts[:, 0]]).astype(np.float64)
    in_text = np.arange(len(lift)) >= len(usual)

    def misfit(values: Floats) -> tuple[float, Floats]:
        level, middle, steepness = values[0], values[1], np.exp(values[2])
        below = steepness * (middle - lift)
        odds = level + np.logaddexp(0, below)
        miss = weights * (sigmoid(odds) - in_text)
        inner = miss * sigmoid(below)
        slope = np.array([miss.sum(), steepness * inner.sum(), inner @ below])
        return float(weights @ (np.logaddexp(0, odds) - in_text * odds)), slope

    prior = np.array([np.log(len(lifts) / len(usual)), _PRIOR_MIDDLE, np.log(_PRIOR_STEEPNESS)])
    _, middle, steepness = most_likely(misfit, prior, np.array([0.01, 3.0, 10.0]), curvature=None)
    return sigmoid(np.exp(steepness) * (lifts - middle))


def _matrix(bags: Bags, width: int, scaled: bool) -> csr_array:
    lengths = np.diff(bags.starts)
    weights = np.repeat(np.maximum(lengths, 1) ** (-0.5 * scaled), lengths).astype(np.float32)
    return csr_array((weights, bags.ids, bags.starts), (len(lengths), width))


def _coverage(chances: Floats) -> float:
    """The share of stated facts that have a label: the chance of a label for the clearest sentences.

    This is Elkan and Noto's (KDD 2008) estimate, from the surer half of the labelled examples.
    """
    surer = np.sort(chances)[len(chances) // 2 :]
    return max(float(surer.sum() + _PRIOR_LABELLED) / (len(surer) + _PRIOR_LABELLED), 0.2)


def _train(bags: Bags, labels: Bags, features: int, count: int, rng: np.random.Generator) -> tuple[Floats, ...]:
    """Word vectors [F, D], relation vectors [R, D] and biases [R]. A word never seen keeps the vector 0."""
    size = len(bags.starts) - 1
    words = np.zeros((features, _SIZE), np.float32)
    relations = rng.standard_normal((count, _SIZE), np.float32) / np.float32(np.sqrt(_SIZE))
    stated = np.bincount(labels.ids, minlength=count)
    bias = np.log((stated + 1) / (size - stated + 1)).astype(np.float32)
    epochs = min(max(_STEPS // max(size, 1), _FEWEST_EPOCHS), _MOST_EPOCHS)
    for epoch in range(epochs):
        sgd_epoch(words, relations, bias, bags, labels, rng.permutation(size), _RATE * (1 - epoch / epochs))
    return words, relations, bias


@kernel
def sgd_epoch(
    words: Floats, relations: Floats, bias: Floats, bags: Bags, labels: Bags, order: Ints, rate: float
) -> None:
    """One step on the logistic loss of each example. The word vectors' sum is divided by the root of their number."""
    size = words.shape[1]
    hidden, slope = np.empty(size, np.float32), np.empty(size, np.float32)
    stated = np.zeros(len(relations), np.float32)
    for i in order:
        own, stated_ids = (
            bags.ids[bags.starts[i] : bags.starts[i + 1]],
            labels.ids[labels.starts[i] : labels.starts[i + 1]],
        )
        weight = np.float32(len(own) ** -0.5)
        for k in range(size):
            hidden[k] = slope[k] = 0
        for word in own:
            for k in range(size):
                hidden[k] += weight * words[word, k]
        for relation in stated_ids:
            stated[relation] = 1
        for relation in range(len(relations)):
            score = bias[relation]
            for k in range(size):
                score += hidden[k] * relations[relation, k]
            miss = np.float32(rate * (stated[relation] - 1 / (1 + np.exp(-score))))
            stated[relation] = 0
            for k in range(size):
                slope[k] += miss * relations[relation, k]
                relations[relation, k] += np.float32(RELATION_RATE) * miss * hidden[k]
        for word in own:
            for k in range(size):
                words[word, k] += weight * slope[k]
