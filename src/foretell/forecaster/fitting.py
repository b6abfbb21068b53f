"""Fitting a model's parts: all of them for a new model, and on opening a file those that are out of date."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foretell.base.errors import ForetellError, Unsupported, choose, whole_number
from foretell.base.progress import notice
from foretell.data.reading import as_events
from foretell.forecaster.changes import until_after
from foretell.forecaster.distant import Distant, running_day, screened
from foretell.forecaster.fitted import FitRecord, FittedModel, cannot_answer
from foretell.forecaster.store import EventStore
from foretell.models.registry import TASKS, PartEntry, identify, parts_of
from foretell.tasks.fitting import FitJob, Specialist

M = TypeVar("M", bound=FittedModel)

_COMES_WITH = {  # where the part that is fitted has them
    "predict": ("explain", "rules"),
    "next_set": ("explain",),
    "explain": ("predict", "next_set"),
    "when": ("outlook", "explain"),
    "outlook": ("when", "explain"),
}


class FittedParts(NamedTuple):
    parts: dict[str, Any]
    obstacles: dict[str, str]
    """For each question of a part that the data could not support, the reason."""
    senseless: tuple[str, ...]
    """Questions that a part would answer, but that are about something that the events lack."""


def fit_parts(
    store: EventStore,
    entries: Iterable[PartEntry],
    settings: Any,
    record: FitRecord,
    needed: Collection[str] | None = None,
    specialists: bool = True,
) -> FittedParts:
    """Fit parts for the record's tasks, with its seed, on the store's events up to its `until`.

    With `needed`, a part is left out if those before it answer all that it would add to these tasks. One that
    takes over a share of such a task is fitted even so, unless the caller can do without `specialists`.
    """
    job = FitJob(
        *store.for_fitting(record.until), record.seed, frozenset(record.tasks), store.relations, store.denials.rows
    )
    parts: dict[str, Any] = {}
    answered: set[str] = set()
    obstacles: dict[str, str] = {}
    for entry in entries:
        asked = {*entry.tasks} & {*(needed or ())}
        if "next_set" in entry.tasks and not store.has("object"):
            obstacles["next_set"] = "Its events have no objects, so they form no sets."
        elif needed is None or asked:
            try:
                kind = entry.load()
                if needed is None or asked - answered or (specialists and _takes_over(kind, job)):
                    parts[entry.part] = kind.fit(settings, job)
                    answered.update(entry.tasks)
            except Unsupported as reason:
                obstacles = dict.fromkeys(entry.tasks, str(reason)) | obstacles
    senseless = () if store.has("subject") or store.has_relations else ("predict",)
    obstacles |= dict.fromkeys(senseless, "Its events have nothing but a time. Ask `when` or `outlook`.")
    return FittedParts(parts, obstacles, senseless)


def _takes_over(part: Any, job: FitJob) -> bool:
    return isinstance(part, Specialist) and part.takes_over(job)


def fit_model(
    kind: type[M],
    events: Any,
    model: Any,
    validation: Any,
    seed: int,
    tasks: Iterable[str] | None,
    until: Any = None,
    distant: Distant = "error",
    specialists: bool = True,
) -> M:
    name, settings = identify(model)
    seed = whole_number("seed", seed, least=0)
    asked = (
        None if tasks is None else [choose("task", t, TASKS) for t in ([tasks] if isinstance(tasks, str) else tasks)]
    )
    if asked == []:
        raise ForetellError(f"tasks is empty. Choose from: {', '.join(TASKS)}.")
    events = screened(as_events(events), distant)
    store = EventStore.of(events, None if validation is None else as_events(validation, events.options))
    latest = store.history.latest
    store.end_at(running_day(store.clock, latest) if until is None else until_after(store, np.empty(0), until, distant))
    data = store.history.kind
    entries = [entry for entry in parts_of(name) if data in entry.data]
    offered = dict.fromkeys(task for entry in entries for task in entry.tasks)
    for task in asked or ([] if entries else parts_of(name)[0].tasks):
        if task not in offered:
            raise cannot_answer(name, task, data, {})

    wanted = offered if asked is None else [t for task in asked for t in (task, *_COMES_WITH.get(task, ()))]
    record = _record(store, seed, tuple(wanted))
    fitted = fit_parts(store, entries, settings, record, asked, specialists)
    record = _settled(name, record, fitted)
    for task in asked or list(offered)[: 0 if record.tasks else 1]:
        if task not in record.tasks:
            raise cannot_answer(name, task, data, record.obstacles)
    return kind(name, settings, store, fitted.parts, record)


def refitted(model: M, strict: bool = True) -> M:
    """A new fit on the model's events. Unless `strict`, it may lose questions that they no longer support."""
    old = model.store
    store = EventStore.of(old.events(), old.validation_events())
    store.append(old.denied_events())
    if old.stated_until is not None:
        store.end_at(float(store.clock.ticks(old.clock.times(np.array([old.stated_until])))[0]))
    record = _record(store, model.training.seed, model.tasks)
    entries = [entry for entry in parts_of(model.name) if record.data in entry.data]
    fitted = fit_parts(store, entries, model.settings, record, model.tasks)
    record = _settled(model.name, replace(record, obstacles=model.training.obstacles), fitted)
    for task in model.tasks:
        if task not in record.tasks:
            error = cannot_answer(model.name, task, record.data, record.obstacles)
            if strict:
                raise ForetellError(f"The refit would lose a question, so the model stays as it was. {error}")
            notice(str(error))
    return replace(model, store=store, parts=fitted.parts, training=record)


