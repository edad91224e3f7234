"""A table's whole preprocessing, declared as data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nervo.errors import DataError
from nervo.tables.categories import Category
from nervo.tables.cells import Cells
from nervo.tables.cycles import Date
from nervo.tables.features import Block, Encoder, require
from nervo.tables.frames import Table, open_table
from nervo.tables.learning import Learned, learn_column
from nervo.tables.missing import Missing, checked_missing
from nervo.tables.roles import NO_CYCLE, ROLES, ROW_NUMBER, Column
from nervo.tables.scaling import Number
from nervo.tables.single import RowEncoder


@dataclass(frozen=True)
class Change:
    """How many of a column's rows hold something that training never showed."""

    name: str
    unseen: int
    new_gaps: int


@dataclass(frozen=True)
class Encoding:
    """Turns tables into matrices of `n_numbers` scaled numbers, `n_flags` flags and `len(levels)` codes."""

    columns: tuple[Column, ...]
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    dates: tuple[Date, ...]
    named: bool  # learned from a frame, and not from an array whose columns are named by position

    def __post_init__(self) -> None:
        require(len(self._positions) == len(self.columns), "two columns share a name")
        for role, kind, encoders in (
            ("number", Number, self.numbers),
            ("category", Category, self.categories),
            ("date", Date, self.dates),
        ):
            names = [encoder.name if isinstance(encoder, kind) else None for encoder in encoders]
            expected = [column.name for column in self.columns if column.role == role]
            require(names == expected, f"the {role} columns and their encoders do not match")

    @classmethod
    def learn(cls, table: Any, roles: Mapping[str, str] | None = None, missing: Missing = None) -> Self:
        """Learn from a frame, a 2-D array or a list of rows. `roles` overrides roles by column name.

        `missing` lists numbers that stand for a gap. Others are looked for too, unless the list is empty.
        """
        table, missing = open_table(table), checked_missing(missing)
        for count, what in ((len(table.names), "feature"), (table.n_rows, "sample")):
            if count == 0:
                shape = (table.n_rows, len(table.names))
                raise DataError(
                    f"The table has 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
                )
        roles = _checked_roles(roles or {}, table.names)
        learned = _learn_columns(table, roles, missing)
        trends = {column.name: "number" for column, _ in learned if column.reason in (ROW_NUMBER, NO_CYCLE)}
        if trends and not any(encoder for _, encoder in learned):
            # With no other input, this is a curve's x.
            learned = _learn_columns(table, roles | trends, missing)
        return cls(
            columns=tuple(column for column, _ in learned),
            numbers=tuple(encoder for _, encoder in learned if isinstance(encoder, Number)),
            categories=tuple(encoder for _, encoder in learned if isinstance(encoder, Category)),
            dates=tuple(encoder for _, encoder in learned if isinstance(encoder, Date)),
            named=table.named,
        )

    def encode(
        self, table: Any, watch: Callable[[Encoder, Cells], None] | None = None
    ) -> NDArray[np.float32]:
        """One row of features for each row of the table. `watch` sees each column that is read whole."""
        table = open_table(table)
        matrix = np.empty((table.n_rows, len(self._features)), np.float32)
        encoders, positions = self._encoders, self._locate(table)
        if table.n_rows == 1 and table.first_row:
            encoders = self._row_encoder.fill(matrix[0], table.first_row(), positions)
        for encoder in encoders:
            cells = table.cells(positions[encoder.name], encoder.name)
            for place, feature in zip(self.places[encoder.name], encoder.features(cells), strict=True):
                matrix[:, place] = feature
            if watch:
                watch(encoder, cells)
        return matrix

    def changes(self, table: Any) -> tuple[Change, ...]:
        """The columns that hold unseen categories, or gaps where training had none."""
        matches = self._match(open_table(table))
        changes = (Change(encoder.name, *encoder.count_changes(cells)) for encoder, cells in matches)
        return tuple(change for change in changes if change.unseen or change.new_gaps)

    @property
    def n_numbers(self) -> int:
        return len(self.numbers)

    @property
    def n_flags(self) -> int:
        return sum(block == Block.FLAGS for block, _ in self._features)

    @property
    def levels(self) -> tuple[int, ...]:
        """The number of codes in each column of codes, 0 included."""
        return tuple(len(category.levels) + 1 for category in self.categories if not category.is_pair)

    @property
    def sources(self) -> tuple[str, ...]:
        """The name of the user's column behind each column of the matrix."""
        return tuple(name for _, name in sorted(self._features, key=lambda feature: feature[0]))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The matrix's columns for each of the user's that is used. A gap flag comes last."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.sources):
            places.setdefault(name, []).append(place)
        return places

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def _encoders(self) -> list[Encoder]:
        encoders: list[Encoder] = [*self.numbers, *self.categories, *self.dates]
        return sorted(encoders, key=lambda encoder: self._positions[encoder.name])

    @cached_property
    def _row_encoder(self) -> RowEncoder:
        return RowEncoder(self._encoders, self.places)

    @cached_property
    def _features(self) -> list[tuple[Block, str]]:
        """Each feature's block and source, in the order in which the encoders make them."""
        return [(block, encoder.name) for encoder in self._encoders for block in encoder.blocks]

    @cached_property
    def _slots(self) -> list[int]:
        """Each feature's column in the matrix: its rank when sorted by block."""
        order = np.argsort([block for block, _ in self._features], kind="stable")
        return [int(slot) for slot in np.argsort(order)]

    def _match(self, table: Table) -> Iterator[tuple[Encoder, Cells]]:
        positions = self._locate(table)
        for encoder in self._encoders:
            yield encoder, table.cells(positions[encoder.name], encoder.name)

    def _locate(self, table: Table) -> dict[str, int]:
        """Where each column is: found by name if both tables have names, and otherwise by position."""
        positions = {name: position for position, name in enumerate(table.names)}
        if table.named and (self.named or positions.keys() == self._positions.keys()):
            spare = [name for name in table.names if name not in self._positions]
            missing = [suggest(each.name, spare) for each in self._encoders if each.name not in positions]
            if missing:
                raise DataError(f"The table lacks columns that the model uses: {', '.join(missing)}.")
        elif len(table.names) == len(self.columns):
            positions = self._positions
        else:
            raise DataError(
                f"X has {len(table.names)} features, but nervo is expecting {len(self.columns)} features as "
                "input. Without names, the columns must be those of training, in the same order."
            )
        return positions


def _learn_columns(table: Table, roles: Mapping[str, str], missing: Missing) -> list[Learned]:
    return [
        learn_column(table.cells(position, name), roles.get(name), in_frame=table.named, missing=missing)
        for position, name in enumerate(table.names)
    ]


def _checked_roles(roles: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    if not isinstance(roles, Mapping):
        raise DataError("roles must map column names to roles, as in {'zip': 'category'}.")
    checked = {str(name): str(role) for name, role in roles.items()}
    for name, role in checked.items():
        if name not in names:
            raise DataError(f"roles names a column that the table lacks: {suggest(name, names)}.")
        if role not in ROLES:
            raise DataError(
                f"Column {name!r} has the unknown role {suggest(role, ROLES)}. "
                f"Choose from {', '.join(ROLES)}."
            )
    return checked


def suggest(word: str, choices: Sequence[str]) -> str:
    """The word in quotes, followed by the nearest choice if one is near."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), folded, n=1)
    return f"{word!r} (did you mean {folded[nearest[0]]!r}?)" if nearest else repr(word)
