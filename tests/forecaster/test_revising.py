"""`sync`, `remove`, `rename`, `forget` and `refit`."""

import copy
import io
import pickle
import zipfile
from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.forecaster.changes import Change
from tests import samples

EVENTS, time = samples.events(), pl.col("time")
CALL = {"subject": "g0m0", "relation": "calls"}


def counted(model):
    return Counter(model.events.to_polars().select(EVENTS.columns).rows())


def unpacked(model):
    """Every byte of the model's file, with its tables as text."""
    model.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    tables = (pl.read_parquet(content).write_csv() for name, content in members.items() if name.endswith(".parquet"))
    return b"".join(members.values()) + "".join(tables).encode()


def afresh(model):
    """The same weights and ids, on a history that has only ever held the present events."""
    other = copy.deepcopy(model)
    other.store = other.store.without(np.ones(len(other.events), bool))
    other.store.append(model.events, model.store.stated_until)
    return other


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_beside_a_plain_table(seed):
    rng, model, rows = np.random.default_rng(seed), samples.fitted(), EVENTS.rows()

    def name():
        return rows[rng.integers(len(rows))][0]

    def new_rows(count, first, last):
        days = [first, last, *rng.integers(first, last + 1, count - 2).tolist()]
        return [(name(), "calls", name() if rng.random() < 0.8 else f"n{rng.integers(9)}", day) for day in days]

    for step in rng.permutation(np.arange(21) % 7).tolist():
        latest, first = max(row[3] for row in rows), int(rng.integers(45, 56))
        if step == 0:
            news = new_rows(9, latest + 1, latest + 2)
            model.update(samples.table([row for row in rows if row[3] >= first] + news))
            rows += news
        elif step == 1:
            model.update(samples.table(news := new_rows(3, 0, latest)), overlap="add")
            rows += news
        elif step == 2:
            export = [row for row in rows if first <= row[3] <= first + 3 and rng.random() < 0.9]
            model.sync(samples.table(export := export + new_rows(4, first, first + 3)))
            rows = [row for row in rows if not first <= row[3] <= first + 3] + export
        elif step == 3:
            model.remove(samples.table([rows.pop(rng.integers(len(rows))) for _ in range(5)]))
        elif step == 4:
            model.remove(subject=(who := name()), before=first)
            rows = [row for row in rows if row[0] != who or row[3] >= first]
        elif step == 5:
            names = {name(): name() if rng.random() < 0.5 else f"r{rng.integers(99)}"}
            model.rename(names)
            rows = [tuple(names.get(value, value) for value in row) for row in rows]
        else:
            model = copy.deepcopy(model)
        assert counted(model) == Counter(rows)
        assert model.until == max(row[3] for row in rows) + 1
        other, asked = afresh(model), {"subject": name(), "relation": "calls"}
        for ask in (lambda m, q: m.predict(**q, k=40).sort("object").drop("rank"), lambda m, q: m.when(**q, within=3)):
            assert_frame_equal(ask(model, asked), ask(other, asked))


def test_the_order_of_arrival_does_not_show():
    news, asked = EVENTS.filter(time >= 57).with_columns(time + 3), EVENTS.tail(30).drop("time")
    whole, pieces, revised = samples.fitted().update(news), samples.fitted(), samples.fitted().update(EVENTS[0])
    for piece in news.sample(fraction=1, shuffle=True, seed=0).iter_slices(5):
        pieces.update(piece, overlap="add").predict(**CALL)
    revised.sync(news).remove(EVENTS[0])
    for other in (pieces, copy.deepcopy(pieces), revised):
        assert_frame_equal(other.when(asked, within=3), whole.when(asked, within=3))
        assert_frame_equal(other.predict(asked.drop("object")), whole.predict(asked.drop("object")))


def test_sync_reports_and_is_safe_to_repeat():
    model, export = samples.fitted("frequency"), EVENTS.filter(time >= 50)
    export = pl.concat([export[3:], export.tail(2).with_columns(time=pl.lit(60, pl.Int64))])
    assert model.sync(export).last_change == Change(added=2, known=137, removed=3)
    assert model.sync(export).last_change == Change(known=139)
    assert model.sync([], since=58, until=61).last_change == Change(removed=30)
    assert model.until == 61


