"""Networks to and from the plain arrays that a model file holds."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import nn

from foretell.base.arrays import Array

N = TypeVar("N", bound=nn.Module)

Weights = dict[str, Array]

_rng_lock = threading.RLock()


def weights_of(network: nn.Module) -> Weights:
    """A copy of the parameters and buffers."""
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Weights) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def restore(build: Callable[[], N], weights: Weights) -> N:
    """A network for answering questions: on the CPU, in evaluation mode and without gradients."""
    with isolated_rng(torch.device("cpu")):
        network = build()
    load_weights(network, weights)
    return network.eval().requires_grad_(False)


@contextmanager
def isolated_rng(device: torch.device) -> Iterator[None]:
    """Borrow PyTorch's global generators, one thread at a time, and hand them back as they were."""
    with _rng_lock, torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield
