"""Training the head: AdamW on a one-cycle schedule."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints
from foretell.base.errors import ForetellError
from foretell.base.kernels import kernel
from foretell.base.progress import track
from foretell.base.threads import chunks, single_threaded_blas, thread_map
from foretell.learning.head.losses import Loss
from foretell.learning.head.network import Head, HeadShape, Inputs, Weights, initial, mean_head, unflatten
from foretell.learning.head.scaling import Scaler

_SHARD_ROWS = 2048  # a thread's share of a batch. It is fixed, so the number of cores cannot change a result
_WARM_UP = 0.1
_BLOCKS = 30
_CHECKS = 20
_PATIENCE = 5
_LABEL = "Weighing evidence"


@dataclass(frozen=True)
class Schedule:
    passes: float = 3
    batch: int = 256
    least_batch: int = 32
    rate: float = 0.01
    decay: float = 0.05
    """Weight decay of the layers."""
    table_decay: float = 1.0
    """Weight decay of the tables for tokens and contexts, which overfit sooner."""
    orthogonal: float = 0.0
    """If set, the two layers take orthogonalised steps (Muon) at this multiple of the rate, in place of Adam's.
    That learns the small differences between features that move together sooner."""
    least_steps: int = 400
    """Data too small for this many steps gets more passes, and a held-out part says when to stop."""


def train(
    shape: HeadShape,
    scaler: Scaler,
    inputs: Inputs,
    loss: Loss,
    schedule: Schedule,
    seed: int,
    held: Bools | None = None,
) -> Head:
    """Fit a head, without the queries that are `held` out. The number of cores cannot change its weights."""
    rng, count = np.random.default_rng(seed), len(inputs.features)
    head = Head(shape, scaler, initial(shape, rng))
    queries = rng.permutation(count)
    batch = _batch_size(count, schedule)
    steps = math.ceil(schedule.passes * count / batch)
    small = steps < schedule.least_steps
    watched = ((_folds(count, 6) == 3) & small if held is None else held)[queries]
    with single_threaded_blas():
        if small:
            return _stopped_early([head], [queries[~watched]], [queries[watched]], inputs, loss, schedule, rng)[0]
        deque(track(_descent(head, inputs, loss, schedule, queries[~watched], batch, steps, rng), _LABEL, steps), 0)
    return _finite(head)


def cross_train(
    shape: HeadShape, scaler: Scaler, inputs: Inputs, loss: Loss, schedule: Schedule, seed: int, members: int
) -> tuple[Head, Floats]:
    """For little data: the mean of narrow heads, which each leave out a fold of the queries and stop together.

    Returns that mean as one head of about the width of `shape`, and each query's outputs [Q, C, D] from the member
    that never saw it.
    """
    rng, count = np.random.default_rng(seed), len(inputs.features)
    narrow = replace(shape, width=math.ceil(shape.width / members))
    heads = [Head(narrow, scaler, initial(narrow, rng)) for _ in range(members)]
    folds = _folds(count, members)
    held = [np.flatnonzero(folds == fold) for fold in range(members)]
    seen = [np.flatnonzero((folds != fold) | (count == 1)) for fold in range(members)]
    outputs = np.empty((*inputs.features.shape[:2], shape.outputs), np.float32)
    with single_threaded_blas():
        heads = _stopped_early(heads, seen, held, inputs, loss, schedule, rng)
        for head, queries in zip(heads, held, strict=True):
            outputs[queries] = head(inputs.take(queries))
    return mean_head(heads), outputs


def _batch_size(count: int, schedule: Schedule) -> int:
    return int(np.clip(count // 64, min(schedule.least_batch, count), schedule.batch))


def _folds(count: int, folds: int) -> Ints:
    """Each query's fold. They come in blocks, because neighbours often share an outcome."""
    return np.arange(count) * min(_BLOCKS, count) // count % folds


def _finite(head: Head) -> Head:
    if not np.isfinite(head.flat).all():
        raise ForetellError("Training diverged: the weights are no longer numbers. Try a lower learning rate.")
    return head


