"""What `TableClassifier` and `TableRegressor` share: the steps of a fit, and what it leaves behind."""

import copy
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.inspectable import Inspectable
from nervo.models.large.batches import numbering_rows
from nervo.models.large.lazy import at_any_size
from nervo.models.large.sample import Sample, sampled
from nervo.models.large.sources import comes_in_rounds
from nervo.models.table import notes, scores, splitting
from nervo.models.table.course import Course, Outcome
from nervo.models.table.effort import EFFORTS, Plan, plan_for
from nervo.models.table.ensemble import Ensemble, EnsembleTrainer
from nervo.models.table.examples import Examples, Targets, encode_targets, features, mean_outputs
from nervo.models.table.heads import each_head
from nervo.models.table.judging import for_the_average, judge
from nervo.models.table.leaks import find_leaks
from nervo.models.table.novelty import SAMPLE, Territory
from nervo.models.table.targets import checked_weights, refuse_codes, target_columns, without_codes
from nervo.parts.checks import check_choice, check_count, check_range
from nervo.storage import Saveable
from nervo.tables import Change, Encoding, structure
from nervo.tables.cells import Cells
from nervo.tables.frames import Table, open_table
from nervo.tables.missing import checked_missing
from nervo.training.runtime import Runtime

if TYPE_CHECKING:
    from nervo.models.large.table import Rest

FOLDS_OF_A_SAMPLE = 10
MOST_CELLS_KEPT = 5_000_000  # a smaller table's columns are parsed once for the whole fit


