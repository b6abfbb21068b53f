"""`next_set` by recency, frequency, popularity, or transitions from the last set.

Each rule puts some items first. Popularity breaks their ties and orders all others.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints, paired, parted, ranks_within, spans
from foretell.base.threads import chunks
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.ranking import PADDING
from foretell.graph.sets import Sequences, participants, sequences
from foretell.graph.sorting import distinct
from foretell.learning.calibration import fit_logistic
from foretell.learning.odds import sigmoid
from foretell.models.baselines.settings import Frequency, Popularity, Recency, Transitions
from foretell.tasks.fitting import FitJob
from foretell.tasks.next_set.asking import CHUNK
from foretell.tasks.next_set.examples import SetCorpus, SetExamples, split_folds
from foretell.tasks.next_set.links import ItemLinks, transitions
from foretell.tasks.next_set.popularity import item_prior, latest_items, popularity, population_queries
from foretell.tasks.next_set.protocol import Inclusion, ItemPrior

Rule = Literal["recency", "frequency", "popularity", "transitions"]
_RULES: dict[type, Rule] = {
    Recency: "recency",
    Frequency: "frequency",
    Popularity: "popularity",
    Transitions: "transitions",
}

_SETS, _EVENTS = 1024, 16_384  # how far back a query looks
_POPULAR = 200  # items of the catalogue that every query scores
_QUERIES = 2000  # drawn for the calibration
_UNCALIBRATED = (0.0, 1.0, 0.0)


@dataclass(frozen=True)
class BaselineSets:
    rule: Rule
    catalogue: ItemPrior
    follows: ItemLinks | None
    related: bool
    curve: tuple[float, ...] = _UNCALIBRATED
    """The log-odds of an item: a constant, a factor for its score's, and a bonus if the rule put it first."""

    @classmethod
    def fit(cls, settings: Recency | Frequency | Popularity | Transitions, job: FitJob) -> Self:
        history, rule = job.history, _RULES[type(settings)]
        corpus = SetCorpus.of(history, job.seed)
        owners, examples = split_folds(corpus, _QUERIES, history.kind != "sequences", np.random.default_rng(job.seed))[
            -1
        ]
        curve = cls._count(rule, corpus.sequences, owners)._calibrate(history, corpus.sequences, examples)
        return replace(cls._count(rule, corpus.sequences, corpus.owners), curve=curve)

    @classmethod
    def _count(cls, rule: Rule, known: Sequences, owners: Rows) -> Self:
        sets, follows = known.before(owners), None
        if rule == "transitions":
            whole = known.before(owners.take(owners.relation == OPEN))
            follows = transitions(whole, np.ones(len(whole.first)), min_support=1)
        return cls(rule, item_prior(sets, owners.relation, np.ones(len(sets.first))), follows, known.by_relation)

    def include(self, history: History, queries: Rows) -> Inclusion:
        items, terms, real = self._terms(history, sequences(history), queries)
        chances = sigmoid(np.sum(terms * self.curve, axis=2)) * real
        # The catalogue's other items go on from the last that was scored.
        segments = self.catalogue.segments(queries.relation)
        weights = self.catalogue.weight(segments, items) * real
        edge = self.catalogue.top(segments, _POPULAR)[1]
        scale = 0.99 * chances.min(axis=1, initial=1, where=real) / edge.min(axis=1, initial=1, where=edge > 0)
        size = chances.sum(axis=1) + scale * np.maximum(self.catalogue.totals[segments] - weights.sum(axis=1), 0)
        return Inclusion(np.where(real, items, np.int32(PADDING)), chances, scale, size)

    def _calibrate(self, history: History, known: Sequences, examples: SetExamples) -> tuple[float, ...]:
        cases = []
        for some in map(examples.take, chunks(examples.size, CHUNK)):
            items, terms, real = self._terms(history, known, some.queries)
            cases.append((terms[real], some.hold(np.arange(some.size)[:, None], items)[real]))
        terms, held = (np.concatenate(part) for part in zip(*cases, strict=True))
        return fit_logistic(terms, held, 1, _UNCALIBRATED, (None, 0.05, 0))

    def _terms(self, history: History, known: Sequences, queries: Rows) -> tuple[Ints, Floats, Bools]:
        """Items [Q, P], the three terms that `curve` weighs, and which of the items are real."""
        segments, everyone = (
            self.catalogue.segments(queries.relation),
            population_queries(history, queries, self.related),
        )
        popular = self.catalogue.top(segments, _POPULAR)[0]
        if everyone is not None:
            popular = np.hstack([popular, latest_items(history.index, everyone)])
        query, item, points, length = self._points(known, queries)
        query = np.append(query, np.nonzero(popular >= 0)[0])
        keys, which = np.unique(paired(query, np.append(item, popular[popular >= 0])), return_inverse=True)
        query, item = parted(keys)
        place = ranks_within(query) - 1
        items = np.full((queries.size, place.max(initial=0) + 1), PADDING, np.int32)
        items[query, place] = item
        own = np.zeros(items.shape)
        own[query, place] = np.bincount(which[: len(points)], points, len(keys))

        if everyone is None:
            share, real = self.catalogue.weight(segments, items), items >= 0
        else:
            share = popularity(history.index, everyone, items)[..., -1]
            real = participants(history).items.knows(items, queries.time[:, None])
        share = np.clip(share.astype(np.float64), 1e-9, 0.9)
        if self.rule == "recency":
            score = np.where(own > 0, 1 / (1 + own - share), share / (length[:, None] + 2))
        elif self.rule == "transitions":
            score = np.where(own > 0, own + share * 1e-3, share * 1e-3).clip(max=0.99)
        else:
            score = (own + share) / (length[:, None] + 1)
        return items, np.stack([np.ones_like(score), np.log(score / (1 - score)), own > 0], axis=2), real

    def _points(self, known: Sequences, queries: Rows) -> tuple[Ints, Ints, Floats, Ints]:
        """The points that the rule gives, each to a query and an item; and how many sets each query has."""
        if self.rule == "popularity":
            return np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), np.zeros(queries.size, np.int64)
        sets = known.before(queries, _SETS if self.follows is None else 1, _EVENTS)
        holder = sets.holder
        query = sets.query[holder]
        if self.follows is not None:
            starts = self.follows.starts
            first, end = (starts[np.minimum(sets.items + step, len(starts) - 1)] for step in (0, 1))
            at, source = spans(first, end - first), np.repeat(np.arange(len(first)), end - first)
            points = self.follows.strengths[at] / sets.sizes[holder[source]]
            return query[source], self.follows.targets[at], points, sets.lengths
        if self.rule == "frequency":
            return query, sets.items, np.ones(len(query)), sets.lengths
        latest = distinct(paired(query, sets.items))[1]
        return query[latest], sets.items[latest], sets.age[holder[latest]] + 1.0, sets.lengths
