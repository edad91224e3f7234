"""The fourth step of a fit: calibrate and score on the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.network import Network
from nervo.models.table import scores
from nervo.models.table.examples import Examples
from nervo.models.table.heads import Classes, Head, Values, each_head
from nervo.models.table.ranking import Cut, Ranking
from nervo.models.table.splitting import Design

DISAGREEMENT_SAMPLE = 384
LEAST_NARROWING = 0.85


@dataclass(frozen=True, eq=False)
class Judgement:
    heads: tuple[Head, ...]  # calibrated
    evaluation: scores.Evaluation
    cut: Cut | None  # for a rare class


def judge(examples: Examples, design: Design, outputs: Array) -> Judgement:
    """`outputs` has NaN for the rows that were not held out."""
    rows = np.flatnonzero(~np.isnan(outputs[:, 0]) & examples.counted)
    if not len(rows):
        raise DataError("Every held-out row has zero weight, so the model cannot be judged.")
    encoded, outputs, units = examples.encoded[rows], outputs[rows], design.units[rows]
    weights, importance = (None if x is None else x[rows] for x in (examples.weights, examples.importance))
    heads = tuple(
        head.calibrated(encoded[:, [n]], own, weights)
        for n, (head, own) in enumerate(each_head(examples.heads, outputs))
    )
    parts = np.zeros(len(examples.matrix), int)
    for number, (_, held_out) in enumerate(design.folds if design.latest is None else ()):
        parts[held_out] = number
    # Class weights shape the model, but scores describe the rows as they come.
    evaluation = scores.evaluate(heads, encoded, outputs, importance, units=units, parts=parts[rows])
    if examples.weights is not examples.importance:
        verdict = scores.beats_baseline(heads, encoded, outputs, weights, units)
        evaluation = replace(evaluation, beats_baseline=verdict)
    cut, head = None, heads[0]
    if len(heads) == 1 and isinstance(head, Classes) and head.rare is not None:
        ranking = Ranking.of(encoded[:, 0] == head.rare, head.predict(outputs)[:, head.rare], importance)
        cut = ranking.best_cut() if ranking.hits.any() else None
    return Judgement(heads, evaluation, cut)


def for_the_average(
    heads: Sequence[Head], networks: Sequence[Network], examples: Examples, folds: int
) -> tuple[Head, ...]:
    """Carry the calibration over from the few members that held a row out to the average of them all."""
    count = len(networks)
    if count < 2 or all(isinstance(head, Classes) and head.rare is None for head in heads):
        return tuple(heads)
    rows = examples.matrix[examples.sample(DISAGREEMENT_SAMPLE)]
    outputs = np.stack([network.predict(rows) for network in networks], axis=2, dtype=float)
    lost = (min(folds, count) - 1) / (count - 1)
    return tuple(
        _narrowed(head, lost * own.var(axis=2).mean()) if isinstance(head, Values) else _recentred(head, own)
        for head, own in each_head(heads, outputs)
    )


def _narrowed(head: Values, variance: float) -> Values:
    """Averaging takes the members' variance off the squared error (Krogh and Vedelsby, 1995)."""
    if head.errors is None or not head.errors.any():
        return head
    share = 1 - variance * head.spread**2 / np.mean(head.errors**2)
    return replace(head, errors=head.errors * np.sqrt(max(share, LEAST_NARROWING**2)))


def _recentred(head: Classes, outputs: Array) -> Classes:
    """The mean of log-odds gives a rare class less than the mean of probabilities does."""
    if head.rare is None:
        return head
    return head.centred(outputs.mean(axis=2), head.predict(outputs.reshape(-1, 1))[:, 1].mean())
