"""Rules, counted: after an event of one relation and age, how often was that partner the next answer?"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import lean_kernel
from foretell.data.rows import OPEN, TIMELESS, Rows
from foretell.graph.chains import before
from foretell.graph.directed import forward, is_backward, relation_id
from foretell.graph.history import History
from foretell.graph.index import Index, key

PARTNER_EVENTS = 384  # how many of an entity's latest events are looked at
AGES = 12
COMMON = 256  # relations with rules of their own. Rarer and newer ones share slot 0
SAME, INVERSE, OTHERS = 0, 1, 2  # columns: the asked relation itself, its inverse, then the others by slot


class RuleRates(NamedTuple):
    slots: Ints
    """For each relation known at the fit, its slot."""
    ages: Floats
    """[AGES] upper ends of the age bands, in ticks. The last band holds facts."""
    rates: Floats
    """[asked directed slot, column, age]."""
    usual: Floats
    """[asked directed slot, age], over all columns."""


@lean_kernel
def slot_of(slots: Ints, relation: int) -> int:
    """The directed slot of a directed relation."""
    own = relation_id(relation)
    return forward(slots[own] if 0 <= own < len(slots) else 0) + is_backward(relation)


@lean_kernel
def column_of(slots: Ints, asked: int, earlier: int) -> int:
    if relation_id(asked) == relation_id(earlier):
        return SAME if asked == earlier else INVERSE
    return OTHERS + slot_of(slots, earlier)


def blank_rules(history: History) -> RuleRates:
    counts = np.bincount(history.rows.relation)
    common = np.argsort(-counts, kind="stable")[: min(COMMON, np.count_nonzero(counts))]
    slots = np.zeros(len(counts), np.int32)
    slots[common] = np.arange(1, len(common) + 1)
    short, long = history.scales[0], history.scales[-1]
    ends = np.maximum(np.round(np.geomspace(max(1, short / 8), long, AGES - 2)), np.arange(1, AGES - 1)) + 0.5
    size = 2 * len(common) + 2
    rates = np.zeros((size, OTHERS + size, AGES), np.float32)
    return RuleRates(slots, np.append(ends, [-TIMELESS / 2, np.inf]), rates, np.zeros((size, AGES), np.float32))


def count_rules(index: Index, rules: RuleRates, queries: Rows) -> Floats:
    """Cases and hits, [2, *rates.shape], over oriented queries that carry their true answers."""
    counts = np.zeros((2, *rules.rates.shape), np.float32)
    _count(index.by_entity.slots, index.by_entity.entries, rules, queries, counts)
    return counts


@lean_kernel
def _count(slots: Ints, entries: Floats, rules: RuleRates, queries: Rows, counts: Floats) -> None:
    for q in range(len(queries.time)):
        asked, time = queries.relation[q], queries.time[q]
        row, band = slot_of(rules.slots, asked), 0
        start, end = before(slots, entries, key(queries.subject[q], OPEN, OPEN), time)
        for at in range(end - 1, max(start, end - PARTNER_EVENTS) - 1, -1):
            while time - entries[at].time > rules.ages[band]:
                band += 1
            column = column_of(rules.slots, asked, entries[at].relation)
            counts[0, row, column, band] += 1
            counts[1, row, column, band] += entries[at].other == queries.object[q]


def with_rates(rules: RuleRates, counts: Floats | tuple[Floats, Floats]) -> RuleRates:
    """Rates from counts. Each level of detail is shrunk towards the product of the coarser ones."""
    cases, hits = counts

    def lift(expected: Floats, axis: int | tuple[int, ...], strength: float) -> Floats:
        return (hits.sum(axis, keepdims=True) + strength) / (expected.sum(axis, keepdims=True) + strength)

    by_age = (hits.sum((0, 1), keepdims=True) + 0.5) / (cases.sum((0, 1), keepdims=True) + 10)
    usual = by_age * lift(cases * by_age, (1, 2), 3)
    usual *= lift(cases * usual, 1, 10)
    rates = usual * lift(cases * usual, 0, 10)
    rates *= lift(cases * rates, 2, 4)
    rates *= (hits + 4) / (cases * rates + 4)
    return rules._replace(rates=np.minimum(rates, 1, out=rates), usual=usual[:, 0].copy())
