"""The default model on a stream, beside one training epoch of PyTorch Geometric's TGN."""

from importlib.util import find_spec
from pathlib import Path

import polars as pl

import foretell as ft
from benchmarks._timing import timed
from benchmarks.events import source
from foretell.backtesting.plan import BacktestPlan

SIZE, BATCH, NEIGHBOURS = 100, 200, 10


def run(data: Path, name: str = "uci") -> dict[str, pl.DataFrame]:
    if not find_spec("torch_geometric"):
        return {"Beside TGN": pl.DataFrame({"skipped": ["PyTorch Geometric is not installed"]})}
    events = ft.read(source(data, name))
    train, *later = BacktestPlan(events, None, None, [], (0.7, 0.15), None, 0).by_time()
    ft.fit(ft.simulate(60), tasks=["predict"])  # loads the kernels
    costs = ft.backtest(events).tables["Cost"].filter(model="evidence")
    model, news = ft.fit(train, "recency"), ft.read(later)
    epoch, update = timed("", tgn_epoch(model)), timed("", lambda _: model.update(news))
    found = [
        ("TGN: one training epoch, without ranking", epoch["cpu ms"] / 1000, len(train)),
        ("`evidence`: fit, and rank the whole test", costs["cpu_seconds"].sum(), len(train)),
        ("`update` in bulk", update["cpu ms"] / 1000, len(news)),
    ]
    rows = [{"work": work, "cpu seconds": cpu, "events a cpu second": count / cpu} for work, cpu, count in found]
    return {f"Beside TGN on {name}": pl.DataFrame(rows)}


def tgn_epoch(model: ft.Forecaster):
    """Memory, one layer of attention over the latest neighbours, and one false object for each event."""
    import torch
    from torch_geometric.nn import TGNMemory, TransformerConv
    from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

    history = model.store.history
    nodes = history.entities
    subjects, _, objects, times = (torch.tensor(column).long() for column in history.rows)
    memory = TGNMemory(nodes, 1, SIZE, SIZE, IdentityMessage(1, SIZE, SIZE), LastAggregator())
    attention = TransformerConv(SIZE, SIZE // 2, heads=2, dropout=0.1, edge_dim=SIZE)
    link = torch.nn.Sequential(torch.nn.Linear(2 * SIZE, SIZE), torch.nn.ReLU(), torch.nn.Linear(SIZE, 1))
    optimiser = torch.optim.Adam(torch.nn.ModuleList([memory, attention, link]).parameters(), 1e-4)
    neighbours, place = LastNeighborLoader(nodes, NEIGHBOURS), torch.empty(nodes, dtype=torch.long)

    def epoch(_: int) -> None:
        for batch in torch.arange(len(times)).split(BATCH):
            ends = subjects[batch], objects[batch], torch.randint(nodes, batch.shape)
            around, edges, numbers = neighbours(torch.cat(ends).unique())
            place[around] = torch.arange(len(around))
            states, updated = memory(around)
            vectors = attention(states, edges, memory.time_enc((updated[edges[0]] - times[numbers]).float()))
            true, false = (link(torch.hstack([vectors[place[ends[0]]], vectors[place[end]]])) for end in ends[1:])
            memory.update_state(*ends[:2], times[batch], torch.zeros(len(batch), 1))
            neighbours.insert(*ends[:2])
            optimiser.zero_grad()
            (torch.nn.functional.softplus(-true) + torch.nn.functional.softplus(false)).mean().backward()
            optimiser.step()
            memory.detach()

    return epoch
