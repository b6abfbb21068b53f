"""Which rows of a batch stand for events that the store has already."""

from typing import NamedTuple

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Floats, Ints
from foretell.data.events import KEPT, Events
from foretell.data.rows import TIMELESS, Rows
from foretell.forecaster.store import EventStore
from foretell.graph.triples import triple_keys

NO_MATCH = -1

_NEARLY_ALL = 0.8
_COINCIDENCE = 0.05


class Matches(NamedTuple):
    """For each row of a batch."""

    number: Ints
    """The stored event that it stands for, or NO_MATCH. No event is matched twice."""
    equal: Bools
    """Whether that event agrees with it in every column."""

    @classmethod
    def none(cls, rows: int) -> "Matches":
        return cls(np.full(rows, NO_MATCH), np.zeros(rows, bool))

    @property
    def found(self) -> Bools:
        return self.number != NO_MATCH

    def where(self, kept: Bools) -> "Matches":
        return Matches(np.where(kept, self.number, NO_MATCH), self.equal & kept)

    def otherwise(self, other: "Matches") -> "Matches":
        return Matches(np.where(self.found, self.number, other.number), self.equal | other.equal)


def _in_turn(frame: pl.DataFrame, on: list[str]) -> pl.DataFrame:
    """With a `turn` that counts from 0 among the rows that agree in these columns."""
    turn = np.zeros(frame.height, np.int64)
    repeats = frame.select(~pl.struct(on).is_first_distinct()).to_series()
    if repeats.any():
        turn[repeats.to_numpy()] = 1 + frame.filter(repeats).select(pl.int_range(pl.len()).over(on)).to_series()
    return frame.with_columns(turn=turn)


