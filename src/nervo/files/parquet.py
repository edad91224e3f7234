"""Some rows of a Parquet file, or of a folder of them that makes one table."""

import re
from pathlib import Path

import polars as pl

from nervo.errors import DataError
from nervo.files.formats import DAMAGED_PARQUET, PARQUET, flatten
from nervo.files.isolation import isolated
from nervo.files.limits import check_shape
from nervo.files.table import Places, Table

SUFFIXES = {".parquet", ".pq"}
DAMAGED_FOLDER = "Its Parquet files are damaged, or differ in their columns"


def files_of(path: Path) -> list[Path]:
    """A folder's Parquet files in order, or the file itself if it is one."""
    if not path.is_dir():
        if not path.is_file():
            return []
        with path.open("rb") as file:
            start = file.read(2**16)
        return [path.absolute()] if start.startswith(PARQUET) and b"\0" in start else []
    files = [
        file.absolute()
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "_")) and "=" not in part for part in file.relative_to(path).parts)
    ]
    if not files:
        raise DataError("It is a folder, with no .parquet file in it.")
    return sorted(files, key=_in_counting_order)


def _in_counting_order(file: Path) -> list[tuple[int, str]]:
    """Dask writes part.10 after part.9."""
    return [(int(x), "") if x.isdecimal() else (-1, x) for x in re.split(r"(\d+)", str(file))]


def shape(files: list[Path]) -> tuple[int, int]:
    return isolated(_complaint(files), _shape, b"", files)


def read_rows(files: list[Path], start: int, rows: int) -> Table:
    """Rows are numbered on from one file to the next."""
    return isolated(_complaint(files), _read_rows, b"", files, start, rows)


def read_whole(files: list[Path]) -> Table:
    rows, columns = shape(files)
    check_shape(rows, columns)
    return read_rows(files, 0, rows)


def _complaint(files: list[Path]) -> str:
    return DAMAGED_FOLDER if len(files) > 1 else DAMAGED_PARQUET


def _scan(files: list[Path]) -> pl.LazyFrame:
    """Folders such as city=Oslo give a column."""
    return pl.scan_parquet(files, glob=False, hive_partitioning=len(files) > 1)


def _shape(_: bytes, files: list[Path]) -> tuple[int, int]:
    return _scan(files).select(pl.len()).collect().item(), len(_scan(files).collect_schema())


def _read_rows(_: bytes, files: list[Path], start: int, rows: int) -> Table:
    cells = _scan(files).slice(start, rows).collect()
    return Table(flatten(cells), Places.consecutive(cells.height, "row", start + 1))