def _record(store: EventStore, seed: int, tasks: tuple[str, ...]) -> FitRecord:
    """Of a fit that is about to begin. A period that is not complete has no say in it."""
    history = store.history
    until = history.latest
    if history.until <= until and history.until > history.earliest:
        until = float(history.rows.time.max(where=history.rows.time < history.until, initial=history.earliest))
    if store.validation is not None and store.validation.rows.time.max(initial=until) > history.latest:
        until = float(store.validation.rows.time.max())
    return FitRecord(seed, tasks, until, history.kind, {}, len(store.entities))


def stale_parts(model: FittedModel) -> list[str]:
    """The parts that `load_model` left out, because their stored weights no longer apply."""
    return [name for name, part in model.parts.items() if part is None]


def refit_stale(model: FittedModel, path: object, advice: str = "") -> None:
    """Fit the stale parts of a model that was read from `path`.

    They learn from no later time than the other parts did, so `in_sample` stays true of them all.
    """
    if not (stale := stale_parts(model)):
        return
    entries = [entry for entry in parts_of(model.name) if entry.part in stale]
    tasks = [task for task in model.tasks if any(task in entry.tasks for entry in entries)]
    notice(
        f"{path} was written by another release of Foretell, whose weights for {', '.join(tasks)} do not apply to "
        f"this one. They are being fitted again from the file's events, so these answers will change. {advice}".strip()
    )
    new = fit_parts(model.store, entries, model.settings, model.training)
    model.parts = {name: part for name, part in {**model.parts, **new.parts}.items() if part is not None}
    record = replace(model.training, entities=len(model.store.entities))
    model.training = _settled(model.name, record, new._replace(parts=model.parts))
    for task in tasks:
        if task not in model.tasks:
            notice(f"The model no longer answers {task}. {model.training.obstacles[task]}")


def _settled(name: str, record: FitRecord, fitted: FittedParts) -> FitRecord:
    """The record with only those tasks that a part answers, and with the reasons for the others."""
    answered = (task for entry in parts_of(name) if entry.part in fitted.parts for task in entry.tasks)
    tasks = tuple(dict.fromkeys(task for task in answered if task in record.tasks and task not in fitted.senseless))
    return replace(record, tasks=tasks, obstacles=record.obstacles | fitted.obstacles)
