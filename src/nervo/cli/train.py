"""`nervo train`."""

import re
import time
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

import nervo
from nervo.cli import flags, report
from nervo.cli.lesson import Lesson
from nervo.cli.paths import model_path
from nervo.cli.rows import naming_lines
from nervo.cli.source import remember
from nervo.cli.terminal import INTERRUPTED, say, say_json, say_notes, say_table
from nervo.cli.watching import watching
from nervo.errors import NervoError
from nervo.files import read_file
from nervo.files.table import count


def train(
    file: flags.File,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o", metavar="MODEL")] = None,
    effort: Literal["fast", "balanced", "best"] = "balanced",
    time_limit: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1e9))] = None,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0,
    jobs: flags.Jobs = None,
    json: flags.Json = False,
    columns: flags.ColumnChoices = flags.NO_CHOICES,
    reader: flags.Reader = flags.USUAL_READING,
) -> int:
    """Learn to predict a column, and save the model. Ctrl-C saves the best model so far.

    Args:
        output: Where to save the model. By default, data.csv gives data.nervo in the working directory.
        effort: How much time to trade for accuracy.
        time_limit: The most seconds to train for.
        seed: The same seed gives the same model.
    """
    if not columns.target:
        raise NervoError("Name the column to predict with --target. nervo inspect FILE lists the columns.")
    path = model_path(output, file)
    reading = read_file(file, reader)
    lesson = Lesson.of(reading, columns)

    # Importing the estimators takes a second, which a mistyped flag should not wait for.
    from nervo.models.table import notes as remarks

    kind = nervo.TableClassifier if lesson.task == "classification" else nervo.TableRegressor
    model = kind(effort, time_limit=time_limit, roles=lesson.roles or None, random_state=seed, n_jobs=jobs)
    started = time.monotonic()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", re.escape(remarks.INTERRUPTED))  # it is among the notes
        _fit(model, lesson)
    seconds, replaced = time.monotonic() - started, path.is_file()
    _save(model, path)

    interrupted = remarks.INTERRUPTED in model.notes_
    notes = [*model.notes_, *lesson.reading.notes]
    if json:
        say_json(
            {
                "task": lesson.task,
                "targets": lesson.targets.columns,
                **report.scores_json(model.evaluation_),
                "rows": lesson.inputs.height,
                "rows_scored": model.evaluation_.rows,
                "rows_without_target": reading.frame.height - lesson.inputs.height,
                "schema": [asdict(column) for column in model.columns_],
                "notes": notes,
                "interrupted": interrupted,
                "seconds": round(seconds, 3),
                "model": str(path),
            }
        )
    else:
        report.say_scores(model.evaluation_, "held-out row")
        _say_lesson(model, lesson)
        say_notes([note for note in notes if note != remarks.NO_BETTER])  # that one was the verdict
        say()
        say(
            f"Trained on {count(lesson.inputs.height, 'row')} in {seconds:.1f} s. "
            f"Saved to {path}{', in place of the earlier model' if replaced else ''}."
        )
    return INTERRUPTED if interrupted else 0


def _fit(model: Any, lesson: Lesson) -> None:
    y = lesson.targets if lesson.targets.width > 1 else lesson.targets.to_series().to_numpy()
    weights = None if lesson.weights is None else lesson.weights.to_numpy()
    title = f"Training: {lesson.task} of {', '.join(lesson.targets.columns)}"
    with naming_lines(lesson.reading), watching(title) as progress:
        model.fit(lesson.inputs, y, weights, progress=progress)
    model.source_ = remember(lesson)


def _save(model: Any, path: Path) -> None:
    try:
        model.save(path)
    except OSError as error:
        raise NervoError(f"Cannot write {path}: {error.strerror}.") from None


def _say_lesson(model: Any, lesson: Lesson) -> None:
    weight = [] if lesson.weights is None else [("Weights", lesson.weights.name)]
    override = ("", "To change these: --ignore COLUMN, or --role COLUMN=number|category|date")
    say_table([("Task", lesson.describe_task()), *weight, *report.column_summary(model.columns_), override])
