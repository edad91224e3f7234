"""A traced formula gives what the same formula gives on real arrays."""

import numpy as np
import pytest
import scipy.special
from backends.harness import evaluate
from numpy.lib.stride_tricks import sliding_window_view

from nervo.graph import stop_gradient, windows
from nervo.graph.random import uniform
from nervo.graph.tensor import VOCABULARY

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.uniform(-2, 2, (2, 3, 4))
WHOLE = RANDOM.integers(-9, 9, (3, 4), np.int32)
EDGES = np.array([-np.inf, -2, -1, -0.5, 0, 0.25, 1, 3, np.inf, np.nan])
FINITE_ONLY = ("floor_divide", "remainder", "hypot")
UFUNCS = {
    name: function
    for name in VOCABULARY
    if isinstance(function := getattr(np, name, getattr(scipy.special, name, None)), np.ufunc)
    and not function.signature
}
CALLS = {
    **{
        name: [
            getattr(np, name),
            lambda x, name=name: getattr(np, name)(x, -1),
            lambda x, name=name: getattr(x, name)(axis=(1, 0), keepdims=True),
        ]
        for name in ("sum", "mean", "max", "min", "var", "std")
    },
    "norm": [np.linalg.norm, lambda x: np.linalg.norm(x, axis=1, keepdims=True)],
    "where": [lambda x: np.where(x > 0, x, Y), lambda x: np.where(x, 1, -1)],
    "clip": [lambda x: np.clip(x, -1, 0.5), lambda x: x.clip(max=0), lambda x: np.clip(x, None, Y)],
    "astype": [lambda x: x.astype(int), lambda x: x.astype(bool), lambda x: (x > 0).astype(np.float32)],
    "full_like": [lambda x: np.full_like(x, 2.5), lambda x: np.full_like(x, 2.5, dtype=int)],
    "zeros_like": [lambda x: np.zeros_like(x / 0), lambda x: ~np.zeros_like(x > 0)],
    "ones_like": [np.ones_like],
    "copy": [np.copy, lambda x: x.copy()],
    "power": [lambda x, n=n: x**n for n in (0, 1, 3, -2, 0.5, -0.5, 1.5, 11)] + [lambda x: 2**x],
    "add": [lambda x: (x > 0) + (x > 1), lambda x: 1 + x - Y],
    "multiply": [lambda x: ~((x > 0) * (x < 1))],
    "remainder": [lambda x: 7 % x, lambda x: x[x[0].astype(int) % 3]],
    "floor_divide": [lambda x: 7 // x],
    "matmul": [
        lambda x: x @ Y.T,
        lambda x: Y.T @ x,
        lambda x: x[0] @ x[1],
        lambda x: x.reshape(3, 2, 2) @ x[0, :2],
        lambda x: x.reshape(3, 1, 2, 2) @ x.reshape(3, 2, 2),
        lambda x: x[:, :2] @ x.reshape(3, 2, 2),
    ],
    "dot": [lambda x: x.dot(Y[0]), lambda x: np.dot(x, 2.0), lambda x: np.dot(x, np.stack([Y.T, Y.T]))],
    "tensordot": [lambda x: np.tensordot(x, Y), lambda x: np.tensordot(x, Y, ([0], [0]))],
    "einsum": [lambda x: np.einsum("ab,cb->cab", x, Y)],
    "ndim": [lambda x: x * np.ndim(x)],
    "shape": [lambda x: x * np.shape(x)[1]],
    "reshape": [lambda x: x.reshape(-1), lambda x: np.reshape(x, (2, -1)), lambda x: x.reshape(3, 2, 1, 2)],
    "expand_dims": [lambda x: np.expand_dims(x, (0, -1))],
    "squeeze": [lambda x: x[:1, None].squeeze(), lambda x: np.squeeze(x[:1, None], 1)],
    "transpose": [lambda x: x.T, lambda x: x.reshape(3, 2, 2).transpose(2, 0, 1)],
    "swapaxes": [lambda x: np.swapaxes(x, axis1=0, axis2=-1)],
    "broadcast_to": [lambda x: np.broadcast_to(x[:, :1], (2, 3, 5))],
    "getitem": [lambda x, key=key: x[key] for key in (-1, np.s_[..., 1], np.s_[::-2, None, 1:], [2, -1, 0])],
    "take": [lambda x: np.take(x, [[0, 2]], axis=0), lambda x: np.take(x[0], (x > 0).astype(int))],
    "concatenate": [lambda x: np.concatenate([x, Y, x > 0], axis=-1), lambda x: np.concatenate([x])],
    "stack": [lambda x: np.stack([x, Y], axis=-1)],
    "split": [lambda x: np.split(x, 2, axis=-1)[1]],
    "pad": [lambda x: np.pad(x, 1), lambda x: np.pad(x, ((0, 2), (1, 0)))],
    "sliding_window_view": [
        lambda x: sliding_window_view(x, 2, axis=1),
        lambda x: sliding_window_view(x, (2, 3)),
    ],
}


def assert_as_numpy(formula, *arrays):
    with np.errstate(all="ignore"):
        expected = np.asarray(formula(*arrays))
    actual = evaluate(formula, *arrays)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-15)


def test_every_entry_is_tried():
    assert UFUNCS.keys() | CALLS.keys() == VOCABULARY.keys()


@pytest.mark.parametrize("name", UFUNCS)
def test_ufunc(name):
    function = UFUNCS[name]
    if name == "right_shift":
        operands = [(WHOLE, abs(WHOLE) * 5)]
    elif name.startswith("bitwise") or name == "invert":
        operands = [(WHOLE, WHOLE[0]), (X > 0, Y > 0)]
    else:
        operands = [(X, Y)]
        operands += [] if name in ("power", "reciprocal") else [(WHOLE, WHOLE[0] | 1)]
        operands += [] if name in FINITE_ONLY else [(EDGES[:, None], EDGES)]
    for pair in operands:
        assert_as_numpy(function, *pair[: function.nin])


@pytest.mark.parametrize("name", CALLS)
def test_call(name):
    for formula in CALLS[name]:
        assert_as_numpy(formula, X)


def test_stop_gradient_keeps_the_value():
    assert_as_numpy(stop_gradient, X)


def test_windows_are_a_step_apart():
    actual = evaluate(lambda x: windows(x, np.array([2]), [-1], np.array([2])), X)
    np.testing.assert_array_equal(actual, X.reshape(3, 2, 2))


def test_a_traced_index_out_of_range_takes_the_nearest_row():
    np.testing.assert_array_equal(evaluate(lambda x, i: x[i], X, np.array([-5, 1, 99])), X)


def test_random_numbers_are_uniform_and_follow_the_key():
    first, second = (evaluate(lambda key: uniform(key, (100, 200)), np.array(key)) for key in (1, 10**6))
    assert first.min() >= 0 and first.max() < 1
    np.testing.assert_allclose(np.histogram(first, 10, (0, 1))[0], 2000, rtol=0.08)
    correlations = np.corrcoef([x.ravel() for x in (first, np.roll(first, 1), second)])
    np.testing.assert_allclose(correlations, np.eye(3), atol=0.03)
