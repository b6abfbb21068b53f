"""`when` and `outlook`: how soon, and what to watch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError, choose, whole_number
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.durations import Duration
from foretell.data.events import NAMES
from foretell.data.reading import as_names
from foretell.data.rows import OPEN, UNKNOWN, Rows
from foretell.forecaster import wording
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import ResolvedQueries, as_series, echo, resolve, resolve_names, resolve_one
from foretell.forecaster.questions import Names, Unknown
from foretell.graph.index import known_triples
from foretell.graph.lookup import latest_times
from foretell.graph.sorting import distinct
from foretell.graph.triples import keys_of
from foretell.results.timeline import Timeline
from foretell.tasks.when.hazard import Hazard, HazardModel, Window, usual_chance
from foretell.tasks.when.outlook import Filter, search

MAX_OUTLOOK = 100_000

_QUANTILES = {"median": 0.5, "low": 0.1, "high": 0.9}
_CHUNK = 8192
_PLOTTED_EVENTS = 200
_PLOTTED_STEPS = 30  # of the window, and of the chance


class TimingMethods(FittedModel):
    def when(
        self,
        queries: Any = None,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        within: Duration,
        after: Duration = 0,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """How likely an event is within a horizon, and when it will come. The object may be left open.

        `probability` is the chance of at least one such event in [time + after, time + after + within).
        `median`, `low` (10%) and `high` (90%) are times of the first one, null beyond the model's reach.
        `expected` is its mean time, null unless it comes within reach with a chance of 90% or more.
        Without a subject it answers for every one, in each relation that it has had or in the one named.

        Args:
            within: A duration such as "7d" or "36h" where times are dates, and a number where they are numbers.
            after: Moves the window ahead, without assuming that nothing happens meanwhile.
        """
        self.answerer("when")
        keywords = {"subject": subject, "relation": relation, "object": object, "time": time}
        asked = resolve(self.store, queries, keywords, unknown)
        if queries is None and subject is None and self.store.has("subject"):
            asked = self._every_subject(asked)
        return self._when(asked, self.window("when", asked, within, after))

    def timeline(
        self,
        *,
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        within: Duration,
        after: Duration = 0,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> Timeline:
        """One answer of `when` as a plot: the past events and the hazard to come, on one time axis."""
        part: HazardModel = self.answerer("when")
        asked = resolve_one(self.store, subject, relation, object, time, unknown)
        window = self.window("when", asked, within, after)
        answer = self._when(asked, window)
        clock, history = self.store.clock, self.store.history
        hazard = part.hazard(history, asked.rows, window.after)
        edges = _plotted_edges(hazard, window.within.item())
        total, opens = hazard.cumulative(edges[None])[0], asked.rows.time + window.after
        curve = {
            "start": clock.times(opens + edges[:-1]),
            "end": clock.times(opens + edges[1:]),
            "rate": np.maximum(np.diff(total), 0) / np.diff(edges) * clock.unit[1],
            "probability": -np.expm1(-total[1:]),
        }
        past = latest_times(history.index, asked.rows, _PLOTTED_EVENTS)[0]
        start = clock.later(asked.ticks, after, "after")
        ends = tuple(clock.times(np.append(start, clock.later(start, within, "within"))))
        title, events = (
            wording.heading(self.store, wording.spoken(self.store, asked.rows, asked.names)),
            clock.times(past[np.isfinite(past)]),
        )
        length = clock.words(clock.duration(within, "within"))
        return Timeline(title, answer, pl.DataFrame(curve), events, ends, length, clock.unit[0])

    def outlook(
        self,
        *,
        within: Duration,
        k: int = 20,
        by: Literal["probability", "rise"] = "probability",
        subject: Names = None,
        relation: Names = None,
        object: Names = None,
        after: Duration = 0,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """The `k` events to watch in the coming period, over the whole graph or those that match the filters.

        `probability` is as in `when`. `usual` is the same chance at the triple's long-run rate. A filter is one name,
        or a list that means any of them.

        Args:
            by: "rise" puts first the events whose probability is furthest above the usual.
        """
        part = self.answerer("outlook")
        choose("order", by, ("probability", "rise"), "by")
        if whole_number("k", k) > MAX_OUTLOOK:
            raise ForetellError(f"An outlook lists at most {MAX_OUTLOOK:,} events.", "k")
        store, asked = self.store, resolve_one(self.store, None, None, None, time, unknown)
        window, history = self.window("outlook", asked, within, after), store.history
        wanted, strangers = self._filter(asked, {"subject": subject, "relation": relation, "object": object}, unknown)

        def usual(rows: Rows) -> Floats:
            return usual_chance(history, rows, window.within)

        rows, probability = search(
            part, history, wanted, asked.rows.time.item(), window, k, usual if by == "rise" else None
        )
        query = np.zeros(rows.size, np.int64)
        asked = replace(asked, names=strangers, fallback=np.array([any(map(any, strangers.values()))]))
        names = echo(store, asked, query, {side: getattr(rows, side) for side in NAMES})
        chances = [pl.Series("probability", probability), pl.Series("usual", usual(rows))]
        rank = pl.Series("rank", np.arange(1, rows.size + 1))
        answer = pl.DataFrame([rank, *names[:3], *chances, *names[3:], *self._marks(asked, query)])
        return answer.with_columns(unknown=(np.array(rows[:3]) == UNKNOWN).any(axis=0))

    def _every_subject(self, asked: ResolvedQueries) -> ResolvedQueries:
        """The one query in `asked`, put for each subject and relation that had an event before its time."""
        if asked.rows.size != 1:
            raise ForetellError("To ask about every subject, give one relation, object and time at most.", "subject")
        history, (_, relation, target, time) = self.store.history, asked.rows.single()
        rows = known_triples(history.index, time)
        rows = rows.joined(rows.turned()) if history.layout.undirected else rows
        rows = rows.take(rows.relation == relation) if relation != OPEN else rows
        rows = rows.take(distinct(keys_of(rows, "subject", "relation"))[1])
        return asked.repeated(rows.having("object", np.full(rows.size, target, np.int32)))

    def _filter(
        self, asked: ResolvedQueries, given: Mapping[str, Any], unknown: Unknown
    ) -> tuple[Filter, dict[str, list[str | None]]]:
        """The ids of the names on each side, and each side's one name without history."""
        ids: list[Ints | None] = []
        strangers: dict[str, list[str | None]] = {}
        for side in NAMES:
            names = [] if given[side] is None else as_names(as_series(side, given[side])).drop_nulls().to_list()
            found = resolve_names(self.store, side, names, asked.ticks.repeat(len(names)), unknown, side)
            new = sorted({name for name, number in zip(names, found, strict=True) if number == UNKNOWN})
            if len(new) > 1:
                raise ForetellError(
                    f"An outlook takes one {side} without history, not {new[0]!r} and {new[1]!r}.", side
                )
            ids.append(None if given[side] is None else np.unique(found))
            strangers[side] = [*new] or [None]
        return Filter(*ids), strangers

    def window(self, task: str, asked: ResolvedQueries, within: Duration, after: Duration = 0) -> Window:
        """Each query's window, from where its evidence stands; or an error if the model cannot speak of it."""
        reach, clock = self.answerer(task).reach, self.store.clock
        length, delay = clock.duration(within, "within"), clock.duration(after, "after")
        if not length:
            raise ForetellError("within must be longer than zero.", "within")
        unknown = float(np.max(asked.ticks - asked.rows.time, initial=0))
        if length + delay + unknown > reach + 1:
            gap = f", with the {clock.words(unknown)} since the record ends," if unknown >= 1 else ","
            raise ForetellError(
                f"That horizon, {clock.words(length + delay + unknown)}{gap} is beyond the model's reach of "
                f"{clock.words(reach)}, which follows from the span of the events that it was fitted on.",
                "within",
            )
        start = clock.later(asked.ticks, after, "after")
        opens, closes = clock.elapsed(start), clock.elapsed(clock.later(start, within, "within"))
        return Window(np.maximum(np.floor(opens), np.ceil(asked.rows.time)) - asked.rows.time, closes - opens)

    def _when(self, asked: ResolvedQueries, window: Window) -> pl.DataFrame:
        asked.require("subject", "relation")
        part: HazardModel = self.answerer("when")
        store, rows = self.store, asked.rows
        found = np.empty((rows.size, len(_QUANTILES) + 2))
        for chunk in track(chunks(rows.size, _CHUNK), "Timing"):
            hazard = part.hazard(store.history, rows.take(chunk), window.after[chunk])
            found[chunk] = _chance_and_waits(hazard, window.within[chunk])
        times = [
            store.clock.times(np.round(rows.time + window.after) + waits, name)
            for name, waits in zip((*_QUANTILES, "expected"), found.T[1:], strict=True)
        ]
        query = np.arange(rows.size)
        names = echo(store, asked, query, {})
        head = [pl.Series("query", query), *names[:3], pl.Series("probability", found[:, 0])]
        return pl.DataFrame([*head, *times, *names[3:], *self._marks(asked, query)])


def _chance_and_waits(hazard: Hazard, within: Floats) -> Floats:
    """An event that may well never come has no mean time."""
    quantiles = hazard.quantiles(np.array([*_QUANTILES.values()]))
    mean = np.where(np.isnan(quantiles).any(axis=1), np.nan, np.floor(hazard.mean(quantiles)))
    return np.column_stack([hazard.chance(within), quantiles, mean])


def _plotted_edges(hazard: Hazard, within: float) -> Floats:
    """Whole waits that show both the window and any spike."""
    steps = np.linspace(0, 1, _PLOTTED_STEPS + 1)
    marks = hazard.quantiles(steps[1:-1] * hazard.chance(hazard.edges[-1]))[0]
    shortest = np.ceil(within / _PLOTTED_STEPS)
    marks = marks[np.isfinite(marks)] // shortest * shortest
    inside = np.arange(0, within, shortest)
    return np.unique(np.ceil([*inside, within, *hazard.edges[hazard.edges > within], *marks, *marks + shortest]))
