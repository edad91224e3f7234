"""Cut the table out of a grid of cells: drop what is not data, and say what was dropped."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from nervo.errors import DataError
from nervo.files.header import BLANK, FIGURE, bare_cells, find_start, holds_units
from nervo.files.names import positional_name, tidy_names
from nervo.files.numbers import both_readings
from nervo.files.options import Expected, ReadOptions
from nervo.files.table import Grid, count

TOTAL = r"(?i)^\s*((grand )?totals?|sum|summe|gesamt|合计|总计):?\s*$"
AVERAGE = r"(?i)(average|mean):?"
FOOTER_ROWS = 5


@dataclass(frozen=True)
class Layout:
    """What the first piece of a file says of the others."""

    header: list[str]
    width: int
    names: dict[int, str]  # by position, of the columns that are kept


def cut_table(grid: Grid, options: ReadOptions, expected: Expected, notes: list[str]) -> Grid:
    """The data rows of the grid, in named columns."""
    return cut_first(grid, options, expected, notes, is_last=True)[0]


def cut_first(
    grid: Grid, options: ReadOptions, expected: Expected, notes: list[str], is_last: bool
) -> tuple[Grid, Layout]:
    grid, header = _without_blank_rows(grid), []
    start, has_header = find_start(grid, options, expected)
    if start:
        notes.append(f"Skipped {grid.places.name(list(range(start)))} above the table.")
    grid = grid[start:]
    if has_header:
        header = bare_cells(grid.cells.row(0)[: grid.widths[0]])
        if options.header is None and not expected.kinds and all(map(FIGURE.fullmatch, header)):
            notes.append(
                f"The numbers on {grid.places.name(0)} were taken for names. If not, pass --no-header."
            )
        grid = _without_repeated_headers(grid[1:], header, notes)
        if holds_units(grid):
            notes.append(f"Skipped the units below the header, on {grid.places.name(0)}.")
            grid = grid[1:]
        names = _header_names(grid, header, notes)
    else:
        names = _headerless_names(grid, expected)
        if options.header is None and not expected.kinds:
            notes.append(
                f"There are no names on {grid.places.name(0)}, so columns are named by position. "
                "If it is a header, pass --header."
            )
    grid = _even_rows(grid, len(names), options, notes)
    grid = _without_total(grid, expected, notes) if is_last else grid
    used = [index for index, name in enumerate(names) if name or not _is_empty(grid.cells[:, index])]
    tidy = tidy_names([names[index] for index in used], expected.kinds, notes)
    layout = Layout(header, len(names), dict(zip(used, tidy, strict=True)))
    return _named(grid, layout), layout


def cut_later(
    grid: Grid, layout: Layout, options: ReadOptions, expected: Expected, notes: list[str], is_last: bool
) -> Grid:
    absent = range(grid.cells.width, max(layout.width, len(layout.header)))
    cells = grid.cells.with_columns(pl.lit(None, pl.String).alias(f"absent_{index}") for index in absent)
    if layout.width > 1:
        grid = Grid(cells, grid.places, grid.widths).without(_blank_rows(cells))
    else:  # in a lone column, an empty line between values is a gap
        end = (~_is_blank(cells[:, 0])).arg_true().to_numpy().max(initial=0) + 1 if is_last else None
        grid = Grid(cells, grid.places, grid.widths.clip(1))[:end]
    grid = _without_repeated_headers(grid, layout.header, notes) if layout.header else grid
    grid = _even_rows(grid, layout.width, options, notes)
    for index in set(range(layout.width)).difference(layout.names):
        if len(filled := (~_is_blank(grid.cells[:, index])).arg_true()):
            raise DataError(
                f"Column {index + 1} has no name, and no value before {grid.places.name(filled[0])}. "
                "Name it in the header."
            )
    return _named(_without_total(grid, expected, notes) if is_last else grid, layout)


def _named(grid: Grid, layout: Layout) -> Grid:
    cells = grid.cells[:, list(layout.names)]
    cells.columns = list(layout.names.values())
    return Grid(cells, grid.places, grid.widths)


def _is_blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars(BLANK) == "").fill_null(True)


def _is_empty(column: pl.Series) -> bool:
    return _is_blank(column.head(10)).all() and _is_blank(column).all()


def _rows_where(cells: pl.DataFrame, test: Callable[[int, pl.Series], pl.Series]) -> pl.Series:
    """The rows whose every cell passes the test. Most are ruled out by their first cell."""
    rows = pl.int_range(cells.height, eager=True)
    for index, column in enumerate(cells):
        if rows.is_empty():
            break
        rows = rows.filter(test(index, column.gather(rows) if index else column))
    return rows


def _blank_rows(cells: pl.DataFrame) -> pl.Series:
    return _rows_where(cells, lambda _, column: _is_blank(column))


def _without_blank_rows(grid: Grid) -> Grid:
    blank = _blank_rows(grid.cells)
    if len(blank) == grid.cells.height:
        raise DataError("All its cells are empty.")
    if grid.cells.width == 1:  # in a lone column, an empty line between values is a gap
        filled = (~_is_blank(grid.cells[:, 0])).arg_true()
        return Grid.rectangular(grid.cells, grid.places)[filled[0] : filled[-1] + 1]
    return grid.without(blank)


def _without_repeated_headers(grid: Grid, header: list[str], notes: list[str]) -> Grid:
    """Tables pasted below one another each bring their header, and perhaps a title above it."""
    repeats = _rows_where(
        grid.cells[:, : len(header)],
        lambda index, column: (
            column.fill_null("").str.strip_chars(BLANK + "\ufeff") == header[index].strip(BLANK)
        ),
    )
    if repeats.is_empty() or len(header) == 1:
        return grid
    above = repeats.filter(repeats > 0) - 1
    titles = above.gather(_blank_rows(grid.cells[above, 1:])) if len(header) > 2 else above.clear()
    rows = pl.concat([titles, repeats]).sort()
    notes.append(
        f"Skipped a repeated header{' and title' if len(titles) else ''} on {grid.places.name(rows)}."
    )
    return grid.without(rows)


def _header_names(grid: Grid, header: list[str], notes: list[str]) -> list[str]:
    # NumPy writes its header as a comment, but '# of rooms' is a name.
    header = [re.sub(r"^# (?!of )", "", header[0]), *header[1:]]
    # R writes each row's label first, and no name above the labels.
    one_short = len(header) > 1 and grid.cells.height > 1 and (grid.widths == len(header) + 1).all()
    if one_short and _are_row_labels(grid.cells[:, 0]) and not _is_empty(grid.cells[:, len(header)]):
        notes.append("The header is one name short, so the first column was taken for row labels.")
        return ["", *header]
    # Separators at the end of the header alone add no columns.
    while not header[-1] and len(header) > 1 and _is_empty(grid.cells[:, len(header) - 1]):
        header.pop()
    return header


def _are_row_labels(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.Float64, strict=False)
    return cells.is_unique().all() and (numbers == pl.int_range(1, len(cells) + 1, eager=True)).all()


def _headerless_names(grid: Grid, expected: Expected) -> list[str]:
    width = int(grid.widths.mode().sort()[-1])
    while not expected.names_for(width) and width > 1 and _is_empty(grid.cells[:, width - 1]):
        width -= 1
    by_position = [positional_name(index) for index in range(width)]
    if names := expected.names_for(width):
        return names
    if not set(expected.kinds) <= set(by_position):
        raise DataError(
            f"It has no header, and its {count(width, 'column')} cannot be matched to the model's "
            f"{len(expected.kinds):,} by position. Add a line of column names."
        )
    return by_position


def _even_rows(grid: Grid, width: int, options: ReadOptions, notes: list[str]) -> Grid:
    """Settle rows with too few or too many cells: no one can tell which cells have shifted."""
    uneven = grid.widths < width
    for column in grid.cells[:, width:]:
        uneven |= ~_is_blank(column)
    rows = uneven.arg_true()
    if rows.is_empty():
        return grid
    where = grid.places.name(rows)
    if options.uneven_rows == "skip":
        notes.append(f"Skipped {count(len(rows), 'row')} without {width} cells ({where}).")
        return grid.without(rows)
    if options.uneven_rows == "keep":
        notes.append(f"Filled with gaps or cut {count(len(rows), 'row')} without {width} cells ({where}).")
        return grid
    first = rows[0]
    raise DataError(
        f"The table has {count(width, 'column')}, but {grid.places.name(first)} has "
        f"{count(grid.widths[first], 'cell')}{f' (uneven: {where})' if len(rows) > 1 else ''}. Mend the "
        "file, or pass --uneven-rows keep to fill such rows with gaps or cut them at the end, or "
        "--uneven-rows skip to leave them out."
    )


def _without_total(grid: Grid, expected: Expected, notes: list[str]) -> Grid:
    row = _total_row(grid.cells)
    if row is None:
        return grid
    where = grid.places.name(row)
    # Every row given to a model is owed a prediction, so there the label alone is not enough.
    if not expected.kinds or any(map(_ends_in_its_sum, grid.cells[: row + 1, 1:])):
        below = list(range(row + 1, grid.cells.height))
        footer = f", and {grid.places.name(below)} below them" if below else ""
        notes.append(f"Skipped the totals on {where}{footer}.")
        return grid[:row]
    notes.append(f"Kept {where}: it is labelled as a total, but holds no column's sum.")
    return grid


def _total_row(cells: pl.DataFrame) -> int | None:
    """The last row, but for remarks and averages below it, if its first filled cell says that it is one."""
    for row in range(cells.height - 1, max(cells.height - 2 - FOOTER_ROWS, 1), -1):
        filled = [(index, cell) for index, cell in enumerate(bare_cells(cells.row(row))) if cell]
        index, label = filled[0] if filled else (0, "")
        if re.match(TOTAL, label):
            return row if cells[:, index].str.contains(TOTAL).sum() == 1 else None
        if index and row > 2 and all(_ends_in_its_sum(cells[: row + 1, column]) for column, _ in filled):
            return row  # nothing but sums needs no label
        is_remark = cells.width > 2 and len(filled) == 1 and not FIGURE.fullmatch(label)
        if not (is_remark or re.fullmatch(AVERAGE, label)):
            break
    return None


def _ends_in_its_sum(cells: pl.Series) -> bool:
    return any(
        values[-1] and math.isclose(values[-1], values[:-1].sum(), rel_tol=1e-3)
        for values in both_readings(cells.str.strip_chars())
    )
