"""`predict` on small worlds whose answer is known.

Most ask for the subject, or at a time, because the next object is often the set model's to answer.
"""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft

START = date(2023, 1, 1)


def log(subjects, objects, times, **more):
    names = {side: [str(name) for name in given] for side, given in (("subject", subjects), ("object", objects))}
    return pl.DataFrame({**names, "time": times, **more}).sort("time")


def fit(events, seed=0):
    return ft.fit(events, tasks=["predict"], seed=seed)


def chances(answer, side, names):
    found = dict(answer.select(side, "probability").rows())
    return np.array([found.get(str(name), 0) for name in names])


@pytest.fixture(scope="module")
def subscribers():
    """More than a window of latest events holds, each with a period of their own; and the day each pays next."""
    rng = np.random.default_rng(0)
    periods = rng.integers(20, 29, 1200)
    days = rng.integers(0, periods)[:, None] + periods[:, None] * np.arange(8)
    payers, _ = np.nonzero(days < 100)
    events = log(payers, ["shop"] * len(payers), np.datetime64(START) + days[days < 100])
    return ft.fit(events, ft.settings("evidence", queries=9000), tasks=["predict"]), np.where(
        days >= 100, days, 999
    ).min(1)


@pytest.mark.parametrize("wait", [None, 0, 5])
def test_those_who_are_due_pay_next(subscribers, wait):
    model, next_days = subscribers
    answer = model.predict(object="shop", time=None if wait is None else START + timedelta(100 + wait), k=300)
    due = np.flatnonzero(next_days == 100 + (wait or 0))
    assert set(answer["subject"][: len(due)]) == set(map(str, due))
    assert chances(answer, "subject", due).sum() > 0.85
    assert "shop" not in answer["subject"]


def test_a_top_k_is_the_start_of_the_whole_list(subscribers):
    model, _ = subscribers
    whole = model.predict(object="shop", k=5000)
    assert whole.height == 1201
    for k in (7, 150, 900):
        assert_frame_equal(model.predict(object="shop", k=k), whole.head(k))


def test_the_next_event_is_not_the_one_at_this_time():
    """Deliveries come on Mondays and the cleaner on Thursdays. The question is put on a Tuesday and on a Friday."""
    days = np.arange(2, 700)[np.isin(np.arange(2, 700) % 7, (1, 4))]
    model = fit(log(np.where(days % 7 == 1, "van", "cleaner"), ["office"] * len(days), np.datetime64(START) + days))
    for day, caller in ((681, "cleaner"), (684, "van")):
        answer = model.predict(object="office", time=START + timedelta(day), next=True, k=1)
        assert answer["subject"][0] == caller
        assert answer["probability"][0] > 0.9
    assert_frame_equal(model.predict(object="office"), model.predict(object="office", time=model.until, next=True))
    mixed = model.predict(pl.DataFrame({"object": "office", "time": [None, model.until]}), k=1)["probability"]
    alone = [model.predict(object="office", time=time, k=1)["probability"][0] for time in (None, model.until)]
    assert mixed.to_list() == pytest.approx(alone, rel=1e-5)


def test_the_order_of_the_last_steps_decides():
    """After b comes d if a came before it, and e if c did."""
    rng = np.random.default_rng(0)
    paths = [("abd", "cbe")[kind] for kind in rng.integers(0, 2, 200)] + ["ab", "cb"]
    begins = np.append(rng.integers(0, 900, 200), [950, 950])
    rows = [(case, step, int(begins[case]) + 7 * n) for case, path in enumerate(paths) for n, step in enumerate(path)]
    model = fit(log(*zip(*rows, strict=True)))
    for time in (None, 964):
        answer = model.predict(subject=["200", "201"], time=time, k=1)
        assert answer["object"].to_list() == ["d", "e"]
        assert answer["probability"].min() > 0.85
    next_set = ft.fit(model.events, tasks=["next_set"]).next_set(subject="200", k=3)
    np.testing.assert_allclose(model.predict(subject="200", k=3)["probability"], next_set["probability"], rtol=1e-4)


def test_where_nothing_repeats_the_unseen_items_of_ones_taste_lead():
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"{user % 5}-{item}", 3 * user + step)
        for user in range(100)
        for step, item in enumerate(rng.permutation(20)[:8])
    ]
    answer = fit(log(*zip(*rows, strict=True))).predict(subject="u99", time=305, k=10)
    assert all(name.startswith("4-") for name in answer["object"])
    assert not set(answer["object"]) & {item for user, item, _ in rows if user == "u99"}


def test_little_data_barely_depends_on_the_seed_and_matches_fading_counts():
    rng = np.random.default_rng(1)
    truth = rng.dirichlet(np.full(12, 0.4), 25)
    hosts, times = rng.integers(0, 25, 500), rng.integers(0, 11_000, 500)
    guests = np.array([rng.choice(12, p=truth[host]) for host in hosts])
    events, names = log(guests, [f"h{host}" for host in hosts], times), [f"h{host}" for host in range(25)]
    answers = [fit(events, seed).predict(object=names, k=50).partition_by("query") for seed in range(3)]
    found = np.array([[chances(rows, "subject", range(12)) for rows in answer] for answer in answers])
    assert np.ptp(found, axis=0).max() < 0.05

    counts = np.zeros_like(truth)
    np.add.at(counts, (hosts, guests), np.exp((times - 11_000) / 5500))
    fading = (counts + counts.sum(axis=0) / counts.sum()) / (counts.sum(axis=1, keepdims=True) + 1)
    assert np.mean((found - truth) ** 2) < np.mean((fading - truth) ** 2)


@pytest.mark.parametrize("sites", [1, 4])
def test_fixed_chances_hold_after_growth(sites):
    rng, truth = np.random.default_rng(0), [0.45, 0.3, 0.2, 0.05]

    def visits(count, first, last):
        return log(
            rng.choice(4, count, p=truth), [f"site{n % sites}" for n in range(count)], rng.integers(first, last, count)
        )

    model = fit(visits(1000, 0, 60))
    model.update(visits(50_000, 60, 180))
    for time in (None, 180):
        np.testing.assert_allclose(
            chances(model.predict(object="site0", time=time), "subject", range(4)), truth, atol=0.05
        )


def test_an_undirected_pair_has_one_answer_and_nobody_is_new_to_itself():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 12, 300)
    events = log(first, (first + rng.integers(1, 3, 300)) % 12, np.arange(300), relation=rng.choice(["a", "b"], 300))
    model = fit(ft.read(events, undirected=True))
    one, other = (model.predict(subject=ends[0], object=ends[1]) for ends in ("34", "43"))
    assert_frame_equal(one.select("relation", "probability"), other.select("relation", "probability"))
    for time in (None, 300):
        strangers = model.predict(subject="3", relation="a", time=time, new_only=True, k=20)["object"]
        assert sorted(map(int, strangers)) == [0, 6, 7, 8, 9, 10, 11]


def test_on_each_subjects_own_clock_only_the_object_can_be_asked_for():
    rows = [(f"u{user}", "abcd"[(user + step) % 4], step) for user in range(40) for step in range(6)]
    model = fit(ft.read(log(*zip(*rows, strict=True)), clock="subject"))
    assert model.predict(subject="u0", k=1)["object"][0] == "c"
    with pytest.raises(ft.ForetellError, match="only the object"):
        model.predict(object="a")
