"""What the cell reads for a batch of queries: the latest times of each (entity, relation), without padding.

A *group* is the events of one entity and directed relation at one time. Queries whose windows start at the
same group share one run of the cell, and each group is averaged once, however many windows hold it.
"""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints, spans
from foretell.base.kernels import kernel
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import Chains, before, first_from
from foretell.graph.history import History
from foretell.graph.index import key

_MOST_MEMBERS = 256  # the most events of one group that are averaged
FOREVER = 1e15  # ticks; how long ago a fact counts as having happened


class Windows(NamedTuple):
    """G groups, read in S steps in all: first step 0 of every run, then step 1 of those that have one, ..."""

    members: Ints
    """The far ends of each group's events, group after group."""
    offsets: Ints
    """[G] Where each group's members begin."""
    owners: Ints
    """[G] A query that has the group's entity and relation."""
    widths: list[int]
    """How many runs reach each step. The longest runs come first."""
    groups: Ints
    """[S] The group that each step reads."""
    gaps: Floats
    """[S] Ticks since the run's previous step."""
    last: Ints
    """[Q] Each query's last step, or S if it has no history."""
    ages: Floats
    """[Q] Ticks from that step to the query; FOREVER without history."""


def windows(history: History, queries: Rows, steps: int) -> Windows:
    """For oriented queries, the last `steps` groups from strictly before their times."""
    roles = history.index.by_role
    times = roles.entries["time"]
    bounds, depth = _look_back(roles, queries, steps)
    with_history = np.flatnonzero(depth)
    with_history = with_history[np.argsort(-depth[with_history], kind="stable")]
    _, deepest, run = np.unique(bounds[with_history, depth[with_history]], return_index=True, return_inverse=True)
    run_queries, place = with_history[np.sort(deepest)], np.argsort(np.argsort(deepest))[run]

    step, which = np.nonzero(np.arange(steps)[:, None] < depth[run_queries])
    owner = run_queries[which]
    back = depth[owner] - step
    starts = bounds[owner, back]
    gaps = times[starts] - times[bounds[owner, np.minimum(back + 1, depth[owner])]]
    distinct, first, groups = np.unique(starts, return_index=True, return_inverse=True)
    sizes = np.minimum(bounds[owner, back - 1][first] - distinct, _MOST_MEMBERS)

    widths = np.bincount(step)
    last, ages = np.full(queries.size, len(step)), np.full(queries.size, FOREVER)
    last[with_history] = (np.cumsum(widths) - widths)[depth[with_history] - 1] + place
    ages[with_history] = queries.time[with_history] - times[bounds[with_history, 0] - 1]
    members = roles.entries["other"][spans(distinct, sizes)]
    gaps, ages = (np.minimum(ticks, FOREVER).astype(np.float32) for ticks in (gaps, ages))
    return Windows(members, np.cumsum(sizes) - sizes, owner[first], widths.tolist(), groups, gaps, last, ages)


@kernel
def _look_back(roles: Chains, queries: Rows, steps: int) -> tuple[Ints, Ints]:
    """Each query's k-th latest group is entries[bounds[k] : bounds[k − 1]], for k from 1 to its depth."""
    bounds = np.zeros((len(queries.time), steps + 1), np.int64)
    depth = np.zeros(len(queries.time), np.int64)
    slots, entries, _ = roles
    for q in range(len(depth)):
        start, end = before(slots, entries, key(queries.subject[q], queries.relation[q], OPEN), queries.time[q])
        bounds[q, 0] = end
        while depth[q] < steps and end > start:
            end = first_from(entries, start, end, entries[end - 1].time)
            depth[q] += 1
            bounds[q, depth[q]] = end
    return bounds, depth
