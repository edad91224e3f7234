"""Count what a sample of a table can miss: rare categories, gaps, stray words and negative targets."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.large.batches import Batch, numbering_rows, row_count
from nervo.models.large.sample import Sample
from nervo.models.table.heads import Head, Values
from nervo.models.table.targets import target_columns
from nervo.tables import Encoding
from nervo.tables.categories import Category
from nervo.tables.cycles import Date
from nervo.tables.frames import open_table
from nervo.tables.missing import Missing
from nervo.tables.roles import CONSTANT, EMPTY
from nervo.tables.scaling import Number
from nervo.tables.values import GAP_LABEL

MOST_LEVELS = 50_000  # of one column; the commonest are kept

Quantity = TypeVar("Quantity", Number, Date)


@dataclass
class Census:
    labels: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    gaps: Counter[str] = field(default_factory=Counter)
    wordy: set[str] = field(default_factory=set)  # columns of numbers or dates, with stray words
    negative: set[int] = field(default_factory=set)  # targets

    @classmethod
    def of(cls, sample: Sample, encoding: Encoding, classify: bool, missing: Missing) -> Self:
        whole = cls()
        for part in sample.source.visit(partial(_count, encoding, classify, missing, sample.starts)):
            whole.gaps += part.gaps
            whole.wordy |= part.wordy
            whole.negative |= part.negative
            for name, counts in part.labels.items():
                whole.labels[name].update(counts)
                whole.labels[name] = _commonest(whole.labels[name], 2 * MOST_LEVELS, 4 * MOST_LEVELS)
        for name, counts in whole.labels.items():
            whole.labels[name] = _commonest(counts, MOST_LEVELS, MOST_LEVELS)
        return whole

    def completed(self, encoding: Encoding) -> Encoding:
        def widened(encoder: Quantity) -> Quantity:
            name = encoder.name
            return replace(encoder, flags_gaps=name in self.gaps, lenient=name in self.wordy)

        return replace(
            encoding,
            columns=tuple(replace(x, gaps=self.gaps[x.name]) for x in encoding.columns),
            numbers=tuple(map(widened, encoding.numbers)),
            dates=tuple(map(widened, encoding.dates)),
            categories=tuple(Category.learn(x.name, self.labels[x.name]) for x in encoding.categories),
        )

    def floored(self, heads: tuple[Head, ...]) -> tuple[Head, ...]:
        return tuple(
            replace(head, floor=-np.inf) if isinstance(head, Values) and n in self.negative else head
            for n, head in enumerate(heads)
        )

    def notes(self, encoding: Encoding, rows: int) -> list[str]:
        notes = []
        for column in encoding.columns:
            counts = self.labels.get(column.name, Counter())
            if column.role == "ignored" and len(counts) > 1:
                others = rows - max(counts.values())
                notes.append(
                    f"Column {column.name!r} leaves its usual value in only {others:,} of {rows:,} rows, and "
                    "was set aside. To learn from it, give it a role."
                )
            elif counts and counts.total() < rows:
                notes.append(
                    f"Column {column.name!r} has more than {MOST_LEVELS:,} categories. The rarest, in about "
                    f"{rows - counts.total():,} rows, share one code."
                )
        return notes


def _commonest(counts: Counter[str], kept: int, most: int) -> Counter[str]:
    return counts if len(counts) <= most else Counter(dict(counts.most_common(kept)))


def _count(
    encoding: Encoding, classify: bool, missing: Missing, starts: Array, batch: Batch, number: int
) -> Census:
    census, table = Census(), open_table(batch["X"])
    if not row_count(batch):
        return census
    quantities: list[Number | Date] = [*encoding.numbers, *encoding.dates]
    readers = {x.name: replace(x, flags_gaps=False, lenient=False) for x in quantities}
    with numbering_rows(range(*starts[number : number + 2])):
        for column in encoding.columns:
            name, cells = column.name, table.column(column.name)
            if name in readers:
                try:
                    census.gaps[name] = readers[name].count_changes(cells)[1]
                except DataError:
                    census.gaps[name] = replace(readers[name], lenient=True).count_changes(cells)[1]
                    census.wordy.add(name)
            elif column.role == "category" or column.reason in (CONSTANT, EMPTY):
                census.labels[name], census.gaps[name] = cells.label_counts, cells.label_counts[GAP_LABEL]
            elif isinstance(cells.data, np.ndarray):
                census.gaps[name] = int(np.isnan(cells.data).sum())
            elif column.gaps:  # parsing every identifier would cost more than its count of gaps is worth
                census.gaps[name] = cells.label_counts[GAP_LABEL]
        for target, y in enumerate([] if classify else target_columns(batch["y"], table.n_rows, False)):
            if not np.isin(y[y < 0], missing or ()).all():
                census.negative.add(target)
    return census