def test_a_late_row_does_not_stretch_the_period_of_an_export():
    model, late = samples.fitted("frequency"), EVENTS[100].with_columns(object=pl.lit("late"))
    assert model.sync(pl.concat([late, EVENTS.filter(time >= 57)])).last_change == Change(added=1, known=42)
    assert model.sync(pl.concat([EVENTS.filter(time < 3), EVENTS.tail(1)])).last_change == Change(known=43)
    assert model.sync(EVENTS.filter(time >= 57), since=56).last_change == Change(known=42, removed=14)


@pytest.mark.parametrize("days", [[3, 3, 3], [2, 9, 17, 30, 31, 44], range(40, 52)])
def test_nor_do_several_late_rows(days):
    late = samples.table([("g0m0", "calls", "late", day) for day in days])
    model = samples.fitted("frequency").sync(pl.concat([late, EVENTS.filter(time >= 57)]))
    assert model.last_change == Change(added=len(days), known=42)


@pytest.mark.parametrize("export", [EVENTS[[0, -1]], EVENTS.filter(subject="g0m0"), EVENTS.gather_every(3)])
def test_an_export_that_lacks_most_of_its_period_needs_that_stated(export):
    model = samples.fitted("frequency")
    with pytest.raises(ft.ForetellError, match=f"has {export.height} rows.*since and until"):
        model.sync(export)
    assert counted(model) == Counter(EVENTS.rows())
    assert counted(model.sync(export, since=0, until=60)) == Counter(export.rows())


def test_sync_on_facts_and_on_sequences():
    facts = samples.fitted("frequency", "facts").sync(samples.facts()[2:])
    assert facts.last_change == Change(known=samples.facts().height - 2, removed=2)
    model = ft.fit(ft.read(samples.sequences(), clock="subject"), "frequency")
    own = samples.sequences().filter(subject="g0m0")
    assert model.sync(pl.concat([own[:4], own[5:]])).last_change == Change(known=own.height - 1, removed=1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.remove(), "Give either"),
        (lambda m: m.remove(subject="g0m00"), "Did you mean 'g0m0'"),
        (lambda m: m.remove(before=99), "without events"),
        (lambda m: m.remove(key="7"), "no keys"),
        (lambda m: m.sync([]), "no period"),
        (lambda m: m.sync(EVENTS.drop("time")), "no period"),
        (lambda m: m.sync([], since=9, until=7), "must come before"),
        (lambda m: m.rename({"nobody": "none"}), "Unknown name"),
        (lambda m: m.rename({"g0m0": " "}), "empty"),
        (lambda m: m.forget(["g0m0", "nobody"]), "Unknown name"),
        (lambda m: m.update(until=-5), "begin"),
    ],
)
def test_a_mistake_changes_nothing(change, words):
    model = samples.fitted("frequency")
    with pytest.raises(ft.ForetellError, match=words):
        change(model)
    assert counted(model) == Counter(EVENTS.rows())


def test_a_new_name_keeps_the_answers_and_two_can_change_places():
    model = samples.fitted()
    before = model.predict(**CALL)["probability"]
    model.rename({"g0m0": "g0m1", "g0m1": "g0m0", "calls": "rings"}).rename({"calls": "rings"})
    assert model.predict(subject="g0m1", relation="rings")["probability"].equals(before)


def test_a_name_that_both_kinds_have_needs_a_side():
    model = ft.fit(ft.read(EVENTS, bipartite=True), "frequency")
    with pytest.raises(ft.ForetellError, match="subject or object"):
        model.forget("g0m0")
    assert model.forget("g0m0", side="object").last_change.removed == EVENTS.filter(object="g0m0").height


def private(rows):
    ann = pl.col("subject") == "Ann Lee"
    columns = {
        "nick": pl.when(ann).then(pl.lit("Annie L")),
        "bill": pl.when(ann).then(pl.lit("bill-of-ann")).otherwise(pl.col("subject") + time.cast(pl.String)),
        "note": pl.when(ann).then(pl.lit("secret-note")).when(time % 9 == 0).then(pl.lit("Ann Lee")),
    }
    return ft.read(rows.with_columns(**columns), subject_label="nick", set="bill", columns=["note:category"])


PRIVATE = (b"Ann Lee", b"Annie L", b"bill-of-ann", b"secret-note")


