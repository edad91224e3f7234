"""Write a table as CSV or Parquet."""

import gzip
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import polars as pl

from nervo.atomic import replacing
from nervo.errors import DataError
from nervo.files.columns import as_text
from nervo.files.parquet import SUFFIXES as PARQUET_SUFFIXES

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
    write_pieces([frame], path)


def write_pieces(frames: Iterable[pl.DataFrame], path: str | os.PathLike[str] | None = None) -> None:
    """As `write_table`, for one table that comes in pieces."""
    if path is None or path == "-":
        sys.stdout.flush()
        _write_csv(frames, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    path = Path(path).expanduser()
    suffix = writable_suffix(path)
    separator = "\t" if suffix == ".tsv" else ","
    try:
        with replacing(path) as file:
            if suffix in PARQUET_SUFFIXES:
                _write_parquet(iter(frames), file)
            elif path.name.lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as compressed:
                    _write_csv(frames, compressed, separator)
            else:
                _write_csv(frames, file, separator)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise DataError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from None


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    """Polars cannot add to a Parquet file, so several pieces wait on disk to be joined."""
    first = list(islice(frames, 2))
    if len(first) == 1:
        first[0].write_parquet(file)
        return
    with tempfile.TemporaryDirectory(prefix="nervo-") as folder:
        parts = []
        for number, frame in enumerate(chain(first, frames)):
            parts.append(Path(folder, str(number)))
            frame.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(file)


def writable_suffix(path: Path) -> str:
    """The suffix that decides the format, if it is not that of a format which cannot be written."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in OTHER_FORMATS:
        raise DataError(f"Cannot write {path}: name a .csv, .tsv or .parquet file.")
    return suffix


def _write_csv(frames: Iterable[pl.DataFrame], file: IO[bytes] | gzip.GzipFile, separator: str) -> None:
    # Python does the writing, so that a closed pipe or a full disk raises its usual error.
    slices = (rows for frame in frames for rows in (frame.iter_slices(50_000) if frame.height else [frame]))
    for index, rows in enumerate(slices):
        names = _defused(pl.Series(rows.columns, dtype=pl.String))
        safe = pl.DataFrame([_printable(x).alias(name) for x, name in zip(rows, names, strict=True)])
        file.write(safe.write_csv(separator=separator, include_header=index == 0).encode())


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
