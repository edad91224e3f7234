"""Categories, as one flag if there are two and as integer codes otherwise."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nervo.tables.cells import Cells
from nervo.tables.features import Block, require
from nervo.tables.values import GAP_LABEL, as_label

_FEW_LEVELS = 32  # up to this many, every level gets a code
_ENOUGH_ROWS = 3  # beyond that, a level needs this many rows, or its embedding would only memorise them
_MOST_CODES = 2**24  # float32 holds every integer up to here


@dataclass(frozen=True)
class Category:
    """Gives the code i + 1 to `levels[i]`, or −1 and +1 to a pair of levels. Any other label gets 0."""

    name: str
    levels: tuple[str, ...]  # in the spelling of `as_label`; "" is the gap
    rare: tuple[str, ...] = ()  # seen in training, but too seldom for a code

    def __post_init__(self) -> None:
        labels = (*self.levels, *self.rare)
        require(
            all(isinstance(label, str) for label in labels) and len(set(labels)) == len(labels),
            f"the levels of {self.name!r} must be distinct texts",
        )

    @classmethod
    def learn(cls, name: str, counts: Counter[str]) -> Self:
        enough = 1 if len(counts) <= _FEW_LEVELS else max(_ENOUGH_ROWS, counts.total() / _MOST_CODES + 1)
        levels = {label for label, count in counts.items() if count >= enough or label == GAP_LABEL}
        return cls(name, tuple(sorted(levels)), tuple(sorted(counts.keys() - levels)))

    @property
    def is_pair(self) -> bool:
        return len(self.levels) == 2 and not self.rare

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (Block.FLAGS if self.is_pair else Block.CODES,)

    @cached_property
    def codes(self) -> dict[str, int]:
        """The feature's value for every label seen in training."""
        codes = (-1, 1) if self.is_pair else range(1, len(self.levels) + 1)
        return dict.fromkeys(self.rare, 0) | dict(zip(self.levels, codes, strict=True))

    def features(self, cells: Cells) -> list[NDArray[Any]]:
        values, index = cells.distinct
        return [np.array([self.codes.get(as_label(value), 0) for value in values], np.float32)[index]]

    def count_changes(self, cells: Cells) -> tuple[int, int]:
        unseen = {label: count for label, count in cells.label_counts.items() if label not in self.codes}
        new_gaps = unseen.pop(GAP_LABEL, 0)
        return sum(unseen.values()), new_gaps
