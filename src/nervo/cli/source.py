"""What a model remembers of its training file, as `model.source_`, and reading new files by it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, get_args

import polars as pl

import nervo
from nervo.cli.rows import naming_lines
from nervo.errors import DataError, ModelFileError
from nervo.files import Kind, Reading, ReadOptions, Style, read_file
from nervo.files.labels import label_key
from nervo.files.options import AS_WRITTEN
from nervo.files.table import count
from nervo.tables import Column
from nervo.tables.values import as_label, plain

if TYPE_CHECKING:
    from nervo.cli.lesson import Lesson


CONVENTIONS = (".", ",", "dmy", "mdy", AS_WRITTEN)


class Source(TypedDict):
    targets: tuple[str, ...]
    weight: str | None
    columns: dict[str, Kind]  # all of the file's, in its order
    style: Style | None


def remember(lesson: "Lesson") -> Source:
    columns: dict[str, Kind] = {
        name: "text" if dtype == pl.String else "date" if dtype.is_temporal() else "number"
        for name, dtype in lesson.reading.frame.schema.items()
    }
    weight = None if lesson.weights is None else lesson.weights.name
    targets = tuple(lesson.targets.columns)
    return Source(targets=targets, weight=weight, columns=columns, style=lesson.reading.style)


def load_model(file: str) -> Any:
    """A table model with a `source_`. For one that was fitted in Python, its columns give what they can."""
    model = nervo.load(Path(file).expanduser())
    if not isinstance(model, nervo.TableClassifier | nervo.TableRegressor):
        raise ModelFileError(
            f"{file} holds a model of type {type(model).__name__}, which does not know how to read a table's "
            "columns. Use it from Python with nervo.load, or make a table model with nervo train."
        )
    if not hasattr(model, "encoding_"):
        raise ModelFileError(f"{file} holds a model that was saved before it was fitted.")
    if not hasattr(model, "source_"):
        columns = {column.name: _kind(column) for column in model.columns_ if model.encoding_.named}
        model.source_ = Source(targets=(), weight=None, columns=columns, style=None)
    if not _is_source(model.source_, len(model.heads_)):
        raise ModelFileError(f"{file} is damaged: its account of the training file makes no sense.")
    return model


def _is_source(source: Any, targets: int) -> bool:
    def texts(*values: Any) -> bool:
        return all(isinstance(value, str) for value in values)

    match source:
        case {"targets": [*names], "weight": str() | None, "columns": dict(kinds), "style": style}:
            known = all(kind in get_args(Kind) for kind in kinds.values())
            if not (known and texts(*names, *kinds) and len(set(names)) == len(names) in (0, targets)):
                return False
        case _:
            return False
    match style:
        case {"separator": str() | None, "missing": [*codes], "columns": dict(conventions)}:
            return texts(*codes, *conventions) and all(x in CONVENTIONS for x in conventions.values())
    return style is None


def _kind(column: Column) -> Kind:
    if "date" in (column.type, column.role):
        return "date"
    return "number" if column.role == "number" or column.type in ("number", "boolean") else "text"


def read_for(model: Any, file: str, options: ReadOptions, also: Sequence[str] | None = ()) -> Reading:
    """Read the model's inputs and `also` these columns (None: all) as its training file was read."""
    source: Source = model.source_
    inputs = [column.name for column in model.columns_ if column.role != "ignored"]
    used = None if also is None or not source["columns"] else [*inputs, *also]
    optional = [name for name in (*source["targets"], source["weight"]) if name is not None]
    return read_file(file, options, source["columns"], optional, style=source["style"], used=used)


def with_inputs(model: Any, reading: Reading, others: Sequence[str] = ()) -> Reading:
    """The reading as the model's input, without the `others`, and with notes on what is new to the model."""
    frame = reading.frame.drop(others)
    if model.encoding_.named:
        labels = [each for each in model.encoding_.categories if frame.schema.get(each.name) == pl.String]
        frame = frame.with_columns(_respelled(frame[each.name], each.levels) for each in labels)
    elif frame.width != model.n_features_in_:
        raise DataError(
            f"The model was fitted on an array of {count(model.n_features_in_, 'column')} without names, so "
            f"the file must have just those, in order. It has {frame.width:,}."
        )
    with naming_lines(reading):
        changes = model.encoding_.changes(frame)
    notes = [
        f"Column {change.name!r} has {what} in {rows:,} of {count(frame.height, 'row')}."
        for change in changes
        for rows, what in (
            (change.unseen, "a category that training never saw"),
            (change.new_gaps, "a gap, where training had none,"),
        )
        if rows
    ]
    return replace(reading, frame=frame, notes=(*reading.notes, *notes))


@contextmanager
def changes_noted() -> Iterator[None]:
    """The model need not warn of what `with_inputs` has counted."""
    from nervo.models.table.changes import ChangedInputWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ChangedInputWarning)
        yield


def _respelled(column: pl.Series, levels: Sequence[str]) -> pl.Series:
    return column.replace({cell: levels[position] for cell, position in match_labels(column, levels).items()})


def match_labels(column: pl.Series, known: Sequence[Any]) -> dict[Any, int]:
    """The position among `known` of each value that spells one of them: 1 and 1.0, or Yes and 'yes.'."""
    values = column.drop_nulls().unique().to_list()
    matches: dict[Any, int] = {}
    for ours, theirs in zip(_spellings(values), _spellings(known), strict=True):  # each overrules the last
        positions = {spelling: position for position, spelling in enumerate(theirs) if spelling != ""}
        matches |= {
            value: positions[own] for value, own in zip(values, ours, strict=True) if own in positions
        }
    return matches


def _spellings(values: Sequence[Any]) -> list[Sequence[Any]]:
    """From the loosest to the exact."""
    labels = [as_label(plain(value)) for value in values]
    keys = pl.select(label_key(pl.lit(pl.Series(labels, dtype=pl.String)))).to_series().to_list()
    return [keys, labels, values]
