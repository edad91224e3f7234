"""Read a table file from end to end."""

import os
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from nervo.errors import DataError
from nervo.files import delimited, formats, parquet, workbook
from nervo.files.columns import ColumnReader, Habits
from nervo.files.labels import PADDING
from nervo.files.layout import cut_table
from nervo.files.names import find_column, tidy_names
from nervo.files.options import AS_WRITTEN, Expected, Kind, ReadOptions, Style
from nervo.files.source import Source, decode, load, source_name
from nervo.files.table import Places, Table
from nervo.files.wide import plain_columns

MAX_COLUMN_NOTES = 20
ROWS_WORTH_THREADS = 10_000


class ReadWarning(UserWarning):
    """Something in a file was skipped, tidied or decided for you."""


@dataclass(frozen=True)
class Reading:
    """A table, and what happened on the way to it."""

    frame: pl.DataFrame
    """The typed columns: Int64, Float64, Boolean, Date, Datetime or String, with nulls for gaps."""
    original: pl.DataFrame
    """The same rows and columns as the file has them, for handing values back unchanged."""
    notes: tuple[str, ...]
    """What the user should know, in plain sentences."""
    places: Places
    """Where each row is in the file: `places.name(0)` gives 'line 2', and `places.numbers` has them all."""
    style: Style
    """How the file wrote its numbers, dates and gaps, for reading a later file in the same way."""

    @property
    def kinds(self) -> dict[str, Kind]:
        return {
            name: "text" if dtype == pl.String else "date" if dtype.is_temporal() else "number"
            for name, dtype in self.frame.schema.items()
        }

    def where(self, chosen: pl.Series) -> "Reading":
        """Only the rows for which `chosen` is true."""
        rows = chosen.arg_true()
        return replace(self, frame=self.frame[rows], original=self.original[rows], places=self.places[rows])


def read_table(source: Source, *, expected: Mapping[str, Kind] | None = None, **options: Any) -> pl.DataFrame:
    """Read a table from a path, an open file or ('-') standard input.

    The options are the fields of `ReadOptions`. Whatever had to be skipped or tidied is issued as a
    `ReadWarning`, and a file that cannot be read without guessing raises a `DataError`.
    """
    reading = read_file(source, ReadOptions(**options), expected)
    for note in reading.notes:
        warnings.warn(note, ReadWarning, stacklevel=2)
    return reading.frame


def read_file(
    source: Source,
    options: ReadOptions | None = None,
    expected: Mapping[str, Kind] | None = None,
    target: str | Sequence[str] | None = None,
    *,
    style: Style | None = None,
    used: Collection[str] | None = None,
) -> Reading:
    """Read a table, with notes and each row's place in the file.

    `expected` gives the name and kind of each column of a model's training table, in that table's order,
    and `target` names those that a file of new rows may lack. With that table's `style`, they settle what
    a short file cannot show. If only some columns will be `used`, the others are left as written.
    """
    options = options or ReadOptions()
    model = Expected(expected or {}, [target] if isinstance(target, str) else target or ())
    notes: list[str] = []
    with naming_file(source):
        if isinstance(source, str | os.PathLike) and source != "-" and Path(source).expanduser().is_dir():
            table = parquet.read_whole(parquet.files_of(Path(source).expanduser()))
            table.cells.columns = tidy_names(table.cells.columns, model.kinds, notes)
        else:
            table = _parse(load(source), options, model, notes)
        if table.cells.is_empty():
            raise DataError("It has no data rows.")
        return typed(table, options, model, style, used, notes)


@contextmanager
def naming_file(source: Source) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"Cannot read {source_name(source)}. {error}") from None
    except OSError as error:
        raise DataError(f"Cannot read {source_name(source)}. {error.strerror}.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"Cannot read {source_name(source)}. It holds damaged values ({error}).") from error


def typed(
    table: Table,
    options: ReadOptions,
    expected: Expected,
    style: Style | None,
    used: Collection[str] | None,
    notes: list[str],
) -> Reading:
    style = style or Style(separator=None, missing=(), columns={})
    options = replace(options, missing=tuple(dict.fromkeys((*style["missing"], *options.missing))))
    frame, conventions = _type_columns(table, options, expected, style, used, notes)
    style = Style(separator=table.separator, missing=tuple(options.missing), columns=conventions)
    return Reading(frame, table.cells, tuple(notes), table.places, style)


def _parse(data: bytes, options: ReadOptions, expected: Expected, notes: list[str]) -> Table:
    """Tell the format by the contents, since suffixes lie and standard input has none."""
    if data.startswith((workbook.ZIP, workbook.OLD_EXCEL)):
        grid = cut_table(workbook.read_sheet(data, options, notes), options, expected, notes)
        return Table(grid.cells, grid.places)
    if options.sheet is not None:
        raise DataError("It is not a workbook, so --sheet does not apply.")
    if data.startswith(formats.PARQUET) and b"\0" in data:
        table = formats.read_parquet(data)
    elif formats.JSON.match(text := decode(data, options.encoding, notes)):
        table = formats.read_json(text)
    elif formats.ARFF.match(text):
        table = formats.read_arff(text)
    elif options.separator is None and formats.LIBSVM.match(text):
        table = formats.read_libsvm(text, expected)
    else:
        grid, separator = delimited.split(text, options, notes)
        grid = cut_table(grid, options, expected, notes)
        return Table(grid.cells, grid.places, separator)
    names = tidy_names(table.cells.columns, expected.kinds, notes)
    return replace(table, cells=table.cells.rename(dict(zip(table.cells.columns, names, strict=True))))


def _type_columns(
    table: Table,
    options: ReadOptions,
    expected: Expected,
    style: Style,
    used: Collection[str] | None,
    notes: list[str],
) -> tuple[pl.DataFrame, dict[str, str]]:
    """The typed columns, and the convention that each was read by."""
    habits = Habits.of(table, options)
    verbatim = {find_column(table.cells, name) for name in options.text}
    verbatim |= {name for name, convention in style["columns"].items() if convention == AS_WRITTEN}
    verbatim |= set() if used is None else set(table.cells.columns).difference(used)
    plain = {} if options.missing else plain_columns(table.cells, habits.point_is_plain)

    def read(cells: pl.Series) -> tuple[pl.Series, list[str], str | None]:
        if cells.name in verbatim and not (
            cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration)
        ):
            return cells.cast(pl.String).str.strip_chars(PADDING).replace("", None), [], AS_WRITTEN
        own = habits.recalling(style, cells.name, table.separator)
        kind = expected.kinds.get(cells.name)
        if (ready := plain.get(cells.name)) is not None and own.point_is_plain >= habits.point_is_plain:
            is_text = ready.dtype == pl.String
            if kind in (None, "text" if is_text else "number"):
                return ready, [], None if is_text else own.decimal
        reader = ColumnReader(kind, table, options, own)
        return reader.read(cells), reader.notes, reader.convention

    threads = pl.thread_pool_size() if table.cells.height > ROWS_WORTH_THREADS else 1
    with ThreadPoolExecutor(threads) as pool:
        results = list((pool.map if threads > 1 else map)(read, table.cells.get_columns()))
    found = [note for _, column_notes, _ in results for note in column_notes]
    notes += found[:MAX_COLUMN_NOTES]
    if len(found) > MAX_COLUMN_NOTES:
        notes.append(f"{len(found) - MAX_COLUMN_NOTES:,} more notes on columns are not shown.")
    conventions = {column.name: convention for column, _, convention in results if convention}
    return pl.DataFrame([column for column, _, _ in results]), conventions
