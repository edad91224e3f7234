"""Initial weights. An initializer is a function of a NumPy `Generator` and a shape."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.errors import ModelFileError, ShapeError
from nervo.parts.checks import check_finite, check_range
from nervo.parts.names import is_built_in, named

Initializer = Callable[[np.random.Generator, tuple[int, ...]], Any]


def glorot(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """Uniform with variance 2 / (fan-in + fan-out), for tanh and sigmoid (Glorot and Bengio, 2010)."""
    fan_in, fan_out = math.prod(shape[:-1]), math.prod(shape[:-2] + shape[-1:])
    return Uniform(math.sqrt(6 / (fan_in + fan_out)))(rng, shape)


def he(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """Normal with variance 2 / fan-in, for ReLU and its kin (He et al., 2015)."""
    return lecun(rng, shape) * math.sqrt(2)


def lecun(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """Normal with variance 1 / fan-in, for SELU (LeCun et al., 1998)."""
    return rng.normal(0, math.prod(shape[:-1]) ** -0.5, shape)


@dataclass(frozen=True)
class Uniform:
    """Uniform in (−r, r)."""

    r: float = 0.1

    def __post_init__(self) -> None:
        check_range("r", self.r)

    def __call__(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        return rng.uniform(-self.r, self.r, shape)


@dataclass(frozen=True)
class Normal:
    """Normal about zero."""

    std: float = 1.0

    def __post_init__(self) -> None:
        check_range("std", self.std)

    def __call__(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        return rng.normal(0, self.std, shape)


@dataclass(frozen=True)
class Constant:
    """One value throughout. A number given as an initializer means this."""

    value: float

    def __post_init__(self) -> None:
        check_finite("an initial value", self.value)

    def __call__(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        return np.full(shape, self.value)


@dataclass(frozen=True, eq=False)
class Given:
    """These very weights. A list or an array given as an initializer means this."""

    values: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.array(self.values, float))
        if not np.isfinite(self.values).all():
            raise ValueError("initial weights must be finite")

    def __call__(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        fits = self.values.shape == shape or (*self.values.shape, 1) == shape
        if not fits:
            raise ShapeError(f"the given weights have shape {self.values.shape}, but the layer needs {shape}")
        return self.values.reshape(shape)


@dataclass(frozen=True, eq=False)
class Custom:
    """A user's function. It is no formula, so a saved model keeps only the weights that it drew."""

    function: Initializer | None

    def __call__(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        if self.function is None:
            raise ModelFileError(
                "this model was saved without its custom initializer, so it cannot start anew"
            )
        return Given(self.function(rng, shape))(rng, shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Custom, (None,)

    def __deepcopy__(self, memo: Any) -> "Custom":
        return self


def as_initializer(given: Any) -> Any:
    if isinstance(given, str):
        return named("initializers", given)
    if callable(given):
        return given if is_built_in(given) else Custom(given)
    return Given(given) if np.ndim(given) else Constant(float(given))
