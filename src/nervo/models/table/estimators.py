"""`TableClassifier` and `TableRegressor`."""

import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import check_random_state, compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.table import scores
from nervo.models.table.effort import EFFORTS, plan_for
from nervo.models.table.ensemble import EnsembleTrainer
from nervo.models.table.folds import Fold, deal, given_folds, row_identities
from nervo.models.table.heads import Classes, Values, each_head
from nervo.models.table.recipe import Inputs
from nervo.models.table.targets import checked_weights, target_columns
from nervo.parts.checks import check_choice, check_count, check_range
from nervo.storage import Saveable
from nervo.tables import Encoding
from nervo.training.runtime import Runtime

NO_BETTER = "The model is no better than the baseline, which ignores every column: any gain is within chance."
INTERRUPTED = "Training was interrupted; the best model so far is kept."


class _TableEstimator(Saveable, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        effort: str = "balanced",
        *,
        time_limit: float | None = None,
        roles: Mapping[str, str] | None = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.effort = effort
        self.time_limit = time_limit
        self.roles = roles
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: tuple[Any, Any] | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Self:
        """Learn from a pandas, Polars or Arrow frame, or an array. Ctrl-C keeps the best model so far.

        Args:
            y: One target, or a column for each of several.
            groups: A label for each row. Rows that share one are held out together.
            validation: `(X, y)` to choose epochs and to score by, in place of folds.
            progress: Called now and then with the share of the training that is done.
        """
        started = time.monotonic()
        check_choice("effort", self.effort, EFFORTS)
        if self.time_limit is not None:
            check_range("time_limit", self.time_limit, ends="()")
        runtime = Runtime(n_jobs=self.n_jobs)
        seed = np.random.SeedSequence(check_random_state(self.random_state).randint(2**31))

        encoding = Encoding.learn(X, self.roles)
        matrix = _features(encoding, X)
        rows = len(matrix)
        targets = target_columns(y, rows, is_classifier(self))
        if rows < 2:
            raise DataError("The table has 1 sample, and it takes at least 2 rows to learn anything.")
        weights = self._weights(targets, checked_weights(sample_weight, rows))
        heads = [(Classes if is_classifier(self) else Values).learn(column, weights) for column in targets]
        encoded = _encoded(heads, targets)
        inputs = Inputs.learn(
            matrix, encoding.n_numbers, encoding.n_flags if encoding.sources else 1, encoding.levels
        )

        plan = plan_for(EFFORTS[self.effort], rows)
        if validation is None:
            folds = self._folds(matrix, encoded, groups, plan.folds, np.random.default_rng(seed.spawn(1)[0]))
        else:
            held = _features(encoding, validation[0])
            held_targets = target_columns(validation[1], len(held), is_classifier(self))
            folds = [(np.arange(rows), rows + np.arange(len(held)))]
            matrix, encoded = (
                np.concatenate([matrix, held]),
                np.concatenate([encoded, _encoded(heads, held_targets)]),
            )
            if weights is not None:
                extra = self._weights(held_targets, None)
                weights = np.concatenate([weights, np.ones(len(held)) if extra is None else extra])

        data = {"x": matrix, "y": encoded.astype(np.float32)}
        if weights is not None:
            data["weight"] = (weights / weights.mean()).astype(np.float32)
        deadline = started + (self.time_limit or np.inf)
        ensemble = EnsembleTrainer(data, inputs, heads, folds, seed, runtime, deadline, progress).train(plan)

        judged = np.flatnonzero(~np.isnan(ensemble.outputs[:, 0]) & (weights is None or weights > 0))
        if not len(judged):
            raise DataError("Every held-out row has zero weight, so the model cannot be judged.")
        held_out = encoded[judged], ensemble.outputs[judged], None if weights is None else weights[judged]
        self.encoding_, self.networks_ = encoding, ensemble.networks
        self.heads_ = tuple(
            head.calibrated(held_out[0][:, [n]], own, held_out[2])
            for n, (head, own) in enumerate(each_head(heads, held_out[1]))
        )
        self.evaluation_ = scores.evaluate(self.heads_, *held_out)
        self.notes_ = [NO_BETTER] * (not self.evaluation_.beats_baseline) + [
            INTERRUPTED
        ] * ensemble.interrupted
        self._flat_target = np.ndim(y) == 1 if hasattr(y, "ndim") else np.asarray(y).ndim == 1
        self.oof_prediction_ = self._finished(ensemble.outputs[:rows])
        if ensemble.interrupted:
            warnings.warn(INTERRUPTED, stacklevel=2)
        return self

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> scores.Evaluation:
        """The model's scores on these rows, beside a baseline's that ignores the columns."""
        outputs = self._outputs(X)
        encoded = _encoded(self.heads_, target_columns(y, len(outputs), is_classifier(self)))
        return scores.evaluate(self.heads_, encoded, outputs, checked_weights(sample_weight, len(outputs)))

    @property
    def columns_(self) -> Any:
        """How each column was read, and why any was set aside."""
        return self.encoding_.columns

    @property
    def scores_(self) -> dict[str, float]:
        """Scores on rows that were held out from training and from every choice."""
        return self.evaluation_.scores

    @property
    def baseline_scores_(self) -> dict[str, float]:
        return self.evaluation_.baseline

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self.encoding_.named:
            raise AttributeError("this model was fitted on an array, whose columns have no names")
        return np.array([column.name for column in self.encoding_.columns], object)

    def _weights(self, targets: list[Array], sample_weight: Array | None) -> Array | None:
        return sample_weight

    def _folds(
        self, matrix: Array, encoded: Array, groups: Any, count: int, rng: np.random.Generator
    ) -> list[Fold]:
        strata = encoded[:, 0].astype(int) if is_classifier(self) else encoded[:, 0]
        if groups is not None and np.shape(groups) != (len(matrix),):
            raise DataError(f"X has {len(matrix)} rows, but groups has shape {np.shape(groups)}.")
        if isinstance(self.cv, int | np.integer):
            check_count("cv", count := int(self.cv), 2)
        elif self.cv is not None:
            return given_folds(self.cv, len(matrix), strata, groups)
        return deal(strata, np.arange(len(matrix)) if groups is None else np.asarray(groups), count, rng)

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self)
        matrix = _features(self.encoding_, X)
        total = np.zeros((len(matrix), sum(head.width for head in self.heads_)))
        for network in self.networks_ if len(matrix) else ():
            total += network.predict(matrix)
        return total / len(self.networks_)

    def _finished(self, outputs: Array) -> Any:
        """Probabilities or values, shaped as scikit-learn shapes them."""
        each = [head.predict(own) for head, own in each_head(self.heads_, outputs)]
        if is_classifier(self):
            return each[0] if len(each) == 1 else each
        return each[0][:, 0] if self._flat_target else np.hstack(each)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.multi_output = True
        return tags


