"""The one training loop."""

import math
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from foretell.base.arrays import Array
from foretell.base.errors import ForetellError
from foretell.base.progress import log, track
from foretell.base.workers import cluster
from foretell.learning.neural.checkpoints import Checkpoint, identify_run, read_checkpoint, write_checkpoint
from foretell.learning.neural.data_parallel import ProcessGroup, TrainingCluster, world_size
from foretell.learning.neural.settings import NeuralSettings
from foretell.learning.neural.weights import Weights, isolated_rng, load_weights, weights_of

N = TypeVar("N", bound=nn.Module)
B = TypeVar("B")

_DIVERGED_RATIO = 1000  # a loss this many times the first one has diverged, although it is still a number


class Objective(Protocol[N, B]):
    """What a network learns from, and how it is judged.

    An epoch follows from its generator alone, and a batch is a cheap description, such as row numbers. So
    several workers can each take a share of the same list, where the batches do not depend on each other.
    An objective says that they do not with `independent = True`.
    """

    def build(self, device: torch.device) -> N:
        """A new network. It is built on the CPU, so that a seed gives the same start everywhere, and the
        loop moves it to `device`. Data that is to live there can be moved now."""

    def batches(self, rng: np.random.Generator) -> Sequence[B]:
        """One epoch's batches, in order."""

    def loss(self, network: N, batch: B) -> Tensor:
        """The mean loss of one batch."""

    def score(self, network: N) -> float | None:
        """The validation score, where higher is better; None without validation data."""

    def data(self) -> Iterable[Array]:
        """The arrays that are learned from and validated on, by which a checkpoint is recognised."""


@dataclass(frozen=True)
class TrainingResult:
    weights: Weights
    """From the epoch with the best validation score; without validation data, from the last."""
    losses: tuple[float, ...]
    scores: tuple[float, ...]
    """Like `losses`, one for each epoch; none without validation data."""


class Diverged(ForetellError):
    """The loss blew up. `checkpoint` names the file with the best weights so far, if an epoch had ended."""

    checkpoint: str | None = None


def choose_device(name: str) -> torch.device:
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ForetellError(f"PyTorch finds no GPU {name!r} here. Set device to auto or cpu.")
    return device


def train(objective: Objective[N, B], settings: NeuralSettings, seed: int) -> TrainingResult:
    """Train with Adam until the validation score stops rising. A resumed run ends like an unbroken one."""
    run = identify_run(settings, seed, objective.data())
    state = (settings.checkpoint and read_checkpoint(settings.checkpoint, run)) or Checkpoint(run, [], [], {}, {}, {})
    for reached in _run_epochs(objective, settings, seed, state):
        state = reached
        log.info("Epoch %d: loss %.4f, validation score %s", len(state.losses), state.losses[-1], state.scores[-1:])
        if settings.checkpoint:
            write_checkpoint(settings.checkpoint, state)
    if _should_continue(state, settings):
        raise _diverged(state, settings, len(state.losses) + 1)
    return TrainingResult(state.best, tuple(state.losses), tuple(state.scores))


def _run_epochs(
    objective: Objective[N, B], settings: NeuralSettings, seed: int, state: Checkpoint
) -> Iterator[Checkpoint]:
    """`_epochs` on the cluster in use, if the batches are independent and many enough, and otherwise here."""
    workers, device = cluster.get(), settings.device
    if (
        isinstance(workers, TrainingCluster)
        and getattr(objective, "independent", False)
        and device in ("auto", "cpu", "cuda")
    ):
        gpu = device != "cpu" and workers.count("GPU") > 0
        batches = len(objective.batches(np.random.default_rng(seed)))
        size = world_size(workers.count("GPU" if gpu or device == "cuda" else "CPU"), batches)
        if size > 1:
            # A step over more batches is less noisy, and there are fewer: Adam makes up for both by the square root.
            shared = replace(settings, device="cuda" if gpu else "cpu", rate=settings.rate * math.sqrt(size))
            epochs = workers.run_data_parallel(
                lambda at: _epochs(objective, shared, seed, at, ProcessGroup.current()), state, size, gpu
            )
            return track(epochs, f"{type(settings).__name__} on {size} workers", settings.epochs)
    return _epochs(objective, settings, seed, state, ProcessGroup())


