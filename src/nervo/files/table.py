"""What the stages of reading hand to one another."""

from dataclasses import dataclass
from typing import Literal, Self

import polars as pl

LISTED = 5  # how many lines or values a message spells out


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(values: pl.Series) -> str:
    """The first few values, and how many more there are."""
    shown = ", ".join(repr(value[:40] if isinstance(value, str) else value) for value in values.head(LISTED))
    return shown if len(values) <= LISTED else f"{shown} and {len(values) - LISTED:,} more"


@dataclass(frozen=True)
class Places:
    """Where each row is in its file, counted from 1."""

    numbers: pl.Series
    unit: Literal["line", "row"] = "line"

    @classmethod
    def consecutive(cls, rows: int, unit: Literal["line", "row"], first: int = 1) -> Self:
        return cls(pl.int_range(first, first + rows, eager=True), unit)

    def __getitem__(self, rows: slice | pl.Series | list[int]) -> "Places":
        return Places(self.numbers[rows], self.unit)

    def name(self, rows: int | pl.Series | list[int]) -> str:
        """Name rows, given by index from 0, for a message: 'line 7' or 'lines 7, 9'."""
        numbers = self.numbers.gather(rows)
        return f"{self.unit}{'' if len(numbers) == 1 else 's'} {listing(numbers)}"


@dataclass(frozen=True)
class Grid:
    """Every cell of a text file or a sheet as text: titles, header and all."""

    cells: pl.DataFrame
    places: Places
    widths: pl.Series  # how many cells each row had, before it was padded to the widest

    @classmethod
    def rectangular(cls, cells: pl.DataFrame, places: Places) -> Self:
        return cls(cells, places, pl.repeat(cells.width, cells.height, eager=True))

    def __getitem__(self, rows: slice | pl.Series) -> "Grid":
        return Grid(self.cells[rows], self.places[rows], self.widths[rows])

    def without(self, rows: pl.Series) -> "Grid":
        if rows.is_empty():
            return self
        return self[pl.repeat(True, self.cells.height, eager=True).scatter(rows, False).arg_true()]


@dataclass(frozen=True)
class Table:
    """Data rows under their column names, with values as the file has them."""

    cells: pl.DataFrame
    places: Places
    separator: str | None = None  # a hint at the decimal mark
