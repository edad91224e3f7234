"""Read a wide table's plain columns all at once, since a short column costs more to look at than to parse."""

import numpy as np
import polars as pl

from nervo.files.labels import GAPS
from nervo.files.numbers import CODE, FRACTION, LARGEST_EXACT

FEWEST_COLUMNS = 100
MOST_ROWS = 5000
CELLS_AT_ONCE = 2**20
WORDS = r"^[A-Za-z]+(?:[ _-][A-Za-z]+)*$"
WORD_WITH_A_VALUE = r"(?i)\b(?:true|false|inf|infinity|nan)\b"


def plain_columns(cells: pl.DataFrame, point_is_plain: bool) -> dict[str, pl.Series]:
    """Those that leave no doubt: plain numbers, or plain words. The rest need a `ColumnReader`."""
    if cells.width < FEWEST_COLUMNS or cells.height > MOST_ROWS:
        return {}
    columns = [column for column in cells.get_columns() if column.dtype == pl.String]
    step = CELLS_AT_ONCE // cells.height
    batches = (columns[start : start + step] for start in range(0, len(columns), step))
    return {column.name: column for batch in batches for column in _read(batch, point_is_plain)}


def _read(columns: list[pl.Series], point_is_plain: bool) -> list[pl.Series]:
    stacked, rows = pl.concat(columns, rechunk=True), len(columns[0])

    def anywhere(found: pl.Series) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        return np.asarray(found.fill_null(False).to_numpy().reshape(-1, rows).any(axis=1))

    integers, floats = stacked.cast(pl.Int64, strict=False), stacked.cast(pl.Float64, strict=False)
    filled = stacked.is_not_null()
    numeric = anywhere(filled) & ~anywhere(filled & ~(floats.abs() < LARGEST_EXACT).fill_null(False))
    whole = ~anywhere(filled & integers.is_null()) & ~anywhere(stacked.str.contains(CODE))
    fractional = (
        anywhere(floats != floats.floor()) & anywhere(stacked.str.contains(FRACTION)) & point_is_plain
    )
    is_word = stacked.str.contains(WORDS) & ~stacked.str.contains(WORD_WITH_A_VALUE) & ~stacked.is_in([*GAPS])
    words = np.flatnonzero(anywhere(filled) & ~anywhere(~is_word)).tolist()
    return [columns[n] for n in words if _has_one_spelling(columns[n])] + [
        (integers if whole[n] else floats).slice(n * rows, rows).alias(columns[n].name)
        for n in np.flatnonzero(numeric & (whole | fractional)).tolist()
    ]


def _has_one_spelling(words: pl.Series) -> bool:
    distinct = set(words.to_list()) - {None}
    return len({word.lower() for word in distinct}) == len(distinct)
