"""Warn when a batch of rows holds much that training never showed."""

import warnings

from nervo.tables.categories import Category
from nervo.tables.cells import Cells
from nervo.tables.features import Encoder

FEWEST_ROWS = 30  # a few rows say nothing of a change, and must be predicted at once
ALARMING_SHARE = 0.1


class ChangedInputWarning(UserWarning):
    """Many rows hold categories or gaps that training never showed."""


def warn_of_changes(encoder: Encoder, cells: Cells) -> None:
    if (rows := len(cells.data)) < FEWEST_ROWS:
        return
    unseen, gaps = encoder.count_changes(cells)
    if isinstance(encoder, Category) and encoder.rare:  # new levels of a long tail are to be expected
        unseen = unseen if unseen > 0.9 * rows and len(encoder.rare) < len(encoder.levels) else 0
    for count, what in (
        (unseen, "a category that training never saw"),
        (gaps, "a gap, where training had none,"),
    ):
        if count >= ALARMING_SHARE * rows:
            message = f"Column {encoder.name!r} has {what} in {count:,} of {rows:,} rows."
            warnings.warn(message, ChangedInputWarning, stacklevel=6)
