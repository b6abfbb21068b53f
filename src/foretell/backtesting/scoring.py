"""Ranking the true answers of test rows, for every protocol that scores `predict`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foretell.base.arrays import Ints
from foretell.base.errors import ForetellError, choose
from foretell.data.events import NAMES
from foretell.data.rows import Rows, Side
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.ranking import Ranking, top_k
from foretell.graph.triples import keys_of
from foretell.metrics.ranks import OtherAnswers, ranks
from foretell.tasks.predict.ranker import ask

_FORECASTS = 10  # of each query's answers go into the reliability table


def read_sides(sides: str | Sequence[str]) -> list[Side]:
    given = ["object", "subject"] if sides == "both" else sides.split(",") if isinstance(sides, str) else sides
    if not given:
        raise ForetellError("sides is empty.")
    return list(dict.fromkeys(choose("side", side, NAMES) for side in given))  # type: ignore[misc]


def rivals_of(rows: Rows, true: Rows, side: Side, undirected: bool) -> OtherAnswers:
    """For each of `rows`, the values of `side` in those `true` rows that equal it in all else, time included."""
    if undirected:
        true = true.joined(true.turned())
    both = rows.joined(true)
    keys = keys_of(both, *(name for name in NAMES if name != side))
    if np.ptp(both.time):
        keys = pl.select(pl.struct(key=keys, time=both.time).rank("dense")).to_series().to_numpy().astype(np.int64)
    return OtherAnswers.of(keys[: rows.size], keys[rows.size :], getattr(true, side))


def score_rows(model: Forecaster, rows: Rows, side: Side, rivals: OtherAnswers) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Ask for `side` of each row.

    Returns each row's `filtered` and `raw` rank and `score`, in order; and for the first few answers to each,
    the `forecast` probability and whether it `happened`.
    """
    history = model.store.history
    known_ids, truth = history.known_ids[side], getattr(rows, side)

    def score(which: Ints, ranking: Ranking) -> tuple[np.ndarray, ...]:
        times = rows.time[which]
        found = ranks(ranking, truth[which], rivals.take(which), known_ids.first_seen, times, known_ids.count(times))
        top = top_k(ranking, _FORECASTS, known_ids, times)
        return (which, *found, np.exp(top.score), top.id == truth[which][top.query])

    parts = ask(model.answerer("predict"), history, rows, side, score)
    which, filtered, raw, own, forecast, happened = (np.concatenate(part) for part in zip(*parts, strict=True))
    outcome = pl.DataFrame({"filtered": filtered, "raw": raw, "score": own})[np.argsort(which)]
    return outcome, pl.DataFrame({"forecast": forecast, "happened": happened})
