"""What to do with each column: use it as a number, a category or a date, or set it aside."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from nervo.tables.cells import Floats
from nervo.tables.content import TYPES, name_words
from nervo.tables.features import require
from nervo.tables.values import GAP_LABEL

ROLES = ("number", "category", "date", "ignored")

EMPTY = "empty: it holds no value"
CONSTANT = "constant: every row has the same value"
ROW_NUMBER = "identifier: its whole numbers count the rows"
KEY = "identifier: it is named like one and seldom repeats"
UNIQUE = "identifier: nearly every row has its own value"
FREE_TEXT = "free text: its phrases seldom repeat"
NO_CYCLE = "no calendar cycle: its dates show only a trend"
UNREAD_DATES = "unread dates: the order of day and month is unknown"
REQUESTED = "ignored on request"

_KEY_NAME = re.compile(
    r"(.* )?(id|uuid|guid|key)|id .*"
    r"|(account|case|customer|invoice|order|phone|record|row|serial) ?(number|num|no)"
    r"|index|idx|row|row ?names|unnamed 0|"  # what pandas and R call a saved index; the last name is blank
)
_LOCAL_DATE = re.compile(r"\d\d?/\d\d?/(\d\d){1,2}( .*)?|\d\d?([.-])\d\d?\3\d{4}( .*)?")
_ENOUGH_ROWS = 10  # fewer values may all differ by chance


@dataclass(frozen=True)
class Column:
    """How one column of the training table was read."""

    name: str
    type: str  # what it holds: one of TYPES
    role: str  # how it is used: one of ROLES
    gaps: int
    reason: str | None = None  # why it is set aside

    def __post_init__(self) -> None:
        require(isinstance(self.name, str), "a column's name must be text")
        require(self.type in TYPES and self.role in ROLES, f"{self.name!r} has an unknown type or role")
        require(isinstance(self.gaps, int) and self.gaps >= 0, f"{self.name!r} has an impossible gap count")


def judge_numbers(name: str, ordered: Floats, gaps: int, *, countable: bool) -> tuple[str, str | None]:
    """The role of numbers, given in ascending order, and the reason if it is "ignored"."""
    if not len(ordered):
        return "ignored", EMPTY
    if ordered[0] == ordered[-1]:  # only whether the value is present can tell anything
        return ("category", None) if gaps else ("ignored", CONSTANT)
    if countable and (ordered == np.rint(ordered)).all():
        n_distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        if is_named_like_a_key(name):  # keys that repeat name things, such as shops, and have no order
            return ("ignored", KEY) if 2 * n_distinct > len(ordered) else ("category", None)
        if _counts_rows(ordered, n_distinct):
            return "ignored", ROW_NUMBER
    return "number", None


def judge_labels(counts: Counter[str]) -> tuple[str, str | None]:
    """The role of labels, given each one's number of rows, and the reason if it is "ignored"."""
    labels = [label for label in counts if label != GAP_LABEL]
    if len(counts) == 1:
        return "ignored", CONSTANT if labels else EMPTY
    if all(map(_LOCAL_DATE.fullmatch, labels)):  # as categories, they would never come again
        return "ignored", UNREAD_DATES
    n_present = counts.total() - counts[GAP_LABEL]
    if n_present >= _ENOUGH_ROWS and 2 * len(labels) > n_present:
        if sum(label.count(" ") for label in labels) >= 3 * len(labels):
            return "ignored", FREE_TEXT
        if len(labels) >= 0.9 * n_present:
            return "ignored", UNIQUE
    return "category", None


def is_named_like_a_key(name: str) -> bool:
    words = name_words(name)
    # A name of signs alone, such as "%", has no words, yet is not blank.
    return bool(words or not name.strip()) and _KEY_NAME.fullmatch(" ".join(words)) is not None


def _counts_rows(ordered: Floats, n_distinct: int) -> bool:
    """Whether whole numbers avoid one another too well to be measurements.

    As with birthdays, n measurements spread over w whole values share a value about n² / 2w times.
    Row numbers never do, however shuffled or sampled. Prices lie so far apart that no repeat is expected.
    """
    n = len(ordered)
    repeats = n - n_distinct
    if n < _ENOUGH_ROWS or repeats > n // 100:  # a few rows may have been entered twice
        return False
    if ordered[0] in (0, 1) and ordered[-1] <= 1.5 * n:  # the plainest case needs no statistics
        return True
    width = 2 * (float(ordered[3 * n // 4]) - float(ordered[n // 4]))
    return n**2 / (2 * width) > 7 + 10 * repeats  # no repeat where 7 are expected: one chance in 1,000
