"""A model's weights as a chain of matrices, for drawing."""

from itertools import pairwise

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.insight.subject import Subject
from nervo.parts.layers import Select


def wiring(subject: Subject) -> tuple[list[str], list[Array]]:
    """A name for each input of the first matrix, and the matrices."""
    if not subject.networks:
        return subject.columns, [subject.model.coef_.T]
    network = subject.networks[0]
    matrices = [
        x for name, x in network.weights.items() if name.endswith(".weights") and name.count(".") == 1
    ]
    if (
        not matrices
        or any(x.ndim != 2 for x in matrices)
        or any(a.shape[1] != len(b) for a, b in pairwise(matrices))
    ):
        raise DataError("Only a chain of dense layers can be drawn as units and weights.")
    if isinstance(first := network.layers[0], Select):
        return [subject.columns[n] for n in first.columns], matrices
    direct = len(matrices[0]) == len(subject.columns) and not subject.tunes_itself
    return subject.columns if direct else [f"feature {n}" for n in range(len(matrices[0]))], matrices


def first_planes(subject: Subject) -> Array:
    """A row (w, b) for each unit that reads the user's columns directly, and is zero where w·x + b is."""
    if not subject.networks:
        return np.column_stack([subject.model.coef_, subject.model.intercept_])
    weights = subject.networks[0].weights
    if (
        subject.tunes_itself
        or "0.weights" not in weights
        or weights["0.weights"].shape[:-1] != (len(subject.columns),)
    ):
        return np.empty((0, len(subject.columns) + 1))
    return np.column_stack(
        [weights["0.weights"].T, weights.get("0.bias", np.zeros(weights["0.weights"].shape[1]))]
    )
