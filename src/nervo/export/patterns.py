"""Regular expressions, in the syntax of RE2, that match a category whatever its case and spaces."""

from collections.abc import Iterable
from functools import cache

from nervo.export.spellings import SPACES, allows_zero_fraction, foldings

LONGEST_TANGLE = 6  # of overlapping ways to fold, as in "sss": their number grows exponentially


def any_of(texts: Iterable[str]) -> str:
    spaces = f"[{_escaped(''.join(SPACES))}]*"
    choices = "|".join(_unfolded(text) + r"(?:\.0+)?" * allows_zero_fraction(text) for text in texts)
    return f"(?i){spaces}(?:{choices}){spaces}"


def _escaped(text: str) -> str:
    return "".join(x if x.isascii() and x.isalnum() else f"\\x{{{ord(x):x}}}" for x in text)


@cache
def _expansions() -> dict[str, list[str]]:
    """The characters that fold to several, which RE2 does not know of: "ss" may have been "ß"."""
    sources: dict[str, list[str]] = {}
    for character, folded in foldings().items():
        if len(folded) > 1:
            sources.setdefault(folded, []).append(character)
    return sources


def _unfolded(text: str) -> str:
    """A pattern for whatever folds to `text`, made of the stretches that no expansion reaches across."""
    pattern, start, end = "", 0, 0
    for position in range(len(text)):
        lengths = [n for n in (2, 3) if text[position : position + n] in _expansions()]
        end = max(end, position + max(lengths, default=1))
        if position + 1 in (end, start + LONGEST_TANGLE, len(text)):
            ways = [_escaped(way) for way in _ways(text[start : position + 1])]
            pattern += ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"
            start = position + 1
    return pattern


def _ways(text: str) -> list[str]:
    if not text:
        return [""]
    starts = [(text[0], 1)]
    starts += [(x, n) for n in (2, 3) if n <= len(text) for x in _expansions().get(text[:n], ())]
    return [first + rest for first, length in starts for rest in _ways(text[length:])]
