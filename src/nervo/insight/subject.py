"""Any model, seen as a function from a matrix to outputs, with the user's columns behind the matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from nervo.backends import Array
from nervo.errors import DataError
from nervo.insight.targets import Target
from nervo.insight.wording import some
from nervo.models.network import Network
from nervo.models.table.scores import Evaluation
from nervo.network import Blueprint
from nervo.training.health import Health, spread_rows

MOST_SAMPLED_CELLS = 2**25


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if scipy.sparse.issparse(values) else values)


@dataclass(frozen=True, eq=False)
class Rows:
    matrix: Any  # as the model reads it, with two axes
    # By column: floats for numbers, datetime64 for dates, objects for categories, None for one set aside.
    cells: Sequence[Array | None]
    numbers: Array  # each row's place in X
    truth: Array  # a column for each target, if y was given

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Any) -> "Rows":
        """These rows, made dense."""
        matrix = _dense(self.matrix[rows])
        cells = [None if x is None else x[rows] for x in self.cells] or list(matrix.T.astype(float))
        return Rows(matrix, cells, self.numbers[rows], self.truth[rows])

    def sample(self, most: int) -> "Rows":
        return self.take(
            spread_rows(len(self), min(most, max(MOST_SAMPLED_CELLS // self.matrix.shape[1], 2)))
        )


@dataclass(frozen=True, eq=False)
class Course:
    """What a model remembers of its training. The curves have a value for each epoch, or none."""

    loss: Array
    validation: Array
    best_epoch: int | None = None  # set if held-out rows chose the weights
    rows: int | None = None
    health: Health | None = None
    validation_is_loss: bool = True  # and not a metric with units of its own


class Subject:
    """The subclasses in `subjects` fill this in for each kind of model."""

    model: Any
    columns: list[str]
    targets: list[Target]
    networks: Sequence[Network] = ()
    sources: Array  # for each column of the matrix, the number of the user's column behind it
    typical: Array | None = None  # a row of the matrix, to compare others with
    typical_words = "the mean of the training rows"
    course = Course(np.empty(0), np.empty(0))
    evaluation: Evaluation | None = None  # on rows that were held out in training
    aims_at_mean = True  # or else its loss makes a comparison by squared error unfair
    tunes_itself = False  # it scales its inputs, and chooses its own rate and epochs

    def read(self, X: Any, dtype: str | None = None) -> tuple[Any, Sequence[Array | None]]:
        """The matrix, and the cells unless they are its columns."""
        raise NotImplementedError

    def predict(self, matrix: Array) -> Array:
        """A column for each of `outputs`, in float64."""
        raise NotImplementedError

    def lesson(self, network: Network, rows: Rows) -> tuple[Blueprint, dict[str, Array]]:
        """One of `networks` with the loss that it was trained by, and these rows as that loss reads them."""
        raise NotImplementedError

    def matrix_of(self, numbers: Array) -> Array:
        """The matrix for rows that are given as plain numbers, in the order of `columns`."""
        return numbers

    def linear_inputs(self, rows: Rows) -> Array:
        """The matrix in a form that suits a linear model."""
        x = rows.matrix.astype(float)
        return np.asarray((x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1))

    @property
    def outputs(self) -> list[str]:
        return [name for target in self.targets for name in target.outputs]

    @property
    def task(self) -> str:
        first = self.targets[0]
        if first.name not in ("", "prediction", "y0"):
            return f"Predicting {some(target.name for target in self.targets)}"
        if first.labels is None:
            return (
                "Predicting a number"
                if len(self.targets) == 1
                else f"Predicting {len(self.targets):,} numbers"
            )
        many = (
            f"{len(self.targets):,} labels"
            if len(self.targets) > 1
            else f"one of {len(first.labels):,} classes"
        )
        return f"Predicting {many}"

    def position(self, column: str | int) -> int:
        if isinstance(column, int | np.integer) and 0 <= column < len(self.columns):
            return int(column)
        if column not in self.columns:
            raise DataError(f"The model has no column {column!r}. Its first are {self.columns[:10]}.")
        return self.columns.index(str(column))

    def rows(self, X: Any, most: int | None = None, dtype: str | None = None) -> Rows:
        """All of X's rows, which may be sparse, or a dense sample."""
        matrix, cells = self.read(X, dtype)
        count = matrix.shape[0]
        if not count:
            raise DataError("X has no rows.")
        rows = Rows(matrix, cells, np.arange(count), np.empty((count, 0)))
        return rows if most is None else rows.sample(most)

    def labelled(self, X: Any, y: Any, most: int | None = None) -> Rows:
        rows = self.rows(X)
        array = _dense(y)
        if array.shape[:1] != (len(rows),):
            raise DataError(f"X has {len(rows)} rows, so y must have too, but it has shape {array.shape}.")
        if array.ndim == 2 and hasattr(y, "columns"):  # each of a frame's columns has its own type
            columns = [np.asarray(y[name]) for name in getattr(y, "column_names", y.columns)]
        else:
            columns = list(array.reshape(len(rows), -1).T)
        rows = self._scorable(replace(rows, truth=self._truth(columns)))
        return rows if most is None else rows.sample(most)

    def _scorable(self, rows: Rows) -> Rows:
        return rows

    def _truth(self, columns: list[Array]) -> Array:
        if len(columns) != len(self.targets):
            raise DataError(f"y has {len(columns)} columns, but the model has {len(self.targets)} targets.")
        return np.column_stack([target.encode(y) for target, y in zip(self.targets, columns, strict=True)])

    def predict_all(self, rows: Rows) -> Array:
        """The prediction for any number of rows, even sparse ones."""
        size = max(MOST_SAMPLED_CELLS // rows.matrix.shape[1], 1)
        parts = (rows.matrix[first : first + size] for first in range(0, len(rows), size))
        return np.concatenate([self.predict(_dense(part)) for part in parts])

    def constant(self, truth: Array) -> Array:
        """The best prediction that ignores the inputs, for each of these rows."""
        row = np.concatenate([target.constant(y) for target, y in zip(self.targets, truth.T, strict=True)])
        return np.broadcast_to(row, (len(truth), len(row)))

    def losses(self, truth: Array, prediction: Array) -> Array:
        """Each row's loss over all targets, in units that make the constant's mean loss 1."""
        return np.asarray(self.losses_by_target(truth, prediction).mean(axis=0))

    def losses_by_target(self, truth: Array, prediction: Array) -> Array:
        constant = self.constant(truth)
        each = [
            target.losses(y, prediction) / (target.losses(y, constant).mean() or 1.0)
            for target, y in zip(self.targets, truth.T, strict=True)
        ]
        return np.array(each)
