"""`when` and `outlook`: how soon, and what to watch."""

from typing import Any, Literal

import numpy as np
import polars as pl

from foretell.base.arrays import Floats
from foretell.base.errors import ForetellError, choose, whole_number
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.durations import Duration
from foretell.data.events import NAMES
from foretell.data.rows import Rows
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.queries import ResolvedQueries, echo, resolve, resolve_one
from foretell.forecaster.questions import Unknown
from foretell.graph.lookup import latest_times
from foretell.results.timeline import Timeline
from foretell.tasks.when.hazard import Hazard, HazardModel, usual_chance

MAX_OUTLOOK = 100_000

_QUANTILES = {"median": 0.5, "low": 0.1, "high": 0.9}
_CHUNK = 8192
_SHORTLIST = 3000
_PLOTTED_EVENTS = 200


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
        `expected` is its mean time, if it comes within reach.

        Args:
            within: A duration such as "7d" or "36h" where times are dates, and a number where they are numbers.
            after: Moves the window ahead, without assuming that nothing happens meanwhile.
        """
        horizon, delay = self.window("when", within, after)
        keywords = {"subject": subject, "relation": relation, "object": object, "time": time}
        return self._when(resolve(self.store, queries, keywords, unknown), horizon, delay)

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
        horizon, delay = self.window("when", within, after)
        asked = resolve_one(self.store, subject, relation, object, time, unknown)
        answer = self._when(asked, horizon, delay)
        clock, history = self.store.clock, self.store.history
        hazard = self.answerer("when").hazard(history, asked.rows, delay)
        opens = asked.rows.time[0] + delay
        curve = {
            "start": clock.times(opens + hazard.edges[:-1]),
            "end": clock.times(opens + hazard.edges[1:]),
            "rate": hazard.rates[0].astype(float) * clock.unit[1],
            "probability": -np.expm1(-np.cumsum(hazard.rates[0] * np.diff(hazard.edges))),
        }
        past = latest_times(history.index, asked.rows, _PLOTTED_EVENTS)[0]
        window = tuple(clock.times(np.array([opens, opens + horizon])))
        title, events = self.store.phrase(asked.rows, asked.names), clock.times(past[np.isfinite(past)])
        return Timeline(title, answer, pl.DataFrame(curve), events, window, clock.words(horizon), clock.unit[0])

    def outlook(
        self,
        *,
        within: Duration,
        k: int = 20,
        by: Literal["probability", "rise"] = "probability",
        subject: Any = None,
        relation: Any = None,
        object: Any = None,
        after: Duration = 0,
        time: Any = None,
        unknown: Unknown = "error",
    ) -> pl.DataFrame:
        """The `k` events to watch in the coming period, over the whole graph or those that match the filters.

        `probability` is as in `when`. `usual` is the same chance at the triple's long-run rate.

        Args:
            by: "rise" puts first the events whose probability is furthest above the usual.
        """
        horizon, delay = self.window("outlook", within, after)
        choose("order", by, ("probability", "rise"), "by")
        if whole_number("k", k) > MAX_OUTLOOK:
            raise ForetellError(f"An outlook lists at most {MAX_OUTLOOK:,} events.", "k")
        asked = resolve_one(self.store, subject, relation, object, time, unknown)
        store, part = self.store, self.answerer("outlook")
        rows: Rows = part.shortlist(store.history, asked.rows, max(_SHORTLIST, 3 * k))
        probability = part.hazard(store.history, rows, delay).chance(horizon)
        usual = usual_chance(store.history, rows, horizon)
        order = np.argsort(usual * (by == "rise") - probability, kind="stable")[:k]
        query = np.zeros(len(order), np.int64)
        names = echo(store, asked, query, {side: getattr(rows, side)[order] for side in NAMES})
        chances = [pl.Series("probability", probability[order]), pl.Series("usual", usual[order])]
        rank = pl.Series("rank", np.arange(1, len(order) + 1))
        return pl.DataFrame([rank, *names[:3], *chances, *names[3:], *self._marks(asked, query)])

    def window(self, task: str, within: Duration, after: Duration = 0) -> tuple[float, float]:
        """`within` and `after` in ticks, or an error if the model cannot speak of that window."""
        reach, clock = self.answerer(task).reach, self.store.clock
        horizon, delay = clock.duration(within, "within"), clock.duration(after, "after")
        if not horizon:
            raise ForetellError("within must be longer than zero.", "within")
        if horizon + delay > reach:
            raise ForetellError(
                f"That horizon, {clock.words(horizon + delay)}, is beyond the model's reach of {clock.words(reach)}, "
                "which follows from the span of the events that it was fitted on.",
                "within",
            )
        return float(horizon), float(delay)

    def _when(self, asked: ResolvedQueries, horizon: float, delay: float) -> pl.DataFrame:
        asked.require("subject", "relation")
        part: HazardModel = self.answerer("when")
        store, rows = self.store, asked.rows
        found = np.empty((len(_QUANTILES) + 2, rows.size))
        for chunk in track(chunks(rows.size, _CHUNK), "Timing"):
            found[:, chunk] = _chance_and_waits(part.hazard(store.history, rows.take(chunk), delay), horizon)
        times = [
            store.clock.times(rows.time + delay + np.floor(waits), name)
            for name, waits in zip((*_QUANTILES, "expected"), found[1:], strict=True)
        ]
        query = np.arange(rows.size)
        names = echo(store, asked, query, {})
        head = [pl.Series("query", query), *names[:3], pl.Series("probability", found[0])]
        return pl.DataFrame([*head, *times, *names[3:], *self._marks(asked, query)])


def _chance_and_waits(hazard: Hazard, horizon: float) -> list[Floats]:
    return [hazard.chance(horizon), *map(hazard.quantile, _QUANTILES.values()), hazard.mean()]
