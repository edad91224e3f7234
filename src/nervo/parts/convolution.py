"""Convolution and pooling, as products and reductions over sliding windows. Channels come last."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nervo.errors import ShapeError
from nervo.graph import Tensor, windows
from nervo.parts.checks import check_choice, check_count
from nervo.parts.scope import Scope
from nervo.parts.weighted import Weighted


def _per_axis(name: str, value: Any, axes: int) -> tuple[int, ...]:
    values = tuple(value) if np.ndim(value) else (value,) * axes
    if len(values) != axes:
        raise ValueError(f"{name} must be one number or {axes} of them, not {value!r}")
    for each in values:
        check_count(name, each)
    return values


def _with_channels(x: Tensor, axes: int, layer: object) -> Tensor:
    if x.ndim not in (axes + 1, axes + 2):
        raise ShapeError(
            f"{type(layer).__name__} takes rows of {axes} axes and optional channels, not {x.shape[1:]}"
        )
    return x[..., None] if x.ndim == axes + 1 else x


@dataclass(frozen=True)
class Conv1D(Weighted):
    """A dense layer slid along rows of shape (length, channels). `padding="same"` pads with zeros."""

    filters: int
    size: Any = 3
    activation: Any = None
    stride: Any = 1
    padding: str = "valid"
    axes: ClassVar[int] = 1

    def __post_init__(self) -> None:
        check_count("filters", self.filters)
        check_choice("padding", self.padding, ("valid", "same"))
        object.__setattr__(self, "size", _per_axis("size", self.size, self.axes))
        object.__setattr__(self, "stride", _per_axis("stride", self.stride, self.axes))
        super().__post_init__()

    def __call__(self, x: Tensor, scope: Scope) -> Any:
        padded: Any = _with_channels(x, self.axes, self)
        if self.padding == "same":
            padded = np.pad(padded, [(0, 0), *(((size - 1) // 2, size // 2) for size in self.size), (0, 0)])
        patches: Any = windows(padded, self.size, range(1, self.axes + 1), self.stride)
        places, offsets = "hw"[: self.axes], "ij"[: self.axes]
        product = f"b{places}c{offsets},{offsets}cf->b{places}f"
        shape = (*self.size, padded.shape[-1], self.filters)
        return self._layer(lambda weights: np.einsum(product, patches, weights), shape, scope)


@dataclass(frozen=True)
class Conv2D(Conv1D):
    """A dense layer slid over rows of shape (height, width, channels). `padding="same"` pads with zeros."""

    axes = 2


@dataclass(frozen=True)
class _Pool:
    size: Any = 2
    stride: Any = None  # by default the windows do not overlap
    axes: ClassVar[int] = 1
    summary: ClassVar[str] = "max"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", _per_axis("size", self.size, self.axes))
        object.__setattr__(self, "stride", _per_axis("stride", self.stride or self.size, self.axes))

    def __call__(self, x: Tensor) -> Any:
        patches = windows(_with_channels(x, self.axes, self), self.size, range(1, self.axes + 1), self.stride)
        return getattr(patches, self.summary)(tuple(range(-self.axes, 0)))


class MaxPool1D(_Pool):
    """The largest value in each window along the length."""


class MaxPool2D(_Pool):
    """The largest value in each window over the height and width."""

    axes = 2


class MeanPool1D(_Pool):
    """The mean of each window along the length."""

    summary = "mean"


class MeanPool2D(_Pool):
    """The mean of each window over the height and width."""

    axes, summary = 2, "mean"
