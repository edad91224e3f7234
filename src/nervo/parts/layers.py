"""Layers. Any function of one tensor is one, and with a `scope` parameter it can have weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.errors import ShapeError
from nervo.graph import Tensor
from nervo.parts.checks import check_count, check_range
from nervo.parts.formula import as_part
from nervo.parts.initializers import Normal, as_initializer
from nervo.parts.scope import Scope
from nervo.parts.weighted import Weighted


@dataclass(frozen=True)
class Dense(Weighted):
    """activation(x @ weights + bias), over the last axis."""

    units: int
    activation: Any = None

    def __post_init__(self) -> None:
        check_count("units", self.units)
        super().__post_init__()

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        return self._layer(lambda weights: x @ weights, (x.shape[-1], self.units), scope)


@dataclass(frozen=True)
class Dropout:
    """In training, zeroes the share `rate` of its inputs and scales up the rest (Srivastava et al., 2014)."""

    rate: float = 0.5

    def __post_init__(self) -> None:
        check_range("rate", self.rate, 0, 1)

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        if not scope.training or not self.rate:
            return x
        rate = scope.setting("rate", self.rate)
        return np.where(scope.random() < rate, 0.0, x * (1 / (1 - rate)))


def _standardized(x: Tensor, mean: Tensor, variance: Tensor, epsilon: float, scope: Scope) -> Any:
    scale = scope.weight("scale", x.shape[-1:], 1.0, penalized=False)
    shift = scope.weight("shift", x.shape[-1:], 0.0, penalized=False)
    return (x - mean) * (1 / np.sqrt(variance + epsilon)) * scale + shift


@dataclass(frozen=True)
class BatchNorm:
    """Standardises each unit or channel over the batch; in prediction, by moving averages of what it saw.

    `momentum` is the newest batch's share in them (Ioffe and Szegedy, 2015).
    """

    momentum: float = 0.1
    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        check_range("momentum", self.momentum, 0, 1, "(]")
        check_range("epsilon", self.epsilon, ends="()")

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        mean, variance = scope.state("mean", x.shape[-1:]), scope.state("variance", x.shape[-1:], 1.0)
        if scope.training:
            others = tuple(range(x.ndim - 1))
            share = np.maximum(self.momentum, 1 / scope.step)  # forgets the arbitrary start at once
            for average, latest in ((mean, x.mean(others)), (variance, x.var(others))):
                scope.update(average, average + share * (latest - average))
            mean, variance = x.mean(others), x.var(others)
        return _standardized(x, mean, variance, self.epsilon, scope)


@dataclass(frozen=True)
class LayerNorm:
    """Standardises each row over its last axis (Ba et al., 2016)."""

    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        check_range("epsilon", self.epsilon, ends="()")

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        return _standardized(x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True), self.epsilon, scope)


@dataclass(frozen=True)
class Residual:
    """x + layers(x). If the layers change the width, x is projected to it (He et al., 2016)."""

    layers: Sequence[Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(as_part(layer, "activations") for layer in self.layers))

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        change = x
        for number, layer in enumerate(self.layers):
            change = scope.within(number).apply(layer, change)
        if change.shape[-1] != x.shape[-1]:
            x = x @ scope.weight("projection", (x.shape[-1], change.shape[-1]))
        return x + change


@dataclass(frozen=True)
class Embedding:
    """Replaces each whole number from 0 to `count` − 1 by a learned vector, along a new last axis."""

    count: int
    width: int
    init: Any = Normal(0.1)  # noqa: RUF009 (it is immutable)

    def __post_init__(self) -> None:
        check_count("count", self.count)
        check_count("width", self.width)
        object.__setattr__(self, "init", as_initializer(self.init))

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        return scope.weight("table", (self.count, self.width), self.init)[x.astype(int)]


@dataclass(frozen=True)
class Flatten:
    """Lays each row's values out along one axis."""

    def __call__(self, x: Tensor) -> Any:
        return x.reshape(x.shape[0], -1)


@dataclass(frozen=True)
class Select:
    """Keeps these columns of its input."""

    columns: Sequence[int]

    def __post_init__(self) -> None:
        if not len(self.columns):
            raise ValueError("Select needs at least one column")
        for column in self.columns:
            check_count("a column", column, 0)
        object.__setattr__(self, "columns", tuple(map(int, self.columns)))

    def __call__(self, x: Tensor) -> Any:
        if max(self.columns) >= x.shape[-1]:
            raise ShapeError(f"there is no column {max(self.columns)}, counting from 0")
        return x.T[list(self.columns)].T
