"""Find where a table starts, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from nervo.errors import DataError
from nervo.files.labels import GAPS
from nervo.files.names import name_key, positional_name
from nervo.files.options import Expected, ReadOptions
from nervo.files.table import Grid, Places

Row = list[str]

TOP_ROWS = 100  # the rows that are looked at
TOP_CELLS = 100_000
BLANK = " \t\n\xa0,;"  # a file saved again with another separator is padded with that separator
# Anything of digits and signs: a number, an amount, a date or a time.
FIGURE = re.compile(r"[-+−(]*[$€£¥₹]?\s*[-+−]?[.,]?\d[-+\d\s.,:/'eETZ]*[%$€£¥₹)]?|[-+]?(?i:inf|infinity)")
UNIT = re.compile(r"(?!inf)[^\d]{1,3}|[a-zµ]{1,2}[23]|\D+/\D.*|[(\[]\D.*[)\]]|[a-z]+s")


def find_start(grid: Grid, options: ReadOptions, expected: Expected) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    top = grid[: max(10, min(TOP_ROWS, TOP_CELLS // grid.cells.width))]
    rows = [bare_cells(row[:width]) for row, width in zip(top.cells.rows(), top.widths, strict=True)]
    start = 0 if options.skip_lines is not None else _skip_titles(rows, expected)
    has_header = options.header
    if has_header is None:
        has_header = _is_header(rows[start], rows[start + 1 :], expected)
    if has_header is None:
        raise DataError(
            f"It is unclear whether {grid.places.name(start)} holds names or data: it has both words and "
            "numbers above columns of numbers. Pass --header or --no-header."
        )
    if not has_header and options.skip_lines is None:
        start = _first_data_row(rows, start, grid.places)
    return start, has_header


def bare_cells(row: Sequence[str | None]) -> Row:
    return [cell.strip() if cell and cell.strip(BLANK) else "" for cell in row]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#")


def _skip_titles(rows: list[Row], expected: Expected) -> int:
    """Titles, export details and group headings fill fewer cells than the header below them."""
    for index, row in enumerate(rows):
        if _names_expected(row, expected):
            return index
    sizes = Counter(_filled(row) for row in rows if not _is_comment(row))
    usual = max(sizes, key=lambda size: (sizes[size], size), default=0)
    # A header may leave its first cell empty, above the row labels.
    full = next(index for index, row in enumerate(rows) if _filled(row) + (row[:1] == [""]) >= usual)
    while rows[full][0].startswith("# ") and full + 1 < len(rows) and _has_names(rows, full + 1):
        full += 1
    if full == 0 or _has_names(rows, full):
        return full
    # That row is data, so a header would be a sparser row above it.
    wide = [index for index in range(full) if _filled(rows[index]) > 1 and not _is_comment(rows[index])]
    return next((index for index in reversed(wide) if _has_names(rows, index)), full)


def _has_names(rows: list[Row], index: int) -> bool:
    return _is_header(rows[index], rows[index + 1 :], Expected()) is not False


def _first_data_row(rows: list[Row], start: int, places: Places) -> int:
    """With no header to end the titles, only comments are safely skipped."""
    first = next((index for index in range(start) if not _is_comment(rows[index])), start)
    if len(rows[first]) < len(rows[start]):
        raise DataError(
            f"There are fewer cells on {places.name(first)} than below it, and no header follows. If the "
            f"table starts on {places.name(start)}, pass --skip-lines {places.numbers[start] - 1}; "
            "if cells are split in the wrong places, pass --separator."
        )
    return first


def _names_expected(row: Row, expected: Expected) -> bool:
    if not expected.kinds:
        return False
    matches = len({name_key(cell) for cell in row if cell} & set(map(name_key, expected.kinds)))
    return 2 * matches > len(expected.kinds) or (matches > 1 and matches == _filled(row))


def _is_header(row: Row, below: list[Row], expected: Expected) -> bool | None:
    """Whether the row differs from those below it as names differ from data. None if it is unclear."""
    if _names_expected(row, expected):
        return True
    below = [other for other in below if other != row and _filled(other) > min(1, len(row) - 1)]
    words, repeats = 0, 0
    figures: list[str] = []
    for index, cell in enumerate(row):
        column = [other[index] for other in below if index < len(other) and other[index] not in GAPS]
        numeric = 2 * sum(bool(FIGURE.fullmatch(value)) for value in column[:20]) > len(column[:20])
        if FIGURE.fullmatch(cell):
            figures += [cell] if numeric or not column else []
        elif cell not in GAPS:
            words += numeric
            repeats += cell in column
    if figures and words:
        return True if words > len(figures) or _counts_up(figures) else None
    if figures:  # pandas numbers unnamed columns from 0, and a wide table has a column per year
        numbered = figures[:3] == ["0", "1", "2"] or re.fullmatch(r"(19|20)\d\d", figures[0]) is not None
        return bool(below) and not repeats and numbered and _counts_up(figures)
    if words:
        return True
    # There is only text to go by. Categories come again further down, and names do not.
    if expected.kinds and (not below or positional_name(0) in expected.kinds):
        return False
    return 2 * repeats < _filled(row)


def holds_units(grid: Grid) -> bool:
    """Whether the first row has nothing but units, such as kg and %, above columns of numbers."""
    if grid.cells.height < 4 or grid.cells.width < 2:
        return False
    units = 0
    for first, *below in zip(*grid.cells.head(4).rows(), strict=True):
        if (first := (first or "").strip()) not in GAPS:
            if not UNIT.fullmatch(first) or not all(map(FIGURE.fullmatch, bare_cells(below))):
                return False
            units += 1
    return units > 0


def _counts_up(figures: list[str]) -> bool:
    if len(figures) < 2 or not all(figure.isdecimal() and len(figure) < 10 for figure in figures):
        return False
    return all(int(after) == int(before) + 1 for before, after in pairwise(figures))
