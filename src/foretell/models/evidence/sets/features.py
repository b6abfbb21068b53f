"""The features of each candidate item.

A query's first two rows are no items. They stand for the known items that are not candidates, and for items
that nobody has had yet. The head gives the logarithm of how many of each the next set will hold.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, paired, parted
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import SCALES
from foretell.graph.history import History
from foretell.graph.ranking import PADDING
from foretell.graph.sets import Sequences, Sets, participants
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.models.evidence.sets import candidates as c
from foretell.models.evidence.sets.tables import TRAITS, SetStatistics
from foretell.tasks.next_set.popularity import latest_items, popularity, population_queries

OTHERS, UNSEEN, SPECIAL = 0, 1, 2
LEAD = SPECIAL + 6
"""Rows that the head lets every other row look at."""
PATTERNS = SPECIAL + 2**c.PATTERN_SETS

_SETS, _EVENTS = 256, 2048  # how far back a query looks
_PER_TABLE = ("from_last", "from_all", "strongest_last", "strongest")

_CLOCK_HABITS = Feature("time_since", "habit"), Feature("usual_gap", "habit")
_CLOCK_POPULARITY = (Feature("current_popularity", "popularity", (RAW,) * (SCALES + 1)),)
_CLOCK_SUBJECT = Feature("time_since_last_set", "subject"), Feature("time_since_recent_sets", "subject")
_RELATION_HABITS = Feature("any_relation_fast", "habit"), Feature("any_relation_slow", "habit")
_RELATION_SUBJECT = (
    Feature("relation_given", "subject"),
    Feature("sets_of_any_relation", "subject"),
    Feature("later_set_of_another_relation", "subject"),
)

FEATURES = FeatureSchema(
    Feature("decayed_share", "habit", (RAW,) * len(c.DECAYS)),
    *(Feature(name, "habit") for name in ("count", "had_it", "small_sets", "repeats")),
    *(Feature(name, "habit") for name in ("latest", "previous", "first", "share_since_first")),
    *_CLOCK_HABITS,
    *_RELATION_HABITS,
    Feature("prior", "habit"),
    *(Feature(f"{table}_{name}", "link") for table in c.LINK_TABLES for name in _PER_TABLE),
    Feature("relation_popularity", "popularity"),
    *(Feature(f"item_{name}", "popularity") for name in TRAITS),
    *_CLOCK_POPULARITY,
    *(Feature(name, "subject") for name in ("sets", "distinct_items", "variety")),
    *(Feature(f"{which}_{name}", "subject") for name in ("size", "share", "lateness") for which in ("last", "recent")),
    *_CLOCK_SUBJECT,
    *_RELATION_SUBJECT,
)
"""Every feature, already on the scale that the head reads. A head has those of `features_for`."""


@cache
def features_for(shared_clock: bool, several_relations: bool) -> FeatureSchema:
    """The features that such data has."""
    absent: tuple[Feature, ...] = () if shared_clock else (*_CLOCK_HABITS, *_CLOCK_POPULARITY, *_CLOCK_SUBJECT)
    absent += () if several_relations else (*_RELATION_HABITS, *_RELATION_SUBJECT)
    return FeatureSchema(*(feature for feature in FEATURES.features if feature not in absent))


class ItemBatch(NamedTuple):
    """The candidates of Q queries, [Q, C]: the special rows, then items by falling blend, then padding."""

    items: Ints
    rows: Ints
    """Positions in `sums`, whose last row is empty."""
    sums: Floats

    def pick(self, columns: Ints) -> "ItemBatch":
        return ItemBatch(
            np.take_along_axis(self.items, columns, 1), np.take_along_axis(self.rows, columns, 1), self.sums
        )


class ItemEvidence(NamedTuple):
    """What the head reads about C candidates of Q queries."""

    features: Floats
    """[Q, C, F]."""
    pattern: Ints
    """[Q, C] a token, from 1 to PATTERNS: which of the last few sets held the item."""
    prior: Floats
    """[Q, C] the logit without a head, from plain smoothed counts."""


@dataclass(frozen=True)
class SetContext:
    """A batch of queries, with the sets and statistics that they may see."""

    history: History
    tables: SetStatistics
    queries: Rows
    own: Sets
    """Each query's latest sets of the asked relation."""
    overall: Sets
    """And of any relation."""
    population: Rows | None
    """The queries for counting all subjects' events. None without a shared clock."""

    @classmethod
    def of(
        cls, history: History, sequences: Sequences, tables: SetStatistics, queries: Rows, related: bool
    ) -> "SetContext":
        """`related` says whether the fit saw several relations."""
        own = overall = sequences.before(queries, _SETS, _EVENTS)
        if sequences.by_relation and np.any(queries.relation >= 0):
            overall = sequences.before(queries._replace(relation=np.full_like(queries.relation, OPEN)), _SETS, _EVENTS)
        return cls(history, tables, queries, own, overall, population_queries(history, queries, related))

    @property
    def segments(self) -> Ints:
        return self.tables.catalogue.segments(self.queries.relation)

    @property
    def several_relations(self) -> bool:
        return len(self.tables.catalogue.spare) > 1

    def candidates(self, others: int) -> ItemBatch:
        """Each subject's own items, and `others` more."""
        seeds, weights = self.tables.catalogue.top(self.segments, 2 * others)
        if self.population is not None:
            latest = latest_items(self.history.index, self.population)
            each = self.tables.catalogue.totals[self.segments, None] / latest.shape[1]
            seeds = np.hstack([seeds, latest])
            weights = np.hstack([weights, np.broadcast_to(np.minimum(each / 4, 0.005), latest.shape)], dtype=np.float32)
        scratch = np.zeros(self.history.entities, np.int32)
        bounds, items, sums = c.gather(self.own, self.overall, self.tables.links, seeds, weights, others, scratch)
        place = np.arange(max(np.diff(bounds).max(), LEAD - SPECIAL))
        rows = np.where(place < np.diff(bounds)[:, None], bounds[:-1, None] + place, -1)
        items, sums = np.append(items, np.int32(PADDING)), np.vstack([sums, np.zeros((1, len(c.SUMS)), np.float32)])
        if self.population is not None:
            rows[~self.knows(items[rows])] = -1
        order = np.argsort(np.where(rows >= 0, -sums[rows, c.BLEND], 1), axis=1, kind="stable")
        rows = np.hstack([np.full((len(rows), SPECIAL), -1), np.take_along_axis(rows, order, 1)])
        return ItemBatch(items[rows], rows, sums)

    def knows(self, items: Ints, query: Ints | None = None) -> Bools:
        """Whether items [Q, P], or one for each `query`, had been in anyone's set."""
        if self.population is None:
            return self.tables.places(items) < len(self.tables.items)
        times = self.queries.time[:, None] if query is None else self.queries.time[query]
        return participants(self.history).items.knows(items, times)

    def unlisted(self, batch: ItemBatch) -> Floats:
        """[Q] the prior weight of all items that are not candidates."""
        catalogue, segments = self.tables.catalogue, self.segments
        listed = catalogue.weight(segments, batch.items).sum(axis=1, dtype=np.float64)
        newer = np.maximum(participants(self.history).items.count(self.queries.time) - len(self.tables.items), 0)
        return (
            np.maximum(catalogue.totals[segments] - listed, 0)
            + (1 + newer * (segments == 0)) * catalogue.spare[segments]
        )

    def evidence(self, batch: ItemBatch, unlisted: Floats) -> ItemEvidence:
        sums = np.ascontiguousarray(np.moveaxis(batch.sums[batch.rows], 2, 0))
        length = self.own.lengths[:, None]
        # What each decayed count would be for an item that was in every set.
        full = [(length if decay == 1 else (1 - decay**length) / (1 - decay)).astype(np.float32) for decay in c.DECAYS]
        share = self.tables.catalogue.weight(self.segments, batch.items)
        share[:, OTHERS] = unlisted
        chance = (sums[c.RECENT] + np.minimum(share, 0.9) + 1e-4) / (full[1] + 1)
        prior = np.log(chance / (1 - chance))
        prior[:, OTHERS] = np.log(unlisted / (full[1][:, 0] + 1) + 1e-3)
        prior[:, UNSEEN] = -3
        features = {
            **self._habits(sums, full),
            "prior": prior,
            **_links(sums),
            "relation_popularity": np.log(share + 1e-5),
            **self._popularity(batch.items),
            **{name: values[:, None] for name, values in self._subject().items()},
        }
        pattern = sums[c.PATTERN].astype(np.uint16) + 1 + SPECIAL
        pattern[:, :SPECIAL] = 1 + np.arange(SPECIAL)
        schema = features_for(self.population is not None, self.several_relations)
        return ItemEvidence(schema.matrix(features, prior.shape), pattern, prior)

    def _now(self) -> Floats:
        """[Q] each query's time, but at most the longest usual wait after its last set."""
        last = np.append(self.own.last, 0)[self.own.bounds[:-1]]
        return np.minimum(self.queries.time, last + self.tables.longest_wait)

    def _habits(self, sums: Floats, full: list[Floats]) -> dict[str, Floats]:
        count, latest, first = sums[c.COUNT], sums[c.LATEST], sums[c.FIRST]
        shares = np.sqrt(sums[c.DECAYED :][: len(full)] / (np.stack(full) + 0.5))
        found = {
            "decayed_share": shares.transpose(1, 2, 0),
            "count": np.log1p(count),
            "had_it": count > 0,
            "small_sets": np.sqrt(sums[c.SMALL_SETS]),
            "repeats": np.log1p(sums[c.REPEATS]),
            "latest": np.log1p(latest),
            "previous": np.log1p(sums[c.PREVIOUS]),
            "first": np.log1p(first),
            "share_since_first": count / (first + 1),
        }
        if self.population is not None:
            base, times = self.own.bounds[:-1, None] - 1, np.append(self.own.last, 0)
            waited, known = (
                np.where(age > 0, self._now()[:, None] - times[base + age.astype(np.int64)], 0)
                for age in (latest, first)
            )
            usual = (known - waited) / np.maximum(count - 1, 1)
            found |= {"time_since": np.log1p(waited), "usual_gap": np.log1p(usual)}
        if self.several_relations:
            found |= {"any_relation_fast": np.sqrt(sums[c.ANY_FAST]), "any_relation_slow": np.log1p(sums[c.ANY_SLOW])}
        return found

    def _popularity(self, items: Ints) -> dict[str, Floats]:
        traits = self.tables.traits[self.tables.places(items)]
        found = {f"item_{name}": traits[..., column] for column, name in enumerate(TRAITS)}
        if self.population is not None:
            found["current_popularity"] = np.log(
                popularity(self.history.index, self.population, items) + np.float32(1e-5)
            )
        return found

    def _subject(self) -> dict[str, Floats]:
        """[Q] each. "last" is a mean over the last set, and "recent" over all sets with decaying weights."""
        own, size = self.own, self.queries.size
        query, sizes, holder = own.query, own.sizes, own.holder
        weights = {"last": own.age == 0, "recent": c.DECAYS[1] ** own.age}

        def mean(values: Array, weights: Floats) -> Floats:
            return np.bincount(query, values * weights, size) / (np.bincount(query, weights, size) + 1e-9)

        traits = self.tables.traits[self.tables.places(own.items)]
        keys = np.sort(paired(query[holder], own.items))
        distinct = np.bincount(parted(keys[np.diff(keys, prepend=-1) != 0])[0], minlength=size)
        found = {
            "sets": np.log1p(own.lengths),
            "distinct_items": np.log1p(distinct),
            "variety": (distinct + 1) / (np.bincount(query, sizes, size) + 1),
            **{f"{name}_size": np.log1p(mean(sizes, weight)) for name, weight in weights.items()},
        }
        for trait in ("share", "lateness"):
            by_set = np.bincount(holder, traits[:, TRAITS.index(trait)], len(sizes)) / sizes
            found |= {f"{name}_{trait}": mean(by_set, weight) for name, weight in weights.items()}
        if self.population is not None:
            since = self._now()[query] - own.last
            found["time_since_last_set"] = np.log1p(mean(since, weights["last"]))
            found["time_since_recent_sets"] = np.log1p(mean(since, weights["recent"]))
        if self.several_relations:
            found["relation_given"] = self.queries.relation >= 0
            found["sets_of_any_relation"] = np.log1p(self.overall.lengths)
            latest = [np.append(sets.last, 0)[sets.bounds[:-1]] * (sets.lengths > 0) for sets in (self.overall, own)]
            found["later_set_of_another_relation"] = latest[0] > latest[1]
        return found


def _links(sums: Floats) -> dict[str, Floats]:
    found = {}
    for place, table in enumerate(c.LINK_TABLES):
        found[f"{table}_from_last"] = np.log1p(sums[c.FROM_LAST + place] * 1000)
        found[f"{table}_from_all"] = np.log1p(sums[c.FROM_ALL + place] * 1000)
        found[f"{table}_strongest_last"] = np.sqrt(sums[c.STRONGEST_LAST + place])
        found[f"{table}_strongest"] = np.log1p(sums[c.STRONGEST + place] * 100)
    return found
