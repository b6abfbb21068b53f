"""`CandidateBatch`: for each query, the rows of evidence that the head weighs."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Bools, Floats, Ints
from foretell.base.kernels import lean_kernel, wide
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import Chains, empty_chains
from foretell.graph.directed import forward, is_backward, relation_id
from foretell.graph.id_set import CAPACITY, admit, id_set_size, member, place_of
from foretell.graph.index import Index
from foretell.graph.ranking import PADDING
from foretell.learning.head import Inputs
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.describe import (
    CONTEXTS,
    EventStatistics,
    describe,
    describe_candidate,
    describe_context,
    describe_shares,
    describe_subject,
    identity_token,
    novelty,
)
from foretell.models.evidence.events.pool import (
    OWN_REPEATS,
    CandidatePool,
    blend_pool,
    gather_entities,
    new_pool,
)
from foretell.models.evidence.events.relation_pool import gather_relations
from foretell.models.evidence.events.sources import gather_due, gather_steps

# A query's first rows are the outcomes that are no candidate.
REST_OF_POOL, OUTSIDE_POOL, NEW = range(3)
CANDIDATES = 3

_NONE_DUE = empty_chains()


class CandidateBatch(NamedTuple):
    records: Array
    """[Q, C] of records of `FEATURES`."""
    tokens: Ints
    """[Q, C, T]."""
    contexts: Ints
    """[Q, CONTEXTS]."""
    offsets: Floats
    """[Q, C]: the logarithm of how many candidates a row was drawn from, or −inf for padding."""
    truth: Ints
    """[Q]: the row of the true answer."""
    strengths: Floats
    """[Q, source]: see `CandidatePool`."""
    pool_size: Ints
    pool_ids: Ints
    """[Q, P]: the pool, best first."""
    pool_shares: Floats

    @property
    def inputs(self) -> Inputs:
        return Inputs(f.FEATURES.transformed(self.records), self.tokens, self.contexts)


class Asking(NamedTuple):
    """What queries ask beyond their rows, whose times say where the evidence stands."""

    moments: Floats
    """[Q]: the time that is asked about, which is no earlier."""
    upcoming: Bools
    """[Q]: whether the next event is meant, whenever it comes."""
    due: Chains

    @classmethod
    def plainly(cls, queries: Rows, due: Chains = _NONE_DUE) -> "Asking":
        return cls(queries.time, np.zeros(queries.size, bool), due)


def candidate_batch(
    index: Index,
    statistics: EventStatistics,
    queries: Rows,
    for_relation: bool,
    bands: Ints,
    draws: Floats | None = None,
    asking: Asking | None = None,
) -> CandidateBatch:
    """Rows for oriented queries: one candidate from each band of ranks, [bands[i], bands[i + 1]).

    For training, the queries carry their answers, and `draws` [Q, band] in [0, 1) pick within each band.
    """
    width = CAPACITY if draws is None else 0
    batch = _blank(queries.size, CANDIDATES + len(bands) - 1, width)
    draws = np.zeros((queries.size, len(bands) - 1), np.float32) if draws is None else draws
    _fill(index, statistics, queries, asking or Asking.plainly(queries), for_relation, bands, draws, new_pool(), batch)
    width = max(1, min(width, batch.pool_size.max()))
    return batch._replace(pool_ids=batch.pool_ids[:, :width], pool_shares=batch.pool_shares[:, :width])


def triple_batch(
    index: Index, statistics: EventStatistics, triples: Rows, for_relation: bool = False, asking: Asking | None = None
) -> CandidateBatch:
    """One row for each oriented triple, whose object may be OPEN. Neighbours that share a query share its work."""
    batch, bands, draws = _blank(triples.size, 1, 0), np.empty(0, np.int64), np.empty((0, 0), np.float32)
    _fill(index, statistics, triples, asking or Asking.plainly(triples), for_relation, bands, draws, new_pool(), batch)
    return batch


def _blank(queries: int, rows: int, width: int) -> CandidateBatch:
    return CandidateBatch(
        np.zeros((queries, rows), f.FEATURES.record),
        np.zeros((queries, rows, f.TOKENS), np.uint16),
        np.zeros((queries, CONTEXTS), np.int32),
        np.zeros((queries, rows), np.float32),
        np.zeros(queries, np.int64),
        np.zeros((queries, f.SOURCES), np.float32),
        np.zeros(queries, np.int64),
        np.full((queries, width), PADDING, np.int32),
        np.zeros((queries, width), np.float32),
    )


@lean_kernel
def _gather(
    index: Index,
    statistics: EventStatistics,
    due: Chains,
    entity: int,
    relation: int,
    time: float,
    moment: float,
    pool: CandidatePool,
) -> None:
    """Fill the pool from every source. The asker is always in it, so that it never shares the strangers' chance."""
    gather_entities(index, statistics.rules, entity, relation, time, statistics.bipartite, pool)
    gather_due(index, due, entity, relation, time, moment, pool)
    gather_steps(index, entity, relation, time, wide(statistics.peers[int(is_backward(relation))]), pool)
    if entity >= 0 and not statistics.bipartite:
        place = admit(pool.members, entity)
        if place >= pool.breadth[1] and not statistics.loops:
            pool.shares[:, place] = 0


