"""`nervo predict`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter, validators

import nervo
from nervo.cli import flags, predictions
from nervo.cli.paths import check_output
from nervo.cli.rows import find_columns, naming_lines
from nervo.cli.source import changes_noted, load_model, read_for, with_inputs
from nervo.cli.terminal import CONTROL, harmless, tell
from nervo.errors import DataError
from nervo.files import write_table
from nervo.files.table import count
from nervo.files.writing import writable_suffix

USUALLY_NOVEL = 0.05


def predict(
    model: flags.ModelFile,
    file: flags.File,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o", metavar="FILE", show_default=False)] = "-",
    keep: Annotated[Sequence[str], Parameter(metavar="COLUMN", show_default=False)] = (),
    interval: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))] = None,
    threshold: flags.Threshold = None,
    top: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lt=2**31), metavar="N")] = None,
    reasons: Annotated[int | None, Parameter(validator=validators.Number(gte=1), metavar="N")] = None,
    reader: flags.Reader = flags.USUAL_READING,
) -> None:
    """Write a prediction for each row of a file, in order.

    Args:
        output: A .csv, .tsv or .parquet file. By default, CSV goes to standard output.
        keep: An input column to copy beside the predictions. Repeat it for several.
        interval: For a regression, add lower and upper bounds that hold this share of rows, such as 0.9.
        top: Of two classes, answer the rare one (or else the second) for its N likeliest rows, and rank all.
        reasons: Add the N columns that moved each prediction most, with their values and effects.
    """
    path = None if output == "-" else Path(output).expanduser()
    check_output(path, {"input": file, "model": model})
    if path:
        writable_suffix(path)
    estimator = load_model(model)
    threshold = predictions.threshold_for(estimator, threshold, top)
    if isinstance(estimator, nervo.TableClassifier) and interval is not None:
        raise DataError(
            "--interval is for a regression. This model predicts classes, with their probabilities."
        )
    reading = read_for(estimator, file, reader)
    kept = [reading.original[name] for name in find_columns(reading.original, keep)]
    reading = with_inputs(estimator, reading)
    with naming_lines(reading), changes_noted():
        made = _predictions(estimator, reading.frame, interval, threshold, top)
        if reasons:
            from nervo.cli.reasons import reason_columns

            made += reason_columns(estimator, reading.frame, reasons)
    if clash := {column.name for column in kept} & {column.name for column in made}:
        raise DataError(
            f"Cannot keep column {min(clash)!r}: the output has one of that name. Rename it first."
        )

    table = pl.DataFrame([*kept, *made])
    for note in (*reading.notes, *_notes(estimator, table, threshold)):
        tell(f"Note: {note}")
    write_table(_for_screen(table) if path is None and sys.stdout.isatty() else table, path)
    if path:
        tell(f"Wrote {count(table.height, 'prediction')} to {path}.")


def _predictions(
    model: Any, inputs: pl.DataFrame, coverage: float | None, threshold: float | None, top: int | None
) -> list[pl.Series]:
    if isinstance(model, nervo.TableClassifier):
        made = predictions.class_columns(model, model.predict_proba(inputs), threshold, top)
    else:
        bounds = None if coverage is None else model.predict_interval(inputs, coverage)
        made = predictions.value_columns(model, model.predict(inputs), bounds)
    return [*made, pl.Series("novel", model.is_novel(inputs))]


def _notes(model: Any, table: pl.DataFrame, threshold: float | None) -> Iterator[str]:
    rows = count(table.height, "row")
    if threshold is not None:
        label = predictions.positive_label(model)
        flagged = (table["prediction"] == label).sum()
        yield f"The prediction is {label!r} from a probability of {threshold:.6g} up: {flagged:,} of {rows}."
    if (novel := table["novel"].sum()) > USUALLY_NOVEL * table.height:
        yield f"The column 'novel' marks {novel:,} of {rows} as far from the training data."


def _for_screen(table: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    return table.with_columns(text.str.replace_all(CONTROL, "\ufffd")).rename(harmless)
