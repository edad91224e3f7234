"""The element-wise primitives on vectors, each written once for both precisions.

The transcendental ones reduce their argument and sum a short series. NaN and infinity pass as in NumPy.
"""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from scipy.special import erfcx

from nervo.backends.cpu.ir import Value

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436")
_PI = Fraction("3.14159265358979323846264338327950288419716939938")


def _single(x: Value) -> bool:
    return x.type.element == "float"


def _limits(x: Value) -> Any:
    return np.finfo(np.float32 if _single(x) else np.float64)


def _bits(x: Value) -> Value:
    return x.convert("bitcast", f"i{x.type.bits}")


def _from_bits(bits: Value) -> Value:
    return bits.convert("bitcast", "float" if bits.type.bits == 32 else "double")


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Lowest power first. Even and odd powers are summed apart, which halves the wait for the result."""

    def horner(terms: Sequence[float]) -> Value:
        total = x.code.constant(terms[-1], x.type)
        for term in reversed(terms[:-1]):
            total = total * (x * x) + term
        return total

    return horner(coefficients[1::2]) * x + horner(coefficients[::2])


def _nearest(x: Value) -> tuple[Value, Value]:
    """The nearest whole number, as a float and an integer: adding a large constant rounds it into place."""
    shifted = x + (magic := 1.5 * 2.0 ** _limits(x).nmant)
    return shifted - magic, _bits(shifted) - _bits(x.code.constant(magic, x.type))


def _minus_multiple(x: Value, count: Value, unit: Fraction, pieces: int) -> Value:
    """x − count·unit, with the unit cut into short pieces so that the leading products are exact."""
    bits = (_limits(x).nmant + 1) // 2 - 2
    for piece in range(1, pieces + 1):
        part = Fraction(round(unit * 2 ** (bits * piece)), 2 ** (bits * piece)) if piece < pieces else unit
        x, unit = count * -float(part) + x, unit - part
    return x


def _exponential_parts(x: Value) -> tuple[Value, Value]:
    """2ⁿ⁻¹ and eʳ − 1, where x = n·ln 2 + r. The half lets n reach the largest exponent."""
    limits = _limits(x)
    x = x.at_least(limits.minexp * math.log(2)).at_most((limits.maxexp + 1) * math.log(2))
    n, whole = _nearest(x * (1 / math.log(2)))
    r = _minus_multiple(x, n, _LN2, 2)
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, 8 if _single(x) else 14)])
    return _from_bits((whole + (limits.maxexp - 2)) << limits.nmant), series * (r * r) + r


def exp(x: Value) -> Value:
    half_scale, excess = _exponential_parts(x)
    return half_scale * (excess * 2 + 2)


def expm1(x: Value) -> Value:
    half_scale, excess = _exponential_parts(x)
    return (x > 64).select(exp(x), (half_scale * excess + (half_scale - 0.5)) * 2)


def tanh(x: Value) -> Value:
    half_scale, excess = _exponential_parts(abs(x).at_most(20) * 2)
    half_expm1 = half_scale * excess + (half_scale - 0.5)
    return (half_expm1 / (half_expm1 + 1)).intrinsic("copysign", x)


def log(x: Value) -> Value:
    """x = 2ⁿ·m with m near 1, and log m = 2·atanh((m − 1) / (m + 1))."""
    limits = _limits(x)
    n = (_bits(x) - _bits(x.code.constant(math.sqrt(0.5), x.type))) >> limits.nmant
    m = _from_bits(_bits(x) - (n << limits.nmant))
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, [2 / (2 * k + 1) for k in range(1, 5 if _single(x) else 11)])
    exponent = (n if _single(x) else n.convert("trunc", "i32")).convert("sitofp", x.type.element)
    result = exponent * math.log(2) + (series * (s * s * s) + s * 2)
    special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, special)


def log1p(x: Value) -> Value:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + (abs(lost) < 1).select(lost, 0)


def _sine(x: Value, quarter_turns: int) -> Value:
    """sin(x + quarter_turns·π/2). Accurate while |x| is below about 10⁴ in float32 and 10⁸ in float64."""
    half_turns, whole = _nearest(
        x * (1 / math.pi) + quarter_turns / 2 if quarter_turns else x * (1 / math.pi)
    )
    r = _minus_multiple(x, half_turns - quarter_turns / 2, _PI, 3).at_least(-1.6).at_most(1.6)
    terms = range(1, 7 if _single(x) else 11)
    sine = _polynomial(r * r, [(-1) ** k / math.factorial(2 * k + 1) for k in terms]) * (r * r * r) + r
    return _from_bits(_bits(sine) ^ (whole << (x.type.bits - 1)))


@cache
def _erfc_series(degree: int, largest: float) -> tuple[float, float, list[float]]:
    """erfc(x)·exp(x²) for x from 0.5 to `largest`, as a polynomial in offset + scale / (x + 2)."""
    x = np.linspace(0.5, largest, 1000)
    t, weight = 1 / (x + 2), np.exp(-x * x / 2)  # errors in the tail hardly reach erf
    fit = np.polynomial.Chebyshev.fit(t, erfcx(x), degree, w=weight)
    fit += np.polynomial.Chebyshev.fit(t, erfcx(x) - fit(t), degree, w=weight)  # refit what was rounded
    offset, scale = fit.mapparms()
    return float(offset), float(scale), np.polynomial.chebyshev.cheb2poly(fit.coef).tolist()


def erf(x: Value) -> Value:
    degree, largest, terms = (6, 4.0, 6) if _single(x) else (16, 6.0, 13)
    taylor = [(-1) ** k * 2 / math.sqrt(math.pi) / math.factorial(k) / (2 * k + 1) for k in range(terms)]
    offset, scale, series = _erfc_series(degree, largest)
    size = abs(x).at_most(largest)
    tail = exp(-size * size) * _polynomial(scale / (size + 2) + offset, series)
    return (size < 0.5).select(x * _polynomial(x * x, taylor), (1 - tail).intrinsic("copysign", x))


def power(base: Value, exponent: Value) -> Value:
    size = abs(base).equals(1).select(1, exp(exponent * log(abs(base))))
    whole, even = (x.intrinsic("floor").equals(x) for x in (exponent, exponent * 0.5))
    fractional = ((base < 0) & (base > -math.inf)).select(math.nan, size)
    signed = whole.select(even.select(size, size.intrinsic("copysign", base)), fractional)
    return exponent.equals(0).select(1, signed)


def maximum(a: Value, b: Value) -> Value:
    larger = a.at_least(b)
    return b.equals(b).select(larger, b) if a.type.is_float else larger


def minimum(a: Value, b: Value) -> Value:
    smaller = a.at_most(b)
    return b.equals(b).select(smaller, b) if a.type.is_float else smaller


def cast(x: Value, element: str) -> Value:
    if x.type.element == element:
        return x
    if element == "i1":
        return x.compare("une", "ne", 0)
    if x.type.element == "i1":
        return x.select(x.code.constant(1, x.type.of(element)), 0)
    if not x.type.is_float:
        return x.convert("sitofp", element)
    whole = x.convert("fptosi", element)  # poison if it does not fit, until frozen to some plain number
    return x.code.emit(f"freeze {whole}", whole.type)


OPERATIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": Value.equals,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "right_shift": lambda x, places: x >> places.compare("", "ult", 32).select(places, 31),
    "where": Value.select,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
    "expit": lambda x: 1 / (1 + exp(-x)),
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 1),
    **{function.__name__: function for function in (exp, expm1, tanh, log, log1p, erf)},
    **{function.__name__: function for function in (power, maximum, minimum)},
}
