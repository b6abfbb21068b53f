"""`HazardNetwork`: the mixture of first guesses, and heads that correct it as far as held-out cases bear out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints, stacked
from foretell.data.rows import Rows
from foretell.graph.history import History
from foretell.learning.calibration import most_likely
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Schedule, fit_head
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.batch import triple_batch
from foretell.models.evidence.events.describe import EventStatistics
from foretell.models.evidence.settings import Evidence
from foretell.models.evidence.timing import patterns as p
from foretell.models.evidence.timing.cases import Cases
from foretell.models.evidence.timing.mixture import SPIKES, Members, MixedHazard, Mixture, Terms, window_shares
from foretell.tasks.predict.ranker import oriented
from foretell.tasks.when.hazard import interval_of

_OWN = FeatureSchema(
    Feature("delay", "context", (0.1,)),  # until the window opens
    Feature("lapsed", "context"),
    Feature("class", "repeats", (RAW,) * p.CLASSES),
    Feature("visits", "repeats", (0.5, 0.5, 0.03)),  # how many, the events in each, and how their gaps vary
    Feature("active", "repeats", (1e-3, 1e-3, 0.1, 0.1)),  # rates while active, and the events missed at each
    Feature("guess", "repeats", (1e-7, 1e-7)),  # the mixture's smooth rate, at first and later
    Feature("schedule", "rhythm", (1, 0.01, 0.02, 0.02, 0.1)),  # evidence, jitter, skips, strays, periods since
    Feature("habit", "rhythm", (1,)),
    Feature("to_come", "rules", (0.01,) * 4),  # for each delay
    Feature("median_delay", "rules", (0.01,) * 4),
    Feature("trigger_age", "rules", (0.01,) * 4),
    Feature("members", "repeats", (1e-3,) * 4),  # of an open object: the largest hazard and the rest, soon and later
)
FEATURES = FeatureSchema(*f.FEATURES.features, *_OWN.features)

SIGNALS = 3
"""Of each interval: the mixture's rate, the calendar's weight and the triple's age, as logarithms."""
FIXED_OUTPUTS = SPIKES + 1 + SIGNALS
"""The head gives the logarithms of factors: for each sharp hazard, a level, a power of each signal, and then a shift
for each interval."""

_FOLDS = 3
_AMPLE = 10_000, 100_000  # events and cases, with which one head serves
_LEAST_GAIN = 1.5  # in the held-out log-likelihood of each fold, without which heads are not worth their noise
_LEAST = 60  # events that a head needs
_LEAST_STEPS, _BATCH = 120, 512
_TRUST_PRECISION = 4.0, 12.0  # of the trust that all classes share, and of each one's own


class Guesses(NamedTuple):
    """All that is known of Q queries before any weight."""

    patterns: p.Patterns
    edges: Floats
    smooth: Floats
    """[Q, B, SMOOTH]."""
    exposures: Floats
    """[Q, B]."""
    windows: Floats
    members: Members | None

    @classmethod
    def of(cls, history: History, patterns: p.Patterns, edges: Floats, members: Members | None = None) -> Self:
        exposures = patterns.exposures(np.broadcast_to(edges[:-1], (len(patterns.own), len(edges) - 1)), edges[1:])
        return cls(
            patterns,
            edges,
            patterns.smooth(edges, history.scales),
            exposures,
            window_shares(patterns, history.scales),
            members,
        )

    def mixed(self, mixture: Mixture) -> MixedHazard:
        weights = mixture.of(self.patterns.own["kind"], self.windows)
        rates = np.vecdot(self.smooth, weights[:, None, : p.SMOOTH]) + np.float32(1e-30)
        return MixedHazard(self.edges, self.patterns, rates, self.exposures, weights[:, p.SMOOTH :], self.members)

    def outcomes(self, waits: Floats, came: Bools) -> tuple[Terms, Terms]:
        """For whole `waits` that passed: the exposure of each interval, and the sum of each sharp hazard.

        An event counts as falling in a cell as long as the first interval, so that no density is infinite.
        """
        at = np.arange(len(waits)), interval_of(self.edges, waits)
        ends = waits[:, None] + [0, self.edges[1]]
        partial = self.patterns.exposures(self.edges[at[1], None], ends)
        before, during = (
            self.exposures * (np.arange(len(self.edges) - 1) < at[1][:, None]),
            np.zeros_like(self.exposures),
        )
        before[at], during[at] = partial[:, 0], np.maximum(partial[:, 1] - partial[:, 0], 0)
        largest, others = self.members.cumulative(ends) if self.members else np.zeros((2, *ends.shape))
        sharp = np.dstack([self.patterns.sharp(ends), others])
        fixed = np.maximum(largest[:, 1] - largest[:, 0], 0)
        return Terms(before, during, fixed, came), Terms(sharp[:, 0], np.diff(sharp, axis=1)[:, 0].clip(0), fixed, came)

    def mixture_terms(self, waits: Floats, came: Bools) -> Terms:
        exposed, sharp = self.outcomes(waits, came)
        smooth = [(each[:, None].astype(np.float32) @ self.smooth)[:, 0] for each in exposed[:2]]
        return sharp._replace(before=np.hstack([smooth[0], sharp.before]), during=np.hstack([smooth[1], sharp.during]))


