"""Which rows each member trains on, and which it is judged by."""

from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError

Fold = tuple[Array, Array]

CHANCE_SAMPLE = 2000


def row_identities(matrix: Array) -> Array:
    """A number for each row, the same for rows whose features are."""
    multipliers = np.random.default_rng(0).integers(2**63, size=(matrix.shape[1],), dtype=np.uint64)
    hashes = np.zeros(len(matrix), np.uint64)
    for number, column in enumerate(matrix.view(np.uint32).T):
        hashes = (hashes ^ (hashes >> 29)) + column * (multipliers[number] | 1)
    return np.unique(hashes, return_inverse=True)[1]


def copy_identities(matrix: Array, encoded: Array) -> Array:
    """A number for each row, the same for copies of one row.

    A table of a few coarse columns repeats itself by chance, as new rows will repeat it. Such rows are no
    copies, and nor are rows that agree in all but their targets.
    """
    identity = row_identities(matrix)
    counts = np.bincount(identity)
    if len(counts) == len(matrix):
        return np.arange(len(matrix))
    example = np.empty(len(counts), int)
    example[identity] = np.arange(len(matrix))
    disputed = np.bincount(identity, (encoded != encoded[example[identity]]).any(axis=1)) > 0
    repeated = np.flatnonzero((counts > 1) & ~disputed)
    by_chance = np.full(len(repeated), float(len(matrix)))
    sample = matrix[:: len(matrix) // CHANCE_SAMPLE + 1]
    for ordered, values in zip(np.sort(sample.T), matrix[example[repeated]].T, strict=True):
        by_chance *= (ordered.searchsorted(values, "right") - ordered.searchsorted(values)) / len(sample)
    copied = np.zeros(len(counts), bool)
    copied[repeated] = counts[repeated] > 10 * by_chance
    return np.where(copied[identity], example[identity], np.arange(len(matrix)))


def joined(first: Array, second: Array) -> Array:
    """Groups that hold together whatever either set of groups does. Both count from 0."""
    import scipy.sparse.csgraph  # slow to import, and seldom needed

    size = first.max() + second.max() + 2
    links = scipy.sparse.coo_array((np.ones(len(first)), (first, second + first.max() + 1)), (size, size))
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1][first])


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
    try:
        folds = [(everyone[np.asarray(train)], everyone[np.asarray(held)]) for train, held in cv]
    except (TypeError, IndexError) as error:
        raise DataError(
            f"cv must be a number of folds, a splitter, or pairs of training and held-out rows ({error})."
        ) from None
    if any(np.isin(held, train).any() for train, held in folds):
        raise DataError("cv holds out rows that the same fold trains on, so its scores would mean nothing.")
    if not folds or not all(len(train) and len(held) for train, held in folds):
        raise DataError("cv must give at least one fold, each with rows to train on and rows to hold out.")
    return folds
