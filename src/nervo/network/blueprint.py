"""A network's parts, and the form of the data that they meet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.parts.checks import check_choice, check_range
from nervo.parts.formula import as_part

REDUCTIONS = ("mean", "sum", "mean_per_output")


@dataclass(frozen=True)
class Blueprint:
    """Equal blueprints trace to the same graphs, so they are traced once."""

    layers: tuple[Any, ...]
    loss: Any = "squared_error"
    optimizer: Any = "adam"
    penalty: Any = None
    schedule: Any = None
    reduction: str = "mean"
    clip_norm: float | None = None
    average: float | None = None
    penalty_in_mean: bool = False  # divide the penalty, like the loss, by the batch's rows or their weights

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(as_part(layer, "activations") for layer in self.layers))
        families = {
            "loss": "losses",
            "optimizer": "optimizers",
            "penalty": "penalties",
            "schedule": "schedules",
        }
        for name, family in families.items():
            object.__setattr__(self, name, as_part(getattr(self, name), family))
        if not self.layers or any(part is None for part in (*self.layers, self.loss, self.optimizer)):
            raise ValueError(
                "a network needs at least one layer, a loss and an optimizer, and none may be None"
            )
        check_choice("reduction", self.reduction, REDUCTIONS)
        if self.clip_norm is not None:
            check_range("clip_norm", self.clip_norm, ends="()")
        if self.average is not None:
            check_range("average", self.average, 0, 1, "(]")


@dataclass(frozen=True)
class Signature:
    """The shape of one row of `x` and of `y`. A row of `y` with no axes is a class number."""

    x: tuple[int, ...]
    sparse: bool = False
    y: tuple[int, ...] = ()
    weighted: bool = False

    @staticmethod
    def of(data: Mapping[str, Any]) -> "Signature":
        y_shape = data["y"].shape[1:] if "y" in data else ()
        return Signature(
            data["x"].shape[1:], not isinstance(data["x"], np.ndarray), y_shape, "weight" in data
        )
