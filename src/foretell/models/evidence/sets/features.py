"""The evidence for each candidate, by name, and the head's inputs that are made of it.

A query's first two rows are no items. They stand for the known items that are not candidates, and for items
that nobody has had yet. The head gives the logarithm of how many of each the next set will hold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import SCALES
from foretell.graph.history import History
from foretell.graph.ranking import PADDING
from foretell.graph.sets import Sequences, Sets, participants
from foretell.models.evidence.sets import candidates as c
from foretell.models.evidence.sets.tables import TRAITS, SetStatistics
from foretell.tasks.next_set.popularity import crowd, latest_items, popularity

OTHERS, UNSEEN, SPECIAL = 0, 1, 2
LEAD = SPECIAL + 6
"""Rows that the head lets every other row look at."""
PATTERNS = SPECIAL + 2**c.PATTERN_SETS

_SETS, _EVENTS = 256, 2048  # how far back a query looks


class ItemBatch(NamedTuple):
    """The rows of Q queries, [Q, C], strongest first by the blend."""

    items: Ints
    rows: Ints
    """Positions in `sums`, whose last row is empty."""
    sums: Floats

    def pick(self, columns: Ints) -> "ItemBatch":
        return ItemBatch(
            np.take_along_axis(self.items, columns, 1), np.take_along_axis(self.rows, columns, 1), self.sums
        )


class ItemEvidence(NamedTuple):
    """Each field is [Q, C], or [Q, 1] for the whole query."""

    features: dict[str, Floats]
    pattern: Ints
    """A token, from 1 to PATTERNS: which of the last few sets held the item."""
    prior: Floats
    """The output without a head, from plain smoothed counts."""

    def stacked(self) -> Floats:
        stack = np.empty((len(self.features), *self.prior.shape), np.float32)
        for layer, values in zip(stack, self.features.values(), strict=True):
            layer[:] = values
        return np.ascontiguousarray(stack.transpose(1, 2, 0))


@dataclass(frozen=True)
class SetContext:
    """Some queries with all that they may see."""

    history: History
    tables: SetStatistics
    queries: Rows
    own: Sets
    """Each query's latest sets of the asked relation."""
    whole: Sets
    """And of any relation."""
    crowd: Rows | None

    @classmethod
    def of(
        cls, history: History, sequences: Sequences, tables: SetStatistics, queries: Rows, related: bool
    ) -> "SetContext":
        """`related` says whether the fit saw several relations."""
        own = whole = sequences.before(queries, _SETS, _EVENTS)
        if sequences.by_relation and np.any(queries.relation >= 0):
            whole = sequences.before(queries._replace(relation=np.full_like(queries.relation, OPEN)), _SETS, _EVENTS)
        return cls(history, tables, queries, own, whole, crowd(history, queries, related))

    @property
    def shelves(self) -> Ints:
        return self.tables.catalogue.shelves(self.queries.relation)

    def slate(self, others: int) -> ItemBatch:
        seeds, weights = self.tables.catalogue.top(self.shelves, 2 * others)
        if self.crowd is not None:
            latest = latest_items(self.history.index, self.crowd)
            each = self.tables.catalogue.totals[self.shelves, None] / latest.shape[1]
            seeds = np.hstack([seeds, latest])
            weights = np.hstack([weights, np.broadcast_to(np.minimum(each / 4, 0.005), latest.shape)], dtype=np.float32)
        scratch = np.zeros(self.history.entities, np.int32)
        bounds, items, sums = c.gather(self.own, self.whole, self.tables.links, seeds, weights, others, scratch)
        place = np.arange(max(np.diff(bounds).max(), LEAD - SPECIAL))
        rows = np.where(place < np.diff(bounds)[:, None], bounds[:-1, None] + place, -1)
        items, sums = np.append(items, np.int32(PADDING)), np.vstack([sums, np.zeros((1, c.SUMS), np.float32)])
        if self.crowd is not None:
            rows[~self.knows(items[rows])] = -1
        order = np.argsort(np.where(rows >= 0, -sums[rows, c.BLEND], 1), axis=1, kind="stable")
        rows = np.hstack([np.full((len(rows), SPECIAL), -1), np.take_along_axis(rows, order, 1)])
        return ItemBatch(items[rows], rows, sums)

    def knows(self, items: Ints, query: Ints | None = None) -> Bools:
        """Whether items [Q, P], or one for each `query`, had been in anyone's set."""
        if self.crowd is None:
            return self.tables.places(items) < len(self.tables.items)
        times = self.queries.time[:, None] if query is None else self.queries.time[query]
        return participants(self.history).items.knows(items, times)

    def unlisted(self, slate: ItemBatch) -> Floats:
        """[Q] the catalogue's weight outside the slate."""
        catalogue, shelves = self.tables.catalogue, self.shelves
        listed = catalogue.weight(shelves, slate.items).sum(axis=1, dtype=np.float64)
        newer = np.maximum(participants(self.history).items.count(self.queries.time) - len(self.tables.items), 0)
        return (
            np.maximum(catalogue.totals[shelves] - listed, 0) + (1 + newer * (shelves == 0)) * catalogue.spare[shelves]
        )

    def evidence(self, slate: ItemBatch, unlisted: Floats) -> ItemEvidence:
        sums = np.ascontiguousarray(np.moveaxis(slate.sums[slate.rows], 2, 0))
        length = self.own.lengths[:, None]
        # What each faded count would be for an item that was in every set.
        full = [(length if fade == 1 else (1 - fade**length) / (1 - fade)).astype(np.float32) for fade in c.FADES]
        share = self.tables.catalogue.weight(self.shelves, slate.items)
        share[:, OTHERS] = unlisted
        chance = (sums[c.FADED + 1] + np.minimum(share, 0.9) + 1e-4) / (full[1] + 1)
        prior = np.log(chance / (1 - chance))
        prior[:, OTHERS] = np.log(unlisted / (full[1][:, 0] + 1) + 1e-3)
        prior[:, UNSEEN] = -3
        features = {
            **self._habits(sums, full),
            "habit: prior": prior,
            **_links(sums),
            "popularity: under the relation": np.log(share + 1e-5),
            **self._popularity(slate.items),
            **{f"subject: {name}": values[:, None] for name, values in self._subject().items()},
        }
        pattern = sums[c.PATTERN].astype(np.uint16) + 1 + SPECIAL
        pattern[:, :SPECIAL] = 1 + np.arange(SPECIAL)
        return ItemEvidence(features, pattern, prior)

    def _now(self) -> Floats:
        last = np.append(self.own.last, 0)[self.own.bounds[:-1]]
        return np.minimum(self.queries.time, last + self.tables.longest_wait)

    def _habits(self, sums: Floats, full: list[Floats]) -> dict[str, Floats]:
        count, latest, first = sums[c.FADED + len(c.FADES) - 1], sums[c.LATEST], sums[c.FIRST]
        found = {f"share at {fade}": np.sqrt(sums[c.FADED + i] / (full[i] + 0.5)) for i, fade in enumerate(c.FADES)}
        found |= {
            "count": np.log1p(count),
            "had it": count > 0,
            "in small sets": np.sqrt(sums[c.SMALL]),
            "repeats within sets": np.log1p(sums[c.UNITS]),
            "last": np.log1p(latest),
            "last but one": np.log1p(sums[c.BEFORE]),
            "first": np.log1p(first),
            "share since the first": count / (first + 1),
        }
        if self.crowd is not None:
            base, times = self.own.bounds[:-1, None] - 1, np.append(self.own.last, 0)
            waited, known = (
                np.where(age > 0, self._now()[:, None] - times[base + age.astype(np.int64)], 0)
                for age in (latest, first)
            )
            usual = (known - waited) / np.maximum(count - 1, 1)
            found |= {"time since": np.log1p(waited), "usual gap": np.log1p(usual)}
        if len(self.tables.catalogue.spare) > 1:
            found |= {"any relation, fast": np.sqrt(sums[c.ANY_FAST]), "any relation": np.log1p(sums[c.ANY_SLOW])}
        return {f"habit: {name}": values for name, values in found.items()}

    def _popularity(self, items: Ints) -> dict[str, Floats]:
        traits = self.tables.traits[self.tables.places(items)]
        found = {f"popularity: {name}": traits[..., column] for column, name in enumerate(TRAITS)}
        if self.crowd is not None:
            now = np.log(popularity(self.history.index, self.crowd, items) + np.float32(1e-5))
            found |= {f"popularity: now, at scale {scale}": now[..., scale] for scale in range(SCALES + 1)}
        return found

    def _subject(self) -> dict[str, Floats]:
        own, size = self.own, self.queries.size
        query, sizes, holder = own.query, own.sizes, own.holder
        weights = {"last": own.age == 0, "recent": c.FADES[1] ** own.age}

        def mean(values: Array, weights: Floats) -> Floats:
            return np.bincount(query, values * weights, size) / (np.bincount(query, weights, size) + 1e-9)

        traits = self.tables.traits[self.tables.places(own.items)]
        keys = np.sort(query[holder] << 32 | own.items)
        distinct = np.bincount(keys[np.diff(keys, prepend=-1) != 0] >> 32, minlength=size)
        found = {
            "sets": np.log1p(own.lengths),
            "items": np.log1p(distinct),
            "variety": (distinct + 1) / (np.bincount(query, sizes, size) + 1),
            **{f"size of {name} sets": np.log1p(mean(sizes, weight)) for name, weight in weights.items()},
        }
        for trait in ("share", "lateness"):
            by_set = np.bincount(holder, traits[:, TRAITS.index(trait)], len(sizes)) / sizes
            found |= {f"{trait} of {name} items": mean(by_set, weight) for name, weight in weights.items()}
        if self.crowd is not None:
            since = self._now()[query] - own.last
            found["time since the last set"] = np.log1p(mean(since, weights["last"]))
            found["time since recent sets"] = np.log1p(mean(since, weights["recent"]))
        if len(self.tables.catalogue.spare) > 1:
            found["relation given"] = self.queries.relation >= 0
            found["sets of any relation"] = np.log1p(self.whole.lengths)
            latest = [np.append(sets.last, 0)[sets.bounds[:-1]] * (sets.lengths > 0) for sets in (self.whole, own)]
            found["later set of another relation"] = latest[0] > latest[1]
        return found


def _links(sums: Floats) -> dict[str, Floats]:
    found = {}
    for place, table in enumerate(("follows", "alike", "together")):
        found[f"{table}: last set"] = np.log1p(sums[c.FROM_LAST + place] * 1000)
        found[f"{table}: all sets"] = np.log1p(sums[c.FROM_ALL + place] * 1000)
        found[f"{table}: strongest of the last set"] = np.sqrt(sums[c.STRONGEST_LAST + place])
        found[f"{table}: strongest"] = np.log1p(sums[c.STRONGEST + place] * 100)
    return found
