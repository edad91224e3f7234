"""`nervo train`."""

import re
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from cyclopts import Parameter, validators

import nervo
from nervo.cli import flags, predictions
from nervo.cli.lesson import Lesson, read_lesson
from nervo.cli.paths import check_output, model_path, page_path
from nervo.cli.rows import naming_places
from nervo.cli.source import remember
from nervo.cli.terminal import INTERRUPTED, tell
from nervo.cli.watching import watching
from nervo.errors import DataError, ModelFileError, NervoError
from nervo.files import write_table
from nervo.files.writing import writable_suffix


def train(
    file: flags.File,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o", metavar="MODEL")] = None,
    effort: Literal["fast", "balanced", "best"] = "balanced",
    time_limit: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1e9))] = None,
    split: Literal["auto", "random", "time"] = "auto",
    oof: Annotated[str | None, Parameter(metavar="FILE")] = None,
    report: Annotated[str | None, Parameter(metavar="FILE")] = None,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0,
    jobs: flags.Jobs = None,
    device: Literal["cpu", "gpu"] = "cpu",
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    resume: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
    json: flags.Json = False,
    columns: flags.ColumnChoices = flags.NO_CHOICES,
    reader: flags.Reader = flags.USUAL_READING,
) -> int:
    """Learn to predict a column, and save the model. Ctrl-C saves the best model so far.

    Args:
        output: Where to save the model. By default, data.csv gives data.nervo in the working directory.
        effort: How much time to trade for accuracy.
        time_limit: The most seconds to train for.
        split: Score on random rows or on the latest period. By default, a column of dates means the latter.
        oof: Write each row's prediction by networks that did not train on it, as .csv, .tsv or .parquet.
        report: Write a web page on how the model does on held-out rows, and why.
        seed: The same seed gives the same model.
        device: Where to train. The model predicts anywhere.
        scheduler: Train on the running Dask cluster that has this address, such as tcp://10.0.0.5:8786.
        resume: Go on from where the same command was stopped.
    """
    if not columns.target:
        raise NervoError("Name the column to predict with --target. nervo inspect FILE lists the columns.")
    path = model_path(output, file)
    oof_path, report_path = _side_outputs({"--oof": oof, "--report": report}, file, path)
    if oof_path:
        writable_suffix(oof_path)
    if report:
        page_path(report, {})
    reading, lesson = read_lesson(file, reader, columns)
    for doubt in lesson.doubts():
        raise DataError(doubt)

    # Importing the estimators takes a second, which a mistyped flag should not wait for.
    from nervo.cli import health
    from nervo.cli.summary import Summary

    model = (nervo.TableClassifier if lesson.task == "classification" else nervo.TableRegressor)(
        effort,
        time_limit=time_limit,
        roles=lesson.roles or None,
        missing=lesson.missing,
        split=split,
        time=lesson.time,
        group=lesson.group,
        random_state=seed,
        n_jobs=jobs,
        device=device,
        checkpoint=None if lesson.large else _checkpoint(path, resume),
    )
    if resume and lesson.large:
        tell("Note: Training on a file this large keeps no checkpoint, so it starts afresh.")
    started = time.monotonic()
    lesson = _fit(model, lesson, scheduler)
    seconds, replaced = time.monotonic() - started, path.is_file()
    _save(model, path)
    if oof_path:
        write_table(_out_of_fold(model, lesson), oof_path)
    rows_read = lesson.large.rows if lesson.large else reading.frame.height
    summary = Summary(model, lesson, rows_read, seconds, path, replaced)
    if not summary.interrupted:
        summary = replace(summary, findings=health.findings(model, lesson))
        if report_path:
            health.write_training_report(model, lesson, report_path)
    summary.say_json() if json else summary.say()
    return INTERRUPTED if summary.interrupted else 0


def _side_outputs(given: dict[str, str | None], file: str, model: Path) -> list[Path | None]:
    paths = [None if name is None else Path(name).expanduser() for name in given.values()]
    taken = {model.resolve(), Path("-").resolve()}
    for flag, path in zip(given, paths, strict=True):
        if path:
            if path.resolve() in taken:
                raise NervoError(f"{flag} needs a file of its own, not {path}.")
            taken.add(path.resolve())
            check_output(path, {"input": file, "model": str(model)})
    return paths


def _checkpoint(model: Path, resume: bool) -> Path:
    from nervo.models.table.checkpoint import Checkpoint

    path = model.with_name(f"{model.name}.checkpoint")
    if not path.exists():
        if resume:
            tell(f"Note: There is no checkpoint at {path}, so training starts afresh.")
        return path
    try:
        is_checkpoint = isinstance(nervo.load(path), Checkpoint)
    except ModelFileError:
        is_checkpoint = False
    if not is_checkpoint:
        raise NervoError(f"{path} is not a checkpoint that nervo can open. Remove it, or name another -o.")
    if not resume:
        path.unlink()
    return path


def _fit(model: Any, lesson: Lesson, scheduler: str | None) -> Lesson:
    """Returns the lesson of the rows that the scores come from."""
    from nervo.models.table import notes

    source, arguments = remember(lesson), lesson.arguments
    place_of: Callable[[int], str] = lesson.reading.places.name
    title = f"Training: {lesson.task} of {', '.join(lesson.targets.columns)}"
    with ExitStack() as stack:
        if scheduler or lesson.large:
            from nervo.cli import large
        client = stack.enter_context(large.cluster_at(scheduler)) if scheduler else None
        progress = stack.enter_context(watching(title))
        if lesson.large:
            stream = large.Stream(lesson.large, lesson)
            sample = stream.sample(client, model.random_state, stack)
            lesson, arguments = stream.lesson_of(sample), (sample, None, None)
            place_of = partial(stream.place_of, sample)
        with naming_places(place_of), warnings.catch_warnings():
            warnings.filterwarnings("ignore", re.escape(notes.INTERRUPTED))  # both are among the notes
            warnings.simplefilter("ignore", notes.LeakWarning)
            model.fit(*arguments, progress=progress)
    model.source_ = source
    return lesson


def _save(model: Any, path: Path) -> None:
    try:
        model.save(path)
    except OSError as error:
        raise NervoError(f"Cannot write {path}: {error.strerror}.") from None


def _out_of_fold(model: Any, lesson: Lesson) -> pl.DataFrame:
    """Each row's place in the file, its answers and its predictions, or gaps if it was never held out."""
    if lesson.task == "regression":
        made = pl.DataFrame(predictions.value_columns(model, model.oof_prediction_))
    else:
        made = pl.DataFrame(predictions.class_columns(model, model.oof_prediction_, model.threshold_))
    made = made.select(pl.when(made[:, -1].is_not_nan()).then(pl.all()))
    suffixes, places = predictions.suffixes(model), lesson.reading.places
    answers = [
        column.alias(f"actual{suffix}") for column, suffix in zip(lesson.targets, suffixes, strict=True)
    ]
    return pl.DataFrame([places.numbers.alias(places.unit), *answers, *made])
