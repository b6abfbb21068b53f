"""An outlook is the top k of what `when` says, and lists those who are due."""

import numpy as np
import polars as pl
import pytest

from foretell.data.worlds import WORLDS
from tests.laws.logs import AMPLE, SMALL, TOLERANCE, chances, daily, fit, fitted


def every_triple(world):
    sides = [world.log.select(pl.col(name).unique()) for name in world.series.columns]
    triples = sides[0]
    for side in sides[1:]:
        triples = triples.join(side, how="cross")
    return triples.filter((pl.col("subject") != pl.col("object")) | (world.layout == "bipartite"))


def subscribers(count, period, days, leaving=None):
    """Subscriber i pays on the days i % period, and so on, but no more from the day `leaving[i]`."""
    subject, turn = np.indices((count, days // period + 1)).reshape(2, -1)
    day = subject % period + turn * period
    paid = day < (days if leaving is None else np.minimum(leaving, days)[subject])
    return daily(subject[paid], subject[paid] * 0, day[paid])


def numbers(names):
    return names.str.slice(1).cast(pl.Int64).to_numpy()


@pytest.mark.parametrize(("name", "events"), [*((name, SMALL) for name in WORLDS), ("steps", AMPLE)])
def test_no_triple_that_scores_higher_is_left_out(name, events):
    world, model = fitted(name, events)
    triples = every_triple(world)
    for after, within in world.windows[1::2]:
        window = {"after": world.axis.duration(after), "within": world.axis.duration(within), "time": world.until}
        scored = triples.with_columns(chances(world, model, after, within, triples))
        best = scored.sort("probability").row(-1, named=True)
        for side in ({}, {"subject": best["subject"]}, {"object": best["object"]}):
            wanted = (scored.filter(**side) if side else scored)["probability"].sort(descending=True).head(25)
            listed = model.outlook(k=25, **side, **window)["probability"]
            assert listed.is_sorted(descending=True)
            assert (wanted - listed.extend_constant(0, 25).head(len(wanted))).max() <= 1e-5


@pytest.mark.parametrize(("count", "period", "within"), [(3500, 28, 2), (420, 14, 3)])
def test_the_subscribers_who_are_due_lead(count, period, within):
    model, due = fit(subscribers(count, period, 4 * period)), count * within // period
    outlook = model.outlook(within=f"{within}d", k=due + 10)
    assert (numbers(outlook["subject"].head(due)) % period < within).all()
    assert outlook["probability"].head(due).min() > 0.9
    assert outlook["probability"].to_numpy()[due:].max(initial=0) < TOLERANCE


@pytest.mark.parametrize(("period", "renewal"), [(10, 0.9), (21, 0.8)])
def test_subscribers_who_have_left_drop_out(period, renewal):
    count, days = 40 * period, 8 * period
    payments = np.random.default_rng(period).geometric(1 - renewal, count)
    model = fit(subscribers(count, period, days, payments * period))
    outlook, stayed = model.outlook(within=f"{period}d", k=count), np.flatnonzero(payments >= 8)
    assert set(numbers(outlook.filter(pl.col("probability") > TOLERANCE)["subject"])) == set(stayed)
    assert outlook["probability"].head(len(stayed)).mean() == pytest.approx(renewal, abs=TOLERANCE)


@pytest.mark.parametrize(("steps", "longest"), [(4, 3), (6, 5)])
def test_a_process_lists_each_open_case_with_its_next_step_and_no_finished_case(steps, longest):
    rng, cases, days = np.random.default_rng(steps), 500, 100
    day = rng.integers(days, size=(cases, 1)) + rng.integers(1, longest + 1, (cases, steps)).cumsum(axis=1)
    case, step = np.nonzero(day < days)
    model, done = fit(daily(case, step, day[case, step])), (day < days).sum(axis=1)
    coming = {(case, done[case]) for case in np.flatnonzero((done > 0) & (done < steps))}
    outlook = model.outlook(within=f"{longest}d", k=1000)
    listed = outlook.filter(pl.col("probability") > TOLERANCE)
    case, step = numbers(listed["subject"]), numbers(listed["object"])
    assert (step >= done[case]).all()
    sure = (listed["probability"] > 0.9).to_numpy()
    assert coming <= set(zip(case[sure], step[sure], strict=True))
