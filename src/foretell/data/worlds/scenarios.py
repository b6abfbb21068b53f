"""The worlds: for each, its triples and the process that they follow.

A scenario draws its laws from `laws` and its members from `members`, so a seed has the same laws at any size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.worlds.axis import RESOLUTIONS, TimeAxis
from foretell.data.worlds.processes import Appointments, Chains, HiddenRates, OnceOnly, Process, SelfExciting


class Triples(NamedTuple):
    subject: Ints
    relation: Ints
    object: Ints

    @property
    def size(self) -> int:
        return len(self.subject)


@dataclass(frozen=True)
class Setup:
    laws: np.random.Generator
    members: np.random.Generator
    axis: TimeAxis
    subjects: int
    relations: int
    pace: float
    """A factor on free rates, below 1 in small logs so that they still have several series."""

    def grid(self, objects: int) -> Triples:
        return Triples(*np.indices((self.subjects, self.relations, objects)).reshape(3, -1))

    def few_each(self, most: int = 3) -> Triples:
        """Each subject has up to `most` series, with different objects."""
        objects = int(self.laws.integers(most + 1, 20))
        each = self.members.integers(1, most + 1, (self.subjects, 1))
        subject, object = np.nonzero(self.members.random((self.subjects, objects)).argsort(axis=1) < each)
        return Triples(subject, self.members.integers(self.relations, size=len(subject)), object)

    def steady(self, triples: Triples) -> Floats:
        return np.broadcast_to(1.0, (triples.size, self.axis.steps))

    def joined(self, triples: Triples) -> Floats:
        """(series, steps): 1 once the subject has joined, which some have from the start."""
        joins = self.members.uniform(-0.2, 1, self.subjects) * self.axis.steps
        return (np.arange(self.axis.steps) >= joins[triples.subject, None]) * 1.0

    def calendar(self, field: str) -> Ints:
        """The local "weekday", "hour", "day" or "ordinal_day" of each step."""
        return getattr(self.axis.starts.dt, field)().to_numpy()[:-1].astype(np.int64)


Built = tuple[Triples, Process]


def poisson(setup: Setup) -> Built:
    """Steady rates, spread over three decades. Most pairs never meet."""
    triples = setup.grid(int(setup.laws.integers(6, 25)))
    levels, prior = _rates(setup, setup.laws.uniform(0.3, 2), 1000, absent=setup.laws.uniform(0.6, 0.9))
    return triples, HiddenRates(levels, prior, setup.steady(triples))


def hubs(setup: Setup) -> Built:
    """Steady rates, where a few subjects and objects have most of the events."""
    objects, skew = int(setup.laws.integers(20, 50)), setup.laws.uniform(0.8, 1.3)
    triples = setup.grid(objects)
    levels, prior = _rates(setup, 2, 10, absent=0.5)
    activity = ((triples.subject + 1) / setup.subjects) ** -0.8 / 5
    scale = activity * (triples.object + 1.0) ** -skew / 10
    return triples, HiddenRates(levels, prior, scale[:, None] * setup.steady(triples))


def growth(setup: Setup) -> Built:
    """Subjects keep joining, and everyone's rate grows."""
    triples, factor = setup.grid(int(setup.laws.integers(5, 15))), setup.laws.uniform(2, 10)
    levels, prior = _rates(setup, 0.6, 30, absent=0.6)
    trend = factor ** np.linspace(-1, 0, setup.axis.steps)
    return triples, HiddenRates(levels, prior, setup.joined(triples) * trend)


def regimes(setup: Setup) -> Built:
    """Each series switches between a quiet and a busy rate, at hidden times."""
    busy, ratio, stay = setup.laws.uniform(0.2, 0.8), setup.laws.uniform(8, 40), setup.laws.uniform(25, 80)
    triples, (wakes, rests) = setup.few_each(), (0.5 / stay, 1 / stay)
    moves = np.array([[1 - wakes, wakes], [rests, 1 - rests]])
    levels = setup.pace * np.array([busy / ratio, busy])
    return triples, HiddenRates(levels, np.array([2, 1]) / 3, setup.steady(triples), moves)


def churn(setup: Setup) -> Built:
    """Customers join, buy at a rate of their own, and leave without a word."""
    levels, prior = _rates(setup, setup.laws.uniform(0.2, 0.6), 10, absent=0)
    leaves, triples = 1 / setup.laws.uniform(60, 200), setup.few_each(1)
    moves = (1 - leaves) * np.eye(len(levels))
    moves[:, 0] += leaves
    return triples, HiddenRates(levels, prior, setup.joined(triples), moves)


def seasons(setup: Setup) -> Built:
    """Each object sells around its own time of the year."""
    sharpness, peaks, triples = setup.laws.uniform(1, 4), setup.laws.uniform(0, 365, 20), setup.few_each()
    levels, prior = _rates(setup, 300 / setup.axis.steps, 4, absent=0)
    phase = 2 * np.pi * (setup.calendar("ordinal_day") - peaks[triples.object, None]) / 365.25
    return triples, HiddenRates(levels, prior, np.exp(sharpness * (np.cos(phase) - 1)))


def bursts(setup: Setup) -> Built:
    """Self-exciting series: each event makes more of them likely for a while."""
    base, offspring = setup.laws.uniform(0.01, 0.05), setup.laws.uniform(0.4, 0.85)
    decay, triples = float(np.exp(-1 / setup.laws.uniform(3, 12))), setup.few_each()
    return triples, SelfExciting(np.full(triples.size, base), offspring * (1 - decay), decay)


