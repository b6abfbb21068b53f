"""What the service says of itself and its model, which is also all that the page needs to lay itself out."""

from typing import Any

import numpy as np

from foretell.base.arrays import Ints
from foretell.data.events import KEPT, NAMES
from foretell.data.rows import Side
from foretell.forecaster.causes import meanings_of
from foretell.forecaster.distant import age_of
from foretell.forecaster.forecaster import Forecaster
from foretell.forecaster.store import EventStore
from foretell.graph.directed import is_backward, relation_id
from foretell.server import limits
from foretell.server.service import Service

_DURATIONS = ("1s", "10s", "1m", "10m", "1h", "6h", "1d", "3d", "7d", "30d", "90d", "1y", "3y", "10y", "30y")
_HORIZONS = 5
_STEPS, _MOST_STEPS = 10, 30  # into which a plot cuts a horizon
_LATELY = 5000  # events
_BUSIEST = 24


def overview(service: Service) -> dict[str, Any]:
    served = service.served
    with served.reading() as model:
        store, history = model.store, model.store.history
        counts = {side: int(history.known_ids[side].count(np.array([np.inf]))[0]) for side in NAMES}
        timed = history.kind in ("events", "mixed")
        earliest, latest = store.clock.times(np.array([history.first, history.latest])) if timed else (None, None)
        horizons = _horizons(model) if {"when", "expect"} & {*model.tasks} else []
        return {
            "file": served.path.name,
            "model": model.name,
            "tasks": model.tasks,
            "data": history.kind,
            "has_relations": store.has_relations,
            "has_subjects": store.has("subject"),
            "has_objects": store.has("object"),
            "column_names": _column_names(store),
            "columns": store.columns,
            "numeric_columns": [name for name in store.columns if store.schema[KEPT + name].is_numeric()],
            "labelled": [side for side in NAMES if store.labels(side, np.zeros(0, np.int32))],
            "undirected": store.layout.undirected,
            "bipartite": store.layout.bipartite,
            "dated": store.clock.dated,
            "events": len(history),
            "entities": counts["subject"] * store.has("subject")
            + counts["object"] * (store.layout.bipartite and store.has("object")),
            "relations": counts["relation"] * store.has_relations,
            "earliest": earliest,
            "latest": latest,
            "now": model.until,
            "until": model.until,
            "age": age_of(store.clock, history),
            "horizons": horizons,
            "horizon": _first_horizon(store, [each["within"] for each in horizons], counts["subject"]),
            "busiest": history.view("busiest", lambda *_: _busiest(store), len(store.entities.labels)),
            "lately": min(_LATELY, len(history)),
            **_meanings(model),
            "read_only": served.read_only,
            "batch": served.batch,
            "unfolded": served.unfolded,
            "refit": service.refitter.report(),
            "problems": dict(service.problems),
            "limits": limits.STATED,
        }


def _column_names(store: EventStore) -> dict[str, str]:
    """What the user's table calls each side, where that is a name of its own."""
    given = {side: store.options.get(side) for side in NAMES if store.has(side)}
    return {side: name for side, name in given.items() if isinstance(name, str) and name.lower() != side}


def _meanings(model: Forecaster) -> dict[str, Any]:
    """Whether a relation is known to lead from causes to effects, and those that lead from a thing to its class."""
    if "effects" not in model.tasks:
        return {"causal": False, "class_relations": []}
    meanings = meanings_of(model.store, model.settings)
    classes = [model.store.relations.names[relation_id(each)] for each in meanings.instance if not is_backward(each)]
    return {"causal": bool(meanings.causal), "class_relations": classes}


def _horizons(model: Forecaster) -> list[dict[str, Any]]:
    """A few round durations between the data's resolution and the model's reach, each with a step that divides it."""
    clock, history = model.store.clock, model.store.history
    reach = model.answerer("when").reach if "when" in model.tasks else history.latest - history.first
    rounded = _DURATIONS if clock.dated else [f"{lead}e{power}" for power in range(-9, 19) for lead in (1, 3)]
    spans = {within if clock.dated else f"{float(within):.15g}": clock.duration(within, "within") for within in rounded}
    spans = {within: ticks for within, ticks in spans.items() if 1 <= ticks <= max(reach / 3, min(reach, 10))}

    def step(ticks: float) -> str | None:
        steps = {every: ticks / length for every, length in spans.items()}
        whole = [every for every, count in steps.items() if 1 < count <= _MOST_STEPS and count.is_integer()]
        return min(whole, key=lambda every: abs(np.log(steps[every] / _STEPS)), default=None)

    chosen = list(spans.items())[-_HORIZONS:]
    return [{"within": within, "words": clock.words(ticks), "every": step(ticks)} for within, ticks in chosen]


def _first_horizon(store: EventStore, horizons: list[str], subjects: int) -> str | None:
    """The shortest in which the average subject has an event, or else the longest."""
    if not horizons:
        return None
    history = store.history
    gap = (history.latest - history.first) * subjects / max(len(history), 1)
    return next((within for within in horizons if store.clock.duration(within, "within") >= gap), horizons[-1])


def _busiest(store: EventStore) -> dict[Side, list[dict[str, Any]]]:
    """For each kind of entity, those with the most facts, or with the most of the latest events."""
    history, names = store.history, store.entities
    rows = history.rows if history.kind == "facts" else history.rows.take(slice(-_LATELY, None))
    kinds: dict[Side, Ints] = {"subject": rows.subject, "object": rows.object}
    if not store.layout.bipartite:
        kinds = {"subject": np.concatenate([rows.subject, rows.object[rows.object != rows.subject]])}

    def most_frequent(ids: Ints) -> list[dict[str, Any]]:
        counts = np.bincount(ids)
        chosen = np.argsort(-counts, kind="stable")[: min(_BUSIEST, np.count_nonzero(counts))].tolist()
        return [{"name": names.names[i], "label": names.labels.get(i), "count": int(counts[i])} for i in chosen]

    return {side: most_frequent(ids) for side, ids in kinds.items() if store.has(side)}
