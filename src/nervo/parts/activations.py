"""Activations. Any function of one tensor is one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erf, expit

from nervo.graph import Tensor, stop_gradient
from nervo.parts.checks import check_finite
from nervo.parts.scope import Scope


def identity(x: Tensor) -> Any:
    """x. A network of these is a linear model."""
    return x


def sign(x: Tensor) -> Any:
    """+1 above zero and −1 otherwise. It has no useful gradient, so nothing can be trained through it."""
    return np.where(x > 0, 1.0, -1.0)


def sigmoid(x: Tensor) -> Any:
    """1 / (1 + e⁻ˣ)."""
    return expit(x)


def tanh(x: Tensor) -> Any:
    """2·sigmoid(2x) − 1."""
    return np.tanh(x)


def relu(x: Tensor) -> Any:
    """max(x, 0), with slope 0 at 0."""
    return np.where(x <= 0, 0.0, x)


@dataclass(frozen=True)
class LeakyReLU:
    """x above zero, and slope·x below."""

    slope: float = 0.01

    def __post_init__(self) -> None:
        check_finite("slope", self.slope)

    def __call__(self, x: Tensor) -> Any:
        return np.where(x > 0, x, self.slope * x)


@dataclass(frozen=True)
class PReLU:
    """A leaky ReLU that learns a slope for each unit (He et al., 2015)."""

    initial_slope: float = 0.25

    def __post_init__(self) -> None:
        check_finite("initial_slope", self.initial_slope)

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        return np.where(
            x > 0, x, scope.weight("slope", x.shape[-1:], self.initial_slope, penalized=False) * x
        )


@dataclass(frozen=True)
class ELU:
    """x above zero, and alpha·(eˣ − 1) below (Clevert et al., 2016)."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        check_finite("alpha", self.alpha)

    def __call__(self, x: Tensor) -> Any:
        return np.where(x > 0, x, self.alpha * np.expm1(x))


def selu(x: Tensor) -> Any:
    """An ELU scaled to keep mean 0 and variance 1 from layer to layer (Klambauer et al., 2017)."""
    return 1.0507009873554805 * ELU(1.6732632423543772)(x)


def gelu(x: Tensor) -> Any:
    """x·Φ(x), with the exact normal distribution function (Hendrycks and Gimpel, 2016)."""
    return x * (0.5 + 0.5 * erf(x * math.sqrt(0.5)))


def silu(x: Tensor) -> Any:
    """x·sigmoid(x), also called swish."""
    return x * expit(x)


def softplus(x: Tensor) -> Any:
    """log(1 + eˣ)."""
    return np.logaddexp(x, 0.0)


def mish(x: Tensor) -> Any:
    """x·tanh(softplus(x)) (Misra, 2019), rearranged to need one exponential."""
    grown = np.exp(np.where(x > 20, 20.0, x))
    square_less_one = grown * (grown + 2)
    return x * square_less_one * (1 / (square_less_one + 2))


def sine(x: Tensor) -> Any:
    """sin x."""
    return np.sin(x)


def exp(x: Tensor) -> Any:
    """eˣ, for outputs that must be positive."""
    return np.exp(x)


def log_softmax(x: Tensor) -> Any:
    """The logarithm of `softmax`, without overflow."""
    shifted = x - stop_gradient(x.max(axis=-1, keepdims=True))
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def softmax(x: Tensor) -> Any:
    """eˣ / Σ eˣ over the last axis."""
    grown = np.exp(x - stop_gradient(x.max(axis=-1, keepdims=True)))
    return grown / grown.sum(axis=-1, keepdims=True)
