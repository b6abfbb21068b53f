import tempfile

import numpy as np
import pytest
import torch
from torch import nn

from foretell import ForetellError
from foretell.learning.neural.settings import NeuralSettings
from foretell.learning.neural.training import Diverged, train
from foretell.learning.neural.weights import restore


def network():
    return nn.Sequential(nn.Dropout(0.05), nn.Linear(2, 1))


class Line:
    """Learns y = 2a − b. It can be given its validation scores, and an epoch in which the loss blows up."""

    def __init__(self, scores=None, breaks=None, factor=np.nan, rows=64):
        self.x = np.random.default_rng(0).normal(size=(rows, 2)).astype(np.float32)
        self.scores, self.breaks, self.factor = scores and iter(scores), breaks, factor
        self.epochs = 0

    def build(self, device):
        self.inputs = torch.tensor(self.x, device=device)
        return network()

    def batches(self, rng):
        self.epochs += 1
        return np.split(rng.permutation(len(self.x)), 4)

    def loss(self, network, batch):
        x = self.inputs[batch]
        loss = (network(x)[:, 0] - 2 * x[:, 0] + x[:, 1]).square().mean()
        return loss * self.factor if self.epochs == self.breaks else loss

    def score(self, network):
        return self.scores and next(self.scores)

    def data(self):
        return [self.x]


def assert_same(first, second):
    assert first.weights.keys() == second.weights.keys()
    for name, value in first.weights.items():
        np.testing.assert_array_equal(value, second.weights[name])


def test_it_learns_and_the_weights_restore():
    trained = train(Line(), NeuralSettings(epochs=30, rate=0.05), 0)
    assert len(trained.losses) == 30
    assert restore(network, trained.weights)(torch.eye(2))[:, 0].tolist() == pytest.approx([2, -1], abs=0.2)


def test_the_seed_decides_and_the_global_generator_is_left_alone():
    before = torch.get_rng_state()
    first, again, other = (train(Line(), NeuralSettings(epochs=2), seed) for seed in (1, 1, 2))
    assert_same(first, again)
    assert first.losses != other.losses
    assert torch.equal(before, torch.get_rng_state())
    assert not torch.are_deterministic_algorithms_enabled()


def test_it_stops_early_with_the_best_weights():
    stopped = train(Line([1, 3, 2, 3, 9]), NeuralSettings(patience=2), 0)
    assert stopped.scores == (1, 3, 2, 3)
    assert_same(stopped, train(Line(), NeuralSettings(epochs=2), 0))


def test_a_resumed_run_ends_like_an_unbroken_one(tmp_path):
    train(Line(), NeuralSettings(epochs=2, checkpoint=tmp_path / "c"), 0)
    rest = Line()
    assert_same(
        train(rest, NeuralSettings(epochs=5, checkpoint=tmp_path / "c"), 0), train(Line(), NeuralSettings(epochs=5), 0)
    )
    assert rest.epochs == 3


def test_a_file_that_is_not_this_runs_checkpoint_is_refused_and_kept(tmp_path):
    settings = NeuralSettings(epochs=1, checkpoint=tmp_path / "c")
    train(Line(), settings, 0)
    for objective, seed in ((Line(rows=32), 0), (Line(), 1)):
        with pytest.raises(ForetellError, match="other data, settings or seed"):
            train(objective, settings, seed)
    (tmp_path / "c").write_text("my notes")
    with pytest.raises(ForetellError, match="not a Foretell checkpoint"):
        train(Line(), settings, 0)
    assert (tmp_path / "c").read_text() == "my notes"


@pytest.mark.parametrize("factor", [np.nan, 1e9])
def test_a_diverging_loss_is_an_error_that_keeps_the_best_weights(factor, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(Diverged, match=r"diverged in epoch 4.*from epoch 2") as raised:
        train(Line([1, 3, 2], breaks=4, factor=factor), NeuralSettings(), 0)
    kept = train(Line(), NeuralSettings(epochs=2, checkpoint=raised.value.checkpoint), 0)
    assert kept.scores == (1, 3)
    assert_same(kept, train(Line(), NeuralSettings(epochs=2), 0))


@pytest.mark.parametrize(
    "values", [{"epochs": 0}, {"rate": 0}, {"rate": np.nan}, {"clip": "1"}, {"device": "gpu"}, {"device": "cuda:99"}]
)
def test_bad_settings_are_named(values):
    with pytest.raises(ForetellError, match=next(iter(values))):
        train(Line(), NeuralSettings(**values), 0)
