"""What a model remembers of its training file, as `model.source_`, and reading new files by it."""

import warnings
from collections import Counter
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
from nervo.files.streaming import Notes, read_pieces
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
    weight = None if lesson.weights is None else lesson.weights.name
    targets = tuple(lesson.targets.columns)
    return Source(targets=targets, weight=weight, columns=lesson.reading.kinds, style=lesson.reading.style)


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
    return read_file(file, options, **_as_in_training(model, also))


def pieces_for(
    model: Any, file: str, options: ReadOptions, also: Sequence[str] | None = ()
) -> Iterator[Reading]:
    """Likewise, but a large file comes in several pieces."""
    return read_pieces(file, options, **_as_in_training(model, also))


def _as_in_training(model: Any, also: Sequence[str] | None) -> dict[str, Any]:
    source: Source = model.source_
    inputs = [column.name for column in model.columns_ if column.role != "ignored"]
    used = None if also is None or not source["columns"] else [*inputs, *also]
    optional = [name for name in (*source["targets"], source["weight"]) if name is not None]
    return {"expected": source["columns"], "target": optional, "style": source["style"], "used": used}


class Intake:
    """Turns the pieces of a file into a model's input, and keeps the notes on them all."""

    def __init__(self, model: Any) -> None:
        self._model, self._notes, self._rows = model, Notes(), 0
        self._changes = Counter[tuple[str, str]]()

    def __call__(self, reading: Reading, others: Sequence[str] = ()) -> Reading:
        self._notes.add(reading.notes)
        if reading.frame.is_empty():
            return reading
        reading = _as_input(self._model, reading, others)
        with naming_lines(reading):
            for change in self._model.encoding_.changes(reading.frame):
                self._changes[change.name, "a category that training never saw"] += change.unseen
                self._changes[change.name, "a gap, where training had none,"] += change.new_gaps
        self._rows += reading.frame.height
        return reading

    @property
    def notes(self) -> list[str]:
        return [*self._notes] + [
            f"Column {name!r} has {what} in {rows:,} of {count(self._rows, 'row')}."
            for (name, what), rows in self._changes.items()
            if rows
        ]


def with_inputs(model: Any, reading: Reading, others: Sequence[str] = ()) -> Reading:
    """The reading as the model's input, without the `others`, and with notes on what is new to the model."""
    intake = Intake(model)
    return replace(intake(reading, others), notes=tuple(intake.notes))


def _as_input(model: Any, reading: Reading, others: Sequence[str]) -> Reading:
    frame = reading.frame.drop(others)
    if model.encoding_.named:
        labels = [each for each in model.encoding_.categories if frame.schema.get(each.name) == pl.String]
        frame = frame.with_columns(_respelled(frame[each.name], each.levels) for each in labels)
    elif frame.width != model.n_features_in_:
        raise DataError(
            f"The model was fitted on an array of {count(model.n_features_in_, 'column')} without names, so "
            f"the file must have just those, in order. It has {frame.width:,}."
        )
    return replace(reading, frame=frame)


@contextmanager
def changes_noted() -> Iterator[None]:
    """The model need not warn of what `with_inputs` has counted."""
    from nervo.models.table.changes import ChangedInputWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ChangedInputWarning)
        yield


def _respelled(column: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Only what the model would not match by itself, so that explanations show the user's spelling."""
    matches = match_labels(column, levels).items()
    return column.replace({cell: levels[n] for cell, n in matches if as_label(plain(cell)) != levels[n]})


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
