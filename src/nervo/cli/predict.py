"""`nervo predict`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter, validators

import nervo
from nervo.cli import flags, predictions
from nervo.cli.paths import check_output
from nervo.cli.rows import find_columns, naming_lines
from nervo.cli.source import Intake, changes_noted, load_model, pieces_for
from nervo.cli.terminal import CONTROL, harmless, tell
from nervo.errors import DataError
from nervo.files import Reading
from nervo.files.table import count
from nervo.files.writing import writable_suffix, write_pieces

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
    pieces, ranks = pieces_for(estimator, file, reader), None
    if top is not None:  # a row's rank depends on all the others, so a large file is read twice
        first = list(islice(pieces, 2))
        ranks = _ranks(estimator, chain(first, pieces))
        pieces = iter(first) if len(first) == 1 else pieces_for(estimator, file, reader)
    intake, counts = Intake(estimator), Counter[str]()

    def table_for(reading: Reading) -> pl.DataFrame:
        kept = [reading.original[name] for name in find_columns(reading.original, keep)]
        reading = intake(reading)
        own = None if ranks is None else ranks.slice(counts["rows"], reading.frame.height)
        with naming_lines(reading), changes_noted():
            made = _predictions(estimator, reading.frame, interval, threshold, top or 0, own)
            if reasons:
                from nervo.cli.reasons import reason_columns

                made += reason_columns(estimator, reading.frame, reasons)
        if clash := {column.name for column in kept} & {column.name for column in made}:
            raise DataError(
                f"Cannot keep column {min(clash)!r}: the output has one of that name. Rename it first."
            )
        table = pl.DataFrame([*kept, *made])
        counts.update(rows=table.height, novel=int(table["novel"].sum()))
        if threshold is not None:
            counts["flagged"] += int((table["prediction"] == predictions.positive_label(estimator)).sum())
        return _for_screen(table) if path is None and sys.stdout.isatty() else table

    write_pieces(map(table_for, pieces), path)
    for note in (*intake.notes, *_notes(estimator, counts, threshold)):
        tell(f"Note: {note}")
    if path:
        tell(f"Wrote {count(counts['rows'], 'prediction')} to {path}.")


def _ranks(model: Any, pieces: Iterable[Reading]) -> pl.Series:
    shares = pl.Series("rank", dtype=pl.Float64)
    for reading in map(Intake(model), pieces):
        with naming_lines(reading), changes_noted():
            shares.append(pl.Series(model.predict_proba(reading.frame)[:, model.heads_[0].positive]))
    return shares.rank("ordinal", descending=True)


def _predictions(
    model: Any,
    inputs: pl.DataFrame,
    coverage: float | None,
    threshold: float | None,
    top: int,
    ranks: pl.Series | None,
) -> list[pl.Series]:
    if isinstance(model, nervo.TableClassifier):
        made = predictions.class_columns(model, model.predict_proba(inputs), threshold, top, ranks)
    else:
        bounds = None if coverage is None else model.predict_interval(inputs, coverage)
        made = predictions.value_columns(model, model.predict(inputs), bounds)
    return [*made, pl.Series("novel", model.is_novel(inputs))]


def _notes(model: Any, counts: Counter[str], threshold: float | None) -> Iterator[str]:
    rows, flagged = count(counts["rows"], "row"), counts["flagged"]
    if threshold is not None:
        label = predictions.positive_label(model)
        yield f"The prediction is {label!r} from a probability of {threshold:.6g} up: {flagged:,} of {rows}."
    if counts["novel"] > USUALLY_NOVEL * counts["rows"]:
        yield f"The column 'novel' marks {counts['novel']:,} of {rows} as far from the training data."


def _for_screen(table: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    return table.with_columns(text.str.replace_all(CONTROL, "\ufffd")).rename(harmless)
