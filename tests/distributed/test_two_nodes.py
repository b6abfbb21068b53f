"""A real cluster of two one-core nodes. Classes that go to its workers are local, so that they travel by value."""

import os
import signal
import time
from contextvars import Context

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft
from benchmarks.cluster import head_node
from foretell.base.workers import cluster_map
from tests import samples

ray = pytest.importorskip("ray", reason="the ray extra is not installed")
# Ray leaves the pipes and log files of its processes open, and calls what it has itself deprecated.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::DeprecationWarning:ray"
)

QUERIES = samples.events().select("subject", "relation")


@pytest.fixture(scope="module", autouse=True)
def nodes():
    with head_node() as nodes:
        nodes.add_node(resources={"TPU": 0})
        with ft.cluster(nodes.address):
            yield nodes


def alone(call, *arguments, **options):
    return Context().run(call, *arguments, **options)


def assert_same(call, *arguments, **options):
    assert_frame_equal(call(*arguments, **options), alone(call, *arguments, **options), check_exact=True)


def test_work_runs_on_both_nodes_at_loopback(tmp_path):
    def meet(item):
        (tmp_path / ray.get_runtime_context().get_node_id()).touch()
        for _ in range(1200):
            time.sleep(0.1 * (len(list(tmp_path.iterdir())) < 2))
        return item, np.zeros(3)

    items, arrays = zip(*cluster_map(meet, range(40), ""), strict=True)
    assert items == tuple(range(40))
    assert arrays[0].flags.writeable
    assert {path.name: "127.0.0.1" for path in tmp_path.iterdir()} == {
        node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()
    }


def test_a_fit_and_its_answers_equal_those_of_one_process_also_after_an_update():
    model, expected = ft.fit(samples.events(), tasks=["predict", "when"]), alone(samples.fitted)
    for _ in range(2):
        assert_frame_equal(model.predict(QUERIES), alone(expected.predict, QUERIES), check_exact=True)
        assert_frame_equal(model.when(QUERIES, within=7), alone(expected.when, QUERIES, within=7), check_exact=True)
        assert_same(model.predict, QUERIES, new_only=True, exclude=["g0m1"])
        for each in (model, expected):
            each.update(samples.table([("g0m0", "calls", "newcomer", 70), ("g0m1", "visits", "g3m3", 5)]))


def test_workers_follow_where_the_record_ends():
    model, seen = alone(samples.fitted), []
    for until in (60, 69, 55):  # the events stay, so only this can tell a worker's copy that it is stale
        model.update(until=until)
        assert_same(model.when, QUERIES, within=3, time=70)
        seen.append(model.when(QUERIES, within=3, time=70)["probability"].sum())
    assert len(set(seen)) == 3


def test_next_sets_equal_those_of_one_process():
    assert_same(alone(samples.fitted, "recency").next_set, QUERIES.select("subject"))


def test_a_backtest_equals_that_of_one_process():
    assert_same(lambda: ft.backtest(samples.events(), models=["recency"]).scores.select(pl.exclude("^.*seconds.*$")))


def test_a_mistake_on_a_worker_reads_as_it_does_here():
    def refuse(item):
        raise ft.ForetellError("Not this one.")

    with pytest.raises(ft.ForetellError, match=r"^Not this one\.$"):
        list(cluster_map(refuse, range(3), ""))


def test_a_worker_without_pytorch_says_how_to_install_it():
    def lack(item):
        raise ModuleNotFoundError("No module named 'torch'", name="torch")

    with pytest.raises(ft.ForetellError, match=r'every node .* pip install ".\[neural\]"'):
        list(cluster_map(lack, range(3), ""))


def test_parquet_goes_in_and_out_partitioned(tmp_path):
    model = alone(samples.fitted)
    queries = QUERIES.with_row_index("id").with_columns(shard=pl.col("id") % 3, rank=pl.lit("mine"))
    queries.write_parquet(tmp_path / "in", partition_by="shard")
    (tmp_path / "in" / "_SUCCESS").touch()
    ft.batch(model, "predict", tmp_path / "in", tmp_path / "out", k=3)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["shard=0", "shard=1", "shard=2"]
    found = pl.read_parquet(tmp_path / "out").sort("id", "rank")
    expected = alone(model.predict, QUERIES, k=3)
    assert_frame_equal(found.select(expected.columns[1:]), expected.drop("query"))
    assert found["id"].to_list() == expected["query"].to_list()
    assert (found["shard"].cast(int) == found["id"] % 3).all()
    assert set(found["query_rank"]) == {"mine"}
    assert found["query"].n_unique() == found.n_unique(["query", "id"]) == queries.height