def head_inputs(
    history: History, statistics: EventStatistics, queries: Rows, guess: MixedHazard
) -> tuple[Inputs, Floats]:
    """The head's inputs, and the signals [Q, B, SIGNALS]."""
    own, schedules, edges = guess.patterns.own, guess.patterns.schedules, guess.edges
    unit, never, middle = history.scales[0], f.NEVER * history.scales[-1], len(edges) // 2
    shared = triple_batch(history.index, statistics, oriented(queries, "object", history.inverse_bit)).inputs
    period, triggered = np.where(schedules["period"] > 0, schedules["period"], np.inf), own["delays"] >= 0
    since, after = np.minimum(own["now"] - own["latest"], never), own["opens"] - own["now"]
    members = np.zeros((queries.size, 4))
    if guess.members is not None:
        members = np.hstack(guess.members.cumulative(np.tile(edges[[middle // 2, middle]], (queries.size, 1))))
    schedule = [
        schedules["jitter"] / period,
        schedules["skip"],
        schedules["strays"],
        since * schedules["tick"] / period,
    ]
    values = {
        "delay": after / unit,
        "lapsed": own["lapsed"],
        "class": own["kind"][:, None] == np.arange(p.CLASSES),
        "visits": np.column_stack([own["visits"], own["per_visit"], own["variation"].clip(0)]),
        "active": np.hstack([own["levels"][:, p.ACTIVE :] * unit, own["missed"]]),
        "guess": guess.rates[:, [0, middle]] * unit,
        "schedule": np.column_stack([schedules["evidence"], *schedule]),
        "habit": guess.patterns.profiles["habit_evidence"],
        "to_come": own["to_come"].clip(0),
        "median_delay": np.where(triggered, np.minimum(own["due"], never), never) / unit,
        "trigger_age": np.where(triggered, np.minimum(own["now"][:, None] - own["triggers"], never), never) / unit,
        "members": members,
    }
    features = np.hstack([shared.features[:, 0], _OWN.transformed(_OWN.matrix(values, (queries.size,)))])
    signals = np.empty((*guess.rates.shape, SIGNALS), np.float32)
    signals[..., 0] = guess.rates / guess.rates[:, middle, None] + 1e-3
    signals[..., 1] = guess.exposures / np.diff(edges) + 0.01
    ages = (since + after)[:, None] + (edges[:-1] + edges[1:]) / 2
    signals[..., 2] = ages / ages[:, middle, None]
    # Many cases share one outcome, so weights for particular entities would only memorise it.
    inputs = Inputs(features[:, None], shared.tokens[..., :-1].copy(), shared.contexts[:, :-1].copy())
    return inputs, np.log(signals, out=signals) / 2


def _factors(outputs: Floats, signals: Floats) -> Floats:
    """[Q, B + SPIKES]: for each interval's rate, and for each sharp hazard."""
    sharp, level, powers, shifts = np.split(outputs, [SPIKES, SPIKES + 1, FIXED_OUTPUTS], axis=1)
    return np.exp(np.clip(np.hstack([level + shifts + np.vecdot(signals, powers[:, None]), sharp]), -15, 15))


class Targets(NamedTuple):
    """`Terms` under the mixture, for each interval and each sharp hazard; and the signals."""

    before: Floats
    during: Floats
    fixed: Floats
    came: Bools
    signals: Floats

    @classmethod
    def of(cls, guesses: Guesses, guess: MixedHazard, signals: Floats, waits: Floats, came: Bools) -> Self:
        smooth, sharp = guesses.outcomes(waits, came)
        weights: Floats = np.hstack([guess.rates, guess.amplitudes])
        before, during = (
            (np.column_stack([smooth[i], sharp[i]]).astype(float) * weights).astype(np.float32) for i in (0, 1)
        )
        return cls(before, during, sharp.fixed.astype(np.float32), came, signals.astype(np.float16))

    def loss(self, outputs: Floats, cases: Ints) -> tuple[float, Floats]:
        terms, signals = Terms._make(column[cases] for column in self[:4]), self.signals[cases].astype(np.float32)
        factors = _factors(outputs[:, 0], signals)
        before, during = terms.before * factors, terms.during * factors
        losses, slope = terms.misfit(before.sum(axis=1), during.sum(axis=1, dtype=np.float64))
        slopes = np.minimum(before, 20) + np.maximum(during * slope[:, None], -1).astype(np.float32)
        smooth = slopes[:, :-SPIKES]
        parts = [slopes[:, -SPIKES:], smooth.sum(axis=1, keepdims=True), (smooth[:, None] @ signals)[:, 0], smooth]
        return float(losses.sum()), np.hstack(parts)[:, None]


@dataclass(frozen=True)
class HazardNetwork:
    mixture: Mixture
    heads: tuple[Head, ...]
    trust: Floats
    """[class]: the share of the heads' mean correction that is made."""

    def hazard(self, history: History, statistics: EventStatistics, queries: Rows, guesses: Guesses) -> MixedHazard:
        guess = guesses.mixed(self.mixture)
        if not self.heads:
            return guess
        inputs, signals = head_inputs(history, statistics, queries, guess)
        outputs: Floats = np.stack([head(inputs)[:, 0] for head in self.heads]).mean(axis=0)
        factors = _factors(outputs * self.trust[guess.patterns.own["kind"], None], signals)
        rates, amplitudes = guess.rates * factors[:, :-SPIKES], guess.amplitudes * factors[:, -SPIKES:]
        return MixedHazard(guess.edges, guess.patterns, rates, guess.exposures, amplitudes, guess.members)


def fit_heads(
    settings: Evidence, shape: HeadShape, chunks: Iterable[tuple[Array, ...]], cases: Cases, seed: int
) -> tuple[tuple[Head, ...], Floats]:
    """Heads and their trust. Each chunk holds `Inputs`, `Targets` and the classes of the next cases."""
    trust, events = np.zeros(p.CLASSES, np.float32), cases.events()
    if events < _LEAST:
        return (), trust
    *columns, kinds = stacked(chunks, cases.size)
    inputs, targets = Inputs(*columns[:3]), Targets(*columns[3:])
    ample = events >= _AMPLE[0] and cases.size >= _AMPLE[1]
    folds = cases.folds(10 if ample else _FOLDS)
    worth = cases.worth(kinds, p.CLASSES)
    heads, outputs = [], np.zeros((cases.size, 1, shape.outputs), np.float32)
    for fold in range(1 if ample else _FOLDS):
        held, own = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        if not len(held) or not len(own):
            break
        batch = min(_BATCH, len(own) // 64 + 32)
        passes = max(
            settings.passes * (1 if ample else 2 / 3),
            _LEAST_STEPS * settings.passes / Evidence.passes * batch / len(own),
        )
        schedule = Schedule(passes, batch, rate=0.004, decay=2, table_decay=10, orthogonal=2, least_steps=0)
        examples = Examples(inputs.take(own), Targets._make(column[own] for column in targets))
        loss: Callable[[Targets], Loss] = lambda some: some.loss  # noqa: E731
        heads.append(fit_head(shape, lambda _, some=examples: [some], len(own), loss, schedule, seed + fold)[0])  # type: ignore[misc]
        outputs[held] = heads[-1].forward(inputs.take(held)).outputs
        trust, gain = _trust(targets, outputs, kinds, worth, np.flatnonzero(folds <= fold))
        if gain < _LEAST_GAIN * (fold + 1) and trust.max() < 0.6:
            return (), trust * 0
    return tuple(heads), trust


def _trust(targets: Targets, outputs: Floats, kinds: Ints, worth: Floats, held: Ints) -> tuple[Floats, float]:
    """For each class, the share of the held-out corrections under which the outcomes are likeliest; and the gain."""
    held = held[:: len(held) // 12_000 + 1]
    classes = [held[kinds[held] == kind] for kind in range(p.CLASSES)]

    def misfit(parts: Floats) -> tuple[float, Floats]:
        value, slopes = 0.0, np.zeros(p.CLASSES)
        for kind, own in enumerate(classes):
            if len(own):
                loss, slope = targets.loss(outputs[own] * np.float32(parts[0] + parts[1 + kind]), own)
                value, slopes[kind] = value + loss * worth[kind], np.sum(slope * outputs[own]) * worth[kind]
        return value, np.append(slopes.sum(), slopes)

    events = np.array([targets.came[own].sum() for own in classes]) * worth
    precision = np.repeat(_TRUST_PRECISION, [1, p.CLASSES])
    curvature = np.append(events.sum(), events) / 2
    parts = most_likely(misfit, np.zeros(1 + p.CLASSES), precision, curvature=curvature, tolerance=1e-5, steps=8)
    return np.clip(parts[0] + parts[1:], 0, 1).astype(np.float32), misfit(0 * parts)[0] - misfit(parts)[0]
