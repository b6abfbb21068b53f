"""Keeping the chances of `expect` in line with those of `when`, which has more evidence on a single triple."""

from dataclasses import dataclass

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.threads import chunks
from foretell.data.events import NAMES
from foretell.data.rows import OPEN, Rows
from foretell.forecaster.store import EventStore
from foretell.tasks.expect.level import Windows
from foretell.tasks.expect.past import Past
from foretell.tasks.expect.selection import Means, Selection
from foretell.tasks.when.hazard import HazardModel

_WATCHED = 1000  # triples, over all windows, whose chances are a floor for the rows that hold them
_CHUNK = 8192
_SURPLUS = 4  # how far the count for each occurrence may rise where `when` lowers the chance


@dataclass(frozen=True)
class WhenChances:
    store: EventStore
    part: HazardModel
    past: Past
    windows: Windows

    def applied(self, rows: Selection, own: Means, separately: bool) -> Means:
        """A single triple gets `when`'s chance, also with the object open. A narrower row gets no more, and a wider
        one no less than its most active triples.

        Args:
            separately: Whether each row watches its own triples, so that it does not depend on the others.
        """
        chance, store = own.chance.copy(), self.store
        names = set(rows.dimensions)
        sides = [side for side in NAMES if store.has(side)]
        single = set(sides) - {"object"} <= set(rows.fixed)
        if single and not rows.listed and names <= set(sides):
            chance = self._chances(self._triples(rows))
        else:
            if names <= set(sides):
                watched, row = self._watched(rows, separately)
                np.maximum.at(chance, row, self._chances(watched))
            if single:
                chance = np.minimum(chance, self._chances(self._triples(rows)))
        sets = np.clip(own.sets, chance, _SURPLUS * np.maximum(own.sets / (own.chance + 1e-300), 1) * chance)
        factor = sets / (own.sets + 1e-300)
        gain, loss = (None if part is None else part * factor for part in (own.gain, own.loss))
        return Means(chance, np.maximum(own.events * factor, sets), sets, gain, loss)

    def _triples(self, rows: Selection) -> Rows:
        """With the object open where a row has none of its own."""
        defaults = {side: OPEN if self.store.has(side) else self.store.stand_in(side) for side in NAMES}
        ids = (rows.fixed.get(side, np.full(rows.size, other)).astype(np.int32) for side, other in defaults.items())
        return Rows._make([*ids, np.full(rows.size, self.past.frame.now)])

    def _watched(self, rows: Selection, separately: bool) -> tuple[Rows, Ints]:
        """Some triples within the rows, and the row of each."""
        store, most = self.store, max(_WATCHED // len(self.windows.start), 20)
        every = rows
        if store.has("relation") and "relation" not in rows.dimensions:
            known = np.flatnonzero(store.history.known_ids["relation"].first_seen < self.past.frame.now)
            every = rows._replace(listed=rows.listed | {"relation": known})
        named = "subject" in every.dimensions
        if named and every.members * (1 if separately else every.size) <= most:  # all, even those not seen yet
            flat = Selection(every.size * every.members, dict(zip(every.dimensions, every.codes.T, strict=True)), {})
            return self._triples(flat), np.repeat(np.arange(every.size), every.members)

        dimensions, frame = tuple(sorted({"subject", *every.dimensions})), self.past.frame
        grouping, times = self.past.grouping(dimensions), self.past.rows(dimensions).time
        groups, row = rows.matching(dimensions, grouping.codes)
        activity = np.bincount(grouping.group, np.exp(np.maximum((times - frame.now) / frame.scales[-3], -30)))[groups]
        order = np.lexsort((-activity, row * separately))
        owner = (row * separately)[order]
        order = order[np.arange(len(order)) - np.searchsorted(owner, owner) < most]
        fixed = dict(zip(dimensions, grouping.codes[groups[order]].T, strict=True))
        return self._triples(Selection(len(order), fixed, {})), row[order]

    def _chances(self, triples: Rows) -> Floats:
        """[N, W]"""
        start, end = self.windows
        found, now = np.empty(triples.size * len(start)), self.past.frame.now
        after = np.maximum(np.floor(start), np.ceil(now)) - now
        for chunk in chunks(len(found), _CHUNK):
            triple, window = np.divmod(np.arange(chunk.start, chunk.stop), len(start))
            hazard = self.part.hazard(self.store.history, triples.take(triple), after[window])
            found[chunk] = hazard.chance((end - start)[window])
        return found.reshape(triples.size, len(start))
