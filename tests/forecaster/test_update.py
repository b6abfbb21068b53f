"""`update` and `until`: overlaps, keys, unknown time, far times, and failures halfway."""

import copy
import io
import multiprocessing
import pickle
import sys
import threading
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.forecaster.changes import Change
from tests import samples

EVENTS, time = samples.events(), pl.col("time")
CALL = {"subject": "g0m0", "relation": "calls"}


def shop(days=50, last=date(2023, 5, 31), **options):
    """Customers who buy on most days."""
    rng = np.random.default_rng(1)
    rows = [
        (f"c{customer}", f"item{rng.integers(5)}", last - timedelta(day), float(rng.integers(1, 90)))
        for day in reversed(range(days))
        for customer in range(6)
        if rng.random() < 0.8 or not day
    ]
    return pl.DataFrame(rows, ["subject", "object", "time", "amount"], orient="row").with_row_index("id")


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


def test_the_fitted_file_and_overlapping_exports_add_only_new_rows():
    model = ft.fit(EVENTS.filter(time < 40), "frequency")
    assert model.update(EVENTS.filter(time < 40)).last_change == Change(known=40 * 14)
    for first, end, new in ((33, 45, 5), (44, 46, 1), (0, 60, 14), (59, 60, 0)):
        model.update(EVENTS.filter(time.is_between(first, end, "left")))
        assert model.last_change == Change(added=14 * new, known=14 * (end - first - new))
    assert_frame_equal(model.events.to_polars(), EVENTS, check_row_order=False)


@pytest.mark.parametrize("part", [pl.col("relation") == "visits", pl.int_range(pl.len()) >= 14 * 58 + 9])
def test_an_export_of_a_part_of_the_data_is_known_too(part):
    assert samples.fitted("frequency").update(EVENTS.filter(part)).last_change.added == 0


def test_real_repeats_are_added():
    model, last = samples.fitted("frequency"), EVENTS.tail(1)
    assert model.update(last).last_change == Change(added=1)
    assert model.update(pl.concat([last] * 3)).last_change == Change(added=3)
    news = pl.concat([last.with_columns(object=pl.lit(name)) for name in "xxyz"])
    assert model.update(pl.concat([last, news])).last_change == Change(added=5)
    day = model.events.to_polars().filter(time == 59)
    assert model.update(pl.concat([day, last])).last_change == Change(added=1, known=day.height)


def test_an_export_of_one_row_is_safe_to_run_twice(tmp_path):
    model = samples.fitted("frequency")
    EVENTS.tail(1).write_csv(export := tmp_path / "export.csv")
    assert model.update(export).last_change == Change(added=1)
    assert reloaded(model).update(export).last_change == Change(known=1)
    pl.concat([EVENTS.tail(1)] * 2).write_csv(export)
    assert model.update(export).last_change == Change(added=1, known=1)


def test_a_feed_of_few_kinds_of_event_loses_none():
    rng = np.random.default_rng(0)

    def batch(size, day):
        return {"subject": rng.choice(["a", "b"], size), "object": rng.choice(["x", "y"], size), "time": [day] * size}

    model = ft.fit([pl.DataFrame(batch(30, day)) for day in range(9)], "frequency")
    assert [model.update(batch(8, 8)).last_change.added for _ in range(10)] == [8] * 10


def test_overlap_is_settled_by_hand():
    model = samples.fitted("frequency")
    assert model.update(EVENTS.tail(1), overlap="skip").last_change == Change(known=1)
    assert model.update(EVENTS, overlap="add").last_change == Change(added=EVENTS.height)


