"""Find out whether a loaded model's fields agree, by having a copy of it predict a blank row.

Its networks are traced but never compiled or run, so the trial is quick whatever the file asks of them.
"""

import contextlib
import copy
import warnings
from typing import Any

import numpy as np

from nervo.backends.blank import rehearsal
from nervo.errors import DataError
from nervo.graph import Shape
from nervo.graph.limits import check_graph
from nervo.graph.shapes import row_size
from nervo.network import Signature, graphs

LONGEST_BLANK_ROW = 2**20
_TARGET_TYPES = ("classes", "multilabel", "sparse multilabel")
_METHODS = ("predict", "predict_proba", "decision_function", "transform", "novelty", "changes")


def try_out(model: Any) -> None:
    """Raise an error, of any kind, unless the model is whole."""
    if hasattr(type(model), "predict") or hasattr(type(model), "transform"):
        with rehearsal(), warnings.catch_warnings(action="ignore"):  # of a made-up row, they mean nothing
            _try(copy.deepcopy(model))


def _try(model: Any) -> Any:
    """The blank row that the model took, if there was one to try."""
    if hasattr(type(model), "build"):
        return None if model.input_shape is None else _try_network(model)[1]
    model.get_params()
    if not any(name.endswith("_") for name in vars(model)):  # it was saved before it was fitted
        return None
    if hasattr(type(model), "columns_"):
        row = _table_row(model)
    elif hasattr(type(model), "predict"):
        row = _array_row(model)
    else:  # `HiddenFeatures`
        _require(
            getattr(model.model_, "input_shape", None) or model.model_.n_features_in_, "it is not fitted"
        )
        row = _try(model.model_)
    for method in _METHODS:
        if row is not None and hasattr(model, method):
            getattr(model, method)(row)
    if hasattr(model, "predict_interval"):
        with contextlib.suppress(DataError):  # too few rows were held out for an interval
            model.predict_interval(row, 0.5)
    return row


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _try_network(network: Any) -> tuple[Shape, Any]:
    """The shape of a row of its predictions, and a blank row unless that would be very long."""
    _require(network.weights.dtype == network.runtime.dtype, "the weights are not of the network's dtype")
    graph = graphs.predict(network.blueprint, Signature(network.input_shape)).graph
    check_graph(graph)
    shape, row = graph.outputs[0][1].shape[1:], None
    if max(row_size(network.input_shape), row_size(shape)) <= LONGEST_BLANK_ROW:
        network.predict(row := np.zeros((1, *network.input_shape)))
    return shape, row


def _array_row(model: Any) -> Any:
    """For an MLP estimator or a perceptron. Weights that were set by hand may come with few other fields."""
    if hasattr(type(model), "network_"):
        (shape, row), (columns,) = _try_network(model.network_), model.network_.input_shape
        outputs = len(model.intercepts_[-1])
        _require(shape == (outputs,), "the last layer does not match the outputs")
        _require(0 < getattr(model, "n_outputs_", outputs) <= outputs, "the outputs do not match")
    else:
        outputs, columns = model.coef_.shape
        _require(model.intercept_.shape == (outputs,), "the weights do not match the intercepts")
        row = np.zeros((1, columns))
    names = getattr(model, "feature_names_in_", None)
    _require(
        getattr(model, "n_features_in_", columns) == columns and (names is None or len(names) == columns),
        "the weights do not match the columns",
    )
    if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
        (classes,) = np.shape(model.classes_)
        _require(getattr(model, "target_type_", "classes") in _TARGET_TYPES, "the kind of target is unknown")
        _require(classes == outputs or (classes, outputs) == (2, 1), "the classes do not match the outputs")
    return row


def _table_row(model: Any) -> Any:
    width = sum(head.width for head in model.heads_)
    _require(model.networks_ and width, "it has no networks, or no targets")
    for network in model.networks_:
        _require(_try_network(network)[0] == (width,), "a network does not match the targets")
    _require(model.scores_.keys() >= model.baseline_scores_.keys(), "the scores do not match the baseline's")
    _require(all(isinstance(note, str) for note in model.notes_), "the notes are not text")
    return np.full((1, len(model.columns_)), None)
