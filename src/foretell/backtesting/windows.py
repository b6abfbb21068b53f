"""More checks at the times of the `when` backtest: open objects, first-time events, and the outlook."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foretell.backtesting.baselines.rates import FadingRate, Occurrences
from foretell.backtesting.new_events import count_new, draw_new
from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.progress import track
from foretell.base.threads import chunks
from foretell.data.rows import Rows
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.history import History
from foretell.graph.lookup import next_times
from foretell.metrics.intervals import mean_interval
from foretell.metrics.probabilities import average_precision, brier_skill

OUTLOOK_LENGTH = 100
CHUNK = 16_384

_OPEN_CASES = 4000
_NEW_DRAWS = 20_000

Row = dict[str, Any]


@dataclass(frozen=True)
class Windows:
    """The windows that are forecast, in ticks, and how many cases of each kind are asked about at most."""

    times: Floats
    within: float
    start: float
    """Of the test period."""
    sample: int | None
    seed: int

    def some(self, count: int, most: int) -> Ints:
        """A seeded sample of `count` cases."""
        size = min(count, most, self.sample or most)
        return np.sort(np.random.default_rng(self.seed).choice(count, size, replace=False))

    def came(self, history: History, cases: Rows) -> Bools:
        return next_times(history.index, cases) - cases.time < self.within

    def chances(self, model: Forecaster, cases: Rows) -> Floats:
        return self.chances_within(model, cases, np.full((cases.size, 1), self.within))[:, 0]

    def chances_within(self, model: Forecaster, cases: Rows, waits: Floats) -> Floats:
        """[cases, M], for `waits` of that shape."""
        found = np.empty(waits.shape)
        for chunk in track(chunks(cases.size, CHUNK), "Timing"):
            some = cases.take(chunk)
            hazard = model.answerer("when").hazard(model.store.history, some, np.zeros(some.size))
            found[chunk] = np.column_stack([hazard.chance(each) for each in waits[chunk].T])
        return found

    def open_objects(self, model: Forecaster, by_rate: bool = False) -> Row:
        """Will a subject do to anyone what it has done before? By the model, or by a fading rate on its history."""
        known = Occurrences.of(model.store.history, open_object=True)
        cases = known.seen_before(self.times)
        chosen = self.some(cases.size, _OPEN_CASES)
        if by_rate:
            chance = FadingRate.fit(known, self.start, self.within).chances(known, self.times)[chosen]
        else:
            chance = self.chances(model, cases.take(chosen))
        came = self.came(model.store.history, cases.take(chosen))
        return skill(chance, came) | totals(chance, came)

    def first_time(self, model: Forecaster) -> Row:
        history, rng = model.store.history, np.random.default_rng(self.seed)
        draws = max(min(_NEW_DRAWS, self.sample or _NEW_DRAWS) // len(self.times), 2)
        expected, margins = [], []
        for time in self.times.tolist():
            rows, weights = draw_new(history, time, draws, rng)
            mean, _, high = mean_interval(np.pad(self.chances(model, rows) * weights, (0, draws - rows.size)))
            expected.append(mean)
            margins.append(high - mean)
        margin = float(np.linalg.norm(margins))
        return {"expected_events": sum(expected), "margin": margin, "observed_events": self._new(history, self.times)}

    def first_time_before(self, history: History) -> Row:
        """With the count of each window before as the forecast."""
        expected = float(self._new(history, self.times - self.within))
        return {"expected_events": expected, "observed_events": self._new(history, self.times)}

    def outlook(self, model: Forecaster) -> Row:
        store, chances, came = model.store, [], []
        within = store.clock.durations(np.array([self.within]))[0]
        for place, time in enumerate(self.times.tolist()):
            listed = model.outlook(within=within, k=OUTLOOK_LENGTH, time=store.clock.times(self.times).slice(place, 1))
            ids = (store.ids(side, listed[side]) for side in ("subject", "relation", "object"))
            came.append(self.came(store.history, Rows._make([*ids, np.full(listed.height, time)])))
            chances.append(listed["probability"].to_numpy())
        return {"listed_events": sum(map(len, came))} | totals(np.concatenate(chances), np.concatenate(came))

    def outlook_by(self, history: History, cases: Rows, chance: Floats) -> Row:
        """The outlook that takes the likeliest of `cases` at each time."""
        order = np.argsort(-chance, kind="stable")
        listed = np.concatenate([order[cases.time[order] == time][:OUTLOOK_LENGTH] for time in self.times])
        return {"listed_events": len(listed)} | totals(chance[listed], self.came(history, cases.take(listed)))

    def _new(self, history: History, times: Floats) -> int:
        return sum(count_new(history, time, self.within) for time in times.tolist())


def skill(chance: Floats, came: Bools) -> Row:
    return {
        "forecasts": len(chance),
        "base_rate": float(came.mean()),
        "brier_skill": brier_skill(chance, came),
        "average_precision": average_precision(chance, came),
    }


def totals(chance: Floats, came: Bools) -> Row:
    return {"expected_events": float(chance.sum()), "observed_events": int(came.sum())}
