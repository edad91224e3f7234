"""Shapley values: share out the distance from a baseline to each prediction among the user's columns.

A column is switched from a background row's value to the row's own, with all of its features at once, so
categories need no gradient. The compiled predictor runs on every mixture of the two rows that is tried.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.insight.subject import Rows, Subject
from nervo.insight.targets import Target
from nervo.insight.wording import aligned, cell_text, number
from nervo.parts.checks import check_count
from nervo.training.health import column_means

MOST_COLUMNS = 2000
MOST_BACKGROUND_ROWS = 100
CELLS_AT_ONCE = 2**19
SHOWN_COLUMNS = 12


@dataclass(frozen=True)
class Reason:
    column: str
    cell: Any
    amount: float

    @property
    def value(self) -> str:
        return cell_text(self.cell)

    def __str__(self) -> str:
        return f"{self.column} = {self.value} ({number(self.amount, signed=True)})"


@dataclass(frozen=True)
class Account:
    """How one output got from the baseline to the prediction. The strongest reason is first."""

    output: str
    baseline: float
    prediction: float
    reasons: list[Reason]

    def __str__(self) -> str:
        lines = [(x.column, x.value, number(x.amount, signed=True)) for x in self.reasons[:SHOWN_COLUMNS]]
        heading = f"{self.output}: {number(self.prediction)}, from a baseline of {number(self.baseline)}"
        return f"{heading}\n{aligned(lines)}".strip()


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`baseline + values.sum(axis=1)` is `prediction`. Several outputs add a last axis to each."""

    values: Array  # rows × columns
    baseline: Any
    prediction: Array
    columns: list[str]
    outputs: list[str]
    baseline_words: str  # what the baseline is the prediction for
    cells: Sequence[Array | None]
    targets: Sequence[Target]

    def account(self, row: int, target: int = 0, choice: int | None = None) -> Account:
        """One row's story: of a value, or of one class by its number, by default the predicted one."""
        own = self.targets[target]
        ends = np.vstack([np.ravel(self.baseline), np.ravel(self.prediction[row])])
        amounts = own.own(self.values[row].reshape(len(self.columns), -1))
        if own.labels is None:
            name, ends, amounts = own.name, own.answer(ends), amounts[:, 0]
        else:
            choice = int(own.answer(ends)[1]) if choice is None else choice
            amounts = np.hstack([-amounts, amounts]) if own.width == 1 else amounts
            name, ends, amounts = own.output(choice), own.by_class(ends)[:, choice], amounts[:, choice]
        reasons = [
            Reason(self.columns[n], cells[row], float(amounts[n]))
            for n in np.argsort(-abs(amounts), kind="stable").tolist()
            if amounts[n] and (cells := self.cells[n]) is not None
        ]
        return Account(name, float(ends[0]), float(ends[1]), reasons)

    def mean_sizes(self) -> dict[str, float]:
        """Each column's mean absolute attribution, the largest first."""
        sizes = abs(self.values).reshape(len(self.values), len(self.columns), -1).mean(axis=(0, 2))
        return {self.columns[n]: float(sizes[n]) for n in np.argsort(-sizes, kind="stable")}

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, for that package's plots."""
        import shap

        numeric = all(x is not None and x.dtype.kind == "f" for x in self.cells)
        data = np.full(self.values.shape[:2], None, float if numeric else object)
        for column, cells in enumerate(self.cells):
            if cells is not None:
                data[:, column] = cells if cells.dtype.kind == "f" else list(map(cell_text, cells))
        return shap.Explanation(
            self.values,
            np.broadcast_to(self.baseline, self.prediction.shape).copy(),
            data,
            feature_names=self.columns,
            output_names=self.outputs if len(self.outputs) > 1 else None,
        )

    def __repr__(self) -> str:
        if len(self.values) > 1:
            sizes = list(self.mean_sizes().items())[:SHOWN_COLUMNS]
            table = aligned([(name, number(size)) for name, size in sizes])
            return f"Mean size of each column's attribution, over {len(self.values):,} rows:\n{table}"
        return "\n\n".join(str(self.account(0, n)) for n in range(len(self.targets)))


def explain(subject: Subject, X: Any, background: Any = None, permutations: int = 16) -> Explanation:
    check_count("permutations", permutations)
    if background is None:
        return attribute(subject, subject.rows(X), permutations=permutations)
    return attribute(subject, subject.rows(X), subject.rows(background, MOST_BACKGROUND_ROWS), permutations)


