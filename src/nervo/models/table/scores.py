"""Scores of predictions, beside those of a model that ignores its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nervo.backends import Array
from nervo.models.table.heads import Classes, Head, each_head, total_loss

STANDARD_ERRORS = 2.0


@dataclass(frozen=True)
class Evaluation:
    """With several targets, each score is their mean. A score that these rows cannot give is NaN."""

    scores: dict[str, float]
    baseline: dict[str, float]  # of always predicting the training rows' mean, or their classes' shares
    rows: int
    beats_baseline: bool  # by more than chance would


def evaluate(heads: Sequence[Head], encoded: Array, outputs: Array, weights: Array | None) -> Evaluation:
    blank = np.zeros_like(outputs)
    gains = total_loss(heads, encoded, blank) - total_loss(heads, encoded, outputs)
    shares = np.full(len(gains), 1 / len(gains)) if weights is None else weights / weights.sum()
    gain = shares @ gains
    error = np.sqrt(((shares * (gains - gain)) ** 2).sum())
    scores, baseline = (_mean_scores(heads, encoded, each, weights) for each in (outputs, blank))
    return Evaluation(scores, baseline, len(gains), bool(gain > STANDARD_ERRORS * error))


def _mean_scores(
    heads: Sequence[Head], encoded: Array, outputs: Array, weights: Array | None
) -> dict[str, float]:
    each = [
        _scores(head, y, own, weights)
        for y, (head, own) in zip(encoded.T, each_head(heads, outputs), strict=True)
    ]
    return {name: float(np.mean([scores.get(name, np.nan) for scores in each])) for name in each[0]}


def _scores(head: Head, y: Array, outputs: Array, weights: Array | None) -> dict[str, float]:
    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    prediction = head.predict(outputs)
    if isinstance(head, Classes):
        return {
            "auc": _auc(y, prediction, weights),
            "log_loss": mean(head.loss(y[:, None], outputs)),
            "accuracy": mean(prediction.argmax(axis=1) == y),
        }
    y = y * (head.spread or 1.0) + head.mean
    squared, variance = mean((y - prediction[:, 0]) ** 2), mean((y - mean(y)) ** 2)
    r2 = 1 - squared / variance if variance > 0 else np.nan
    return {"rmse": squared**0.5, "mae": mean(abs(y - prediction[:, 0])), "r2": r2}


def _auc(y: Array, probabilities: Array, weights: Array | None) -> float:
    """With more than two classes, the mean over those present of each against the rest."""
    present = np.unique(y if weights is None else y[weights > 0]).astype(int)
    if len(present) < 2:
        return np.nan
    classes = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([_area(y == code, probabilities[:, code], weights) for code in classes]))


def _area(positive: Array, score: Array, weights: Array | None) -> float:
    """The chance that a positive row outscores a negative one, with ties counted as half."""
    level = np.unique(score, return_inverse=True)[1]
    weights = np.ones(len(score)) if weights is None else weights
    ups, downs = np.bincount(level, weights * positive), np.bincount(level, weights * ~positive)
    return float(ups @ (np.cumsum(downs) - downs / 2) / (ups.sum() * downs.sum()))
