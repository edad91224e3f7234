"""What `nervo train` says and writes about the model that it has just fitted."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.cli.lesson import Lesson
from nervo.insight.diagnosis import MOST_ROWS, diagnose
from nervo.insight.subject import Rows
from nervo.insight.subjects import TableSubject
from nervo.models.table.notes import MANY_COPIES
from nervo.training.health import spread_rows


def findings(model: Any, lesson: Lesson) -> list[str]:
    """A note for each finding, but for the one that the verdict has already given."""
    # Weighted rows are scored by their weights, which the comparison with a linear model would ignore.
    if lesson.weights is not None or not model.evaluation_.beats_baseline:
        return []
    # The linear model is scored on random rows, which flatters it among copies, groups and periods.
    if model.split_.kind != "random" or model.split_.duplicates > MANY_COPIES * lesson.inputs.height:
        return []
    subject = TableSubject(model)
    diagnosis = diagnose(subject, *_held_out(subject, lesson, MOST_ROWS))
    return [str(finding) for finding in diagnosis.findings if finding.code != "no_gain_over_constant"]


def write_training_report(model: Any, lesson: Lesson, path: str | Path) -> None:
    """The report, with each row judged by the networks that were not trained on it."""
    from nervo.insight.report import Scored, write_page

    subject = TableSubject(model, lesson.targets.columns)
    rows, prediction = _held_out(subject, lesson, lesson.inputs.height)
    notes = [str(note) for note in model.notes_]
    scored = Scored(rows, prediction, model.evaluation_, True, place=lesson.reading.places.name, notes=notes)
    write_page(subject, scored, path)


def _held_out(subject: TableSubject, lesson: Lesson, most: int) -> tuple[Rows, Array]:
    prediction = subject.held_out_prediction()
    judged = np.flatnonzero(np.isfinite(prediction).all(axis=1))
    chosen = judged[spread_rows(len(judged), most)]
    rows = subject.labelled(lesson.inputs[chosen], lesson.targets[chosen])
    chosen = chosen[rows.numbers]
    return replace(rows, numbers=chosen), prediction[chosen]
