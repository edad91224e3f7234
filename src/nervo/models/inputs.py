"""Check the arrays that a `Network` is given, and put them in the form that its graphs read."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from nervo.backends import Array
from nervo.errors import DataError, ShapeError
from nervo.network import Blueprint
from nervo.parts.layers import Embedding
from nervo.parts.losses import CrossEntropy, Focal, Loss
from nervo.training.regimen import Data

MOST_ROWS = 2**31 - 1
_BAD_WEIGHTS = "weights must not be negative, nor all zero"


def is_finite(array: Array) -> bool:
    """A finite sum of squares settles it in one quick pass; only an overflow needs a second."""
    return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())


def _converted(name: str, values: Any, dtype: str) -> Array:
    if type(values) is np.ndarray and values.dtype == dtype:
        return np.asarray(values, order="C")
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        with np.errstate(over="ignore"):
            array = np.asarray(values, dtype, order="C")
        return np.where(values.mask, np.nan, array) if np.ma.is_masked(values) else array
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name} must be an array of real numbers ({error}). For text or gaps, use TableClassifier or "
            "TableRegressor."
        ) from None


def finite_array(name: str, values: Any, dtype: str) -> Array:
    if not is_finite(array := _converted(name, values, dtype)):
        where = np.unravel_index(np.argmin(np.isfinite(array)), array.shape)
        problem = "NaN" if np.isnan(array[where]) else f"infinite, or too large for {dtype}"
        raise DataError(
            f"{name}[{', '.join(map(str, where))}] is {problem}. Replace the value or drop the row."
        )
    return array


def check_x(X: Any, blueprint: Blueprint, dtype: str, row_shape: tuple[int, ...] | None) -> Any:
    if not isinstance(X, np.ndarray) and scipy.sparse.issparse(X):
        x = scipy.sparse.csr_array(X, dtype=dtype)
        x.check_format(full_check=True)
        finite_array("X.data", x.data, dtype)
    else:
        x = finite_array("X", X, dtype)
    if x.ndim < 2 or not 0 < x.shape[0] <= MOST_ROWS or 0 in x.shape:
        raise ShapeError(
            f"X must have one row per example, from 1 to {MOST_ROWS:,} of them, but has shape {x.shape}. "
            "Use X.reshape(-1, 1) for a single feature, or X.reshape(1, -1) for a single example."
        )
    if row_shape is not None and x.shape[1:] != row_shape:
        raise ShapeError(f"X has rows of shape {x.shape[1:]}, but this network was built for {row_shape}")
    if isinstance(first := blueprint.layers[0], Embedding) and isinstance(x, np.ndarray):
        _check_numbering("X", x, first.count, f"the embedding has {first.count} rows")
    return x


def _check_numbering(name: str, values: Array, count: int, why: str) -> None:
    if (bad := (values < 0) | (values >= count) | (values != np.floor(values))).any():
        raise DataError(
            f"{name} holds {values[bad][0]:g}, but {why}, so it must hold whole numbers from 0 to {count - 1}"
        )


def check_y(y: Any, rows: int, loss: Any, outputs: tuple[int, ...], dtype: str) -> Array:
    """Class numbers come back as a vector of integers, and anything else with at least one column."""
    targets = finite_array("y", y, dtype)
    if targets.shape[:1] != (rows,):
        raise ShapeError(f"X has {rows} rows, but y has shape {targets.shape}")
    targets = targets[:, None] if targets.ndim == 1 else targets
    if not isinstance(loss, Loss):
        return targets
    one_of_many = isinstance(loss, CrossEntropy | Focal) and loss.takes_classes
    if one_of_many and outputs[-1:] in ((), (1,)):
        raise ShapeError(f"{loss} needs an output for each class; with one output, use its binary form")
    if loss.takes_classes and targets.shape[1:] == (1,) and len(outputs) == 1 and outputs[0] > 1:
        _check_numbering("y", targets, outputs[0], f"the network has {outputs[0]} outputs")
        return targets[:, 0].astype(np.int32)
    low, high = loss.bounds
    if (low, high) != Loss.bounds and (bad := (targets < low) | (targets > high)).any():
        raise DataError(f"y holds {targets[bad][0]:g}, but {loss} takes targets from {low:g} to {high:g}")
    if one_of_many and not np.allclose(targets.sum(axis=-1), 1, atol=1e-3):
        raise DataError(
            f"each row of y must add up to 1 for {loss}; for several labels a row, use its binary form"
        )
    return targets


def row_weights(y: Array, sample_weight: Any, class_weight: Any, dtype: str) -> Array | None:
    weights = _products(y, sample_weight, class_weights(y, class_weight), dtype)
    if weights is not None and not weights.any():
        raise DataError(_BAD_WEIGHTS)
    return weights


def with_weights(part: Data, sample_weight: Any, by_class: Mapping[Any, float] | None) -> Data:
    """For some of the rows, which need not hold every class, nor any weight."""
    weights = _products(part["y"], sample_weight, by_class, part["x"].dtype.name)
    return part if weights is None else {**part, "weight": weights}


def class_weights(y: Array, class_weight: Any) -> dict[Any, float] | None:
    """The weight of each class in y."""
    if class_weight is None:
        return None
    classes, counts = np.unique(_classes(y), return_counts=True)
    if (classes != np.floor(classes)).any():
        raise DataError("class_weight needs classes, but y holds fractions; give sample_weight instead")
    if isinstance(class_weight, str) and class_weight == "balanced":
        weights = len(y) / len(classes) / counts
    elif isinstance(class_weight, Mapping) and set(class_weight) <= set(classes.tolist()):
        weights = finite_array("class_weight", [class_weight.get(x, 1) for x in classes.tolist()], "float64")
    else:
        raise DataError(
            f"class_weight must be 'balanced' or a dict over the classes {classes}, not {class_weight!r}"
        )
    return dict(zip(classes.tolist(), weights.tolist(), strict=True))


def _products(y: Array, sample_weight: Any, by_class: Mapping[Any, float] | None, dtype: str) -> Array | None:
    weights = None
    if sample_weight is not None:
        weights = finite_array("sample_weight", sample_weight, dtype)
        if weights.shape != y.shape[:1]:
            raise ShapeError(f"y has {len(y)} rows, but sample_weight has shape {weights.shape}")
    if by_class is not None:
        classes, codes = np.unique(_classes(y), return_inverse=True)
        factors = np.array([by_class.get(x, 1) for x in classes.tolist()], dtype)[codes]
        weights = factors if weights is None else weights * factors
    if weights is not None and (weights < 0).any():
        raise DataError(_BAD_WEIGHTS)
    return weights


def _classes(y: Array) -> Array:
    if y.ndim == 1 or y.shape[1:] == (1,):
        return y.ravel()
    if y.ndim > 2 or not (np.count_nonzero(y, axis=1) == 1).all():
        raise DataError("class_weight needs one class a row; give sample_weight instead")
    return np.asarray(y.argmax(axis=1))
