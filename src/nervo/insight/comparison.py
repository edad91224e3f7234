"""A model's loss on some rows, beside those of a constant and of a linear model."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from nervo.backends import Array
from nervo.insight.subject import Rows, Subject
from nervo.insight.targets import Target

STANDARD_ERRORS = 2.5
LEAST_GAIN = 0.01  # of the constant's loss
LEAST_LAG = 0.03  # likewise
CLEAR_GAIN = 0.5  # likewise; this much counts however few the rows
FOLDS = 3
FEWEST_ROWS = 30
MOST_LINEAR_WEIGHTS = 3000


@dataclass(frozen=True, eq=False)
class Comparison:
    """Losses are for each row, in units that make the constant's mean 1."""

    loss: Array
    linear: Array | None  # cross-validated on these rows, unless they are too few or too wide
    beats_constant: bool
    beats_linear: bool
    trails_linear: bool

    @classmethod
    def of(cls, subject: Subject, rows: Rows, prediction: Array) -> Self:
        loss = subject.losses(rows.truth, prediction)
        gains = beats_constant(subject, rows, prediction) or not subject.aims_at_mean
        if not subject.aims_at_mean or (guess := _linear_prediction(subject, rows)) is None:
            return cls(loss, None, gains, False, False)
        linear = subject.losses(rows.truth, guess)
        recalls_more = _recalls(subject, rows, prediction).mean() > _recalls(subject, rows, guess).mean()
        trails = _exceeds(loss - linear, LEAST_LAG) and not recalls_more and linear.mean() < 1 - LEAST_LAG
        return cls(loss, linear, gains, _exceeds(linear - loss, 0), bool(trails))


def beats_constant(subject: Subject, rows: Rows, prediction: Array) -> bool:
    """Class weights bend probabilities and so spoil the log loss, but leave each class's recall to show."""
    constant = subject.constant(rows.truth)
    gains = subject.losses(rows.truth, constant) - subject.losses(rows.truth, prediction)
    return bool(
        _exceeds(gains, LEAST_GAIN)
        or gains.mean() > CLEAR_GAIN
        or _exceeds(_recalls(subject, rows, prediction) - _recalls(subject, rows, constant), LEAST_LAG)
    )


def _exceeds(differences: Array, least: float) -> bool:
    """Whether their mean is over `least`, and more than chance would give."""
    return bool(
        differences.mean() > max(least, STANDARD_ERRORS * differences.std() / len(differences) ** 0.5)
    )


def _recalls(subject: Subject, rows: Rows, prediction: Array) -> Array:
    """Whether each row's class is right, weighted so that the mean is the balanced accuracy."""
    total = np.zeros(len(rows))
    for target, y in zip(subject.targets, rows.truth.T, strict=True):
        if target.labels is not None:
            _, own, counts = np.unique(y, return_inverse=True, return_counts=True)
            total += (target.answer(prediction) == y) * len(y) / (len(counts) * counts[own])
    return total / len(subject.targets)


def _linear_prediction(subject: Subject, rows: Rows) -> Array | None:
    if len(rows) < FEWEST_ROWS:
        return None
    x = subject.linear_inputs(rows)
    if x.shape[1] * len(subject.outputs) > MOST_LINEAR_WEIGHTS or x.shape[1] > len(rows):
        return None
    fold = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    prediction = np.empty((len(rows), len(subject.outputs)))
    for held in (fold == n for n in range(FOLDS)):
        for target, y in zip(subject.targets, rows.truth.T, strict=True):
            target.own(prediction)[held] = _fit_and_predict(target, x[~held], y[~held], x[held])
    return prediction


def _fit_and_predict(target: Target, x: Array, y: Array, new: Array) -> Array:
    from sklearn.linear_model import LogisticRegression, Ridge  # slow to import

    if target.labels is None:
        return np.asarray(Ridge().fit(x, y).predict(new)[:, None])
    chances = np.full((len(new), len(target.labels)), 1 / len(y) ** 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a rough fit is baseline enough
        present = np.unique(y).astype(int)
        fitted = LogisticRegression(max_iter=40).fit(x, y) if len(present) > 1 else None
    chances[:, present] += 1.0 if fitted is None else fitted.predict_proba(new)
    return target.from_chances(chances / chances.sum(axis=1, keepdims=True))
