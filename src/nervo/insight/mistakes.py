"""The report's pictures of how a model errs on one target."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from nervo.backends import Array
from nervo.insight.charts import Bar, Bars, Chart, Series
from nervo.insight.targets import Target
from nervo.insight.wording import cell_text, number
from nervo.training.health import spread_rows

MOST_CLASSES_IN_MATRIX = 7
MOST_MIX_UPS = 8
MOST_DOTS = 1200
MOST_POINTS = 200
MOST_POOLED_SCORES = 200_000
ROWS_PER_BIN = 25
DIAGONAL = Series("guide", np.array([0.0, 1.0]), np.array([0.0, 1.0]))


@dataclass(frozen=True, eq=False)
class Confusion:
    labels: list[str]
    counts: Array  # truth × prediction

    @property
    def is_wide(self) -> bool:
        return len(self.labels) > 3

    @property
    def shares(self) -> Array:
        return np.asarray(self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1))


def error_figures(target: Target, y: Array, prediction: Array) -> list[Chart | Bars | Confusion]:
    if target.labels is None:
        return [*_residuals(y, target.answer(prediction))]
    labels, truth = list(map(cell_text, target.labels)), y.astype(int)
    figures = [_confusion(labels, truth, target.answer(prediction))]
    if len(np.unique(truth)) < 2:
        return [*figures]
    pooled = _pooled(labels, truth, target.by_class(prediction))
    return [*figures, _roc(*pooled), *([] if target.margins else [_calibration(*pooled)])]


def _confusion(labels: list[str], truth: Array, answer: Array) -> Confusion | Bars:
    pairs, size = truth * len(labels) + answer, len(labels)
    if size <= MOST_CLASSES_IN_MATRIX:
        return Confusion(labels, np.bincount(pairs, minlength=size**2).reshape(size, size))
    wrong, counts = np.unique(pairs[truth != answer], return_counts=True)
    bars = [
        Bar(f"{labels[wrong[n] // size]} as {labels[wrong[n] % size]}", counts[n], f"{counts[n]:,}")
        for n in np.argsort(-counts, kind="stable")[:MOST_MIX_UPS]
    ]
    return Bars(
        "Commonest confusions", bars, f"{counts.sum():,} of {len(truth):,} rows are given a wrong class."
    )


def _pooled(labels: list[str], truth: Array, scores: Array) -> tuple[Array, Array, str]:
    """Whether a class is the true one, and its score: for the second of two classes, or else for them all."""
    if len(labels) == 2:
        return truth == 1, scores[:, 1], labels[1]
    rows = spread_rows(len(truth), MOST_POOLED_SCORES // len(labels))
    return (truth[rows, None] == np.arange(len(labels))).ravel(), scores[rows].ravel(), "each class"


def _roc(is_so: Array, scores: Array, what: str) -> Chart:
    alarms, found, _ = roc_curve(is_so, scores)
    kept = np.unique((alarms + found).searchsorted(np.linspace(0, 2, MOST_POINTS)).clip(max=len(found) - 1))
    series = [DIAGONAL, Series("line", alarms[kept], found[kept])]
    caption = f"Finding {what}, at every threshold. The diagonal is chance."
    return Chart("ROC curve", ("false alarms", "found"), series, caption, "xy")


def _calibration(is_so: Array, stated: Array, what: str) -> Chart:
    count = int(np.clip(len(stated) // ROWS_PER_BIN, 2, 10))
    bins = np.minimum(stated * count, count - 1).astype(int)
    full = [rows for n in range(count) if (rows := bins == n).sum() >= min(ROWS_PER_BIN, len(stated) / 10)]
    x, y = (np.array([values[rows].mean() for rows in full]) for values in (stated, is_so))
    series = [DIAGONAL, Series("line", x, y), Series("marks", x, y)]
    caption = f"On the diagonal, the probabilities of {what} mean what they say."
    return Chart("Calibration", ("stated probability", "how often it was so"), series, caption, "xy")


def _residuals(y: Array, answer: Array) -> list[Chart]:
    shown, errors = spread_rows(len(y), MOST_DOTS), y - answer
    ends = np.array([min(y[shown].min(), answer[shown].min()), max(y[shown].max(), answer[shown].max())])
    sample = f" {len(shown):,} rows are drawn." * (len(shown) < len(y))
    reach = float(np.quantile(abs(errors), 0.99)) or 1.0
    counts, edges = np.histogram(errors, int(np.clip(len(y) ** 0.5, 5, 41)) | 1, (-reach, reach))
    typical, most = map(number, np.quantile(abs(errors), [0.5, 0.9]))
    own = np.array([answer[shown].min(), answer[shown].max()])
    return [
        Chart(
            "Actual against predicted",
            ("predicted", "actual"),
            [Series("dots", answer[shown], y[shown]), Series("guide", ends, ends)],
            f"A perfect model lies on the diagonal.{sample}",
        ),
        Chart(
            "Residuals",
            ("predicted", "actual − predicted"),
            [Series("dots", answer[shown], errors[shown]), Series("guide", own, np.zeros(2))],
            "A bend means a bias, and a fan means that some rows are harder.",
        ),
        Chart(
            "Spread of the errors",
            ("actual − predicted", "share of rows"),
            [Series("area", np.repeat(edges, 2), np.r_[0, np.repeat(counts, 2), 0] / len(y))],
            f"Half of the rows are within {typical}, and nine in ten within {most}.",
            "y",
        ),
    ]
