"""Numbers that stand for a gap, such as −200 or 9999."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from nervo.errors import DataError
from nervo.tables.cells import Floats

# None: look for codes. Some values: these are codes, and look for more. No values: every number is real.
Missing = Sequence[float] | None

_FEWEST_REPEATS = 3
_FEWEST_VALUES = 8  # with fewer different ones, a column has no bulk to lie outside of


def checked_missing(missing: Any) -> tuple[float, ...] | None:
    if missing is None:
        return None
    values = list(missing) if np.iterable(missing) else [missing]
    if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in values):
        raise DataError(f"missing must list the numbers that stand for a gap, as in [-200], not {missing!r}.")
    return tuple(map(float, values))


def suspected_codes(ordered: Floats, missing: Missing = None) -> tuple[float, ...]:
    """The values that repeat far outside the bulk of ascending numbers, apart from those declared."""
    if missing is not None:
        ordered = ordered[~np.isin(ordered, missing)] if missing else ordered[:0]
    if len(ordered) < _FEWEST_REPEATS + _FEWEST_VALUES:
        return ()
    least, most = float(ordered[0]), float(ordered[-1])
    start, stop = np.searchsorted(ordered, least, "right"), np.searchsorted(ordered, most)
    # A column may have a code at both ends, so each is judged without the other if that one is far too.
    low = start >= _FEWEST_REPEATS and _is_far(least, ordered[start:stop])
    high = len(ordered) - stop >= _FEWEST_REPEATS and _is_far(most, ordered[start:stop])
    if low and high:
        return least, most
    if low and _is_far(least, ordered[start:]):
        return (least,)
    return (most,) if high and _is_far(most, ordered[:stop]) else ()


def code_in_target(subject: str, code: float, values: Floats) -> str:
    others = values[values != code]
    return (
        f"{subject} is {code:.15g} in {len(values) - len(others):,} rows, far from its other values "
        f"({others.min():.6g} to {others.max():.6g}), so that looks like a code for a missing value."
    )


def _is_far(value: float, bulk: Floats) -> bool:
    if value == 0 or len(bulk) < _FEWEST_VALUES:  # zero is a real amount far more often than a code
        return False
    least, lower, upper, most = (float(bulk[n * (len(bulk) - 1) // 4]) for n in (0, 1, 3, 4))
    distance = max(least - value, value - most)
    if value < 0 <= least:
        far = distance > (upper - lower or most) / 2 or (value <= -99 and value.is_integer())
    else:  # a column that mostly holds one value has a long, thin tail
        far = distance > (2 if upper > lower else 10) * (most - least)
    return far and int(np.count_nonzero(bulk[1:] != bulk[:-1])) >= _FEWEST_VALUES - 1
