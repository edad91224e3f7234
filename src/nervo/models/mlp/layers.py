"""Go between a `Network` and scikit-learn's lists of coefficients and intercepts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import ShapeError
from nervo.graph import Tensor, stop_gradient
from nervo.models.network import Network
from nervo.network import Blueprint
from nervo.parts.formula import as_part
from nervo.parts.layers import Dense, Dropout
from nervo.parts.losses import SquaredError
from nervo.training.runtime import Runtime

HALF_SQUARED_ERROR = SquaredError(0.5)

LayerWeights = Mapping[str, Any]  # "weights", "bias", and whatever the activation learns


def stack(widths: Sequence[int], activation: Any, dropout: float, output: Any) -> list[Any]:
    layers: list[Any] = []
    for width in widths[:-1]:
        layers += [Dense(width, activation), Dropout(dropout)] if dropout else [Dense(width, activation)]
    return [*layers, Dense(widths[-1], output)]


def dense_numbers(layers: Sequence[Any]) -> list[int]:
    return [number for number, layer in enumerate(layers) if isinstance(layer, Dense)]


def weights_by_layer(network: Network) -> list[dict[str, Array]]:
    layers: dict[str, dict[str, Array]] = {str(number): {} for number in dense_numbers(network.layers)}
    for name, array in network.weights.items():
        number, _, own_name = name.partition(".")
        if number in layers:
            layers[number][own_name] = array
    return list(layers.values())


def draw(units: Sequence[int], logistic: bool, generator: np.random.RandomState) -> list[dict[str, Array]]:
    """Glorot's uniform range for weights and biases alike, in the order that scikit-learn draws them."""
    layers = []
    for shape in pairwise(units):
        bound = np.sqrt((2 if logistic else 6) / sum(shape))
        weights = generator.uniform(-bound, bound, shape)
        layers.append({"weights": weights, "bias": generator.uniform(-bound, bound, shape[1])})
    return layers


def paired(coefs: Sequence[Any], intercepts: Sequence[Any]) -> list[dict[str, Array]]:
    """Weights that a user has set, once they are known to form a chain of layers."""
    shapes, lengths = [np.shape(x) for x in coefs], [np.size(x) for x in intercepts]
    inputs = [shape[0] for shape in shapes[:1] if shape]
    if not shapes or shapes != list(pairwise([*inputs, *lengths])):
        raise ShapeError(
            f"coefs_ of shapes {shapes} and intercepts_ of lengths {lengths} do not fit together"
        )
    return [{"weights": x, "bias": np.ravel(y)} for x, y in zip(coefs, intercepts, strict=True)]


def assemble(blueprint: Blueprint, runtime: Runtime, inputs: int, given: Sequence[LayerWeights]) -> Network:
    """A network with copies of these weights."""
    network = Network(blueprint.layers, seed=0)
    network.blueprint, network.runtime = blueprint, runtime
    network.build(inputs)
    for number, layer in zip(dense_numbers(blueprint.layers), given, strict=True):
        for own_name, values in layer.items():
            name = f"{number}.{own_name}"
            if name in network.weights and network.weights[name].shape == np.shape(values):
                network.weights[name] = values
            elif own_name == "weights":
                raise ShapeError(f"coefs_ holds shape {np.shape(values)} for {network.weights[name].shape}")
    return network


def as_reported(blueprint: Blueprint) -> Blueprint:
    """scikit-learn reports the squared error's mean over the outputs, but descends the slope of its sum."""
    outputs = blueprint.layers[-1].units
    if outputs == 1 or blueprint.loss != HALF_SQUARED_ERROR:
        return blueprint
    return replace(blueprint, loss=_mean_with_slope_of_sum(outputs))


@cache
def _mean_with_slope_of_sum(outputs: int) -> Any:
    def squared_error(y_true: Tensor, y_pred: Tensor) -> Any:
        errors = HALF_SQUARED_ERROR(y_true, y_pred)
        value = stop_gradient(errors)
        return value / outputs + (errors - value)

    return as_part(squared_error, "losses")