class Batch:
    """Events in the store's ids and ticks, without any change to the store. A new name matches nothing."""

    def __init__(self, store: EventStore, events: Events) -> None:
        self.store, self.table = store, events.table
        self.rows, self._sets, _ = store.look_up(events)
        self._identity = ["triple", "time", *["set"] * (self._sets is not None)]
        self._details = [name for name in self.table.columns if name.startswith(KEPT) and name in store.schema]

    def by_key(self) -> Matches:
        matches = Matches.none(self.rows.size)
        if "key" in self.table and len(numbers := self.store.keys.candidates(self.table["key"])):
            given, stored = self._frames(np.arange(self.rows.size), numbers)
            pairs = given.join(stored, "key")
            same = (pl.col(name).eq_missing(pl.col(f"{name}_right")) for name in (*self._identity, *self._details))
            rows = pairs["number"].to_numpy()
            matches.number[rows] = pairs["number_right"].to_numpy()
            matches.equal[rows] = pairs.select(pl.all_horizontal(same)).to_series().to_numpy()
        return matches

    def by_content(self, taken: Matches) -> Matches:
        """Pair rows with stored events of the same names, time and set, one to one. Two different keys never pair."""
        matches, chosen = Matches.none(self.rows.size), np.flatnonzero(~taken.found)
        if not len(numbers := self.alike(chosen)):
            return matches
        given, stored = self._frames(chosen, np.setdiff1d(numbers, taken.number))
        rounds = [(given, stored)]
        if "key" in stored:
            keyed = pl.col("key").is_not_null()
            rounds = [(given.filter(keyed), stored.filter(~keyed)), (given.filter(~keyed), stored)]
        for given, stored in rounds:
            for details in [self._details, []][: 1 + bool(self._details)]:
                on = [*self._identity, *details]
                left = given.filter(~matches.found[given["number"].to_numpy()])
                right = stored.filter(~np.isin(stored["number"].to_numpy(), matches.number))
                pairs = _in_turn(left, on).join(_in_turn(right, on), [*on, "turn"], nulls_equal=True)
                rows = pairs["number"].to_numpy()
                matches.number[rows] = pairs["number_right"].to_numpy()
                matches.equal[rows] = details == self._details
        if "key" in self.table and matches.found.any():  # a row that brings its key replaces an event without one
            matches.equal[self.table["key"].is_not_null().to_numpy()] = False
        return matches

    def alike(self, chosen: Ints) -> Ints:
        """Stored events with the names of one of these rows and the time of one: all that could match."""
        history, rows = self.store.history, self.rows.take(chosen)
        rows = rows.take((rows.time <= history.latest) & (np.min(rows[:3], axis=0, initial=0) >= 0))
        if not rows.size:
            return np.empty(0, np.int64)
        numbers = self._at(rows.time)
        return numbers[np.isin(self._triples(history.rows.take(numbers)), self._triples(rows))]

    @property
    def _lone(self) -> bool:
        """Whether it is one event, perhaps several times over."""
        columns = self.rows if self._sets is None else (*self.rows, self._sets)
        return all((column == column[0]).all() for column in columns)

    def exported_again(self, matches: Matches) -> Bools:
        """Which of the matched rows come from a re-export, and are not further events that happen to be equal.

        A re-export repeats nearly all that is stored for a time. One of a part of the data, or one that begins in the
        middle of a day, repeats less. It shows by being known for the most part, more than chance would have it.
        """
        found, time = matches.found, self.rows.time
        timed = found & (time > TIMELESS)
        stored = self.store.history.rows.take(self._at(time[timed]))
        if not stored.size:
            return found & ~timed
        if self._lone:
            return found & (~timed | (np.cumsum(found) <= self._from_same_file()))
        times, matched = np.unique(time[timed], return_counts=True)
        whole = times[matched >= _NEARLY_ALL * np.unique(stored.time, return_counts=True)[1]]
        copies = self._copies(stored)
        # Good-Turing: the chance that a new event equals an earlier one of its time.
        chance = (stored.size - np.count_nonzero(copies == 1) + 1) / (stored.size + 2)
        distinct = len(self._copies(self.rows.take(timed)))
        unlikely = distinct > 1 and (len(times) > 1 or chance**distinct < _COINCIDENCE)
        if unlikely and 2 * matched.sum() >= np.isin(time, times).sum():
            return found
        return found & (~timed | np.isin(time, whole))

    def _from_same_file(self) -> int:
        """How many stored events like the first row came from a file of its name. A quiet day's export is as short."""
        if "file" not in self.table or "file" not in self.store.schema:
            return 0
        return self.store.origins["file"][self.alike(np.arange(1))].to_list().count(self.table["file"][0])

    def _at(self, times: Floats) -> Ints:
        history = self.store.history
        numbers = history.between(times.min(initial=np.inf), times.max(initial=-np.inf))
        return numbers[np.isin(history.rows.time[numbers], times)]

    def _triples(self, rows: Rows) -> Ints:
        return triple_keys(rows, self.store.layout.undirected)

    def _copies(self, rows: Rows) -> Ints:
        """How often each distinct event occurs."""
        events = pl.DataFrame({"triple": self._triples(rows), "time": rows.time})
        return events.group_by("triple", "time").len()["len"].to_numpy()

    def _frames(self, chosen: Ints, numbers: Ints) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Some of the rows and some stored events, with the same columns."""
        history = self.store.history
        extras = [*self._details, *["key"] * ("key" in self.table and "key" in self.store.schema)]
        sides = [(chosen, self.rows, self._sets), (numbers, history.rows, history.sets)]
        frames = []
        for stored, (which, rows, sets) in enumerate(sides):
            columns = {"number": which, "triple": self._triples(rows.take(which)), "time": rows.time[which] + 0.0}
            frame = pl.DataFrame(columns | ({} if self._sets is None else {"set": sets[which]}))  # type: ignore[index]
            if extras:
                frame = frame.hstack((self.store.origins if stored else self.table)[extras][which])
            frames.append(frame)
        both = pl.concat(frames, how="vertical_relaxed")
        return both[: len(chosen)], both[len(chosen) :]
