"""Read a large file piece by piece, each piece as the whole would have been read."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nervo.errors import DataError
from nervo.files import pieces
from nervo.files.columns import DATE_ORDERS
from nervo.files.labels import Spellings
from nervo.files.options import AS_WRITTEN, Expected, Kind, ReadOptions, Style
from nervo.files.reading import MAX_COLUMN_NOTES, Reading, naming_file, read_file, typed
from nervo.files.table import Places, Table

SAMPLE_ROWS, SAMPLE_CELLS = 200_000, 2_000_000
QUOTED = r"""'[^']*'|"[^"]*\""""
AND_LATER = "There is more of the same later in the file."


class Notes:
    """Those of a kind that no earlier piece has had, since every piece has its own."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[str, ...]] = {}
        self._repeated: set[tuple[str, ...]] = set()

    def add(self, notes: Sequence[str]) -> None:
        earlier = set(self._kept.values())
        for note in notes:
            column = re.findall(rf"[Cc]olumn ({QUOTED})", note)[:1]
            words = re.findall(r"[A-Za-z]+", re.sub(QUOTED, "", note))[:4]
            if (kind := (*column, *(word.rstrip("s") for word in words))) in earlier:
                self._repeated.add(kind)
            elif len(earlier) < 2 * MAX_COLUMN_NOTES:
                self._kept[note] = kind

    def __iter__(self) -> Iterator[str]:
        return (f"{x} {AND_LATER}" if kind in self._repeated else x for x, kind in self._kept.items())


class LargeFile:
    """A file to learn from. A sample settles its columns, since its first rows may be unlike the rest."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._path, self._options, self.rows = path, options, 0
        notes = Notes()
        with naming_file(path):
            self.sample = typed(self._draw(notes), options, Expected(), None, None, [])
        self.sample = replace(self.sample, notes=(*notes, *self.sample.notes))

    def _draw(self, notes: Notes) -> Table:
        """Each row gets a random ticket, and the lowest tickets win."""
        rng, bar, table = np.random.default_rng(0), 1.0, None
        drawn: list[tuple[pl.DataFrame, pl.Series, pl.Series]] = []

        def winners(size: int) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
            cells, numbers, tickets = (pl.concat(each) for each in zip(*drawn, strict=True))
            rows = tickets.arg_sort()[:size].sort()
            return cells[rows], numbers[rows], tickets[rows]

        for table, found in pieces.tables(Path(self._path).expanduser(), self._options, Expected()):
            notes.add(found)
            self.rows += table.cells.height
            size = max(min(SAMPLE_ROWS, SAMPLE_CELLS // table.cells.width), 100)
            tickets = pl.Series(rng.random(table.cells.height))
            rows = (tickets < bar).arg_true()
            drawn.append((_detached(table.cells[rows]), table.places.numbers[rows], tickets[rows]))
            if sum(len(each[2]) for each in drawn) > 1.5 * size:
                cells, numbers, tickets = winners(size)
                drawn, bar = [(_detached(cells), numbers, tickets)], float(tickets.to_numpy().max())
        if table is None or not self.rows:
            raise DataError("It has no data rows.")
        cells, numbers, _ = winners(size)
        return Table(cells, Places(numbers, table.places.unit), table.separator)

    def pieces(self) -> Iterator[Reading]:
        """With the sample's kinds of column, and its spelling of each label."""
        sample = self.sample
        spellings = [
            Spellings(column)
            for column in sample.frame
            if column.dtype == pl.String and sample.style["columns"].get(column.name) != AS_WRITTEN
        ]
        options = self._options
        for piece in _readings(self._path, options, Expected(), Expected(sample.kinds), sample.style, None):
            respelled = [each.apply(piece.frame[each.name]) for each in spellings]
            yield replace(piece, frame=piece.frame.with_columns(respelled))


def _detached(cells: pl.DataFrame) -> pl.DataFrame:
    """A few rows of text would otherwise keep all the text that they were taken from in memory."""
    return pl.read_ipc(cells.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue())


def read_pieces(
    path: str,
    options: ReadOptions | None = None,
    expected: Mapping[str, Kind] | None = None,
    target: Sequence[str] = (),
    *,
    style: Style | None = None,
    used: Collection[str] | None = None,
) -> Iterator[Reading]:
    """As `read_file` for a trained model, but a large file comes in several pieces."""
    options, model = options or ReadOptions(), Expected(expected or {}, target)
    if pieces.is_large(path, options):
        return _readings(path, options, model, model, style, used)
    return iter([read_file(path, options, expected, target, style=style, used=used)])


def _readings(
    path: str,
    options: ReadOptions,
    to_cut: Expected,
    to_type: Expected,
    style: Style | None,
    used: Collection[str] | None,
) -> Iterator[Reading]:
    """What one piece has shown of the file's style holds for those after it."""
    shown: dict[str, str] = {}
    notes: list[str] = []
    reading = None
    with naming_file(path):
        for table, found in pieces.tables(Path(path).expanduser(), options, to_cut):
            notes += found
            if table.cells.is_empty():
                continue
            reading, notes = typed(table, options, to_type, style, used, notes), []
            for name, convention in reading.style["columns"].items():
                if shown.setdefault(name, convention) != convention and convention in DATE_ORDERS:
                    raise DataError(
                        f"The dates in column {name!r} were read as {shown[name]}, but those from "
                        f"{table.places.name(0)} on are {convention}. Pass --date-order dmy or mdy."
                    )
            if style is None or style["separator"] != table.separator:  # its decimal marks say nothing here
                earlier = {} if style is None else style["columns"]
                kept = {name: x for name, x in earlier.items() if x not in (".", ",")}
                style = Style(separator=table.separator, missing=reading.style["missing"], columns=kept)
            style = Style(**{**style, "columns": style["columns"] | shown})
            yield reading
        if reading is None:
            raise DataError("It has no data rows.")
