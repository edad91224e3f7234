"""A target column, declared as data: how it becomes numbers, is scored, and is read back from a network.

The formulas work on NumPy arrays and on traced tensors alike.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self, cast

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError, ModelFileError
from nervo.parts.activations import sigmoid, softmax
from nervo.parts.losses import BinaryCrossEntropy, CrossEntropy, SquaredError

MOST_CLASSES = 5000
RARE_SHARE = 0.2
CENTRING_STEPS = 4


@dataclass(frozen=True, eq=False)
class Classes:
    """A network's outputs are added to the log-odds of the classes' shares, so zeros predict the baseline."""

    labels: Array
    shares: Array
    sharpness: float = 1.0  # one over the calibrating temperature
    rare: int | None = None  # of two classes, the one that few rows have
    shift: float = 0.0  # added to the log-odds of two classes, by calibration

    def __post_init__(self) -> None:
        if self.labels.ndim != 1 or self.shares.shape != self.labels.shape or not (self.shares > 0).all():
            raise ModelFileError("the classes and their shares do not match")
        if self.rare not in (None, 0, 1):
            raise ModelFileError("the rare class is not one of two")

    @classmethod
    def learn(cls, y: Array, weights: Array | None) -> Self:
        labels, codes = np.unique(y, return_inverse=True)
        if len(labels) < 2:
            raise DataError(f"The target has only one class, {labels[0]!r}, so there is nothing to learn.")
        if len(labels) > MOST_CLASSES:
            raise DataError(
                f"The target has {len(labels):,} classes, and the limit is {MOST_CLASSES:,}. "
                "If it is a quantity, treat it as a regression."
            )
        totals = np.maximum(np.bincount(codes, weights), 1e-9)
        counts = np.bincount(codes)
        rare = int(counts.argmin()) if len(labels) == 2 and counts.min() < RARE_SHARE * len(y) else None
        return cls(labels, totals / totals.sum(), rare=rare)

    @property
    def positive(self) -> int:
        """Of two classes, the one that a threshold picks out: the rare one, or else the second."""
        return 1 if self.rare is None else self.rare

    @property
    def width(self) -> int:
        return 1 if len(self.labels) == 2 else len(self.labels)

    def encode(self, y: Array) -> Array:
        code_of = {label: code for code, label in enumerate(self.labels.tolist())}
        present, index = np.unique(y, return_inverse=True)
        if unknown := [label for label in present.tolist() if label not in code_of]:
            raise DataError(f"The target holds {unknown[0]!r}, which is not one of the model's classes.")
        return np.array([code_of[label] for label in present.tolist()], float)[index]

    def logits(self, outputs: Any) -> Any:
        prior = np.log(self.shares)
        return outputs * self.sharpness + (prior[1] - prior[0] + self.shift if self.width == 1 else prior)

    def loss(self, encoded: Any, outputs: Any, smoothing: float = 0.0) -> Any:
        """For each row. `encoded` is one column."""
        if self.width == 1:
            return BinaryCrossEntropy(smoothing)(encoded, self.logits(outputs)).sum(axis=1)
        one_hot = np.where(encoded == np.arange(float(self.width)), 1.0, 0.0)
        return CrossEntropy(smoothing)(one_hot, self.logits(outputs)).sum(axis=1)  # type: ignore[arg-type]

    def predict(self, outputs: Any) -> Any:
        """A column of probabilities for each class."""
        logits = self.logits(outputs)
        return sigmoid(logits * np.array([-1.0, 1.0])) if self.width == 1 else softmax(logits)

    def centred(self, outputs: Array, share: float, weights: Array | None = None) -> Self:
        """Shifted so that the second of two classes has this mean probability over these rows."""

        def log_odds(part: float) -> float:
            return float(np.log((part + 1 / len(outputs)) / (1 - part + 1 / len(outputs))))

        against, step = np.exp(np.minimum(-self.logits(outputs)[:, 0], 100)), 0.0  # the odds
        for _ in range(CENTRING_STEPS):
            chances = 1 / (1 + against * np.exp(-step))
            step += log_odds(share) - log_odds(np.average(chances, weights=weights))
        return replace(self, shift=self.shift + step)

    def calibrated(self, encoded: Array, outputs: Array, weights: Array | None) -> Self:
        """With the sharpness that suits held-out rows best, leaning towards 1 when they are few.

        The labels are smoothed by about one row's worth (Platt, 1999), since a hundred rows without an error
        cannot vouch for odds of a million to one.

        A rare class also needs a shift: Adam damps its few large gradients, so networks understate it.
        """
        import scipy.optimize  # slow to import, and prediction never needs it

        def sharpened(log_sharpness: float) -> Any:
            head = replace(self, sharpness=float(np.exp(log_sharpness)))
            if self.rare is None:
                return head
            return head.centred(outputs, np.average(encoded[:, 0], weights=weights), weights)

        def cost(log_sharpness: float) -> float:
            losses = sharpened(log_sharpness).loss(encoded, outputs, 1 / (len(outputs) + 2))
            return float(np.average(losses, weights=weights) + log_sharpness**2 / len(losses))

        best = scipy.optimize.minimize_scalar(cost, bounds=(-5, 2), options={"xatol": 0.01})
        return cast(Self, sharpened(best.x))


@dataclass(frozen=True, eq=False)
class Values:
    """A network's output counts standard deviations from the mean, so zero predicts the baseline."""

    mean: float
    spread: float
    floor: float  # 0 for a target that was never negative, and otherwise −∞
    errors: Array | None = None  # the sizes of held-out errors, ascending: all, or evenly spaced ones

    width = 1

    @classmethod
    def learn(cls, y: Array, weights: Array | None) -> Self:
        mean = float(np.average(y, weights=weights))
        spread = float(np.sqrt(np.average((y - mean) ** 2, weights=weights)))
        return cls(mean, spread, 0.0 if y.min() >= 0 else -np.inf)

    def encode(self, y: Array) -> Array:
        return (y - self.mean) / (self.spread or 1.0)

    def loss(self, encoded: Any, outputs: Any, smoothing: float = 0.0) -> Any:
        return SquaredError()(encoded, outputs).sum(axis=1)

    def predict(self, outputs: Any) -> Any:
        return np.maximum(outputs * self.spread + self.mean, self.floor)

    def calibrated(self, encoded: Array, outputs: Array, weights: Array | None) -> Self:
        errors = np.sort(abs(encoded * self.spread + self.mean - self.predict(outputs)), axis=None)
        ranks = np.unique(np.ceil(np.arange(1, 2000) * (len(errors) + 1) / 2000).astype(int))
        return replace(self, errors=errors if len(errors) < 2000 else errors[ranks - 1])

    def interval(self, prediction: Array, coverage: float, beyond: Any = 0.0) -> tuple[Array, Array]:
        """Split conformal: a new error is as likely to take any rank among the held-out ones.

        That fails `beyond` the data. There the target may have moved by its own spread for each of the
        inputs' standard deviations, as it would along a straight line.
        """
        errors = np.empty(0) if self.errors is None else self.errors
        rank = int(np.ceil(coverage * (len(errors) + 1) - 1e-9))
        if rank > len(errors):
            raise DataError(
                f"The held-out rows support a coverage of up to {len(errors) / (len(errors) + 1):.4g}, "
                f"not {coverage}. Ask for less, or train on more rows."
            )
        reach = errors[rank - 1] + NormalDist().inv_cdf((1 + coverage) / 2) * self.spread * beyond
        return np.maximum(prediction - reach, self.floor), prediction + reach


Head = Classes | Values


def each_head(heads: Sequence[Head], outputs: Any) -> Iterator[tuple[Head, Any]]:
    """Each head with its own columns of a network's outputs."""
    start = 0
    for head in heads:
        yield head, outputs if len(heads) == 1 else outputs[:, start : start + head.width]
        start += head.width


def total_loss(heads: Sequence[Head], encoded: Any, outputs: Any, smoothing: float = 0.0) -> Any:
    """For each row, over all targets. `encoded` has a column for each."""
    losses = [
        head.loss(encoded[:, n : n + 1], own, smoothing)
        for n, (head, own) in enumerate(each_head(heads, outputs))
    ]
    return sum(losses[1:], losses[0])
