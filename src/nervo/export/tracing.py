"""Trace any model's prediction into one graph that holds its own weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from nervo.backends import Array, Target
from nervo.backends.arrays import NUMPY
from nervo.errors import ExportError
from nervo.export.columns import Columns
from nervo.graph import ROWS, Graph, Node, Tensor, as_tensor, leaf
from nervo.graph.primitives import apply
from nervo.graph.shapes import row_size
from nervo.models.features import HiddenFeatures
from nervo.models.mlp import MLPClassifier, MLPRegressor
from nervo.models.network import Network
from nervo.models.perceptron import Perceptron
from nervo.models.table import TableClassifier, TableRegressor
from nervo.models.table.heads import each_head
from nervo.network import Signature, graphs
from nervo.training.predictor import inference_state


@dataclass(frozen=True, eq=False)
class Choice:
    """An output that is a place among these classes."""

    number: Tensor
    classes: Array


@dataclass(frozen=True, eq=False)
class Portable:
    """All that an exported file holds. The graph's one input is `x`, which `columns` makes for a table."""

    graph: Graph
    dtype: str
    classes: Mapping[str, Array]  # for each output that is a place among them
    columns: Columns | None


Outputs = dict[str, Tensor | Choice]


def trace(model: Any, dtype: Any = None) -> Portable:
    columns = None
    outputs: Outputs
    match model:
        case Network(input_shape=None):
            raise NotFittedError("This network has no weights yet: call fit(X, y), or build(input_shape).")
        case Network():
            own, outputs = model.runtime.dtype, {"prediction": _predicted(model)}
        case MLPClassifier() | MLPRegressor():
            own, outputs = model.network_.runtime.dtype, _mlp(model)
        case Perceptron():
            own, outputs = "float64", _perceptron(model)
        case TableClassifier() | TableRegressor():
            own, outputs, columns = "float32", _table(model), Columns.of(model.encoding_)
        case HiddenFeatures():
            raise ExportError("HiddenFeatures is not a predictor. Export its `model_` instead.")
        case _:
            raise ExportError(f"Only nervo's own models can be exported, not a {type(model).__name__}.")
    graph = Graph(
        tuple((name, (y.number if isinstance(y, Choice) else y).node) for name, y in outputs.items())
    )
    classes = {name: y.classes for name, y in outputs.items() if isinstance(y, Choice)}
    return Portable(graph, Target(dtype=np.dtype(dtype or own).name).dtype, classes, columns)


def _predicted(network: Network) -> Tensor:
    """A network's prediction from the input `x`, with its state as constants."""
    traced = graphs.predict(network.blueprint, Signature(network._built_shape()))
    state = inference_state(traced, network.weights, network.runtime.dtype)
    return Tensor(frozen(traced.graph, state, network.runtime.dtype).outputs[0][1])


def frozen(graph: Graph, state: Mapping[str, Array], dtype: str) -> Graph:
    """The graph with its state filled in. Work on constants is done now, unless the result is larger."""
    new: dict[Node, Node] = {}
    for old in graph.nodes:
        node = apply(old.op, [new[x] for x in old.inputs], *old.attributes)
        known = ROWS not in node.shape and all(x.op == "constant" for x in node.inputs)
        if node.op == "state":
            node = as_tensor(state[node.name], node.kind).node
        elif known and row_size(node.shape) <= sum(row_size(x.shape) for x in node.inputs):
            value = NUMPY.evaluate(Graph((("y", node),)), Target(dtype=dtype), {}, 0)[node]
            node = as_tensor(value, node.kind).node
        new[old] = node
    return Graph(tuple((name, new[node]) for name, node in graph.outputs))


def _likeliest(scores: Tensor, classes: Array) -> Choice:
    """The first class with the highest score, as `argmax` chooses."""
    is_highest, last = scores == scores.max(axis=1, keepdims=True), len(classes) - 1.0
    places: Any = np.where(is_highest, np.arange(last + 1), last)
    return Choice(places.min(axis=1).astype(int), classes)


def _mlp(model: MLPClassifier | MLPRegressor) -> Outputs:
    y: Any = _predicted(model.network_)
    if isinstance(model, MLPRegressor):
        targets = getattr(model, "n_outputs_", y.shape[1])
        return {"prediction": y[:, 0] if targets == 1 else y[:, :targets]}
    label: Tensor | Choice
    if model._is_exclusive():
        label = _likeliest(y, model.classes_)
    else:
        yes = model._choices(y).astype(int)
        label = yes if model._is_multilabel() else Choice(yes[:, 0], model.classes_)
    if hasattr(model, "decision_function"):
        return {"label": label, "scores": y[:, 0] if y.shape[1] == 1 else y}
    whole = y if y.shape[1] == len(model.classes_) else np.concatenate([1 - y, y], axis=1)
    return {"label": label, "probabilities": as_tensor(whole)}


def _perceptron(model: Perceptron) -> Outputs:
    check_is_fitted(model)
    scores = leaf("input", "x", (ROWS, model.coef_.shape[1])) @ model.coef_.T + model.intercept_
    if len(model.classes_) > 2:
        return {"label": _likeliest(scores, model.classes_), "scores": scores}
    return {"label": Choice((scores[:, 0] > 0).astype(int), model.classes_), "scores": scores[:, 0]}


def _table(model: Any) -> Outputs:
    check_is_fitted(model)
    first, *others = map(_predicted, model.networks_)
    mean = sum(others, first) / len(model.networks_)
    each = [head.predict(own) for head, own in each_head(model.heads_, mean)]
    if not is_classifier(model):
        values = each[0][:, 0] if model._flat_target else np.concatenate(each, axis=1)
        return {"prediction": as_tensor(values)}
    outputs: Outputs = {}
    for number, (head, probabilities) in enumerate(zip(model.heads_, each, strict=True)):
        suffix = f"_{number}" if len(each) > 1 else ""
        outputs[f"label{suffix}"] = _likeliest(probabilities, head.labels)
        outputs[f"probabilities{suffix}"] = probabilities
    return outputs
