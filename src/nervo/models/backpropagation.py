"""One batch's forward and backward pass, laid open."""

from dataclasses import dataclass

import numpy as np

from nervo.backends import Array, Batches
from nervo.network import Blueprint, Signature, graphs
from nervo.training.predictor import inference_state
from nervo.training.regimen import Data
from nervo.training.runtime import Runtime
from nervo.training.state import Weights


@dataclass(frozen=True)
class Backpropagation:
    """Each list has an array for each layer, with a row for each example."""

    loss: float  # e: the batch's loss after the network's `reduction`, plus the penalty
    scores: list[Array]  # s: before the activation
    outputs: list[Array]  # h: after it
    deltas: list[Array]  # ∂e/∂s
    gradients: dict[str, Array]  # ∂e/∂w, under the names of `Network.weights`


def lay_open(blueprint: Blueprint, weights: Weights, data: Data) -> Backpropagation:
    traced, rows = graphs.backpropagation(blueprint, Signature.of(data)), len(data["y"])
    # Interpreted, since a single pass is over sooner than it could be compiled.
    runtime = Runtime(weights.dtype, "numpy")
    machine = runtime.machine(traced, inference_state(traced, weights, weights.dtype), rows)
    values = machine.run(data, Batches(np.arange(rows, dtype=np.int32), rows, rows))
    scores, outputs, deltas = (
        [values[f"{kind}.{number}"] for number in range(len(blueprint.layers))]
        for kind in ("scores", "outputs", "deltas")
    )
    gradients = {name: values[f"gradient.{name}"][0] for name in weights if f"gradient.{name}" in values}
    return Backpropagation(float(values["loss"][0]), scores, outputs, deltas, gradients)
