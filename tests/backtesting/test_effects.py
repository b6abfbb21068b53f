import numpy as np
import polars as pl
import pytest

import foretell as ft
from tests import samples
from tests.samples import table

HELD = [f"wave{i}" for i in range(10)]


def parts():
    facts = samples.facts()
    test, connections = (facts.filter(pl.col(end).is_in(HELD)) for end in ("subject", "object"))
    return facts.filter(~pl.col("subject").is_in(HELD), ~pl.col("object").is_in(HELD)), test, connections


def mrr(report):
    return dict(report.scores.select("model", "mrr").rows())


def test_the_baselines_give_the_ranks_worked_out_by_hand():
    train = [("a", "to", "a1"), ("b", "to", "b1"), ("b", "to", "b2"), ("c", "colour", "red"), ("d", "colour", "green")]
    train += [("a1", "colour", "red"), ("b1", "colour", "blue"), ("b2", "colour", "blue")]
    test = [
        ("a", "to", "x"),
        ("x", "colour", "red"),
        ("x", "colour", "green"),
        ("c", "to", "y"),
        ("y", "colour", "red"),
    ]
    report = ft.backtest(table(train), "frequency", task="effects", test=table(test))
    # By frequency: blue, red, green. For x, red and green filter each other out.
    assert mrr(report) == pytest.approx({"frequency": (1 / 2 + 1 / 2 + 1 / 2) / 3, "counting": (1 + 1 / 2 + 1) / 3})
    by_cause = report.tables["Causes with and without a known effect"].filter(model="counting")
    assert by_cause.select("cause", "links", "mrr").rows() == [("with a known effect", 2, 0.75), ("without", 1, 1)]


def test_a_folder_of_five_files_equals_separate_connections(tmp_path, cli):
    train, test, connections = parts()
    for name, rows in {"train": train, "test": test, "test_connections": connections}.items():
        rows.write_csv(tmp_path / f"{name}.csv")
    report = ft.backtest(train, "evcbr", task="effects", test=test, connections=connections)
    assert report.scores["links"].to_list() == [40] * 3
    assert mrr(report)["evcbr"] > mrr(report)["frequency"] + 0.2
    printed = cli("backtest", tmp_path, "--task", "effects", "-m", "evcbr", "-f", "csv")
    assert pl.read_csv(printed.out.encode())["mrr"].to_list() == pytest.approx(report.scores["mrr"].to_list())


def test_one_graph_is_split_by_effect_and_a_planted_pattern_is_found():
    report = ft.backtest(samples.facts(), task="effects", sample=6)
    assert "6 of 9 connections" in report.protocol[1]
    assert mrr(report)["evidence"] > 0.95


def test_with_times_the_latest_effects_are_held_out():
    number = pl.col("subject").str.extract(r"(?:quake|wave)(\d+)").cast(pl.Int64)
    later = table([("region1", "part of", "country3", 59)])
    report = ft.backtest(pl.concat([samples.facts().with_columns(time=number), later]), "evcbr", task="effects")
    assert report.protocol[0].startswith("Fitted on 503 rows (0 to 59), tested on 45 rows (51 to 59).")


def test_effects_that_their_causes_say_nothing_about_score_at_chance():
    rng = np.random.default_rng(0)
    rows = []
    for i, (kind, colour) in enumerate(rng.integers(0, 10, (400, 2))):
        rows += [(f"c{i}", "has effect", f"e{i}"), (f"c{i}", "kind", f"k{kind}"), (f"e{i}", "colour", f"v{colour}")]
    scores = mrr(ft.backtest(table(rows), ["evidence", "evcbr"], task="effects", split=(0.6, 0)))
    assert list(scores.values()) == pytest.approx([np.mean(1 / np.arange(1, 11))] * 4, abs=0.06)


def test_test_facts_that_would_leak_or_lack_connections_are_refused():
    train, test, connections = parts()
    with pytest.raises(ft.ForetellError, match="'wave0' is in the training graph"):
        ft.backtest(samples.facts(), task="effects", test=test, connections=connections)
    with pytest.raises(ft.ForetellError, match="no connection"):
        ft.backtest(train, task="effects", test=test)
