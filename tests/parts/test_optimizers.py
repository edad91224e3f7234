"""Steps on e = ½‖w‖², whose gradient is w, against the update rules as their papers write them."""

import numpy as np
import pytest

import nervo as nv
from nervo import Dense, Network

START, STEPS = np.array([1.0, -0.02, 3.0]), 6


def descend(optimizer, steps=STEPS, **options):
    layers = [Dense(3, init=START[None], bias=None)]
    network = Network(layers, nv.SquaredError(0.5), optimizer, dtype="float64", backend="numpy", **options)
    return network.fit([[1]], np.zeros((1, 3)), steps=steps).weights["0.weights"][0]


def momentum(w, m, v, t):
    m = 0.8 * m + w
    return w - 0.1 * m, m, v


def nesterov(w, m, v, t):
    m = 0.9 * m + w
    return w - 0.1 * (w + 0.9 * m), m, v


def adagrad(w, m, v, t):
    v = v + w**2
    return w - 0.1 * w / np.sqrt(v), m, v


def rmsprop(w, m, v, t):
    v = 0.9 * v + 0.1 * w**2
    return w - 0.1 * w / (np.sqrt(v) + 0.01), m, v


def adam(w, m, v, t, decay=0):
    m, v = 0.9 * m + 0.1 * w, 0.999 * v + 0.001 * w**2
    return w - 0.1 * (m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.999**t)) + decay * w), m, v


@pytest.mark.parametrize(
    ("optimizer", "rule"),
    [
        (nv.SGD(0.1), lambda w, m, v, t: (0.9 * w, m, v)),
        (nv.SGD(0.1, momentum=0.8), momentum),
        (nv.Nesterov(0.1), nesterov),
        (nv.AdaGrad(0.1), adagrad),
        (nv.RMSprop(0.1, decay=0.9, epsilon=0.01), rmsprop),
        (nv.Adam(0.1, epsilon=1e-15), adam),
        (nv.AdamW(0.1, epsilon=1e-15, weight_decay=0.5), lambda *state: adam(*state, decay=0.5)),
    ],
)
def test_update_rules(optimizer, rule):
    state = START, 0, 0
    for step in range(1, STEPS + 1):
        state = rule(*state, step)
    np.testing.assert_allclose(descend(optimizer), state[0], 1e-6)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("linear", [1, 0.75, 0.5, 0.25]),
        ("cosine", [1, 0.853553391, 0.5, 0.146446609]),
        (nv.OneCycle(0.5), [0, 0.5, 1, 0.5]),
        (nv.Exponential(1 / 16), [1, 1 / 2, 1 / 4, 1 / 8]),
        (nv.Staircase(2, 0.1), [1, 1, 0.1, 0.1]),
    ],
)
def test_schedules(schedule, factors):
    expected = START * np.prod(1 - 0.5 * np.array(factors))
    np.testing.assert_allclose(descend(nv.SGD(0.5), 4, schedule=schedule), expected)


def test_clipping_shortens_only_long_gradients():
    np.testing.assert_allclose(
        descend(nv.SGD(1), 1, clip_norm=0.5), START * (1 - 0.5 / np.linalg.norm(START))
    )
    np.testing.assert_allclose(descend(nv.SGD(0.5), 1, clip_norm=10), START / 2)


@pytest.mark.parametrize(("average", "shares"), [(1, [1 / 3] * 3), (0.5, [0.25, 0.25, 0.5])])
def test_weight_averaging(average, shares):
    np.testing.assert_allclose(
        descend(nv.SGD(0.1), 3, average=average), START * np.dot(shares, [0.9, 0.81, 0.729])
    )


def test_weight_decay_spares_the_bias():
    network = Network([Dense(1, init=[2], bias=3)], optimizer=nv.AdamW(0.1, weight_decay=1), backend="numpy")
    weights = network.fit([[0]], [3], steps=1).weights
    assert (weights["0.weights"].item(), weights["0.bias"].item()) == pytest.approx((1.8, 3))


def test_lbfgs_finds_the_weighted_ridge_solution():
    rng = np.random.default_rng(0)
    X, y, weight = rng.normal(size=(700, 5)), rng.normal(size=700), rng.uniform(size=700)
    network = Network([Dense(1, bias=None)], optimizer="lbfgs", penalty=nv.L2(0.3), dtype="float64", seed=0)
    network.fit(X, y, sample_weight=weight)
    shares = X.T * weight / weight.sum()
    expected = np.linalg.solve(shares @ X + 0.3 * np.eye(5), shares @ y)
    np.testing.assert_allclose(network.weights["0.weights"][:, 0], expected, atol=1e-6)
    assert network.history.reason == "converged"
