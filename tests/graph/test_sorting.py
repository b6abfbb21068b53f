import numpy as np
import pytest

from foretell.graph.sorting import distinct


@pytest.mark.parametrize("mask", [0, 1, 0xFF_0000_F00F_FF00, -1, -(2**63) | 7])
@pytest.mark.parametrize("size", [0, 100, 50_000])
def test_it_equals_numpys_unique(mask, size):
    rng = np.random.default_rng(0)
    keys = rng.choice(rng.integers(-(2**63), 2**63, 30_000), size) & mask
    expected, places = np.unique(keys.view(np.uint64), return_index=True)
    values, first = distinct(keys)
    assert values.view(np.uint64).tolist() == expected.tolist()
    assert first.tolist() == places.tolist()
