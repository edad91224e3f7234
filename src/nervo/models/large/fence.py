"""Keep each member of an ensemble from all that would tell it about the rows that it is judged on.

The folds divide only a sample. Any other row is barred from a member if it is a copy of a sample row, or
shares a group or a stretch of time with one, and the member trains on no such row of the sample.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.models.large.batches import Batch
from nervo.models.large.sample import Sample
from nervo.models.table.folds import Fold
from nervo.models.table.splitting import Split
from nervo.tables.cells import Cells
from nervo.tables.frames import open_table
from nervo.tables.structure import holds_dates
from nervo.tables.values import GAP_LABEL, as_label
from nervo.training.regimen import Data


class Keys:
    """The values that the sample's rows have of something, and for each the members that never meet it."""

    def __init__(self, keys: Array, met: Array) -> None:
        self._keys, index = np.unique(keys, return_inverse=True)
        self._barred = np.column_stack([np.bincount(index, own) == 0 for own in met.T])

    def at_or_after(self, keys: Array) -> Array:
        """By the nearest of the sample's values that is not larger."""
        return np.asarray(self._barred[np.maximum(self._keys.searchsorted(keys, "right") - 1, 0)])

    def at(self, keys: Array) -> Array:
        places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.asarray(self._barred[places] & (self._keys[places] == keys)[:, None])


class Fence:
    def __init__(
        self, sample: Sample, matrix: Array, folds: Sequence[Fold], split: Split, group: str | None
    ) -> None:
        """`matrix` is the sample, encoded, and `folds` has a fold for each member."""
        self._group, self._time = group, split.time
        trained, dealt = (np.zeros((len(matrix), len(folds)), bool) for _ in range(2))
        for member, (train, held_out) in enumerate(folds):
            trained[train, member] = dealt[train, member] = dealt[held_out, member] = True
        self._rows, self._copies = Keys(sample.rows, trained), Keys(_fingerprints(matrix), trained)
        self._groups = self._times = None
        if labels := self._labels(sample.batch):
            self._numbers = {label: n for n, label in enumerate(labels[0]) if label != GAP_LABEL}
            numbers = self._numbered(*labels)
            self._groups = Keys(numbers, trained | (numbers < 0)[:, None])
        if split.kind == "time":
            table = open_table(sample.batch["X"])
            self._dated = split.time not in table.names or holds_dates(table, str(split.time))
            # Groups are dealt with no regard to time, so then only the latest period is closed.
            self._times = Keys(self._moments(sample.batch, sample.rows), dealt if labels else trained)

    def __call__(self, batch: Batch, data: Data, rows: Array) -> Array:
        """For each row and member, whether the row is barred."""
        barred = self._rows.at(rows) | self._copies.at(_fingerprints(data["x"]))
        if self._groups and (labels := self._labels(batch)):
            barred |= self._groups.at(self._numbered(*labels))
        if self._times:
            barred |= self._times.at_or_after(self._moments(batch, rows))
        return np.asarray(barred)

    def _labels(self, batch: Batch) -> tuple[list[str], Array] | None:
        """The groups' labels, and each row's place among them."""
        if self._group is not None:
            cells = open_table(batch["X"]).column(str(self._group))
        elif "groups" in batch:
            cells = Cells("groups", np.asarray(batch["groups"]))
        else:
            return None
        return list(map(as_label, cells.distinct[0])), cells.distinct[1]

    def _numbered(self, labels: list[str], places: Array) -> Array:
        return np.array([self._numbers.get(label, -1) for label in labels])[places]

    def _moments(self, batch: Batch, rows: Array) -> Any:
        if self._time is None:
            return rows
        table = open_table(batch["X"])
        index = None if self._time in table.names else table.dated_index and table.dated_index()
        cells = index or table.column(self._time)
        times = (cells.moments if self._dated else cells.numbers)(lenient=True)
        return np.where(np.isnan(times), -np.inf, times)


def _fingerprints(matrix: Array) -> Array:
    multipliers = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64) | 1
    return np.asarray(np.einsum("rc,c->r", matrix.view(np.uint32), multipliers))
