"""Tell a fit that blew up from one that is merely poor."""

import numpy as np

from nervo.backends import Batches, place
from nervo.errors import DivergenceError
from nervo.network import Blueprint, Signature, graphs
from nervo.training.predictor import inference_state
from nervo.training.regimen import Data
from nervo.training.runtime import Runtime

GROWTH = 100
SAMPLE_ROWS = 1000


def has_blown_up(blueprint: Blueprint, data: Data, first: float, last: float, batch_size: int) -> bool:
    """Whether the loss ended far above both its first value and that of a network of zeros.

    The first alone will not do: it is one batch's, and may be tiny by luck or because the fit was resumed.
    """
    if not np.isfinite(last):
        return True
    if last <= GROWTH * abs(first):
        return False
    traced, rows = graphs.evaluate(blueprint, Signature.of(data)), data["y"].shape[0]
    order = np.linspace(0, rows - 1, min(rows, SAMPLE_ROWS)).astype(np.int32)
    zeros = {
        name: np.zeros(x.shape or ()) for name, x in traced.variables.items() if x.role in ("weight", "state")
    }
    weight = data["weight"][order].sum() if "weight" in data else len(order)
    state = inference_state(traced, zeros, "float64") | {
        graphs.WHOLE_WEIGHT.node.name: place(weight, "float64")
    }
    machine = Runtime("float64", "numpy").machine(traced, state, 100)
    blank = machine.run(data, Batches(order, 100, len(order)))["loss"].sum()
    return bool(
        last > GROWTH * abs(blank) * (batch_size / len(order) if blueprint.reduction == "sum" else 1) > 0
    )


def divergence_error(data: Data, epoch: int) -> DivergenceError:
    remedies = ["lower the learning rate"]
    for name, label in (("x", "inputs"), ("y", "targets")):
        if data[name].dtype.kind == "f" and (size := max(data[name].max(), -data[name].min())) > 50:
            remedies.append(
                f"scale the {label}, which reach {size:.3g}, to about ±1 (as StandardScaler does)"
            )
    return DivergenceError(
        f"training diverged: the loss had blown up by epoch {max(epoch, 1)}. "
        f"To cure it, {', and '.join(remedies)}."
    )
