import numpy as np
import pytest
import torch

from foretell.models.transh.steps import COLLAPSE_SHARE, EPSILON, LENGTH_FLOOR, StepSettings, fact_filter, sgd_steps

SIZE, ENTITIES = 24, 9


def start(seed, projection=True):
    rng = np.random.default_rng(seed)
    points = (rng.normal(size=(ENTITIES, SIZE)) * rng.uniform(0.1, 0.3, (ENTITIES, 1))).astype(np.float32)
    planes = rng.normal(0, 0.1, (2, SIZE)).astype(np.float32)
    planes[0] *= projection / np.linalg.norm(planes[0])
    return points, planes


def step(points, planes, fact, pool, head, known=(), **changes):
    facts, moves = np.array([fact], np.int32), np.zeros(1, np.int64)
    known = fact_filter(np.array([fact, *known], np.int32))
    sgd = StepSettings(0.01, 1.5, 0.7, 0.2, len(pool), np.full(1, 0.5, np.float32), np.full(1, float(head)), known)
    points, planes = points.copy(), planes.copy()
    sgd_steps(points, planes, facts, np.array(pool, np.int32), sgd._replace(**changes), 0, moves)
    return points, planes, moves[0]


def autograd_step(points, planes, fact, pool, head, projection):
    """The loss as the model's page states it. Like the kernel, it leaves out (w·d)², which the ranks ignore."""
    points, planes = (torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in (points, planes))
    w, d = (planes[0] / planes[0].norm() if projection else torch.zeros(SIZE, dtype=torch.float64)), planes[1]

    def distance(subject, target):
        gap = points[subject] - points[target]
        return (gap - (w @ gap) * w + d).square().sum() - (w @ d) ** 2

    subject, _, target = fact
    false = {e: distance(e, target) if head else distance(subject, e) for e in pool if e != fact[0 if head else 2]}
    nearest, true = min(false, key=lambda e: false[e].item()), distance(subject, target)
    if false[nearest] >= true + 1.5 or sum(value <= COLLAPSE_SHARE * 1.5 for value in false.values()) > 1:
        return None
    constraints = sum((points[e].square().sum() - 1).relu() for e in (subject, target, nearest))
    constraints += ((w @ d) ** 2 / (d @ d + LENGTH_FLOOR) - EPSILON**2).relu()
    (true + 1.5 - false[nearest] + 0.2 * (true - COLLAPSE_SHARE * 1.5).relu() + 0.7 * constraints).backward()
    turned = (planes - 0.005 * planes.grad).detach().numpy()
    turned[0] /= np.linalg.norm(turned[0]) or 1
    return (points - 0.01 * points.grad).detach().numpy(), turned


@pytest.mark.parametrize("projection", [True, False])
@pytest.mark.parametrize("head", [False, True])
@pytest.mark.parametrize(("fact", "pool"), [((0, 0, 1), range(2, 9)), ((0, 0, 0), [3]), ((0, 0, 1), [0, 1])])
def test_a_step_follows_autograd(fact, pool, head, projection):
    compared = 0
    for seed in range(8):
        points, planes = start(seed, projection)
        if expected := autograd_step(points, planes, fact, list(pool), head, projection):
            moved, turned, moves = step(points, planes, fact, list(pool), head)
            assert moves == 1
            np.testing.assert_allclose(moved, expected[0], atol=1e-6)
            np.testing.assert_allclose(turned, expected[1], atol=1e-6)
            compared += 1
    assert compared


def test_known_facts_and_far_ones_are_no_negatives():
    points, planes = start(0)
    assert step(points, planes, (0, 0, 1), [2, 3], False, margin=50.0)[2] == 1
    moved, _, moves = step(points, planes, (0, 0, 1), [2, 3], False, [(0, 0, 2), (0, 0, 3)], margin=50.0)
    assert moves == 0
    assert np.array_equal(moved, points)
    points[2:] += 5
    assert step(points, planes, (0, 0, 1), [2, 3], False)[2] == 0
