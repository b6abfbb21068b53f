"""Training on all cores, with a result that depends on the seed and not on the threads.

Each epoch deals the entities into 2·L blocks, which meet in pairs as in a round-robin tournament. In a round, each
of L *lanes* learns from the facts within its two blocks, so no two lanes touch the same entity. Each lane moves its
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
from foretell.models.transh.steps import StepSettings, below, descend, fact_filter, mixed
from foretell.models.transh.vectors import TransHVectors

_MOST_LANES = 32
_LANE_FACTS = 1000  # at least, in a round: less would not repay handing it to a thread
_LANE_ENTITIES = 256  # at least, to draw false facts from
_FULL_PACE = 100  # facts; a relation with more takes shorter steps, or it would never come to rest
_FURTHEST = 1e4
_SETTLING = 4.0  # a step takes a relation at most about this many rates of the way to its rest


def train(rows: Rows, entities: int, relations: int, settings: TransH, seed: int = 0) -> TransHVectors:
    """Fit vectors to the distinct triples of `rows`. An id that is in none of them gets zeros."""
    rows = rows.take(first_rows(rows))
    facts = np.stack(rows[:3], axis=1).astype(np.int32)
    present = np.flatnonzero(np.bincount(facts[:, ::2].ravel(), minlength=entities)).astype(np.int32)
    rng = np.random.default_rng(seed)
    points = _random_rows(entities, present, settings.size, rng)
    used = 2 * np.flatnonzero(np.bincount(rows.relation))
    planes = _random_rows(2 * relations, np.r_[used if settings.projection else used[:0], used + 1], settings.size, rng)
    planes[1::2] *= 0.1

    rule = _rule(rows, facts, len(present), relations, settings)
    pairings = _pairings(_lanes(len(facts), len(present), relations))
    epochs = settings.epochs_for(len(facts))
    for epoch in track(range(epochs), "Fitting vectors"):
        rate = settings.rate * (1 - epoch / epochs) ** 2
        _epoch(points, planes, facts, rng.permutation(present), pairings, rule._replace(rate=rate), rng)
    if not all(-_FURTHEST < part.min() <= part.max() < _FURTHEST for part in (points, planes)):
        raise ForetellError("The transh vectors grew without bound. Lower its rate, or raise its penalty.")
    return TransHVectors(
        *(np.ascontiguousarray(part[:, : settings.size]) for part in (points, planes[::2], planes[1::2]))
    )


def _rule(rows: Rows, facts: Ints, entities: int, relations: int, settings: TransH) -> StepSettings:
    objects, subjects = fans(rows, relations)
    counts = np.bincount(rows.relation, minlength=relations)
    return StepSettings(
        rate=float(settings.rate),
        margin=float(settings.margin),
        penalty=float(settings.penalty),
        pull=float(settings.pull),
        negatives=settings.negatives_for(entities),
        pace=np.sqrt(_FULL_PACE / np.maximum(counts, _FULL_PACE), dtype=np.float32),
        head_share=objects / (objects + subjects) if settings.sampling == "bern" else np.full(relations, 0.5),
        known=fact_filter(facts),
    )


def _epoch(
    points: Floats,
    planes: Floats,
    facts: Ints,
    order: Ints,
    pairings: Ints,
    rule: StepSettings,
    rng: np.random.Generator,
) -> None:
    rounds, lanes, _ = pairings.shape
    blocks = np.array_split(order, 2 * lanes)
    block_of = np.empty(len(points), np.uint8)
    block_of[order] = np.repeat(np.arange(2 * lanes), [len(block) for block in blocks])
    seeds = rng.integers(2**62, size=rounds * lanes + 1).tolist()
    dealt, starts = _deal(facts, block_of, pairings, seeds[-1])
    copies = np.empty((lanes, *planes.shape), np.float32)
    moves = np.empty((lanes, len(planes) // 2), np.int64)

    def work(cell: int) -> None:
        turn, lane = divmod(cell, lanes)
        copies[lane], moves[lane] = planes, 0
        pool = np.concatenate([blocks[block] for block in pairings[turn, lane]])
        descend(points, copies[lane], dealt[starts[cell] : starts[cell + 1]], pool, rule, seeds[cell], moves[lane])

    for turn in range(rounds):
        thread_map(work, range(turn * lanes, (turn + 1) * lanes))
        _merge(planes, copies, moves, _SETTLING * rule.rate * rule.pace)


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


def _lanes(facts: int, entities: int, relations: int) -> int:
    """A power of two. A lane's facts in a round must also outweigh its copying of the relations."""
    most = min(np.sqrt(facts / 2 / max(_LANE_FACTS, 2 * relations)), entities / _LANE_ENTITIES, _MOST_LANES)
    return 2 ** int(np.log2(max(most, 1)))


def _pairings(lanes: int) -> Ints:
    """[2L − 1, L, 2]: the two blocks of each lane in each round, by the circle method."""
    rounds = 2 * lanes - 1
    turn, lane = np.ogrid[:rounds, :lanes]
    return np.stack([(turn + lane) % rounds, np.where(lane == 0, rounds, (turn - lane) % rounds)], axis=-1)


@kernel
def _deal(facts: Ints, block_of: Ints, pairings: Ints, seed: int) -> tuple[Ints, Ints]:
    """The facts in order of round and lane, and where each such cell starts. One within a block joins any round."""
    rounds, lanes, _ = pairings.shape
    meeting = np.empty((2 * lanes, 2 * lanes), np.uint16)
    for cell in range(rounds * lanes):
        first, second = pairings[cell // lanes, cell % lanes, 0], pairings[cell // lanes, cell % lanes, 1]
        meeting[first, second] = meeting[second, first] = cell
    cells = np.empty(len(facts), np.uint16)
    ends = np.zeros(rounds * lanes + 2, np.int64)
    for i in range(len(facts)):
        first, second = block_of[facts[i, 0]], block_of[facts[i, 2]]
        if first == second:
            second = (first + 1 + below(mixed(seed + i), rounds)) % (2 * lanes)
        cells[i] = meeting[first, second]
        ends[cells[i] + 2] += 1
    for cell in range(2, len(ends)):
        ends[cell] += ends[cell - 1]
    dealt = np.empty((len(facts), 3), np.int32)
    for i in range(len(facts)):
        for column in range(3):
            dealt[ends[cells[i] + 1], column] = facts[i, column]
        ends[cells[i] + 1] += 1
    return dealt, ends


@kernel
def _merge(planes: Floats, copies: Floats, moves: Ints, settling: Floats) -> None:
    """Take over the lanes' changes: their sum for a rare relation, tending to their mean for a common one.

    In n steps a relation goes 1 − exp(−settling·n) of the way to its rest, so a plain sum would overshoot.
    """
    size = planes.shape[1]
    change = np.empty(size, np.float32)
    for row in range(len(planes)):
        steps, apart = 0, 0.0
        for k in range(size):
            change[k] = 0
        for lane in range(len(copies)):
            if moves[lane, row // 2]:
                steps += moves[lane, row // 2]
                apart -= np.expm1(-settling[row // 2] * moves[lane, row // 2])
                for k in range(size):
                    change[k] += copies[lane, row, k] - planes[row, k]
        if steps:
            share, square = np.float32(-np.expm1(-settling[row // 2] * steps) / apart), np.float32(0)
            for k in range(size):
                planes[row, k] += share * change[k]
                square += planes[row, k] * planes[row, k]
            if row % 2 == 0 and square > 0:
                for k in range(size):
                    planes[row, k] /= np.sqrt(square)
