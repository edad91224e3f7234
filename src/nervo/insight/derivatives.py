"""A model as a smooth function in double precision, with exact derivatives by the user's numbers."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from nervo.backends import Array, Batches, Target, place
from nervo.backends.arrays import NUMPY
from nervo.graph import ROWS, Graph, Tensor, gradients, leaf
from nervo.insight.subject import Rows, Subject
from nervo.insight.subjects import NetworkSubject, TableSubject
from nervo.models.network import Network
from nervo.network import Blueprint, Signature, Traced, graphs
from nervo.training.predictor import CAPACITY, inference_state
from nervo.training.runtime import Runtime


def predict_float64(subject: Subject, X: Any) -> Any:
    rows, single = _precise_rows(subject, X)
    if not isinstance(subject, NetworkSubject | TableSubject):
        return _shaped(subject.predict(rows.matrix), single)
    return _shaped(subject.finished(_mean_outputs(subject.networks, rows.matrix)), single)


def jacobian(subject: Subject, X: Any) -> Array:
    rows, single = _precise_rows(subject, X)
    if not isinstance(subject, NetworkSubject | TableSubject):
        return np.asarray(_shaped(np.tile(subject.model.coef_, (len(rows), 1, 1)), single))
    networks, outputs = subject.networks, _mean_outputs(subject.networks, rows.matrix)
    each = []
    for seed in _slopes(subject.finished, outputs):
        pulled = sum(_run(_pull_back, network, {"x": rows.matrix, "seed": seed}) for network in networks)
        each.append(pulled / len(networks))
    slopes = np.stack(each, axis=1)
    return np.asarray(
        _shaped(_by_cells(subject, rows, slopes) if isinstance(subject, TableSubject) else slopes, single)
    )


def _precise_rows(subject: Subject, X: Any) -> tuple[Rows, bool]:
    if hasattr(X, "iloc") and X.ndim == 1:  # a row of a pandas frame keeps its columns' names
        return _precise_rows(subject, X.to_frame().T.infer_objects())[0], True
    single = np.ndim(X) == 1 if isinstance(X, list | tuple | np.ndarray) else False
    if single:
        X = np.asarray(X)[None] if isinstance(X, np.ndarray) else [X]
    return subject.rows(X, dtype="float64").take(slice(None)), single


def _shaped(values: Array, single: bool) -> Any:
    """Without the axis of rows or of outputs, where there is only one."""
    values = values[:, 0] if values.shape[1] == 1 else values
    return values[0] if single else values


def _mean_outputs(networks: Sequence[Network], matrix: Array) -> Array:
    return np.mean([_run(graphs.predict, network, {"x": matrix}) for network in networks], axis=0)  # type: ignore[no-any-return]


@lru_cache(maxsize=64)
def _pull_back(blueprint: Blueprint, signature: Signature) -> Traced:
    """Outputs `y`: the slope by `x` of the prediction's sum, weighted by the input `seed`."""
    traced = graphs.predict(blueprint, signature)
    x, y = leaf("input", "x", (ROWS, *signature.x)), Tensor(traced.graph.outputs[0][1])
    flat = y.reshape(ROWS, -1)
    (slope,) = gradients(flat * leaf("input", "seed", flat.node.shape), [x])
    return Traced(Graph((("y", (x * np.nan if slope is None else slope).node),)), traced.variables)


def _run(trace: Callable[[Blueprint, Signature], Traced], network: Network, data: dict[str, Array]) -> Array:
    shape, count = network._built_shape(), len(data["x"])
    traced = trace(network.blueprint, Signature(shape))
    weights = {name: place(array, "float64") for name, array in network.weights.items()}
    machine = Runtime("float64").machine(traced, inference_state(traced, weights, "float64"), CAPACITY)
    batches = Batches(np.arange(count, dtype=np.int32), CAPACITY, count)
    return machine.run(data | {"x": data["x"].reshape(count, *shape)}, batches)["y"].reshape(count, -1)


def _slopes(formula: Callable[[Any], Any], values: Array) -> list[Array]:
    """For each column of a row-wise formula's result, its slopes by the columns of `values`."""
    x = leaf("input", "x", (ROWS, values.shape[1]))
    y = formula(x)
    found = [gradients(y[:, n], [x])[0] for n in range(y.shape[1])]
    graph = Graph(tuple((str(n), slope.node) for n, slope in enumerate(found) if slope is not None))
    computed = NUMPY.evaluate(graph, Target(dtype="float64"), {"x": values}, len(values))
    return [np.zeros(values.shape) if slope is None else computed[slope.node] for slope in found]


def _by_cells(subject: TableSubject, rows: Rows, slopes: Array) -> Array:
    """From slopes by the scaled numbers to slopes by the user's own."""
    by_cells = np.zeros((*slopes.shape[:2], len(subject.columns)))
    by_cells[..., [cells is not None for cells in rows.cells]] = np.nan
    for number in subject.encoding.numbers:
        column, feature = subject.columns.index(number.name), subject.encoding.places[number.name][0]
        if (cells := rows.cells[column]) is not None and cells.dtype.kind == "f":
            (scaling,) = _slopes(lambda x, number=number: number.formula(x)[0], cells[:, None])  # type: ignore[misc]
            by_cells[..., column] = slopes[..., feature] * np.where(np.isnan(cells[:, None]), np.nan, scaling)
    return by_cells
