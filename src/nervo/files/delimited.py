"""Split CSV, TSV and whitespace-separated text into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from nervo.errors import DataError
from nervo.files.limits import check_shape
from nervo.files.options import ReadOptions
from nervo.files.table import Grid, Places

# The comma comes last, since it also serves as a decimal mark between the others.
SEPARATORS = "\t;|,"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 2**21
BATCH_CELLS = 2**20


def split(text: str, options: ReadOptions, notes: list[str]) -> tuple[Grid, str]:
    """The cells of the text, and the separator between them."""
    skipped = options.skip_lines or 0
    text = "".join(text.split("\n", skipped)[skipped:])
    separator = separator_of(text, options)
    return split_rows(text, separator, options.quotes, skipped + 1, notes), separator


def separator_of(text: str, options: ReadOptions) -> str:
    if not text or text.isspace():
        after = f" after --skip-lines {options.skip_lines}" if options.skip_lines else ""
        raise DataError(f"It is empty{after}.")
    separator = options.separator or _find_separator(text, options.quotes)
    separator = SEPARATOR_NAMES.get(separator, separator)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise DataError(f"--separator takes one character, 'tab' or 'space', not {separator!r}.")
    return separator


def split_rows(text: str, separator: str, quotes: bool, first_line: int, notes: list[str]) -> Grid:
    cells = _split_regular(text, separator, quotes)
    if cells is None:
        return _split_irregular(text, separator, quotes, first_line, notes)
    return Grid.rectangular(cells, Places.consecutive(cells.height, "line", first_line))


def _reader(lines: Iterable[str], separator: str, quotes: bool, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)


def _find_separator(text: str, quotes: bool) -> str:
    """The separator that splits most of the first lines into one same number of cells."""
    sample = io.StringIO(text[:SAMPLE_CHARACTERS])
    lines = list(islice((line for line in sample if line.strip() and line[0] != "#"), SAMPLE_LINES))

    def agreement(separator: str) -> float:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # an enormous cell: judge by the rows before it
            widths.update(map(len, _reader(lines, separator, quotes)))
        return max((rows / widths.total() for width, rows in widths.items() if width > 1), default=0)

    best = max(SEPARATORS, key=agreement)
    if agreement(best) >= 0.5:  # aligned columns may have a tab in one place and spaces in the rest
        aligned = best == "\t" and all(re.search(r"\d  +-?\d", line) for line in lines[-5:])
        return " " if aligned and agreement(" ") >= agreement(best) else best
    # Spaces also lie between the words of a lone column of text, but not on every line, or between numbers.
    numeric = all(re.search(r"(^|\s)[-+]?[\d.,]+(\s|$)", line) for line in lines[1:][-5:])
    if agreement(" ") > 0.5 and (numeric or agreement(" ") == 1):
        return " "
    return best if agreement(best) else ","


def _split_regular(text: str, separator: str, quotes: bool) -> pl.DataFrame | None:
    """Polars' fast parse, if every line is one row and all have the same number of cells."""
    quoted = quotes and '"' in text
    if quoted and f'{separator} "' in text:
        return None
    if separator == " " and any(spaces in f"\n{text}\n" for spaces in ("  ", "\t", "\n ", " \n")):
        return None
    data = text.encode()
    lines = _occurrences(data, "\n") + (not text.endswith("\n"))
    first_line = data[: data.find(b"\n") + 1] or data
    separators = _occurrences(data, separator)
    check_shape(1, first_line.count(separator.encode()) + 1)
    check_shape(lines, separators // lines + 1)
    if first_line.count(separator.encode()) * lines > 2 * separators:  # padding would waste memory
        return None
    try:
        cells = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if quotes else None,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None
    # Polars pads a short row silently, but the separators that it lacks give it away.
    between = cells.height * (cells.width - 1)
    if quoted:
        separators -= sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    return cells if cells.height == lines and separators == between else None


def _occurrences(data: bytes, character: str) -> int:
    """Like `bytes.count`, but several times as fast."""
    codes, block = np.frombuffer(data, np.uint8), 2**18
    blocks = (codes[start : start + block] for start in range(0, len(codes), block))
    return sum(int(np.count_nonzero(codes == ord(character))) for codes in blocks)


def _split_irregular(text: str, separator: str, quotes: bool, first_line: int, notes: list[str]) -> Grid:
    """The standard library's slower parse, which tells each row's line and number of cells."""
    lines = [line + "\n" for line in text.rstrip("\n").split("\n")]
    reader = _reader(lines, separator, quotes)
    starts: list[int] = []
    widths, batches = [], []
    pending: list[str] = []
    joined: list[int] = []
    start = 0
    try:
        for row in reader:
            end = reader.line_num
            if end > start + 1 or (row and row[-1].endswith("\n")):  # a stray quote swallows lines
                next(_reader(lines[start:end], separator, quotes, strict=True))
                # Two stray quotes, such as ditto marks, make one valid row of several.
                if len(row) > 2 and all(line.count(separator) == len(row) - 1 for line in lines[start:end]):
                    joined.append(len(starts))
            starts.append(start + first_line)
            widths.append(len(row))
            pending += row
            if len(pending) > BATCH_CELLS:  # Polars holds text in a quarter of Python's memory
                batches.append(pl.Series(pending, dtype=pl.String))
                pending = []
            start = end
    except csv.Error as error:
        raise DataError(
            f"A cell on line {start + first_line} does not end where it should ({error}). "
            "Close its quote or, if quotes in this file are plain text, pass --no-quotes."
        ) from None
    check_shape(len(widths), max(widths))
    values = pl.concat([*batches, pl.Series(pending, dtype=pl.String)], rechunk=True)
    sizes = pl.Series(widths)
    offsets = sizes.cum_sum() - sizes
    columns = [
        values.gather((offsets + index).scatter((sizes <= index).arg_true(), None))
        for index in range(max(widths))
    ]
    cells = pl.DataFrame({f"column_{index}": column for index, column in enumerate(columns)})
    places = Places(pl.Series(starts))
    if joined:
        notes.append(
            f"Quotes join lines that each look like a whole row, from {places.name(joined)}. "
            "If they are separate rows, pass --no-quotes."
        )
    return Grid(cells, places, sizes)
