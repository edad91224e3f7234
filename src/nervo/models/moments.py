"""Each input's mean and spread, which let a network be pruned after its training rows are gone."""

from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.network import Blueprint
from nervo.parts.layers import Embedding
from nervo.parts.penalties import L2

Moments = tuple[int, Array, Array]  # the row count, and each column's mean and standard deviation
STAND_IN_ROWS = 2000


def mean_and_spread(x: Any) -> tuple[Array, Array]:
    if isinstance(x, np.ndarray):
        return x.mean(axis=0, dtype=float), x.std(axis=0, dtype=float)
    mean, square = x.astype(float).mean(axis=0), x.astype(float).power(2).mean(axis=0)
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


def measured(blueprint: Blueprint, x: Any) -> Moments | None:
    """They cost a pass over the rows, so they are taken only under a penalty that drives weights to zero."""
    eliminates = blueprint.penalty is not None and not isinstance(blueprint.penalty, L2)
    if not eliminates or not isinstance(x, np.ndarray) or isinstance(blueprint.layers[0], Embedding):
        return None
    return len(x), *mean_and_spread(x)


def pooled(old: Moments | None, new: Moments | None) -> Moments | None:
    """Those of two sets of rows together, so that a last fit on a few rows does not hide the earlier ones."""
    if old is None or new is None:
        return new
    count = old[0] + new[0]
    mean = (old[0] * old[1] + new[0] * new[1]) / count
    squares = sum(rows * (spread**2 + (centre - mean) ** 2) for rows, centre, spread in (old, new))
    return count, mean, np.sqrt(squares / count)


def stand_in_rows(moments: Moments, dtype: str) -> Array:
    _, mean, spread = moments
    return np.random.default_rng(0).normal(mean, spread, (STAND_IN_ROWS, *mean.shape)).astype(dtype)
