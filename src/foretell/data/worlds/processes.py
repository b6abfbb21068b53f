"""Point processes in whole steps, each with its exact forecast.

A process is many series, one for each triple. `simulate` gives counts of the shape (series, steps). `forecast` is
handed only the counts so far, so no hidden state of the simulation can reach the truth.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from foretell.base.arrays import Array, Bools, Floats


class Future(NamedTuple):
    """Steps are counted from the end of the record."""

    counts: Floats
    """(series, steps): the expected events."""
    silence: Callable[[int], Floats]
    """From a delay, (series, steps − delay): the chance of no event from the delay to the end of each step."""
    single: bool = False
    """Whether a series has at most one event in a step."""
    subject_silence: Callable[[int], Floats] | None = None
    """The same as `silence` for each whole subject, where its series depend on each other."""
    first: Floats | None = None
    """With `subject_silence`, (series,): the chance that the subject's next event is of this series."""


class Process(Protocol):
    def simulate(self, rng: np.random.Generator, steps: int) -> Array: ...

    def forecast(self, past: Array, ahead: int) -> Future: ...


def sample(rng: np.random.Generator, chances: Floats) -> Array:
    """One column for each row. A row that sums to less than 1 may give the number of columns."""
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)).sum(axis=1)


@dataclass(frozen=True)
class HiddenRates:
    """Poisson counts at the rate `levels[state] × scale[series, step]`, where the state is a hidden Markov chain."""

    levels: Floats
    prior: Floats
    scale: Floats
    moves: Floats | None = None
    """(state, next state). Without it a series keeps its state."""

    def simulate(self, rng: np.random.Generator, steps: int) -> Array:
        state = rng.choice(len(self.prior), len(self.scale), p=self.prior)
        if self.moves is None:
            return rng.poisson(self.levels[state, None] * self.scale)
        counts = np.empty(self.scale.shape, np.int64)
        for step in range(steps):
            counts[:, step] = rng.poisson(self.levels[state] * self.scale[:, step])
            state = sample(rng, self.moves[state])
        return counts

    def forecast(self, past: Array, ahead: int) -> Future:
        now = past.shape[1]
        moves = np.eye(len(self.levels)) if self.moves is None else self.moves
        seen, exposure = past, self.scale[:, :now]
        if self.moves is None:
            seen, exposure = seen.sum(axis=1, keepdims=True), exposure.sum(axis=1, keepdims=True)
        belief, log_levels = self.prior, np.log(self.levels + 1e-300)
        for count, exposed in zip(seen.T, exposure.T, strict=True):
            likelihood = np.outer(count, log_levels) - np.outer(exposed, self.levels)
            belief = belief * np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
            belief = belief / belief.sum(axis=1, keepdims=True) @ moves
        beliefs = [belief := belief @ moves if step else belief for step in range(ahead)]
        scale = self.scale[:, now : now + ahead]

        def silence(delay: int) -> Floats:
            quiet, chances = beliefs[delay], []
            for exposed in scale.T[delay:]:
                quiet = quiet * np.exp(-np.outer(exposed, self.levels)) @ moves
                chances.append(quiet.sum(axis=1))
            return np.array(chances).T

        return Future((np.array(beliefs) @ self.levels).T * scale, silence)


@dataclass(frozen=True)
class SelfExciting:
    """A Hawkes process: each event adds `jump` to its series' rate, of which the share `decay` outlasts a step."""

    base: Floats
    jump: float
    decay: float

    def simulate(self, rng: np.random.Generator, steps: int) -> Array:
        counts, excess = np.empty((len(self.base), steps), np.int64), np.zeros(len(self.base))
        for step in range(steps):
            counts[:, step] = rng.poisson(self.base + excess)
            excess = self.decay * excess + self.jump * counts[:, step]
        return counts

    def forecast(self, past: Array, ahead: int) -> Future:
        excess = self.jump * past @ self.decay ** np.arange(past.shape[1])[::-1]
        means = [excess]
        for _ in range(ahead - 1):
            means.append(self.decay * means[-1] + self.jump * (self.base + means[-1]))

        def silence(delay: int) -> Floats:
            # The chance is exp(−a × base − b × excess) at the delay, and keeps that form at each step back.
            a = np.arange(1.0, ahead - delay + 1)
            b = (1 - self.decay**a) / (1 - self.decay)
            for _ in range(delay):
                spawned = -np.expm1(-b * self.jump)
                a, b = a + spawned, b * self.decay + spawned
            return np.exp(-np.outer(self.base, a) - np.outer(excess, b))

        return Future(self.base[:, None] + np.array(means).T, silence)


