"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 45%, (3) and −3."""

import re

import numpy as np
import polars as pl

from nervo.errors import DataError
from nervo.files.table import Places

CURRENCY = r"(?:US\$|R\$|\p{Sc}|USD|EUR|GBP|CHF)"
EXPONENT = r"(?:[eE][-+]?\d+)?"
# Digits come in groups of three, or in India of two and then three.
WITH_POINT = rf"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d\d)*(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){EXPONENT}$"
WITH_COMMA = rf"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){EXPONENT}$"
SPACED = r"^[-+]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?$"
FRACTION = r"[0-9][.,][0-9]"
CODE = r"^(?:0[0-9]+|[0-9]{19,})$"
LARGEST_EXACT = 2**53


def plain_numbers(cells: pl.Series) -> pl.Series:
    """The cells that any program would read as numbers, and null for the rest."""
    start = cells.head(100)
    if start.cast(pl.Int64, strict=False).count() == start.cast(pl.Float64, strict=False).count():
        integers = cells.cast(pl.Int64, strict=False)  # exact, where floats would round a long key
        if integers.count() == cells.count():
            return integers
        if not cells.filter(integers.is_null()).cast(pl.Float64, strict=False).fill_nan(None).count():
            return integers
    return cells.cast(pl.Float64, strict=False)


def simplest(numbers: pl.Series) -> pl.Series:
    """Floats as integers if all are whole, since one program writes 12.0 where another writes 12."""
    if numbers.dtype.is_integer():
        return numbers
    values = numbers.to_numpy()  # on a wide table, NumPy's smaller cost per call counts
    gaps = np.isnan(values)
    if np.count_nonzero(gaps) > numbers.null_count():
        numbers = numbers.fill_nan(None)
    for part in (values[:100], values):  # most columns of fractions show it at once
        if np.any((part > np.floor(part)) | (np.abs(part) > LARGEST_EXACT)):
            return numbers
    return numbers if gaps.all() else numbers.cast(pl.Int64)


def are_codes(cells: pl.Series) -> bool:
    """Whether the cells are digits that a number would not give back: 007, or a very long key."""
    if any(re.search(FRACTION, cell or "") for cell in cells.head(5).to_list()):
        return False
    suspects = cells.filter(cells.str.contains(CODE))
    if suspects.is_empty() or cells.str.contains(FRACTION).any():
        return False
    return suspects.str.starts_with("0").any() or suspects.cast(pl.Int64, strict=False).has_nulls()


def both_readings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's value if the decimal mark is a point, and if it is a comma. Null where it cannot be."""
    bare = (
        cells.str.replace_all(r"[−–－]", "-")
        .str.replace(r"^'|\s*%$", "")
        .str.replace_all(r"[\xa0\u2009\u202f]", " ")
        .str.replace(rf"^{CURRENCY}\s*-$|^-\s*{CURRENCY}$", "0")  # a spreadsheet's accounting format
        .str.replace(rf"\s*{CURRENCY}\s*", "")
        .str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,]+)-$", "-${1}${2}")  # how accountants write negatives
        .str.replace_many(list("０１２３４５６７８９．"), list("0123456789."))
    )
    bare = bare.str.replace_all(r"[ '’]", "").zip_with(bare.str.contains(SPACED).fill_null(False), bare)
    point = bare.str.extract(WITH_POINT, 0).str.replace_all(",", "", literal=True)
    comma = bare.str.extract(WITH_COMMA, 0).str.replace_all(".", "", literal=True).str.replace(",", ".")
    infinite = bare.str.replace("∞", "inf").str.extract(r"(?i)^[-+]?inf(inity)?$", 0)
    point, comma = (text.fill_null(infinite).cast(pl.Float64, strict=False) for text in (point, comma))
    return point, comma


def shown_mark(point: pl.Series, comma: pl.Series) -> str | None:
    """The decimal mark shown by the cells that can be read in one way only, if they nearly all agree."""
    points = (point.is_not_null() & comma.is_null()).sum()
    commas = (comma.is_not_null() & point.is_null()).sum()
    return "." if points > 4 * commas else "," if commas > 4 * points else None


def choose_reading(
    cells: pl.Series, point: pl.Series, comma: pl.Series, mark: str | None, places: Places
) -> pl.Series:
    """Each cell's only reading or, for one such as 1,234, the reading with this decimal mark."""
    unsure = (point != comma).arg_true()
    if mark is None and len(unsure):
        row = unsure[0]
        raise DataError(
            f"{cells[row]!r} on {places.name(row)}, in column {cells.name!r}, could be {point[row]:.15g} or "
            f"{comma[row]:.15g}. Pass --decimal . or --decimal , to name the decimal mark."
        )
    return comma.fill_null(point) if mark == "," else point.fill_null(comma)
