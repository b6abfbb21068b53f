"""The fast `exp` for kernels, and a softmax over every id that is several times as fast as NumPy's."""

import numpy as np

from foretell.base.arrays import Floats
from foretell.base.kernels import formula, summing_kernel
from foretell.base.threads import chunks, thread_map

_SCORES = 2**18  # for one thread at a time
_POWERS = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)
"""2^x on [0, 1], to float32's precision."""


@formula
def fast_exp(value: np.float32) -> np.float32:
    """e^value for values up to 88, in a form that the compiler can vectorise, as it cannot `np.exp`.

    It is never under 2^−100, since subnormal numbers are very slow.
    """
    power = max(value * np.float32(np.log2(np.e)), np.float32(-100))
    whole = np.floor(power)
    x, (c0, c1, c2, c3, c4, c5) = power - whole, _POWERS
    scale = np.int32(np.int32(whole) + 127 << 23).view(np.float32)
    return scale * (c0 + x * (c1 + x * (c2 + x * (c3 + x * (c4 + x * c5)))))


def softmax_in_place(scores: Floats, sharpness: float, total: float, first_seen: Floats, times: Floats) -> None:
    """Turn finite `scores` [Q, ids] into log-shares of `total`, with −inf for ids not seen before `times`."""
    weights, width = (np.float32(sharpness), np.float32(np.log(total))), scores.shape[1]
    thread_map(
        lambda rows: _log_softmax(scores[rows], first_seen, times[rows], *weights, np.empty(width, np.float32)),
        chunks(len(scores), max(_SCORES // width, 1)),
    )


@summing_kernel
def _log_softmax(
    scores: Floats, first_seen: Floats, times: Floats, sharpness: np.float32, log_total: np.float32, mask: Floats
) -> None:
    for q in range(len(scores)):
        row = scores[q]
        if q == 0 or times[q] != times[q - 1]:
            for i in range(len(row)):
                mask[i] = 0 if first_seen[i] < times[q] else np.inf
        # As integers, because a maximum of floats is not vectorised either. These bits sort like the floats.
        top = np.int32(-(2**31))
        for i in range(len(row)):
            row[i] = value = np.float32(row[i] * sharpness - mask[i])
            bits = np.float32(value).view(np.int32)
            top = max(top, np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF)))
        peak = np.int32(top ^ (top >> 31 & 0x7FFFFFFF)).view(np.float32)
        if peak == -np.inf:
            continue
        total = np.float32(0)
        for i in range(len(row)):
            total += fast_exp(row[i] - peak)
        shift = log_total - peak - np.log(total)
        for i in range(len(row)):
            row[i] += shift
