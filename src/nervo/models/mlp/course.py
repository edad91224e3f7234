"""What training carries from one call to the next, so that ten short fits equal one long one."""

import copy
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nervo.backends import Array, place
from nervo.training.regimen import Data

FINGERPRINT_VALUES = 4096


class Shuffler:
    """scikit-learn's order of rows, in which each epoch shuffles the order of the one before.

    It is saved as a generator and a count of epochs, and replayed, so its size does not depend on the rows.
    """

    def __init__(self, generator: np.random.RandomState, rows: int = 0, epochs: int = 0) -> None:
        self.generator, self.rows, self.epochs = generator, rows, epochs
        self._start = generator.get_state(legacy=False)
        self._order: Array | None = None

    def take(self, rows: int, epochs: int) -> Array:
        """The next epochs' orders, end to end."""
        if self._order is None:
            self._order = np.arange(self.rows)
            for _ in range(self.epochs):
                self.generator.shuffle(self._order)
        if rows != self.rows:
            self._start = self.generator.get_state(legacy=False)
            self._order, self.rows, self.epochs = np.arange(rows), rows, 0
        orders = np.empty((epochs, rows), np.int32)
        for epoch in range(epochs):
            self.generator.shuffle(self._order)
            self.epochs += 1
            orders[epoch] = self._order
        return orders.ravel()

    def saved(self) -> dict[str, Any]:
        generator = copy.deepcopy(self.generator)
        generator.set_state(self._start)
        return {"generator": generator, "rows": self.rows, "epochs": self.epochs}


@dataclass
class Course:
    shuffler: Shuffler
    splitter: np.random.RandomState | None = None  # as it was before it first chose the validation rows
    memory: dict[str, Array] = field(default_factory=dict)  # the optimizer's
    stalls: int = 0  # epochs in a row without a gain
    rate_cuts: int = 0  # under learning_rate="adaptive"
    first_loss: float | None = None
    fingerprint: int | None = None  # of the data that the stalls were counted on

    def split_generator(self) -> np.random.RandomState:
        """The same one for every warm start, so that rows once held out stay held out."""
        if self.splitter is None:
            self.splitter = copy.deepcopy(self.shuffler.generator)
            if not self.shuffler.rows:
                return self.shuffler.generator
        return copy.deepcopy(self.splitter)

    def meets_new_data(self, data: Data) -> bool:
        """Whether a checksum of the targets and of some inputs differs from the last call's."""
        x = data["x"].ravel() if isinstance(data["x"], np.ndarray) else data["x"].data
        checksum = zlib.crc32(x[:: len(x) // FINGERPRINT_VALUES + 1].tobytes())
        for name in ("y", "weight"):
            checksum = zlib.crc32(data.get(name, b""), checksum)
        previous, self.fingerprint = self.fingerprint, checksum
        return previous != checksum

    def saved(self) -> dict[str, Any]:
        return vars(self) | {"shuffler": self.shuffler.saved()}

    @staticmethod
    def restored(saved: dict[str, Any]) -> "Course":
        memory = {name: place(array, array.dtype) for name, array in saved["memory"].items()}
        fields: dict[str, Any] = {**saved, "shuffler": Shuffler(**saved["shuffler"]), "memory": memory}
        return Course(**fields)
