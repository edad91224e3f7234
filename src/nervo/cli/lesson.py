"""What a file and the column flags give a model to learn from. `inspect` shows it and `train` uses it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from nervo.cli import rows
from nervo.cli.flags import ColumnChoices, Task
from nervo.cli.tasks import infer_task
from nervo.errors import DataError
from nervo.files import Reading, ReadOptions, find_column, read_file
from nervo.files.pieces import is_large
from nervo.files.streaming import LargeFile
from nervo.tables import ROLES
from nervo.tables.missing import Missing, code_in_target, suspected_codes

NO_CODES = "none"
MOST_ARGUABLE_VALUES = 200
OTHER_TASK = {"classification": "regression", "regression": "classification"}


@dataclass(frozen=True)
class Lesson:
    reading: Reading  # of the rows that have their targets
    inputs: pl.DataFrame
    targets: pl.DataFrame
    weights: pl.Series | None
    roles: dict[str, str]
    task: Task | None  # None when there is no target
    reason: str  # for the task
    time: str | None = None
    group: str | None = None
    missing: Missing = None  # the reader has dealt with declared codes, so this only stops the search
    large: LargeFile | None = None  # if the rows are only a sample of the file
    total: int | None = None  # of such a file's rows that have their targets, once it has been read through

    @classmethod
    def of(cls, reading: Reading, choices: ColumnChoices, is_sample: bool = False) -> Self:
        names = rows.find_columns(reading.frame, choices.target)
        weight = None if choices.weight is None else find_column(reading.frame, choices.weight)
        roles = _roles(reading.frame, choices)
        time, group = (x and find_column(reading.frame, x) for x in (choices.time, choices.group))
        answers = names if weight is None else [*names, weight]
        for name in answers:
            if name in (*roles, time, group) or answers.count(name) > 1:
                raise DataError(f"Column {name!r} is given two jobs. Name it in only one of the flags.")
        inputs = [name for name in reading.frame.columns if name not in answers]
        if not inputs:
            raise DataError(
                "The file has no other column to learn from. If its cells were not split, pass --separator."
            )
        task, reason = None, ""
        if names:
            reading = rows.labelled(reading, names)
            task, reason = _task([reading.frame[name] for name in names], choices.task, is_sample)
        targets = pl.DataFrame([_target(reading, name, task) for name in names])
        weights = None if weight is None else rows.weights(reading, weight)
        return cls(reading, reading.frame[inputs], targets, weights, roles, task, reason, time, group)

    def on(self, piece: Reading) -> Self:
        """The same lesson from other rows of the file, which have their targets."""
        for name in self.targets.columns if self.task == "classification" else ():
            column, usual = piece.frame[name], self.reading.frame[name].dtype
            alike = column.cast(usual, strict=False)  # or 1 and 1.0 would be two classes
            unlike = alike.cast(column.dtype).ne_missing(column)
            rows.refuse(piece, name, unlike, "the other rows' classes are of another kind")
            piece = replace(piece, frame=piece.frame.with_columns(alike))
        targets = pl.DataFrame([_target(piece, name, self.task) for name in self.targets.columns])
        weights = None if self.weights is None else rows.weights(piece, self.weights.name, in_part=True)
        inputs = piece.frame[self.inputs.columns]
        return replace(self, reading=piece, inputs=inputs, targets=targets, weights=weights)

    @property
    def height(self) -> int:
        """The count of rows to learn from."""
        return self.total or self.inputs.height

    @property
    def arguments(self) -> tuple[Any, Any, Any]:
        """For `fit`."""
        y = self.targets if self.targets.width > 1 else self.targets.to_series().to_numpy()
        return self.inputs, y, None if self.weights is None else self.weights.to_numpy()

    def doubts(self) -> list[str]:
        """Reasons not to train until the user has spoken."""
        counted = self.targets if self.weights is None else self.targets.filter(self.weights > 0)
        return [
            f"{code_in_target(f'The target {column.name!r}', code, column.to_numpy())} If it is, pass "
            f"--missing {code:.15g} to leave those rows out. If it is real, pass --missing {NO_CODES}."
            for column in (counted if self.task == "regression" else ())
            for code in suspected_codes(np.sort(column.to_numpy()), self.missing)
        ]

    def describe_task(self) -> str:
        """The choice, and how to overrule it where that could make sense."""
        names = ", ".join(map(repr, self.targets.columns))
        if self.task == "classification":
            names += f" ({', '.join(f'{column.n_unique():,}' for column in self.targets)} classes)"
        columns = self.reading.frame[self.targets.columns]
        arguable = all(x.dtype.is_integer() and x.n_unique() <= MOST_ARGUABLE_VALUES for x in columns)
        if not (self.task and self.reason and arguable):
            return f"{self.task} of {names}"
        return f"{self.task} of {names}, since {self.reason}; --task {OTHER_TASK[self.task]} overrides"


def read_lesson(file: str, options: ReadOptions, choices: ColumnChoices) -> tuple[Reading, Lesson]:
    """The file, or a sample of a large one, and what it teaches."""
    missing = () if NO_CODES in options.missing else None  # then every number that is not named is real
    options = replace(options, missing=[value for value in options.missing if value != NO_CODES])
    large = LargeFile(file, options) if is_large(file, options) else None
    reading = large.sample if large else read_file(file, options)
    return reading, replace(Lesson.of(reading, choices, bool(large)), missing=missing, large=large)


def _roles(frame: pl.DataFrame, choices: ColumnChoices) -> dict[str, str]:
    roles = dict.fromkeys(rows.find_columns(frame, choices.ignore), "ignored")
    for pair in choices.role:
        columns, _, role = pair.rpartition("=")
        if not columns or role not in ROLES:
            raise DataError(f"--role takes COLUMN=ROLE, with a role among {', '.join(ROLES)}, not {pair!r}.")
        roles |= dict.fromkeys(rows.find_columns(frame, [columns]), role)
    return roles


def _task(targets: list[pl.Series], given: Task | None, is_sample: bool) -> tuple[Task, str]:
    for target in targets:
        if target.n_unique() == 1 and not (is_sample and given == "classification"):
            if is_sample:
                raise DataError(
                    f"The target {target.name!r} is {target[0]!r} in all of {len(target):,} random rows. If "
                    "it has rare classes, pass --task classification."
                )
            raise DataError(
                f"The target {target.name!r} is always {target[0]!r}, so there is nothing to learn."
            )
    if given:
        return given, ""
    first, *others = map(infer_task, targets)
    for target, (task, _) in zip(targets[1:], others, strict=True):
        if task != first[0]:
            raise DataError(
                f"{targets[0].name!r} suits {first[0]} and {target.name!r} suits {task}. "
                "Train a model for each, or pass --task to treat them alike."
            )
    return first


def _target(reading: Reading, name: str, task: Task | None) -> pl.Series:
    if task == "regression":
        return rows.quantities(reading, name, "a regression's target")
    column = reading.frame[name]
    # An estimator takes neither fractions nor dates for classes.
    return column.cast(pl.String) if column.dtype.is_float() or column.dtype.is_temporal() else column
