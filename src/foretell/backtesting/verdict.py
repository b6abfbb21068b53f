"""Whether a model beat the best baseline, from the differences of their scores on the same cases."""

from collections.abc import Mapping, Sequence

import numpy as np

from foretell.backtesting.glossary import BASELINES
from foretell.base.arrays import Array, Floats
from foretell.metrics.intervals import mean_interval
from foretell.results.report import Comparison, Outcome

_LEAST_CASES = 30
_LEAST_GROUPS = 5
_CLEAR_GAIN = 0.2  # of the baseline's score. An interval that holds both this and zero settles nothing
_LEAST_CLEAR_GAIN = 0.02


def compare(
    scores: Mapping[str, Floats],
    measure: str,
    cases: int,
    unit: str,
    groupings: Sequence[Array | None] = (),
) -> tuple[Comparison, ...]:
    """Each model beside the best of the `BASELINES`. If there are only baselines, the first beside the others.

    Args:
        scores: By label, the values whose mean is the `measure`, in one order for all. Higher is better.
        cases: How many `unit` the scores rest on.
        groupings: Ways in which the values may depend on each other, such as by subject and by period. The widest
            of their intervals counts, and none is narrower than that of independent values.
    """
    means = {label: float(values.mean()) if len(values) else np.nan for label, values in scores.items()}
    usable = [each for each in groupings if each is not None and len(np.unique(each)) >= _LEAST_GROUPS]
    found = []
    for model in [label for label in scores if label not in BASELINES] or list(scores)[:1]:
        rivals = [label for label in scores if label in BASELINES and label != model]
        best = max(rivals or [model], key=means.__getitem__)
        low = high = None
        outcome: Outcome = "too few"
        known = bool(np.isfinite(means[model] - means[best]))
        if known and cases >= _LEAST_CASES:
            intervals = [mean_interval(scores[model] - scores[best], groups) for groups in (None, *usable)]
            _, low, high = max(intervals, key=lambda interval: interval[2])
            outcome = _outcome(low, high, means[best])
        ours, theirs = (means[label] if known else None for label in (model, best))
        found.append(Comparison(model, outcome, best, measure, ours, theirs, low, high, cases, unit))
    return tuple(found)


def _outcome(low: float, high: float, baseline: float) -> Outcome:
    if low > 0 or high < 0:
        return "better" if low > 0 else "worse"
    return "too few" if high > max(_CLEAR_GAIN * abs(baseline), _LEAST_CLEAR_GAIN) else "no better"