def _epochs(
    objective: Objective[N, B], settings: NeuralSettings, seed: int, state: Checkpoint, group: ProcessGroup
) -> Iterator[Checkpoint]:
    """The state after each further epoch. They end early if one diverges."""
    device = choose_device(settings.device)
    with isolated_rng(device), _deterministic(device):
        _reseed(seed, 0, device)
        network = objective.build(device).to(device)
        optimiser = torch.optim.Adam(
            network.parameters(), settings.rate, weight_decay=settings.weight_decay, fused=True
        )
        if state.losses:
            load_weights(network, state.current)
            _load_moments(optimiser, state.optimiser)
        while _should_continue(state, settings):
            epoch = len(state.losses) + 1
            batches = group.shard(objective.batches(_reseed(seed, epoch, device, group.rank)))
            shown = track(batches, f"{type(settings).__name__}, epoch {epoch} of at most {settings.epochs}")
            first_loss = next(iter(state.losses), None)
            loss = _train_epoch(objective, network, optimiser, shown, settings.clip, first_loss, group)
            group.broadcast_weights(network)
            current = weights_of(network)
            if not (math.isfinite(loss) and all(np.isfinite(value).all() for value in current.values())):
                return
            score = group.from_rank_zero(lambda: copy_context().run(_validate, objective, network))
            if score is not None and not math.isfinite(score):
                return
            scores = state.scores if score is None else [*state.scores, float(score)]
            best = state.best if _epochs_since_best(scores) else current
            state = Checkpoint(state.run, [*state.losses, loss], scores, best, current, {})
            yield state._replace(optimiser=_moments(optimiser) if settings.checkpoint or group.size > 1 else {})


def _should_continue(state: Checkpoint, settings: NeuralSettings) -> bool:
    return len(state.losses) < settings.epochs and _epochs_since_best(state.scores) < settings.patience


def _train_epoch(
    objective: Objective[N, B],
    network: N,
    optimiser: torch.optim.Optimizer,
    batches: Iterable[B | None],
    clip: float,
    first_loss: float | None,
    group: ProcessGroup,
) -> float:
    """One step for each batch. Returns the mean loss, or infinity as soon as it diverges."""
    network.train()
    values = []
    for batch in batches:
        optimiser.zero_grad()
        loss = None if batch is None else objective.loss(network, batch)
        if loss is not None:
            loss.backward()
        values.append(group.average_gradients(network, loss))
        if clip:
            nn.utils.clip_grad_norm_(network.parameters(), clip, foreach=True)
        optimiser.step()
        if not values[-1] < _DIVERGED_RATIO * (1 + abs(values[0] if first_loss is None else first_loss)):
            return math.inf
    return sum(values) / max(len(values), 1)


def _validate(objective: Objective[N, B], network: N) -> float | None:
    cluster.set(None)  # the network stays on its device
    with torch.no_grad():
        return objective.score(network.eval())


def _epochs_since_best(scores: Sequence[float]) -> int:
    return len(scores) - 1 - int(np.argmax(scores)) if scores else 0


def _diverged(state: Checkpoint, settings: NeuralSettings, epoch: int) -> Diverged:
    cause = f"The loss of {type(settings).__name__} diverged in epoch {epoch}."
    if not state.losses:
        return Diverged(f"{cause} Fit again with a rate below {settings.rate:g}.")
    kept = len(state.losses) - _epochs_since_best(state.scores)
    path = settings.checkpoint or str(Path(tempfile.gettempdir()) / f"foretell-{uuid.uuid4().hex[:8]}.checkpoint")
    write_checkpoint(path, Checkpoint(state.run, state.losses[:kept], state.scores[:kept], state.best, state.best, {}))
    error = Diverged(
        f"{cause} The best weights, from epoch {kept}, are kept in {path}. Fit again with that file as the "
        f"checkpoint setting: with epochs={kept} to use them, or with a rate below {settings.rate:g} to go on."
    )
    error.checkpoint = path
    return error


def _reseed(seed: int, epoch: int, device: torch.device, rank: int = 0) -> np.random.Generator:
    """Seed PyTorch for one epoch on one worker. Returns the generator of that epoch's batches, which all share."""
    rng = np.random.default_rng([seed, epoch])
    number = int(rng.integers(2**63)) + rank
    torch.default_generator.manual_seed(number)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(number)
    return rng


@contextmanager
def _deterministic(device: torch.device) -> Iterator[None]:
    """Without this, parallel sums of gradients come out in any order, and one seed gives many models."""
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    options: Any = torch.utils.deterministic
    mode, fill = torch.get_deterministic_debug_mode(), options.fill_uninitialized_memory
    torch.set_deterministic_debug_mode("warn")
    options.fill_uninitialized_memory = False
    try:
        with torch.enable_grad():
            yield
    except torch.OutOfMemoryError as error:
        raise ForetellError("The GPU ran out of memory. Lower the batch size, or set device to cpu.") from error
    finally:
        torch.set_deterministic_debug_mode(mode)
        options.fill_uninitialized_memory = fill


def _moments(optimiser: torch.optim.Optimizer) -> Weights:
    state = optimiser.state_dict()["state"]
    return {f"{place}/{name}": value.cpu().numpy() for place in state for name, value in state[place].items()}


def _load_moments(optimiser: torch.optim.Optimizer, moments: Weights) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for label, value in moments.items():
        place, name = label.split("/")
        state.setdefault(int(place), {})[name] = torch.tensor(value)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
