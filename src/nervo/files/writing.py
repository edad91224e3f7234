"""Write a table as CSV or Parquet."""

import gzip
import os
import sys
from pathlib import Path
from typing import IO

import polars as pl

from nervo.atomic import replacing
from nervo.errors import DataError
from nervo.files.columns import as_text

PARQUET_SUFFIXES = {".parquet", ".pq"}
# Writing CSV under one of these names would make a file that its program cannot open.
OTHER_FORMATS = {
    ".xlsx",
    ".xls",
    ".ods",
    ".json",
    ".jsonl",
    ".ndjson",
    ".arff",
    ".zip",
    ".bz2",
    ".xz",
    ".nervo",
}
FORMULA = r"^\s*[-+=@]"
HARMLESS = r"^\s*[-+]\p{Sc}?[\d.,\s]*([eE][-+]?\d+)?[%\p{Sc}]?\s*$|^-inf$"  # a number, or a sign alone


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    """Write Parquet, TSV or CSV according to the suffix, or CSV to standard output (None or '-').

    An earlier file stays whole until the new one is complete.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        _write_csv(frame, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    path = Path(path).expanduser()
    suffix = writable_suffix(path)
    separator = "\t" if suffix == ".tsv" else ","
    try:
        with replacing(path) as file:
            if suffix in PARQUET_SUFFIXES:
                frame.write_parquet(file)
            elif path.name.lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as compressed:
                    _write_csv(frame, compressed, separator)
            else:
                _write_csv(frame, file, separator)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise DataError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from None


def writable_suffix(path: Path) -> str:
    """The suffix that decides the format, if it is not that of a format which cannot be written."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in OTHER_FORMATS:
        raise DataError(f"Cannot write {path}: name a .csv, .tsv or .parquet file.")
    return suffix


def _write_csv(frame: pl.DataFrame, file: IO[bytes] | gzip.GzipFile, separator: str) -> None:
    names = _defused(pl.Series(frame.columns, dtype=pl.String))
    safe = pl.DataFrame([_printable(column).alias(name) for column, name in zip(frame, names, strict=True)])
    # Python does the writing, so that a closed pipe or a full disk raises its usual error.
    for index, rows in enumerate(safe.iter_slices(50_000) if safe.height else [safe]):
        file.write(rows.write_csv(separator=separator, include_header=index == 0).encode())


def _printable(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return as_text(column)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    return (
        _defused(column.cast(pl.String)) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column
    )


def _defused(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    dangerous = (text.str.contains(FORMULA) & ~text.str.contains(HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(dangerous, text) if dangerous.any() else text
