"""Schedules. Any function of a fit's progress, from 0 to 1, is one; its value scales the optimizer's step."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.graph import Tensor
from nervo.parts.checks import check_count, check_range


def linear(progress: Tensor) -> Any:
    """From 1 down to 0 in a straight line."""
    return 1 - progress


def cosine(progress: Any) -> Any:
    """From 1 down to 0 along half a cosine (Loshchilov and Hutter, 2017)."""
    return 0.5 + 0.5 * np.cos(math.pi * progress)


@dataclass(frozen=True)
class OneCycle:
    """Up from 0 in a straight line over the share `warmup`, and then down along half a cosine."""

    warmup: float = 0.1

    def __post_init__(self) -> None:
        check_range("warmup", self.warmup, 0, 1, "()")

    def __call__(self, progress: Tensor) -> Any:
        falling = cosine((progress - self.warmup) / (1 - self.warmup))
        return np.where(progress < self.warmup, progress / self.warmup, falling)


@dataclass(frozen=True)
class Exponential:
    """From 1 down to `final` at a constant rate."""

    final: float = 0.01

    def __post_init__(self) -> None:
        check_range("final", self.final, ends="()")

    def __call__(self, progress: Tensor) -> Any:
        return np.exp(progress * math.log(self.final))


@dataclass(frozen=True)
class Staircase:
    """Equally long stages, each at `factor` times the one before."""

    stages: int = 3
    factor: float = 0.1

    def __post_init__(self) -> None:
        check_count("stages", self.stages)
        check_range("factor", self.factor, ends="()")

    def __call__(self, progress: Tensor) -> Any:
        return np.exp(np.floor(progress * self.stages) * math.log(self.factor))
