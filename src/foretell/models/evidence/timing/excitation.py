"""Excitation: by how much an event between two entities raises the rate of each relation between them, by its age.

The strongest of them among a pair's latest events is a first guess at the rate in each future interval.
"""

import numpy as np

from foretell.base.arrays import Floats
from foretell.base.kernels import lean_kernel
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import Chains, before
from foretell.graph.directed import forward, inverse, relation_id
from foretell.graph.history import History
from foretell.graph.index import key, pair_key
from foretell.models.evidence.events.rules import AGES, OTHERS, RuleRates, column_of, slot_of, with_rates

_EVENTS = 16


def excitation_from(history: History, rules: RuleRates, counts: Floats, queries: int) -> Floats:
    """[asked slot, column, age], per tick, from the rules' hits over this many queries."""
    events = np.bincount(rules.slots[history.rows.relation], minlength=len(rules.rates) // 2).repeat(2)
    span = history.latest - history.earliest + 1
    widths = np.append(np.diff(np.minimum(rules.ages[:-1], span), prepend=0.5), span).clip(1)
    earlier = np.column_stack([*[events] * OTHERS, np.tile(events, (len(events), 1))])
    watched = (earlier * queries / (2 * len(history))).astype(np.float32)[..., None] * widths.astype(np.float32)
    return with_rates(rules, (watched, counts[1])).rates[::2].copy()


def excited_rates(history: History, rules: RuleRates, excitation: Floats, queries: Rows, waits: Floats) -> Floats:
    """[Q, interval]: the strongest excitation, `waits` [Q, interval] after each query's time."""
    index, found = history.index, np.zeros(waits.shape, np.float32)
    _strongest(index.by_pair, index.by_entity, index.inverse_bit, rules, excitation, queries, waits, found)
    return found


@lean_kernel
def _strongest(
    pairs: Chains,
    entities: Chains,
    inverse_bit: int,
    rules: RuleRates,
    excitation: Floats,
    queries: Rows,
    waits: Floats,
    found: Floats,
) -> None:
    for q in range(len(queries.time)):
        subject, asked, other, time = (
            queries.subject[q],
            forward(queries.relation[q]),
            queries.object[q],
            queries.time[q],
        )
        slots, entries, _ = entities if other == OPEN else pairs
        start, end = before(
            slots, entries, key(subject, OPEN, OPEN) if other == OPEN else pair_key(subject, other), time
        )
        turned, row = inverse_bit if subject > other != OPEN else 0, relation_id(slot_of(rules.slots, asked))
        for at in range(max(start, end - _EVENTS), end):
            column, band = column_of(rules.slots, asked, inverse(entries[at].relation, turned)), 0
            for interval in range(waits.shape[1]):
                while band < AGES - 1 and time - entries[at].time + waits[q, interval] > rules.ages[band]:
                    band += 1
                found[q, interval] = max(found[q, interval], excitation[row, column, band])
