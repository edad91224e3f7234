"""What the encoders of numbers, categories and dates have in common."""

from enum import IntEnum
from typing import Any, Protocol

from numpy.typing import NDArray

from nervo.errors import ModelFileError
from nervo.tables.cells import Cells


class Block(IntEnum):
    """The parts of the encoded matrix, from left to right."""

    NUMBERS = 0
    FLAGS = 1
    CODES = 2


class Encoder(Protocol):
    """Turns one of the user's columns into features: columns of the matrix."""

    @property
    def name(self) -> str: ...

    @property
    def blocks(self) -> tuple[Block, ...]:
        """Where each feature belongs."""

    def features(self, cells: Cells) -> list[NDArray[Any]]: ...

    def count_changes(self, cells: Cells) -> tuple[int, int]:
        """The rows with an unseen category, and those with a gap where training had none."""


def require(condition: bool, fault: str) -> None:
    """Check what learning always gets right, but a damaged file may not."""
    if not condition:
        raise ModelFileError(f"The table encoding is damaged: {fault}.")
