"""What a model predicts, in one form for every kind of model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError

LEAST_CHANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Target:
    """A quantity or a set of classes. Its methods take a whole prediction, and class numbers as truth."""

    name: str
    start: int  # its first column in a prediction
    labels: Array | None = None  # two classes share one column, which is the second's
    margins: bool = False  # the classes have scores that are no probabilities

    @property
    def width(self) -> int:
        return 1 if self.labels is None or len(self.labels) == 2 else len(self.labels)

    @property
    def outputs(self) -> list[str]:
        """A name for each of its columns."""
        if self.labels is None:
            return [self.name]
        return [self.output(number) for number in range(len(self.labels))[-self.width :]]

    def output(self, number: int) -> str:
        """The name of this class's score."""
        label = self.shown(number)
        if self.margins:
            return f"margin for {self.name} {label}" if self.name else f"margin for {label}"
        return f"probability that {self.name} is {label}" if self.name else f"probability of {label}"

    def own(self, prediction: Array) -> Array:
        return prediction[:, self.start : self.start + self.width]

    def by_class(self, prediction: Array) -> Array:
        own = self.own(prediction)
        return np.hstack([(0 if self.margins else 1) - own, own]) if self.width == 1 else own

    def answer(self, prediction: Array) -> Array:
        """The predicted value, or class number."""
        return prediction[:, self.start] if self.labels is None else self.by_class(prediction).argmax(axis=1)

    def shown(self, answer: float) -> Any:
        return answer if self.labels is None else self.labels[int(answer)]

    def encode(self, y: Array) -> Array:
        if self.labels is None:
            try:
                values = y.astype(float)
            except (TypeError, ValueError) as error:
                raise DataError(f"y must hold numbers ({error}).") from None
            if not np.isfinite(values).all():
                raise DataError("y has a gap or an infinite value. Leave those rows out.")
            return values
        numbers = {label: number for number, label in enumerate(self.labels.tolist())}
        try:
            return np.array([numbers[label] for label in y.tolist()], float)
        except KeyError as error:
            raise DataError(f"y holds {error.args[0]!r}, which is not one of the model's classes.") from None

    def losses(self, truth: Array, prediction: Array) -> Array:
        """For each row: the squared error, the log loss or, with margins, whether it is wrong."""
        if self.labels is None:
            return np.asarray(np.square(truth - self.answer(prediction)))
        if self.margins:
            return np.asarray(truth != self.answer(prediction), float)
        chances = self.by_class(prediction)[np.arange(len(truth)), truth.astype(int)]
        return np.asarray(-np.log(np.maximum(chances, LEAST_CHANCE)))

    def constant(self, truth: Array) -> Array:
        """Its columns of the best prediction that ignores the inputs."""
        if self.labels is None:
            return np.asarray(truth.mean(keepdims=True))
        shares = np.bincount(truth.astype(int), minlength=len(self.labels)) / len(truth)
        return np.asarray(self.from_chances(shares[None])[0])

    def from_chances(self, chances: Array) -> Array:
        """Its columns of a prediction, from a probability for each class."""
        return chances[:, -self.width :] - (0.5 if self.margins else 0)