def gaps(setup: Setup) -> Built:
    """Each series repeats after a period of its own, with jitter."""
    periods, jitter = setup.laws.integers(4, 36, 3), setup.laws.choice([0, 0.03, 0.1])
    triples = setup.few_each()
    period = setup.members.choice(periods, (triples.size, 1))
    start = np.arange(setup.axis.steps) < periods.max()
    return triples, Chains(start / start.sum(), np.ones((1, 1)), _waits(period, jitter))


def subscriptions(setup: Setup) -> Built:
    """Subscribers join, pay after each period, and may cancel after any payment."""
    period, jitter = setup.laws.choice([7, 14, 28, 30]), setup.laws.choice([0, 0, 0.04])
    renews, triples = setup.laws.uniform(0.8, 0.97), setup.few_each(1)
    waits = _waits(np.full((triples.size, 1), period), jitter)
    return triples, Chains(_any_time(setup), np.full((1, 1), renews), waits)


def steps(setup: Setup) -> Built:
    """Cases pass through the steps of a process, skip some, repeat none, and end."""
    states = int(setup.laws.integers(4, 9))
    moves = np.zeros((states, states + 2))
    for state in range(states - 1):
        moves[state, state + 1 : state + 4] = setup.laws.dirichlet([4, 1, 0.5])
    waits = _waits(setup.laws.integers(2, 12, (1, states)), setup.laws.uniform(0.1, 0.4))
    subject, object = np.indices((setup.subjects, states)).reshape(2, -1)
    process = Chains(_any_time(setup), moves[:, :states], waits.repeat(setup.subjects, axis=0))
    return Triples(subject, np.zeros_like(subject), object), process


def weekdays(setup: Setup) -> Built:
    """Each series keeps to one day of the week."""
    return _appointments(setup, setup.calendar("weekday"), np.arange(1, 8))


def hours(setup: Setup) -> Built:
    """Each series keeps to one local hour of the day."""
    return _appointments(setup, setup.calendar("hour"), np.arange(6, 22))


def month_days(setup: Setup) -> Built:
    """Each series keeps to one day of the month."""
    return _appointments(setup, setup.calendar("day"), np.arange(1, 29))


def first_purchases(setup: Setup) -> Built:
    """Customers join and buy each product at most once, by its popularity and their group's taste."""
    objects, skew, groups = int(setup.laws.integers(40, 100)), setup.laws.uniform(0.5, 1), setup.laws.integers(1, 4)
    subject, object = np.indices((setup.subjects, objects)).reshape(2, -1)
    triples = Triples(subject, object % setup.relations, object)
    liking = (object + 3.0) ** -skew * np.where(subject % groups == object % groups, 1, 0.05)
    rate = liking / liking.mean() * 0.4 / setup.axis.steps
    return triples, OnceOnly(rate[:, None] * setup.joined(triples))


def _rates(setup: Setup, highest: float, ratio: float, absent: float) -> tuple[Floats, Floats]:
    """Levels and their prior: 0 with the chance `absent`, and otherwise even on a logarithmic scale."""
    levels = setup.pace * np.geomspace(highest / ratio, highest, 12)
    return np.append(0, levels), np.append(absent, np.full(12, (1 - absent) / 12))


def _waits(period: Ints, jitter: float) -> Floats:
    """Along a new last axis, the chance of each whole wait: a bell about the period, `jitter` periods wide."""
    wait, mean = np.arange(int(period.max() * (1 + 4 * jitter)) + 2), period[..., None]
    bell = np.exp(-0.5 * ((wait - mean) / (jitter * mean + 1e-3)) ** 2) * (wait > 0)
    return bell / bell.sum(axis=-1, keepdims=True)


def _any_time(setup: Setup) -> Floats:
    return np.full(setup.axis.steps, 1 / setup.axis.steps)


def _appointments(setup: Setup, field: Ints, slots: Ints) -> Built:
    lateness = [np.array([1.0]), np.array([0.8, 0.2]), np.array([0.6, 0.3, 0.1])][setup.laws.integers(3)]
    attendance, triples = setup.laws.choice([1, 0.9, 0.7]), setup.few_each()
    return triples, Appointments(field == setup.members.choice(slots, (triples.size, 1)), attendance * lateness)


class Scenario(NamedTuple):
    build: Callable[[Setup], Built]
    resolutions: tuple[str, ...] = RESOLUTIONS
    unit: str | None = None
    """The step, where a resolution has a choice."""
    steps: tuple[int, int] = (250, 450)
    """The least and the most in the record."""
    horizon: int = 30
    """The longest window that is asked about."""
    layouts: tuple[str, ...] = ("two kinds", "bipartite", "one kind", "undirected")


_DAILY, _FINE = ("dates", "seconds", "microseconds"), ("seconds", "microseconds")
_CUSTOMERS = ("two kinds", "bipartite")

SCENARIOS = {
    scenario.build.__name__: scenario
    for scenario in (
        Scenario(poisson),
        Scenario(bursts),
        Scenario(gaps),
        Scenario(weekdays, _DAILY, "d", horizon=10),
        Scenario(hours, _FINE, "h", (700, 1200)),
        Scenario(month_days, _DAILY, "d", (700, 1200)),
        Scenario(seasons, _DAILY, "d", (1300, 1800)),
        Scenario(subscriptions, layouts=_CUSTOMERS),
        Scenario(churn, layouts=_CUSTOMERS),
        Scenario(steps, steps=(120, 200), horizon=15, layouts=_CUSTOMERS),
        Scenario(regimes),
        Scenario(growth),
        Scenario(hubs),
        Scenario(first_purchases, steps=(120, 200), layouts=_CUSTOMERS),
    )
}
