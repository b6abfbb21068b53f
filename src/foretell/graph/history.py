"""`History`: every event that a model has been told, and who was known when."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Any, Literal, TypeVar

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, among, grown
from foretell.data.clock import Calendar
from foretell.data.events import Layout
from foretell.data.rows import TIMELESS, UNKNOWN, Rows, Side
from foretell.graph.index import Index, empty_index, extended, first_times, order_ties
from foretell.graph.scales import OPENING, opening_times, record_start

T = TypeVar("T")

DataKind = Literal["events", "mixed", "sequences", "facts"]
"""Timed events; timed events beside facts; events on each subject's own clock; facts alone."""

NO_SET = -1

_BLOCK = 4096  # events
_FEW = 100_000  # events; after more at once, sorting all first times again is cheaper than keeping them sorted


def tick_after(time: float) -> float:
    """Where a record ends by default, if its latest event is at `time`."""
    return 0.0 if time <= TIMELESS else max(math.floor(time) + 1.0, math.nextafter(time, math.inf))


class KnownIds:
    """When each id was first seen. It is infinite for an id that has no event."""

    def __init__(self) -> None:
        self._first_seen = np.empty(0)
        self._sorted: Floats | None = np.empty(0)
        self._seen = 0
        self.size = 0

    @property
    def first_seen(self) -> Floats:
        return self._first_seen[: self.size]

    def reserve(self, size: int) -> None:
        self.size = max(self.size, size)
        self._first_seen = grown(self._first_seen, self.size, np.inf)

    def note(self, ids: Ints, times: Floats) -> None:
        if len(ids) > _FEW:
            np.minimum.at(self._first_seen, ids, times)
            self._sorted = None
            return
        earlier = times < self._first_seen[ids]
        if not earlier.any():
            return
        ids, times = ids[earlier], times[earlier]
        fresh = np.isinf(self._first_seen[ids]).all()
        np.minimum.at(self._first_seen, ids, times)
        ordered, seen = self._sorted, self._seen
        if ordered is None or not fresh or (seen and times.min() < ordered[seen - 1]):
            self._sorted = None
            return
        firsts = np.sort(self._first_seen[np.unique(ids)])
        self._seen += len(firsts)
        self._sorted = grown(ordered, self._seen)
        self._sorted[seen : self._seen] = firsts

    def count(self, times: Floats) -> Ints:
        """How many ids were seen strictly before each time."""
        if self._sorted is None:
            ordered = np.sort(self.first_seen[self.first_seen < np.inf])
            self._seen, self._sorted = len(ordered), ordered
        return np.searchsorted(self._sorted[: self._seen], times)

    def knows(self, ids: Ints, times: Floats) -> Bools:
        """Whether each id was seen strictly before its time. The arguments broadcast."""
        return (ids >= 0) & (self._first_seen[np.maximum(ids, 0)] < times)


