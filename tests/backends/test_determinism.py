"""Results depend, to the last bit, on neither the thread count nor a row's company."""

import numpy as np
import pytest
from backends.harness import DATA_ROWS, Case, eager_threads
from backends.networks import NETWORKS, convolution, dense, embedding, sparse, trained

from nervo.backends import Batches, Target


@pytest.mark.parametrize(
    "target", [Target(capacity=150), Target(capacity=9, members=20)], ids=["one", "many"]
)
@pytest.mark.parametrize("network", NETWORKS)
def test_any_thread_count_gives_the_same_bits(network, target):
    case = trained(network, target)
    batches = case.batches(length=5 * target.capacity)
    with eager_threads():
        program = case.program()
        alone, *shared = (case.run(program, batches, threads) for threads in (1, 2, 3, 8))
    assert "cmpxchg" in program.module.text
    for result in shared:
        assert {name: x.tobytes() for name, x in result.items()} == {
            name: x.tobytes() for name, x in alone.items()
        }


def gated(case):
    hidden = case.input(5) @ case.state(5, 40) * case.state(40) + case.state(40)
    hidden = hidden * np.tanh(np.logaddexp(0, hidden)) - hidden * hidden
    return hidden / (hidden * hidden).sum(1, keepdims=True)


@pytest.mark.parametrize("capacity", [3, 70])
@pytest.mark.parametrize("network", [dense, sparse, convolution, embedding, gated])
def test_a_row_depends_on_neither_its_neighbours_nor_its_position(network, capacity):
    case = Case(Target(capacity=capacity))
    case.outputs = [network(case)]
    if (data := case.data["x0"]).dtype.kind == "f":
        if network is sparse:
            data.data[::30] = np.nan
        else:
            data[::3], data[1::6] = np.nan, np.inf
    program = case.program()
    alone = case.run(program, Batches(np.arange(DATA_ROWS, dtype=np.int32), 1, DATA_ROWS))["y0"]
    batches = case.batches(length=500)
    assert np.isfinite(alone).any()
    np.testing.assert_array_equal(case.run(program, batches)["y0"], alone[batches.order])
