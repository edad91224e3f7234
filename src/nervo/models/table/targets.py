"""Check the targets and weights that a table estimator is given."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight

from nervo.backends import Array
from nervo.errors import DataError
from nervo.tables.missing import Missing, code_in_target, suspected_codes


def target_columns(y: Any, rows: int, classify: bool) -> list[Array]:
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.ndim not in (1, 2) or len(array) != rows or not array.size:
        raise DataError(f"X has {rows} rows, so y must have too, but it has shape {array.shape}.")
    columns = [array] if array.ndim == 1 else [np.asarray(column) for column in _columns(y, array)]
    return [_labels(column) if classify else _numbers(column) for column in columns]


def _columns(y: Any, array: Array) -> Any:
    """Of a frame, each with its own type."""
    return [y[name] for name in getattr(y, "column_names", y.columns)] if hasattr(y, "columns") else array.T


def _refuse_gaps(gaps: Array) -> None:
    if gaps.any():
        raise DataError(
            f"The target has a gap (NaN) or infinity in {gaps.sum():,} of its rows, first "
            f"in row {gaps.argmax()} (counting from 0). Leave those rows out, or fill them in."
        )


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value


def _labels(column: Array) -> Array:
    if column.dtype == object:
        _refuse_gaps(np.fromiter(map(_is_gap, column), bool, len(column)))
        kinds = {isinstance(label, str) for label in column}
        if len(kinds) > 1:
            raise DataError("The target mixes text and numbers. Make it one or the other.")
        column = column if kinds == {True} else np.array(column.tolist())
    if column.dtype.kind in "OU":
        blank = [label for label in set(column.tolist()) if isinstance(label, str) and not label.strip()]
        _refuse_gaps(np.isin(column, blank) if blank else np.zeros(0, bool))
    if column.dtype.kind == "f":
        _refuse_gaps(~np.isfinite(column))
    if column.dtype.kind not in "OUbiu":
        check_classification_targets(column)
    return column


def _numbers(column: Array) -> Array:
    if column.dtype == object:
        _refuse_gaps(np.fromiter(map(_is_gap, column), bool, len(column)))
    try:
        if column.dtype.kind in "cmM":
            raise TypeError("Complex data not supported" if column.dtype.kind == "c" else "it holds times")
        numbers = column.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"A regression's target must be real numbers ({error}).") from None
    _refuse_gaps(~np.isfinite(numbers))
    return numbers


def without_codes(
    targets: list[Array], weights: Array | None, missing: Missing
) -> tuple[list[Array], Array | None]:
    """Rows whose target is a declared code for a gap get no weight, and a harmless value."""
    coded = np.asarray(np.isin(targets, missing or ()).any(axis=0))
    if not coded.any():
        return targets, weights
    if coded.all():
        raise DataError("Every row's target is one of the values that stand for a gap.")
    filled = [np.where(coded, np.median(column[~coded]), column) for column in targets]
    return filled, checked_weights(~coded * (1.0 if weights is None else weights), len(coded))


def refuse_codes(targets: list[Array], weights: Array | None, missing: Missing) -> None:
    for column in targets:
        column = column if weights is None else column[weights > 0]
        for code in suspected_codes(np.sort(column), missing):
            raise DataError(
                f"{code_in_target('The target', code, column)} If it is, pass missing=[{code:.15g}] to leave "
                "those rows out. If it is a real value, pass missing=[]."
            )


def checked_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights: Array = _check_sample_weight(
        sample_weight, np.empty((rows, 0)), dtype=np.float64, ensure_non_negative=True
    )
    return weights
