"""The questions of the backtest of `predict(next=True)`: what does a subject do next, whenever that is?"""

import numpy as np
import polars as pl

from foretell.backtesting.scoring import RELIABILITY_TOP_K, true_ranks
from foretell.base.arrays import Floats, Ints
from foretell.base.errors import ForetellError
from foretell.base.threads import chunks
from foretell.data.rows import OPEN, Rows
from foretell.forecaster.forecaster import Forecaster
from foretell.graph.history import History
from foretell.graph.lookup import latest_times
from foretell.graph.ranking import PADDING, Ranking
from foretell.metrics.ranks import OtherAnswers

LISTED = 100
"""How many answers to a question count."""

_CHUNK = 8192


def next_steps(history: History, test: Rows) -> tuple[Ints, Floats]:
    """The test events whose subject's step before is in the test period too, and a time just after that step."""
    previous = latest_times(history.index, test._replace(object=np.full_like(test.object, OPEN)), 1)[:, 0]
    steps = np.flatnonzero(previous >= test.time.min())
    if not len(steps):
        raise ForetellError("No subject has two steps in the test period, so there is no next step to test on.")
    return steps, np.minimum(np.floor(previous) + 1, test.time)[steps]


def score_steps(model: Forecaster, rows: Rows, others: OtherAnswers) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Like `score_rows`, for the next object after each row's time."""
    store, outcomes, forecasts = model.store, [], []
    for chunk in chunks(rows.size, _CHUNK):
        some = rows.take(chunk)
        queries = pl.DataFrame(
            [store.names("subject", some.subject), store.names("relation", some.relation), store.clock.times(some.time)]
        )
        answer = model.predict(queries, next=True, k=LISTED, unknown="fallback")
        at = answer["query"].to_numpy(), answer["rank"].to_numpy() - 1
        ids, chances = np.full((some.size, LISTED), PADDING, np.int32), np.zeros((some.size, LISTED))
        ids[at], chances[at] = store.ids("object", answer["object"]), answer["probability"].to_numpy()
        scores = np.log(chances, out=np.full(ids.shape, -np.inf), where=chances > 0).astype(np.float32)
        ranking = Ranking(ids, scores, np.full(some.size, -1e30, np.float32))
        found = true_ranks(store.history, some, "object", ranking, others.take(chunk))
        outcomes.append(pl.DataFrame({"filtered": found.filtered, "raw": found.raw}))
        shown = (ids >= 0) & (np.arange(LISTED) < RELIABILITY_TOP_K)
        forecasts.append(pl.DataFrame({"forecast": chances[shown], "happened": (ids == some.object[:, None])[shown]}))
    return pl.concat(outcomes), pl.concat(forecasts)
