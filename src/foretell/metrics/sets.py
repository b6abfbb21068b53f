"""Scores of ranked lists against true sets."""

import numpy as np

from foretell.base.arrays import Bools, Floats, Ints


def set_scores(query: Ints, rank: Ints, hit: Bools, sizes: Ints, k: int) -> dict[str, Floats]:
    """Recall, NDCG and PHR at `k`, for each query whose true set is not empty.

    `query`, `rank` (from 1) and `hit` describe the listed items, and `sizes` the true sets. Recall is the share
    of the set that was listed. NDCG is measured against min(k, size) hits at the top. PHR, the personal hit ratio,
    is whether any was hit.
    """
    counted, non_empty = hit & (rank <= k), sizes > 0
    hits = np.bincount(query[counted], minlength=len(sizes))[non_empty]
    gain = np.bincount(query[counted], 1 / np.log2(rank[counted] + 1), len(sizes))[non_empty]
    best = np.minimum(sizes[non_empty], min(k, int(sizes.max(initial=0))))
    ideal = np.cumsum(1 / np.log2(np.arange(best.max(initial=0)) + 2))[best - 1]
    return {"recall": hits / sizes[non_empty], "ndcg": gain / ideal, "phr": (hits > 0).astype(float)}