class TableEstimator(Inspectable, Saveable, BaseEstimator):  # type: ignore[misc]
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
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.effort = effort
        self.time_limit = time_limit
        self.roles = roles
        self.missing = missing
        self.split = split
        self.time = time
        self.group = group
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.checkpoint = checkpoint

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: tuple[Any, Any] | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Self:
        """Learn from a pandas, Polars or Arrow frame, or an array. Ctrl-C keeps the best model so far.

        Args:
            X: Or a Dask frame or array; or, with no `y`, batches `(X, y[, sample_weight[, groups]])`.
            y: One target, or a column for each of several.
            groups: A label for each row. Rows that share one are held out together.
            validation: `(X, y)` to choose epochs and to score by, in place of folds.
            progress: Called now and then with the share of the training that is done.
        """
        self._check_parameters(groups, validation)
        deadline = monotonic() + (self.time_limit or np.inf)
        runtime = Runtime(n_jobs=self.n_jobs, device=self.device)
        seed = np.random.SeedSequence(check_random_state(self.random_state).randint(2**31))
        checkpoint = None if self.checkpoint is None else Path(self.checkpoint).expanduser()
        with self._sampled(X, y, sample_weight, groups, seed) as sample:
            if sample:
                (X, y, sample_weight), groups = sample.arguments, sample.batch.get("groups")
                self._check_parameters(groups, validation)
                sample = None if sample.is_whole else sample
            table = open_table(X)
            if table.n_rows * len(table.names) <= MOST_CELLS_KEPT:
                table = replace(table, memory={})

            examples, remarks = self._prepare(table, y, sample_weight, sample)
            if validation is not None:
                held = features(examples.encoding, validation[0])
                examples = examples.with_validation(held, self._targets(validation[1], len(held), None))
            plan = plan_for(EFFORTS[self.effort], sample.total if sample else examples.rows)
            plan = replace(plan, folds=FOLDS_OF_A_SAMPLE) if sample else plan
            rng = np.random.default_rng(seed.spawn(1)[0])
            design, on_design = self._design(table, examples, groups, plan, rng, sample)
            if self.cv is not None:  # every fold that was asked for needs a member
                plan = replace(plan, members=max(plan.members, len(design.folds)))
            leaks, rest = find_leaks(examples), self._rest(sample, design.split)
            course = Course(examples, design, plan, seed, runtime, deadline, progress, checkpoint, rest)
            outcome = course.run(self._train, list(leaks))

        flat_target = np.ndim(y) == 1 if hasattr(y, "ndim") else np.asarray(y).ndim == 1
        self._keep(examples, outcome, leaks, flat_target)
        self.__dict__.pop("sample_rows_", None)
        if sample:
            self.sample_rows_ = sample.rows
        grouped = groups is not None or self.group is not None or design.split.kind in ("cv", "validation")
        keys = {} if grouped else structure.entity_keys(table, examples.encoding, examples.originals)
        leak_notes = notes.on_leaks(leaks, self.evaluation_, self.evaluation_without_leaks_)
        self.notes_ = [
            *notes.on_verdict(self.evaluation_, int(np.count_nonzero(np.bincount(design.units)))),
            *leak_notes,
            *notes.on_split(self.split_, examples.rows, keys),
            *on_design,
            *remarks,
            *notes.on_codes(self.encoding_, checked_missing(self.missing)),
            *[notes.INTERRUPTED] * outcome.interrupted,
        ]
        for note in leak_notes:
            warnings.warn(note, notes.LeakWarning, stacklevel=2)
        if outcome.interrupted:
            warnings.warn(notes.INTERRUPTED, stacklevel=2)
        return self

    def _sampled(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, seed: np.random.SeedSequence
    ) -> AbstractContextManager[Sample | None]:
        """Of rows that do not lie in memory. The command line draws its own, to keep each row's line."""
        if isinstance(X, Sample):
            return nullcontext(X)
        obstacle = "A cv splitter" if self._has_splitter else "`checkpoint`" if self.checkpoint else None
        if not comes_in_rounds(X, y, obstacle):
            return nullcontext()
        rng = np.random.default_rng(seed)
        return sampled(X, y, sample_weight, groups, classes=is_classifier(self), rng=rng)

    def _rest(self, sample: Sample | None, split: splitting.Split) -> "Rest | None":
        if sample is None:
            return None
        from nervo.models.large.table import Rest

        class_weight = getattr(self, "class_weight", None)
        return Rest(sample, split, self.group, checked_missing(self.missing), class_weight)

    def _check_parameters(self, groups: Any, validation: Any) -> None:
        check_choice("effort", self.effort, EFFORTS)
        check_choice("split", self.split, splitting.SPLITS)
        if self.time_limit is not None:
            check_range("time_limit", self.time_limit, ends="()")
        if isinstance(self.cv, int | np.integer):
            check_count("cv", int(self.cv), 2)
        if groups is not None and self.group is not None:
            raise DataError("Give the groups either as a column's name or as labels, not both.")
        if validation is not None and not (isinstance(validation, tuple | list) and len(validation) == 2):
            raise DataError("validation must be a pair (X, y).")
        if self.split == "time" and (validation is not None or self._has_splitter):
            raise DataError(
                'split="time" chooses the held-out rows, so leave out validation and a cv splitter.'
            )

    @property
    def _has_splitter(self) -> bool:
        return not (self.cv is None or isinstance(self.cv, int | np.integer))

    def _prepare(
        self, table: Table, y: Any, sample_weight: Any, sample: Sample | None
    ) -> tuple[Examples, list[str]]:
        """The examples and, if the table is a sample, notes on the whole."""
        classify, missing = is_classifier(self), checked_missing(self.missing)
        with numbering_rows(sample.rows) if sample else nullcontext():
            roles = structure.implied_roles(table, self.roles, self.time, self.group)
            encoding = Encoding.learn(table, roles, self.missing)
            targets = self._targets(y, table.n_rows, sample_weight)
        if not classify:
            refuse_codes(targets.columns, targets.weights, missing)
        if sample is None:
            return Examples.of(encoding, features(encoding, table), targets, classify=classify), []
        from nervo.models.large.census import Census

        census = Census.of(sample, encoding, classify, missing)
        encoding = census.completed(encoding)
        examples = Examples.of(encoding, features(encoding, table), targets, classify=classify)
        note = (
            f"Training drew on all {sample.total:,} rows. The scores, the columns' roles and the checks come "
            f"from a random sample of {len(sample.rows):,}."
        )
        examples = replace(examples, heads=census.floored(examples.heads))
        return examples, [note, *census.notes(encoding, sample.total)]

    def _design(
        self,
        table: Table,
        examples: Examples,
        groups: Any,
        plan: Plan,
        rng: np.random.Generator,
        sample: Sample | None,
    ) -> tuple[splitting.Design, list[str]]:
        """The split, and a note if it is not the one that the table called for."""
        if groups is not None and np.shape(groups) != (table.n_rows,):
            raise DataError(f"X has {table.n_rows} rows, but groups has shape {np.shape(groups)}.")
        if self.group is not None or groups is not None:
            labels = table.column(str(self.group)) if groups is None else Cells("groups", np.asarray(groups))
            groups = structure.group_numbers(labels)
        if self._has_splitter or len(examples.matrix) > examples.rows:
            return splitting.given_design(examples, self.cv, groups), []
        count = int(self.cv or splitting.fold_count(plan.folds, examples.rows))
        remarks = []
        if timeline := structure.choose_timeline(table, examples.encoding, self.split, self.time):
            if sample and timeline.name is None:
                timeline = replace(timeline, times=sample.rows.astype(float))
            try:
                return splitting.timed_design(examples, groups, timeline, count, rng), []
            except DataError as error:
                if self.split == "time" or self.time is not None:
                    raise DataError(f"Cannot split the rows by time: {error}.") from None
                remarks.append(f"The scores ignore the order of {timeline.name!r}, since {error}.")
        return splitting.dealt_design(examples, groups, count, rng), remarks

    def _train(self, trainer: EnsembleTrainer, plan: Plan) -> Ensemble:
        """Train the ensemble that is delivered. Override this to train it in another way."""
        return trainer.train(plan)

    def _keep(self, examples: Examples, outcome: Outcome, leaks: dict[str, str], flat_target: bool) -> None:
        judgement, without = judge(examples, outcome.design, outcome.outputs), outcome.outputs_without_leaks
        self.encoding_, self.networks_ = examples.encoding, outcome.ensemble.networks
        self.heads_, self.evaluation_, self.cut_ = judgement.heads, judgement.evaluation, judgement.cut
        self.split_, self.leaks_, self._flat_target = outcome.design.split, leaks, flat_target
        self.evaluation_without_leaks_ = (
            None if without is None else judge(examples, outcome.design, without).evaluation
        )
        numbers = examples.matrix[:, : examples.encoding.n_numbers]
        self.territory_ = Territory.learn(numbers, examples.sample(SAMPLE))
        held_out = np.where(np.isnan(outcome.outputs), outcome.ensemble.outputs, outcome.outputs)
        self.oof_prediction_ = self._finished(held_out[: examples.rows])
        if outcome.design.split.kind == "random":
            self.heads_ = for_the_average(self.heads_, self.networks_, examples, len(outcome.design.folds))

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> scores.Evaluation:
        """The model's scores on these rows, beside a baseline's that ignores the columns."""
        return self._evaluation(self._outputs(X), y, sample_weight)

    def _evaluation(self, outputs: Array, y: Any, sample_weight: Any) -> scores.Evaluation:
        targets = self._targets(y, len(outputs), sample_weight, for_training=False)
        return scores.evaluate(
            self.heads_, encode_targets(self.heads_, targets.columns), outputs, targets.importance
        )

    @at_any_size
    def novelty(self, X: Any) -> Array:
        """How far each row's numbers lie from the training rows', alone or jointly. Above 1 is novel."""
        matrix = self._matrix(X)
        return self.territory_.measure(matrix)[0]

    def is_novel(self, X: Any) -> Array:
        """Whether each row lies where training had no data, so that its prediction is a guess."""
        return self.novelty(X) > 1

    def changes(self, X: Any) -> tuple[Change, ...]:
        """For each column that has any, the rows with an unseen category or a gap where training had none."""
        check_is_fitted(self)
        return self.encoding_.changes(X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `nervo.load`, without anything about single training rows."""
        model = copy.copy(self)
        for name in ("oof_prediction_", "sample_rows_"):
            model.__dict__.pop(name, None)
        model.cv, model.checkpoint = None if self._has_splitter else self.cv, None
        model.roles, model.missing = self.roles and dict(self.roles), checked_missing(self.missing)
        Saveable.save(model, path)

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

    def _targets(self, y: Any, rows: int, sample_weight: Any, *, for_training: bool = True) -> Targets:
        columns, weights = target_columns(y, rows, is_classifier(self)), checked_weights(sample_weight, rows)
        if not is_classifier(self):
            columns, weights = without_codes(columns, weights, checked_missing(self.missing))
        return Targets(columns, self._weights(columns, weights) if for_training else weights, weights)

    def _weights(self, targets: list[Array], sample_weight: Array | None) -> Array | None:
        return sample_weight

    def _matrix(self, X: Any, watch: Callable[..., None] | None = None) -> Array:
        if not hasattr(self, "encoding_"):  # the full check would double the cost of predicting one row
            check_is_fitted(self, "encoding_")
        return features(self.encoding_, X, watch)

    def _outputs(self, X: Any, watch: Callable[..., None] | None = None) -> Array:
        matrix = self._matrix(X, watch)
        return mean_outputs(self.networks_, self.heads_, matrix)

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
