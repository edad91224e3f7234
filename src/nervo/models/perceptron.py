"""`Perceptron`: one sign unit, trained by the perceptron learning algorithm (PLA) or its pocket variant."""

import warnings
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nervo.backends import Array, Batches, Target, place, prepare
from nervo.errors import DataError
from nervo.graph import ROWS, Graph, leaf
from nervo.models.inspectable import Inspectable
from nervo.parts.activations import sign
from nervo.parts.checks import check_choice, check_count
from nervo.storage import Saveable
from nervo.training.health import column_means

POCKET_UPDATES = 1000  # unless told otherwise, since each costs a pass over the rows
MOST_SCORES_AT_ONCE = 2**22


@lru_cache(maxsize=16)
def _step(width: int, outputs_weights: bool) -> Graph:
    """PLA on one row: on a mistake, add y·x. It rests once `updates` has reached `limit`."""
    x, y = leaf("input", "x", (ROWS, width)), leaf("input", "y", (ROWS,))
    weights, updates, limit = (
        leaf("state", "w", (width,)),
        leaf("state", "updates", ()),
        leaf("state", "limit", ()),
    )
    wrong: Any = np.where((sign(x @ weights) != y) & (updates < limit), 1.0, 0.0)
    new = weights + (wrong * y) @ x
    outputs = (("wrong", wrong.node), ("w", new.node)) if outputs_weights else ()
    return Graph(outputs, (("w", new.node), ("updates", (updates + wrong.sum()).node)))


def _mistakes(x: Array, y: Array, candidates: Array) -> Array:
    """How many rows each candidate's weights get wrong."""
    size, positive = max(MOST_SCORES_AT_ONCE // len(x), 1), y > 0
    chunks = np.split(candidates, range(size, len(candidates), size))
    return np.concatenate([np.count_nonzero((chunk @ x.T > 0) != positive, axis=1) for chunk in chunks])


class Perceptron(Inspectable, Saveable, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """sign(w·x + b), from zero weights. More than two classes go one against the rest.

    Args:
        pocket: Keep the weights that made the fewest mistakes on all the rows, in place of the last ones. Use
            it when no plane separates the classes.
        max_updates: The most corrections for each unit; by default 1,000 with `pocket`, else any number.
        max_iter: The most passes over the rows.
        shuffle: Visit the rows in a new random order on each pass, in place of their own.
        random_state: Fixes that order.

    Attributes:
        coef_, intercept_: w and b, a row for each unit.
        n_updates_: The corrections made, by all the units together.
        n_iter_: The most passes that a unit took.
        input_means_: The typical row that `explain` compares others with.
    """

    def __init__(
        self,
        *,
        pocket: bool = False,
        max_updates: int | None = None,
        max_iter: int = 1000,
        shuffle: bool = False,
        random_state: Any = None,
    ) -> None:
        self.pocket = pocket
        self.max_updates = max_updates
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_count("max_iter", self.max_iter)
        if self.max_updates is not None:
            check_count("max_updates", self.max_updates)
        for name in ("pocket", "shuffle"):
            check_choice(name, getattr(self, name), (True, False))
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise DataError(f"y has only one class, {self.classes_[0]}, so there is nothing to tell apart")

        x, rng = np.column_stack([np.ones(len(X)), X]), check_random_state(self.random_state)
        positives = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        units = [self._train(x, np.where(y == label, 1.0, -1.0), rng) for label in positives]
        weights, updates, passes = (np.array(column) for column in zip(*units, strict=True))
        self.intercept_, self.coef_ = weights[:, 0].copy(), weights[:, 1:].copy()
        self.n_updates_, self.n_iter_ = int(updates.sum()), int(passes.max())
        self.input_means_ = column_means(X)
        return self

    def _train(self, x: Array, y: Array, rng: np.random.RandomState) -> tuple[Array, int, int]:
        """One unit's weights, with the counts of its updates and passes."""
        limit = self.max_updates or (POCKET_UPDATES if self.pocket else np.inf)
        weights, updates = place(np.zeros(x.shape[1]), "float64"), place(0, "float64")
        program = prepare(_step(x.shape[1], bool(self.pocket)), Target(dtype="float64"))
        machine = program.bind({"w": weights, "updates": updates, "limit": place(limit, "float64")})
        best, order, passes, settled = weights.copy(), np.arange(len(x), dtype=np.int32), 0, False
        while passes < self.max_iter and updates < limit and not settled:
            if self.shuffle:
                rng.shuffle(order)
            before = int(updates)
            outputs = machine.run({"x": x, "y": y}, Batches(order, 1, len(x)))
            passes, settled = passes + 1, int(updates) == before
            if self.pocket:
                candidates = np.vstack([best, outputs["w"][outputs["wrong"] > 0]])
                best = candidates[_mistakes(x, y, candidates).argmin()]
        if not self.pocket and updates < limit and (wrong := _mistakes(x, y, weights[None])[0]):
            warnings.warn(
                f"PLA still gets {wrong} rows wrong after {passes} passes. If no plane separates the "
                "classes it never settles: use pocket=True. Otherwise scale the inputs, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return best if self.pocket else weights, int(updates), passes

    def decision_function(self, X: Any) -> Array:
        """w·x + b: one number a row for two classes, and otherwise one for each class."""
        check_is_fitted(self)
        scores = self._scores(validate_data(self, X, dtype=np.float64, reset=False))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _scores(self, x: Array) -> Array:
        return np.asarray(x @ self.coef_.T + self.intercept_)

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
        )
