"""A model's loss on some rows, beside those of a constant, a linear model and nearest neighbours."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nervo.backends import Array
from nervo.insight.subject import Rows, Subject
from nervo.insight.targets import Target

STANDARD_ERRORS = 2.5
LEAST_GAIN = 0.01  # of the constant's loss
LEAST_LAG = 0.03  # likewise
WIDE_LAG = 0.1  # likewise
CLEAR_GAIN = 0.5  # likewise; this much counts however few the rows
FOLDS = 3
NEIGHBOURS = 7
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
    neighbours: float | None = None  # their mean loss, if it is far below the model's

    @classmethod
    def of(cls, subject: Subject, rows: Rows, prediction: Array) -> Self:
        loss = subject.losses(rows.truth, prediction)
        gains = beats_constant(subject, rows, prediction) or not subject.aims_at_mean
        if not subject.aims_at_mean or (guess := _cross_validated(_by_line, subject, rows)) is None:
            return cls(loss, None, gains, False, False)
        linear = subject.losses(rows.truth, guess)
        recalls_more = _recalls(subject, rows, prediction).mean() > _recalls(subject, rows, guess).mean()
        trails = _exceeds(loss - linear, LEAST_LAG) and not recalls_more and linear.mean() < 1 - LEAST_LAG
        neighbours = _neighbours_ahead(subject, rows, prediction)
        return cls(loss, linear, gains, _exceeds(linear - loss, 0), bool(trails), neighbours)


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


def _neighbours_ahead(subject: Subject, rows: Rows, prediction: Array) -> float | None:
    """They can follow any curve, and so show what a network that is too small misses."""
    if subject.tunes_itself or (guess := _cross_validated(_by_neighbours, subject, rows)) is None:
        return None
    ours, theirs = (subject.losses(rows.truth, each) for each in (prediction, guess))
    recalls_more = _recalls(subject, rows, prediction).mean() > _recalls(subject, rows, guess).mean()
    ahead = _exceeds(ours - theirs, WIDE_LAG) and theirs.mean() < 1 - WIDE_LAG and not recalls_more
    return float(theirs.mean()) if ahead else None


def _cross_validated(
    rival: Callable[[Target, Array, Array, Array], Array], subject: Subject, rows: Rows
) -> Array | None:
    if len(rows) < FEWEST_ROWS:
        return None
    x = subject.linear_inputs(rows)
    if x.shape[1] * len(subject.outputs) > MOST_LINEAR_WEIGHTS or x.shape[1] > len(rows):
        return None
    fold = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    prediction = np.empty((len(rows), len(subject.outputs)))
    for held in (fold == n for n in range(FOLDS)):
        for target, y in zip(subject.targets, rows.truth.T, strict=True):
            target.own(prediction)[held] = rival(target, x[~held], y[~held], x[held])
    return prediction


def _by_neighbours(target: Target, x: Array, y: Array, new: Array) -> Array:
    distances = np.square(x).sum(axis=1) - 2 * new @ x.T  # less a constant for each new row
    near = y[np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]]
    if target.labels is None:
        return np.asarray(near.mean(axis=1, keepdims=True))
    votes = (near[..., None] == np.arange(len(target.labels))).sum(axis=1) + 0.5 / len(target.labels)
    return target.from_chances(votes / votes.sum(axis=1, keepdims=True))


def _by_line(target: Target, x: Array, y: Array, new: Array) -> Array:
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
