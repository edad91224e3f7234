"""`nervo predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter, validators

import nervo
from nervo.cli import flags
from nervo.cli.paths import check_output
from nervo.cli.rows import find_columns, naming_lines
from nervo.cli.source import load_model, read_for, with_inputs
from nervo.cli.terminal import CONTROL, harmless, tell
from nervo.errors import DataError
from nervo.files import write_table
from nervo.files.table import count
from nervo.files.writing import writable_suffix


def predict(
    model: flags.ModelFile,
    file: flags.File,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o", metavar="FILE", show_default=False)] = "-",
    keep: Annotated[Sequence[str], Parameter(metavar="COLUMN", show_default=False)] = (),
    interval: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))] = None,
    reader: flags.Reader = flags.USUAL_READING,
) -> None:
    """Write a prediction for each row of a file, in order.

    Args:
        output: A .csv, .tsv or .parquet file. By default, CSV goes to standard output.
        keep: An input column to copy beside the predictions. Repeat it for several.
        interval: For a regression, add lower and upper bounds that hold this share of rows, such as 0.9.
    """
    path = None if output == "-" else Path(output).expanduser()
    check_output(path, {"input": file, "model": model})
    if path:
        writable_suffix(path)
    estimator = load_model(model)
    classifies = isinstance(estimator, nervo.TableClassifier)
    if classifies and interval is not None:
        raise DataError(
            "--interval is for a regression. This model predicts classes, with their probabilities."
        )
    reading = read_for(estimator, file, reader)
    kept = [reading.original[name] for name in find_columns(reading.original, keep)]
    reading = with_inputs(estimator, reading)
    with naming_lines(reading):
        made = (
            _classes(estimator, reading.frame) if classifies else _values(estimator, reading.frame, interval)
        )
    if clash := {column.name for column in kept} & {column.name for column in made}:
        raise DataError(
            f"Cannot keep column {min(clash)!r}: the output has one of that name. Rename it first."
        )

    for note in reading.notes:
        tell(f"Note: {note}")
    table = pl.DataFrame([*kept, *made])
    write_table(_for_screen(table) if path is None and sys.stdout.isatty() else table, path)
    if path:
        tell(f"Wrote {count(table.height, 'prediction')} to {path}.")


def _suffixes(model: Any) -> list[str]:
    """What tells one target's columns from another's: its name or, failing that, its position."""
    names = model.source_["targets"] or range(1, len(model.heads_) + 1)
    return [f"_{name}" for name in names] if len(names) > 1 else [""]


def _classes(model: Any, inputs: pl.DataFrame) -> list[pl.Series]:
    classes, probabilities, suffixes = model.classes_, model.predict_proba(inputs), _suffixes(model)
    if len(suffixes) == 1:
        classes, probabilities = [classes], [probabilities]
    columns = []
    for suffix, labels, shares in zip(suffixes, classes, probabilities, strict=True):
        labels = pl.Series(f"prediction{suffix}", labels.tolist())
        columns.append(labels.gather(shares.argmax(axis=1)))
        for label, share in zip(labels.cast(pl.String), shares.T, strict=True):
            columns.append(pl.Series(f"probability{suffix}_{label}", share))
    return columns


def _values(model: Any, inputs: pl.DataFrame, coverage: float | None) -> list[pl.Series]:
    made = {"prediction": model.predict(inputs).reshape(inputs.height, -1)}
    if coverage is not None:
        bounds = model.predict_interval(inputs, coverage).reshape(inputs.height, -1, 2)
        made |= {"lower": bounds[..., 0], "upper": bounds[..., 1]}
    return [
        pl.Series(name + suffix, values[:, target])
        for target, suffix in enumerate(_suffixes(model))
        for name, values in made.items()
    ]


def _for_screen(table: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    return table.with_columns(text.str.replace_all(CONTROL, "\ufffd")).rename(harmless)