class History:
    """An append-only log of events, numbered from 0, with the views that models read.

    Any number of threads may read it at once. `append` needs it to itself.
    """

    def __init__(self, layout: Layout, scales: Floats, calendar: Calendar | None) -> None:
        self.layout = layout
        self.scales = scales
        self.calendar = calendar
        self._columns: list[Array] = [np.empty(0, dtype) for dtype in ("i4", "i4", "i4", "f8", "i4")]
        self._building = threading.RLock()
        self._clear()

    def _clear(self) -> None:
        self._size = 0
        self._index: Index | None = None
        self._tied: tuple[int, float] | None = None
        """New events that may share a time with earlier ones in the index: from which number, and up to which time."""
        self._views: dict[Hashable, tuple[int, object, Any]] = {}
        self.earliest, self.latest = np.inf, -np.inf
        """`earliest` is where the record begins. A few lone times may lie far before it: see `first`."""
        self.until = 0.0
        """The record is complete before this tick. What comes from then on is unknown, and no silence.

        `append` moves it past its rows. It may be set later, for a silence, or earlier, for a day that still runs.
        """
        self._first_times: Floats = np.empty(0)
        self.facts = 0
        entities = KnownIds()
        self.known_ids: dict[Side, KnownIds] = {
            "subject": entities,
            "relation": KnownIds(),
            "object": KnownIds() if self.layout.bipartite else entities,
        }
        """Who can stand on each side. Both ends share one range of ids, and one `KnownIds` unless bipartite."""

    def __len__(self) -> int:
        return self._size

    @property
    def rows(self) -> Rows:
        """All events, in the order of their arrival, which need not be the order of time."""
        return Rows(*(column[: self._size] for column in self._columns[:4]))

    @property
    def sets(self) -> Ints:
        """Each event's set id, or NO_SET."""
        return self._columns[4][: self._size]

    @property
    def entities(self) -> int:
        """The range of entity ids. Some may have no event yet: see `known_ids`."""
        return self.known_ids["subject"].size

    @property
    def relations(self) -> int:
        return self.known_ids["relation"].size

    @property
    def sizes(self) -> tuple[int, int]:
        """The ranges of ids. They can grow without any new event, as when held-out rows are encoded."""
        return self.entities, self.relations

    @property
    def inverse_bit(self) -> int:
        """1, or 0 in undirected data: see `directed`."""
        return int(not self.layout.undirected)

    @property
    def first(self) -> float:
        """The time of the first timed event, even a stray one."""
        return float(self._first_times.min(initial=np.inf))

    def as_of(self, times: Floats) -> Floats:
        """Where the evidence stands for questions at `times`: at `until` at the latest.

        Models learn at whole ticks, so a time between two moves on to the next, unless it would pass an event.
        """
        if self.kind in ("facts", "sequences"):
            return times
        times = np.minimum(times, self.until)
        between = np.flatnonzero(times % 1)
        if len(between):
            whole = np.minimum(np.ceil(times[between]), self.until)
            times[between] = np.where(first_times(self.index, times[between]) < whole, times[between], whole)
        return times

    @property
    def kind(self) -> DataKind:
        if self.facts == len(self):
            return "facts"
        return "sequences" if self.layout.clock == "subject" else "mixed" if self.facts else "events"

    @property
    def index(self) -> Index:
        """The chains of all events. They are built on first use and kept current from then on."""
        with self._building:
            if self._index is None:
                self._index = extended(empty_index(self.scales, self.layout.undirected), self.rows, 0)
            elif self._tied:  # left until now, so that a run of updates pays for it once
                self._order_ties(self._index, *self._tied)
            self._tied = None
            return self._index

    def _order_ties(self, index: Index, first: int, last: float) -> None:
        times = self.rows.time[first:]
        times = np.unique(times[(times <= last) & (times > TIMELESS)])
        if len(times):
            numbers = self.between(times[0], times[-1])
            numbers = numbers[among(self.rows.time[numbers], times)].astype(np.int32)  # type: ignore[arg-type]
            order_ties(index, self.rows.take(numbers), numbers, first)

    def view(self, name: Hashable, build: Callable[[T | None, int], T], *inputs: object) -> T:
        """Something derived from the events, cached until more arrive or its other `inputs` change.

        `build` gets the stale value (None at first) and how many events that had seen.
        """
        with self._building:
            seen, used, value = self._views.get(name, (0, (), None))
            if value is None or seen != len(self) or used != inputs:
                self._views.pop(name, None)  # a build that fails may have half changed the stale value
                value = build(value, seen)
                self._views[name] = len(self), inputs, value
            return value

    def reserve(self, entities: int, relations: int) -> None:
        """Make room for ids up to these counts."""
        for side, known_ids in self.known_ids.items():
            known_ids.reserve(relations if side == "relation" else entities)

    def append(self, rows: Rows, sets: Ints | None = None) -> None:
        """Add events, in any order of time. Their ids must have been reserved."""
        if not rows.size:
            return
        first, end = self._size, self._size + rows.size
        for place, values in enumerate((*rows, NO_SET if sets is None else sets)):
            self._columns[place] = grown(self._columns[place], end)
            self._columns[place][first:end] = values
        self._take_in(end)

    def truncate(self, events: int, sizes: tuple[int, int], until: float) -> None:
        """Go back to an earlier state, from wherever a failed `append` left off. Index and views are built anew."""
        self._clear()
        self.reserve(*sizes)
        if events:
            self._take_in(events)
        self.until = until

    def between(self, first: float, last: float) -> Ints:
        """The numbers of the events from `first` to `last`, both included. For recent times, few are looked at."""

        def highs(stale: Floats | None, _: int) -> Floats:
            """The latest time up to the end of each full block."""
            stale = np.array([-np.inf]) if stale is None else stale
            fresh = self.rows.time[(len(stale) - 1) * _BLOCK : len(self) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
            return np.maximum.accumulate(np.append(stale, fresh.max(axis=1))) if len(fresh) else stale

        start = int(np.searchsorted(self.view("latest times", highs)[1:], first)) * _BLOCK
        times = self.rows.time[start:]
        return start + np.flatnonzero((times >= first) & (times <= last))

    def _take_in(self, end: int) -> None:
        """Count the rows up to `end`, which stand in the columns already, as events."""
        first, self._size = self._size, end
        rows = self.rows.take(slice(first, end))
        soonest = rows.time.min()
        if self._index is not None and soonest <= self.latest:
            self._tied = self._tied[0] if self._tied else first, self.latest
        if len(self._first_times) < OPENING or soonest < self._first_times[-1]:
            self._first_times = opening_times(np.concatenate([self._first_times, rows.time]))
            self.earliest = record_start(self._first_times)
        if (latest := float(rows.time.max())) > TIMELESS:
            self.until = tick_after(latest) if self.latest <= TIMELESS else max(self.until, tick_after(latest))
        self.latest = max(self.latest, latest)
        self.facts += int(np.count_nonzero(rows.time == TIMELESS))
        for side, known_ids in self.known_ids.items():
            known_ids.note(getattr(rows, side), rows.time)
        if self._index is not None:
            self._index = extended(self._index, rows, first)

    def like(self, rows: Rows, sets: Ints | None = None) -> "History":
        """Another history, with the same ids and scales, that holds just `rows`.

        If they end where this one does, it has the same `until`.
        """
        other = History(self.layout, self.scales, self.calendar)
        other.reserve(self.entities, self.relations)
        other.append(rows, sets)
        if other.latest == self.latest:
            other.until = self.until
        return other

    def as_known(self, rows: Rows) -> Rows:
        """Queries with UNKNOWN for each id that had no event before the query's time."""
        ids = (
            np.where((given < 0) | known_ids.knows(given, rows.time), given, np.int32(UNKNOWN))
            for given, known_ids in zip(rows[:3], self.known_ids.values(), strict=True)
        )
        return Rows._make([*ids, rows.time])
