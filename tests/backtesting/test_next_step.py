import polars as pl
import pytest

import foretell as ft
from tests import samples
from tests.samples import table


def test_the_next_step_is_asked_just_after_the_one_before():
    train = table([("a", "r", "x", 1), ("a", "r", "y", 2), ("b", "r", "z", 3)])
    test = table([("a", "r", "x", 10), ("a", "r", "x", 20), ("b", "r", "new", 25), ("a", "r", "new", 30)])
    report = ft.backtest(train, "recency", test=test, next=True)
    queries, mrr, hits = report.scores.select("queries", "mrr", "hits@1").row(0)
    assert (queries, hits) == (2, 0.5)
    assert mrr == pytest.approx((1 + 1 / 6) / 2)  # asked at 21, the new name is unknown and last of the six
    assert "the next step" in report.title


def test_a_chain_of_steps_is_followed_however_long_the_waits():
    steps = [(case, step, case * 5 + step * (1 + case % 7)) for case in range(80) for step in range(5)]
    events = pl.DataFrame(steps, ["subject", "object", "time"], orient="row")
    scores = ft.backtest(ft.read(events, bipartite=True), next=True).scores
    assert scores.filter(model="Markov chain")["hits@1"].item() == 1
    assert scores["hits@1"][0] > 0.95


@pytest.mark.parametrize("options", [{"mode": "frozen"}, {"sides": "both"}])
def test_options_that_do_not_go_with_it_are_refused(options):
    with pytest.raises(ft.ForetellError, match="next step"):
        ft.backtest(samples.events(), "recency", next=True, **options)
