"""What each column is worth to a model, and how the prediction follows it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.insight.subject import Rows, Subject
from nervo.insight.wording import aligned, cell_text, number
from nervo.parts.checks import check_count

POINTS = 25
MOST_LEVELS = 12
ROWS_PER_POINT = 400


@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    """The columns from the most important down.

    `values` is the rise in loss when one is shuffled, as a share of the loss of a constant prediction. For a
    regression that is the fall in R².
    """

    columns: list[str]
    values: Array
    errors: Array  # the standard error of each, over the rows

    def __repr__(self) -> str:
        lines = zip(self.columns, self.values, self.errors, strict=True)
        return aligned([(name, f"{value:z.3f} ± {error:.3f}") for name, value, error in lines])


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """Partial dependence: the mean prediction when every row is given each of `values` in this column."""

    column: str
    values: Array  # numbers or dates in ascending order, or the commonest categories as text
    prediction: Array  # for each value; with several outputs, a row of them
    outputs: list[str]

    def __repr__(self) -> str:
        means = self.prediction.reshape(len(self.values), -1)
        lines = [(cell_text(x), *map(number, row)) for x, row in zip(self.values, means, strict=True)]
        return aligned([(self.column, *self.outputs), *lines])


def importance(subject: Subject, rows: Rows, repeats: int = 3) -> Importance:
    check_count("repeats", repeats)
    if len(rows) < 2:
        raise DataError("Importance comes from shuffling a column among the rows, so it needs at least two.")
    rng = np.random.default_rng(0)
    usual = subject.losses(rows.truth, subject.predict(rows.matrix))
    rises = np.zeros((len(subject.columns), len(rows)))
    shuffled = rows.matrix.copy()
    for _ in range(repeats):
        cycle = rng.permutation(len(rows))
        donors = np.roll(cycle, 1)[np.argsort(cycle)]  # no row keeps its own value
        for column in np.unique(subject.sources):
            features = subject.sources == column
            shuffled[:, features] = rows.matrix[:, features][donors]
            rises[column] += (subject.losses(rows.truth, subject.predict(shuffled)) - usual) / repeats
            shuffled[:, features] = rows.matrix[:, features]
    order = np.argsort(-rises.mean(axis=1), kind="stable")
    errors = rises.std(axis=1, ddof=1) / len(rows) ** 0.5
    return Importance([subject.columns[n] for n in order], rises.mean(axis=1)[order], errors[order])


def effect(subject: Subject, rows: Rows, column: int) -> Effect:
    name, cells = subject.columns[column], rows.cells[column]
    if cells is None:
        raise DataError(f"The model does not use column {name!r}, so it has no effect.")
    if cells.dtype == object:
        cells = np.array(list(map(cell_text, cells)), object)
        donors = np.array([np.argmax(cells == x) for x, _ in Counter(cells).most_common(MOST_LEVELS)])
    else:
        donors = _along_range(cells)
    if not len(donors):
        raise DataError(f"Column {name!r} has no value in these rows.")
    features, others = subject.sources == column, rows.sample(ROWS_PER_POINT).matrix
    means = []
    for donor in donors:
        others[:, features] = rows.matrix[donor, features]
        means.append(subject.predict(others).mean(axis=0))
    prediction = np.array(means)
    return Effect(
        name, cells[donors], prediction[:, 0] if len(means[0]) == 1 else prediction, subject.outputs
    )


def _along_range(cells: Array) -> Array:
    """Rows whose values cover the column but for its far ends: half evenly by rank, and half by size."""
    present = np.flatnonzero(~np.isnan(cells))
    order = present[np.argsort(cells[present], kind="stable")]
    if len(distinct := np.unique(cells[order], return_index=True)[1]) <= POINTS:
        return order[distinct]
    sizes = cells[order].astype(float)
    by_rank = np.linspace(0.005 * len(order), 0.995 * len(order), POINTS // 2 + 1).astype(int)
    by_size = sizes.searchsorted(np.linspace(sizes[by_rank[0]], sizes[by_rank[-1]], POINTS // 2))
    return np.asarray(order[np.unique(sizes.searchsorted(sizes[np.r_[by_rank, by_size]]))])
