import numpy as np
import pytest
import torch

from foretell.learning.head import Head, HeadShape, Inputs, Scaler, Schedule, cross_train, softmax_loss, train
from foretell.learning.head.network import Weights, initial, mean_head, unflatten
from foretell.learning.odds import log_softmax
from foretell.tasks.when import survival
from foretell.tasks.when.hazard import StepHazard
from foretell.tasks.when.survival import SIGNALS


def test_the_network_and_its_gradients_equal_autograd():
    rng = np.random.default_rng(0)
    shape = HeadShape(features=5, tokens=6, contexts=4, outputs=3, width=16, lead=2)
    features = rng.normal(size=(7, 4, 5)).astype(np.float32)
    inputs = Inputs(features, rng.integers(1, 6, (7, 4, 2), np.uint16), rng.integers(1, 4, (7, 2), np.int32))
    flat = initial(shape, rng)
    head = Head(shape, Scaler.fit(features), flat + rng.normal(0, 0.2, len(flat)).astype(np.float32))
    slope = rng.normal(size=(7, 4, 3)).astype(np.float32)
    gradients = unflatten(shape, np.ones_like(flat))
    head.backward(inputs, head.forward(inputs), slope, gradients)

    w = Weights(*(torch.tensor(array, requires_grad=True) for array in head.weights))
    x = torch.tensor(head.scaler.standard(features))
    tokens, contexts = (torch.tensor(ids.astype(np.int64)) for ids in inputs[1:])
    gain, shift = 1 + w.gains[contexts].sum(1, keepdim=True), w.bias + w.shifts[contexts].sum(1, keepdim=True)
    hidden = torch.relu((x @ w.first + w.tokens[tokens].sum(2)) * gain + shift)
    deep = torch.relu(hidden @ w.second + hidden[:, :2].amax(1, keepdim=True) @ w.summary + w.second_bias)
    outputs = deep @ w.last + x @ w.skip + w.last_bias
    outputs.backward(torch.tensor(slope))
    np.testing.assert_allclose(head(inputs), outputs.detach().numpy(), atol=1e-4)
    for ours, theirs in zip(gradients, w, strict=True):
        np.testing.assert_allclose(ours, theirs.grad.numpy(), atol=1e-3)


def test_training_on_drawn_rows_gives_true_probabilities():
    """Row 0 stands alone, and row 1 is drawn from nine alike. Each of the ten is equally likely."""
    rng = np.random.default_rng(0)
    features = np.tile(np.array([[0], [1]], np.float32), (4000, 1, 1))
    inputs = Inputs(features, np.zeros((4000, 2, 0), np.uint16), np.zeros((4000, 0), np.int32))
    loss = softmax_loss((rng.random(4000) < 0.9).astype(int), np.tile(np.log([1, 9], dtype=np.float32), (4000, 1)))
    head = train(HeadShape(1), Scaler.fit(features), inputs, loss, Schedule(), seed=0)
    np.testing.assert_allclose(np.exp(log_softmax(head(inputs.take(slice(1)))[0, :, 0])), 0.5, atol=0.05)


def test_the_survival_slope_equals_finite_differences():
    rng = np.random.default_rng(0)
    edges = np.array([0.0, 1, 3, 8])
    outcomes = survival.Outcomes.of(np.array([0, 2, 6, np.inf, 20]), np.array([9, 9, 4, 5, 30.0]), edges)
    loss = survival.survival_loss(outcomes, rng.normal(size=(5, 3, SIGNALS)), outcomes.overall(edges), edges)
    outputs, step = rng.normal(0, 0.2, (2, 5, 1, survival.output_count(edges)))
    difference = loss(outputs + 1e-5 * step, np.arange(5))[0] - loss(outputs - 1e-5 * step, np.arange(5))[0]
    assert np.sum(loss(outputs, np.arange(5))[1] * step) == pytest.approx(difference / 2e-5, rel=1e-4)


def test_a_constant_hazard_gives_an_exponential_wait():
    hazard = StepHazard(np.array([0, 1, 3, 10, 500.0]), np.array([[0.2] * 4, [1e-9] * 4]))
    np.testing.assert_allclose(hazard.chance(4), 1 - np.exp([-0.8, -4e-9]), rtol=1e-6)
    np.testing.assert_allclose(medians := hazard.quantiles(np.array([0.5])), [[np.log(2) // 0.2], [np.nan]])
    np.testing.assert_allclose(hazard.mean(medians), [5, 250], rtol=1e-3)


def test_the_mean_of_heads_is_one_head():
    rng = np.random.default_rng(0)
    shape = HeadShape(features=5, tokens=6, contexts=4, outputs=2, width=3, lead=2)
    features = rng.normal(size=(7, 4, 5)).astype(np.float32)
    inputs = Inputs(features, rng.integers(1, 6, (7, 4, 2), np.uint16), rng.integers(1, 4, (7, 2), np.int32))
    size = len(initial(shape, rng))
    heads = [Head(shape, Scaler.fit(features), rng.normal(0, 0.5, size).astype(np.float32)) for _ in range(3)]
    np.testing.assert_allclose(mean_head(heads)(inputs), np.mean([head(inputs) for head in heads], axis=0), atol=1e-4)


def test_out_of_fold_outputs_know_nothing_of_their_own_answers():
    """Each query has a token of its own, by which a head that saw it can tell its random answer."""
    rng = np.random.default_rng(0)
    features, truth = rng.normal(size=(400, 2, 1)).astype(np.float32), rng.integers(0, 2, 400)
    tokens = np.arange(1, 801, dtype=np.uint16).reshape(400, 2, 1)
    inputs, loss = Inputs(features, tokens, np.zeros((400, 0), np.int32)), softmax_loss(truth, np.zeros((400, 2), "f4"))
    head, unseen = cross_train(HeadShape(1, tokens=801), Scaler.fit(features), inputs, loss, Schedule(), 0, 4)
    assert np.mean(unseen[..., 0].argmax(axis=1) == truth) < 0.6 < np.mean(head(inputs)[..., 0].argmax(axis=1) == truth)
