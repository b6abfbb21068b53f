"""Training the head on past sets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Ints, among, paired
from foretell.base.progress import track
from foretell.base.threads import chunks, thread_map
from foretell.graph.history import History
from foretell.learning.head import Examples, HeadShape, Schedule, cross_train, gather_examples, train
from foretell.models.evidence.sets.context import LEAD, OTHERS, SPECIAL, UNSEEN, ItemBatch, SetContext
from foretell.models.evidence.sets.features import item_evidence
from foretell.models.evidence.sets.inclusion import (
    InclusionHead,
    SetTargets,
    calibrated,
    fit_lines,
    inclusion_loss,
    linear,
)
from foretell.models.evidence.sets.inputs import AGES, Encoder
from foretell.models.evidence.sets.profile import SetProfile
from foretell.models.evidence.sets.schema import features_for
from foretell.models.evidence.sets.tables import SetStatistics
from foretell.models.evidence.settings import Evidence
from foretell.tasks.next_set.examples import SetCorpus, SetExamples, split_folds
from foretell.tasks.next_set.partial import partial_sets

_ROWS = 40  # of each query that the head trains on
_LEAST_QUERIES = 40  # with fewer, plain smoothed counts forecast better than a head
_CHUNK = 128
_CALIBRATED = 4000  # queries
_LITTLE = 4000  # queries of full width; with fewer rows, several heads are trained on folds
_MEMBERS = 4
_PARTIAL = 0.3  # queries about the rest of a set, for each about a whole one. On little data there are more


class _Work(NamedTuple):
    examples: SetExamples
    given: Ints
    origins: Ints
    """Equal for the examples that are about one set."""
    seed: int


def fit_inclusion_head(
    settings: Evidence, history: History, corpus: SetCorpus, profile: SetProfile, encoder: Encoder, seed: int
) -> InclusionHead | None:
    """The trained and calibrated head, or None if there are too few sets."""
    rng = np.random.default_rng(seed)
    width = int(np.clip(np.count_nonzero(np.bincount(corpus.examples.items)) + SPECIAL, LEAD, _ROWS))
    # In a graph this is one of several questions that a fit prepares, so it gets fewer queries.
    wanted = max(len(history) // (4 if profile.item_streams else 10), 2000) if profile.shared_clock else np.inf
    most = int(min(settings.queries // 5, wanted) * _ROWS / width)
    folds = split_folds(corpus, most, profile.shared_clock, rng, history.index if profile.interrupted else None)
    if (whole := sum(examples.size for _, examples in folds)) < _LEAST_QUERIES:
        return None
    ratio = float(np.clip(_LITTLE / 2 / whole, _PARTIAL, 1))
    work_by_fold = [(owners, _chunked(examples, ratio, rng)) for owners, examples in folds]
    count = sum(work.examples.size for _, fold in work_by_fold for work in fold)

    def draw(tables: SetStatistics, work: _Work) -> Examples[SetTargets]:
        context = SetContext.of(history, corpus.sequences, tables, work.examples.queries, work.given)
        chunk_rng = np.random.default_rng(work.seed)
        return _sample_rows(context, work.examples, encoder, settings.candidates, width, chunk_rng)

    def draw_folds() -> Iterator[list[Examples[SetTargets]]]:
        for owners, work in track(work_by_fold[::-1], "Gathering evidence"):
            yield thread_map(partial(draw, SetStatistics.count(corpus.sequences, owners, profile)), work)

    # The last fold comes first: on a shared clock it has the longest histories, and so sets the features' ranges.
    earlier = draw_folds()
    first = next(earlier)
    while sum(len(chunk.targets.counts) for chunk in first) < min(count, _LITTLE):
        first += next(earlier)
    pilot = [_take(chunk, slice(0, None, len(first) // 24 + 1)) for chunk in first]
    sample = SetTargets(*map(np.concatenate, zip(*(chunk.targets for chunk in pilot), strict=True)))
    lines = fit_lines(features_for(profile), np.concatenate([chunk.inputs.features for chunk in pilot]), sample)

    def with_line(chunk: Examples[SetTargets]) -> Examples[SetTargets]:
        prior = linear(lines, chunk.inputs.features, chunk.targets.prior, chunk.targets.kinds)
        return chunk._replace(targets=chunk.targets._replace(prior=prior))

    drawn = map(with_line, chain(first, chain.from_iterable(earlier)))
    scaler, examples = gather_examples(lambda pack: map(pack, drawn), count, pilot)
    shape = HeadShape(lines.shape[1] - 1, encoder.tokens, encoder.contexts, 1, settings.width, LEAD)
    passes = settings.passes * (3 if profile.process else 1 if profile.shared_clock else 2)
    schedule = Schedule(passes, batch=128, least_steps=int(np.clip(count // 4, 100, 300)))
    if profile.shared_clock:  # times and popularity tell one week from another, which invites learning them by heart
        schedule = replace(schedule, decay=0.5, table_decay=2)
    if count * width < _LITTLE * _ROWS:
        # Folds are runs of queries, and no set may be in two.
        origins = np.concatenate([work.origins for _, fold in work_by_fold[::-1] for work in fold])
        examples = _take(examples, np.argsort(origins, kind="stable"))
        loss = inclusion_loss(examples.targets)
        head, outputs = cross_train(shape, scaler, examples.inputs, loss, schedule, seed, _MEMBERS)
    else:
        head = train(shape, scaler, examples.inputs, inclusion_loss(examples.targets), schedule, seed)
        examples = _take(examples, rng.permutation(count)[:_CALIBRATED])
        parts = chunks(_CALIBRATED, _CHUNK)
        outputs = np.concatenate([head.forward(examples.inputs.take(part)).outputs for part in parts])
    return calibrated(head, lines, outputs, examples.targets)


def _take(examples: Examples[SetTargets], which: Ints | slice) -> Examples[SetTargets]:
    return Examples(examples.inputs.take(which), SetTargets._make(column[which] for column in examples.targets))


def _chunked(examples: SetExamples, ratio: float, rng: np.random.Generator) -> list[_Work]:
    """A fold's examples in chunks, and then `ratio` times as many with a part of the set given."""
    kinds: list[tuple[SetExamples, Ints, Ints]] = []
    kinds.append((examples, np.empty((examples.size, 0), np.int32), np.arange(examples.size)))
    if count := int(ratio * min(examples.size, 2 * int(np.count_nonzero(examples.sizes > 1)))):
        kinds.append(partial_sets(examples, count, rng))
    return [
        _Work(some.take(chunk), given[chunk], examples.starts[which[chunk]], int(rng.integers(2**31)))
        for some, given, which in kinds
        for chunk in chunks(some.size, _CHUNK)
    ]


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
    evidence = item_evidence(context, drawn, context.unlisted(batch))
    inputs = encoder.inputs(context, drawn, evidence, np.minimum(examples.age, AGES - 1))
    sizes, counts = np.column_stack([*context.past_sizes, examples.sizes]), np.take_along_axis(counts, kept, 1)
    return Examples(inputs, SetTargets(counts, weights.astype(np.float32), evidence.prior, context.kinds, sizes))
