"""Training the head: AdamW on a one-cycle schedule."""

import math
from dataclasses import dataclass, replace

import numpy as np

from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError
from foretell.base.kernels import kernel
from foretell.base.progress import track
from foretell.base.threads import chunks, single_threaded_blas, thread_map
from foretell.learning.head.losses import Loss
from foretell.learning.head.network import Head, HeadShape, Inputs, Weights, initial, unflatten
from foretell.learning.head.scaling import Scaler

_SHARD_ROWS = 2048  # a thread's share of a batch. It is fixed, so the number of cores cannot change a result
_WARM_UP = 0.1
_BLOCKS = 30
_CHECKS = 20
_PATIENCE = 5


@dataclass(frozen=True)
class Schedule:
    passes: float = 3
    batch: int = 256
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


def train(shape: HeadShape, scaler: Scaler, inputs: Inputs, loss: Loss, schedule: Schedule, seed: int) -> Head:
    """Fit a head. The same arguments give the same weights, on any number of cores."""
    rng = np.random.default_rng(seed)
    head = Head(shape, scaler, initial(shape, rng))
    queries = rng.permutation(len(inputs.features))
    batch = int(np.clip(len(queries) // 64, min(32, len(queries)), schedule.batch))
    steps = math.ceil(schedule.passes * len(queries) / batch)
    watched = queries[:0]
    if steps < schedule.least_steps:
        steps = min(schedule.least_steps, 20 * math.ceil(len(queries) / batch))
        held = queries * _BLOCKS // len(queries) % 6 == 3  # in blocks, because neighbours often share an outcome
        watched, queries = queries[held], queries[~held]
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

    best, least, worse = head.flat, math.inf, 0
    smooth = replace(head, flat=head.flat.copy())  # stopping early must not keep the jitter of a high rate
    with single_threaded_blas():
        for step in track(range(steps), "Weighing evidence"):
            chosen = order[step * batch : (step + 1) * batch]
            thread_map(learn, [(i, chosen[shard]) for i, shard in enumerate(shards)])
            progress = (step + 0.5) / steps
            rate = schedule.rate * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
            _adamw(head.flat, gradients, moments, paces, decay, rate, step + 1)
            for layer in layers:
                momentum = 0.9 * means[layer] + 0.1 * views[0][layer]
                head.weights[layer][:] -= rate * schedule.orthogonal * _orthogonalised(momentum)
            if not len(watched):
                continue
            smooth.flat[:] += (head.flat - smooth.flat) * min(1, _CHECKS / steps)
            if (steps - 1 - step) % max(1, steps // _CHECKS) == 0:
                parts = [watched[chunk] for chunk in chunks(len(watched), batch)]
                value = sum(thread_map(lambda part: loss(smooth.forward(inputs.take(part)).outputs, part)[0], parts))
                best, least, worse = (smooth.flat.copy(), value, 0) if value < least else (best, least, worse + 1)
                if worse >= _PATIENCE:
                    break
    if not np.isfinite(best).all():
        raise ForetellError("Training diverged: the weights are no longer numbers. Try a lower learning rate.")
    return replace(head, flat=best)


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
