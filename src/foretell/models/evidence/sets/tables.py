"""Statistics of the items, counted in the fit. No update changes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, paired, parted
from foretell.data.rows import OPEN, Rows
from foretell.graph.sets import Sequences, Sets
from foretell.models.evidence.sets.candidates import IMPLIES, NEAR, TOGETHER
from foretell.models.evidence.sets.order import Successors
from foretell.models.evidence.sets.profile import SetProfile, evenness
from foretell.models.evidence.sets.tastes import Tastes
from foretell.tasks.next_set.links import ItemLinks, links, nearby, transitions
from foretell.tasks.next_set.popularity import item_prior
from foretell.tasks.next_set.protocol import ItemPrior

TRAITS = (
    "share",  # of all sets that hold the item
    "recent_share",  # the same, weighted by recency
    "latest_share",  # weighted more steeply
    "small_set_share",  # weighted by recency, over the set's size
    "subject_share",  # of the subjects that have had it
    "adoption",  # how often it has lately been new to a subject
    "repeat_rate",  # in the sets after a subject first had it
    "carry_over",  # from one set to the next
    "lateness",  # the mean recency of its sets
    "set_size",  # the harmonic mean size of its sets
)
"""The columns of `SetStatistics.traits`: logarithms of these statistics, centred."""

_MEAN_COSINE = 0.04


@dataclass(frozen=True)
class SetStatistics:
    profile: SetProfile
    catalogue: ItemPrior
    """The share of recent sets that hold each item."""
    sizes: Floats
    """The mean size of a set, for each segment of the catalogue."""
    items: Ints
    """Sorted."""
    traits: Floats
    """[items + 1, TRAITS]. The last row is for any other item."""
    links: tuple[ItemLinks, ...]
    """From an item to those in the next set, of the same subjects, in the same set and in the sets around it; and the
    chance of those in the same set."""
    tastes: Tastes
    successors: Successors

    @classmethod
    def count(cls, sequences: Sequences, owners: Rows, profile: SetProfile) -> Self:
        """From the sets of `owners` before their times."""
        sets = sequences.before(owners)
        even, recency = _weights(sets, owners, profile)
        catalogue = item_prior(sets, owners.relation, even * recency)
        segments = owners.relation.astype(np.int64) + 1
        totals = (np.bincount(segments[sets.query], even * recency * each, 1) for each in (sets.sizes, 1))
        sizes = np.divide(*(total + 1e-12 for total in totals))
        small = profile.small_sets
        successors = Successors.of(sets, segments, even * np.sqrt(recency)) if small else Successors.empty()
        if sequences.by_relation:
            owners = owners.take(owners.relation == OPEN)
            sets = sequences.before(owners)
            even, recency = _weights(sets, owners, profile)
        items, place = np.unique(sets.items, return_inverse=True)

        # Each subject's distinct items. As the latest set comes first, so does an item's latest occurrence.
        holder = sets.holder
        keys = paired(sets.query[holder], sets.items)
        order = np.argsort(keys, kind="stable")
        latest = np.diff(keys[order], prepend=-1) != 0
        owner, owned = parted(keys[order[latest]])
        starts = np.searchsorted(owner, np.arange(len(sets.bounds)))
        alike = links(owned, owner, starts, owned, np.maximum(np.diff(starts), 1) ** -0.5, 0.5)

        weights = even * np.sqrt(recency / sets.sizes)
        tables = [transitions(sets, weights), _rescaled(alike), *[ItemLinks.empty()] * 3]
        if profile.largest > 1:
            tables[TOGETHER] = _rescaled(links(sets.items, holder, sets.starts, sets.items, weights, 0.5))
            tables[IMPLIES] = links(sets.items, holder, sets.starts, sets.items, even * recency**0.25, 1.0)
        if small:
            tables[NEAR] = _rescaled(nearby(sets, even / np.sqrt(sets.sizes)))
        traits = _traits(sets, even, recency, place, len(items) + 1, order, latest)
        tastes = Tastes.of(starts, owned) if profile.tastes else Tastes.empty()
        return cls(profile, catalogue, sizes, items, traits, tuple(tables), tastes, successors)

    def places(self, items: Ints) -> Ints:
        """Each item's row in `traits`."""
        return self._places[np.minimum(items, len(self._places) - 1)]

    @cached_property
    def _places(self) -> Ints:
        places = np.full(self.items.max(initial=0) + 2, len(self.items), np.int32)
        places[self.items] = np.arange(len(self.items))
        return places


def _rescaled(table: ItemLinks) -> ItemLinks:
    """Cosines rise as data accumulates, so they are scaled to a fixed mean."""
    total = max(float(table.strengths.sum(dtype=np.float64)), 1e-9)
    return table._replace(strengths=table.strengths * np.float32(_MEAN_COSINE * len(table.strengths) / total))


def _weights(sets: Sets, owners: Rows, profile: SetProfile) -> tuple[Floats, Floats]:
    """Two weights for each set, at most 1. The first keeps any one subject from outweighing the rest.

    The second is for recency: by the share of all sets that came later, or by the subject's own.
    """
    subjects = owners.subject[sets.query]
    even = evenness(np.bincount(subjects[owners.relation[sets.query] == OPEN]))[subjects]
    if not profile.shared_clock:
        return even, 0.5 ** np.minimum(sets.age, 12 * profile.by_age)
    later = len(sets.last) - np.searchsorted(np.sort(sets.last), sets.last, "right")
    return even, np.exp(-5 * later / max(len(later), 1))


def _traits(sets: Sets, even: Floats, recency: Floats, place: Ints, size: int, order: Ints, latest: Bools) -> Floats:
    """[size, TRAITS]. `order` sorts the sets' items by subject and item, and `latest` marks each run's start."""
    holder = sets.holder
    age = sets.age[holder]

    def total(weights: Array | None, which: Ints | slice = slice(None)) -> Array:
        return np.bincount(place[which], weights, size)

    def share(weights: Floats) -> Floats:
        return np.log(total((even * weights)[holder]) / max(even @ weights, 1e-9) + 1e-5)

    def rate(hits: Floats, chances: Floats, shrink: float) -> Floats:
        return np.log((hits + shrink * (hits.sum() + 0.5) / (chances.sum() + 1)) / (chances + shrink))

    earliest = order[np.roll(latest, -1)]
    later, earlier = order[:-1][~latest[1:]], order[1:][~latest[1:]]
    count = total(None)
    columns = {
        "share": share(np.ones(len(recency))),
        "recent_share": share(recency),
        "latest_share": share(recency**4),
        "small_set_share": share(recency**2 / sets.sizes),
        "subject_share": np.log(total(None, earliest) / max(int(np.count_nonzero(sets.lengths)), 1) + 1e-5),
        "adoption": np.log(
            total(recency[holder[earliest]] ** 2, earliest) / max(float(recency @ recency), 1e-9) + 1e-5
        ),
        "repeat_rate": rate(total(None, later), total(age[earliest], earliest), 30),
        "carry_over": rate(total(age[earlier] - age[later] == 1, later), total(age > 0), 15),
        "lateness": rate(total(recency[holder]), count, 5),
        "set_size": -rate(total(1 / sets.sizes[holder]), count, 5),
    }
    # Centred, because levels drift with the amount of data, and the head trains on tables from a part of it.
    traits = np.stack([columns[name] for name in TRAITS], axis=1)
    return (traits - total(even[holder]) @ traits / max(even @ sets.sizes, 1)).astype(np.float32)