@pytest.mark.parametrize("name", ["frequency", "evidence"])
def test_forget_leaves_the_model_that_never_knew_the_name(name):
    rows = EVENTS.with_columns(pl.col("subject", "object").replace("g1m1", "Ann Lee"))
    others = rows.filter(pl.col("subject") != "Ann Lee", pl.col("object") != "Ann Lee")
    model, ignorant = (
        ft.fit(private(each.filter(time < 50)), name, private(each.filter(time >= 50)), tasks=["predict"])
        for each in (rows, others)
    )
    assert all(word in unpacked(model) for word in PRIVATE)
    model.forget("Annie L")
    assert not any(word in unpacked(model) for word in PRIVATE)
    assert_frame_equal(model.predict(**CALL, k=30), ignorant.predict(**CALL, k=30))


@pytest.mark.parametrize("failure", [ft.ForetellError, MemoryError])
def test_forget_says_so_when_its_refit_fails(failure, monkeypatch, caplog):
    def fail(*_, **__):
        raise failure("No room.")

    model = samples.fitted("frequency")
    monkeypatch.setattr("foretell.forecaster.fitting.fit_parts", fail)
    with pytest.raises(failure, match="No room"):
        model.forget("g0m0")
    assert "nothing was forgotten" in caplog.text
    assert (counted(model), model.forgotten) == (Counter(EVENTS.rows()), ())


def test_a_name_that_came_after_the_fit_is_forgotten_without_a_refit():
    model = samples.fitted()
    parts, before = dict(model.parts), model.predict(**CALL)
    model.update(private(samples.table([("Ann Lee", "calls", "her doctor", 61), ("Ann Lee", "calls", "g0m0", 62)])))
    model.forget("Ann Lee")
    assert not any(word in unpacked(model) for word in (*PRIVATE, b"her doctor"))
    assert all(model.parts[name] is part for name, part in parts.items())
    assert_frame_equal(model.predict(**CALL), before)
    assert b"Ann Lee" not in pickle.dumps(model)


def test_forgetting_a_merged_name_forgets_what_its_earlier_form_taught():
    model = samples.fitted("frequency").update([CALL | {"object": "Ann Lee", "time": 60}]).rename({"g1m1": "Ann Lee"})
    assert len(model.forget("Ann Lee").store.entities) == 23


def test_refit_equals_a_fit_on_the_whole_history():
    model = ft.fit(EVENTS.filter(time < 30), "recency", seed=3).update(EVENTS, until=64).refit()
    assert_frame_equal(model.predict(**CALL), ft.fit(EVENTS, "recency", seed=3, until=64).predict(**CALL))


def test_removals_and_merges_reach_the_validation_rows():
    model = ft.fit(EVENTS.filter(time < 50), "frequency", EVENTS.filter(time >= 50))
    held_out = model.remove(subject="g0m0").rename({"g0m1": "g0m2"}).store.validation_events().to_polars()
    expected = EVENTS.filter(time >= 50, pl.col("subject") != "g0m0")
    assert_frame_equal(held_out, expected.with_columns(pl.col("subject", "object").replace("g0m1", "g0m2")))


def test_the_commands(cli, tmp_path):
    ft.fit(EVENTS.filter(time < 50), "frequency").save(model := tmp_path / "model")
    EVENTS.filter(time >= 45).write_csv(export := tmp_path / "export.csv")
    EVENTS.tail(2).write_csv(wrong := tmp_path / "wrong.csv")
    EVENTS.clear().write_csv(empty := tmp_path / "empty.csv")
    for arguments, said in (
        (("update", export), "140 added, 70 already known"),
        (("update", "--until", 62), "complete up to 62"),
        (("update", empty, "--until", 63), "complete up to 63"),
        (("remove", wrong), "2 removed"),
        (("remove", "--since", 59), "12 removed"),
        (("sync", export), "14 added, 196 already known"),
        (("rename", "g0m0", "Ann"), "renamed"),
        (("forget", "Ann"), "removed"),
        (("refit",), "complete up to 63"),
    ):
        ended = cli(arguments[0], model, *arguments[1:])
        assert (ended.code, said in ended.err) == (0, True), ended.err
    assert counted(ft.load(model)) == Counter(row for row in EVENTS.rows() if "g0m0" not in row)


def test_a_command_says_how_old_the_history_is(cli, tmp_path):
    ft.fit(ft.simulate(30), "frequency").save(model := tmp_path / "model")
    assert " ago. " in cli("predict", model, "-s", "Riga", "-r", "ships to").err
