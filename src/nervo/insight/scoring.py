"""Any model's scores beside a baseline's, by the table models' own formulas."""

from dataclasses import replace

import numpy as np

from nervo.backends import Array
from nervo.insight.comparison import beats_constant
from nervo.insight.subject import Rows, Subject
from nervo.insight.targets import LEAST_CHANCE, Target
from nervo.models.table import scores
from nervo.models.table.heads import Classes, Head, Values


def evaluate(subject: Subject, rows: Rows, prediction: Array) -> scores.Evaluation:
    """For a model that has no `evaluate`. The baseline is the best constant for these very rows."""
    each = [_as_head(target, y, prediction) for target, y in zip(subject.targets, rows.truth.T, strict=True)]
    heads, encoded, outputs = zip(*each, strict=True)
    found = scores.evaluate(heads, np.column_stack(encoded), np.hstack(outputs), None)
    if subject.targets[0].margins:
        del found.scores["log_loss"], found.baseline["log_loss"]
    return replace(found, beats_baseline=beats_constant(subject, rows, prediction))


def _as_head(target: Target, y: Array, prediction: Array) -> tuple[Head, Array, Array]:
    """A head, the truth as it reads it, and the outputs from which it would give this prediction."""
    if target.labels is None:
        values = Values(float(y.mean()), float(y.std()) or 1.0, -np.inf)
        return values, values.encode(y), values.encode(target.own(prediction))
    shares = np.maximum(np.bincount(y.astype(int), minlength=len(target.labels)) / len(y), LEAST_CHANCE)
    classes, own = Classes(target.labels, shares), target.by_class(prediction)
    logits = own if target.margins else np.log(np.maximum(own, LEAST_CHANCE))
    logits = logits[:, 1:] - logits[:, :1] if target.width == 1 else logits
    return classes, y, logits - classes.logits(np.zeros_like(logits))
