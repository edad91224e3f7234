"""One column's cells, readable as numbers, moments or labels."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervo.errors import DataError
from nervo.tables.stamps import stamp_seconds
from nervo.tables.values import Value, as_label, as_moment, as_number, plain

Floats = NDArray[np.float64]
Index = NDArray[np.intp]


@dataclass
class Cells:
    """A column, held in a NumPy array of numbers, dates or durations, or else in a list of any objects."""

    name: str
    data: NDArray[Any] | list[Any]
    categorical: bool = False  # its frame declares it so

    def __post_init__(self) -> None:
        if isinstance(self.data, np.ndarray) and self.data.dtype.kind not in "biufmM":
            self.data = self.data.tolist()

    @cached_property
    def distinct(self) -> tuple[list[Value], Index]:
        """The different cells, and each row's place among them, so that no text is parsed twice."""
        if isinstance(self.data, np.ndarray):
            cells, index = np.unique(self.data, return_inverse=True)
            return [plain(cell) for cell in cells], index
        data = self.data
        try:
            places = dict.fromkeys(data, 0)
        except TypeError:  # lists and records count as their text
            data = [
                cell if isinstance(cell, Hashable) and type(cell) is not tuple else str(cell) for cell in data
            ]
            places = dict.fromkeys(data, 0)
        for place, cell in enumerate(places):
            if isinstance(cell, complex):
                raise DataError(f"Complex data not supported: split column {self.name!r} into two real ones.")
            places[cell] = place
        return list(map(plain, places)), np.fromiter(map(places.__getitem__, data), np.intp, len(data))

    @cached_property
    def label_counts(self) -> Counter[str]:
        """The number of rows with each label, the gap's included."""
        values, index = self.distinct
        counts: Counter[str] = Counter()
        for value, count in zip(values, np.bincount(index).tolist(), strict=True):
            counts[as_label(value)] += count
        return counts

    def numbers(self, *, lenient: bool = False) -> Floats:
        """Finite numbers, with NaN for a gap and, if lenient, for a cell that is no number."""
        if isinstance(self.data, list) or self.data.dtype.kind == "M":
            numbers = self._parse(as_number, "a number", lenient)
        elif self.data.dtype.kind == "m":
            numbers = _seconds(self.data)
        else:
            numbers = self.data.astype(np.float64)
        infinite = np.isinf(numbers)
        if np.count_nonzero(infinite):
            raise DataError(
                f"Column {self.name!r} has an infinite value in row {infinite.argmax()} (counting from 0). "
                "Replace infinity with a finite number or a gap."
            )
        return numbers

    def moments(self, *, lenient: bool = False) -> Floats:
        """Seconds since 1970, with NaN for a gap and, if lenient, for a cell that is no date."""
        if isinstance(self.data, np.ndarray) and self.data.dtype.kind == "M":
            return _seconds(self.data.astype("M8[us]") - np.datetime64(0, "us"))
        if (stamps := self.stamps()) is not None:
            return stamps
        return self._parse(_as_moment_or_stamp, "a date such as 2024-12-31", lenient)

    def stamps(self) -> Floats | None:
        """Seconds since 1970, if the column is an array in which every number can be a moment."""
        if isinstance(self.data, list) or self.data.dtype.kind not in "iuf":
            return None
        seconds = stamp_seconds(self.data.astype(np.float64))
        return seconds if (np.isnan(seconds) == np.isnan(self.data)).all() else None

    def _parse(self, parse: Callable[[Value], float | None], expected: str, lenient: bool) -> Floats:
        values, index = self.distinct
        parsed = list(map(parse, values))
        if not lenient and None in parsed:
            row = np.array([number is None for number in parsed])[index].argmax()
            raise DataError(
                f"Column {self.name!r} has {str(self.data[row])!r} in row {row} (counting from 0), "
                f"where {expected} or a gap is expected."
            )
        return np.array([math.nan if number is None else number for number in parsed], np.float64)[index]


def _as_moment_or_stamp(value: Value) -> float | None:
    if (moment := as_moment(value)) is not None or (number := as_number(value)) is None:
        return moment
    seconds = float(stamp_seconds(np.array([number]))[0])
    return None if math.isnan(seconds) else seconds


def _seconds(durations: NDArray[Any]) -> Floats:
    return np.asarray(durations / np.timedelta64(1, "s"), np.float64)


def without_gaps(numbers: Floats) -> Floats:
    """The numbers that are present, in ascending order."""
    ordered = np.sort(numbers)
    return ordered[: np.searchsorted(ordered, np.nan)]  # NaN sorts last
