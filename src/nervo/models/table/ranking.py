"""How well scores put the rows of one class first, and where to cut the list."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nervo.backends import Array

TOP_SHARE = 0.1  # of the rows, for the lift


@dataclass(frozen=True)
class Cut:
    """What comes of flagging the rows whose probability is at least `threshold`."""

    threshold: float
    flagged: float  # the share of all rows
    precision: float
    recall: float


@dataclass(frozen=True, eq=False)
class Ranking:
    """The different scores from the highest down, with the weight of each kind of row that has each."""

    scores: Array
    hits: Array
    misses: Array

    @classmethod
    def of(cls, positive: Array, score: Array, weights: Array | None = None) -> Self:
        if weights is None:
            weights = np.ones(len(score))
        elif not weights.all():
            positive, score, weights = (each[weights > 0] for each in (positive, score, weights))
        scores, level = np.unique(-score, return_inverse=True)
        return cls(-scores, np.bincount(level, weights * positive), np.bincount(level, weights * ~positive))

    @property
    def pairs(self) -> tuple[float, float]:
        """Of the pairs of a positive and a negative row, those in order (a tie is half), and all."""
        won = self.misses @ (np.cumsum(self.hits) - self.hits / 2)
        return float(won), float(self.hits.sum() * self.misses.sum())

    @property
    def average_precision(self) -> float:
        precision = np.cumsum(self.hits) / np.cumsum(self.hits + self.misses)
        return _ratio(precision @ self.hits, self.hits.sum())

    @property
    def lift(self) -> float:
        """How many times commoner the class is in the top tenth of the list than in all of it."""
        rows, found = (np.cumsum(np.append(0, each)) for each in (self.hits + self.misses, self.hits))
        return _ratio(np.interp(TOP_SHARE * rows[-1], rows, found), TOP_SHARE * found[-1])

    def cut(self, threshold: float) -> Cut:
        rows, above = self.hits + self.misses, self.scores >= threshold
        found, flagged = self.hits[above].sum(), rows[above].sum()
        return Cut(
            threshold, _ratio(flagged, rows.sum()), _ratio(found, flagged), _ratio(found, self.hits.sum())
        )

    def best_cut(self) -> Cut:
        """The one with the highest F1, the harmonic mean of precision and recall."""
        last = np.argmax(np.cumsum(self.hits) / (np.cumsum(self.hits + self.misses) + self.hits.sum()))
        middle = float(self.scores[last : last + 2].mean())
        short = float(f"{middle:.3g}")  # so that the printed threshold is the one in use
        return self.cut(short if short <= self.scores[0] else middle)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
