"""Which stored events an export speaks for. `sync` removes those that it lacks, so a guess errs towards too few."""

from typing import Any

import numpy as np

from foretell.base.arrays import Bools, Floats
from foretell.base.errors import ForetellError
from foretell.data.rows import TIMELESS, Rows
from foretell.forecaster.store import EventStore
from foretell.graph.history import History

_LEAST_ROWS = 5  # of an export in which strays can be told from the rest
_FEW, _MOST = 0.02, 0.25  # shares of its rows that may be strays
_MISSED = 10  # stored events


def covered_by(history: History, export: Rows, since: float | None, until: float | None) -> Bools:
    """Which stored events lie in the period of an export. Facts do only where there is nothing else."""
    stored, export = history.rows, export.take(export.time > TIMELESS)
    if history.kind == "facts":
        return np.ones(stored.size, bool)
    first: Any = np.inf
    last: Any = -np.inf
    if history.kind == "sequences":
        known = export.take(export.subject >= 0)
        first, last = np.full(history.entities, np.inf), np.full(history.entities, -np.inf)
        np.minimum.at(first, known.subject, known.time)
        np.maximum.at(last, known.subject, known.time)
        first, last = first[stored.subject], last[stored.subject]
        if since is not None:
            first = np.where(np.isfinite(first), since, first)
        return (stored.time >= first) & (stored.time <= last)
    if export.size:
        times = np.sort(export.time)
        first, last = _first_covered(times, stored.time), -_first_covered(-times[::-1], -stored.time)
    inside = stored.time >= (first if since is None else since)
    return inside & (stored.time <= last if until is None else stored.time < until)


def require_complete(store: EventStore, covered: Bools, rows: int) -> None:
    """Refuse an export that has at most half as many rows as the period that it seems to cover has events."""
    history, held = store.history, int(covered.sum())
    if history.kind == "facts" or held - rows < max(rows, _MISSED):
        return
    times = history.rows.time[covered]
    first, last = store.clock.times(np.array([times.min(), times.max()]))
    bounds = "since" if history.kind == "sequences" else "since and until"
    raise ForetellError(
        f"The export has {rows:,} rows, but its period has {held:,} events, from {first} to {last}. It may be cut "
        f"short or filtered, or have a wrong time, so nothing was changed. To only add its rows, use update. If it "
        f"is complete, state its period with {bounds}.",
        "events",
    )


def _first_covered(times: Floats, stored: Floats) -> float:
    """Where an export's sorted times begin to be complete.

    Late or misdated rows must not stretch the period over weeks of which the export says nothing. They show by the
    holes after them, in which the store has many times more events than the export has before.
    """
    if len(times) < _LEAST_ROWS:
        return float(times[0])
    few, most = max(1, int(_FEW * len(times))), int(_MOST * len(times))
    near = np.sort(stored[(stored >= times[0]) & (stored < times[most])])
    strays, passed = np.arange(1, most + 1), np.searchsorted(near, times[1 : most + 1])
    missed = passed - np.searchsorted(near, times[:most], "right")
    holes = (strays <= few) & (missed >= np.minimum(_MISSED * strays, max(_MISSED, len(times) // 20)))
    # Scattered strays leave no one large hole. They end where the stored events lead the rows by the most.
    lead = passed - _MISSED * strays
    holes[lead.argmax()] |= lead.max() > 0
    return float(times[strays[holes].max(initial=0)])