def test_a_failed_parquet_job_leaves_nothing(tmp_path, cli):
    alone(samples.fitted).save(tmp_path / "model")
    (tmp_path / "in").mkdir()

    def refusal(*arguments, target="out"):
        ended = cli("batch", tmp_path / "model", arguments[0], tmp_path / "in", tmp_path / target, *arguments[1:])
        assert ended.code == 1
        assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "model"]
        return ended.err

    assert "no Parquet files" in refusal("predict")
    (tmp_path / "in" / "queries").write_text("subject,relation\n")
    assert "Parquet" in refusal("predict")
    pl.DataFrame({"subject": ["g0m0", "nobody"], "relation": "calls"}).write_parquet(tmp_path / "in" / "queries")
    assert "Error: Unknown subject 'nobody': no event" in refusal("predict")
    assert "needs the option within" in refusal("when")
    assert "Unknown option of predict 'kk'" in refusal("predict", "--option", "kk=1")
    assert "exists already" in refusal("predict", target="in")


def test_a_batch_survives_a_killed_worker(tmp_path):
    model = alone(samples.fitted, "recency")
    real, expected, fuse = model.answerer("predict"), alone(model.predict, QUERIES), tmp_path / "fuse"

    class Mortal:
        dense = ranks_relations = False

        def rank(self, *question):
            if not fuse.exists():
                fuse.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return real.rank(*question)

    model.parts = {"ranks": Mortal()}
    assert_frame_equal(model.predict(QUERIES), expected, check_exact=True)
    assert int(fuse.read_text()) != os.getpid()


def test_two_workers_train_like_one_on_double_batches_and_survive_a_kill(tmp_path):
    import torch

    from foretell.learning.neural.checkpoints import identify_run, read_checkpoint
    from foretell.learning.neural.settings import NeuralSettings
    from foretell.learning.neural.training import train

    points, fuse = np.random.default_rng(0).normal(size=(65 * 4, 2)).astype(np.float32), tmp_path / "fuse"

    class Line:
        independent = True

        def __init__(self, batch, mortal):
            self.batch, self.mortal, self.scored = batch, mortal, 0

        def build(self, device):
            return torch.nn.Linear(2, 1)

        def batches(self, rng):
            return np.split(rng.permutation(len(points)), range(self.batch, len(points), self.batch))

        def loss(self, network, batch):
            x = torch.tensor(points[batch])
            return (network(x)[:, 0] - 2 * x[:, 0] + x[:, 1]).square().mean()

        def score(self, network):
            self.scored += 1
            if self.mortal and self.scored == 2 and not fuse.exists():
                fuse.write_text(str(torch.distributed.get_world_size()))
                os.kill(os.getpid(), signal.SIGKILL)
            return -self.loss(network, slice(None)).item()

        def data(self):
            return [points]

    schedule = NeuralSettings(epochs=3, rate=0.01, device="cpu", checkpoint=tmp_path / "checkpoint")
    together = train(Line(4, True), schedule, 0)
    single = alone(train, Line(8, False), NeuralSettings(epochs=3, rate=0.01 * 2**0.5, device="cpu"), 0)
    assert fuse.read_text() == "2"
    assert together.losses == pytest.approx(single.losses, rel=1e-4)
    for name, value in single.weights.items():
        np.testing.assert_allclose(together.weights[name], value, atol=1e-5)
    assert len(read_checkpoint(schedule.checkpoint, identify_run(schedule, 0, [points])).losses) == 3


def test_a_job_survives_a_lost_node(nodes):
    results = cluster_map(lambda item: time.sleep(0.02) or item, range(200), "")
    first = next(results)
    nodes.remove_node(next(iter(nodes.worker_nodes)))
    assert [first, *results] == list(range(200))