@dataclass(frozen=True)
class Appointments:
    """After each `due[series, step]` an event comes j steps late with the chance `lateness[j]`, or not at all.

    A series' appointments are at least `len(lateness)` steps apart.
    """

    due: Bools
    lateness: Floats

    def simulate(self, rng: np.random.Generator, steps: int) -> Array:
        series, step = np.nonzero(self.due)
        late = sample(rng, np.tile(self.lateness, (len(series), 1)))
        kept = (late < len(self.lateness)) & (step + late < steps)
        counts = np.zeros(self.due.shape, np.int64)
        counts[series[kept], (step + late)[kept]] = 1
        return counts

    def forecast(self, past: Array, ahead: int) -> Future:
        now, longest = past.shape[1], len(self.lateness)
        due, counts = self.due[:, now : now + ahead], np.zeros((len(past), ahead + longest))
        for late, chance in enumerate(self.lateness):
            counts[:, late : late + ahead] += chance * due
            if late:
                waiting = self.due[:, now - late] & ~past[:, now - late :].any(axis=1)
                counts[waiting, : longest - late] += self.lateness[late:] / (1 - self.lateness[:late].sum())

        def silence(delay: int) -> Floats:
            earlier, current, chances = np.ones(len(past)), np.ones(len(past)), []
            for step in range(delay, ahead):
                earlier = np.where(due[:, step], earlier * current, earlier)
                current = np.where(due[:, step], 1, current) - counts[:, step]
                chances.append(earlier * current)
            return np.array(chances).T

        return Future(counts[:, :ahead], silence, single=True)


@dataclass(frozen=True)
class OnceOnly:
    """Each series has at most one event, which comes at the rate `hazard[series, step]`."""

    hazard: Floats

    def simulate(self, rng: np.random.Generator, steps: int) -> Array:
        come = self.hazard.cumsum(axis=1) > rng.exponential(size=(len(self.hazard), 1))
        return np.diff(come, axis=1, prepend=False).astype(np.int8)

    def forecast(self, past: Array, ahead: int) -> Future:
        hazard = self.hazard[:, past.shape[1] :][:, :ahead] * ~past.any(axis=1, keepdims=True)
        counts = -np.diff(np.exp(-hazard.cumsum(axis=1)), axis=1, prepend=1)
        return Future(counts, lambda delay: 1 - counts[:, delay:].cumsum(axis=1), single=True)


@dataclass(frozen=True)
class Chains:
    """Semi-Markov chains, which may end. A chain has one series for each state, and entering the state is its event.

    With one state this is a renewal process. With several, no state may come twice.
    """

    start: Floats
    """(step,): when a chain enters state 0."""
    moves: Floats
    """(state, next state). What a row lacks of 1 is the chance that the chain ends there."""
    waits: Floats
    """(chain, state, steps): how long a chain stays in a state. Never 0 steps."""

    def simulate(self, rng: np.random.Generator, steps: int) -> Array:
        chains, states, _ = self.waits.shape
        counts = np.zeros((chains, states, steps), np.int8)
        chain, state = np.arange(chains), np.zeros(chains, np.int64)
        step: Array = rng.choice(steps, size=(chains,), p=self.start)
        while len(chain):
            counts[chain, state, step] = 1
            step, state = step + sample(rng, self.waits[chain, state]), sample(rng, self.moves[state])
            going = (step < steps) & (state < states)
            chain, state, step = chain[going], state[going], step[going]
        return counts.reshape(-1, steps)

    def forecast(self, past: Array, ahead: int) -> Future:
        chains, states, longest = self.waits.shape
        first = self._first_events(past.reshape(chains, states, -1), ahead + longest)

        def following(delay: int) -> Floats:
            """(chain, state, step): all events before the delay, and the first one from it on."""
            entries = first.copy()
            for step in range(delay):
                entries[:, :, step : step + longest] += self.moves.T @ (entries[:, :, step, None] * self.waits)
            return entries[:, :, :ahead]

        def chain_silence(delay: int) -> Floats:
            return 1 - following(delay).sum(axis=1)[:, delay:].cumsum(axis=1)

        counts = following(ahead).reshape(-1, ahead)
        if states == 1:
            return Future(counts, chain_silence, single=True)
        return Future(
            counts, lambda delay: 1 - counts[:, delay:].cumsum(axis=1), True, chain_silence, first.sum(axis=2).ravel()
        )

    def _first_events(self, past: Array, ahead: int) -> Floats:
        """(chain, state, step): each chain's next event, given that it has not come yet."""
        chains, _, longest = self.waits.shape
        now, chain, active = past.shape[2], np.arange(chains), past.sum(axis=1) > 0
        age = 1 + active[:, ::-1].argmax(axis=1)
        state = past[chain, :, now - age].argmax(axis=1)
        wait = age[:, None] + np.arange(ahead)
        remaining = np.where(wait < longest, self.waits[chain[:, None], state[:, None], wait % longest], 0)
        goes_on = self.moves[state].sum(axis=1)
        silent = np.maximum(1 - goes_on + goes_on * remaining.sum(axis=1), 1e-300)
        first = self.moves[state][:, :, None] * (remaining / silent[:, None])[:, None]
        unborn, start = ~active.any(axis=1), np.pad(self.start[now:], (0, ahead))
        first[unborn] = 0
        first[unborn, 0] = start[:ahead] / max(start.sum(), 1e-300)
        return first
