"""Dates, as places in the day, week, month and year.

The date itself is left out: every later date lies beyond those trained on, where a network can only guess.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervo.tables.cells import Cells, Floats
from nervo.tables.features import Block, require


class Cycle(NamedTuple):
    unit: str  # NumPy's letter for it
    days: float
    harmonics: int  # the higher ones draw sharper shapes, such as rush hours and weekends


CYCLES = {
    "day": Cycle("D", 1, harmonics=3),
    "week": Cycle("W", 7, harmonics=2),
    "month": Cycle("M", 31, harmonics=1),
    "year": Cycle("Y", 365, harmonics=2),
}


@dataclass(frozen=True)
class Date:
    """Gives a sine and a cosine for each harmonic of each cycle, all 0 for a gap."""

    name: str
    cycles: tuple[str, ...]
    flags_gaps: bool  # training had gaps, so a last feature marks them
    lenient: bool = False  # training had stray words, so any word counts as a gap

    def __post_init__(self) -> None:
        require(all(cycle in CYCLES for cycle in self.cycles), f"{self.name!r} has an unknown calendar cycle")

    @property
    def blocks(self) -> tuple[Block, ...]:
        n_waves = 2 * sum(CYCLES[cycle].harmonics for cycle in self.cycles)
        return (Block.FLAGS,) * (n_waves + bool(self.flags_gaps))

    def features(self, cells: Cells) -> list[NDArray[Any]]:
        return self.formula(cells.moments(lenient=self.lenient), _angle)

    def formula(self, seconds: Any, angle_in: Callable[[Any, Cycle], Any]) -> list[Any]:
        """The features of an array or of a traced tensor, in which NaN is a gap."""
        gaps = np.isnan(seconds)
        seconds = np.where(gaps, 0.0, seconds)
        waves: list[NDArray[Any]] = []
        for cycle in map(CYCLES.__getitem__, self.cycles):
            angle = angle_in(seconds, cycle)
            for harmonic in range(1, cycle.harmonics + 1):
                waves += [np.where(gaps, 0, wave(harmonic * angle)) for wave in (np.sin, np.cos)]
        return [*waves, gaps] if self.flags_gaps else waves

    def count_changes(self, cells: Cells) -> tuple[int, int]:
        return 0, 0 if self.flags_gaps else int(np.isnan(cells.moments(lenient=self.lenient)).sum())


def cycles_shown(ordered: Floats) -> tuple[str, ...]:
    """The cycles that ascending moments go round. One seen only in part is the trend in disguise."""
    if not len(ordered):
        return ()
    days = (ordered[-1] - ordered[0]) / 86_400
    covered = [name for name, cycle in CYCLES.items() if days >= 0.85 * cycle.days]
    # Points at one place on the unit circle have their mean on the circle too.
    fixed = {name for name in covered if abs(np.exp(1j * _angle(ordered, CYCLES[name])).mean()) > 0.999}
    if "month" in fixed:  # monthly and yearly records fall on a weekday by accident
        fixed.add("week")
    return tuple(name for name in covered if name not in fixed)


def _angle(seconds: Floats, cycle: Cycle) -> Floats:
    """How far each moment is through its own day, week, month or year, from 0 to 2π."""
    moments = np.floor(seconds).astype(np.int64).astype("M8[s]")
    start = moments.astype(f"M8[{cycle.unit}]")
    length = (start + np.timedelta64(1, cycle.unit)).astype("M8[s]") - start  # type: ignore[call-overload]
    angle: Floats = 2 * np.pi * ((moments - start) / length)
    return angle