def _stopped_early(
    heads: list[Head],
    seen: Sequence[Ints],
    held: Sequence[Ints],
    inputs: Inputs,
    loss: Loss,
    schedule: Schedule,
    rng: np.random.Generator,
) -> list[Head]:
    """Train each head on its `seen` queries, up to the step at which their loss on the `held` ones is least."""
    count = len(inputs.features)
    batch = _batch_size(count, schedule)
    steps = min(schedule.least_steps, 20 * math.ceil(count / batch))
    runs = [_descent(h, inputs, loss, schedule, some, batch, steps, rng) for h, some in zip(heads, seen, strict=True)]
    smooth = [replace(head, flat=head.flat.copy()) for head in heads]  # without the jitter of a high rate
    checks = [(head, some[part]) for head, some in zip(smooth, held, strict=True) for part in chunks(len(some), batch)]

    def check(work: tuple[Head, Ints]) -> float:
        return loss(work[0].forward(inputs.take(work[1])).outputs, work[1])[0]

    best, least, worse = heads, math.inf, 0
    for step, _ in enumerate(track(zip(*runs, strict=True), _LABEL, steps)):
        for mean, head in zip(smooth, heads, strict=True):
            mean.flat[:] += (head.flat - mean.flat) * min(1, _CHECKS / steps)
        if checks and (steps - 1 - step) % max(1, steps // _CHECKS) == 0:
            value, worse = sum(thread_map(check, checks)), worse + 1
            if value < least:
                best, least, worse = [replace(head, flat=head.flat.copy()) for head in smooth], value, 0
            if worse >= _PATIENCE:
                break
    return [_finite(head) for head in best]


def _descent(
    head: Head,
    inputs: Inputs,
    loss: Loss,
    schedule: Schedule,
    queries: Ints,
    batch: int,
    steps: int,
    rng: np.random.Generator,
) -> Iterator[None]:
    """Change the head's weights in place, and pause after each step."""
    shape = head.shape
    order = np.concatenate([rng.permutation(queries) for _ in range(math.ceil(steps * batch / len(queries)))])
    shards = chunks(batch, max(1, math.ceil(batch / max(1, round(batch * inputs.features.shape[1] / _SHARD_ROWS)))))
    gradients = np.zeros((len(shards), len(head.flat)), np.float32)
    views = [unflatten(shape, gradient) for gradient in gradients]
    moments = np.zeros((2, len(head.flat)), np.float32)
    decay = np.full(len(head.flat), schedule.decay, np.float32)
    decays = unflatten(shape, decay)
    decays.tokens[:] = decays.gains[:] = decays.shifts[:] = schedule.table_decay
    decays.last_bias[:] = 0
    paces, means = np.ones_like(decay), unflatten(shape, moments[0])
    layers = [Weights._fields.index(name) for name in ("first", "second") if schedule.orthogonal]
    for layer in layers:
        unflatten(shape, paces)[layer][:] = 0

    def learn(work: tuple[int, Ints]) -> None:
        shard, chosen = work
        some = inputs.take(chosen)
        done = head.forward(some)
        head.backward(some, done, loss(done.outputs, chosen)[1], views[shard])

    for step in range(steps):
        chosen = order[step * batch : (step + 1) * batch]
        thread_map(learn, [(i, chosen[shard]) for i, shard in enumerate(shards)])
        progress = (step + 0.5) / steps
        rate = schedule.rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        _adamw(head.flat, gradients, moments, paces, decay, rate, step + 1)
        for layer in layers:
            momentum = 0.9 * means[layer] + 0.1 * views[0][layer]
            head.weights[layer][:] -= rate * schedule.orthogonal * _orthogonalised(momentum)
        yield


def _orthogonalised(matrix: Floats) -> Floats:
    """The matrix with all singular values near 1, by five Newton-Schulz steps."""
    # Idle units' rows are cut to zero, because their products would be subnormal numbers, which are very slow.
    matrix = np.where(np.abs(matrix) > 1e-9, matrix, 0)
    matrix /= np.linalg.norm(matrix) + 1e-10
    for _ in range(5):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix


@kernel
def _adamw(
    weights: Floats, gradients: Floats, moments: Floats, paces: Floats, decay: Floats, rate: float, step: int
) -> None:
    """One step. It leaves the sum of the shards' gradients in the first."""
    total, mean, square = gradients[0], moments[0], moments[1]
    for shard in range(1, len(gradients)):
        for i in range(len(weights)):
            total[i] += gradients[shard, i]
    pace = np.float32(rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    shrink = np.float32(rate)
    # The tiny terms keep idle weights and moments from fading into subnormal numbers, which are very slow.
    tiny, least = np.float32(1e-20), np.float32(1e-4)
    for i in range(len(weights)):
        mean[i] += np.float32(0.1) * (total[i] - mean[i]) + tiny
        square[i] += np.float32(0.01) * (total[i] * total[i] - square[i]) + tiny
        weights[i] -= pace * paces[i] * mean[i] / (np.sqrt(square[i]) + least) + shrink * decay[i] * weights[i]
