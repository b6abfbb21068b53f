"""Training on all cores, with a result that depends on the seed and not on the threads.

Each epoch splits the entities into 2·L blocks, which meet in pairs as in a round-robin tournament. In a round, each
of L *shards* learns from the facts within its two blocks, so no two shards touch the same entity. Each shard moves its
own copy of the relations, and the copies are merged after the round.
"""

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError
from foretell.base.kernels import kernel
from foretell.base.progress import track
from foretell.base.simd import WIDTH
from foretell.base.threads import thread_map
from foretell.data.rows import Rows
from foretell.graph.triples import fans, first_rows
from foretell.models.transh.settings import TransH
from foretell.models.transh.steps import StepSettings, fact_filter, random_below, random_bits, sgd_steps
from foretell.models.transh.vectors import TransHVectors

_MOST_SHARDS = 32
_SHARD_FACTS = 1000  # at least, in a round: less would not repay handing it to a thread
_SHARD_ENTITIES = 256  # at least, to draw false facts from
_FULL_RATE_FACTS = 100  # facts; a relation with more takes shorter steps, or it would never come to rest
_DIVERGED = 1e4
_SETTLING = 4.0  # a step takes a relation at most about this many rates of the way to its rest


def train(rows: Rows, entities: int, relations: int, settings: TransH, seed: int = 0) -> TransHVectors:
    """Fit vectors to the distinct triples of `rows`. An id that is in none of them gets zeros."""
    rows = rows.take(first_rows(rows))
    facts = np.stack(rows[:3], axis=1).astype(np.int32)
    present = np.flatnonzero(np.bincount(facts[:, ::2].ravel(), minlength=entities)).astype(np.int32)
    rng = np.random.default_rng(seed)
    points = _random_rows(entities, present, settings.size, rng)
    used = 2 * np.flatnonzero(np.bincount(rows.relation))
    pshards = _random_rows(
        2 * relations, np.r_[used if settings.projection else used[:0], used + 1], settings.size, rng
    )
    pshards[1::2] *= 0.1

    sgd = _step_settings(rows, facts, len(present), relations, settings)
    pairings = _pairings(_shards(len(facts), len(present), relations))
    epochs = settings.epochs_for(len(facts))
    for epoch in track(range(epochs), "Fitting vectors"):
        rate = settings.rate * (1 - epoch / epochs) ** 2
        _epoch(points, pshards, facts, rng.permutation(present), pairings, sgd._replace(rate=rate), rng)
    if not all(-_DIVERGED < part.min() <= part.max() < _DIVERGED for part in (points, pshards)):
        raise ForetellError("The transh vectors grew without bound. Lower its rate, or raise its penalty.")
    return TransHVectors(
        *(np.ascontiguousarray(part[:, : settings.size]) for part in (points, pshards[::2], pshards[1::2]))
    )


def _step_settings(rows: Rows, facts: Ints, entities: int, relations: int, settings: TransH) -> StepSettings:
    objects, subjects = fans(rows, relations)
    counts = np.bincount(rows.relation, minlength=relations)
    return StepSettings(
        rate=float(settings.rate),
        margin=float(settings.margin),
        penalty=float(settings.penalty),
        pull=float(settings.pull),
        negatives=settings.negatives_for(entities),
        pace=np.sqrt(_FULL_RATE_FACTS / np.maximum(counts, _FULL_RATE_FACTS), dtype=np.float32),
        head_share=objects / (objects + subjects) if settings.sampling == "bern" else np.full(relations, 0.5),
        known=fact_filter(facts),
    )


