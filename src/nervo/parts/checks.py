"""Checks on the numbers that parts and fits are configured with."""

import math
import numbers
from typing import Any


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_range(name: str, value: Any, low: float = 0, high: float = math.inf, ends: str = "[)") -> None:
    """`ends` says in interval notation which of the bounds are allowed."""
    inside = isinstance(value, numbers.Real) and (
        low < float(value) < high or (value == low and ends[0] == "[") or (value == high and ends[1] == "]")
    )
    if not inside:
        raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}")


def check_finite(name: str, value: Any) -> None:
    check_range(name, value, -math.inf, ends="()")


def check_choice(name: str, value: Any, choices: Any) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
