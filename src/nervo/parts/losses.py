"""Losses. Any function of `(y_true, y_pred)` is one.

A loss gives a value for each output, or for each row. The network adds up a row's values, and then averages
the rows unless its `reduction` says otherwise. No loss has a factor that its formula does not show.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import xlogy

from nervo.errors import ShapeError
from nervo.graph import Tensor
from nervo.parts.activations import exp, log_softmax, sigmoid, softmax, softplus
from nervo.parts.checks import check_range
from nervo.parts.scope import Scope


class Loss:
    """What a network needs to know about a built-in loss, besides its formula."""

    link: ClassVar[Any] = None  # the loss takes raw scores s, and `predict` returns link(s)
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)  # of a valid target
    takes_classes: ClassVar[bool] = False  # whether a column of class numbers stands for one-hot rows

    def outputs_for(self, targets: int) -> int:
        return targets


@dataclass(frozen=True)
class SquaredError(Loss):
    """factor·(y − s)². With `factor=0.5`, the gradient is s − y."""

    factor: float = 1.0

    def __post_init__(self) -> None:
        check_range("factor", self.factor, ends="()")

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return self.factor * (y_true - y_pred) ** 2


@dataclass(frozen=True)
class AbsoluteError(Loss):
    """|y − s|, which fits the median."""

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return abs(y_true - y_pred)


@dataclass(frozen=True)
class Huber(Loss):
    """½r² while the residual r is within delta, and delta·(|r| − ½delta) beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        check_range("delta", self.delta, ends="()")

    def __call__(self, y_true: Tensor, y_pred: Tensor, scope: Scope) -> Any:
        size, delta = abs(y_true - y_pred), scope.setting("delta", self.delta)
        return np.where(size < delta, 0.5 * size**2, delta * (size - 0.5 * delta))


@dataclass(frozen=True)
class Quantile(Loss):
    """max(q·r, (q − 1)·r) for r = y − s, which fits the quantile q."""

    q: float = 0.5

    def __post_init__(self) -> None:
        check_range("q", self.q, 0, 1, "()")

    def __call__(self, y_true: Tensor, y_pred: Tensor, scope: Scope) -> Any:
        residual, q = y_true - y_pred, scope.setting("q", self.q)
        return np.maximum(q * residual, (q - 1) * residual)


@dataclass(frozen=True)
class Poisson(Loss):
    """Half the Poisson deviance, y·log(y / μ) − y + μ, for the mean μ = eˢ."""

    link = staticmethod(exp)
    bounds = (0, math.inf)

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return xlogy(y_true, y_true) - y_true * (y_pred + 1) + np.exp(y_pred)


def _mean_and_spread(scores: Any) -> Any:
    if scores.shape[-1] % 2:
        raise ShapeError(
            "the Gaussian loss needs two outputs for each target. Change the last layer's width."
        )
    mean, log_spread = np.split(scores, 2, axis=-1)
    return np.concatenate([mean, np.exp(log_spread)], axis=-1)


@dataclass(frozen=True)
class Gaussian(Loss):
    """½((y − μ) / σ)² + log σ + ½ log 2π. The outputs are every μ and then every log σ; `predict` gives σ."""

    link = staticmethod(_mean_and_spread)

    def outputs_for(self, targets: int) -> int:
        return 2 * targets

    def __call__(self, y_true: Tensor, y_pred: Any) -> Any:
        mean, log_spread = np.split(y_pred, 2, axis=-1)
        return 0.5 * ((y_true - mean) * np.exp(-log_spread)) ** 2 + log_spread + 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """−Σ y·log softmax(s), for one class of several. Smoothing spreads that share of y over them all."""

    label_smoothing: float = 0.0
    link = staticmethod(softmax)
    bounds = (0, 1)
    takes_classes = True

    def __post_init__(self) -> None:
        check_range("label_smoothing", self.label_smoothing, 0, 1)

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return -_smoothed(y_true, self.label_smoothing, y_pred.shape[-1]) * log_softmax(y_pred)


@dataclass(frozen=True)
class BinaryCrossEntropy(Loss):
    """−y·log p − (1 − y)·log(1 − p) for p = sigmoid(s), for two classes or for each of several labels."""

    label_smoothing: float = 0.0
    link = staticmethod(sigmoid)
    bounds = (0, 1)

    def __post_init__(self) -> None:
        check_range("label_smoothing", self.label_smoothing, 0, 1)

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return softplus(y_pred) - _smoothed(y_true, self.label_smoothing, 2) * y_pred


def _smoothed(y_true: Tensor, share: float, classes: int) -> Tensor:
    return y_true * (1 - share) + share / classes if share else y_true


@dataclass(frozen=True)
class Focal(Loss):
    """−Σ y·(1 − p)ᵞ·log p for p = softmax(s), which attends to the hard rows (Lin et al., 2017)."""

    gamma: float = 2.0
    link = staticmethod(softmax)
    bounds = (0, 1)
    takes_classes = True

    def __post_init__(self) -> None:
        check_range("gamma", self.gamma)

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return _focused(y_true, log_softmax(y_pred), self.gamma)


@dataclass(frozen=True)
class BinaryFocal(Focal):
    """The focal loss for p = sigmoid(s), for two classes or for each of several labels."""

    link = staticmethod(sigmoid)
    takes_classes = False

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return _focused(y_true, -softplus(-y_pred), self.gamma) + _focused(
            1 - y_true, -softplus(y_pred), self.gamma
        )


def _focused(y_true: Tensor, log_p: Any, gamma: float) -> Any:
    doubt = -np.expm1(log_p)
    return np.where(doubt > 0, -y_true * doubt**gamma * log_p, 0.0)


@dataclass(frozen=True)
class Hinge(Loss):
    """max(0, 1 − t·s), with t = +1 for a positive label and −1 otherwise. Classes go one against the rest."""

    bounds = (-1, 1)
    takes_classes = True

    def __call__(self, y_true: Tensor, y_pred: Tensor) -> Any:
        return np.maximum(0.0, 1 - np.where(y_true > 0, y_pred, -y_pred))
