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
from nervo.training.rounds import BARRED, Pool

MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 200_000, 4_000_000, 1000
MOST_CLASSES = 10_000  # a column with more distinct values is no set of classes

Fence = Callable[[Batch, Data, Array], Array]  # given a batch, its encoding and its rows' numbers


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
        fence: Fence | None = None,
        weighted: bool = True,
    ) -> Iterator[Pool]:
        """All the source's rows that have any weight, but for the sample's `held_out`.

        `fence` says which learners each row is barred from. Unless `weighted`, the weights are dropped.
        """
        held = self.rows[:0] if held_out is None else np.sort(self.rows[held_out])
        prepare = partial(_prepared, encode, fence, weighted)
        example = prepare(batches.taken(self.batch, slice(1)), self.rows[:1], self.rows[:0])
        blank = {name: x[:0] for name, x in example.items()}
        with ExitStack() as cleanup:
            pool = self.source.pool(partial(_encoded, prepare, blank, self.starts, held), rng, cleanup)
            if not pool.rows:
                raise DataError("No row is left to train on, once those to hold out are set aside.")
            yield pool


@contextmanager
def sampled(
    X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, classes: bool, rng: np.random.Generator
) -> Iterator[Sample]:
    with ExitStack() as cleanup:
        yield draw(open_source(cleanup, X, y, sample_weight, groups), classes, rng)


def draw(source: Source, classes: bool, rng: np.random.Generator) -> Sample:
    counts: list[int] = []
    examples: dict[Any, int] = {}
    total, width = 0, 1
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
    picked = np.union1d(chosen, np.array(list(examples.values()), int))
    batch = batches.stacked([x for x in source.visit(partial(_pick, starts, picked)) if batches.row_count(x)])
    # An example is needed only for a class that chance has missed.
    met = _firsts(batches.taken({"y": batch["y"]}, np.searchsorted(picked, chosen))["y"]) if classes else {}
    kept = np.union1d(chosen, np.array([row for key, row in examples.items() if key not in met], int))
    return Sample(source, batches.taken(batch, np.searchsorted(picked, kept)), kept, starts)


def _survey(classes: bool, batch: Batch, _: int) -> tuple[int, int, dict[Any, int]]:
    return batches.row_count(batch), math.prod(batch["X"].shape[1:]), _firsts(batch["y"]) if classes else {}


def _firsts(y: Any) -> dict[Any, int]:
    """A row for each value in each column."""
    targets = np.asarray(y)
    firsts: dict[Any, int] = {}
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
    prepare: Callable[[Batch, Array, Array], Data],
    blank: Data,
    starts: Array,
    held_out: Array,
    batch: Batch,
    number: int,
) -> Data:
    rows = np.arange(starts[number], starts[number + 1])
    return prepare(batch, rows, _within(starts, held_out, number)) if len(rows) else blank


def _prepared(
    encode: Callable[[Batch], Data],
    fence: Fence | None,
    weighted: bool,
    batch: Batch,
    rows: Array,
    held_out: Array,
) -> Data:
    kept = np.ones(len(rows), bool)
    kept[held_out] = False
    with batches.numbering_rows(rows):
        data = dict(encode(batch))
        if fence:
            data[BARRED] = fence(batch, data, rows)
            kept &= ~data[BARRED].all(axis=1)
    if "weight" in data:
        kept &= (data["weight"] if weighted else data.pop("weight")) > 0
    return data if kept.all() else {name: array.compress(kept, axis=0) for name, array in data.items()}
