"""Baselines that go by each subject's sequence: a Markov chain, item-to-item scores, and unseen popularity."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from foretell.base.arrays import Floats, Ints, paired, parted, ranks_within
from foretell.base.errors import Unsupported
from foretell.data.rows import ENTITY_BITS, OPEN, Rows
from foretell.graph.history import History
from foretell.graph.ranking import PADDING, Ranking
from foretell.graph.sets import Sequences, Sets, sequences
from foretell.tasks.next_set.examples import SetCorpus, SetExamples, split_folds
from foretell.tasks.next_set.links import LINKS_PER_ITEM, links
from foretell.tasks.next_set.popularity import item_prior
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior

SEQUENCE_BASELINES = "sequence baselines"
"""What a table of costs calls their shared fit."""

_SINGLE_STEPS = 2 / 3  # the least share of sets with one item, for a chain of steps to make sense
_RARE_REPEATS = 0.05  # below this share of repeats, what a subject has had is put last
_SMOOTHING = 3.0  # steps that the shorter context counts for in the longer one
_BLOCK = 32  # items in a row that count as near each other
_HALF_LIVES = (1, 4, 16, 64)  # in sets
_INPUT, _SEEN = 64, 4096  # how many of a subject's latest events give points, and how many count as seen
_CHOOSING = 2000  # sets drawn to choose the half-life on, of which the latest fold is used
_POPULAR = 100  # items that every ranking lists
_TIE_BREAK = 1e-3  # the weight of popularity beside the points

Points = Callable[[Sequences, Rows], csr_array]
"""[queries, entities]: what a rule gives each item."""


@dataclass(frozen=True)
class SequenceBaseline:
    """Orders items by a rule's points and then by popularity. Its numbers are no probabilities."""

    catalogue: ItemPrior
    points: Points | None
    unseen: bool

    def include(self, history: History, queries: Rows, popular: int = 0) -> Inclusion:
        """As a `SetForecaster`. It lists the items with points, those seen, and the `popular` first."""
        known, shape = sequences(history), (queries.size, history.entities)
        queries = queries._replace(relation=np.maximum(queries.relation, OPEN))
        segments = self.catalogue.segments(queries.relation)
        seen = known.before(queries, events=_SEEN) if self.unseen else None
        if seen is not None and popular:
            popular += int(np.diff(seen.starts[seen.bounds]).max())
        top = self.catalogue.top(segments, popular)[0]
        total = _matrix(np.nonzero(top >= 0)[0], top[top >= 0], 1e-20, shape)
        if self.points is not None:
            points = self.points(known, queries)
            points.resize(shape)
            total = total + points
        if seen is not None:
            total = total + _matrix(seen.query[seen.holder], seen.items, -np.inf, shape)
        lengths = np.diff(total.indptr)
        real = np.arange(lengths.max(initial=1)) < lengths[:, None]
        weights = self.catalogue.weight(np.repeat(segments, lengths), total.indices[:, None])[:, 0]
        scores = np.maximum(total.data + _TIE_BREAK * weights, 0)
        items, chances = np.full(real.shape, PADDING, np.int32), np.zeros(real.shape, np.float32)
        items[real], chances[real] = total.indices, scores / (1 + scores)
        return Inclusion(items, chances, np.full(queries.size, _TIE_BREAK), np.zeros(queries.size))

    def rank(self, history: History, queries: Rows) -> Ranking:
        """Of objects. Those that are not listed tie, below all but the seen ones."""
        found = self.include(history, queries, _POPULAR)
        scores = np.where(found.items >= 0, np.log(np.maximum(found.chances, 1e-30)), -np.inf)
        return Ranking(found.items, scores.astype(np.float32), np.full(queries.size, np.log(1e-25), np.float32))


def sequence_baselines(history: History, seed: int) -> dict[str, SequenceBaseline]:
    """Those that apply to `history`, counted on all of it. It must hold no test event."""
    try:
        corpus = SetCorpus.of(history, seed)
    except Unsupported:
        return {}
    sets = corpus.sequences.before(corpus.owners)
    repeats = 1 - len(np.unique(paired(sets.query[sets.holder], sets.items))) / len(sets.items)
    plain = SequenceBaseline(_popularity(sets, corpus.owners), None, repeats < _RARE_REPEATS)
    found = {}
    if np.mean(sets.sizes == 1) >= _SINGLE_STEPS:
        found["Markov chain"] = replace(plain, points=MarkovChain.of(sets, corpus.owners, history.entities))
    neighbours = _neighbours(corpus.sequences, corpus.owners, history.entities)
    found["item-to-item"] = replace(plain, points=ItemToItem(neighbours, _half_life(history, corpus, plain, seed)))
    return found | ({"unseen popularity": plain} if plain.unseen else {})


