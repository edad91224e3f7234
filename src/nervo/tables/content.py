"""What type of thing a column holds, judged by its cells and not only by its dtype."""

import math
import re
from datetime import timedelta

import numpy as np

from nervo.tables.cells import Cells
from nervo.tables.stamps import STAMP_WORDS
from nervo.tables.values import GAP_WORDS, Value, as_moment, as_number

TYPES = ("number", "boolean", "text", "category", "date", "duration")

_TYPE_OF_DTYPE = {"b": "boolean", "i": "number", "u": "number", "f": "number", "m": "duration", "M": "date"}
_LEADING_ZERO = re.compile(r"0\d+")
_FEW = 20  # up to this many different values may well be the levels of a category


def content_type(cells: Cells, *, in_frame: bool) -> str:
    """One of `TYPES`. A frame gives each column its own dtype, so there text is more likely meant as text."""
    if cells.categorical:
        return "category"
    if isinstance(cells.data, np.ndarray):
        if not STAMP_WORDS.isdisjoint(name_words(cells.name)) and cells.stamps() is not None:
            return "date"
        return _TYPE_OF_DTYPE[cells.data.dtype.kind]
    present = [value for value in cells.distinct[0] if value is not None]
    values = [value for value in present if value not in GAP_WORDS]
    if not values:
        return "text"
    if all(isinstance(value, bool) or value in ("true", "false") for value in values):
        return "boolean"
    if all(isinstance(value, timedelta) for value in values):
        return "duration"
    if _nearly_all([as_moment(value) for value in values]):
        return "date"
    numbers = [as_number(value) for value in values]
    if not _nearly_all(numbers) or any(map(_has_leading_zero, values)):
        return "text"
    written = all(isinstance(value, str) for value in values)
    whole = all(number is None or math.isinf(number) or number.is_integer() for number in numbers)
    if not (in_frame and written and whole):
        return "number"
    if len(str(values[0])) >= 5 and len({len(str(value)) for value in values}) == 1:
        return "text"  # postcodes and account numbers have a fixed width
    # Other digits kept as text are codes too, unless a stray word made them text or they seldom repeat.
    has_words = None in numbers or len(values) < len(present)
    return "number" if len(values) > _FEW and (has_words or 2 * len(values) > len(cells.data)) else "text"


def name_words(name: str) -> list[str]:
    """In lower case, however they were joined: PassengerId and passenger_id give the same two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _nearly_all(parsed: list[float | None]) -> bool:
    """Whether all different values could be read, but for a few stray words among many."""
    strays = parsed.count(None)
    return strays <= (max(3, len(parsed) // 100) if len(parsed) - strays > _FEW else 0)


def _has_leading_zero(value: Value) -> bool:
    return isinstance(value, str) and _LEADING_ZERO.fullmatch(value) is not None
