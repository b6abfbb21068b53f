"""Periods, and the chains of what is due."""

import numpy as np
import pytest

from foretell.data.events import Layout
from foretell.data.rows import OPEN, Rows
from foretell.graph.chains import ENTRY, before
from foretell.graph.history import History
from foretell.graph.index import key
from foretell.models.evidence.events.due import UNPROVEN, due_chains, period


def period_of(times, day=0.0):
    entries = np.zeros(len(times), ENTRY)
    entries["time"] = times
    return period(entries, 0, len(entries), day, 0.0)


def test_a_period_survives_double_logging_and_a_skipped_turn():
    assert period_of([0, 700, 1400, 2100]) == (700, 0)
    assert period_of([0, 1, 700, 701, 1400, 1401]) == (699, 0)
    assert period_of([0, 700, 1400, 2100, 3500])[0] == 700
    assert period_of([0, 700]) == (700, UNPROVEN)
    assert period_of([5, 5]) == (0, UNPROVEN)


def test_a_monthly_period_is_the_length_of_the_coming_month():
    days = np.arange("1967-01", "2030-01", dtype="M8[M]").astype("M8[D]").astype(int) + 9
    found = [period_of(24 * days[end - 3 : end], day=24.0)[0] for end in range(3, len(days))]
    np.testing.assert_array_equal(found, 24 * np.diff(days)[2:])
    assert period_of([0, 30, 60, 90], day=1.0)[0] == 30


@pytest.mark.parametrize("late", [False, True])
def test_updates_file_the_same_entries_as_one_build(late):
    rng = np.random.default_rng(0)
    periods = rng.integers(15, 25, 150)
    times = (rng.integers(0, periods)[:, None] + periods[:, None] * np.arange(6)).ravel().astype(float)
    payers = np.arange(1, 151, dtype=np.int32).repeat(6)
    rows = Rows(payers, np.zeros_like(payers), np.zeros_like(payers), times)
    rows = rows.take(np.argsort(times + late * rng.integers(0, 40, rows.size), kind="stable"))

    def filed(parts):
        history = History(Layout(), np.geomspace(2, 60, 4), None)
        history.reserve(151, 1)
        for part in np.array_split(np.arange(rows.size), parts):
            history.append(rows.take(part))
            due = due_chains(history, 0.0, 0.0)
        entries = due.entries[slice(*before(due.slots, due.entries, key(0, 1, OPEN), np.inf))]
        return list(zip(entries["time"].tolist(), entries["other"].tolist(), strict=True))

    whole = filed(1)
    assert filed(23) == whole
    last = times.reshape(150, 6)[:, -1]
    assert len(set(zip((last + periods).tolist(), range(1, 151), strict=True)) - set(whole)) < 40  # the sparse tail
