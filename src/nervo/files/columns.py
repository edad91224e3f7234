"""Give each column its type: numbers, truth values, dates or text."""

from dataclasses import dataclass, field, replace

import polars as pl

from nervo.files import dates, numbers
from nervo.files.labels import merge_spellings, trim
from nervo.files.options import Kind, ReadOptions, Style
from nervo.files.table import Places, Table, count, listing

SAMPLE_CELLS = 20_000
SAMPLE_ROWS = 300
TRUTH = "(?i)^(true|false)$"
DATE_ORDERS = ("dmy", "mdy")
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # of the years 1 and 9999, counted from 1970
TICKS_A_DAY = {"day": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


@dataclass(frozen=True)
class Habits:
    """How the file writes numbers and dates, for a column whose own cells do not show it."""

    decimal: str | None
    date_order: str | None
    point_is_plain: bool  # whether 1.234 is surely a little over one

    @classmethod
    def of(cls, table: Table, options: ReadOptions) -> "Habits":
        text = [column for column in _spread(table.cells) if column.dtype == pl.String]
        sample = pl.concat([pl.Series(dtype=pl.String), *text]).str.strip_chars().drop_nulls()
        sample = sample.gather_every(1 + len(sample) // SAMPLE_CELLS)
        decimal = options.decimal or numbers.shown_mark(*numbers.both_readings(sample))
        slashed = sample.filter(sample.str.contains(f"^{dates.EITHER_ORDER}"))
        order = options.date_order or _only(dates.shown_orders(*dates.both_readings(slashed)))
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        return cls(decimal, order, decimal == "." or (decimal is None and table.separator != ";"))

    def recalling(self, style: Style, name: str, separator: str | None) -> "Habits":
        """For one column: what this file leaves open is read as an earlier file was."""
        earlier = style["columns"].get(name)
        if earlier in DATE_ORDERS:
            differed = all(order in style["columns"].values() for order in DATE_ORDERS)
            return replace(self, date_order=earlier if differed else self.date_order or earlier)
        # A file saved with another separator may well have another decimal mark too.
        if earlier in (".", ",") and self.decimal is None and separator == style["separator"]:
            return replace(self, decimal=earlier, point_is_plain=earlier == ".")
        return self


def _spread(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.gather_every(1 + cells.height // SAMPLE_ROWS)


def _only(orders: dict[str, int]) -> str | None:
    return next(iter(orders)) if len(orders) == 1 else None


@dataclass
class ColumnReader:
    """Reads one column, and keeps notes on what it had to tidy."""

    kind: Kind | None
    table: Table
    options: ReadOptions
    habits: Habits
    notes: list[str] = field(default_factory=list)
    convention: str | None = None  # the decimal mark or date order that the column was read with

    @property
    def places(self) -> Places:
        return self.table.places

    def read(self, cells: pl.Series) -> pl.Series:
        column = self._from_text(cells) if cells.dtype == pl.String else self._from_typed(cells)
        codes = pl.Series(self.options.missing, dtype=pl.String).str.replace(",", ".")
        if len(codes) and column.dtype.is_numeric():  # -200 also stands for -200.0
            is_code = column.cast(pl.Float64).is_in(codes.cast(pl.Float64, strict=False).implode())
            column = column.clone().scatter(is_code.arg_true(), None)
        if column.dtype.is_numeric():
            self.convention = self.convention or self.habits.decimal
        return column.alias(cells.name)

    def _from_typed(self, cells: pl.Series) -> pl.Series:
        """A column that the file has typed keeps its kind, unless the model expects another."""
        dtype = cells.dtype
        if dtype in (pl.Date, pl.Datetime):
            cells = self._within_calendar(cells)
        if dtype.is_numeric():
            integers = cells.cast(pl.Int64, strict=False) if dtype.is_integer() else None
            exact = integers is not None and integers.count() == cells.count()
            cells = integers if integers is not None and exact else numbers.simplest(cells.cast(pl.Float64))
            if self.kind in (None, "number"):
                return cells
        elif dtype in (pl.Date, pl.Datetime) and self.kind in (None, "date"):
            return dates.simplest(cells.cast(pl.Datetime("us")))
        elif dtype == pl.Boolean and self.kind in (None, "number"):
            return cells
        elif dtype == pl.Duration:
            return self._from_typed(cells.dt.total_seconds(fractional=True))
        elif dtype == pl.Binary:
            return cells.bin.encode("hex")
        elif dtype.is_nested():
            return as_text(cells)
        elif dtype in (pl.Categorical, pl.Enum) and self.kind is None:
            return merge_spellings(trim(cells.cast(pl.String), self.options.missing), self.notes)
        return self._from_text(cells.cast(pl.String))

    def _within_calendar(self, cells: pl.Series) -> pl.Series:
        """Databases write 'infinity' as the largest date there is, which nothing else can work with."""
        per_day = TICKS_A_DAY[getattr(cells.dtype, "time_unit", "day")]
        rows = (~(cells.cast(pl.Int64) // per_day).is_between(FIRST_DAY, LAST_DAY)).arg_true()
        if rows.is_empty():
            return cells
        self.notes.append(
            f"In column {cells.name!r}, dates outside the years 1 to 9999 became gaps, "
            f"on {self.places.name(rows)}."
        )
        return cells.clone().scatter(rows, None)

    def _from_text(self, written: pl.Series) -> pl.Series:
        if self.kind in (None, "number") and (plain := self._plain_numbers(written)) is not None:
            return plain
        cells = trim(written, self.options.missing)
        filled = cells.drop_nulls()
        sample = filled.gather_every(1 + len(filled) // SAMPLE_ROWS)
        if self.kind in (None, "number"):
            if not len(filled):
                return cells.cast(pl.Float64)
            if all(part.str.contains(TRUTH).all() for part in (sample, filled)):
                return cells.str.to_lowercase() == "true"
            if self.kind == "number" and 2 * sample.str.contains(TRUTH).sum() > len(sample):
                truths = cells.str.extract(TRUTH).str.to_lowercase() == "true"
                self._note_strays(cells, truths, "truth value")
                return truths
            if (amounts := self._numbers(cells, sample)) is not None:
                return amounts
        if self.kind in (None, "date") and (moments := self._dates(cells, sample)) is not None:
            return moments
        return merge_spellings(cells, self.notes)

    def _plain_numbers(self, cells: pl.Series) -> pl.Series | None:
        """The quick way, for a column of nothing but plain numbers and gaps."""
        # Most long columns of text show it at once.
        for part in (cells.head(20), cells) if len(cells) > SAMPLE_ROWS else (cells,):
            values = numbers.plain_numbers(part)
            if values.count() < part.count():
                others = part.filter(values.is_null()).unique()
                if trim(others, self.options.missing).count():
                    return None
        if not values.count() or (values.dtype.is_float() and not self.habits.point_is_plain):
            return None
        return None if self.kind is None and numbers.are_codes(cells) else numbers.simplest(values)

    def _numbers(self, cells: pl.Series, sample: pl.Series) -> pl.Series | None:
        if self.kind is None and (
            not sample.str.contains(r"^\W*(\w{1,3}\W+)?\d").any() or numbers.are_codes(cells)
        ):
            return None
        plain = numbers.plain_numbers(cells)
        if plain.dtype.is_integer() and plain.count() == cells.count():
            return plain
        point, comma = numbers.both_readings(cells)
        if self.kind is None and not _mostly_values(cells, point.fill_null(comma)):
            return None
        mark = self.options.decimal or numbers.shown_mark(point, comma) or self.habits.decimal
        if mark is None and self.habits.point_is_plain:
            if not cells.str.contains(",").any():
                mark = "."
            elif self.table.separator == "," and (point != comma).any():
                mark = "."
                self.notes.append(
                    f"In column {cells.name!r}, commas were read as thousands separators. "
                    "If they are decimal marks, pass --decimal ,"
                )
        values = numbers.choose_reading(cells, point, comma, mark, self.places)
        self.convention = mark
        self._note_signs(cells.filter(values.is_not_null()))
        self._note_strays(cells, values, "number")
        if plain.dtype.is_integer() and plain.count() == values.count() and (plain == values).all():
            return plain  # floats would round a long key
        return numbers.simplest(values)

    def _dates(self, cells: pl.Series, sample: pl.Series) -> pl.Series | None:
        if (days := dates.with_days(cells, expected=self.kind == "date")) is not cells:
            cells, sample = days, days.drop_nulls().head(SAMPLE_ROWS)
        if self.kind is None and 2 * sample.str.contains(dates.ROUGHLY).sum() <= len(sample):
            return None
        if 2 * sample.str.contains(dates.DOTTED).sum() > len(sample):
            dates.refuse_month_first_dots(cells, self.options.date_order, self.places)
        day_first, month_first = dates.both_readings(cells, expected=self.kind == "date")
        if self.kind is None and not _mostly_values(cells, day_first.fill_null(month_first)):
            return None
        if self.kind is None and self.options.date_order is None:
            dates.refuse_year_first(cells, day_first.fill_null(month_first), self.places)
        shown = dates.shown_orders(day_first, month_first)
        order = self.options.date_order or (_only(shown) if shown else self.habits.date_order)
        moments = dates.choose_reading(cells, day_first, month_first, order, self.places)
        self.convention = None if day_first.equals(month_first) else order
        self._note_strays(cells, moments, "date")
        return dates.simplest(moments)

    def _note_signs(self, cells: pl.Series) -> None:
        signs = cells.str.extract(f"%|{numbers.CURRENCY}", 0).drop_nulls().unique().sort()
        if len(signs) > 1:
            self.notes.append(f"Column {cells.name!r} mixes {listing(signs)}, and nothing was converted.")
        elif "%" in signs:
            self.notes.append(f"In column {cells.name!r}, percent signs were dropped: 45% is read as 45.")

    def _note_strays(self, cells: pl.Series, values: pl.Series, kind: str) -> None:
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        if len(rows):
            words = cells.gather(rows).unique(maintain_order=True)
            self.notes.append(
                f"Column {cells.name!r} holds {kind}s, so {count(len(rows), 'other value')} became "
                f"{'a gap' if len(rows) == 1 else 'gaps'}: {listing(words)} on {self.places.name(rows)}."
            )


def _mostly_values(cells: pl.Series, values: pl.Series) -> bool:
    """Whether these are values with stray words among them, rather than categories."""
    words = cells.filter(values.is_null()).drop_nulls()
    if len(words) <= 1:
        return values.count() >= (4 if len(words) else 1)
    share = len(words) / cells.count()
    if values.drop_nulls().n_unique() <= 10:  # beside 0, 1 and 2, '3+' is one more category
        return share <= 0.01
    return share <= 0.1 or (words.n_unique() <= 3 and values.n_unique() > 20)


def as_text(cells: pl.Series) -> pl.Series:
    """A column of lists as JSON text."""
    wrapped = cells.to_frame("v").to_struct().struct.json_encode()
    return wrapped.str.slice(len('{"v":')).str.strip_suffix("}").replace("null", None).alias(cells.name)
