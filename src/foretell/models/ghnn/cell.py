"""The continuous-time LSTM, and the integral of an intensity over time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

GATES = 7
"""i, f, o, i′, f′, the candidate z and the decay d."""
FORGET_GATES, CANDIDATE = [1, 4], 5
_SOFTPLUS_BETA = 10
_QUADRATURE_POINTS = 6


class State(NamedTuple):
    """The cell just after an event. Each field is [..., size]."""

    start: Tensor
    target: Tensor
    """What the memory fades towards, from `start`."""
    decay: Tensor
    """Per tick."""
    output: Tensor

    def memory(self, age: Tensor) -> Tensor:
        """c(t), `age` [...] ticks after the event."""
        # The limit keeps the exponential away from subnormal numbers, which are very slow.
        return torch.lerp(self.target, self.start, (self.decay * -age[..., None]).clamp(min=-30).exp())

    def hidden(self, age: Tensor) -> Tensor:
        """h(t)."""
        return self.output * _tanh(self.memory(age))

    def map(self, change: Callable[[Tensor], Tensor]) -> "State":
        return State(*map(change, self))


class Cell(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.recurrent = nn.Parameter(torch.randn(size, GATES * size) * 0.1 / (3 * size) ** 0.5)

    def forward(self, inputs: Sequence[Tensor], gaps: Sequence[Tensor], decay_scale: Tensor) -> State:
        """The state after every step, one step after another, and then the zero state.

        Args:
            inputs: For each step, the input's share of the seven affine maps, [runs, 7 · size]. A step may
                have fewer runs than the one before; the first runs go on.
            gaps: For each step, the ticks since the one before, [runs].
            decay_scale: [size] Each unit's decay per tick where its decay gate is 1.
        """
        size = len(decay_scale)
        states: list[State] = []
        for mapped, gap in zip(inputs, gaps, strict=True):
            if states:
                state = states[-1]
                if len(gap) < len(state.start):
                    state = State(*(field[: len(gap)] for field in state))
                memory = state.memory(gap)
                mapped = torch.addmm(mapped, state.output * _tanh(memory), self.recurrent)
            gates, candidate, decay = mapped.split([5 * size, size, size], dim=1)
            input_gate, forget, output, target_input, target_forget = gates.sigmoid().chunk(5, dim=1)
            candidate = _tanh(candidate)
            start, target = input_gate * candidate, target_input * candidate
            if states:
                start, target = start.addcmul(forget, memory), target.addcmul(target_forget, state.target)
            states.append(State(start, target, nn.functional.softplus(decay, _SOFTPLUS_BETA) * decay_scale, output))
        states.append(State(*decay_scale.new_zeros(4, 1, size)))
        return State(*map(torch.cat, zip(*states, strict=True)))


def integral(intensity: Callable[[Tensor], Tensor], ends: Tensor) -> Tensor:
    """∫ intensity from age 1 to each of `ends` [Q], by the midpoint rule on a logarithmic scale.

    `intensity` maps ages [Q, P] to rates [Q, P].
    """
    grid = ends.clamp(min=1)[:, None] ** torch.linspace(0, 1, 2 * _QUADRATURE_POINTS + 1, device=ends.device)
    return (intensity(grid[:, 1::2]) * grid[:, ::2].diff(dim=1)).sum(dim=1)


def _tanh(values: Tensor) -> Tensor:
    # PyTorch's own tanh takes three times as long on a CPU.
    return (values + values).sigmoid_().mul(2).sub_(1)
