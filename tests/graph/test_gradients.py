"""Derived gradients against central differences."""

import numpy as np
import pytest
import scipy.special
from backends.harness import Case, evaluate

from nervo.backends import Batches, Target
from nervo.graph import gradients, leaf, stop_gradient, windows
from nervo.graph.gradient import FLAT, PULLBACKS, SLOPES
from nervo.graph.node import inputs_first
from nervo.graph.primitives import COMPARISONS, RULES
from nervo.graph.tensor import primitive

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(0.2, 2, (2, 3, 4))
PICKS = np.array([2, 0, 2])


def slope_of(formula):
    return lambda x: gradients(formula(x), [x])[0]


SMOOTH = {
    **{op: lambda a, b, op=op: primitive(op, [a]) * b for op in SLOPES if RULES[op][:2] == (1, ())},
    **{op: lambda a, b, op=op: primitive(op, [a[:, :1], b[0]]) for op in SLOPES if RULES[op].operands == 2},
    **{
        op: lambda a, b, op=op: getattr(a, op)(0) * getattr(b, op)(1, keepdims=True)
        for op in ("sum", "mean", "max")
    },
    "where": lambda a, b: np.where(a > b, a * a, b[0]),
    "cast": lambda a, b: primitive("cast", [a], "float") * b * (b > 1),
    "contract": lambda a, b: np.einsum("ab,cb->cab", a, b) @ a.T,
    "reshape": lambda a, b: a.reshape(2, 6) * b.reshape(2, 1, 6),
    "transpose": lambda a, b: (a * b).reshape(3, 2, 2).transpose(1, 2, 0),
    "broadcast": lambda a, b: np.broadcast_to(a[:, :1], (2, 3, 4)) * b,
    "concatenate": lambda a, b: np.concatenate([a, b[:, :1], a], 1),
    "slice": lambda a, b: a[::-1, 1::2] * b[1, :2],
    "unslice": lambda a, b: np.pad(a * b, (1, 2)),
    "window": lambda a, b: windows(a * b, (2, 2), (1, 0), (2, 1)),
    "unwindow": lambda a, b: slope_of(lambda x: np.sin(windows(x, [2], [1], [1])))(a) * b,
    "take": lambda a, b: a[PICKS] * b,
    "untake": lambda a, b: slope_of(lambda x: np.sin(x[PICKS]))(a) * b,
}
KINKS = {
    "abs": (np.abs, [0, 1]),
    "maximum": (lambda x: np.maximum(x, 0), [0, 1]),
    "minimum": (lambda x: np.minimum(x, x[::-1]), [1, 1]),
    "maximum of itself": (lambda x: np.maximum(x, x), [0, 1]),
    "clip": (lambda x: np.clip(x, 0, 1), [0, 1]),
    "max": (np.max, [2, 2, 0]),
    "min": (np.min, [2, 0, 0]),
    "softplus": (lambda x: np.logaddexp(0, x), [0, 50, -50]),
    "log sigmoid": (scipy.special.log_expit, [0]),
    "norm": (np.linalg.norm, [0, 0]),
    "std": (np.std, [1, 1]),
    "whole powers": (lambda x: x**0 + x**1 + x**2 + x**9, [0, -1]),
    "traced exponent": (lambda x: 0.0**x, [2]),
    "xlogy": (lambda x: scipy.special.xlogy(x, 3.0), [0, 1]),
    "sign": (lambda x: np.sign(x) * x, [0, -1]),
}


def assert_matches_differences(formula, *arrays):
    def total(*tensors):
        y = formula(*tensors)
        return (y * np.cos(np.arange(np.prod(y.shape, dtype=int))).reshape(y.shape)).sum()

    derived = evaluate(lambda *tensors: gradients(total(*tensors), tensors), *arrays)
    for number, array in enumerate(arrays):
        for position in np.ndindex(array.shape):
            step = np.zeros(array.shape)
            step[position] = 1e-6
            above, below = (
                evaluate(total, *arrays[:number], array + shift, *arrays[number + 1 :])
                for shift in (step, -step)
            )
            assert derived[number][position] == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-5)


def test_every_primitive_has_a_rule_and_a_test():
    leaves = {op for op, rule in RULES.items() if rule.operands == 0}
    whole = {*COMPARISONS, "bitwise_and", "bitwise_or", "bitwise_xor", "right_shift"}
    assert SMOOTH.keys() == SLOPES.keys() | PULLBACKS.keys() == RULES.keys() - leaves - whole - set(FLAT)


@pytest.mark.parametrize("op", SMOOTH)
def test_primitive(op):
    result = SMOOTH[op](leaf("state", "a", A.shape), leaf("state", "b", B.shape))
    assert op in {node.op for node in inputs_first([result.node], lambda node: node.inputs)}
    assert_matches_differences(SMOOTH[op], A, B)


@pytest.mark.parametrize("name", KINKS)
def test_at_zero_and_at_ties(name):
    formula, point = KINKS[name]
    assert_matches_differences(formula, np.array(point, float))


def test_a_mean_over_the_batch_divides_by_its_rows():
    case = Case(Target("numpy", "float64", capacity=4))
    x, w = case.input(), case.state()
    case.outputs = gradients((x * w).mean(), [w])
    result = case.run(case.program(), Batches(np.arange(6, dtype=np.int32), 4, 6))
    np.testing.assert_allclose(result["y0"], [case.data["x0"][:4].mean(), case.data["x0"][4:6].mean()])


def test_what_cannot_move_the_output_has_no_gradient():
    x, other, count = leaf("state", "x", (2,)), leaf("state", "y", (2,)), leaf("state", "n", (2,), "int")
    output = stop_gradient(x) + np.floor(x) + (x > 0) + x.astype(int) + count * stop_gradient(x)[count]
    assert gradients(output, [x, other, count]) == [None] * 3


def twice_chosen(x):
    logarithm = np.log(x)
    return np.where(x > 1, logarithm, 0) + np.where(x > 0, 2 * logarithm, 0)


def chosen_under_two_sums(x):
    root = np.sqrt(x)
    return np.where(x > 1, root, 0).sum() + 3 * np.where(x > 0, root, 0).mean()


@pytest.mark.parametrize("backend", ["numpy", "cpu"])
@pytest.mark.parametrize(
    ("formula", "point", "expected"),
    [
        (lambda x: np.where(x > 0, x, np.expm1(x)), [100, -1], [1, np.exp(-1)]),
        (lambda x: np.where(x > 0, np.log(x), 0), [0, -1, 2], [0, 0, 0.5]),
        (lambda x: np.where(x > 0, np.where(x < 9, np.log(x), 1), 0) * 2, [0, 2, np.inf], [0, 1, 0]),
        (twice_chosen, [0, -1, 0.5, 2], [0, 0, 4, 1.5]),
        (chosen_under_two_sums, [-1, 0.25, 4], [0, 1, 0.5]),
        (lambda x: np.minimum(np.exp(x), 2), [100, 0], [0, 1]),
    ],
)
def test_the_branch_not_taken_leaves_no_nan(formula, point, expected, backend):
    slopes = evaluate(slope_of(formula), np.array(point, float), backend=backend, dtype="float32")
    np.testing.assert_allclose(slopes, expected, rtol=1e-6)
