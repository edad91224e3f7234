"""Which rows a `Network` trains on, and which judge it."""

from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.parts.checks import check_count, check_range
from nervo.training.regimen import Data

Split = tuple[Array, Array | None]


def _dealt(data: Data, rng: np.random.Generator) -> Array:
    """The rows shuffled and then grouped by class, so that taking every k-th keeps the classes' shares."""
    y = data["y"]
    order = rng.permutation(len(y)).astype(np.int32)
    if y.ndim == 1:
        return order[np.argsort(y[order], kind="stable")]
    if y.ndim == 2 and np.isin(y, (-1, 0, 1)).all():
        return order[np.lexsort(y[order].T)]
    return order


def split_off(data: Data, share: float, rng: np.random.Generator) -> Split:
    check_range("validation", share, 0, 1, "()")
    order = _dealt(data, rng)
    count = round(share * len(order))
    if not 0 < count < len(order):
        raise DataError(f"validation={share} of {len(order)} rows leaves no rows on one side")
    picks = ((np.arange(count) + 0.5) * len(order) / count).astype(int)
    return np.sort(np.delete(order, picks)), np.sort(order[picks])


def fold_splits(data: Data, folds: Any, rng: np.random.Generator) -> list[Split]:
    """`folds` is a count, or a splitter from scikit-learn."""
    y = data["y"]
    if hasattr(folds, "split"):
        return list(folds.split(data["x"], y[:, 0] if y.shape[1:] == (1,) else y))
    check_count("folds", folds, 2)
    if folds > len(y):
        raise DataError(f"{len(y)} rows cannot make {folds} folds")
    order = _dealt(data, rng)
    return [
        (np.sort(np.delete(order, np.s_[fold::folds])), np.sort(order[fold::folds])) for fold in range(folds)
    ]
