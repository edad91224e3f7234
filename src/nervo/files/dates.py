"""Dates and timestamps in their common spellings."""

import numpy as np
import polars as pl

from nervo.errors import DataError
from nervo.files.table import Places

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTH_NUMBERS = {
    spelling: number
    for number, month in enumerate(MONTHS, 1)
    for spelling in (month, month[:3], month[:4], str(number), f"{number:02}")
}
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DAY = r"(?<day>\d\d?)(?:st|nd|rd|th)?"
YEAR = r"(?<year>\d{4}|\d\d)"
TIME = (
    r"(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<zone_hour>[-+]\d\d):?(?<zone_minute>\d\d)?)?)?"
)
# Read day first here; whether the month comes first instead is settled for the whole column.
EITHER_ORDER = rf"(?<day>\d\d?)[-/](?<month>\d\d?)[-/]{YEAR}"
SPELLINGS = (
    r"(?<year>\d{4})[-/.年] ?(?<month>\d\d?)[-/.月] ?(?<day>\d\d?)日?",
    r"(?<day>\d\d?)\. ?(?<month>\d\d?)\. ?(?<year>\d{4})",
    r"(?<day>\d\d)\.(?<month>\d\d)\.(?<year>\d\d)",
    rf"{DAY}[-/ ](?<month>[a-z]{{3,9}})[.,]?[-/ ]{YEAR}",
    rf"(?<month>[a-z]{{3,9}})\.? {DAY},? {YEAR}",
)
COMPACT = r"(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)"  # a date only where one is expected
ISO = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}  # by length
MONTH_ONLY = {  # each with the spelling of its first day
    r"^((?:19|20)\d\d)[-/](0[1-9]|1[0-2])$": "${1}-${2}-01",
    r"^(0[1-9]|1[0-2])[-/]((?:19|20)\d\d)$": "${2}-${1}-01",
    rf"(?i)^({'|'.join(filter(str.isalpha, MONTH_NUMBERS))})[- ]((?:19|20)\d\d)$": "1 ${1} ${2}",
}
DOTTED = r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})\b"
THREE_PAIRS = r"^(\d\d)[-/.](\d\d)[-/.](\d\d)\b"
# Enough to tell that a column is worth trying.
ROUGHLY = r"(?i)\d[-/.年] ?\d\d?[-/.月] ?\d|[a-z]{3}[.,]?[-/ ]\d\d?(\w\w)?(\b|$)"


def with_days(cells: pl.Series, expected: bool) -> pl.Series:
    """A column of months, such as 2020-04, as their first days. Seasons such as 2012-13 are no months."""
    for month, first_day in MONTH_ONLY.items():
        if expected or all(part.str.contains(month).all() for part in (cells.head(20), cells)):
            cells = cells.str.replace(month, first_day)
    return cells


def refuse_month_first_dots(cells: pl.Series, order: str | None, places: Places) -> None:
    """Dots mean that the day comes first, so a column that says otherwise must not be read so."""
    parts = cells.str.extract_groups(DOTTED).struct.unnest().cast(pl.Int64, strict=False)
    first, second = parts[:, 0], parts[:, 1]
    telling = (first != second) if order == "mdy" else second.is_between(13, 31)
    if order != "dmy" and not (first > 12).any() and len(rows := telling.arg_true()):
        raise DataError(
            f"The dates in column {cells.name!r} have dots and the month first, such as {cells[rows[0]]!r} "
            f"on {places.name(rows[0])}, but dots are only read with the day first. Write them with slashes, "
            "or pass --text with the column's name."
        )


def refuse_year_first(cells: pl.Series, moments: pl.Series, places: Places) -> None:
    """Read day first, 23-01-01 to 23-01-31 are strewn over 31 years."""
    if not cells.str.contains(THREE_PAIRS).all():
        return
    other = both_readings(cells.str.replace(THREE_PAIRS, "${3}.${2}.${1}"))[0]
    if other.count() < cells.count():
        return
    spans = [each.dt.epoch("d").drop_nulls().to_numpy() for each in (other, moments)]
    if 2 * np.ptp(spans[0]) < np.ptp(spans[1]):
        row = cells.is_not_null().arg_true()[0]
        raise DataError(
            f"The dates in column {cells.name!r} could have the year first: {cells[row]!r} on "
            f"{places.name(row)}. If so, write the years with four digits. If not, pass --date-order dmy or "
            "--date-order mdy."
        )


