import io
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from foretell.tasks.classify.labels import NodeLabels
from foretell.tasks.classify.propagation import label_propagation


@cache
def clubs(nodes=60, events=900, shift=0, noise=0.1):
    """Node i is in club i % 3, and mostly writes to the club `shift` further on."""
    rng = np.random.default_rng(0)
    subject = rng.integers(0, nodes, events)
    club = np.where(rng.random(events) < noise, rng.integers(0, 3, events), (subject + shift) % 3)
    target = rng.integers(0, nodes // 3, events) * 3 + club
    return pl.DataFrame({"subject": subject, "object": target, "time": np.arange(events)})


def truth(nodes):
    return {node: "abc"[node % 3] for node in nodes}


def accuracy(answer):
    return np.mean([label == "abc"[int(node) % 3] for node, label in answer.select("node", "label").rows()])


@pytest.fixture(scope="module")
def model():
    return ft.fit(clubs(), tasks=["classify"])


def test_every_other_node_gets_its_label(model):
    answer = model.classify(truth(range(6)))
    assert answer.columns == ["node", "label", "probability", "time", "in_sample", "unknown", "until"]
    assert sorted(answer["node"].cast(int)) == list(range(6, 60))
    assert accuracy(answer) > 0.9


def test_all_labels_of_a_node_sum_to_one(model):
    answer = model.classify(truth(range(6)), k=9)
    assert answer["rank"].to_list() == [1, 2, 3] * 54
    np.testing.assert_allclose(answer.group_by("node").agg(pl.sum("probability"))["probability"], 1, rtol=1e-5)


def test_links_between_unlike_nodes_are_learned():
    answer = ft.fit(clubs(shift=1), tasks=["classify"]).classify(truth(range(30)))
    assert accuracy(answer) > 0.9


@pytest.mark.parametrize(("nodes", "noise", "least"), [(1500, 0.4, 0.75), (1500, 1, 0.25), (12_000, 0.6, 0.55)])
def test_probabilities_are_calibrated(nodes, noise, least):
    model = ft.fit(clubs(nodes, 3 * nodes, noise=noise), tasks=["classify"])
    answer = model.classify(truth(range(nodes // 2)), unknown="fallback")
    assert accuracy(answer) > least
    assert answer["probability"].mean() == pytest.approx(accuracy(answer), abs=0.06)


@pytest.mark.parametrize(
    "text",
    [
        "node,label\n3,a\n2,c\n1,b\n0,a\n",
        "\ufeffLabel ; Node;note\r\na;0;x\r\n b;1;\r\nc;2;\r\na;3;\r\na;3;again\r\n;4;not yet\r\n;;\r\n",
        "id,club\n0,a\n1,b\n2,c\n3,a\n",
    ],
)
def test_a_file_as_users_save_it_gives_the_same_answer(model, text, tmp_path):
    (tmp_path / "labels.csv").write_text(text, newline="")
    assert_frame_equal(model.classify(tmp_path / "labels.csv"), model.classify(truth(range(4))))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({0: "a", 1: "b", "59x": "a"}, "no events for 1 of the 3 nodes.*Unknown node '59x'.*Did you mean '59'"),
        ({0: "a", 3: "a", 4: None}, "All known labels are 'a'.*two classes"),
        ({0: None}, "No node with events has a label"),
        ({}, "columns node and label"),
        ({"node": [0, 0, 1], "label": ["a", "b", "b"]}, "'0' has two labels, 'a' and 'b'"),
        ({"node": [0, None], "label": ["a", "b"]}, "label 'b' but no node"),
        (pl.DataFrame({"0": ["1"], "a": ["b"]}), "columns node and label"),
        (pl.DataFrame({"node": [0]}), "columns node and label"),
    ],
)
def test_a_fault_in_the_labels_is_named(model, labels, message):
    with pytest.raises(ft.ForetellError, match=message):
        model.classify(labels)


def test_fallback_drops_the_labels_of_strangers_and_answers_for_those_without(model, caplog):
    answer = model.classify(truth(range(4)) | {"ghost": "z", "new": None}, unknown="fallback")
    assert_frame_equal(answer.filter(~pl.col("unknown")), model.classify(truth(range(4))))
    assert answer.filter("unknown").select("node", "label", "probability").rows() == [("new", "a", 3 / 7)]
    assert "labels of 1 of the nodes" in caplog.text


def test_nothing_is_left_when_all_nodes_have_labels(model):
    assert model.classify(truth(range(60))).is_empty()


def test_bipartite_labels_need_a_side_only_where_names_are_shared():
    shared = ft.fit(ft.read(clubs(), bipartite=True), tasks=["classify"])
    with pytest.raises(ft.ForetellError, match="subjects or objects"):
        shared.classify(truth(range(9)))
    answer = shared.classify(truth(range(9)), side="object")
    assert answer.height == 51
    assert accuracy(answer) > 0.9
    apart = clubs().with_columns(subject="user" + pl.col("subject").cast(str))
    assert_frame_equal(
        ft.fit(ft.read(apart, bipartite=True), tasks=["classify"]).classify(truth(range(9))), answer, abs_tol=0.01
    )


def test_label_propagation_is_the_harmonic_solution():
    path = pl.DataFrame({"subject": [0, 1, 2, 2, 7], "object": [1, 2, 3, 3, 8], "time": range(5)})
    history = ft.fit(path, tasks=["classify"]).store.history
    chances = label_propagation(history, NodeLabels(np.array([0, 3]), np.array([0, 1]), 2), np.array([1, 2, 4]), np.inf)
    np.testing.assert_allclose(chances[:, 0], [0.6, 0.2, 0.5], atol=1e-3)


def test_the_command_line_classifies_and_backtests(model, cli, tmp_path):
    model.save(tmp_path / "m")
    clubs().write_csv(tmp_path / "events.csv")
    for name, count in (("few.csv", 6), ("all.csv", 60)):
        pl.DataFrame(list(truth(range(count)).items()), ["node", "label"], orient="row").write_csv(tmp_path / name)
    done = cli("classify", tmp_path / "m", tmp_path / "few.csv", "--format", "csv")
    assert accuracy(pl.read_csv(io.StringIO(done.out))) > 0.9

    options = ["--task", "classify", "--labels", tmp_path / "all.csv", "--known", 0.5, "--known", 0.2, "-f", "csv"]
    scores = pl.read_csv(io.StringIO(cli("backtest", tmp_path / "events.csv", *options).out))
    assert scores["model"].to_list() == ["evidence", "label propagation", "majority class"] * 2
    assert scores["nodes"].to_list() == [48] * 3 + [30] * 3
    assert (scores["micro_f1"] > 0.5).to_list() == [True, True, False] * 2
    assert scores["macro_f1"][-1] < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs labels"),
        ({"labels": truth(range(9)), "known": 60}, "between 0 and 1"),
        ({"labels": truth(range(2))}, "too few"),
    ],
)
def test_the_backtest_names_what_is_wrong(options, message):
    with pytest.raises(ft.ForetellError, match=message):
        ft.backtest(clubs(), task="classify", **options)


@pytest.mark.parametrize(
    ("count", "events", "share"), [(40, 2000, 0.5), (100, 20_000, 0.5), (300, 4000, 0.5), (300, 4000, 0.8)]
)
def test_labels_that_are_coin_flips_give_the_base_rate(count, events, share):
    rng = np.random.default_rng(count)
    calls = {"subject": rng.integers(500, size=events), "object": rng.integers(500, size=events), "time": range(events)}
    model = ft.fit(pl.DataFrame(calls), tasks=["classify"])
    nodes, sure = np.unique(calls["subject"])[:count].tolist(), []
    for _ in range(4):
        labels = dict(zip(nodes, np.where(rng.random(count) < share, "heads", "tails").tolist(), strict=True))
        sure.append(model.classify(labels)["probability"].mean())
    assert np.mean(sure) == pytest.approx(share, abs=0.04)
