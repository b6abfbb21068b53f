"""The numbers of an answer of `expect`, for rows of codes."""

from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Floats
from foretell.base.errors import ForetellError
from foretell.base.threads import chunks
from foretell.forecaster.expect_question import CountQuestion
from foretell.forecaster.expect_when import WhenChances
from foretell.tasks.expect import selection
from foretell.tasks.expect.hierarchy import Hierarchy
from foretell.tasks.expect.level import Windows
from foretell.tasks.expect.selection import Means, Selection
from foretell.tasks.when.hazard import HazardModel

MAX_FORECASTS = 20_000_000
"""Rows times steps times the names in lists."""

_CHUNK = 2_000_000  # forecasts


class Numbers(NamedTuple):
    columns: dict[str, Floats]
    """Each is [rows, steps]."""
    used_weights: bool
    """Whether `when` had a say."""


def numbers(
    question: CountQuestion, hierarchy: Hierarchy, rows: Selection, edges: Floats, timing: HazardModel | None
) -> Numbers:
    """For the steps between `edges`. `timing` answers `when`, if the model does."""
    now, steps = hierarchy.frame.now, len(edges) - 1
    if (forecasts := rows.size * rows.members * steps) > MAX_FORECASTS:
        raise ForetellError(
            f"Rows times steps times the listed names make {forecasts:,} forecasts, and the limit is "
            f"{MAX_FORECASTS:,}. Narrow the filter, or take longer steps.",
            "by" if question.by else "queries",
        )
    windows = question.windows(edges, now)
    parts = chunks(rows.size, max(1, _CHUNK // (rows.members * steps))) or [slice(0, 0)]
    found = [selection.means(hierarchy, rows.take(part), windows, question.total) for part in parts]
    means = Means._make(None if fields[0] is None else np.concatenate(fields) for fields in zip(*found, strict=True))
    if not (timing and windows.end.max() - now <= timing.reach + 1):
        timing = None
    else:
        means = WhenChances(question.store, timing, hierarchy.past, windows).applied(rows, means, not question.by)
    windows = Windows(windows.start[:steps], windows.end[:steps])
    columns = selection.columns(hierarchy, rows, windows, means.in_steps(), question.unit, question.total)
    return Numbers(columns, timing is not None)
