"""Both translators against the reference, on graphs that no model would make."""

import random

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from backends.harness import Case
from backends.random_graphs import Grower
from export.runtimes import compiled, session

from nervo.backends import Batches, Target, c
from nervo.backends.onnx import Builder, Translation, declared
from nervo.export.tracing import frozen
from nervo.graph import Graph, leaf
from nervo.graph.primitives import ELEMENTWISE
from nervo.graph.tensor import primitive


def reference(case, rows):
    outputs = case.run(case.program(backend="numpy"), Batches(np.arange(rows, dtype=np.int32), rows, rows))
    return [outputs[name] for name, _ in case.graph.outputs]


def through_onnx(case, rows, _):
    graph, build, dtype_of = case.graph, Builder(), case.target.dtype_of
    feed = {name: (x.toarray() if scipy.sparse.issparse(x) else x)[:rows] for name, x in case.data.items()}
    feed |= case.states
    values = Translation(build, graph, case.target.dtype, {name: name for name in feed}).outputs
    inputs = [declared(name, x.dtype, x.shape) for name, x in feed.items()]
    outputs = [(values[name], declared(name, dtype_of(y.kind), y.shape)) for name, y in graph.outputs]
    return session(build.model(inputs, outputs)).run(None, feed)


def through_c(case, _, folder):
    graph = frozen(case.graph, case.states, case.target.dtype)
    source = c.function("run", graph, case.target.dtype).removeprefix("static ")
    (folder / "graph.c").write_text(c.HEADERS + source)
    inputs = [case.data[x.name][0:1] for x in graph.inputs]
    outputs = [
        np.empty(case.target.array_shape(y.shape, 1), case.target.dtype_of(y.kind)) for _, y in graph.outputs
    ]
    compiled(folder / "graph.c").run(*(x.ctypes for x in inputs + outputs))
    return outputs


class DenseCase(Case):
    def sparse_input(self, columns):
        return self.input(columns)


translators = pytest.mark.parametrize(("run", "rows"), [(through_onnx, 5), (through_c, 1)], ids=["onnx", "c"])


@translators
@pytest.mark.parametrize("seed", range(24))
def test_random_graphs_and_their_gradients(run, rows, seed, tmp_path):
    case = DenseCase(Target(dtype="float64", capacity=rows), np.random.default_rng(seed))
    case.input(1)
    grower = Grower(random.Random(seed), case)
    for _ in range(12):
        grower.grow()
    grower.finish()
    case.outputs += [type(case.outputs[0])(node) for node in case.updates.values()]
    case.updates = {}
    for actual, expected in zip(run(case, rows, tmp_path), reference(case, rows), strict=True):
        np.testing.assert_allclose(actual.ravel(), expected.ravel(), 1e-9, 1e-9, strict=True)


@translators
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementwise_primitives_on_extreme_values(run, rows, dtype, tmp_path):
    floats = [0, 1e-12, -1e-6, 1e-3, 0.5, -1, 1, 3, -30, 60, 1e4, np.inf, -np.inf, np.nan]
    values = {"float": floats, "int": [0, 1, -1, 5, 31, 32, -77, 2**31 - 1, -(2**31)], "bool": [False, True]}
    case = Case(Target(dtype=dtype, capacity=rows))
    for op, (count, kinds) in ELEMENTWISE.items():
        for kind in kinds if op != "cast" else ():
            x = case.input(len(values[kind]), kind=kind)
            case.data[x.node.name][:] = values[kind]
            operands = [x[:, :, None].astype(bool), x[:, None, :], x[:, :, None]][-count:]
            case.outputs.append(primitive(op, operands))
    results = zip(case.outputs, run(case, rows, tmp_path), reference(case, rows), strict=True)
    for y, actual, expected in results:
        np.testing.assert_allclose(
            actual, expected, 1e-5 if y.node.kind == "float" else 0, 1e-37, err_msg=str(y)
        )


def test_work_on_weights_alone_is_done_at_export():
    w = leaf("state", "w", (2,))
    (_, y), *_ = frozen(
        Graph((("y", scipy.special.expit(w * 0).node),)), {"w": np.ones(2)}, "float32"
    ).outputs
    assert (y.op, y.attributes[0]) == ("constant", (0.5, 0.5))
