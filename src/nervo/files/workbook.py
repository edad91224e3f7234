"""Take the cells of one sheet from an Excel or OpenDocument workbook."""

import io
import zipfile
from typing import TYPE_CHECKING

import polars as pl

from nervo.errors import DataError
from nervo.files.isolation import isolated
from nervo.files.limits import check_bytes, check_shape, expansion_limit
from nervo.files.options import ReadOptions
from nervo.files.table import Grid, Places

if TYPE_CHECKING:
    from fastexcel import ExcelReader

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
DAY_ZERO = "1899-12-31 "  # the date that a bare time of day is given
DOMINANCE = 10  # a sheet with this many times the cells of any other is the table; the others are notes


def read_sheet(data: bytes, options: ReadOptions, notes: list[str]) -> Grid:
    complaint = "It is a workbook that is damaged, or has a stray cell very far from its table"
    grid, found = isolated(complaint, _parse_sheet, data, options)
    notes += found
    return grid


def _parse_sheet(data: bytes, options: ReadOptions) -> tuple[Grid, list[str]]:
    import fastexcel

    notes: list[str] = []
    try:
        if data.startswith(ZIP):
            size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            check_bytes(size, expansion_limit(len(data)))
        workbook = fastexcel.read_excel(data)
        name = (
            _main_sheet(workbook, notes) if options.sheet is None else _named_sheet(workbook, options.sheet)
        )
        skipped = options.skip_lines or 0
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        check_shape(sheet.height, sheet.width)
        text = sheet.to_polars().select(pl.all().str.strip_prefix(DAY_ZERO))
        numbers = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise DataError(
            f"It is not a workbook that can be opened ({str(error).splitlines()[0]}). "
            "Unpack an archive first, and take the password off a protected workbook."
        ) from None
    cells = pl.DataFrame([_with_every_digit(*pair) for pair in zip(text, numbers, strict=True)])[skipped:]
    if cells.is_empty():
        raise DataError(f"Sheet {name!r} is empty.")
    return Grid.rectangular(cells, Places.consecutive(cells.height, "row", skipped + 1)), notes


def _with_every_digit(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Read as text, a number is rounded to nine decimals. Put the exact one in its place."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return text.zip_with(~rounded, numbers.cast(pl.String))


def _named_sheet(workbook: "ExcelReader", wanted: str | int) -> str:
    names = workbook.sheet_names
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    by_name = {name.strip().casefold(): name for name in names}
    if found := (by_position | by_name).get(str(wanted).strip().casefold()):
        return found
    raise DataError(f"It has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, names))}.")


def _main_sheet(workbook: "ExcelReader", notes: list[str]) -> str:
    if len(workbook.sheet_names) == 1:
        return workbook.sheet_names[0]
    sheets = (workbook.load_sheet(name, header_row=None, dtypes="string") for name in workbook.sheet_names)
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets if sheet.visible == "visible"}
    filled = sorted((name for name in sizes if sizes[name]), key=sizes.__getitem__, reverse=True)
    if not filled:
        raise DataError("Its visible sheets are empty.")
    largest, *others = filled
    if others and sizes[largest] < DOMINANCE * sizes[others[0]]:
        raise DataError(f"It has several sheets: {', '.join(map(repr, filled))}. Choose one with --sheet.")
    if others:
        notes.append(f"Read sheet {largest!r}, the largest of {len(filled)}. --sheet chooses another.")
    return largest