def _epoch(
    points: Floats,
    pshards: Floats,
    facts: Ints,
    order: Ints,
    pairings: Ints,
    sgd: StepSettings,
    rng: np.random.Generator,
) -> None:
    rounds, shards, _ = pairings.shape
    blocks = np.array_split(order, 2 * shards)
    block_of = np.empty(len(points), np.uint8)
    block_of[order] = np.repeat(np.arange(2 * shards), [len(block) for block in blocks])
    seeds = rng.integers(2**62, size=rounds * shards + 1).tolist()
    ordered, starts = _partition(facts, block_of, pairings, seeds[-1])
    copies = np.empty((shards, *pshards.shape), np.float32)
    moves = np.empty((shards, len(pshards) // 2), np.int64)

    def work(cell: int) -> None:
        round_, shard = divmod(cell, shards)
        copies[shard], moves[shard] = pshards, 0
        pool = np.concatenate([blocks[block] for block in pairings[round_, shard]])
        sgd_steps(points, copies[shard], ordered[starts[cell] : starts[cell + 1]], pool, sgd, seeds[cell], moves[shard])

    for round_ in range(rounds):
        thread_map(work, range(round_ * shards, (round_ + 1) * shards))
        _merge(pshards, copies, moves, _SETTLING * sgd.rate * sgd.pace)


def _random_rows(count: int, filled: Ints, size: int, rng: np.random.Generator) -> Floats:
    """[count, size padded to whole packs], aligned to the cache: unit vectors at `filled`, and zeros elsewhere."""
    width = -(-size // WIDTH) * WIDTH
    room = np.zeros(count * width + 16, np.float32)
    skip = -room.ctypes.data % 64 // 4
    matrix = room[skip : skip + count * width].reshape(count, width)
    values = rng.standard_normal((len(filled), size), np.float32)
    values /= np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
    matrix[filled, :size] = values
    return matrix


def _shards(facts: int, entities: int, relations: int) -> int:
    """A power of two. A shard's facts in a round must also outweigh its copying of the relations."""
    most = min(np.sqrt(facts / 2 / max(_SHARD_FACTS, 2 * relations)), entities / _SHARD_ENTITIES, _MOST_SHARDS)
    return 2 ** int(np.log2(max(most, 1)))


def _pairings(shards: int) -> Ints:
    """[2L − 1, L, 2]: the two blocks of each shard in each round, by the circle method."""
    rounds = 2 * shards - 1
    round_, shard = np.ogrid[:rounds, :shards]
    return np.stack([(round_ + shard) % rounds, np.where(shard == 0, rounds, (round_ - shard) % rounds)], axis=-1)


@kernel
def _partition(facts: Ints, block_of: Ints, pairings: Ints, seed: int) -> tuple[Ints, Ints]:
    """The facts in order of round and shard, and where each such cell starts. One within a block joins any round."""
    rounds, shards, _ = pairings.shape
    meeting = np.empty((2 * shards, 2 * shards), np.uint16)
    for cell in range(rounds * shards):
        first, second = pairings[cell // shards, cell % shards, 0], pairings[cell // shards, cell % shards, 1]
        meeting[first, second] = meeting[second, first] = cell
    cells = np.empty(len(facts), np.uint16)
    ends = np.zeros(rounds * shards + 2, np.int64)
    for i in range(len(facts)):
        first, second = block_of[facts[i, 0]], block_of[facts[i, 2]]
        if first == second:
            second = (first + 1 + random_below(random_bits(seed + i), rounds)) % (2 * shards)
        cells[i] = meeting[first, second]
        ends[cells[i] + 2] += 1
    for cell in range(2, len(ends)):
        ends[cell] += ends[cell - 1]
    ordered = np.empty((len(facts), 3), np.int32)
    for i in range(len(facts)):
        for column in range(3):
            ordered[ends[cells[i] + 1], column] = facts[i, column]
        ends[cells[i] + 1] += 1
    return ordered, ends


@kernel
def _merge(pshards: Floats, copies: Floats, moves: Ints, settling: Floats) -> None:
    """Take over the shards' changes: their sum for a rare relation, tending to their mean for a common one.

    In n steps a relation goes 1 − exp(−settling·n) of the way to its rest, so a plain sum would overshoot.
    """
    size = pshards.shape[1]
    change = np.empty(size, np.float32)
    for row in range(len(pshards)):
        steps, apart = 0, 0.0
        for k in range(size):
            change[k] = 0
        for shard in range(len(copies)):
            if moves[shard, row // 2]:
                steps += moves[shard, row // 2]
                apart -= np.expm1(-settling[row // 2] * moves[shard, row // 2])
                for k in range(size):
                    change[k] += copies[shard, row, k] - pshards[row, k]
        if steps:
            share, square = np.float32(-np.expm1(-settling[row // 2] * steps) / apart), np.float32(0)
            for k in range(size):
                pshards[row, k] += share * change[k]
                square += pshards[row, k] * pshards[row, k]
            if row % 2 == 0 and square > 0:
                for k in range(size):
                    pshards[row, k] /= np.sqrt(square)
