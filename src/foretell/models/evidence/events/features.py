"""The evidence about one triple at one time, declared once.

Kernels fill a record of raw values by name. The head sees log(value + floor) of each.
"""

import numpy as np

from foretell.base.arrays import Array, Floats
from foretell.graph.chains import SCALES
from foretell.learning.features import Feature, FeatureSchema

# A counter is the fading counts, then these. Ages are in units of the shortest time scale.
TOTAL, LAST, FIRST = SCALES, SCALES + 1, SCALES + 2
_COUNTER = (*[0.02] * SCALES, 0.3, 0.02, 0.1)
NEVER = 4.0  # the age of what has not happened, in units of the longest time scale

# The sources that put candidates forward. Each gives every candidate a share, and its shares sum to 1.
SOURCES = 19
OWN_FAST, OWN_SLOW, RULED, PARTNER_FAST, PARTNER_SLOW, POPULAR = range(6)
WALK, WALK_ENDING, WALK_STARTING, PEERS, WALK_RULED, COMPANY, LIKE = range(6, 13)
DUE, TOGETHER, STEP, TWO_STEPS, OWN_STEP, OWN_COUNT = range(13, SOURCES)
COUNTED = STEP  # from this one on, a source weighs as much as it has counted, as in a Dirichlet posterior

PAIR_TOKENS = 6  # the pair's latest events, as (relation, age)
OBJECT_TOKENS = 2  # the candidate's latest events with anyone
TOKENS = PAIR_TOKENS + OBJECT_TOKENS + 1  # and the candidate itself, if it is a relation or a busy entity


FEATURES = FeatureSchema(
    Feature("triple", "repeats", _COUNTER),
    Feature("triple_gap", "repeats", (0.02,)),  # between its last two times
    Feature("triple_lag", "repeats", (0.005,)),  # since its last time, until the subject's last of that relation
    Feature("triple_times", "repeats", (0.5,)),  # distinct times among the pair's latest events
    Feature("crowd", "repeats", (1.0, 0.02)),  # how many answers came at once with it, and the weight of that mean
    Feature("steps_since", "repeats", (0.5,)),  # the asker's distinct times since it was last the answer, from 1; or 0
    Feature("own_shares", "repeats", (1e-3, 1e-3)),
    Feature("overdue", "rhythm", (0.05,)),  # how far its age is from its last gap
    Feature("due", "rhythm", (0.002, 0.002, 0.02)),  # shares of its period: how early, how late, how irregular
    Feature("due_share", "rhythm", (2e-4,)),
    Feature("weekday", "rhythm", (0.3,)),  # how much more often than by chance the pair met on this weekday
    Feature("hour", "rhythm", (0.3,)),
    Feature("reverse", "pair", (0.02, 0.02, 0.3, 0.02)),  # fast count, slow count, total, age
    Feature("pair", "pair", _COUNTER),
    Feature("pair_lags", "pair", (0.005, 0.005)),  # since they last met, until each one's last event
    Feature("pair_times", "pair", (0.5,)),
    Feature("pair_latest", "pair", (0.5, 0.5)),  # events at their latest time, and those among them in the same role
    Feature("partner_shares", "pair", (1e-3, 1e-3)),
    Feature("rules", "rules", (2e-3, 2e-3, 2e-3, 0.1)),  # the sum of their rates, the best two, the best lift
    Feature("rule_share", "rules", (1e-3,)),
    Feature("walk_shares", "paths", (2e-4,) * (DUE - WALK)),
    Feature("shared", "paths", (0.05, 1e-3, 1e-3)),  # of the candidate's latest partners, those that the subject has
    Feature("step_shares", "steps", (2e-4, 2e-3, 2e-3, 2e-3)),  # together, after one step, two, the asker's own
    Feature("count_share", "repeats", (1e-3,)),
    Feature("role", "popularity", _COUNTER),  # the candidate in this relation, with anyone
    Feature("role_like", "popularity", (0.1, 0.02)),  # how like this relation its latest ones are; the same, faded
    Feature("candidate", "popularity", _COUNTER),
    Feature("popular_share", "popularity", (1e-3,)),
    Feature("blend", "blend", (1e-4, 1.0)),  # share and rank
    Feature("asker_role", "context", _COUNTER),
    Feature("asker", "context", _COUNTER),
    Feature("relation", "context", (0.1, 0.1)),  # fast and slow count
    Feature("novelty", "context", (0.03,)),  # the share of the relation's latest events that were first-time ones
    Feature("newcomers", "context", (0.005,)),  # and the share whose answer was new to everyone
    Feature("precedents", "context", (1.0, 1.0)),  # peers who went on from the asker's last step, and its last two
    Feature("upcoming", "context", (1.0,)),  # whether the next event is asked for, whenever it comes
    Feature("breadth", "context", (1.0, 1.0)),  # distinct partners lately, in this relation and in any
    Feature("habits", "context", (0.05,) * 5),  # see `describe._read_habits`
    Feature("loop", "context", (1.0,)),
    Feature("outcome", "outcome", (1.0, 1.0, 1.0)),  # which of the outcomes that are no candidate this row is
)

_COUNTED = ("triple", "pair", "role", "candidate")
COUNTS = np.isin(FEATURES.names, [f"{name}.{place}" for name in _COUNTED for place in range(LAST)])
"""The columns that count a candidate's events, and so grow with the data."""


def source_shares(records: Array) -> Floats:
    """[..., source]."""
    names = ("own_shares", "rule_share", "partner_shares", "popular_share", "walk_shares")
    return np.concatenate([records[name] for name in (*names, "due_share", "step_shares", "count_share")], axis=-1)
