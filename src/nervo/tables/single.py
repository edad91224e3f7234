"""Encode one row across its columns at once, since a call to NumPy for each would cost far more."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervo.tables.categories import Category
from nervo.tables.features import Encoder
from nervo.tables.scaling import Number, scaled
from nervo.tables.values import as_label, as_number, plain


class RowEncoder:
    def __init__(self, encoders: Sequence[Encoder], places: Mapping[str, list[int]]) -> None:
        self._encoders, self._places = encoders, places
        numbers = [each for each in encoders if isinstance(each, Number)]  # they lead the matrix, in order
        self._centres = np.array([each.centre for each in numbers])
        self._scales = np.array([each.scale for each in numbers])

    def fill(
        self, features: NDArray[Any], cells: Sequence[Any], positions: Mapping[str, int]
    ) -> list[Encoder]:
        """Write the features of the ordinary cells, and return the encoders of any others."""
        numbers, others = np.full(len(self._centres), np.nan), []
        for encoder in self._encoders:
            cell, places = cells[positions[encoder.name]], self._places[encoder.name]
            if isinstance(encoder, Category) and _is_plain_label(cell):
                features[places[0]] = encoder.codes.get(as_label(plain(cell)), 0)
            elif isinstance(encoder, Number) and (number := _number(encoder, cell)) is not None:
                numbers[places[0]] = number
                if encoder.flags_gaps:
                    features[places[1]] = math.isnan(number)
            else:
                others.append(encoder)
        features[: len(numbers)] = scaled(numbers, np.isnan(numbers), self._centres, self._scales)
        return others


def _is_plain_label(cell: Any) -> bool:
    """A fraction's spelling depends on its column's precision, which a lone cell has lost."""
    return cell is None or type(cell) in (str, int, bool) or (type(cell) is float and not cell % 1 > 0)


def _number(encoder: Number, cell: Any) -> float | None:
    if encoder.from_dates or not (cell is None or type(cell) in (float, int, bool)):
        return None
    number = cell if type(cell) is float else as_number(cell)
    return None if number is None or math.isinf(number) else math.nan if number in encoder.missing else number
