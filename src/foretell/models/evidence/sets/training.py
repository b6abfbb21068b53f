"""Training the head on past sets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, among, paired
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.graph.history import History
from foretell.learning.calibration import fit_logistic
from foretell.learning.head import Head, HeadShape, Inputs, Loss, Scaler, Schedule, train
from foretell.learning.odds import log_softmax, sigmoid
from foretell.models.evidence.sets.features import LEAD, OTHERS, SPECIAL, UNSEEN, ItemBatch, SetContext
from foretell.models.evidence.sets.inputs import AGES, Encoder
from foretell.models.evidence.sets.tables import SetStatistics
from foretell.models.evidence.settings import Evidence
from foretell.tasks.next_set.examples import SetCorpus, SetExamples
from foretell.tasks.next_set.folds import deal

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
    """The head, and the line that undoes what the softmax and an early stop have done to its calibration."""

    head: Head
    factors: tuple[float, ...]

    def __call__(self, inputs: Inputs, prior: Floats) -> Floats:
        """Logits [Q, C]."""
        return np.vecdot(_terms(self.head(inputs)[..., 0] + prior), self.factors)


def fit_weigher(
    settings: Evidence, history: History, corpus: SetCorpus, encoder: Encoder, seed: int
) -> InclusionHead | None:
    rng = np.random.default_rng(seed)
    ordered = history.kind != "sequences"
    # On a shared clock this is one of several questions that a fit prepares, so it gets fewer queries and passes.
    count = min(settings.queries // 5, max(len(history) // 8, 2000) if ordered else settings.queries)
    folds = deal(corpus, count, ordered, rng)
    if sum(examples.size for _, examples in folds) < _LEAST_QUERIES:
        return None

    width = int(np.clip(np.count_nonzero(np.bincount(corpus.examples.items)) + SPECIAL, LEAD, _ROWS))
    rounds = [
        (owners, [(examples.take(chunk), int(rng.integers(2**31))) for chunk in chunks(examples.size, _CHUNK)])
        for owners, examples in folds
    ]
    scaler: Scaler | None = None
    parts: list[tuple[Inputs, SetTargets]] = []
    # The last fold comes first: on a shared clock it has the longest histories, and so sets the features' ranges.
    for owners, work in track(rounds[::-1], "Gathering evidence"):
        tables = SetStatistics.count(corpus.sequences, owners, ordered)

        def draw(some: tuple[SetExamples, int], tables: SetStatistics = tables) -> tuple[Inputs, SetTargets]:
            scene = SetContext.of(history, corpus.sequences, tables, some[0].queries, encoder.related)
            return _draw(scene, some[0], encoder, settings.candidates, width, np.random.default_rng(some[1]))

        drawn = thread_map(draw, work)
        scaler = scaler or Scaler.fit(np.concatenate([inputs.features[:: len(work) // 12 + 1] for inputs, _ in drawn]))
        parts += [(inputs._replace(features=scaler.pack(inputs.features)), answers) for inputs, answers in drawn]
    assert scaler is not None
    inputs = Inputs(*map(np.concatenate, zip(*(inputs for inputs, _ in parts), strict=True)))
    answers = SetTargets(*map(np.concatenate, zip(*(answers for _, answers in parts), strict=True)))
    shape = HeadShape(inputs.features.shape[2], encoder.tokens, encoder.contexts, 1, settings.width, LEAD)
    least_steps = int(np.clip(len(answers.prior) // 4, 100, 400))
    schedule = Schedule(settings.passes * (1 if ordered else 2), batch=128, least_steps=least_steps)
    head = train(shape, scaler, inputs, inclusion_loss(answers), schedule, seed)

    chosen = rng.permutation(len(answers.prior))[:_CALIBRATED]
    counts, weights, prior = (column[chosen] for column in answers)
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


def inclusion_loss(answers: SetTargets) -> Loss:
    """Binary cross-entropy for the items, a count's likelihood for the special rows, and a softmax over all.

    The softmax gives each set the same say however large it is, and leaves a query's level to the other two.
    """

    def loss(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
        counts, weights, prior = (column[queries] for column in answers)
        logits = outputs[..., 0] + prior
        trials, chances, surprise = _trials(counts), sigmoid(logits), np.logaddexp(0, logits)
        value = np.sum(weights * (trials * surprise - counts * logits))
        slope = weights * (trials * chances - counts)

        # Each row's share of the set is its expected count: a chance for an item, and exp(logit) for the others.
        chances[:, :SPECIAL] = surprise[:, :SPECIAL] = 0
        truth = weights * counts
        truth /= truth.sum(axis=1, keepdims=True) + 1e-9
        shares = log_softmax(logits - surprise + np.log(weights + 1e-30))
        value -= _RANKING * np.sum(truth * shares)
        slope += _RANKING * (np.exp(shares) * truth.sum(axis=1, keepdims=True) - truth) * (1 - chances)
        return float(value), slope[..., None].astype(np.float32)

    return loss


def _draw(
    scene: SetContext, examples: SetExamples, encoder: Encoder, others: int, width: int, rng: np.random.Generator
) -> tuple[Inputs, SetTargets]:
    """Evidence and answers for `width` rows of each query, drawn so that weighted sums over them are unbiased."""
    slate = scene.slate(others)
    spare = [(0, 0), (0, max(width + 1 - slate.items.shape[1], 0))]
    items, rows = (np.pad(part, spare, constant_values=-1) for part in (slate.items, slate.rows))
    slate = ItemBatch(items, rows, slate.sums)
    each = np.arange(examples.size)[:, None]
    counts = examples.hold(each, slate.items).astype(np.float32)
    query, items = examples.pairs()
    missed = ~among(paired(query, items), np.sort(paired(each, slate.items), None))
    known = scene.knows(items, query)
    counts[:, OTHERS] = np.bincount(query, missed & known, examples.size)
    counts[:, UNSEEN] = np.bincount(query, missed & ~known, examples.size)

    # Priority sampling: the rows with the largest worth / uniform stay, and the first that does not sets the bar.
    worth = (1 / (np.arange(slate.items.shape[1]) + 10) + 0.2 * counts) * (slate.items >= 0)
    priority = worth / (1 - rng.random(worth.shape))
    priority[:, :LEAD] = np.inf
    order = np.argsort(-priority, axis=1, kind="stable")
    bar, kept = np.take_along_axis(priority, order[:, width, None], 1), order[:, :width]
    worth = np.take_along_axis(worth, kept, 1)
    weights = np.maximum(1, bar / (worth + 1e-30)) * (worth > 0)
    weights[:, :LEAD] = worth[:, :LEAD] > 0
    weights[:, :SPECIAL] = 1

    drawn = slate.pick(kept)
    evidence = scene.evidence(drawn, scene.unlisted(slate))
    inputs = encoder.inputs(scene, drawn, evidence, np.minimum(examples.age, AGES - 1))
    return inputs, SetTargets(np.take_along_axis(counts, kept, 1), weights.astype(np.float32), evidence.prior)
