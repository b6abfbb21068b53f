import numpy as np
import torch

from foretell.extraction import scorer
from foretell.extraction.features import Bags


def test_a_step_follows_autograd():
    rng = np.random.default_rng(0)
    words, relations, bias = (rng.normal(size=shape).astype(np.float32) for shape in ((6, 4), (3, 4), 3))
    tensors = [torch.tensor(array, requires_grad=True) for array in (words, relations)]
    scores = tensors[1] @ tensors[0][[0, 2, 5]].sum(0) / 3**0.5 + torch.tensor(bias)
    stated = torch.tensor([1.0, 0.0, 1.0])
    torch.nn.functional.binary_cross_entropy_with_logits(scores, stated, reduction="sum").backward()
    expected = words - 0.1 * tensors[0].grad.numpy(), relations - 0.1 * scorer.RELATION_RATE * tensors[1].grad.numpy()
    scorer.sgd_epoch(words, relations, bias, Bags.of([[1], [0, 2, 5]]), Bags.of([[], [0, 2]]), np.array([1]), 0.1)
    np.testing.assert_allclose(words, expected[0], atol=1e-6)
    np.testing.assert_allclose(relations, expected[1], atol=1e-6)
