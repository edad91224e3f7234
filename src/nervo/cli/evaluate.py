"""`nervo evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
import polars as pl
from cyclopts import Parameter

import nervo
from nervo.cli import flags, predictions, rows, scores
from nervo.cli.source import Intake, load_model, match_labels, pieces_for
from nervo.cli.terminal import say, say_json, say_notes
from nervo.errors import DataError
from nervo.files import Reading, find_column
from nervo.files.table import count, listing


def evaluate(
    model: flags.ModelFile,
    file: flags.File,
    /,
    *,
    target: Annotated[Sequence[str], Parameter(alias="-t", metavar="COLUMN", show_default=False)] = (),
    weight: Annotated[str | None, Parameter(metavar="COLUMN")] = None,
    threshold: flags.Threshold = None,
    json: flags.Json = False,
    reader: flags.Reader = flags.USUAL_READING,
) -> None:
    """Score a model on a file that has the answers.

    Args:
        target: The column of answers, if it has a new name or the model was fitted in Python.
        weight: A column that says how much each row counts. By default all count alike.
    """
    estimator = load_model(model)
    threshold = predictions.threshold_for(estimator, threshold)
    remembered = estimator.source_["targets"]
    intake, rows_read = Intake(estimator), 0
    outputs, answers, weighed = [], [], []
    for whole in pieces_for(estimator, file, reader, also=None if target or weight else remembered):
        names, rows_read = _target_names(estimator, whole.frame, target), rows_read + whole.frame.height
        weighing = [] if weight is None else [find_column(whole.frame, weight)]
        reading = rows.labelled(whole, names, in_part=True)
        inputs = intake(reading, [] if estimator.encoding_.named else [*names, *weighing])
        if reading.frame.height:
            answers.append(pl.DataFrame(_answers(estimator, reading, names)))
            weighed += [rows.weights(reading, name, in_part=True) for name in weighing]
            with rows.naming_lines(inputs):
                outputs.append(estimator._outputs(inputs.frame))
    if not answers:
        raise DataError(f"No row has a value for {' or '.join(map(repr, names))}.")
    y, scored = pl.concat(answers), np.concatenate(outputs)
    weights = rows.some_weight(pl.concat(weighed)).to_numpy() if weighed else None
    evaluation = estimator._evaluation(scored, y if y.width > 1 else y.to_series().to_numpy(), weights)
    cut = None if threshold is None else _cut(estimator, scored, y.to_series(), weights, threshold)

    notes = intake.notes
    if estimator.source_["weight"] and not weighing:
        notes.append(
            f"Every row counts alike here, though training had --weight {estimator.source_['weight']}."
        )
    if json:
        counts = {"rows": y.height, "rows_without_target": rows_read - y.height}
        say_json(
            {
                "targets": names,
                **scores.scores_json(evaluation),
                "cut": cut and asdict(cut),
                **counts,
                "notes": notes,
            }
        )
    else:
        scores.say_scores(evaluation, "row")
        if cut:
            say()
            say(f"The threshold {scores.describe_cut(cut, predictions.positive_label(estimator))}.")
        say_notes(notes)


def _cut(model: Any, outputs: Any, answers: pl.Series, weights: Any, threshold: float) -> Any:
    from nervo.models.table.ranking import Ranking

    positive = (answers == predictions.positive_label(model)).to_numpy()
    return Ranking.of(positive, model._finished(outputs)[:, model.heads_[0].positive], weights).cut(threshold)


def _target_names(model: Any, frame: pl.DataFrame, given: Sequence[str]) -> list[str]:
    names = rows.find_columns(frame, given) or list(model.source_["targets"])
    if not names:
        raise DataError("This model was fitted in Python, so name the column of answers with --target.")
    if absent := [name for name in names if name not in frame.columns]:
        raise DataError(
            f"The file has no column {absent[0]!r} to score against. If it has another name, pass --target; "
            "for a file without answers, use nervo predict."
        )
    if len(names) != len(model.heads_):
        raise DataError(
            f"The model has {count(len(model.heads_), 'target')}, but --target names {len(names)}."
        )
    return names


def _answers(model: Any, reading: Reading, names: list[str]) -> list[pl.Series]:
    if isinstance(model, nervo.TableRegressor):
        return [rows.quantities(reading, name, "a regression's target") for name in names]
    classes = model.classes_ if len(names) > 1 else [model.classes_]
    return [_labels(reading, name, known.tolist()) for name, known in zip(names, classes, strict=True)]


def _labels(reading: Reading, name: str, known: list[Any]) -> pl.Series:
    """The column in the model's own spelling of its classes."""
    column, classes = reading.frame[name], pl.Series(name, known)
    matches = match_labels(column, known)
    positions = pl.Series([matches.get(value) for value in column], dtype=pl.Int64)
    rows.refuse(reading, name, positions.is_null(), f"the model's classes are {listing(classes)}")
    return classes.gather(positions)
