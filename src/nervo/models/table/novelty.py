"""How far a row's numbers lie from those of training, each alone and all together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nervo.backends import Array
from nervo.errors import ModelFileError
from nervo.models.table.folds import row_identities
from nervo.tables.scaling import unclipped

SAMPLE = 2400  # half to place the centres, and half to see how far ordinary rows lie from them
MOST_COLUMNS = 128  # for the joint distance
MOST_CENTRES = 48
ROWS_PER_CENTRE = 15
FEWEST_ROWS = 5  # a centre is the mean of at least this many different rows, so it gives none of them away
ORDINARY_SHARE = 0.99
MARGIN = 1.2
LEAST_RADIUS = 0.2  # in standard deviations
LEAST_VARIANCE = 1e-3
LEAST_LEEWAY = 0.05
ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Territory:
    """Balls around a few centres, in a space where the numbers are uncorrelated, and each number's range."""

    ranges: Array  # three rows: each number's least, greatest and standard deviation, without the soft clip
    whitening: Array
    centres: Array
    radius: float
    leeway: float  # the share of a number's range by which ordinary rows overstep it

    def __post_init__(self) -> None:
        width = min(self.ranges.shape[1], MOST_COLUMNS)
        shapes = len(self.ranges), self.whitening.shape, self.centres.shape[1:]
        if (
            shapes != (3, (width, width), (width,))
            or not len(self.centres)
            or not min(self.radius, self.leeway) > 0
        ):
            raise ModelFileError("the description of the training data's extent is damaged")

    @classmethod
    def learn(cls, numbers: Array, sample: Array) -> Self:
        """From the matrix's block of numbers, and the positions of some of its rows in random order."""
        chosen = numbers[sample]
        ends = unclipped(np.stack([numbers.min(axis=0), numbers.max(axis=0)]))
        plain = unclipped(chosen)
        spread = np.maximum(plain.std(axis=0), LEAST_VARIANCE**0.5)
        oversteps = _outside(plain[1::2], plain[::2].min(axis=0), plain[::2].max(axis=0), spread)[0]
        placing, trying = chosen[::2, :MOST_COLUMNS], chosen[1::2, :MOST_COLUMNS]
        placing = placing[np.sort(np.unique(row_identities(placing), return_index=True)[1])].astype(float)
        centred = placing - placing.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(placing))
        whitening = axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE))
        centres = _centres(placing @ whitening)
        distances = _distances(trying @ whitening, centres)
        radius = max(MARGIN * _usual(distances), LEAST_RADIUS)
        return cls(
            np.vstack([ends, spread]), whitening, centres, radius, max(_usual(oversteps), LEAST_LEEWAY)
        )

    def measure(self, matrix: Array) -> tuple[Array, Array]:
        """Each row's novelty, which passes 1 outside the territory, and its standard deviations beyond."""
        least, most, spread = self.ranges
        novelty, beyond = np.zeros((2, len(matrix)))
        for start in range(0, len(matrix) if len(spread) else 0, ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            numbers = matrix[rows, : len(spread)]
            points = numbers[:, :MOST_COLUMNS] @ self.whitening
            distance = _distances(points, self.centres)
            ranges, deviations = _outside(unclipped(numbers), least, most, spread)
            novelty[rows] = np.maximum(distance / self.radius, ranges / self.leeway)
            # Of a step in many dimensions, only a part is along the one in which the target changes.
            jointly = (distance - self.radius) / np.sqrt(points.shape[1])
            beyond[rows] = np.maximum(jointly, deviations)
        return novelty, beyond


def _usual(values: Array) -> float:
    return float(np.quantile(values, ORDINARY_SHARE)) if len(values) else 0.0


def _outside(numbers: Array, least: Array, most: Array, spread: Array) -> tuple[Array, Array]:
    """How far each row's worst number is outside its range: in ranges, and in standard deviations."""
    excess, width = np.maximum(least - numbers, numbers - most), np.maximum(most - least, spread)
    return (excess / width).max(axis=1, initial=0), (excess / spread).max(axis=1, initial=0)


def _remoteness(points: Array, centres: Array) -> Array:
    """Each squared distance, less the point's own squared length, which is the same for every centre."""
    products = points @ (-2 * centres.T)
    products += np.einsum("ij,ij->i", centres, centres)
    return np.asarray(products)


def _distances(points: Array, centres: Array) -> Array:
    """To the nearest centre."""
    squares = _remoteness(points, centres).min(axis=1) + np.einsum("ij,ij->i", points, points)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def _centres(points: Array) -> Array:
    """A few rounds of k-means. scikit-learn's takes longer to import than a fast fit takes to run."""
    centres = points[: min(max(len(points) // ROWS_PER_CENTRE, 1), MOST_CENTRES)]
    for _ in range(4):
        members = _remoteness(points, centres).argmin(axis=1) == np.arange(len(centres))[:, None]
        members = members[members.sum(axis=1) >= min(FEWEST_ROWS, len(points))]
        centres = members.astype(float) @ points / members.sum(axis=1, keepdims=True)
    return centres
