"""Moments written as numbers: 20241231, or a count since 1970."""

import numpy as np
from numpy.typing import NDArray

STAMP_WORDS = {"created", "date", "datetime", "epoch", "time", "timestamp", "ts", "unix", "updated"}
EARLIEST, LATEST = 6e8, 4e9  # seconds since 1970, from 1989 to 2096
PER_SECOND = (1, 1e3, 1e6, 1e9)


def stamp_seconds(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Seconds since 1970, or NaN for a number that is no moment. Each number's size tells its unit."""
    seconds = np.full(len(numbers), np.nan)
    for unit in PER_SECOND:
        fits = (EARLIEST * unit < numbers) & (numbers < LATEST * unit)
        seconds[fits] = numbers[fits] / unit
    rows = np.flatnonzero((numbers > 1900_00_00) & (numbers < 2100_00_00) & (numbers == np.rint(numbers)))
    digits = numbers[rows].astype(int)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    real = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    seconds[rows[real]] = 86_400 * days[real].astype(int)
    return seconds