def _features(encoding: Encoding, X: Any) -> Array:
    matrix = encoding.encode(X)
    return matrix if matrix.shape[1] else np.zeros((len(matrix), 1), np.float32)  # every column was set aside


def _encoded(heads: Any, targets: list[Array]) -> Array:
    if len(targets) != len(heads):
        raise DataError(f"y has {len(targets)} columns, but the model has {len(heads)} targets.")
    return np.column_stack([head.encode(column) for head, column in zip(heads, targets, strict=True)])


class TableClassifier(ClassifierMixin, _TableEstimator):  # type: ignore[misc]
    """Predicts classes from a raw table, with calibrated probabilities and nothing to tune.

    Args:
        effort: "fast", "balanced" or "best".
        time_limit: Seconds for the whole fit. The training is cut down to suit, so the result then depends
            on the machine's speed.
        roles: Overrides how columns are used, by name: "number", "category", "date" or "ignored".
        cv: A number of folds, or a scikit-learn splitter.
        class_weight: "balanced", or a dict from class to weight. Probabilities then follow those weights.
        random_state: Fixes the result.
        n_jobs: The most threads to use; by default, every core. It never changes a result.
    """

    def __init__(
        self,
        effort: str = "balanced",
        *,
        time_limit: float | None = None,
        roles: Mapping[str, str] | None = None,
        cv: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            effort, time_limit=time_limit, roles=roles, cv=cv, random_state=random_state, n_jobs=n_jobs
        )
        self.class_weight = class_weight

    @property
    def classes_(self) -> Any:
        labels = [head.labels for head in self.heads_]  # type: ignore[union-attr]
        return labels[0] if len(labels) == 1 else labels

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`; with several targets, a list of such arrays."""
        return self._finished(self._outputs(X))

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        probabilities = self.predict_proba(X)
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


class TableRegressor(RegressorMixin, _TableEstimator):  # type: ignore[misc]
    """Predicts numbers from a raw table, with intervals. Its parameters are `TableClassifier`'s but for one."""

    def predict(self, X: Any) -> Array:
        return np.asarray(self._finished(self._outputs(X)))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Bounds that hold this share of new rows like the training rows: lower and upper, along the last axis."""
        check_range("coverage", coverage, 0, 1, "()")
        outputs = self._outputs(X)
        each = [
            np.hstack(head.interval(head.predict(own), coverage))
            for head, own in each_head(self.heads_, outputs)
        ]  # type: ignore[union-attr]
        return each[0] if self._flat_target else np.stack(each, axis=1)
