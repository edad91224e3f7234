"""The first step of a fit: a table and its targets as the numbers that networks learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.network import Network
from nervo.models.table.folds import copy_identities
from nervo.models.table.heads import Classes, Head, Values
from nervo.models.table.recipe import Inputs
from nervo.tables import Encoding
from nervo.training.regimen import Data


@dataclass(frozen=True, eq=False)
class Targets:
    columns: list[Array]
    weights: Array | None  # for training, with the classes' weights
    importance: Array | None  # for scoring, without them


@dataclass(frozen=True, eq=False)
class Examples:
    encoding: Encoding
    heads: tuple[Head, ...]
    inputs: Inputs
    matrix: Array
    encoded: Array  # a column for each target
    weights: Array | None
    importance: Array | None
    rows: int  # of the training table; any more are the user's validation set
    blanked: tuple[int, ...] = ()  # columns of the matrix

    @classmethod
    def of(cls, encoding: Encoding, matrix: Array, targets: Targets, *, classify: bool) -> Self:
        if len(matrix) < 2:
            raise DataError("The table has 1 sample, and it takes at least 2 rows to learn anything.")
        kind = Classes if classify else Values
        heads: tuple[Head, ...] = tuple(kind.learn(column, targets.weights) for column in targets.columns)
        flags = encoding.n_flags if encoding.sources else 1
        inputs = Inputs.learn(matrix, encoding.n_numbers, flags, encoding.levels)
        encoded = encode_targets(heads, targets.columns)
        return cls(encoding, heads, inputs, matrix, encoded, targets.weights, targets.importance, len(matrix))

    def with_validation(self, matrix: Array, targets: Targets) -> Self:
        if not len(matrix):
            raise DataError("The validation set has no rows.")

        def both(own: Array | None, held: Array | None) -> Array | None:
            if own is None and held is None:
                return None
            sides = (own, self.rows), (held, len(matrix))
            return np.concatenate([np.ones(rows) if side is None else side for side, rows in sides])

        return replace(
            self,
            matrix=np.concatenate([self.matrix, matrix]),
            encoded=np.concatenate([self.encoded, encode_targets(self.heads, targets.columns)]),
            weights=both(self.weights, targets.weights),
            importance=both(self.importance, targets.importance),
        )

    def without(self, names: Sequence[str]) -> Self:
        """With these columns blanked. The matrix keeps its shape, so no new code is compiled."""
        matrix = self.matrix.copy()
        blanked = tuple(place for name in names for place in self.encoding.places[name])
        matrix[:, blanked] = 0
        return replace(self, matrix=matrix, blanked=blanked)

    @property
    def data(self) -> Data:
        data = {"x": self.matrix, "y": self.encoded.astype(np.float32)}
        if self.weights is not None:
            data["weight"] = (self.weights / self.weights.mean()).astype(np.float32)
        return data

    @property
    def counted(self) -> Array:
        """Whether each row has any weight."""
        return np.ones(len(self.matrix), bool) if self.weights is None else self.weights > 0

    @cached_property
    def originals(self) -> Array:
        """For each row, the position of the one that stands for all its copies."""
        return copy_identities(self.matrix, self.encoded)

    def sample(self, most: int) -> Array:
        """The positions of some training rows, in no order and without copies."""
        rows = np.flatnonzero((self.originals == np.arange(len(self.matrix))) & self.counted)
        rows = rows if len(rows) else np.flatnonzero(self.counted)
        return np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False)


def features(encoding: Encoding, X: Any, watch: Callable[..., None] | None = None) -> Array:
    matrix = encoding.encode(X, watch)
    return matrix if matrix.shape[1] else np.zeros((len(matrix), 1), np.float32)  # every column was set aside


def encode_targets(heads: Sequence[Head], targets: list[Array]) -> Array:
    if len(targets) != len(heads):
        raise DataError(f"y has {len(targets)} columns, but the model has {len(heads)} targets.")
    return np.column_stack([head.encode(column) for head, column in zip(heads, targets, strict=True)])


def mean_outputs(networks: Sequence[Network], heads: Sequence[Head], matrix: Array) -> Array:
    total = np.zeros((len(matrix), sum(head.width for head in heads)))
    for network in networks if len(matrix) else ():
        total += network.predict(matrix)
    return total / len(networks)
