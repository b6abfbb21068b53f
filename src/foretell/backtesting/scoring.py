"""Ranking the true answers of test rows, for every protocol that scores `predict`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foretell.base.arrays import Ints
from foretell.base.errors import ForetellError, choose
from foretell.data.events import NAMES
from foretell.data.rows import Rows, Side
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.history import History
from foretell.graph.ranking import Ranking, top_k
from foretell.graph.triples import keys_of
from foretell.metrics.ranks import OtherAnswers, Ranks, ranks
from foretell.tasks.predict.ranker import ask

RELIABILITY_TOP_K = 10
"""How many of each query's likeliest answers count as forecasts in a reliability table."""


def parse_sides(sides: str | Sequence[str]) -> list[Side]:
    """The option `sides` as a list. It is "both" (object and subject), names with commas between them, or a list."""
    given = ["object", "subject"] if sides == "both" else sides.split(",") if isinstance(sides, str) else sides
    if not given:
        raise ForetellError("sides is empty.")
    return list(dict.fromkeys(choose("side", side, NAMES) for side in given))  # type: ignore[misc]


def other_answers(rows: Rows, true: Rows, side: Side, undirected: bool) -> OtherAnswers:
    """For each of `rows`, the values of `side` in those `true` rows that equal it in all else, time included."""
    if undirected:
        true = true.joined(true.turned())
    both = rows.joined(true)
    keys = keys_of(both, *(name for name in NAMES if name != side))
    if np.ptp(both.time):
        keys = pl.select(pl.struct(key=keys, time=both.time).rank("dense")).to_series().to_numpy().astype(np.int64)
    return OtherAnswers.of(keys[: rows.size], keys[rows.size :], getattr(true, side))


def true_ranks(history: History, rows: Rows, side: Side, ranking: Ranking, others: OtherAnswers) -> Ranks:
    """The rank of each row's own value on `side`, in the ranking that was made for it."""
    known_ids = history.known_ids[side]
    return ranks(ranking, getattr(rows, side), others, known_ids.first_seen, rows.time, known_ids.count(rows.time))


def score_rows(model: Forecaster, rows: Rows, side: Side, others: OtherAnswers) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Ask for `side` of each row.

    Returns each row's `filtered` and `raw` rank, in order; and for the first few answers to each,
    the `forecast` probability and whether it `happened`.
    """
    history = model.store.history

    def score(which: Ints, ranking: Ranking) -> tuple[np.ndarray, ...]:
        chunk = rows.take(which)
        found = true_ranks(history, chunk, side, ranking, others.take(which))
        top = top_k(ranking, RELIABILITY_TOP_K, history.known_ids[side], chunk.time)
        return (which, found.filtered, found.raw, np.exp(top.score), top.id == getattr(chunk, side)[top.query])

    parts = ask(model.answerer("predict"), history, rows, side, score)
    which, filtered, raw, forecast, happened = (np.concatenate(part) for part in zip(*parts, strict=True))
    in_order = np.empty((2, rows.size))
    in_order[:, which] = filtered, raw
    outcome = pl.DataFrame({"filtered": in_order[0], "raw": in_order[1]})
    return outcome, pl.DataFrame({"forecast": forecast, "happened": happened})
