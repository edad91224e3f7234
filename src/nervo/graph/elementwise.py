"""The element-wise part of NumPy's vocabulary, in terms of the primitives."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nervo.graph.node import Kind
from nervo.graph.primitives import ELEMENTWISE
from nervo.graph.refusal import refuse
from nervo.graph.tensor import VOCABULARY, Tensor, as_tensor, kind_of, primitive

_WIDENING: list[Kind] = ["bool", "int", "float"]
LARGEST_UNROLLED_POWER = 8
# In NumPy, arithmetic between two masks is logic: True + True is True.
_ON_MASKS = {
    "add": "bitwise_or",
    "maximum": "bitwise_or",
    "multiply": "bitwise_and",
    "minimum": "bitwise_and",
}


def common_kind(values: Any) -> Kind:
    return max(map(kind_of, values), key=_WIDENING.index)


def _apply(op: str, *operands: Any) -> Tensor:
    kind = common_kind(operands)
    op = _ON_MASKS.get(op, op) if kind == "bool" else op
    kinds = ELEMENTWISE[op][1]
    if kind not in kinds:
        if "float" not in kinds:
            refuse(f"`{op}` does not take {kind} values", "Compare them first, as in `(x > 0) & (x < 1)`.")
        kind = "float"
    return primitive(op, [as_tensor(x, kind) for x in operands])


def _where(condition: Any, chosen: Any, otherwise: Any) -> Tensor:
    # Two bare numbers, as in where(x > 0, 1, -1), are values to compute with and not indices.
    traced = isinstance(chosen, Tensor) or isinstance(otherwise, Tensor)
    kind = common_kind([chosen, otherwise]) if traced else "float"
    return primitive(
        "where", [as_tensor(condition, "bool"), as_tensor(chosen, kind), as_tensor(otherwise, kind)]
    )


def _power(base: Any, exponent: Any) -> Any:
    """Small whole powers become products, which are exact, fast and smooth at zero."""
    if isinstance(exponent, Tensor) or np.ndim(exponent):
        return _apply("power", base, exponent)
    if abs(exponent) == 0.5:
        return np.sqrt(base) if exponent > 0 else 1 / np.sqrt(base)
    if exponent == 0:
        return np.ones_like(base)
    if exponent % 1 or abs(exponent) > LARGEST_UNROLLED_POWER:
        return _apply("power", base, exponent)
    product = math.prod([base] * (int(abs(exponent)) - 1), start=base)
    return product if exponent > 0 else 1 / product


def _clip(x: Any, min: Any = None, max: Any = None, a_min: Any = None, a_max: Any = None) -> Any:
    for bound, limit in [(min, np.maximum), (a_min, np.maximum), (max, np.minimum), (a_max, np.minimum)]:
        x = x if bound is None else limit(x, bound)
    return x


def _full_like(x: Tensor, fill_value: Any, dtype: Any = None) -> Tensor:
    # A choice, not a broadcast, so that the formula fits any shape.
    x = x if dtype is None else x.astype(dtype)
    return _where(False, x, as_tensor(fill_value, x.node.kind))


def _floor_divide(a: Any, b: Any) -> Tensor:
    return as_tensor(np.floor(a / b), "float" if common_kind([a, b]) == "float" else "int")


def _logaddexp(a: Any, b: Any) -> Any:
    gap = np.where(a == b, 0.0, a - b)  # equal infinities have no gap either
    return np.maximum(a, b) + np.log1p(np.exp(-abs(gap)))


def _logical(op: str) -> Callable[..., Tensor]:
    return lambda a, b: _apply(op, as_tensor(a, "bool"), as_tensor(b, "bool"))


def stop_gradient(x: Any) -> Any:
    """`x` itself, but a constant as far as gradients are concerned."""
    return _apply("stop_gradient", x) if isinstance(x, Tensor) else x


VOCABULARY |= {op: partial(_apply, op) for op in ELEMENTWISE if op not in ("cast", "stop_gradient")}
VOCABULARY |= {
    "where": _where,
    "power": _power,
    "clip": _clip,
    "astype": lambda x, dtype: as_tensor(x, kind_of(np.zeros((), dtype))),
    "full_like": _full_like,
    "zeros_like": lambda x, dtype=None: _full_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: _full_like(x, 1, dtype),
    "copy": lambda x: x,
    "positive": lambda x: x,
    "greater": lambda a, b: _apply("less", b, a),
    "greater_equal": lambda a, b: _apply("less_equal", b, a),
    "not_equal": lambda a, b: ~_apply("equal", a, b),
    "logical_and": _logical("bitwise_and"),
    "logical_or": _logical("bitwise_or"),
    "logical_xor": _logical("bitwise_xor"),
    "logical_not": lambda x: as_tensor(x, "bool") ^ True,
    "invert": lambda x: x ^ (True if kind_of(x) == "bool" else -1),
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < np.inf,
    "fabs": abs,
    "sign": lambda x: np.where(x > 0, 1.0, np.where(x < 0, -1.0, stop_gradient(x))),
    "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, 0.5 + 0.5 * np.sign(x)),
    "ceil": lambda x: -np.floor(-x),
    "floor_divide": _floor_divide,
    "remainder": lambda a, b: a - b * (a // b),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "exp2": lambda x: np.exp(x * math.log(2)),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "logaddexp": _logaddexp,
    "log_expit": lambda x: -np.logaddexp(0, -x),
    "logit": lambda p: np.log(p / (1 - p)),
    "xlogy": lambda x, y: np.where((x == 0) & ((y <= 0) | (y == np.inf)), 0.0, x * np.log(y)),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "ndtr": lambda x: 0.5 + 0.5 * _apply("erf", x * math.sqrt(0.5)),
}
