"""The compiled back end gives what the reference gives, and stays inside its buffers."""

import random

import numpy as np
import pytest
import scipy.sparse
from backends.harness import DATA_ROWS, Case, eager_threads, small_caches
from backends.networks import NETWORKS, trained
from backends.random_graphs import check_random_graph
from hypothesis import given, settings
from hypothesis import strategies as st

from nervo.backends import Target
from nervo.graph import ROWS, gradients
from nervo.graph.random import uniform

TARGETS = [
    Target(capacity=1),
    Target(capacity=2, dtype="float64", vector_bytes=16),
    Target(capacity=37, vector_bytes=32),
    Target(capacity=16, dtype="float64", vector_bytes=64),
    Target(capacity=5, members=1),
    Target(capacity=3, members=5),
    Target(capacity=4, members=19, dtype="float64"),
]
on_each_target = pytest.mark.parametrize(
    "target", TARGETS, ids=lambda x: f"{x.dtype}-{x.capacity}rows-{x.members}members-{x.vector_bytes}bytes"
)


@settings(max_examples=120)
@given(st.integers(0, 2**32))
def test_random_graphs(seed):
    check_random_graph(random.Random(seed))


@on_each_target
@pytest.mark.parametrize("network", NETWORKS)
def test_training_steps(network, target):
    with eager_threads():
        trained(network, target).check(threads=2)


@pytest.mark.parametrize("target", [TARGETS[2], TARGETS[3], TARGETS[6]])
@pytest.mark.parametrize("network", NETWORKS)
def test_training_steps_on_tensors_that_outgrow_the_caches(network, target):
    with eager_threads(), small_caches():
        trained(network, target).check(threads=2)


@on_each_target
def test_sparse_inputs(target):
    case = Case(target)
    x, other, w = case.sparse_input(21), case.sparse_input(21), case.state(21, 18)
    (gradient,) = gradients(np.tanh(x @ w).sum(), [w])
    case.outputs = [x @ w, (w.T @ x.T).T, np.einsum("ca,ba->bc", w.T, x), x @ w[:, 0], gradient]
    case.outputs += [x, x * 2 + 1, np.einsum("ab,ac->bc", x, other), np.einsum("ab,ab->a", x, other)]
    case.check()


def test_a_sparse_input_may_be_empty_or_repeat_a_column():
    case = Case(Target(capacity=4))
    x = case.sparse_input(3)
    case.outputs = [x, x @ case.state(3, 2)]
    starts = np.arange(DATA_ROWS + 1) * 3
    repeating = scipy.sparse.csr_array((np.ones(starts[-1]), np.tile([2, 0, 2], DATA_ROWS), starts))
    for case.data["x0"] in (repeating, scipy.sparse.csr_matrix((DATA_ROWS, 3))):
        case.check()


@on_each_target
def test_updates_see_the_state_from_before_the_batch(target):
    case = Case(target)
    a, b, c, square, reverse, centred, power = (case.state(17, 17) for _ in range(7))
    for state, value in [(a, b), (b, c + 1), (c, a), (square, square.T), (reverse, reverse[::-1] + a)]:
        case.update(state, value)
    case.update(centred, centred - centred.mean(0) + centred[0, 0])
    case.update(power, np.tanh(power @ power + power))
    case.outputs = [a, power * 2]
    case.check()


@on_each_target
def test_masks_integers_and_random_numbers(target):
    case = Case(target)
    mask, count, key = case.input(19, kind="bool"), case.input(19, kind="int"), case.state(kind="int")
    seen = case.state(19, kind="bool")
    case.update(key, key * 1_000_003 + 7)
    case.update(seen, seen ^ (mask.max(0) > 0))
    case.outputs = [mask & seen, count >> count, count * key, mask.astype(int), uniform(key, (ROWS, 19))]
    case.check()


def test_masks_are_written_as_numpy_writes_them():
    case = Case(Target(capacity=8))
    case.outputs = [case.input(20) > 0]
    assert set(case.run(case.program(), case.batches())["y0"].view(np.uint8).flat) == {0, 1}


@on_each_target
def test_nan_and_infinity_pass_through_reductions(target):
    case = Case(target)
    x = case.input(35)
    case.data["x0"][::5, 34], case.data["x0"][1::5, 3], case.data["x0"][2::5] = np.nan, np.inf, -np.inf
    case.outputs = [reduce(x, axis) for reduce in (np.max, np.min, np.sum) for axis in (0, 1, None)]
    case.check()


def test_pairs_of_rows():
    case = Case(Target(capacity=19))
    x = case.input(5)
    case.outputs = [np.tanh(x @ x.T) @ x, (x[:, 0, None] - x[None, :, 1]).max(1)]
    case.check()


@pytest.mark.parametrize(
    ("link", "length"),
    [
        (lambda x, w: x * 0.99 + w[0], 1200),
        (lambda x, w: x[:, ::-1], 3000),
        (lambda x, w: x + (x @ w) * 0.01, 60),
    ],
)
def test_deep_chains(link, length):
    case = Case(Target(capacity=3, dtype="float64"))
    x, w = case.input(2), case.state(2, 2)
    for _ in range(length):
        x = link(x, w)
    case.outputs = [x, *gradients((x @ w).sum(), [w])[: length < 1000]]
    case.check()
