"""Recognise a fit that learned nothing or blew up, and say what to change."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import logit

from nervo.backends import Array, Batches, place
from nervo.errors import DivergenceError
from nervo.models.inputs import is_finite
from nervo.models.mlp.layers import as_reported
from nervo.models.network import Network
from nervo.network import Blueprint, Signature, graphs
from nervo.parts.activations import exp, sigmoid, softmax
from nervo.parts.layers import Dense
from nervo.training.divergence import divergence_error
from nervo.training.predictor import inference_state
from nervo.training.regimen import Data
from nervo.training.runtime import Runtime

LEAST_GAIN = 0.01  # the share of a constant's loss that a network must remove to count as better
CHUNK_ROWS = 2**14
_INVERSES: dict[Any, Any] = {exp: np.log, softmax: np.log, sigmoid: logit}


def loss_to_beat(network: Network, data: Data, rows: Array) -> float:
    """A little under the loss of predicting the mean target on `rows`; infinite if the targets never vary."""
    y, last = data["y"][rows], network.layers[-1]
    weight = data["weight"][rows] if "weight" in data else np.ones(len(y))
    counted = y[weight > 0]
    if (counted == counted[:1]).all():
        return math.inf
    totals = np.bincount(y, weight, last.units) if y.ndim == 1 else weight.astype(float) @ y
    mean = totals / weight.sum(dtype=float)
    if inverse := _INVERSES.get(getattr(network.blueprint.loss, "link", last.activation)):
        mean = inverse(np.clip(mean, 1e-12, 1 - 1e-12 if inverse is logit else None))

    constant = {"x": np.zeros((len(y), 1)), "y": y, "weight": weight}
    blueprint = Blueprint((Dense(last.units, last.activation),), as_reported(network.blueprint).loss)
    traced = graphs.evaluate(blueprint, Signature.of(constant))
    weights = {name: np.zeros(x.shape or ()) for name, x in traced.variables.items() if x.role == "weight"}
    weights["0.bias"][: len(mean)] = mean
    state = inference_state(traced, weights, "float64")
    state[graphs.WHOLE_WEIGHT.node.name] = place(weight.sum(dtype=float), "float64")
    machine = Runtime("float64", "numpy").machine(traced, state, CHUNK_ROWS)
    loss = machine.run(constant, Batches(np.arange(len(y), dtype=np.int32), CHUNK_ROWS, len(y)))["loss"].sum()
    return float(loss - LEAST_GAIN * abs(loss))


def constant_advice(network: Network, when: str) -> str:
    remedies = ["standardise the inputs and any numeric targets", "change learning_rate_init", "lower alpha"]
    cause = "The loss has not left its first plateau"
    if any(getattr(layer, "activation", None) is sigmoid for layer in network.layers[:-1]):
        cause += ", which is long with logistic layers because they shrink the gradient"
        remedies = ["use activation='relu' or 'tanh'", "raise learning_rate_init", remedies[0]]
    return (
        f"{when}, the network is no better than a constant prediction. {cause}; or else the inputs say "
        f"nothing about the target. To get past it, {', '.join(remedies)}, or raise max_iter."
    )


def diverged(data: Data, epoch: int, weights: Iterable[Array]) -> DivergenceError:
    message = f"{divergence_error(data, epoch)} The rate is set by learning_rate_init."
    if not all(map(is_finite, weights)):
        # In scikit-learn's words, since programs match on them.
        message += (
            " Solver produced non-finite parameter weights. The input data may contain large values and need "
            "to be preprocessed."
        )
    return DivergenceError(message)
