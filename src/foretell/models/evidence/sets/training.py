"""Training the head on past sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, among, paired
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.graph.history import History
from foretell.learning.calibration import fit_logistic
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Schedule, fit_head
from foretell.learning.odds import log_softmax, sigmoid
from foretell.models.evidence.sets.features import LEAD, OTHERS, SPECIAL, UNSEEN, ItemBatch, SetContext
from foretell.models.evidence.sets.inputs import AGES, Encoder
from foretell.models.evidence.sets.tables import SetStatistics
from foretell.models.evidence.settings import Evidence
from foretell.tasks.next_set.examples import SetCorpus, SetExamples, split_folds

_ROWS = 40  # of each query that the head trains on
_LEAST_QUERIES = 40  # with fewer, plain smoothed counts forecast better than a head
_CHUNK = 128
_CALIBRATED = 4000  # queries
_RANKING = 1.0  # the weight of the softmax in the loss


class SetTargets(NamedTuple):
    """For the rows that were drawn, [Q, C]."""

    counts: Floats
    """How many items of the true set the row stands for."""
    weights: Floats
    """How many rows it was drawn from; 0 for padding."""
    prior: Floats


@dataclass(frozen=True)
class InclusionHead:
    """The head, and a logistic calibration, which the softmax loss and early stopping make necessary."""

    head: Head
    factors: tuple[float, ...]
    """Of the logit, and then an intercept for each special row and one for the items."""

    def __call__(self, inputs: Inputs, prior: Floats) -> Floats:
        """Logits [Q, C]."""
        return np.vecdot(_terms(self.head(inputs)[..., 0] + prior), self.factors)


def fit_inclusion_head(
    settings: Evidence, history: History, corpus: SetCorpus, encoder: Encoder, seed: int
) -> InclusionHead | None:
    """The trained and calibrated head, or None if there are too few sets."""
    rng = np.random.default_rng(seed)
    shared_clock = history.kind != "sequences"
    # On a shared clock this is one of several questions that a fit prepares, so it gets fewer queries and passes.
    count = min(settings.queries // 5, max(len(history) // 8, 2000) if shared_clock else settings.queries)
    folds = split_folds(corpus, count, shared_clock, rng)
    count = sum(examples.size for _, examples in folds)
    if count < _LEAST_QUERIES:
        return None

    width = int(np.clip(np.count_nonzero(np.bincount(corpus.examples.items)) + SPECIAL, LEAD, _ROWS))
    work_by_fold = [
        (owners, [(examples.take(chunk), int(rng.integers(2**31))) for chunk in chunks(examples.size, _CHUNK)])
        for owners, examples in folds
    ]

    def draw(tables: SetStatistics, work: tuple[SetExamples, int]) -> Examples[SetTargets]:
        examples, chunk_seed = work
        context = SetContext.of(history, corpus.sequences, tables, examples.queries, encoder.related)
        return _sample_rows(context, examples, encoder, settings.candidates, width, np.random.default_rng(chunk_seed))

    def draw_folds() -> Iterator[list[Examples[SetTargets]]]:
        for owners, work in track(work_by_fold[::-1], "Gathering evidence"):
            yield thread_map(partial(draw, SetStatistics.count(corpus.sequences, owners, shared_clock)), work)

    # The last fold comes first: on a shared clock it has the longest histories, and so sets the features' ranges.
    earlier = draw_folds()
    last = next(earlier)
    pilot = (chunk._replace(inputs=chunk.inputs.take(slice(None, None, len(last) // 12 + 1))) for chunk in last)
    drawn = chain(last, chain.from_iterable(earlier))
    shape = HeadShape(last[0].inputs.features.shape[2], encoder.tokens, encoder.contexts, 1, settings.width, LEAD)
    least_steps = int(np.clip(count // 4, 100, 400))
    schedule = Schedule(settings.passes * (1 if shared_clock else 2), batch=128, least_steps=least_steps)
    head, (inputs, targets, _) = fit_head(
        shape, lambda pack: map(pack, drawn), count, inclusion_loss, schedule, seed, pilot
    )
    return _calibrated(head, inputs, targets, rng.permutation(count)[:_CALIBRATED])


def _calibrated(head: Head, inputs: Inputs, targets: SetTargets, chosen: Ints) -> InclusionHead:
    """The head with the calibration that fits the `chosen` queries."""
    counts, weights, prior = (column[chosen] for column in targets)
    logits = np.concatenate([head.forward(inputs.take(chosen[part])).outputs for part in chunks(len(chosen), _CHUNK)])
    terms = _terms(logits[..., 0] + prior).reshape(-1, SPECIAL + 2)
    hits, trials = (weights * counts).ravel(), (weights * _trials(counts)).ravel()
    return InclusionHead(
        head, fit_logistic(terms, hits, trials, [1] + [0] * (SPECIAL + 1), [0.5] + [None] * (SPECIAL + 1))
    )


def _terms(logits: Floats) -> Floats:
    """[Q, C, terms]: the logit, and a flag for each special row and for the items."""
    flags = np.eye(SPECIAL + 1)[np.minimum(np.arange(logits.shape[1]), SPECIAL)]
    return np.concatenate([logits[..., None], np.broadcast_to(flags, (len(logits), *flags.shape))], axis=2)


def _trials(counts: Floats) -> Floats:
    """A geometric count with the mean exp(logit) has the likelihood of so many successes and one failure."""
    return 1 + counts * (np.arange(counts.shape[1]) < SPECIAL)


def inclusion_loss(targets: SetTargets) -> Loss:
    """Binary cross-entropy for the items, a count's likelihood for the special rows, and a softmax over all.

    The softmax gives each set the same weight however large it is, and leaves a query's level to the other two.
    """

    def loss(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
        counts, weights, prior = (column[queries] for column in targets)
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


def _sample_rows(
    context: SetContext, examples: SetExamples, encoder: Encoder, others: int, width: int, rng: np.random.Generator
) -> Examples[SetTargets]:
    """Inputs and targets for `width` rows of each query, drawn so that weighted sums over them are unbiased."""
    batch = context.candidates(others)
    spare = [(0, 0), (0, max(width + 1 - batch.items.shape[1], 0))]
    items, rows = (np.pad(part, spare, constant_values=-1) for part in (batch.items, batch.rows))
    batch = ItemBatch(items, rows, batch.sums)
    each = np.arange(examples.size)[:, None]
    counts = examples.hold(each, batch.items).astype(np.float32)
    query, items = examples.pairs()
    missed = ~among(paired(query, items), np.sort(paired(each, batch.items), None))
    known = context.knows(items, query)
    counts[:, OTHERS] = np.bincount(query, missed & known, examples.size)
    counts[:, UNSEEN] = np.bincount(query, missed & ~known, examples.size)

    # Priority sampling: the rows with the largest importance / uniform stay, and the next one sets the threshold.
    importance = (1 / (np.arange(batch.items.shape[1]) + 10) + 0.2 * counts) * (batch.items >= 0)
    priority = importance / (1 - rng.random(importance.shape))
    priority[:, :LEAD] = np.inf
    order = np.argsort(-priority, axis=1, kind="stable")
    threshold, kept = np.take_along_axis(priority, order[:, width, None], 1), order[:, :width]
    importance = np.take_along_axis(importance, kept, 1)
    weights = np.maximum(1, threshold / (importance + 1e-30)) * (importance > 0)
    weights[:, :LEAD] = importance[:, :LEAD] > 0
    weights[:, :SPECIAL] = 1

    drawn = batch.pick(kept)
    evidence = context.evidence(drawn, context.unlisted(batch))
    inputs = encoder.inputs(context, drawn, evidence, np.minimum(examples.age, AGES - 1))
    return Examples(inputs, SetTargets(np.take_along_axis(counts, kept, 1), weights.astype(np.float32), evidence.prior))