def test_a_known_key_replaces_its_row_and_a_new_key_is_a_new_event():
    rows = shop()
    model = ft.fit(ft.read(rows, key="id", columns=["amount"]), "frequency")
    twins = rows.tail(3).with_columns(pl.col("id") + 1000)
    edits = pl.concat([rows[0].with_columns(amount=0.5), rows[9].with_columns(object=pl.lit("other"))])
    assert model.update(pl.concat([rows[1:9], twins, edits])).last_change == Change(added=3, replaced=2, known=8)
    expected = pl.concat([rows[1:9], rows[10:], twins, edits])
    for each in (model, reloaded(model)):
        found = each.events.to_polars().select(pl.col("key").cast(pl.UInt32).alias("id"), *rows.columns[1:])
        assert_frame_equal(found, expected, check_row_order=False)
        assert each.update(twins[0]).last_change == Change(known=1)


def test_a_corrected_amount_replaces_the_old_one_without_a_key():
    rows = shop()
    model = ft.fit(ft.read(rows, columns=["amount"]), "frequency")
    rows[-2, "amount"] = 1000.0
    assert model.update(rows.tail(20)).last_change == Change(replaced=1, known=19)
    assert model.store.column("amount").sum() == rows["amount"].sum()
    with pytest.raises(ft.ForetellError, match=r"columns=\['price'\]"):
        model.store.column("price")


def test_a_fact_is_confirmed_once_and_can_be_denied():
    model, fact = samples.fitted("frequency", "facts"), samples.facts().head(1)
    assert model.update(fact).last_change == Change(known=1)
    assert model.update(fact.with_columns(label=False)).last_change == Change(removed=1, rejected=1)


def test_a_label_in_an_update_means_its_name():
    coded = EVENTS.with_columns(
        r=pl.col("relation").replace({"calls": "01", "visits": "02"}), s=pl.col("subject") + "!"
    )
    model = ft.fit(ft.read(coded, relation="r", relation_label="relation", subject_label="s"), "frequency")
    model.update([{"subject": "g0m0!", "relation": "visits", "object": "new", "time": 60}])
    assert model.events.to_polars().row(-1) == ("g0m0", "02", "new", 60)


def test_unknown_time_is_no_silence():
    model = samples.fitted()
    late = model.when(**CALL, within=2, time=69)
    assert late["probability"][0] == model.when(**CALL, within=2, after=9)["probability"][0]
    assert (model.until, late["time"][0], late["until"][0]) == (60, 69, 60)
    silent = reloaded(model.update([], until=69)).when(**CALL, within=2)
    assert (silent["time"][0], silent["until"][0]) == (69, 69)
    assert silent["probability"][0] != late["probability"][0]
    assert model.update([CALL | {"object": "g0m1", "time": 62}]).until == 69
    assert model.update([CALL | {"object": "g0m1", "time": 70}]).until == 71


def test_a_day_that_still_runs_is_not_closed_by_its_first_event():
    today = date.today()
    model = ft.fit(shop(last=today - timedelta(1)), tasks=["when"])
    before = model.when(subject="c1", within="1d")
    model.update([{"subject": "c2", "object": "item0", "time": today}])
    for each in (model, reloaded(model)):
        assert_frame_equal(each.when(subject="c1", within="1d"), before)
    assert model.update(until=today + timedelta(1)).until == today + timedelta(1)
    assert ft.fit(shop(last=today), "frequency").until == today
    assert ft.fit(shop(), "frequency", until="2023-05-31 14:00").until == date(2023, 5, 31)


def test_history_lists_the_events_of_a_day_that_still_runs():
    today = date.today()
    model = ft.fit(shop(last=today - timedelta(1)), "frequency")
    model.update([{"subject": who, "object": "item0", "time": today} for who in ("c2", "newcomer")])
    assert model.until == today
    for who in ("c2", "newcomer"):
        assert model.history(who)["time"][0] == model.history(who, time=today + timedelta(1))["time"][0] == today
    assert model.history("c2", time=today)["time"][0] < today


