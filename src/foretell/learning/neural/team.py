"""Training on several workers: each takes a share of the batches, and all take the same averaged steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

import torch
from torch import Tensor, distributed, nn

T = TypeVar("T")

_MOST = 8  # workers; a step over yet more batches would learn no more
_STEPS = 32  # the fewest that an epoch keeps


@runtime_checkable
class TrainingCluster(Protocol):
    """A cluster that can train."""

    def count(self, resource: str) -> int:
        """How many of "CPU" or "GPU" it has."""

    def lockstep(self, work: Callable[[T], Iterator[T]], state: T, size: int, gpu: bool) -> Iterator[T]:
        """The states that `work(state)` yields on `size` workers of one process group, the last one for certain."""


def team_size(workers: int, batches: int) -> int:
    return min(workers, _MOST, batches // _STEPS)


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those that train. Alone, it changes nothing."""

    rank: int = 0
    size: int = 1

    @classmethod
    def joined(cls) -> "ProcessGroup":
        return cls(distributed.get_rank(), distributed.get_world_size())

    def share(self, batches: Sequence[T]) -> list[T | None]:
        """This worker's batch for each step, or None where the last step has none left for it."""
        places = range(self.rank, len(batches) + self.rank, self.size)
        return [batches[place] if place < len(batches) else None for place in places]

    def average(self, network: nn.Module, loss: Tensor | None) -> float:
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

    def align(self, network: nn.Module) -> None:
        """Give every worker the first one's network, for running statistics differ between them."""
        for tensor in network.state_dict().values() if self.size > 1 else ():
            distributed.broadcast(tensor, 0)

    def decide(self, judge: Callable[[], T]) -> T:
        """The first worker's verdict, for all."""
        verdict = [None if self.rank else judge()]
        if self.size > 1:
            distributed.broadcast_object_list(verdict, 0)
        return verdict[0]  # type: ignore[return-value]
