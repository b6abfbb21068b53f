"""`Curves`: each group's rates in the bins to come, as the smoother gives them and the head corrects them.

A group has three rates: of events, of sets, and a hazard. With ν the hazard summed over a window, and φ the group's
frailty, the chance that the window stays empty is (1 + φν)^(−1/φ).
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.learning.calibration import most_likely
from foretell.learning.head import Examples, Head, HeadShape, Inputs, Loss, Scaler, Schedule, fit_head
from foretell.learning.head.network import initial
from foretell.tasks.expect.features import FEATURES, Snapshots
from foretell.tasks.expect.replays import Replays
from foretell.tasks.expect.series import EVENTS, VISITS
from foretell.tasks.expect.smoother import Smoother, excess_noise
from foretell.tasks.expect.timeframe import Timeframe

HAZARD = VISITS

_KNOTS = 4  # of each rate's correction, over the bins
_OUTPUTS = 3 * _KNOTS + 1
_SHAPE = HeadShape(len(FEATURES), outputs=_OUTPUTS, width=32, lead=0)
_SCHEDULE = Schedule(passes=3, batch=32, rate=0.012, decay=0.2, least_steps=200)
_ROWS = 16  # examples that the head takes as one query
_LEAST_GROUPS, _LEAST_VISITS = 200, 3000  # for a head with hidden units
_LINEAR_EXAMPLES = 4000
_LINEAR_PRECISION = 300.0
_SMALL = 30_000  # examples; with fewer, several heads are averaged
_EVEN = 30.0  # expected clumps of events, beyond which an example's weight falls
_MANY = 40.0  # visits
_CHANCES = 4.0  # the weight of their loss, beside that of the counts
_LIMITS = -10, 7  # of a correction


class _Targets(NamedTuple):
    start: Floats
    """[N, 3, B] the smoother's rates times the exposures."""
    counts: Floats
    count_weights: Floats
    weights: Floats
    """[N, B] of the chances."""
    frailty: Floats

    def packed(self) -> Floats:
        """[N, 8 B + 1]"""
        return np.hstack([field.reshape(len(field), -1) for field in self], dtype=np.float32)


class _Packed(NamedTuple):
    targets: Floats


