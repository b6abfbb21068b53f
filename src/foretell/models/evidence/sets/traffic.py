"""What has followed a subject's last step just lately, among everyone's latest events.

The tables stay as fitted. This follows a change in a process, and the days on which a team clears one kind of case.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import Chains, before
from foretell.graph.directed import forward
from foretell.graph.index import Index, key
from foretell.graph.sets import Sequences

DECAYS = (0.8, 0.97)
"""What is left of a case after each later one."""
DEPTHS = (4, 32)

_EVENTS = 256


class Traffic(NamedTuple):
    hits: Floats
    """[Q, C, DECAYS] the cases in which the item came after the same step."""
    cases: Floats
    """[Q, DECAYS]."""
    spans: Floats
    """[Q, DEPTHS] how long ago so many events were."""


def traffic(index: Index, sequences: Sequences, queries: Rows, steps: Ints, items: Ints) -> Traffic:
    """For each query's last item in `steps` (or −1) and its candidates `items` [Q, C]. An open relation has none."""
    return _traffic(index.by_relation, sequences.chains, queries, steps, np.ascontiguousarray(items))


@kernel
def _traffic(events: Chains, subjects: Chains, queries: Rows, steps: Ints, items: Ints) -> Traffic:
    hits = np.zeros((len(items), items.shape[1], len(DECAYS)), np.float32)
    cases, spans = np.zeros((len(items), len(DECAYS)), np.float32), np.zeros((len(items), len(DEPTHS)))
    left = np.empty(len(DECAYS), np.float32)
    for q in range(len(items)):
        pattern = key(OPEN, forward(queries.relation[q]), OPEN)
        start, end = before(events.slots, events.entries, pattern, queries.time[q])
        if end == start or steps[q] < 0:
            continue
        for place in range(len(DEPTHS)):
            spans[q, place] = queries.time[q] - max(events.entries[max(end - DEPTHS[place], start)].time, 0)
        left[:] = 1
        for at in range(end - 1, max(start, end - _EVENTS) - 1, -1):
            event = events.entries[at]
            low, high = before(subjects.slots, subjects.entries, key(event.entity, OPEN, OPEN), event.time)
            if high > low and subjects.entries[high - 1].other == steps[q]:
                for place in range(len(DECAYS)):
                    for column in range(items.shape[1]):
                        hits[q, column, place] += left[place] * (items[q, column] == event.other)
                    cases[q, place] += left[place]
                    left[place] *= DECAYS[place]
    return Traffic(hits, cases, spans)
