"""Tell whether a target holds classes or a quantity."""

import re

import numpy as np
import polars as pl

from nervo.cli.flags import Task
from nervo.errors import DataError

MOST_CODES = 10  # more different whole numbers than this are a quantity, unless the name says otherwise
ROWS_PER_CLASS = 3
CLASS_WORDS = {"category", "class", "classes", "cluster", "code", "digit", "kind", "species", "type"}
QUANTITY_WORDS = {
    *("age", "amount", "cnt", "count", "counts", "days", "num", "number", "price"),
    *("qty", "quality", "quantity", "rating", "ratings", "score", "stars", "total"),
}


def infer_task(target: pl.Series) -> tuple[Task, str]:
    """The task that suits a column without gaps, and why."""
    if target.dtype.is_temporal():
        raise DataError(
            f"The target {target.name!r} holds dates. Turn them into a number, such as days since an order, "
            "or pass --task classification to treat each date as a class."
        )
    distinct = target.n_unique()
    repeats = len(target) >= ROWS_PER_CLASS * distinct
    if not target.dtype.is_numeric():
        if distinct > MOST_CODES and 2 * distinct > len(target):
            raise DataError(
                f"The target {target.name!r} has {distinct:,} different labels, such as {target[0]!r}, in "
                f"only {len(target):,} rows. If they really are classes, pass --task classification."
            )
        return "classification", "it holds labels"
    if distinct == 2:
        return "classification", "it has two values"
    if not target.dtype.is_integer() or not repeats:
        return "regression", "it holds measurements"
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", target.name).lower()))
    if words & CLASS_WORDS:
        return "classification", "it is named like a class"
    if distinct > MOST_CODES:
        return "regression", f"it has {distinct:,} different numbers"
    if words & QUANTITY_WORDS or _tapers(target):
        return "regression", "it looks like ratings or counts"
    return "classification", f"it has only {distinct} different whole numbers"


def _tapers(target: pl.Series) -> bool:
    """Whether values grow rarer away from the commonest, as ratings and counts do and codes seldom do."""
    counts = np.unique(target.to_numpy(), return_counts=True)[1]
    towards_peak = np.where(np.arange(len(counts) - 1) < counts.argmax(), 1, -1)
    noise = 2 * np.sqrt(counts[1:] + counts[:-1])
    steady = (np.diff(counts) * towards_peak >= -noise).all()
    return bool(len(counts) >= 5 and steady and counts.max() >= 5 * counts.min())
