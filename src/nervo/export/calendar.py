"""The calendar in plain arithmetic, for runtimes that have no type for dates."""

from typing import Any

import numpy as np

from nervo.tables.cycles import Cycle

SECONDS_A_DAY = 86_400
MEAN_DAYS_A_MONTH = 365.2425 / 12
_MONTHS = {"M": 1, "Y": 12}


def angle(seconds: Any, cycle: Cycle) -> Any:
    """How far each moment, in seconds since 1970, is through its own cycle: from 0 to 2π."""
    days = np.floor(seconds) / SECONDS_A_DAY
    if cycle.unit not in _MONTHS:
        return 2 * np.pi * (days % cycle.days / cycle.days)
    months = _MONTHS[cycle.unit]
    guess = days // (months * MEAN_DAYS_A_MONTH) * months  # off by one cycle at most
    late, early = days < _first_day(guess), days >= _first_day(guess + months)
    month = np.where(late, guess - months, np.where(early, guess + months, guess))
    start = _first_day(month)
    return 2 * np.pi * ((days - start) / (_first_day(month + months) - start))


def _first_day(month: Any) -> Any:
    """Months since 1970 as days since 1970. Years start in March here, so that a leap day comes last."""
    year, month = (month - 2) // 12 + 1970, (month - 2) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468
