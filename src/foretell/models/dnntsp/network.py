"""The network: convolution over co-occurrence graphs, masked attention over time, and gated fusion."""

import math

import torch
from torch import Tensor, nn

from foretell.models.dnntsp.graphs import Graphs
from foretell.models.dnntsp.settings import DNNTSP

_MOMENTUM, _EPSILON = 0.05, 1e-5
_COMMON, _OWN = 10.0, 0.01  # the first size of what all items' vectors share, and of each one's own part
_OWN_GATE = 0.1  # how fast an item's own part of its gate learns, against the shared part


def _segment_sum(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, groups, values)


class Convolution(nn.Module):
    """H' = ReLU(BatchNorm(A H W)), on rows [R, size]. Each row weighs as many steps as it stands for.

    One subject with large sets can dominate a batch's statistics, which would hide in training how far out it
    lies. So training corrects them to the running ones (batch renormalisation), and sees what a forecast will see.
    """

    mean: Tensor
    variance: Tensor
    batches: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, size, bias=False)  # the normalisation would cancel a bias
        self.gain, self.shift = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, rows: Tensor, g: Graphs[Tensor], overlaps: int) -> Tensor:
        shared = _segment_sum(rows.index_select(0, g.member), g.overlap, overlaps).index_select(0, g.overlap)
        mixed = self.linear((rows * g.loop[:, None]).index_add_(0, g.member, shared) * g.scale[:, None])
        if not self.training:
            return torch.addcmul(
                self.shift, mixed - self.mean, self.gain * torch.rsqrt(self.variance + _EPSILON)
            ).relu_()
        weights = g.steps / g.steps.sum()
        mean = weights @ mixed
        centred = mixed - mean
        std = torch.sqrt(weights @ (centred * centred) + _EPSILON)
        with torch.no_grad():
            self.batches += 1
            momentum = (1 / self.batches).clamp(min=_MOMENTUM)
            self.mean.lerp_(mean, momentum)
            self.variance.lerp_(std * std - _EPSILON, momentum)
            running_std = torch.sqrt(self.variance + _EPSILON)
            stretch, offset = std / running_std, (mean - self.mean) / running_std
        return torch.addcmul(self.shift + self.gain * offset, centred, self.gain * stretch / std).relu_()


class Attention(nn.Module):
    """Z_t attends to an item's steps up to t, and the item becomes Σ_t (w·Z_t) Z_t. From [R, size] to [V, size].

    Z_t is a weighted sum of values, so both sums can be taken over the weights, and Z is never formed.
    """

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(size, size, bias=False) for _ in range(3))
        self.pool = nn.Parameter(torch.empty(size).uniform_(-1, 1) / math.sqrt(size))

    def forward(self, rows: Tensor, g: Graphs[Tensor]) -> Tensor:
        size, cells = rows.shape[1], len(g.span)
        # A product with this matrix adds up each head's columns, far faster than a sum over so short an axis.
        by_head = torch.eye(self.heads).to(rows).repeat_interleave(size // self.heads, 0)
        products = self.query(rows).index_select(0, g.attending) * self.key(rows).index_select(0, g.attended)
        scores = (products @ (by_head / math.sqrt(size // self.heads))).index_select(0, g.pair) + g.copies[:, None]
        with torch.no_grad():
            where = g.cell[:, None].expand_as(scores)
            peak = scores.new_full((cells, self.heads), -math.inf).scatter_reduce_(0, where, scores, "amax")
        weights = (scores - peak.index_select(0, g.cell)).exp()
        weights = weights / _segment_sum(weights, g.cell, cells).index_select(0, g.cell)

        values, attended = self.value(rows), g.attended.index_select(0, g.pair)
        votes = (values @ (by_head * self.pool[:, None])).index_select(0, attended)
        importance = _segment_sum((weights * votes).sum(1), g.cell, cells) * g.span
        shares = _segment_sum(weights * importance.index_select(0, g.cell)[:, None], attended, len(rows))
        return _segment_sum(values * (shares @ by_head.T), g.node, len(g.item))


class DNNTSPNetwork(nn.Module):
    """Logits of inclusion. An item that a subject has not had gets the same one for every subject.

    An item's vector and its gate are each a part that all items share plus a part of its own. While the shared
    vector dominates, the convolutions read the graph's weights rather than noise, and rare items lean on the rest.
    """

    def __init__(self, items: int, settings: DNNTSP, level: float = 0.0) -> None:
        super().__init__()
        self.common = nn.Parameter(torch.randn(settings.size) * _COMMON)
        self.items = nn.Parameter(torch.randn(items, settings.size) * _OWN)
        self.common_gate, self.gates = nn.Parameter(torch.tensor(0.5)), nn.Parameter(torch.zeros(items))
        self.convolutions = nn.ModuleList(Convolution(settings.size) for _ in range(settings.layers))
        self.attention = Attention(settings.size, settings.heads)
        self.output = nn.Linear(settings.size, 1)
        nn.init.constant_(self.output.bias, level)
        with torch.no_grad():  # the common vector starts without a say in the output
            weight = self.output.weight[0]
            self.common.sub_(weight * (weight @ self.common) / (weight @ weight))

    def shared(self) -> Tensor:
        """[items] the logit of each item for a subject that has not had it. The bias holds the common vector's."""
        return self.output(self.items)[:, 0]

    def forward(self, g: Graphs[Tensor], overlaps: int) -> Tensor:
        """[V] the logit of each node. One whose `item` is −1 came after the fit, and has only the common parts."""
        known, item = g.item >= 0, g.item.clamp(min=0)
        items = self.common + self.items.index_select(0, item) * known[:, None]
        gates = self.common_gate + _OWN_GATE * self.gates.index_select(0, item) * known
        rows = items.index_select(0, g.node)
        for convolution in self.convolutions:
            rows = convolution(rows, g, overlaps)
        return self.output(torch.lerp(items, self.attention(rows, g), gates[:, None]) - self.common)[:, 0]
