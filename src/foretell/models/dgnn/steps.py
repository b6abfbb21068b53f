"""Who each event touches. This follows from the events alone, so it is worked out before any weight is used."""

import math
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import kernel
from foretell.data.rows import Rows

GROUPS = 4
"""The subject's sources, the subject's targets, the object's sources and the object's targets. A source
neighbour is reached in its source state, and a target neighbour in its target state: side `group & 1`."""


class TimeDecay(NamedTuple):
    """The paper's time decay g, and the age past which a neighbour is no longer reached."""

    rate: float
    """w in g(Δ) = 1 / ln(e + wΔ), per tick."""
    threshold: float
    """τ, in ticks."""

    def staleness(self, last: Floats, time: Floats | float) -> Floats:
        """1 / g − 1 of the time since `last`; 0 for a node without events."""
        gaps = np.where(last > -np.inf, np.minimum(time - last, 1e15), 0)
        return np.log1p(self.rate / math.e * gaps).astype(np.float32)


class RecentNeighbours(NamedTuple):
    """The recent neighbours of N nodes, K at most on each side."""

    last: Floats
    """[N] The time of each node's latest event; −inf before its first."""
    partners: Ints
    """[N, 2, K] Its latest sources and its latest targets, newest first, and then −1."""
    met: Floats
    """[N, 2, K] When it last met each of them."""


class Steps(NamedTuple):
    """B consecutive events, which reach E neighbours in all."""

    ends: Ints
    """[B, 2] Subject and object."""
    relations: Ints
    kept: Floats
    """[B, 2] g of the time since each end's last event."""
    bounds: Ints
    """[GROUPS · B + 1] Where each group of each event begins in `neighbours`."""
    neighbours: Ints
    fades: Floats
    """[E] g of the time since the neighbour last met the end."""


class Units(NamedTuple):
    """The weights as an event uses them, as tensors or as arrays. D is the size.

    A summary u is linear in h, a node's two hidden states and its identity. So the merge is folded into
    whatever reads u, and no neighbour's summary has to be stored.
    """

    interact: Floats
    """[6D, D] From both ends' h."""
    relations: Floats
    """[relations, D] The interaction's bias."""
    short: Floats
    """[2, D, D] For the source and the target cell."""
    short_bias: Floats
    gates: Floats
    """[2, 2D, 4D] From the interaction and the old hidden state to the gates i, f, o and the candidate."""
    gate_bias: Floats
    keys: Floats
    """[3D, 3D] From an end's h to the vector whose product with a neighbour's h is its attention logit."""
    key_bias: Floats
    messages: Floats
    """[D, GROUPS · D]"""


def no_contacts(nodes: int, neighbours: int) -> RecentNeighbours:
    shape = (nodes, 2, neighbours)
    return RecentNeighbours(np.full(nodes, -np.inf), np.full(shape, -1, np.int32), np.zeros(shape))


def plan_steps(contacts: RecentNeighbours, rows: Rows, reads: Ints, fading: TimeDecay) -> tuple[Steps, Floats]:
    """The steps of `rows`, which come in order of time. They are noted in `contacts`.

    Also returns the staleness of the nodes `reads` [B, R], just before each event.
    """
    ends = np.stack([rows.subject, rows.object], axis=1).astype(np.int64)
    seen = np.empty(reads.shape)
    found = _plan_steps(contacts, ends, np.array(rows.time), TimeDecay(*map(float, fading)), reads, seen)
    return Steps(ends, rows.relation.astype(np.int64), *found), fading.staleness(seen, rows.time[:, None])


@kernel
def _plan_steps(
    contacts: RecentNeighbours, ends: Ints, times: Floats, fading: TimeDecay, reads: Ints, seen: Floats
) -> tuple[Floats, Ints, Ints, Floats]:
    (last, partners, met), (rate, threshold) = contacts, fading
    events, room = len(times), partners.shape[2]
    kept, bounds = np.empty((events, 2), np.float32), np.zeros(GROUPS * events + 1, np.int64)
    neighbours, fades = np.empty(GROUPS * events * room, np.int64), np.empty(GROUPS * events * room, np.float32)
    count = 0
    for i in range(events):
        time = times[i]
        for r in range(reads.shape[1]):
            seen[i, r] = last[reads[i, r]]
        for group in range(GROUPS):
            node, side = ends[i, group >> 1], group & 1
            for place in range(room):
                other, gap = partners[node, side, place], time - met[node, side, place]
                if other < 0 or gap > threshold:
                    break
                if other != ends[i, 0] and other != ends[i, 1]:
                    neighbours[count], fades[count] = other, 1 / math.log(math.e + rate * gap)
                    count += 1
            bounds[GROUPS * i + group + 1] = count
        for end in range(2):
            gap = time - last[ends[i, end]]
            kept[i, end] = 1 / math.log(math.e + rate * gap) if gap < np.inf else 1
        for end in range(2):
            node, side, other = ends[i, end], 1 - end, ends[i, 1 - end]
            last[node] = time
            moving, when = other, time
            for place in range(room):
                moving, partners[node, side, place] = partners[node, side, place], moving
                when, met[node, side, place] = met[node, side, place], when
                if moving == other or moving < 0:
                    break
    return kept, bounds, neighbours[:count], fades[:count]


def compact(steps: Steps, reads: Ints, nodes: int) -> tuple[Ints, Steps, Ints]:
    """The nodes that are touched or read, and `steps` and `reads` with places in that list for ids."""
    ids = np.concatenate([steps.ends.ravel(), steps.neighbours, reads.ravel()])
    place = np.empty(nodes, np.int64)
    place[ids] = np.arange(len(ids))
    touched = ids[place[ids] == np.arange(len(ids))]
    place[touched] = np.arange(len(touched))
    return touched, steps._replace(ends=place[steps.ends], neighbours=place[steps.neighbours]), place[reads]
