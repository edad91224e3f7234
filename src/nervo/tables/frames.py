"""Frames, arrays and lists of rows, all seen as named columns."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from nervo.errors import DataError
from nervo.tables.cells import Cells

# A column's data, and whether its frame declares it categorical.
Contents = tuple[NDArray[Any] | list[Any], bool]


@dataclass(frozen=True)
class Table:
    """A table whose columns are converted only when asked for, so that unused ones cost nothing."""

    names: tuple[str, ...]
    n_rows: int
    named: bool  # False for arrays and lists, whose columns are named by position
    contents: Callable[[int], Contents]
    first_row: Callable[[], Sequence[Any]] | None = None
    memory: dict[tuple[int, str], Cells] | None = None  # keeps parsed columns, for a table that is read again
    dated_index: Callable[[], Cells | None] | None = None  # it can order the rows, but is no input

    def cells(self, position: int, name: str) -> Cells:
        if self.memory is None:
            return Cells(name, *self.contents(position))
        if (position, name) not in self.memory:
            self.memory[position, name] = Cells(name, *self.contents(position))
        return self.memory[position, name]

    def column(self, name: str) -> Cells:
        return self.cells(self.names.index(name), name)


def open_table(table: Any) -> Table:
    """See a pandas, Polars or Arrow frame, a 2-D array or a list of rows as a `Table`."""
    if isinstance(table, Table):
        return table
    if nw.dependencies.is_pandas_dataframe(table):
        # Narwhals refuses repeated names and mixed objects, and takes four times as long over a single row.
        items = cache(lambda: list(table.items()))
        return Table(
            _unique(map(str, table.columns.tolist())),
            len(table),
            True,
            lambda position: _from_pandas(items()[position][1]),
            lambda: _first_of_pandas(table),
            dated_index=lambda: _dates_of_index(table.index),
        )
    if nw.dependencies.is_pyarrow_table(table):
        table = table.rename_columns(_unique(table.column_names))
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        names = tuple(frame.columns)
        return Table(
            names,
            len(frame),
            True,
            lambda position: _from_narwhals(frame.get_column(names[position])),
            lambda: frame.row(0),
        )
    array = _as_array(table)
    names = tuple(map(str, range(array.shape[1])))
    row = array[0].tolist if len(array) else None  # which would turn nanosecond dates into whole numbers
    return Table(
        names,
        len(array),
        False,
        lambda position: (array[:, position], False),
        row if array.dtype.kind not in "mM" else None,
    )


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    """Tell repeated names apart as pandas does when it reads a file: a, a.1, a.2."""
    seen: dict[str, None] = {}
    for name in names:
        candidate, repeats = name, 0
        while candidate in seen:
            repeats += 1
            candidate = f"{name}.{repeats}"
        seen[candidate] = None
    return tuple(seen)


def _first_of_pandas(table: Any) -> list[Any]:
    row = table.iloc[0]  # the quickest way, but in a table of numbers alone it rounds long integers
    cells = row.tolist() if row.dtype == object else table.to_numpy(object)[0].tolist()
    return [cell.item() if isinstance(cell, np.float64 | np.float32 | np.int64) else cell for cell in cells]


def _dates_of_index(index: Any) -> Cells | None:
    for level in map(index.get_level_values, range(index.nlevels)):
        if type(level).__name__ in ("DatetimeIndex", "PeriodIndex"):
            return Cells(str(level.name or "index"), *_from_pandas(level.to_series()))
    return None


def _from_pandas(series: Any) -> Contents:
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_localize(None)
    elif type(series.dtype).__name__ == "PeriodDtype":
        series = series.dt.start_time
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return series.to_numpy(), False
    if dtype.kind in "iuf":
        precision = np.float32 if getattr(dtype, "numpy_dtype", None) == np.float32 else np.float64
        numbers = series.to_numpy(precision, na_value=np.nan)
        if dtype.kind == "f" or _are_exact(numbers):
            return numbers, False
    return np.asarray(series.array.astype(object)), str(dtype.name).startswith(("category", "dictionary"))


def _from_narwhals(series: nw.Series[Any]) -> Contents:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.replace_time_zone(None)
    if dtype.is_float() or isinstance(dtype, nw.Datetime | nw.Date | nw.Duration):
        return series.to_numpy(), False
    if dtype.is_integer() and not isinstance(dtype, nw.Int128 | nw.UInt128):
        numbers = series.to_numpy()
        if numbers.dtype.kind != "f" or _are_exact(numbers):
            return numbers, False
    return series.to_list(), isinstance(dtype, nw.Categorical | nw.Enum)


def _are_exact(numbers: NDArray[Any]) -> bool:
    """Whether integers that became floats to make room for gaps have kept every digit."""
    return not (np.abs(numbers) >= 2.0**53).any()


def _as_array(table: Any) -> NDArray[Any]:
    sparse = sys.modules.get("scipy.sparse")  # slow to import, and already loaded if the table is sparse
    if sparse and sparse.issparse(table):
        raise DataError("A sparse matrix is not supported as a table. Convert it with .toarray().")
    if isinstance(table, np.ma.MaskedArray):
        table = table.tolist()  # masked cells become gaps
    if isinstance(table, list | tuple):
        # As objects, or one word would turn every cell into text.
        array = np.array(table, dtype=object)
        if array.ndim == 1 and any(isinstance(row, list | tuple | np.ndarray) for row in table):
            raise DataError("The rows differ in length. Give every row one cell per column.")
    else:
        array = np.asarray(table)
    if array.ndim == 0:
        raise DataError(f"Expected a data frame, a 2-D array or a list of rows, got {type(table).__name__}.")
    if array.ndim != 2:
        raise DataError(
            f"Expected a 2-D table of rows and columns, got shape {array.shape}. Reshape your data: "
            "array.reshape(-1, 1) is one column and array.reshape(1, -1) is one row."
        )
    return array