@pytest.mark.parametrize(("last", "slip"), [(date.today(), 358), (date.today(), 87), (date(2013, 5, 31), 358)])
def test_a_slip_of_months_is_refused_in_a_history_of_years(last, slip):
    rows = shop(800, last)
    model = ft.fit(rows[:-20], "frequency")
    rows[-3, "time"] = last + timedelta(slip)
    with pytest.raises(ft.ForetellError, match=f"Row 37: The time {last + timedelta(slip)}"):
        model.update(rows.tail(40))
    assert model.update(rows.tail(40), distant="drop").last_change == Change(added=19, known=20, ignored=1)


@pytest.mark.parametrize("year", [2203, 9999])
def test_a_far_time_is_refused_by_its_row(year):
    rows, model = shop(), ft.fit(shop(), "frequency")
    rows[17, "time"] = date(year, 12, 31)
    for take in (lambda **how: ft.fit(rows, "frequency", **how), lambda **how: copy.copy(model).update(rows, **how)):
        with pytest.raises(ft.ForetellError, match=f"Row 17: The time {year}-12-31.*drop"):
            take()
        assert take(distant="drop").until == date(2023, 6, 1)
    if year < 9000:
        assert model.update(rows, distant="keep").until.year == year + 1
        assert model.remove(since="2100-01-01").until == date(2023, 6, 1)
    with pytest.raises(ft.ForetellError, match="2203"):
        model.update(until="2203-01-01")


def test_a_lone_mistyped_year_that_has_passed_is_refused_but_a_resumed_record_is_not():
    model, rows = ft.fit(shop(last=date(2013, 5, 31)), "frequency"), shop(last=date(2013, 6, 30))
    rows[-1, "time"] = date(2023, 6, 30)
    with pytest.raises(ft.ForetellError, match="2023-06-30"):
        model.update(rows)
    assert model.update(shop()).until == date(2023, 6, 1)


def test_a_lone_time_far_in_the_past_is_harmless():
    rows = shop().drop("id", "amount")
    stray = pl.DataFrame([("nobody", "nothing", date(1971, 2, 3))], rows.schema, orient="row")
    clean, strayed = (ft.fit(each, tasks=["when"]) for each in (rows, pl.concat([rows, stray])))
    assert np.array_equal(clean.store.history.scales, strayed.store.history.scales)
    usual = [
        each.outlook(within="2d", subject="c1").sort("object").filter(pl.col("usual") > 0) for each in (clean, strayed)
    ]
    assert usual[0]["usual"].to_list() == pytest.approx(usual[1]["usual"].to_list())


def test_one_giant_subject_does_not_set_the_time_scales():
    rows = pl.DataFrame([(f"s{i}", "x", 1000 * j + i) for i in range(20) for j in range(12)], orient="row")
    giant = pl.DataFrame([("robot", "x", 2 * i) for i in range(5000)], orient="row")
    fits = (ft.fit(ft.read(each, 0, False, 1, 2), "frequency") for each in (rows, pl.concat([rows, giant])))
    assert np.array_equal(*(each.store.history.scales for each in fits))


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_a_failure_at_any_line_leaves_all_of_an_update_or_none(failure):
    model, untouched = samples.fitted("frequency"), samples.fitted("frequency")
    before, failures = untouched.predict(**CALL), 0
    news = ft.read(
        [CALL | {"object": f"new{i}", "time": 58 + i, "label_": f"New {i}"} for i in range(4)], object_label="label_"
    )
    watched = ("store.py", "history.py", "vocabulary.py", "naming.py", "index.py")
    while len(model.events) == EVENTS.height:
        assert (model.until, len(model.store.entities), model.store.label_table()) == (60, 24, None)
        assert_frame_equal(model.predict(**CALL), before)
        lines = iter(range(failures))
        failures += 3

        def trace(frame, *_, lines=lines):
            if frame.f_code.co_filename.endswith(watched) and next(lines, None) is None:
                raise failure
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            model.update(news)
        except failure:
            pass
        finally:
            sys.settrace(previous)
    assert failures > 100
    for each in (model, reloaded(model)):
        assert_frame_equal(each.predict(**CALL, k=30), untouched.update(news).predict(**CALL, k=30))