@dataclass(frozen=True)
class MarkovChain:
    """Of second order, smoothed towards the first. The start of a sequence is a state too."""

    contexts: tuple[Ints, ...]
    """For each order, the sorted contexts that have been seen."""
    counts: tuple[csr_array, ...]
    """For each order, [contexts + 1, entities]: the commonest next steps. The last row is empty."""

    @classmethod
    def of(cls, sets: Sets, owners: Rows, entities: int) -> Self:
        earlier = np.arange(len(sets.first)) + 1
        contexts, counts = [], []
        for keys in _contexts(sets, earlier, sets.bounds[sets.query + 1], owners.relation[sets.query]):
            distinct, which = np.unique(keys, return_inverse=True)
            contexts.append(distinct)
            steps, times = np.unique(paired(which[sets.holder], sets.items), return_counts=True)
            order = np.lexsort((-times, parted(steps)[0]))
            kept = order[ranks_within(parted(steps[order])[0]) <= LINKS_PER_ITEM]
            counts.append(_matrix(*parted(steps[kept]), times[kept].astype(float), (len(distinct) + 1, entities)))
        return cls(tuple(contexts), tuple(counts))

    def __call__(self, known: Sequences, queries: Rows) -> csr_array:
        sets = known.before(queries, 2)
        relations = queries.relation if known.by_relation else np.full(queries.size, OPEN)
        asked = _contexts(sets, sets.bounds[:-1], sets.bounds[1:], relations)
        chances = csr_array((queries.size, self.counts[0].shape[1]))
        for keys, contexts, counts in zip(asked, self.contexts, self.counts, strict=True):
            at = np.searchsorted(contexts, keys)
            followed = counts[np.where(contexts.take(at, mode="clip") == keys, at, len(contexts))]
            chances = (followed + _SMOOTHING * chances).multiply(1 / (followed.sum(axis=1) + _SMOOTHING)[:, None])
        return csr_array(chances)


@dataclass(frozen=True)
class ItemToItem:
    """Each of the subject's items votes for itself and its neighbours, with a weight that fades."""

    neighbours: csr_array
    half_life: float

    def __call__(self, known: Sequences, queries: Rows) -> csr_array:
        sets, entities = known.before(queries, events=_INPUT), self.neighbours.shape[0]
        holder = sets.holder[counted := sets.items < entities]
        weights = 0.5 ** (sets.age[holder] / self.half_life)
        return _matrix(sets.query[holder], sets.items[counted], weights, (queries.size, entities)) @ self.neighbours


def _contexts(sets: Sets, latest: Ints, ends: Ints, relations: Ints) -> tuple[Ints, Ints]:
    """The keys of the first and second order, for steps whose earlier sets are [latest, ends)."""
    states = np.append(sets.items[sets.starts[:-1]] + 1, [0, 0])
    last, second_last = (np.where(at < ends, states[at], 0) for at in (latest, latest + 1))
    first_order = (relations.astype(np.int64) + 1) << ENTITY_BITS | last
    return first_order, first_order << ENTITY_BITS | second_last


def _neighbours(known: Sequences, owners: Rows, entities: int) -> csr_array:
    """The cosine of items over blocks of each subject's sequence, which overlap by half."""
    sets = known.before(owners.take(owners.relation == OPEN))
    owner = sets.query[sets.holder]
    half = (ranks_within(owner) - 1) // (_BLOCK // 2)
    blocks = np.concatenate([paired(owner, half // 2 * 2), paired(owner, (half + 1) // 2 * 2 + 1)])
    distinct, which = np.unique(blocks, return_inverse=True)
    block, items = parted(np.unique(paired(which, np.tile(sets.items, 2))))
    starts = np.searchsorted(block, np.arange(len(distinct) + 1))
    found = links(items, block, starts, items, np.ones(len(distinct)), 0.5)
    sources = np.repeat(np.arange(len(found.starts) - 1), np.diff(found.starts))
    return _matrix(sources, found.targets, found.strengths, (entities, entities))


def _half_life(history: History, corpus: SetCorpus, plain: SequenceBaseline, seed: int) -> float:
    """The best for sets that the neighbours are not counted on: the latest, or those of other subjects."""
    owners, examples = split_folds(corpus, _CHOOSING, history.kind != "sequences", np.random.default_rng(seed))[-1]
    neighbours = _neighbours(corpus.sequences, owners, history.entities)
    trial = replace(plain, catalogue=_popularity(corpus.sequences.before(owners), owners))
    return max(
        _HALF_LIVES, key=lambda life: _gain(replace(trial, points=ItemToItem(neighbours, life)), history, examples)
    )


def _gain(baseline: SequenceBaseline, history: History, examples: SetExamples) -> float:
    """The sum of the reciprocal ranks of the true items among the first 20."""
    found = baseline.include(history, examples.queries)
    first = np.take_along_axis(found.items, np.argsort(-found.chances, axis=1)[:, :20], 1)
    hit = examples.hold(np.arange(examples.size)[:, None], first)
    return float(np.sum(hit / np.arange(1, first.shape[1] + 1)))


def _popularity(sets: Sets, owners: Rows) -> ItemPrior:
    return item_prior(sets, owners.relation, np.ones(len(sets.first)))


def _matrix(rows: Ints, columns: Ints, values: Floats | float, shape: tuple[int, int]) -> csr_array:
    """Values at the same place add up."""
    return csr_array((np.full(len(rows), values, np.float64), (rows, columns)), shape)
