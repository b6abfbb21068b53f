"""Fitting a model's parts."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from foretell.base.errors import ForetellError, Unsupported, choose, whole_number
from foretell.data.reading import as_events
from foretell.forecaster.fitted import FitRecord, FittedModel, cannot_answer
from foretell.forecaster.store import EventStore
from foretell.models.registry import TASKS, identify, parts_of
from foretell.tasks.fitting import FitJob

M = TypeVar("M", bound=FittedModel)

_COMES_WITH = {  # where the part that is fitted has them
    "predict": ("explain", "rules"),
    "next_set": ("explain",),
    "explain": ("predict", "next_set"),
    "when": ("outlook",),
    "outlook": ("when",),
}


def fit_model(kind: type[M], events: Any, model: Any, validation: Any, seed: int, tasks: Iterable[str] | None) -> M:
    name, settings = identify(model)
    seed = whole_number("seed", seed, least=0)
    asked = (
        None if tasks is None else [choose("task", t, TASKS) for t in ([tasks] if isinstance(tasks, str) else tasks)]
    )
    if asked == []:
        raise ForetellError(f"tasks is empty. Choose from: {', '.join(TASKS)}.")
    store = EventStore.of(as_events(events))
    held_out = None if validation is None else store.encode(as_events(validation, store.options))
    data = store.history.kind
    entries = [entry for entry in parts_of(name) if data in entry.data]
    offered = dict.fromkeys(task for entry in entries for task in entry.tasks)
    for task in asked or ([] if entries else parts_of(name)[0].tasks):
        if task not in offered:
            raise cannot_answer(name, task, data, {})

    wanted = frozenset(offered if asked is None else [t for task in asked for t in (task, *_COMES_WITH.get(task, ()))])
    job = FitJob(store.history, held_out, seed, wanted, store.relations)
    parts: dict[str, Any] = {}
    ready: dict[str, None] = {}
    obstacles: dict[str, str] = {}
    for entry in entries:
        if asked is None or any(task in asked and task not in ready for task in entry.tasks):
            try:
                parts[entry.part] = entry.load().fit(settings, job)
                ready |= dict.fromkeys(task for task in entry.tasks if task in wanted)
            except Unsupported as reason:
                obstacles = dict.fromkeys(entry.tasks, str(reason)) | obstacles
    for task in asked or list(offered)[: 0 if ready else 1]:
        if task not in ready:
            raise cannot_answer(name, task, data, obstacles)

    until = max(store.history.latest, -np.inf if held_out is None else held_out.rows.time.max(initial=-np.inf))
    return kind(name, settings, store, parts, FitRecord(seed, tuple(ready), float(until), data, obstacles))
