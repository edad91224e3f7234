"""Error bounds of the vector functions, in units of the precision's epsilon."""

import numpy as np
import pytest
import scipy.special
from backends.harness import evaluate

in_both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])
BOUNDS = {
    np.exp: 1,
    np.expm1: 2,
    np.log: 2,
    np.log1p: 2.5,
    np.tanh: 2,
    scipy.special.expit: 2,
    scipy.special.erf: 4,
    np.sin: 2,
    np.cos: 2,
}


def compiled_and_exact(function, dtype, *operands):
    operands = [np.asarray(x, dtype) for x in operands]
    wider = np.float64 if function is scipy.special.erf else np.longdouble
    with np.errstate(all="ignore"):
        exact = function(*(x.astype(wider) for x in operands))
    return evaluate(function, *operands, backend="cpu", dtype=dtype), exact


def errors(actual, exact, floor=0):
    """Relative, down to `floor`. Results at the edge of the denormal range may be flushed to zero."""
    limits = np.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(actual[~finite], rounded[~finite])
        scale = np.maximum(abs(exact), max(floor, 2 * limits.tiny / limits.eps))
        return np.where(finite, abs(actual - exact) / scale / limits.eps, 0)


def samples(dtype):
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    reach = np.log(float(limits.max))
    sizes = [
        np.exp(random.uniform(np.log(float(limits.tiny)), reach, 20_000)),
        *(random.uniform(0, top, 20_000) for top in (1, 8, 1.05 * reach, 1e4)),
        1 + random.normal(0, 1e-3, 2000),
        reach + np.linspace(-1, 1, 200),
        [0, 1, limits.tiny, limits.max, np.inf, np.nan],
    ]
    return np.concatenate([*sizes, *map(np.negative, sizes)]).astype(dtype)


@in_both_precisions
@pytest.mark.parametrize("function", BOUNDS, ids=lambda function: function.__name__)
def test_error_bound(function, dtype):
    x, floor = samples(dtype), 0
    if function in (np.sin, np.cos):
        x, floor = x[(abs(x) <= (1e4 if dtype == "float32" else 1e8)) | ~np.isfinite(x)], 1e-3
    worst = errors(*compiled_and_exact(function, dtype, x), floor).max()
    assert worst <= BOUNDS[function]


@in_both_precisions
def test_a_sine_stays_in_range_however_large_its_argument(dtype):
    x = samples(dtype)
    actual, _ = compiled_and_exact(np.sin, dtype, x[np.isfinite(x)])
    assert abs(actual).max() <= 1 + 2 * np.finfo(dtype).eps


@in_both_precisions
def test_the_error_of_a_power_grows_with_its_logarithm(dtype):
    random = np.random.default_rng(0)
    base, exponent = np.exp(random.uniform(-8, 8, 50_000)), random.uniform(-8, 8, 50_000)
    actual, exact = compiled_and_exact(np.power, dtype, base, exponent)
    worst = (errors(actual, exact) / (1 + abs(np.log(exact)))).max()
    assert worst <= 1.5


@in_both_precisions
@pytest.mark.parametrize("function", [np.power, np.maximum, np.minimum, np.divide])
def test_special_pairs(function, dtype):
    edges = np.array([-np.inf, -3, -2, -1, -0.5, -0.0, 0, 0.5, 1, 2, 3, 1e30, np.inf, np.nan])
    assert errors(*compiled_and_exact(function, dtype, edges[:, None], edges)).max() < 200