@dataclass(frozen=True)
class Curves:
    smoother: Smoother
    basis: Floats
    """[outputs, 3 B + 1]: from outputs to the corrections, in logarithms, of the rates and the frailty."""
    heads: tuple[Head, ...] = ()
    busy: Smoother | None = None
    """For the groups with many visits. They are too few to steer the head, and their own past says the most."""
    many: float = _MANY
    """The visits at which that smoother has half the say."""

    @classmethod
    def fit(cls, replays: Replays | None, frame: Timeframe, groups: int, visits: int, seed: int) -> "Curves":
        curves = cls(Smoother.fit(replays, frame), _basis(frame))
        if replays is None:
            return curves
        rates, frailty = curves.start(replays.snapshots)
        start = rates * replays.exposures[:, None] + np.float32(1e-9)
        clumps = replays.snapshots.clumps[..., None]
        noise = np.sqrt(clumps * np.median(clumps, axis=0)) * (1 + start[:, :HAZARD] / (clumps * _EVEN))
        targets = _Targets(start, replays.counts, replays.weights[:, None] / noise, replays.weights, frailty)
        if groups < _LEAST_GROUPS or visits < _LEAST_VISITS:
            return replace(curves, heads=(curves._fitted_line(replays, targets),))
        seen = replays.snapshots.visits
        many = max(float(np.quantile(seen, 0.95)), _MANY)
        if len(among := np.flatnonzero(seen >= many / 2)):
            curves = replace(curves, busy=Smoother.fit(replays, frame, among), many=many)
        seeds = range(3 * seed, 3 * seed + (3 if len(start) < _SMALL else 1))
        return replace(curves, heads=tuple(curves._fitted_head(replays.snapshots, targets, own) for own in seeds))

    def start(self, snapshots: Snapshots) -> tuple[Floats, Floats]:
        """The smoother's rates [N, 3, B] and frailty [N]."""
        rates, slot = self.smoother.rates(snapshots), snapshots.slot.astype(np.float32)[:, None] + 1e-9
        taken = np.minimum(rates[:, VISITS] * slot, 1 - 0.3 / (snapshots.visits[:, None] + 1))
        # Where nearly every tick has a visit, only the count tells how sure that is.
        rates[:, HAZARD] = np.maximum(-np.log1p(-taken) / slot, taken * rates[:, EVENTS] / snapshots.clumps[:, :1])
        return rates, 1 / (snapshots.visits + 1)

    def __call__(self, snapshots: Snapshots) -> tuple[Floats, Floats]:
        rates, frailty = self.start(snapshots)
        factors = self.factors(snapshots.features)
        rates *= factors[:, :-1].reshape(rates.shape)
        if self.busy is not None:
            share = 1 / (1 + (self.many / snapshots.visits) ** 2)[:, None, None]
            rates[:, :HAZARD] += share * (self.busy.rates(snapshots) - rates)[:, :HAZARD]
        return rates, frailty * factors[:, -1]

    def factors(self, features: Floats) -> Floats:
        """[N, 3 B + 1] on the smoother's rates and frailty."""
        outputs = np.zeros((len(features), _OUTPUTS), np.float32)
        for head in self.heads:
            outputs += head(_inputs(features[None]))[0] / len(self.heads)
        return np.exp(np.clip(outputs @ self.basis, *_LIMITS))

    def _fitted_line(self, replays: Replays, targets: _Targets) -> Head:
        """A head without hidden units, at the mode of its posterior. It is the same for every seed."""
        rows = replays.some(_LINEAR_EXAMPLES)
        some, features = _Targets._make(field[rows] for field in targets), replays.snapshots.features[rows]
        # The bins tell of the same events, and counts may be noisier than Poisson's.
        scale = np.float32(len(replays.counts) / len(rows) / max(some.weights.shape[1] / 2, 1))
        means = some.start[:, :HAZARD]
        weights = some.weights[:, None] + np.float32(1e-20)
        variances = means * weights / (some.count_weights + 1e-20)
        noise = np.float32(max(excess_noise(weights, means, some.counts, variances), 1))
        some = some._replace(count_weights=some.count_weights * scale / noise / 2, weights=some.weights * scale / 2)
        packed, scaler = some.packed().T.copy(), Scaler.fit(features)
        scaler = replace(scaler, spread=np.ones_like(scaler.spread))
        terms = np.column_stack([scaler.standard(features), np.ones(len(rows), np.float32)])

        def misfit(factors: Floats) -> tuple[float, Floats]:
            value, slope = _misfit(terms @ factors.astype(np.float32), packed, self.basis)
            return value, terms.T @ slope

        precision = np.full((terms.shape[1], _OUTPUTS), _LINEAR_PRECISION)
        precision[-1], precision[-1, -1] = 30, 0.5
        precision[np.flatnonzero(np.char.startswith(FEATURES.names, "scheduled"))] = 3
        curvature = (
            (np.sum(some.count_weights * means, axis=(1, 2)) @ terms**2)[:, None] * np.mean(self.basis**2, axis=1) * 3
        )
        found = most_likely(misfit, np.zeros_like(precision), precision, curvature=curvature, tolerance=1e-6, steps=30)
        shape = replace(_SHAPE, width=1)
        head = Head(shape, scaler, 0 * initial(shape, np.random.default_rng(0)))
        head.weights.skip[:], head.weights.last_bias[:] = found[:-1], found[-1]
        return head

    def _fitted_head(self, snapshots: Snapshots, targets: _Targets, seed: int) -> Head:
        # Groups stay together, so that what training holds out are other groups.
        rng, groups = np.random.default_rng(seed), snapshots.groups
        order = np.argsort(rng.integers(0, 30, groups[-1] + 1)[groups] + rng.random(len(groups)))
        order = np.resize(order, (-(-len(order) // _ROWS), _ROWS))
        scale = 1 / targets.weights.sum(axis=1).mean()
        targets = targets._replace(
            count_weights=targets.count_weights * scale, weights=targets.weights * scale * _CHANCES
        )
        examples = Examples(_inputs(snapshots.features[order]), _Packed(targets.packed()[order]))

        def loss(known: _Packed) -> Loss:
            def of(outputs: Floats, queries: Ints) -> tuple[float, Floats]:
                some = known.targets[queries].reshape(len(queries) * _ROWS, -1).T.copy()
                value, slope = _misfit(outputs.reshape(-1, _OUTPUTS), some, self.basis)
                return value, slope.reshape(outputs.shape)

            return of

        return fit_head(_SHAPE, lambda _: [examples], len(order), loss, _SCHEDULE, seed)[0]


def chance_of(hazard: Floats, frailty: Floats) -> Floats:
    return -np.expm1(-np.log1p(frailty * hazard) / frailty)


def _inputs(features: Floats) -> Inputs:
    return Inputs(features, np.zeros((*features.shape[:2], 0), np.uint16), np.zeros((len(features), 0), np.int32))


def _basis(frame: Timeframe) -> Floats:
    """Polynomials in a bin's depth, the higher ones smaller, so that the level is learned first."""
    curve = np.polynomial.legendre.legvander(2 * frame.depths - 1, _KNOTS - 1).T / 2.0 ** np.arange(_KNOTS)[:, None]
    basis = np.zeros((_OUTPUTS, 3 * frame.bins + 1), np.float32)
    basis[:-1, :-1], basis[-1, -1] = np.kron(np.eye(3), curve), 2
    return basis


def _misfit(outputs: Floats, targets: Floats, basis: Floats) -> tuple[float, Floats]:
    """Poisson's for the counts, and the log loss of "at least one" in each bin and from now to each bin's end.

    `targets` [8 B + 1, N] are `_Targets.packed`, turned so that NumPy's inner loops run over the examples.
    """
    bins = len(targets) // 8
    start, counts, count_weights, weights, frailty = np.split(targets, np.cumsum([3, 2, 2, 1]) * bins)
    logs = np.clip(basis.T @ outputs.T, *_LIMITS)
    slope = np.exp(logs)
    slope[:-1] *= start
    means, hazards, frailty = slope[: 2 * bins], slope[2 * bins : -1], frailty * slope[-1]
    value = np.vdot(count_weights, means - counts * logs[: 2 * bins])
    means -= counts
    means *= count_weights

    windows = _windows(bins)
    hazard, came, weights = windows @ hazards, windows @ counts[:bins] > 0, np.vstack([weights, weights])
    growth = 1 + frailty * hazard
    # Where single precision has lost the hazard in that sum, the logarithm is close to the hazard itself.
    total = np.where(growth > 1.001, np.log(growth) / frailty, hazard)
    chance = np.maximum(1 - np.exp(-np.minimum(total, 30)), 1e-4)
    value += np.vdot(weights, np.where(came, -np.log(chance), total))
    by_total = weights * (1 - came / chance)
    by_hazard = by_total / growth
    hazards *= windows.T @ by_hazard
    slope[-1] = np.sum(by_hazard * hazard - by_total * total, axis=0)
    return float(value), slope.T @ basis.T


@cache
def _windows(bins: int) -> Floats:
    """[2 B, B]: each bin alone, and with all before it."""
    return np.vstack([np.eye(bins, dtype=np.float32), np.tri(bins, dtype=np.float32)])
