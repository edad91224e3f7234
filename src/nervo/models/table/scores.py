"""Scores of predictions, beside those of a model that ignores its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nervo.backends import Array
from nervo.models.table.heads import Classes, Head, each_head, total_loss
from nervo.models.table.ranking import Ranking

CONFIDENCE = 0.977  # two standard errors, given many rows
FEWEST_UNITS = 6  # fewer could all be right by the toss of a coin
# Holding out a row tilts a small table's model against it, so there rows of different folds do not compare.
ENOUGH_TO_POOL = 200


@dataclass(frozen=True)
class Evaluation:
    """With several targets, each score is their mean. A score that these rows cannot give is NaN."""

    scores: dict[str, float]
    baseline: dict[str, float]  # of always predicting the training rows' mean, or their classes' shares
    rows: int
    beats_baseline: bool  # by more than chance would


def evaluate(
    heads: Sequence[Head],
    encoded: Array,
    outputs: Array,
    weights: Array | None,
    *,
    units: Array | None = None,
    parts: Array | None = None,
) -> Evaluation:
    """Each of the `units` is one piece of evidence, and each of the `parts` had its own model."""
    scores = _mean_scores(heads, encoded, outputs, weights, parts)
    plain = [replace(head, shift=0.0) if isinstance(head, Classes) else head for head in heads]
    baseline = _mean_scores(plain, encoded, np.zeros_like(outputs), weights, parts)
    return Evaluation(scores, baseline, len(outputs), beats_baseline(heads, encoded, outputs, weights, units))


def beats_baseline(
    heads: Sequence[Head], encoded: Array, outputs: Array, weights: Array | None, units: Array | None
) -> bool:
    """A one-sided t-test of the fall in loss."""
    from scipy.special import stdtrit

    # A shift is fitted to the held-out rows' shares. That is no skill, so the baseline gets one too.
    constants = [
        replace(head, shift=0.0).centred(np.zeros((len(y), 1)), np.average(y, weights=weights), weights)
        if isinstance(head, Classes) and head.shift
        else head
        for head, y in zip(heads, encoded.T, strict=True)
    ]
    gains = total_loss(constants, encoded, np.zeros_like(outputs)) - total_loss(heads, encoded, outputs)
    shares = np.full(len(gains), 1 / len(gains)) if weights is None else weights / weights.sum()
    units = np.arange(len(gains)) if units is None else units
    count = np.count_nonzero(np.bincount(units, shares))
    if count < FEWEST_UNITS:
        return False
    gain = shares @ gains
    error = np.sqrt((np.bincount(units, shares * (gains - gain)) ** 2).sum() * count / (count - 1))
    return bool(gain > stdtrit(count - 1, CONFIDENCE) * error)


def _mean_scores(
    heads: Sequence[Head], encoded: Array, outputs: Array, weights: Array | None, parts: Array | None
) -> dict[str, float]:
    weights = np.ones(len(outputs)) if weights is None else weights
    each = [
        _scores(head, y, own, weights, parts)
        for y, (head, own) in zip(encoded.T, each_head(heads, outputs), strict=True)
    ]
    shared = [name for name in each[0] if all(name in scores for scores in each)]
    return {name: float(np.mean([scores[name] for scores in each])) for name in shared}


def _scores(head: Head, y: Array, outputs: Array, weights: Array, parts: Array | None) -> dict[str, float]:
    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    prediction = head.predict(outputs)
    if isinstance(head, Classes):
        scores = {"auc": _auc(y, prediction, weights, parts if len(y) < ENOUGH_TO_POOL else None)}
        if head.rare is not None:
            ranking = Ranking.of(y == head.rare, prediction[:, head.rare], weights)
            scores |= {"average_precision": ranking.average_precision, "lift": ranking.lift}
        return scores | {
            "log_loss": mean(head.loss(y[:, None], outputs)),
            "accuracy": mean(prediction.argmax(axis=1) == y),
        }
    y = y * (head.spread or 1.0) + head.mean
    squared, variance = mean((y - prediction[:, 0]) ** 2), mean((y - mean(y)) ** 2)
    r2 = 1 - squared / variance if variance > 0 else np.nan
    return {"rmse": squared**0.5, "mae": mean(abs(y - prediction[:, 0])), "r2": r2}


def _auc(y: Array, probabilities: Array, weights: Array, parts: Array | None) -> float:
    """With more than two classes, the mean over those present of each against the rest."""
    present = np.unique(y[weights > 0]).astype(int)
    if len(present) < 2:
        return np.nan
    classes = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([_area(y == code, probabilities[:, code], weights, parts) for code in classes]))


def _area(positive: Array, score: Array, weights: Array, parts: Array | None) -> float:
    """The chance that a positive row outscores a negative one of the same part, if any part has both."""
    choices = [slice(None)] if parts is None else [parts == part for part in np.unique(parts)]
    won, pairs = np.sum([Ranking.of(positive[x], score[x], weights[x]).pairs for x in choices], axis=0)
    return float(won / pairs) if pairs else _area(positive, score, weights, None)
