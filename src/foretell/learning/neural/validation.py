"""The validation score of the models that rank entities."""

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.data.rows import Rows

_EVENTS = 2000


def validation_sample(valid: Rows) -> Rows:
    """Evenly spaced validation events, in order of time."""
    return valid.take(np.argsort(valid.time, kind="stable")[:: max(1, -(-valid.size // _EVENTS))])


def reciprocal_ranks(scores: Floats, truth: Ints) -> Floats:
    """Of `truth` [Q] among `scores` [Q, N]: 0 where it is unknown, and NaN where its score is."""
    own = scores[np.arange(len(truth)), np.maximum(truth, 0), None]
    ranks = ((scores > own).sum(axis=1) + (scores >= own).sum(axis=1) + 1) / 2
    return np.where(np.isnan(own[:, 0]), np.nan, (truth >= 0) / ranks)
