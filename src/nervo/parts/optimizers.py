"""Optimizers. Any function of `(weight, gradient)` that returns the change to the weight is one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.graph import Tensor
from nervo.parts.checks import check_count, check_range
from nervo.parts.scope import Scope


@dataclass(frozen=True)
class _Descent:
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        check_range("learning_rate", self.learning_rate, ends="()")
        for name in ("momentum", "decay", "beta1", "beta2"):
            check_range(name, getattr(self, name, 0), 0, 1, "[]" if name == "momentum" else "[)")
        check_range("epsilon", getattr(self, "epsilon", 1), ends="()")
        check_range("weight_decay", getattr(self, "weight_decay", 0))

    def _rate(self, scope: Scope) -> Tensor:
        return scope.setting("learning_rate", self.learning_rate)


def _moving_average(name: str, value: Tensor, decay: float, scope: Scope) -> Tensor:
    average = scope.state(name)
    return scope.update(average, average + scope.setting(f"{name}_share", 1 - decay) * (value - average))


@dataclass(frozen=True)
class SGD(_Descent):
    """v ← momentum·v − rate·g, and the step is v. Nesterov's variant steps by momentum·v − rate·g instead."""

    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    def __call__(self, weight: Tensor, gradient: Tensor, scope: Scope) -> Any:
        step = -self._rate(scope) * gradient
        if not self.momentum:
            return step
        momentum, velocity = scope.setting("momentum", self.momentum), scope.state("velocity")
        velocity = scope.update(velocity, momentum * velocity + step)
        return momentum * velocity + step if self.nesterov else velocity


@dataclass(frozen=True)
class Nesterov(SGD):
    """SGD with Nesterov's momentum, which looks one step ahead."""

    momentum: float = 0.9
    nesterov: bool = True


@dataclass(frozen=True)
class AdaGrad(_Descent):
    """Steps by −rate·g / (√Σg² + epsilon), summed over all steps so far (Duchi et al., 2011)."""

    learning_rate: float = 0.01
    epsilon: float = 1e-10

    def __call__(self, weight: Tensor, gradient: Tensor, scope: Scope) -> Any:
        squares = scope.state("squares")
        squares = scope.update(squares, squares + gradient**2)
        return -self._rate(scope) * gradient / (np.sqrt(squares) + scope.setting("epsilon", self.epsilon))


@dataclass(frozen=True)
class RMSprop(_Descent):
    """Steps by −rate·g / (√v + epsilon), where v is a moving average of g²."""

    decay: float = 0.99
    epsilon: float = 1e-8

    def __call__(self, weight: Tensor, gradient: Tensor, scope: Scope) -> Any:
        square = _moving_average("square", gradient**2, self.decay, scope)
        return -self._rate(scope) * gradient / (np.sqrt(square) + scope.setting("epsilon", self.epsilon))


@dataclass(frozen=True)
class Adam(_Descent):
    """Steps by −rate·√(1 − β₂ᵗ) / (1 − β₁ᵗ)·m / (√v + epsilon), for moving averages m of g and v of g².

    This is the form at the end of section 2 of Kingma and Ba (2015). Decay adds −rate·weight_decay·w.
    """

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0

    def __call__(self, weight: Tensor, gradient: Tensor, scope: Scope) -> Any:
        def warmth(name: str, beta: float) -> Any:  # 1 − βᵗ, exact even when β is close to 1
            return -np.expm1(scope.step * np.log1p(-scope.setting(f"{name}_share", 1 - beta)))

        mean = _moving_average("mean", gradient, self.beta1, scope)
        square = _moving_average("square", gradient**2, self.beta2, scope)
        rate = self._rate(scope) * np.sqrt(warmth("square", self.beta2)) / warmth("mean", self.beta1)
        step = -rate * mean / (np.sqrt(square) + scope.setting("epsilon", self.epsilon))
        if self.weight_decay and scope.penalized:
            return step - self._rate(scope) * scope.setting("weight_decay", self.weight_decay) * weight
        return step


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

    weight_decay: float = 0.01


@dataclass(frozen=True)
class LBFGS:
    """SciPy's limited-memory BFGS on all rows at once; an epoch is one of its iterations.

    It stops when no gradient is larger than `tolerance`, or when the loss falls by less than `loss_tolerance`
    of itself.
    """

    memory: int = 10
    tolerance: float = 1e-8
    loss_tolerance: float = 1e-12

    def __post_init__(self) -> None:
        check_count("memory", self.memory)
        check_range("tolerance", self.tolerance)
        check_range("loss_tolerance", self.loss_tolerance)
