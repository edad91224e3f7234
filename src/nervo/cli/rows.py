"""Pick columns and rows from a file that has been read, and name its lines when something is wrong."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import polars as pl

from nervo.errors import DataError
from nervo.files import Reading, find_column
from nervo.files.names import name_key
from nervo.files.table import count


def find_columns(frame: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    """The columns meant by a repeated flag. Each value is one column, or several with commas between."""
    known = set(map(name_key, frame.columns))
    each = [part for value in wanted for part in ([value] if name_key(value) in known else value.split(","))]
    return list(dict.fromkeys(find_column(frame, part) for part in each))


def labelled(reading: Reading, targets: Sequence[str], in_part: bool = False) -> Reading:
    """The rows that have every target, with a note on the others. A part of a file may have none."""
    gaps = pl.DataFrame([reading.frame[name].is_null() for name in targets]).max_horizontal()
    if not gaps.any():
        return reading
    lacking = " or ".join(repr(name) for name in targets if reading.frame[name].has_nulls())
    if gaps.all() and not in_part:
        raise DataError(f"No row has a value for {lacking}.")
    rows = gaps.arg_true()
    note = f"Left out {count(len(rows), 'row')} with no {lacking} ({reading.places.name(rows)})."
    return replace(reading.where(~gaps), notes=(*reading.notes, note))


def refuse(reading: Reading, name: str, wrong: pl.Series, rule: str) -> None:
    """Stop at the first cell of this column that is wrong."""
    if len(rows := wrong.arg_true()):
        cell = reading.original[name][rows[0]]
        more = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
        shown = "a gap" if cell in (None, "") else repr(cell)
        raise DataError(f"Column {name!r} has {shown} on {reading.places.name(rows[0])}{more}, but {rule}.")


def quantities(reading: Reading, name: str, purpose: str) -> pl.Series:
    column = reading.frame[name]
    numbers = (column.cast(pl.String) if column.dtype.is_temporal() else column).cast(
        pl.Float64, strict=False
    )
    refuse(reading, name, ~numbers.is_finite().fill_null(False), f"{purpose} must be a finite number")
    return numbers


def weights(reading: Reading, name: str, in_part: bool = False) -> pl.Series:
    numbers = quantities(reading, name, "a weight")
    refuse(reading, name, numbers < 0, "a weight cannot be negative")
    return numbers if in_part else some_weight(numbers)


def some_weight(numbers: pl.Series) -> pl.Series:
    if not numbers.sum():
        raise DataError(f"Every weight in column {numbers.name!r} is zero.")
    return numbers


def naming_lines(reading: Reading) -> AbstractContextManager[None]:
    return naming_places(reading.places.name)


@contextmanager
def naming_places(place_of: Callable[[int], str]) -> Iterator[None]:
    """A model's errors count the rows of a frame, where the user needs the line of the file."""
    try:
        yield
    except DataError as error:
        row = r"in row (\d+) \(counting from 0\)"
        message = re.sub(row, lambda match: f"on {place_of(int(match[1]))}", str(error))
        raise DataError(message) from None
