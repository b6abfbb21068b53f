"""The state of a training run between two epochs, as one safetensors file."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from foretell.base.arrays import Array
from foretell.base.errors import ForetellError
from foretell.base.files import replacing
from foretell.learning.neural.settings import NeuralSettings
from foretell.learning.neural.weights import Weights

_GROUPS = ("best", "current", "optimiser")


class Checkpoint(NamedTuple):
    run: str
    """From `identify_run`."""
    losses: list[float]
    scores: list[float]
    best: Weights
    current: Weights
    optimiser: Weights


def identify_run(settings: NeuralSettings, seed: int, data: Iterable[Array]) -> str:
    """A digest of all that a resumed fit has to share with the first. The schedule itself may differ."""
    free = {field.name for field in dataclasses.fields(NeuralSettings)}
    fixed = {name: value for name, value in vars(settings).items() if name not in free}
    digest = hashlib.sha256(repr((type(settings).__name__, fixed, seed)).encode())
    for array in data:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def write_checkpoint(path: str, state: Checkpoint) -> None:
    arrays = {f"{group}/{name}": value for group in _GROUPS for name, value in getattr(state, group).items()}
    metadata = {"run": state.run, "epochs": json.dumps([state.losses, state.scores])}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(arrays, metadata))


def read_checkpoint(path: str, run: str) -> Checkpoint | None:
    """None if there is no such file yet. Any other file is refused, so that it is never overwritten."""
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise ForetellError(f"The folder of the checkpoint {path} does not exist.")
    if not target.exists():
        return None
    try:
        with safetensors.safe_open(target, "numpy") as file:
            metadata, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        found, (losses, scores) = metadata["run"], json.loads(metadata["epochs"])
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise ForetellError(f"{path} is not a Foretell checkpoint. Name a file that does not exist yet.") from error
    if found != run:
        raise ForetellError(
            f"The checkpoint {path} comes from other data, settings or seed. Delete it, or name another file."
        )
    groups = (
        {name.partition("/")[2]: value for name, value in arrays.items() if name.startswith(f"{group}/")}
        for group in _GROUPS
    )
    return Checkpoint(run, losses, scores, *groups)