def attribute(
    subject: Subject, rows: Rows, background: Rows | None = None, permutations: int = 16
) -> Explanation:
    used, groups = np.unique(subject.sources, return_inverse=True)
    if len(used) > MOST_COLUMNS:
        raise DataError(f"Predictions can be explained by up to {MOST_COLUMNS:,} columns, not {len(used):,}.")
    starts, words = _starts(subject, rows, background)
    rows, rng = rows.take(slice(None)), np.random.default_rng(0)
    pairs = -(-permutations // (2 * len(starts)))
    baselines, prediction = subject.predict(starts), subject.predict(rows.matrix)
    shares = np.zeros((len(used), *prediction.shape))
    for start, baseline in zip(starts, baselines, strict=True):
        for members, weights in _coalitions(len(used), pairs, rng):
            size = max(CELLS_AT_ONCE // (len(members) * max(len(groups), len(baseline))), 1)
            for part in (slice(first, first + size) for first in range(0, len(rows), size)):
                outputs = np.empty((len(members), *prediction[part].shape))
                outputs[0], outputs[-1] = baseline, prediction[part]  # of none and of all, which are known
                if len(members) > 2:
                    mixed = _mixtures(rows.matrix[part], start, members[1:-1, groups])
                    outputs[1:-1] = subject.predict(mixed).reshape(outputs[1:-1].shape)
                shares[:, part] += np.tensordot(weights, outputs - baseline, 1)
    shares = shares.transpose(1, 0, 2)
    # A column that never differs from the background gets exactly nothing, and not a rounding error.
    differs = np.zeros(shares.shape[:2], bool)
    np.logical_or.at(differs.T, groups, ((rows.matrix != starts[0]) | (starts != starts[0]).any(axis=0)).T)
    values = np.zeros((len(rows), len(subject.columns), prediction.shape[1]))
    values[:, used] = np.where(differs[..., None], shares / len(starts), 0.0)
    only: Any = 0 if prediction.shape[1] == 1 else slice(None)
    return Explanation(
        values[..., only],
        baselines.mean(axis=0)[only],
        prediction[:, only],
        subject.columns,
        subject.outputs,
        words,
        rows.cells,
        subject.targets,
    )


def _mixtures(matrix: Array, start: Array, switched: Array) -> Array:
    """A copy of the matrix for each row of `switched`, with `start`'s values where that row is false."""
    mixed = np.repeat(matrix[None], len(switched), axis=0)
    copies, features = np.nonzero(~switched)  # assigning whole columns is faster than a broadcast `where`
    mixed[copies, :, features] = start[features, None]
    return mixed.reshape(-1, matrix.shape[1])


def _starts(subject: Subject, rows: Rows, background: Rows | None) -> tuple[Array, str]:
    if background is not None:
        return background.matrix, f"the background's {len(background):,} rows, on average"
    if subject.typical is not None:
        return subject.typical[None].astype(rows.matrix.dtype), subject.typical_words
    if len(rows) < 2:
        raise DataError(
            "This model has no record of a typical row, which only a `fit` on several rows takes. "
            "Pass background=, with rows like the training rows."
        )
    return column_means(rows.matrix)[None].astype(rows.matrix.dtype), "the mean of the explained rows"


def _coalitions(columns: int, pairs: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Sets of columns, from none to all, and the weights that turn their outputs into Shapley values.

    All sets are tried if that costs little more than sampling. Otherwise each random order is paired with its
    reverse, which makes the result exact as far as interactions of two columns.
    """
    if 2**columns <= 4 * pairs * columns:
        members = (np.arange(2**columns)[:, None] >> np.arange(columns)) & 1 == 1
        others = members.sum(axis=1, keepdims=True) - members
        orders = np.array([columns * math.comb(columns - 1, size) for size in range(columns)])
        yield members, (np.where(members, 1.0, -1.0) / orders[others]).T
        return
    steps = np.arange(columns + 1)
    for _ in range(pairs):
        order = rng.permutation(columns)
        for ranks in (order, columns - 1 - order):
            gains = (ranks[:, None] + 1 == steps) * 1.0 - (ranks[:, None] == steps)
            yield ranks < steps[:, None], gains / (2 * pairs)
