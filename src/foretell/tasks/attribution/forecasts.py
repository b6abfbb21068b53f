"""Each question as a `Forecast`, which gives the number that the question itself gives."""

import numpy as np

from foretell.base.arrays import Floats
from foretell.data.rows import OPEN, Rows
from foretell.graph.history import History
from foretell.tasks.attribution.counterfactuals import Forecast
from foretell.tasks.next_set.asking import clip_chances
from foretell.tasks.next_set.next_item import NextItemRanker
from foretell.tasks.next_set.protocol import SetForecaster
from foretell.tasks.predict.ranker import Ranker, log_probabilities
from foretell.tasks.when.hazard import HazardModel, Window


def is_the_object(ranker: Ranker, query: Rows, time: float) -> Forecast:
    """The ranker is asked about `time`, which may lie beyond the query's own, where the evidence ends."""
    if isinstance(ranker, NextItemRanker):  # the same chances, without a score for every entity
        return in_next_set(ranker.model, query, time, first=True)

    def chances(history: History, rows: Rows) -> Floats:
        return np.exp(log_probabilities(ranker, history, _at(rows, time), "object"), dtype=np.float64)

    return Forecast(query, chances, time)


def within_window(model: HazardModel, query: Rows, window: Window) -> Forecast:
    def chances(history: History, rows: Rows) -> Floats:
        return model.hazard(history, rows, window.after.repeat(rows.size)).chance(window.within)

    return Forecast(query, chances, (query.time + window.after).item())


def in_next_set(model: SetForecaster, query: Rows, time: float, first: bool = False) -> Forecast:
    """With `first`, the chance of being the next single item."""

    def chances(history: History, rows: Rows) -> Floats:
        found = model.include(history, _at(rows, time).having("object", np.full(rows.size, OPEN, np.int32)))
        # An item without history gets the weight of any that is not in the catalogue.
        items = np.where(rows.object >= 0, rows.object, history.entities)
        weights = model.catalogue.weight(model.catalogue.segments(rows.relation), items[:, None])[:, 0]
        listed = found.items == items[:, None]
        own = np.where(listed.any(axis=1), (found.chances * listed).sum(axis=1), weights * found.scale)
        return clip_chances(own) / (np.maximum(found.size, 1) if first else 1)

    return Forecast(query._replace(relation=np.maximum(query.relation, OPEN)), chances, time, of_sets=True)


def without_object(forecast: Forecast) -> Forecast:
    """For data that has no objects: the same answer, whose reasons are those of an open object."""
    stored = forecast.query.object

    def chances(history: History, rows: Rows) -> Floats:
        return forecast.chances(history, rows.having("object", stored.repeat(rows.size)))

    return forecast._replace(query=forecast.query.having("object", np.full_like(stored, OPEN)), chances=chances)


def _at(rows: Rows, time: float) -> Rows:
    return rows._replace(time=np.full(rows.size, time))
