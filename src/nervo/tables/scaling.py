"""Numbers, brought to a common scale that outliers cannot upset."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervo.tables.cells import Cells, Floats
from nervo.tables.features import Block, require

CLIP = 3.0  # scaled numbers approach this size and never pass it


@dataclass(frozen=True)
class Number:
    """Gives z / √(1 + (z / 3)²) with z = (x − centre) / scale, and 0 for a gap."""

    name: str
    centre: float
    scale: float
    flags_gaps: bool  # training had gaps, so a second feature marks them
    lenient: bool = False  # training had stray words, so any word counts as a gap
    from_dates: bool = False  # x is a date in seconds: the user asked for its trend
    missing: tuple[float, ...] = ()  # numbers that stand for a gap

    def __post_init__(self) -> None:
        require(
            all(isinstance(x, float) and math.isfinite(x) for x in (self.centre, self.scale, *self.missing))
            and self.scale > 0,
            f"{self.name!r} needs a finite centre and a positive scale",
        )

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (Block.NUMBERS, Block.FLAGS) if self.flags_gaps else (Block.NUMBERS,)

    def features(self, cells: Cells) -> list[NDArray[Any]]:
        return self.formula(self._read(cells))

    def formula(self, numbers: Any) -> list[Any]:
        """The features of an array or of a traced tensor, in which NaN is a gap."""
        gaps = self._gaps(numbers)
        feature = scaled(numbers, gaps, self.centre, self.scale)
        return [feature, gaps] if self.flags_gaps else [feature]

    def count_changes(self, cells: Cells) -> tuple[int, int]:
        return 0, 0 if self.flags_gaps else int(self._gaps(self._read(cells)).sum())

    def _gaps(self, numbers: Any) -> Any:
        gaps = np.isnan(numbers)
        for code in self.missing:
            gaps = gaps | (numbers == code)
        return gaps

    def _read(self, cells: Cells) -> Floats:
        return (cells.moments if self.from_dates else cells.numbers)(lenient=self.lenient)


def scaled(numbers: Any, gaps: Any, centre: Any, scale: Any) -> Any:
    with np.errstate(over="ignore"):
        z = (numbers - centre) / scale
    z = np.maximum(np.minimum(z, 1e9), -1e9)  # far into the flat part, and safe to square
    z = np.where(gaps, 0.0, z)
    return z / np.sqrt(1 + (z / CLIP) ** 2)


def unclipped(features: NDArray[Any]) -> Floats:
    """The z behind `Number`'s features, up to about 10,000, where float32 no longer tells them apart."""
    features = features.astype(float)
    return np.asarray(features / np.sqrt(np.maximum(1 - (features / CLIP) ** 2, 1e-7)))


def centre_and_scale(ordered: Floats) -> tuple[float, float]:
    """The median and the interquartile range of ascending numbers.

    In a mostly-zero column that range is zero or nearly so, and would push all other values against the clip.
    So the scale is at least the typical distance of the values that differ from the median.
    """
    if not len(ordered):
        return 0.0, 1.0
    lower, median, upper = (float(ordered[quarter * len(ordered) // 4]) for quarter in (1, 2, 3))
    with np.errstate(over="ignore"):
        distances = np.abs(ordered[ordered != median] - median)
    if not len(distances):
        return median, 1.0
    middle = (len(distances) - 1) // 2
    typical = float(np.partition(distances, middle)[middle])
    return median, min(max(upper - lower, typical), sys.float_info.max)