@lean_kernel
def _fill(
    index: Index,
    statistics: EventStatistics,
    queries: Rows,
    asking: Asking,
    for_relation: bool,
    bands: Ints,
    draws: Floats,
    pool: CandidatePool,
    out: CandidateBatch,
) -> None:
    """Without bands, each query's only row is its own triple."""
    members, count = pool.members, bands[-1] if len(bands) else 0
    sampled = first_time = newcomers = 0
    for q in range(len(queries.time)):
        entity, relation, other = wide(queries.subject[q]), wide(queries.relation[q]), wide(queries.object[q])
        time, moment, given = queries.time[q], asking.moments[q], OPEN if for_relation else relation
        if for_relation:
            gather_relations(index, statistics.rules, entity, other, time, pool)
            blend_pool(pool, statistics.blend[2], 1.0, count)
        else:
            same = q and entity == queries.subject[q - 1] and relation == queries.relation[q - 1]
            if not (same and time == queries.time[q - 1] and moment == asking.moments[q - 1]):
                sampled, first_time, newcomers = novelty(index, entity, relation, time)
                _gather(index, statistics, asking.due, entity, relation, time, moment, pool)
                # Where next to nothing repeats, the asker's earlier answers must not take the candidates' places.
                repeats = (10 * (sampled - first_time) * sampled + 20) / (sampled**2 + 1)
                repeats = min(max(repeats, 10.0 * pool.support[OWN_REPEATS]), 1.0)
                blend_pool(pool, statistics.blend[int(is_backward(relation))], repeats, count)
        describe_context(index, statistics, entity, given, time, moment, asking.upcoming[q], out.contexts[q])
        for source in range(f.SOURCES):
            out.strengths[q, source] = pool.strengths[source]
        out.pool_size[q] = size = id_set_size(members)
        answer = relation_id(relation) if for_relation else other
        answer_place = place_of(members, answer) if answer >= 0 else -1
        out.truth[q] = REST_OF_POOL if answer_place >= 0 else OUTSIDE_POOL if answer >= 0 else NEW
        rest = 0.0
        for rank in range(size):
            rest += pool.blend[pool.order[rank]] * (rank >= count)
            if out.pool_ids.shape[1]:
                out.pool_ids[q, rank], out.pool_shares[q, rank] = (
                    member(members, pool.order[rank]),
                    pool.blend[pool.order[rank]],
                )

        records = out.records[q]
        describe_subject(index, entity, given, time, pool, records[0])
        records[0].novelty[0], records[0].newcomers[0] = first_time / (sampled + 1), newcomers / (sampled + 1)
        records[0].upcoming[0] = asking.upcoming[q]
        for row in range(1, len(records)):
            records[row] = records[0]
        for row in range(len(records)):
            record, place, value = records[row], answer_place, answer
            if len(bands) and row < CANDIDATES:
                record.outcome[row], record.blend[0], record.blend[1] = 1, rest, size
                continue
            if len(bands):
                low, high = bands[row - CANDIDATES], min(bands[row - CANDIDATES + 1], size)
                if low >= high:
                    out.offsets[q, row] = -np.inf
                    continue
                rank = min(low + int(draws[q, row - CANDIDATES] * (high - low)), high - 1)
                for each in range(low, high):
                    if pool.order[each] == answer_place:
                        rank, out.truth[q] = each, row
                place, record.blend[1], out.offsets[q, row] = pool.order[rank], rank, np.log(high - low)
                value = wide(member(members, place))
                if for_relation:
                    describe_subject(index, entity, forward(value), time, pool, record)
            if place >= 0:
                describe_shares(pool, place, record)
            asked, target = (forward(value), other) if for_relation else (relation, value)
            tokens = out.tokens[q, row]
            describe(index, statistics, entity, asked, target, time, moment, record, tokens)
            if target != OPEN:
                met = 0 if for_relation else pool.breadth[1]
                describe_candidate(index, statistics, asked, target, time, pool, met, record, tokens)
            tokens[f.TOKENS - 1] = identity_token(statistics, value, for_relation)
        if len(bands) and size <= count:
            out.offsets[q, REST_OF_POOL] = -np.inf
