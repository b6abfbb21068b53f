"""The cases that a head learns from: queries with their answers, for an event at a time or for the next one."""

from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, TIMELESS, UNKNOWN, Rows
from foretell.graph.chains import Chains, before, first_from
from foretell.graph.directed import is_backward
from foretell.graph.history import History
from foretell.graph.index import key

_UPCOMING = 1 / 3  # cases for the next event, for each case at a time
_AT_ONCE = 0.25  # of them are asked right after the event before
_TRIES = 4


class Cases(NamedTuple):
    """In order of `times`."""

    queries: Rows
    """Oriented, with their answers, at the time of asking."""
    times: Floats
    """When the answer came."""
    upcoming: Bools
    weights: Floats

    @classmethod
    def of(cls, history: History, queries: Rows, copies: Floats, for_relation: bool, rng: np.random.Generator) -> Self:
        """Each of the queries at its own time, and some of them also asked earlier, for the next event.

        The wait before asking is drawn without regard to the gap, and a case whose event has come by then is dropped.
        So the cases at any wait are all those that last so long, as for a real question.
        """
        wanted = int(queries.size * _UPCOMING)
        drawn = rng.permutation(np.tile(np.arange(queries.size), _TRIES))[: 2 * _TRIES * wanted]
        shortest, longest = max(history.scales[0] / 8, 1), 2 * history.scales[-1]
        waits = np.exp(rng.uniform(np.log(shortest), np.log(longest), len(drawn)))
        waits[rng.random(len(drawn)) < _AT_ONCE] = 1
        some, index = queries.take(drawn), history.index
        since = _since(index.by_pair if for_relation else index.by_role, index.by_entity, some, for_relation)
        asked = np.floor(since + waits)
        kept = np.flatnonzero((asked <= some.time) & (asked > since))[:wanted]

        which = np.append(np.arange(queries.size), drawn[kept])
        order = np.argsort(queries.time[which], kind="stable")
        both = queries.joined(_as_known(history, some.take(kept)._replace(time=asked[kept]), for_relation))
        weights = copies[which[order]] / copies.mean()
        return cls(both.take(order), queries.time[which[order]], order >= queries.size, weights)

    @property
    def size(self) -> int:
        return len(self.times)

    def take(self, which: Ints | slice) -> "Cases":
        return Cases(self.queries.take(which), self.times[which], self.upcoming[which], self.weights[which])


def _as_known(history: History, queries: Rows, for_relation: bool) -> Rows:
    """With UNKNOWN for an answer that had not been seen at the time of asking."""
    if for_relation:
        return queries
    as_subject, as_object = (history.known_ids[s].knows(queries.object, queries.time) for s in ("subject", "object"))
    known = np.where(is_backward(queries.relation), as_subject, as_object)
    return queries._replace(object=np.where(known, queries.object, np.int32(UNKNOWN)))


@kernel
def _since(matching: Chains, entities: Chains, queries: Rows, for_relation: bool) -> Floats:
    """The time of the last event that matches each query; without one, of the asker's first; or else NaN."""
    found = np.full(len(queries.time), np.nan)
    for q in range(len(found)):
        entity, other, time = queries.subject[q], queries.object[q], queries.time[q]
        if for_relation:
            pattern = key(min(entity, other), OPEN, max(entity, other))
        else:
            pattern = key(entity, queries.relation[q], OPEN)
        start, end = before(matching.slots, matching.entries, pattern, time)
        if end > start and matching.entries[end - 1].time > TIMELESS:
            found[q] = matching.entries[end - 1].time
        else:
            start, end = before(entities.slots, entities.entries, key(entity, OPEN, OPEN), time)
            start = first_from(entities.entries, start, end, TIMELESS / 2)
            found[q] = entities.entries[start].time if start < end else np.nan
    return found
