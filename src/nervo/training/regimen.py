"""How long and in what batches to train, who trains, and what came of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.network import Blueprint
from nervo.parts.checks import check_choice, check_count, check_range
from nervo.training.health import Health
from nervo.training.runtime import Runtime
from nervo.training.state import Weights

Data = Mapping[str, Any]  # "x", "y" and perhaps "weight", each with one entry per row
DEFAULT_EPOCHS = 100


@dataclass(frozen=True)
class History:
    """One fit. `loss` is each epoch's training loss with its penalty, as the steps met it."""

    loss: Array
    validation: Array  # each epoch's loss or metric on the held-out rows, if there were any
    steps: int
    best_epoch: int | None  # counted from 1: the one whose weights the validation rows chose
    reason: str  # "finished", "converged", "patience", "target_loss", "callback", "interrupted" or "diverged"
    health: Health | None = None
    input_means: Array | None = None
    has_metric: bool = False  # which `validation` then holds


@dataclass(frozen=True)
class Regimen:
    """The options of `Network.fit` that steer the loop; they are described there."""

    epochs: int | None = None
    steps: int | None = None
    batch_size: int | None = 32
    shuffle: bool | str = True
    patience: int | None = 10
    target_loss: float | None = None
    metric: Callable[[Array, Array], float] | None = None
    maximize: bool = False
    on_epoch: Callable[[int, float, float | None], bool | None] | None = None
    stop_after: int | None = None  # epochs; unlike `epochs`, this does not shorten the schedule
    judge_every: int = 1  # epochs between two looks at the held-out rows

    def __post_init__(self) -> None:
        for name in ("epochs", "steps", "batch_size", "patience"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        check_choice("shuffle", self.shuffle, (True, False, "replace"))
        if self.target_loss is not None:
            check_range("target_loss", self.target_loss, -np.inf, ends="()")
        for name in ("metric", "on_epoch"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise ValueError(f"{name} must be a function, not {getattr(self, name)!r}")
        if self.maximize and self.metric is None:
            raise ValueError("maximize=True needs a metric: the loss is always minimised")

    def planned_steps(self, per_epoch: int) -> int:
        epochs = self.epochs or (DEFAULT_EPOCHS if self.steps is None else self.steps)
        return min(epochs * per_epoch, self.steps or epochs * per_epoch)

    def allowed_steps(self, per_epoch: int) -> int:
        planned = self.planned_steps(per_epoch)
        return planned if self.stop_after is None else min(planned, self.stop_after * per_epoch)


@dataclass(frozen=True, eq=False)
class Member:
    """One network in training. Its weights, memory and generator change in place."""

    weights: Weights
    rng: np.random.Generator
    rows: Array  # of the data, to train on
    held_out: Array | None = None  # of the validation data, to choose the epoch by
    memory: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Task:
    """What the members of one fit have in common."""

    blueprint: Blueprint
    runtime: Runtime
    regimen: Regimen
    data: Data
    validation_data: Data
