"""A batch of queries, what they may see, and their candidates.

A query's first two rows are no items. They stand for the known items that are not candidates, and for items
that nobody has had yet. The head gives the logarithm of how many of each the next set will hold.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, among, paired
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.graph.ranking import PADDING
from foretell.graph.sets import Sequences, Sets, latest_senders, participants
from foretell.models.evidence.sets import candidates as c
from foretell.models.evidence.sets.sizes import PastSizes
from foretell.models.evidence.sets.tables import SetStatistics
from foretell.tasks.next_set.popularity import latest_items, population_queries

OTHERS, UNSEEN, SPECIAL = 0, 1, 2
LEAD = SPECIAL + 6
"""Rows that the head lets every other row look at."""
KINDS = 3
"""Of queries: with no item given, with one, and with several."""

_SETS, _EVENTS = 256, 2048  # how far back a query looks
_SENDERS = 24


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


@dataclass(frozen=True)
class SetContext:
    history: History
    sequences: Sequences
    tables: SetStatistics
    queries: Rows
    """With the times at which their evidence stands."""
    moments: Floats
    """The times as they were asked, for the calendar."""
    given: Ints
    """[Q, G] the distinct items that each set is known to hold, padded."""
    own: Sets
    """Each query's latest sets of the asked relation."""
    overall: Sets
    """And of any relation."""
    population: Rows | None
    """The queries for counting all subjects' events. None without a shared clock."""

    @classmethod
    def of(
        cls, history: History, sequences: Sequences, tables: SetStatistics, asked: Rows, given: Ints | None = None
    ) -> "SetContext":
        queries = asked._replace(time=history.as_of(asked.time))
        own = overall = sequences.before(queries, _SETS, _EVENTS)
        if sequences.by_relation and np.any(queries.relation >= 0):
            overall = sequences.before(queries._replace(relation=np.full_like(queries.relation, OPEN)), _SETS, _EVENTS)
        given = np.empty((queries.size, 0), np.int32) if given is None else np.ascontiguousarray(given, np.int32)
        population = population_queries(history, queries, tables.profile.related)
        return cls(history, sequences, tables, queries, asked.time, given, own, overall, population)

    @cached_property
    def segments(self) -> Ints:
        return self.tables.catalogue.segments(self.queries.relation)

    @cached_property
    def last(self) -> Floats:
        """[Q] when the subject's last set ended. Without one, the query's own time."""
        return self.back(self.own.last, 0, self.queries.time)

    @cached_property
    def now(self) -> Floats:
        """[Q] each query's time, but at most a long wait after its last set."""
        return np.minimum(self.queries.time, self.last + self.tables.profile.long_wait)

    @cached_property
    def senders(self) -> tuple[Ints, Floats]:
        """[Q, S] whom the subject has last received events from, latest first and padded, and when."""
        return latest_senders(self.history.index, self.queries, _SENDERS)

    @property
    def kinds(self) -> Ints:
        """[Q] each query's place among the KINDS."""
        return np.minimum(np.count_nonzero(self.given >= 0, axis=1), KINDS - 1)

    @property
    def past_sizes(self) -> PastSizes:
        return PastSizes.of(self.own, self.tables.sizes[self.segments])

    def back(self, values: Array, age: int, missing: Floats | int) -> Array:
        """[Q] from a value for each own set, that of the one with this age."""
        at = np.minimum(self.own.bounds[:-1] + age, len(values))
        return np.where(self.own.lengths > age, np.append(values, 0)[at], missing)

    def step(self, age: int) -> Ints:
        """[Q] the one item of the own set with this age; −1 if it has several, or there is none."""
        return self.back(np.where(self.own.sizes == 1, self.own.items[self.own.starts[:-1]], -1), age, -1)

    def candidates(self, others: int) -> ItemBatch:
        """Each subject's own items, and `others` more. Given items are left out."""
        profile, entities = self.tables.profile, self.history.entities
        scratch = np.zeros(entities, np.int32), np.zeros(entities, np.float32)
        links, seeds = self.tables.links, self._seeds(others)
        bounds, items, sums = c.gather(
            self.own, self.overall, self.given, links, seeds, others, profile.habit, *scratch
        )
        place = np.arange(max(np.diff(bounds).max(), LEAD - SPECIAL))
        rows = np.where(place < np.diff(bounds)[:, None], bounds[:-1, None] + place, -1)
        items = np.append(items, np.int32(PADDING))
        listed, each = items[rows], np.arange(len(rows))[:, None]
        if self.population is not None:
            rows[~self.knows(listed)] = -1
        rows[among(paired(each, listed), np.sort(paired(each, self.absent), None))] = -1
        order = np.argsort(np.where(rows >= 0, -sums[rows, c.BLEND], 1), axis=1, kind="stable")
        rows = np.hstack([np.full((len(rows), SPECIAL), -1), np.take_along_axis(rows, order, 1)])
        return ItemBatch(items[rows], rows, sums)

    @cached_property
    def absent(self) -> Ints:
        """[Q, G + 1] the items that are no answers, padded: the given ones, and the subject if none meets itself."""
        subjects, sets = self.queries.subject, self.overall
        holders = sets.query[sets.holder]
        met = np.bincount(holders, sets.items == subjects[holders], len(subjects)) > 0
        barred = self.knows(subjects[:, None])[:, 0] & ~met & (not self.tables.profile.loops)
        return np.column_stack([self.given, np.where(barred, subjects, np.int32(PADDING))])

    def knows(self, items: Ints, query: Ints | None = None) -> Bools:
        """Whether items [Q, P], or one for each `query`, had been in anyone's set."""
        if self.population is None:
            return (items >= 0) & (self.tables.places(np.maximum(items, 0)) < len(self.tables.items))
        times = self.queries.time[:, None] if query is None else self.queries.time[query]
        return participants(self.history).items.knows(items, times)

    def unlisted(self, batch: ItemBatch) -> Floats:
        """[Q] the prior weight of all items that may be answers and are not candidates."""
        catalogue, segments = self.tables.catalogue, self.segments
        listed = catalogue.weight(segments, np.hstack([batch.items, self.absent])).sum(axis=1, dtype=np.float64)
        newer = np.maximum(participants(self.history).items.count(self.queries.time) - len(self.tables.items), 0)
        return (
            np.maximum(catalogue.totals[segments] - listed, 0)
            + (1 + newer * (segments == 0)) * catalogue.spare[segments]
        )

    def _seeds(self, others: int) -> c.Seeds:
        """What was popular at the fit, what is now, and who has lately turned to the subject."""
        catalogue = self.tables.catalogue
        lists = [catalogue.top(self.segments, 2 * others)]
        if self.population is not None:
            latest = latest_items(self.history.index, self.population)
            lists.append((latest, np.minimum(catalogue.totals[self.segments, None] / latest.shape[1] / 4, 0.005)))
        if self.tables.profile.replies:
            lists.append((self.senders[0], 0.2 * 0.8 ** np.arange(_SENDERS)))
        weights = [np.broadcast_to(weight, items.shape) for items, weight in lists]
        return c.Seeds(np.hstack([items for items, _ in lists]), np.hstack(weights, dtype=np.float32))
