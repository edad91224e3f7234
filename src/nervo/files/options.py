"""What a caller can tell the reader about a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from nervo.errors import DataError

Kind = Literal["number", "text", "date"]
AS_WRITTEN = "as written"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each option settles something that a file may leave open. None means: work it out."""

    sheet: str | int | None = None
    """The workbook sheet to read: a name, or a position counted from 1."""
    encoding: str | None = None
    """The text encoding, such as utf-8, cp1250 or gbk."""
    separator: str | None = None
    """The character between cells, or 'tab' or 'space'."""
    quotes: bool = True
    """Whether double quotes enclose cells."""
    skip_lines: int | None = None
    """The number of lines above the table."""
    header: bool | None = None
    """Whether the first row names the columns."""
    uneven_rows: Literal["keep", "skip"] | None = None
    """Keep rows with too few or too many cells (filled with gaps or cut at the end), or skip them."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether 03/04/2020 gives the day first or the month."""
    missing: Sequence[str] = ()
    """More values that stand for a gap, such as -200."""
    text: Sequence[str] = ()
    """Columns to keep as written: never numbers, dates or merged spellings."""

    def __post_init__(self) -> None:
        choices = {"uneven_rows": ("keep", "skip"), "decimal": (".", ","), "date_order": ("dmy", "mdy")}
        for name, (first, second) in choices.items():
            if getattr(self, name) not in (None, first, second):
                raise DataError(f"{name} must be {first!r} or {second!r}, not {getattr(self, name)!r}.")
        if self.skip_lines is not None and self.skip_lines < 0:
            raise DataError(f"skip_lines must be 0 or more, not {self.skip_lines}.")
        for name in ("missing", "text"):  # a lone value is a list of one, not of its letters
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, values)))


class Style(TypedDict):
    """How a file wrote its values. It is plain data, so that a model can keep it for reading later files."""

    separator: str | None
    missing: tuple[str, ...]
    columns: dict[str, str]  # by name: a decimal mark, a date order or AS_WRITTEN


@dataclass(frozen=True)
class Expected:
    """The columns of the table that a model was trained on, in that table's order."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    targets: Sequence[str] = ()

    def names_for(self, width: int) -> list[str] | None:
        """Name the columns of a file with no header: it has them all, or all but the targets."""
        features = [name for name in self.kinds if name not in self.targets]
        return next((names for names in (list(self.kinds), features) if len(names) == width), None)