def both_readings(cells: pl.Series, expected: bool = False) -> tuple[pl.Series, pl.Series]:
    """Each cell's moment if the day comes before the month, and if after. Null where it cannot be."""
    moments = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    if iso := ISO.get(len(next(iter(cells.drop_nulls()), ""))):
        plain = cells.filter(cells.str.contains(r"^\d{4}-")).count() == cells.count()
        if plain:
            moments = cells.str.replace("T", " ", literal=True).str.to_datetime(
                iso, time_unit="us", strict=False
            )
    cells = cells.str.to_lowercase()
    for spelling in (*SPELLINGS, COMPACT) if expected else SPELLINGS:
        if moments.count() < cells.count():
            moments = moments.fill_null(_moments(_parts(cells, spelling)))
    if expected:  # a spreadsheet shows a date that has lost its format as a count of days
        days = cells.str.extract(r"^\d{5}(\.\d+)?$", 0).cast(pl.Float64, strict=False)
        seconds = pl.lit(days * 86_400).round().cast(pl.Int64)
        moments = moments.fill_null(
            pl.select(pl.datetime(1899, 12, 30) + pl.duration(seconds=seconds)).to_series()
        )
    if moments.count() == cells.count():
        return moments, moments
    parts = _parts(cells, EITHER_ORDER)
    swapped = parts.rename({"day": "month", "month": "day"})
    return moments.fill_null(_moments(parts)), moments.fill_null(_moments(swapped))


def _parts(cells: pl.Series, spelling: str) -> pl.DataFrame:
    return cells.str.extract_groups(f"^{WEEKDAY}{spelling}{TIME}$").struct.unnest()


def _moments(parts: pl.DataFrame) -> pl.Series:
    """Assemble the parts. A moment with an offset becomes UTC."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    year, hour, half = number("year"), number("hour").fill_null(0), pl.col("half")
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.col("month").replace_strict(MONTH_NUMBERS, default=None)
    day = pl.format("{}-{}-{}", year, month, "day").str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    minute = number("minute").fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    sign = pl.when(pl.col("zone_hour").str.starts_with("-")).then(-1).otherwise(1)
    offset = 60 * number("zone_hour").fill_null(0) + sign * number("zone_minute").fill_null(0)
    microseconds = (second * 1e6).round().cast(pl.Int64)
    moment = day + pl.duration(hours=hour, minutes=minute - offset, microseconds=microseconds)
    return parts.select(pl.when(hour <= 24, minute < 60, second < 61).then(moment)).to_series()


def shown_orders(day_first: pl.Series, month_first: pl.Series) -> dict[str, int]:
    """The orders that some date allows alone, such as 'dmy' for 25/12/2020, each with its first row."""
    only = {
        "dmy": day_first.is_not_null() & month_first.is_null(),
        "mdy": month_first.is_not_null() & day_first.is_null(),
    }
    return {order: rows.arg_true()[0] for order, rows in only.items() if rows.any()}


def choose_reading(
    cells: pl.Series, day_first: pl.Series, month_first: pl.Series, order: str | None, places: Places
) -> pl.Series:
    """The moments in this order. With none, they must not depend on it."""
    unsure = day_first.ne_missing(month_first).arg_true()
    if order is None and len(unsure):
        shown = shown_orders(day_first, month_first)
        rows = sorted(shown.values()) or [unsure[0]]
        examples = " and ".join(f"{cells[row]!r} on {places.name(row)}" for row in rows)
        raise DataError(
            f"The dates in column {cells.name!r} could have the day or the month first: {examples}. "
            "Pass --date-order dmy or --date-order mdy."
        )
    return month_first if order == "mdy" else day_first


def simplest(moments: pl.Series) -> pl.Series:
    """Moments as dates if all are midnight, since a spreadsheet stores a date so."""
    days = moments.cast(pl.Date)
    return days if (days.cast(moments.dtype) == moments).all() else moments
