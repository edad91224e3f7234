"""The ways to write a category, listed for runtimes that cannot call `as_label`."""

import re
import unicodedata
from functools import cache

from nervo.tables.categories import Category
from nervo.tables.values import as_label, plain

SPACES = tuple(filter(str.isspace, map(chr, range(0x3001))))
_LAST_WITH_CASE = 0x1FFFF


@cache
def foldings() -> dict[str, str]:
    """Each character that loses its case, and what it becomes: "A" gives "a", and "ß" gives "ss"."""
    return {x: x.casefold() for x in map(chr, range(_LAST_WITH_CASE)) if x != x.casefold()}


def spellings(category: Category) -> dict[str, int]:
    """The code of each text that means a level, once it has lost its case and surrounding spaces."""
    return {text: category.codes[level] for level in category.levels for text in _spellings(level)}


def allows_zero_fraction(text: str) -> bool:
    """Whether ".0", ".00" and so on may follow, as after a whole number."""
    return as_label(f"{text}.0") == text


def _spellings(level: str) -> list[str]:
    candidates = {level, level.casefold(), unicodedata.normalize("NFD", level)}
    if level in ("0", "1"):
        candidates |= {"false", "true"}
    if re.match(r"\d{4}-\d\d-\d\d", level):
        moments = (level, f"{level} 00:00:00")
        candidates |= {
            x.replace(" ", joint).removesuffix(end) for x in moments for joint in " t" for end in ("", ":00")
        }
    return sorted(text for text in candidates if as_label(plain(text)) == level)
