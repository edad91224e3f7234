"""Which rows each member trains on, and which it is judged by."""

from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError

Fold = tuple[Array, Array]


def row_identities(matrix: Array) -> Array:
    """A number for each row, the same for rows whose features are."""
    multipliers = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.zeros(len(matrix), np.uint64)
    for column, multiplier in zip(matrix.view(np.uint32).T, multipliers, strict=True):
        hashes = (hashes ^ (hashes >> 29)) + column * multiplier
    return np.unique(hashes, return_inverse=True)[1]


def deal(strata: Array, groups: Array, count: int, rng: np.random.Generator) -> list[Fold]:
    """`count` folds that keep each group whole, and share out the classes, or the target's range, evenly."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise DataError("All rows are in one group, so none can be held out. Give at least two groups.")
    count = min(count, len(first))
    order = rng.permutation(len(first))
    order = order[np.argsort(strata[first][order], kind="stable")]
    rounds = rng.permuted(np.tile(np.arange(count), (-(-len(order) // count), 1)), axis=1)
    fold_of = np.empty(len(order), int)
    # Classes are dealt in turn, so that two rows of one never share a fold; ranks in shuffled rounds.
    fold_of[order] = (
        np.arange(len(order)) % count if strata.dtype.kind == "i" else rounds.ravel()[: len(order)]
    )
    return [(np.flatnonzero(fold_of[group] != n), np.flatnonzero(fold_of[group] == n)) for n in range(count)]


def given_folds(cv: Any, rows: int, strata: Array, groups: Array | None) -> list[Fold]:
    """From a scikit-learn splitter, or a list of (training, held-out) pairs."""
    if hasattr(cv, "split"):
        cv = cv.split(np.empty((rows, 1)), strata, **({} if groups is None else {"groups": groups}))
    everyone = np.arange(rows)
    folds = [(everyone[np.asarray(train)], everyone[np.asarray(held)]) for train, held in cv]
    if not folds or not all(len(train) and len(held) for train, held in folds):
        raise DataError("cv must give at least one fold, each with rows to train on and rows to hold out.")
    return folds
