"""The running score: how the forecasts have done on the events that arrived.

A question sees only what came before its time. So an event can be scored after it was added, off the path
of the request, by asking for its object as of its own time.
"""

from collections import deque
from typing import Any

import numpy as np
import polars as pl

from foretell.base.arrays import Floats
from foretell.data.rows import TIMELESS
from foretell.forecaster.forecaster import Forecaster
from foretell.metrics.ranks import rank_scores

RECENT = 500
BACKLOG = 2000
"""Beyond this many events that wait to be scored, a random sample of them stays."""

_ANSWERS = 10
_STEP = 16  # events
_METRICS = ("mrr@10", "hits@1", "hits@3", "hits@10", "expected_hits@10")


class RunningScore:
    """Of one set of weights. One thread calls `advance`, and any may call `report`."""

    def __init__(self, model: Forecaster) -> None:
        self.model = model
        timed = model.store.history.kind != "facts"  # a fact that was added would be its own evidence
        timed = timed and model.store.has("object")
        tasks = ("next_set",) if model.store.history.kind == "sequences" else ("predict", "next_set")
        self.question = next((task for task in tasks if timed and task in model.tasks), None)
        self._first = self._seen = len(model.store.history)
        self._waiting = np.empty(0, np.int64)
        self._random = np.random.default_rng(model.training.seed)
        self._recent: deque[Floats] = deque(maxlen=RECENT)
        self._count, self._sums = 0, np.zeros(len(_METRICS))
        self._report = self._summary()

    def report(self) -> dict[str, Any]:
        return {"question": self.question, "arrived": len(self.model.store.history) - self._first, **self._report}

    def advance(self) -> bool:
        """Score a few of the waiting events, and say whether there were any."""
        history = self.model.store.history
        if self.question is None:
            return False
        if self._seen < len(history):
            # On one clock, an event from within the fitted period would be no true forecast.
            start = TIMELESS if history.kind == "sequences" else self.model.training.until
            waiting = np.append(self._waiting, self._seen + np.flatnonzero(history.rows.time[self._seen :] > start))
            self._seen, self._waiting = len(history), self._random.permutation(waiting)[:BACKLOG]
        chosen, self._waiting = self._waiting[:_STEP], self._waiting[_STEP:]
        if not len(chosen):
            return False
        outcomes = self._outcomes(self.model.store.table(chosen))
        self._recent.extend(outcomes)
        self._count += len(outcomes)
        self._sums += outcomes.sum(axis=0)
        self._report = self._summary()
        return True

    def _outcomes(self, events: pl.DataFrame) -> Floats:
        """[events, metrics]."""
        ask = getattr(self.model, str(self.question))
        answers = ask(events.select("subject", "relation", "time"), k=_ANSWERS, unknown="fallback")
        query = answers["query"].to_numpy()
        right = (answers["object"] == events["object"].gather(query)).to_numpy()
        rank = np.full(events.height, np.inf)
        rank[query[right]] = answers["rank"].to_numpy()[right]
        expected = np.bincount(query, answers["probability"].to_numpy(), events.height)
        if self.question == "next_set":  # its probabilities are of each item, and do not sum to 1
            expected = np.full(events.height, np.nan)
        return np.column_stack([*rank_scores(rank).values(), expected])

    def _summary(self) -> dict[str, Any]:
        def means(sums: Floats, count: int) -> dict[str, Any]:
            values = [None if not count or np.isnan(total) else float(total / count) for total in sums]
            return {"scored": count, **dict(zip(_METRICS, values, strict=True))}

        recent = np.reshape(self._recent, (-1, len(_METRICS)))
        return {"all": means(self._sums, self._count), "recent": means(recent.sum(axis=0), len(recent))}
