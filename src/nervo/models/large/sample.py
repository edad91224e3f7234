"""A uniform sample of a source, and the rest of its rows as a `Pool`."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.large import batches
from nervo.models.large.batches import Batch
from nervo.models.large.sources import Source, open_source
from nervo.training.regimen import Data
from nervo.training.rounds import Pool

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 200_000, 4_000_000, 1000
MOST_CLASSES = 10_000  # a column with more distinct values is no set of classes


@dataclass(frozen=True, eq=False)
class Sample:
    source: Source
    batch: Batch  # in the source's order, with a row of every class
    rows: Array  # their numbers in the source
    starts: Array  # the number of each batch's first row, and then the count of all

    @property
    def total(self) -> int:
        return int(self.starts[-1])

    @property
    def arguments(self) -> tuple[Any, Any, Any]:
        return self.batch["X"], self.batch["y"], self.batch.get("sample_weight")

    @property
    def is_whole(self) -> bool:
        """Whether the rows were few enough to be fitted in memory after all."""
        return len(self.rows) == self.total and self.source.most_share == 1

    def share_for(self, share: Any) -> Any:
        """The share of the sample that makes this share of all the rows, as far as half of it can."""
        valid = isinstance(share, float) and 0 < share < 1
        return min(share * self.total / len(self.rows), max(share, 0.5)) if valid else share

    @contextmanager
    def pool(
        self,
        encode: Callable[[Batch], Data],
        held_out: Array | None,
        rng: np.random.Generator | None,
        admits: Callable[[Batch, Data, Array], Array] | None = None,
    ) -> Iterator[Pool]:
        """All the source's rows but the sample's `held_out`, and but those that `admits` turns away."""
        barred = self.rows[:0] if held_out is None else np.sort(self.rows[held_out])
        blank = {name: x[:0] for name, x in encode(batches.taken(self.batch, slice(1))).items()}
        with ExitStack() as cleanup:
            pool = self.source.pool(
                partial(_encoded, encode, admits, blank, self.starts, barred), rng, cleanup
            )
            if not pool.rows:
                raise DataError("No row is left to train on, once those to hold out are set aside.")
            yield pool


@contextmanager
def sampled(
    X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, classes: bool, rng: np.random.Generator
) -> Iterator[Sample]:
    with ExitStack() as cleanup:
        source = open_source(cleanup, X, y, sample_weight, groups)
        counts, examples, width = [], {}, 1
        total = 0
        for rows, cells, firsts in source.visit(partial(_survey, classes)):
            if len(examples) < MOST_CLASSES:
                examples = {key: total + row for key, row in firsts.items()} | examples
            counts.append(rows)
            total, width = total + rows, max(cells, width)
        if not total:
            raise DataError("The source has no rows. If it is a generator, it may have been used up already.")

        size = min(MOST_ROWS, MOST_CELLS // width, math.ceil(total * source.most_share))
        chosen = np.sort(rng.choice(total, min(max(size, FEWEST_ROWS), total), replace=False, shuffle=False))
        starts = np.cumsum([0, *counts])
        spare = np.setdiff1d(np.array(list(examples.values()), int), chosen)
        rows = np.union1d(chosen, spare)
        pieces = [x for x in source.visit(partial(_pick, starts, rows)) if batches.row_count(x)]
        batch = batches.stacked(pieces)
        del pieces
        # An example is needed only for a class that chance has missed.
        met = _firsts(batches.taken({"y": batch["y"]}, np.searchsorted(rows, chosen))["y"]) if classes else {}
        kept = np.union1d(chosen, np.array([row for key, row in examples.items() if key not in met], int))
        batch = batches.taken(batch, np.searchsorted(rows, kept))
        yield Sample(source, batch, kept, starts)


def _survey(classes: bool, batch: Batch, _: int) -> tuple[int, int, dict[Any, int]]:
    return batches.row_count(batch), math.prod(batch["X"].shape[1:]), _firsts(batch["y"]) if classes else {}


def _firsts(y: Any) -> dict[Any, int]:
    """A row for each value in each column."""
    targets, firsts = np.asarray(y), {}
    for number, column in enumerate(targets.reshape(len(targets), -1).T if len(targets) else ()):
        if column.dtype == object:
            rows = dict(zip(column.tolist(), range(len(column)), strict=True))
        else:
            values, places = np.unique(column, return_index=True)
            rows = dict(zip(values.tolist(), places.tolist(), strict=True))
        firsts |= {(number, value): row for value, row in list(rows.items())[:MOST_CLASSES]}
    return firsts


def _within(starts: Array, rows: Array, number: int) -> Array:
    """Those of the sorted rows that lie in a batch, counted from its start."""
    return np.asarray(rows[slice(*rows.searchsorted(starts[number : number + 2]))] - starts[number])


def _pick(starts: Array, rows: Array, batch: Batch, number: int) -> Batch:
    return batches.taken(batch, _within(starts, rows, number))


def _encoded(
    encode: Callable[[Batch], Data],
    admits: Callable[[Batch, Data, Array], Array] | None,
    blank: Data,
    starts: Array,
    barred: Array,
    batch: Batch,
    number: int,
) -> Data:
    rows = np.arange(starts[number], starts[number + 1])
    if not len(rows):
        return blank
    with batches.numbering_rows(rows):
        data = encode(batch)
    kept = np.ones(len(rows), bool) if admits is None else admits(batch, data, rows)
    kept[_within(starts, barred, number)] = False
    if "weight" in data:
        kept &= data["weight"] > 0
    return data if kept.all() else {name: array.compress(kept, axis=0) for name, array in data.items()}
