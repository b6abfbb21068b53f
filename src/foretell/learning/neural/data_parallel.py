"""Training on several workers: each takes a share of the batches, and all take the same averaged steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

import torch
from torch import Tensor, distributed, nn

T = TypeVar("T")

_MOST_WORKERS = 8  # a step over yet more batches would learn no more
_LEAST_STEPS = 32  # in an epoch


@runtime_checkable
class TrainingCluster(Protocol):
    """A cluster that can train."""

    def count(self, resource: str) -> int:
        """How many of "CPU" or "GPU" it has."""

    def run_data_parallel(self, work: Callable[[T], Iterator[T]], state: T, size: int, gpu: bool) -> Iterator[T]:
        """The states that `work(state)` yields on `size` workers of one process group, always with the last."""


def world_size(workers: int, batches: int) -> int:
    """How many of the workers should train."""
    return min(workers, _MOST_WORKERS, batches // _LEAST_STEPS)


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those that train. Alone, it changes nothing."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "ProcessGroup":
        return cls(distributed.get_rank(), distributed.get_world_size())

    def shard(self, batches: Sequence[T]) -> list[T | None]:
        """This worker's batch for each step, or None where the last step has none left for it."""
        places = range(self.rank, len(batches) + self.rank, self.size)
        return [batches[place] if place < len(batches) else None for place in places]

    def average_gradients(self, network: nn.Module, loss: Tensor | None) -> float:
        """Give every worker the mean gradient of those that had a batch, and return their mean loss."""
        if self.size == 1:
            assert loss is not None
            return loss.item()
        parameters = [each for each in network.parameters() if each.requires_grad]
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        own = gradients[0].new_tensor([0, 0] if loss is None else [loss.item(), 1])
        total = torch.cat([*(each.flatten() for each in gradients), own])
        distributed.all_reduce(total)
        *means, value = (total[:-1] / total[-1]).split([*(each.numel() for each in parameters), 1])
        for parameter, mean in zip(parameters, means, strict=True):
            parameter.grad = mean.view_as(parameter)
        return float(value)

    def broadcast_weights(self, network: nn.Module) -> None:
        """Give every worker rank 0's network, for running statistics differ between them."""
        for tensor in network.state_dict().values() if self.size > 1 else ():
            distributed.broadcast(tensor, 0)

    def from_rank_zero(self, compute: Callable[[], T]) -> T:
        """Run `compute` on rank 0, and give every worker its result."""
        result = [None if self.rank else compute()]
        if self.size > 1:
            distributed.broadcast_object_list(result, 0)
        return result[0]  # type: ignore[return-value]
