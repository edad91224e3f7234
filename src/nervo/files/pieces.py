"""Cut a large file into tables of a bounded size, each with its true lines."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nervo.errors import DataError
from nervo.files import delimited, formats, limits, parquet, workbook
from nervo.files.layout import cut_first, cut_later
from nervo.files.names import tidy_names
from nervo.files.options import Expected, ReadOptions
from nervo.files.source import SNIFFED_BYTES, Source, decoding, find_encoding, note_encoding, opened
from nervo.files.table import Table

LARGE_BYTES, LARGE_CELLS = 64 * 2**20, 8_000_000  # of text once decompressed, and of Parquet
PIECE_CHARACTERS, PIECE_CELLS = 4 * 2**20, 2**20
LONGEST_ROW = 32 * 2**20
FORMAT_BYTES = 2**16


def is_large(source: Source, options: ReadOptions) -> bool:
    """Whether to read it in pieces. What is wrong with a file is left for the reader to say."""
    if not isinstance(source, str | Path) or source == "-" or options.sheet is not None:
        return False
    path = Path(source).expanduser()
    with suppress(DataError, OSError):
        if files := parquet.files_of(path):
            rows, columns = parquet.shape(files)
            return rows * columns > LARGE_CELLS
        if path.is_file():  # a pipe cannot be read twice
            with opened(path) as stream:
                start = stream.read(FORMAT_BYTES)
                stream.seek(LARGE_BYTES)
                return bool(stream.read(1)) and _is_delimited(start, options)
    return False


def _is_delimited(start: bytes, options: ReadOptions) -> bool:
    if start.startswith((workbook.ZIP, workbook.OLD_EXCEL, formats.PARQUET)):
        return False
    text = start.replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")  # in any encoding
    libsvm = options.separator is None and formats.LIBSVM.match(text)
    return not (formats.JSON.match(text) or formats.ARFF.match(text) or libsvm)


def tables(path: Path, options: ReadOptions, expected: Expected) -> Iterator[tuple[Table, list[str]]]:
    """Each piece, with the notes on cutting it out. A piece may be left with no rows."""
    if files := parquet.files_of(path):
        return _of_parquet(files, expected)
    return _of_text(path, options, expected)


def _of_parquet(files: list[Path], expected: Expected) -> Iterator[tuple[Table, list[str]]]:
    rows, columns = parquet.shape(files)
    limits.check_shape(1, columns)
    step = max(PIECE_CELLS // columns, 1)
    for start in range(0, rows, step):
        notes: list[str] = []
        table = parquet.read_rows(files, start, step)
        table.cells.columns = tidy_names(table.cells.columns, expected.kinds, notes)
        yield table, [] if start else notes


def _of_text(path: Path, options: ReadOptions, expected: Expected) -> Iterator[tuple[Table, list[str]]]:
    with opened(path) as stream:
        encoding = options.encoding or find_encoding(stream.read(SNIFFED_BYTES + 1))
    most = max(limits.FREE_EXPANSION_BYTES, limits.MAX_EXPANSION * path.stat().st_size)
    with opened(path) as stream, decoding(encoding), io.TextIOWrapper(stream, encoding) as file:
        skipped = options.skip_lines or 0
        line = 1 + sum(1 for _ in zip(range(skipped), file, strict=False))
        text, layout = file.read(PIECE_CHARACTERS).removeprefix("\ufeff"), None
        separator = delimited.separator_of(text, options)
        while text:
            limits.check_bytes(stream.tell(), most)
            notes: list[str] = []
            following = file.read(PIECE_CHARACTERS)
            if is_last := len(following) < PIECE_CHARACTERS:  # so a row of totals never stands alone
                text, following = (text + following).removesuffix("\x1a"), ""
            end = len(text) if is_last else _end_of_rows(text, separator, options.quotes)
            text, following = text[:end], text[end:] + following
            if len(following) > LONGEST_ROW:
                raise DataError(
                    f"The row on line {line} does not end. Close its quote or, if quotes in this file are "
                    "plain text, pass --no-quotes."
                )
            if text.strip():
                if not options.encoding:
                    note_encoding(text, encoding, notes)
                grid = delimited.split_rows(text, separator, options.quotes, line, notes)
                if layout is None:
                    grid, layout = cut_first(grid, options, expected, notes, is_last)
                else:
                    grid = cut_later(grid, layout, options, expected, notes, is_last)
                yield Table(grid.cells, grid.places, separator), notes
            text, line = following, line + text.count("\n")


def _end_of_rows(text: str, separator: str, quotes: bool) -> int:
    """Where the last whole row ends that is not blank. A quoted cell may hold line ends."""
    end = text.rfind("\n") + 1
    if quotes and '"' in text:
        between = r" \t" if separator == " " else re.escape(separator)
        cell = rf' *+(?:"(?:[^"]++|"")*+"|(?!"))[^{between}\n]*+'
        rows = re.match(rf"(?:{cell}(?:[{between}]{cell})*+\n)*+", text)
        end = rows.end() if rows else 0
    filled = len(text[:end].rstrip())
    return filled and text.index("\n", filled) + 1
