"""Penalties. Any function of one weight tensor is one; its values are added to the loss. Biases go free."""

from dataclasses import dataclass
from typing import Any

from nervo.graph import Tensor
from nervo.parts.checks import check_range
from nervo.parts.scope import Scope


@dataclass(frozen=True)
class _Penalty:
    strength: float = 1e-4

    def __post_init__(self) -> None:
        check_range("strength", self.strength)


@dataclass(frozen=True)
class L2(_Penalty):
    """strength·Σ w², which shrinks weights in proportion and zeroes none."""

    def __call__(self, weight: Tensor, scope: Scope) -> Any:
        return scope.setting("strength", self.strength) * (weight**2).sum()


@dataclass(frozen=True)
class L1(_Penalty):
    """strength·Σ |w|, which drives weights to zero and shrinks the large ones too."""

    def __call__(self, weight: Tensor, scope: Scope) -> Any:
        return scope.setting("strength", self.strength) * abs(weight).sum()


@dataclass(frozen=True)
class WeightElimination(_Penalty):
    """strength·Σ w² / (scale² + w²), which drives small weights to zero and spares the large ones."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("scale", self.scale, ends="()")

    def __call__(self, weight: Tensor, scope: Scope) -> Any:
        shares = weight**2 / (scope.setting("scale", self.scale) ** 2 + weight**2)
        return scope.setting("strength", self.strength) * shares.sum()
