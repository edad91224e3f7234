"""Which column tells each row's time, and which seem to name the things that rows belong to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervo.errors import DataError
from nervo.tables.cells import Cells
from nervo.tables.content import content_type, name_words
from nervo.tables.encoding import Encoding, suggest
from nervo.tables.frames import Table
from nervo.tables.roles import REQUESTED, is_named_like_a_key
from nervo.tables.values import as_label

# Dates that describe the row's subject, and not when the row came to be.
OTHER_DATES = {
    *("birth", "birthdate", "birthday", "born", "dob", "dateofbirth", "built", "founded"),
    *("deadline", "due", "expiration", "expires", "expiry", "maturity"),
}
ENTITIES = {
    *("account", "client", "customer", "device", "household", "member", "participant"),
    *("patient", "person", "player", "session", "speaker", "student", "subject", "user"),
}
MOST_GAPS = 0.1  # a date that many rows lack marks an event that only some had
FEWEST_ENTITIES = 10
MANY_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Timeline:
    name: str | None  # None for the order of the rows
    times: NDArray[Any]  # with −∞ for a gap
    dated: bool = False  # the times are seconds since 1970

    def spell(self, time: float) -> str:
        if self.name is None:
            return f"row {int(time) + 1:,}"
        text = str(np.datetime64(int(time), "s")).removesuffix("T00:00:00") if self.dated else f"{time:.15g}"
        return f"{self.name!r} = {text.replace('T', ' ')}"


def implied_roles(table: Table, roles: Any, time: str | None, group: str | None) -> Any:
    """New rows have later times and other groups, so neither predicts, unless the user gives it a role."""
    implied = {}
    for parameter, name in (("time", time), ("group", group)):
        if name is None:
            continue
        if str(name) not in table.names:
            raise DataError(
                f"{parameter} names a column that the table lacks: {suggest(str(name), table.names)}."
            )
        if parameter == "group" or (len(table.names) > 1 and not holds_dates(table, str(name))):
            implied[str(name)] = "ignored"
    return implied | dict(roles or {}) if implied and isinstance(roles, Mapping | None) else roles


def choose_timeline(table: Table, encoding: Encoding, split: str, time: str | None) -> Timeline | None:
    if split == "random":
        return None
    found = (
        find_timeline(table, encoding)
        if time is None
        else timeline_of(table.column(str(time)), holds_dates(table, str(time)))
    )
    return found or (Timeline(None, np.arange(float(table.n_rows))) if split == "time" else None)


def holds_dates(table: Table, name: str) -> bool:
    return content_type(table.column(name), in_frame=table.named) == "date"


def timeline_of(cells: Cells, dated: bool) -> Timeline:
    times = (cells.moments if dated else cells.numbers)(lenient=True)
    if np.isnan(times).mean() > 0.5:
        raise DataError(
            f"Column {cells.name!r} cannot give the rows' time: most of it is neither dates nor numbers."
        )
    return Timeline(cells.name, np.where(np.isnan(times), -np.inf, times), dated)


def find_timeline(table: Table, encoding: Encoding) -> Timeline | None:
    """Of several dates, the one that the rows are sorted by, or else the most recent."""
    found = [
        timeline_of(table.column(column.name), dated=True)
        for column in encoding.columns
        if column.gaps <= MOST_GAPS * table.n_rows
        and OTHER_DATES.isdisjoint(name_words(column.name))
        and column.type == "date"
    ]
    index = table.dated_index and table.dated_index()
    if index and np.isnan(index.moments()).mean() <= MOST_GAPS:
        found.append(timeline_of(index, dated=True))
    varying = [line for line in found if line.times.max() > line.times.min()]
    return max(varying, key=lambda line: (_is_sorted(line.times), np.median(line.times)), default=None)


def _is_sorted(times: NDArray[Any]) -> bool:
    """Nearly, and either way."""
    ups, downs = (times[1:] > times[:-1]).sum(), (times[1:] < times[:-1]).sum()
    return bool(min(ups, downs) <= 0.05 * (ups + downs))


def group_numbers(cells: Cells) -> NDArray[Any]:
    """A number for each row's group, counting from 0. A row with no label is a group of its own."""
    values, index = cells.distinct
    numbers: dict[str, int] = {"": -1}
    groups = np.array([numbers.setdefault(as_label(value), len(numbers) - 1) for value in values])[index]
    alone = groups < 0
    groups[alone] = len(numbers) - 1 + np.arange(alone.sum())
    return np.asarray(groups)


def entity_keys(table: Table, encoding: Encoding, originals: NDArray[Any]) -> dict[str, int]:
    """The columns whose values seem to name entities with several rows each, and how many they name."""
    many = {each.name for each in encoding.categories if len(each.levels) >= MANY_LEVELS}
    distinct = originals[: table.n_rows] == np.arange(table.n_rows)
    keys = {}
    for column in encoding.columns:
        words = name_words(column.name)
        named = is_named_like_a_key(column.name) or (
            bool(words) and words[0] in ENTITIES and words[1:] in ([], ["name"], ["code"], ["key"])
        )
        if (named or column.name in many) and column.reason != REQUESTED and column.type != "date":
            count = len(np.unique(group_numbers(table.column(column.name))[distinct]))
            if FEWEST_ENTITIES <= count <= 0.8 * distinct.sum():
                keys[column.name] = count
    return keys
