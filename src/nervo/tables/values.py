"""What one cell means as a number, a moment or a label, whichever Python type holds it."""

import math
import re
import unicodedata
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

# A cell after `plain`. None is a gap.
Value = None | bool | int | float | str | datetime | timedelta

GAP_LABEL = ""
# These stand for a gap among numbers and dates. Among categories they are categories.
GAP_WORDS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "."})

_EPOCH = datetime(1970, 1, 1)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_WHOLE_WITH_POINT = re.compile(r"(-?[1-9]\d*|0)\.0+")
# True equals 1 in Python, and a boolean column often comes back from a file or a database as 0 and 1.
_TRUTH = {"false": 0, "true": 1}


def plain(cell: Any) -> Value:
    """Reduce the many types that a cell can have to a few. Text loses its case and surrounding spaces."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip().casefold()) or None
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):  # pandas may not be installed
        return None
    if isinstance(cell, float):
        return None if math.isnan(cell) else float(cell)
    if isinstance(cell, int | timedelta):
        return cell
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return plain(cell.astype(f"{cell.dtype.kind}8[us]").item())
    if isinstance(cell, np.floating):
        return plain(float(str(cell)))  # by its digits, so that a float32 0.1 is 0.1
    if isinstance(cell, np.integer | np.bool_):
        return plain(cell.item())
    if isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell):
        return int(cell)
    if isinstance(cell, Decimal | Real):
        return plain(float(cell))
    if isinstance(cell, datetime):
        return datetime.combine(cell.date(), cell.time())  # calendar cycles follow the local clock
    if isinstance(cell, date):
        return datetime.combine(cell, time())
    if isinstance(cell, time):
        return datetime.combine(_EPOCH, cell, tzinfo=None) - _EPOCH
    return plain(cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell))


def as_number(value: Value) -> float | None:
    """The value as a number, NaN for a gap, or None if it is neither. Durations count seconds."""
    if value is None or value in GAP_WORDS:
        return math.nan
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, datetime) or (isinstance(value, str) and "_" in value):  # float reads 1_2 as 12
        return None
    try:
        return float(_TRUTH.get(value, value) if isinstance(value, str) else value)
    except ValueError:
        return None
    except OverflowError:
        return math.inf


def as_moment(value: Value) -> float | None:
    """The value as seconds since 1970 on the local clock, NaN for a gap, or None if it is neither."""
    if value is None or value in GAP_WORDS:
        return math.nan
    moment = _as_datetime(value)
    return None if moment is None else (moment - _EPOCH).total_seconds()


def as_label(value: Value) -> str:
    """The one spelling of a category: 7, 7.0, "7" and "7.0" all give "7", while "007" stays."""
    if value is None:
        return GAP_LABEL
    if moment := _as_datetime(value):
        return str(moment).removesuffix(" 00:00:00")
    if isinstance(value, str):
        whole = _WHOLE_WITH_POINT.fullmatch(value)
        return whole[1] if whole else str(_TRUTH.get(value, value))
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return str(value)


def _as_datetime(value: Value) -> datetime | None:
    if isinstance(value, str) and _ISO_DATE.match(value):
        try:
            return datetime.fromisoformat(value.upper()).replace(tzinfo=None)
        except ValueError:
            return None
    return value if isinstance(value, datetime) else None
