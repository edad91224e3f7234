"""Column names: tidy them, match them to a model's, and look one up."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from nervo.errors import DataError
from nervo.files.table import listing


def positional_name(index: int) -> str:
    return f"column_{index + 1}"


def name_key(name: str) -> str:
    """What 'Body Mass (g)' and 'body_mass_g' have in common."""
    return re.sub(r"[\s_.()\[\]-]", "", unicodedata.normalize("NFKC", name).casefold())


def tidy_names(written: Sequence[str], expected: Collection[str], notes: list[str]) -> list[str]:
    """Distinct names without stray spaces, spelled as expected where that is the only difference."""
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in written]
    names = [re.sub(r"^\^+(?=.*\$$)|^\*$", "", name) for name in names]  # to Polars, ^…$ and * are patterns
    names = _distinct([name or positional_name(index) for index, name in enumerate(names)], notes)
    present = set(names)
    absent = [name for name in expected if name not in present]
    spelling = {name_key(name): name for name in absent}
    # Respell only where one unknown name faces one absent name.
    wanted = Counter(map(name_key, absent))
    offered = Counter(name_key(name) for name in names if name not in expected)
    return [
        spelling[key] if name not in expected and wanted[key := name_key(name)] == offered[key] == 1 else name
        for name in names
    ]


def _distinct(names: list[str], notes: list[str]) -> list[str]:
    taken, seen = set(names), Counter[str]()
    result, renamed = [], []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            name = f"{name}_{seen[name]}"
            taken.add(name)
            renamed.append(name)
        result.append(name)
    if renamed:
        notes.append(f"Columns that repeat an earlier name are now called {listing(pl.Series(renamed))}.")
    return result


def find_column(frame: pl.DataFrame, name_or_position: str | int) -> str:
    """The name of the column meant by a name, a position counted from 1, or 'last'."""
    names, wanted = frame.columns, str(name_or_position)
    if isinstance(name_or_position, str):
        if wanted in names:
            return wanted
        alike = [name for name in names if name_key(name) == name_key(wanted)]
        if len(alike) == 1 and not re.fullmatch(r"-?\d+", wanted):
            return alike[0]
    if wanted == "last" and names:
        return names[-1]
    if re.fullmatch(r"-?\d+", wanted):
        if 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise DataError(f"There is no column {wanted}: positions run from 1 to {len(names)}.")
    by_key = {name_key(name): name for name in names}
    if nearest := difflib.get_close_matches(name_key(wanted), by_key, n=1):
        raise DataError(f"There is no column {wanted!r}. Did you mean {by_key[nearest[0]]!r}?")
    shown = ", ".join(map(repr, names[:20])) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")
    raise DataError(f"There is no column {wanted!r}. The columns are {shown}.")
