"""Find out whether a loaded model's fields agree, by having a copy of it predict a blank row.

Its networks are traced but never compiled or run, so the trial is quick whatever the file asks of them.
"""

import copy
import math
from typing import Any

import numpy as np
import scipy.sparse

from nervo.backends.blank import rehearsal
from nervo.graph.limits import check_graph
from nervo.graph.shapes import row_size
from nervo.network import Signature, graphs

LONGEST_BLANK_ROW = 2**20
_METHODS = ("predict", "predict_proba", "decision_function")


def try_out(model: Any) -> None:
    """Raise an error, of any kind, unless the model is whole."""
    # NumPy's warnings about made-up values mean nothing here.
    with rehearsal(), np.errstate(all="ignore"):
        if hasattr(type(model), "predict") or hasattr(type(model), "transform"):
            _try(copy.deepcopy(model))


def _try(model: Any) -> None:
    if hasattr(type(model), "build"):
        _try_network(model)
    else:
        model.get_params()
        if not any(name.endswith("_") for name in vars(model)):  # it was saved before it was fitted
            return
        if hasattr(type(model), "columns_"):
            _try_table_model(model)
        elif hasattr(model, "transform"):
            _try(model.model_)
            _require(model.layer is None or isinstance(model.layer, int), "the layer is not a number")
        else:
            _try_array_model(model)


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _try_network(network: Any) -> tuple[Any, ...] | None:
    """The shape of a row of its predictions, if it has weights."""
    if network.input_shape is None:
        return None
    _require(network.weights.dtype == network.runtime.dtype, "the weights are not of the network's dtype")
    graph = graphs.predict(network.blueprint, Signature(network.input_shape)).graph
    check_graph(graph)
    shape = graph.outputs[0][1].shape[1:]
    if max(math.prod(network.input_shape), row_size(shape)) <= LONGEST_BLANK_ROW:
        network.predict(np.zeros((1, *network.input_shape)))
    return shape


def _try_array_model(model: Any) -> None:
    """An MLP estimator or a perceptron."""
    columns = model.n_features_in_
    names = vars(model).pop("feature_names_in_", None)  # a blank row has none, which would be warned of
    _require(
        type(columns) is int and (names is None or names.shape == (columns,)), "the columns do not match"
    )
    if hasattr(type(model), "network_"):
        (outputs,) = _try_network(model.network_) or ()
        _require(outputs <= len(model.intercepts_[-1]), "the last layer is not a dense one")
        _require(0 < getattr(model, "n_outputs_", outputs) <= outputs, "the outputs do not match")
        row = np.zeros((1, columns)) if columns <= LONGEST_BLANK_ROW else scipy.sparse.csr_array((1, columns))
    else:
        (outputs,) = model.intercept_.shape
        _require(model.coef_.shape == (outputs, columns), "the weights do not match the columns")
        row = np.zeros((1, columns))
    if hasattr(model, "decision_function") or hasattr(model, "predict_proba"):
        (classes,) = model.classes_.shape
        _require(classes == outputs or (classes, outputs) == (2, 1), "the classes do not match the outputs")
    _predict(model, row)


def _try_table_model(model: Any) -> None:
    width = sum(head.width for head in model.heads_)
    _require(model.networks_ and width, "it has no networks, or no targets")
    for network in model.networks_:
        _require(_try_network(network) == (width,), "a network does not match the targets")
    row = np.full((1, len(model.columns_)), None)
    _predict(model, row)
    _require(model.scores_.keys() >= model.baseline_scores_.keys(), "the scores do not match the baseline's")
    _require(all(isinstance(note, str) for note in model.notes_), "the notes are not text")


def _predict(model: Any, row: Any) -> None:
    for method in _METHODS:
        if hasattr(model, method):
            getattr(model, method)(row)