def test_questions_from_other_threads_see_whole_changes():
    model, sizes, done = samples.fitted("frequency"), set(), threading.Event()

    def ask():
        while not done.is_set():
            sizes.add(model.history("g0m0", k=10**6).filter(time >= 60).height % 50)

    threads = [threading.Thread(target=ask) for _ in range(2)]
    for thread in threads:
        thread.start()
    for day in range(60, 72):
        model.update([CALL | {"object": f"n{day}.{i}", "time": day} for i in range(50)])
        if day % 4 == 0:
            model.remove(since=day)
    done.set()
    for thread in threads:
        thread.join()
    assert sizes == {0}
    assert_frame_equal(model.predict(**CALL), reloaded(model).predict(**CALL))


def test_a_float_time_leaves_whole_times_exact():
    times = [1_650_000_000_000_000_001 + 7 * i * 10**9 + i for i in range(300)]
    model = ft.fit(
        ft.read({"subject": ["a"] * 300, "object": ["b"] * 300, "time": times}, time_format="number"), "frequency"
    )
    model.update([{"subject": "a", "object": "b", "time": 1.650003e18}])
    assert reloaded(model).events.table["time"].to_list()[:-1] == times


def test_copies_pickles_and_open_files():
    model = samples.fitted()
    model.metadata = {"export": date(2024, 2, 3), "runs": [{"at": datetime(2024, 2, 3, 4, 5)}]}
    model.save(file := io.BytesIO())
    file.seek(0)
    for other in (ft.load(file), copy.deepcopy(model), reloaded(model)):
        assert other.metadata == model.metadata
        assert_frame_equal(other.predict(**CALL), model.predict(**CALL))
        assert len(other.update(EVENTS.tail(1)).events) == len(model.events) + 1
    with pytest.raises(ft.ForetellError, match="binary mode"):
        model.save(io.StringIO())
    model.metadata["who"] = object()
    with pytest.raises(ft.ForetellError, match="metadata"):
        model.save(io.BytesIO())


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_to_spawn():
    model, context = samples.fitted(), multiprocessing.get_context("fork")

    def child():
        with pytest.raises(ft.ForetellError, match="spawn"):
            model.outlook(within=3)

    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.parametrize("ask", [lambda m, k: m.search("g", k=k), lambda m, k: m.predict(**CALL, k=k)])
def test_a_huge_k_is_refused_or_means_all(ask):
    model = samples.fitted("frequency")
    with pytest.raises(ft.ForetellError, match="k must be at most"):
        ask(model, 10**25)
    assert ask(model, 2**62).height == ask(model, 100).height


@pytest.mark.parametrize("parts", [["subject", "time"], ["time"]])
def test_events_without_an_object_or_a_subject(parts):
    rows, who = shop().select(parts), {"subject": "c1"} if "subject" in parts else {}
    model = ft.fit(ft.read(rows, object=False, subject=None if who else False))
    model = reloaded(model.update(rows.tail(1).with_columns(time=date(2023, 6, 1))))
    answer = model.when(**who, within="3d").row(0, named=True)
    assert (answer["subject"], answer["object"], answer["probability"] > 0.8) == (who.get("subject"), None, True)
    assert model.outlook(within="3d")["object"].to_list() == [None] * (6 if who else 1)
    assert model.timeline(**who, within="3d").answer["probability"][0] == answer["probability"]
    assert model.explain(**who, within="3d").probability == pytest.approx(answer["probability"], abs=1e-4)
    assert model.refit().events.to_polars().select(parts).height == rows.height + 1
    with pytest.raises(ft.ForetellError, match="no objects"):
        model.next_set(subject="c1")
    with pytest.raises(ft.ForetellError, match="no objects"):
        model.when(**who, object="x", within="3d")
