"""`TableClassifier` and `TableRegressor`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import compute_sample_weight

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.large.lazy import at_any_size
from nervo.models.table.base import TableEstimator
from nervo.models.table.changes import warn_of_changes
from nervo.models.table.examples import mean_outputs
from nervo.models.table.heads import Classes, Values, each_head
from nervo.models.table.targets import checked_weights
from nervo.parts.checks import check_range


class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """Predicts classes from a raw table, with calibrated probabilities and nothing to tune.

    Args:
        effort: "fast", "balanced" or "best".
        time_limit: Seconds for the whole fit. The training is cut down to suit, so the result then depends
            on the machine's speed.
        roles: Overrides how columns are used, by name: "number", "category", "date" or "ignored".
        missing: Numbers that stand for a gap, such as `[-200]`. Others are looked for too, unless it is `[]`.
        split: "time" scores on the latest period, and "random" on random rows. "auto" goes by the columns.
        time: The column that tells each row's time, if not the one that nervo would choose.
        group: A column whose rows are held out together, such as a patient's id. It is no predictor.
        cv: A number of folds, or a scikit-learn splitter.
        class_weight: "balanced", or a dict from class to weight. Probabilities then follow those weights.
        random_state: Fixes the result.
        n_jobs: The most threads to use; by default, every core. It never changes a result.
        device: "cpu" or "gpu".
        checkpoint: A file in which a long fit keeps its progress, and from which the same fit resumes.
    """

    def __init__(
        self,
        effort: str = "balanced",
        *,
        time_limit: float | None = None,
        roles: Mapping[str, str] | None = None,
        missing: Any = None,
        split: str = "auto",
        time: str | None = None,
        group: str | None = None,
        cv: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(
            effort,
            time_limit=time_limit,
            roles=roles,
            missing=missing,
            split=split,
            time=time,
            group=group,
            cv=cv,
            random_state=random_state,
            n_jobs=n_jobs,
            device=device,
            checkpoint=checkpoint,
        )
        self.class_weight = class_weight

    @property
    def classes_(self) -> Any:
        labels = [head.labels for head in self.heads_]  # type: ignore[union-attr]
        return labels[0] if len(labels) == 1 else labels

    @property
    def positive_class_(self) -> Any:
        """Of two classes, the one that a threshold picks out: the rare one, or else the second."""
        head = self.heads_[0]
        if len(self.heads_) > 1 or head.width > 1 or not isinstance(head, Classes):
            raise AttributeError("only a model of one target with two classes has a positive class")
        return head.labels[head.positive]

    @property
    def threshold_(self) -> float | None:
        """For a rare class, the threshold with the best F1 on held-out rows. `cut_` says what it gives."""
        return None if self.cut_ is None else self.cut_.threshold

    @at_any_size
    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`; with several targets, a list of such arrays."""
        return self._finished(self._outputs(X, warn_of_changes))

    @at_any_size
    def predict(self, X: Any, *, threshold: float | None = None) -> Array:
        """The likeliest class or, given a threshold, `positive_class_` wherever it is that likely."""
        probabilities = self.predict_proba(X)
        if threshold is not None:
            check_range("threshold", threshold, 0, 1, "[]")
            if not hasattr(self, "positive_class_"):
                raise DataError("A threshold needs one target with two classes.")
            positive = int(self.classes_[1] == self.positive_class_)
            reached = probabilities[:, positive] >= threshold
            return np.asarray(self.classes_[np.where(reached, positive, 1 - positive)])
        if len(self.heads_) == 1:
            return np.asarray(self.classes_[probabilities.argmax(axis=1)])
        each = [labels[own.argmax(axis=1)] for labels, own in zip(self.classes_, probabilities, strict=True)]
        alike = len({column.dtype.kind for column in each}) == 1
        return np.column_stack(each if alike else [column.astype(object) for column in each])

    def _weights(self, targets: list[Array], sample_weight: Array | None) -> Array | None:
        if self.class_weight is None:
            return sample_weight
        by_class = compute_sample_weight(
            self.class_weight, targets[0] if len(targets) == 1 else np.column_stack(targets)
        )
        return checked_weights(by_class if sample_weight is None else by_class * sample_weight, len(by_class))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TableRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """Predicts numbers from a raw table, with intervals. See `TableClassifier` for the parameters."""

    @at_any_size
    def predict(self, X: Any) -> Array:
        return np.asarray(self._finished(self._outputs(X, warn_of_changes)))

    @at_any_size
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Bounds that hold this share of new rows: lower and upper, along the last axis.

        They widen for rows that lie beyond the training data, where no share can be promised.
        """
        check_range("coverage", coverage, 0, 1, "()")
        matrix = self._matrix(X, warn_of_changes)
        outputs, beyond = (
            mean_outputs(self.networks_, self.heads_, matrix),
            self.territory_.measure(matrix)[1],
        )
        each = [
            np.hstack(head.interval(head.predict(own), coverage, beyond[:, None]))
            for head, own in each_head(self.heads_, outputs)
            if isinstance(head, Values)
        ]
        return each[0] if self._flat_target else np.stack(each, axis=1)
