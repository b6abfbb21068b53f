"""What the service says of itself and its model, which is also all that the page needs to lay itself out."""

from typing import Any

import numpy as np

from foretell.data.events import NAMES
from foretell.data.rows import Side
from foretell.forecaster.distant import age_of
from foretell.forecaster.forecaster import Forecaster
from foretell.server import limits
from foretell.server.service import Service

_DURATIONS = ("1s", "10s", "1m", "10m", "1h", "6h", "1d", "3d", "7d", "30d", "90d", "1y", "3y", "10y", "30y")
_HORIZONS = 5
_LATELY = 5000  # events
_BUSIEST = 24


def overview(service: Service) -> dict[str, Any]:
    served = service.served
    with served.reading() as model:
        store, history = model.store, model.store.history
        counts = {side: int(history.known_ids[side].count(np.array([np.inf]))[0]) for side in NAMES}
        timed = history.kind in ("events", "mixed")
        earliest, latest = store.clock.times(np.array([history.first, history.latest])) if timed else (None, None)
        return {
            "file": served.path.name,
            "model": model.name,
            "tasks": model.tasks,
            "data": history.kind,
            "has_relations": store.has_relations,
            "has_subjects": store.has("subject"),
            "has_objects": store.has("object"),
            "columns": store.columns,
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
            "horizons": _horizons(model) if "when" in model.tasks else [],
            "busiest": _busiest(model, "subject") if store.has("subject") else [],
            "read_only": served.read_only,
            "batch": served.batch,
            "unfolded": served.unfolded,
            "refit": service.refitter.report(),
            "problems": dict(service.problems),
            "limits": limits.STATED,
        }


def _horizons(model: Forecaster) -> list[dict[str, str]]:
    """A few round durations between the data's resolution and the model's reach."""
    clock, reach = model.store.clock, model.answerer("when").reach
    rounded = _DURATIONS if clock.dated else [f"{lead}e{power}" for power in range(-9, 19) for lead in (1, 3)]
    spans = {within: clock.duration(within, "within") for within in rounded}
    found = [
        {"within": within if clock.dated else f"{float(within):.15g}", "words": clock.words(ticks)}
        for within, ticks in spans.items()
        if 1 <= ticks <= max(reach / 3, min(reach, 10))
    ]
    return found[-_HORIZONS:]


def _busiest(model: Forecaster, side: Side) -> list[dict[str, Any]]:
    ids, counts = np.unique(getattr(model.store.history.rows, side)[-_LATELY:], return_counts=True)
    names = model.store.vocabulary(side)[0]
    chosen = ids[np.argsort(-counts, kind="stable")[:_BUSIEST]].tolist()
    return [{"name": names.names[i], "label": names.labels.get(i)} for i in chosen]
