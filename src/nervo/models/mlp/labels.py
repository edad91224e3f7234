"""A classifier's labels as targets, and the form of the loss that suits them."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.multiclass import type_of_target

from nervo.backends import Array
from nervo.errors import DataError
from nervo.parts.activations import sigmoid, softmax
from nervo.parts.losses import BinaryCrossEntropy, BinaryFocal, CrossEntropy, Focal, Hinge, Loss

FEW_LABELS = 16  # up to here, a Python loop beats NumPy's cost per call


def describe_labels(y: Any) -> tuple[Array, str]:
    """The classes and the type of target, by scikit-learn's rules."""
    try:
        binarizer = LabelBinarizer().fit(y)
    except ValueError:
        if not type_of_target(y).startswith("continuous"):
            raise
        raise DataError("Unknown label type: continuous. To predict numbers, use MLPRegressor.") from None
    return binarizer.classes_, target_type(binarizer)


def target_type(binarizer: LabelBinarizer) -> str:
    if not binarizer.y_type_.startswith("multilabel"):
        return "classes"
    return "sparse multilabel" if binarizer.sparse_input_ else "multilabel"


def class_numbers(y: Array, classes: Array) -> Array | None:
    """Each label's place among the sorted classes, or None if one has no place."""
    try:
        if len(y) <= FEW_LABELS:
            return np.array(list(map(classes.tolist().index, y.tolist())), np.int32)
        numbers = classes.searchsorted(y)
    except (TypeError, ValueError):
        return None
    return numbers.astype(np.int32) if np.array_equal(classes.take(numbers, mode="clip"), y) else None


def indicators(y: Any, labels: int) -> Array:
    if y.shape[1:] != (labels,):
        raise DataError(f"this model takes a row of {labels} labels, but y has shape {y.shape}")
    describe_labels(y)  # which refuses a matrix of anything but labels
    return np.asarray((y.toarray() if scipy.sparse.issparse(y) else y) > 0)


def loss_and_output(loss: Any, exclusive: bool) -> tuple[Any, Any]:
    """The loss in its softmax or its binary form, and the activation that the last layer then needs."""
    match loss:
        case None | CrossEntropy() | BinaryCrossEntropy():
            form = CrossEntropy if exclusive else BinaryCrossEntropy
            return form(getattr(loss, "label_smoothing", 0.0)), None
        case Focal():
            return (Focal if exclusive else BinaryFocal)(loss.gamma), None
        case Hinge():
            return loss, None
        case Loss() if loss.link is not None:
            raise ValueError(f"{loss} is a loss for numbers; use MLPRegressor")
    return loss, softmax if exclusive else sigmoid
