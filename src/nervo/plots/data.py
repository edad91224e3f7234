"""Plots of a model among its data. With several targets, they show the first."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from nervo.backends import Array
from nervo.errors import DataError
from nervo.insight.subject import Rows, Subject
from nervo.insight.subjects import subject_of
from nervo.insight.wiring import first_planes
from nervo.parts.checks import check_range
from nervo.parts.losses import Gaussian
from nervo.plots.canvas import QUIET, UP, canvas, label, legend
from nervo.training.health import look_inside, stages

MOST_POINTS = 2000
GRID = 200
MOST_NAMED_CLASSES = 10


def fitted_curve(model: Any, X: Any, y: Any, *, coverage: float = 0.9, ax: Axes | None = None) -> Axes:
    """A regression on one numeric column, with an interval that should hold this share of new rows.

    It is the model's own if it has one. Otherwise it comes from these rows' errors, so hold them out.
    """
    check_range("coverage", coverage, 0, 1, "()")
    subject = subject_of(model)
    rows, target = subject.labelled(X, y, MOST_POINTS), subject.targets[0]
    if target.labels is not None:
        raise DataError("fitted_curve is for a regression. For classes, use decision_boundary or effect.")
    (x,) = _numbers(subject, rows, 1)
    grid = np.linspace(np.nanmin(x), np.nanmax(x), 2 * GRID)
    matrix = subject.matrix_of(grid[:, None])
    curve = target.answer(subject.predict(matrix))
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(grid[:, None], coverage).reshape(len(grid), -1)[:, :2].T
    else:
        reach = _reach(subject, rows, matrix, coverage)
        low, high = curve - reach, curve + reach
    ax = canvas(ax)
    band = ax.fill_between(grid, low, high, color=UP, alpha=0.15, linewidth=0)
    points = ax.scatter(x, rows.truth[:, 0], s=10, color=QUIET, alpha=0.6, linewidths=0)
    legend(ax, [points, *ax.plot(grid, curve, color=UP), band], ["rows", "model", f"{coverage:.0%} interval"])
    return label(ax, subject.columns[0], target.name)


def _reach(subject: Subject, rows: Rows, matrix: Array, coverage: float) -> Any:
    from scipy.special import ndtri

    if isinstance((network := subject.networks[0]).blueprint.loss, Gaussian):
        return ndtri((1 + coverage) / 2) * network.predict(matrix)[:, len(subject.targets)]
    return np.quantile(abs(rows.truth[:, 0] - subject.predict(rows.matrix)[:, 0]), coverage, method="higher")


def decision_boundary(model: Any, X: Any, y: Any, *, unit_lines: bool = True, ax: Axes | None = None) -> Axes:
    """The predictions over two numeric columns, with a line where each first-layer unit's score is 0."""
    subject = subject_of(model)
    rows, target = subject.labelled(X, y, MOST_POINTS), subject.targets[0]
    cells = _numbers(subject, rows, 2)
    margins = [0.1 * (np.nanmax(x) - np.nanmin(x)) or 1.0 for x in cells]
    spans = [(np.nanmin(x) - margin, np.nanmax(x) + margin) for x, margin in zip(cells, margins, strict=True)]
    a, b = np.meshgrid(*(np.linspace(*span, GRID) for span in spans))
    prediction = subject.predict(subject.matrix_of(np.column_stack([a.ravel(), b.ravel()])))
    ax, answers = canvas(ax), target.answer(prediction).reshape(a.shape)
    if target.labels is None:
        ax.contourf(a, b, answers, 20, alpha=0.4)
    else:
        colours = ListedColormap([f"C{n}" for n in range(len(target.labels))])
        ax.pcolormesh(
            a, b, answers, cmap=colours, vmin=-0.5, vmax=colours.N - 0.5, alpha=0.15, rasterized=True
        )
    for *weights, bias in first_planes(subject) if unit_lines else ():
        if length := np.dot(weights, weights):
            nearest = -bias * np.array(weights) / length
            along = nearest + np.array([-weights[1], weights[0]]) / length**0.5
            ax.axline(tuple(nearest), tuple(along), color=QUIET, linewidth=0.7, linestyle="--", alpha=0.7)
    _scatter(ax, subject, rows, *cells)
    ax.set(xlim=spans[0], ylim=spans[1])
    return label(ax, *subject.columns)


def hidden_features(model: Any, X: Any, y: Any, *, layer: int = -1, ax: Axes | None = None) -> Axes:
    """The rows as a hidden layer sees them: its two units, or else its first two principal components.

    Hidden layers are counted from 0, or from the last if negative.
    """
    subject = subject_of(model)
    rows, hidden = subject.labelled(X, y, MOST_POINTS), []
    for network in subject.networks[:1]:
        blueprint, data = subject.lesson(network, rows)
        seen = look_inside(blueprint, network.weights, data, np.arange(len(rows)), network.runtime.dtype)
        hidden = [seen[f"values.{number}"].reshape(len(rows), -1) for number in stages(seen)[:-1]]
    if not -len(hidden) <= layer < len(hidden):
        raise DataError(f"There is no hidden layer {layer}: this model has {len(hidden)}, counted from 0.")
    values, names = hidden[layer], ("unit 0", "unit 1")
    if values.shape[1] > 2:
        left, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
        values, names = (left * sizes)[:, :2], ("first principal component", "second principal component")
    ax = canvas(ax)
    _scatter(ax, subject, rows, *np.pad(values, ((0, 0), (0, 2 - values.shape[1]))).T)
    return label(ax, *names)


def _numbers(subject: Subject, rows: Rows, count: int) -> list[Array]:
    numeric = [x for x in rows.cells if x is not None and x.dtype.kind == "f"]
    if not len(numeric) == len(subject.columns) == count:
        raise DataError(
            f"This plot needs a model of just {count} numeric column{'s' * (count > 1)}, and this one has "
            f"{len(subject.columns):,}, of which it uses {len(numeric):,} as numbers. Plot an effect instead."
        )
    return numeric


def _scatter(ax: Axes, subject: Subject, rows: Rows, x: Array, y: Array) -> None:
    labels, truth = subject.targets[0].labels, rows.truth[:, 0]
    style: dict[str, Any] = {"s": 18, "edgecolors": "white", "linewidths": 0.4, "zorder": 3}
    if labels is None:
        ax.scatter(x, y, c=truth, **style)
        return
    each = [ax.scatter(x[truth == n], y[truth == n], color=f"C{n}", **style) for n in range(len(labels))]
    if len(labels) <= MOST_NAMED_CLASSES:
        legend(ax, each, labels)
