"""Each kind of model as a `Subject`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted, validate_data

from nervo.backends import Array
from nervo.errors import DataError
from nervo.graph.shapes import row_size
from nervo.insight.subject import Course, Rows, Subject
from nervo.insight.targets import Target
from nervo.models.inputs import check_x
from nervo.models.mlp.layers import as_reported
from nervo.models.network import Network
from nervo.models.perceptron import Perceptron
from nervo.models.table.examples import features, mean_outputs
from nervo.models.table.heads import Classes, total_loss
from nervo.models.table.targets import without_codes
from nervo.network import Blueprint, Signature, graphs
from nervo.parts import losses
from nervo.tables.cycles import Date
from nervo.tables.frames import open_table
from nervo.tables.missing import checked_missing
from nervo.tables.scaling import Number

MOST_LINEAR_LEVELS = 32
_AIMING_AT_MEAN = losses.SquaredError, losses.Huber, losses.Gaussian, losses.Poisson


def subject_of(model: Any) -> Subject:
    if isinstance(model, Network):
        return NetworkSubject(model)
    check_is_fitted(model)
    if isinstance(model, Perceptron):
        return PerceptronSubject(model)
    return TableSubject(model) if hasattr(model, "encoding_") else MLPSubject(model)


def _in_turn(kinds: Iterable[Array | None], margins: bool = False, names: Sequence[str] = ()) -> list[Target]:
    """Targets with these classes, or None for quantities, side by side."""
    kinds, targets = list(kinds), list[Target]()
    for number, labels in enumerate(kinds):
        unnamed = f"y{number}" if len(kinds) > 1 else "prediction" if labels is None else ""
        start = sum(target.width for target in targets)
        targets.append(Target(names[number] if names else unnamed, start, labels, margins))
    return targets


def _names(model: Any, count: int) -> list[str]:
    return list(map(str, getattr(model, "feature_names_in_", [f"x{n}" for n in range(count)])))


def _course(network: Network) -> Course:
    if (history := network.history) is None:
        return Subject.course
    return Course(
        history.loss,
        history.validation,
        history.best_epoch,
        network._rows,
        history.health,
        not history.has_metric,
    )


class NetworkSubject(Subject):
    def __init__(self, network: Network) -> None:
        self.model, self.network, self.networks = network, network, [network]
        self.shape = network._built_shape()
        self.sources = np.arange(math.prod(self.shape))
        self.columns = _names(None, len(self.sources))
        self.course = _course(network)
        means = None if network.history is None else network.history.input_means
        self.typical = None if means is None else means.ravel()
        self.y_shape = graphs.predict(network.blueprint, Signature(self.shape)).graph.outputs[0][1].shape[1:]
        loss, count = network.blueprint.loss, row_size(self.y_shape)
        self.one_of_many = getattr(loss, "takes_classes", False) and count > 1 and len(self.y_shape) == 1
        if self.one_of_many:
            kinds: list[Array | None] = [np.arange(count)]
        elif isinstance(loss, losses.BinaryCrossEntropy | losses.BinaryFocal | losses.Hinge):
            kinds = [np.arange(2)] * count
        else:
            kinds = [None] * (count // 2 if isinstance(loss, losses.Gaussian) else count)
        self.targets = _in_turn(kinds, isinstance(loss, losses.Hinge))
        self.aims_at_mean = kinds[0] is not None or isinstance(loss, _AIMING_AT_MEAN)

    def read(self, X: Any, dtype: str | None = None) -> tuple[Any, Sequence[Array | None]]:
        if self.model is self.network and hasattr(X, "columns") and X.shape[1:] == self.shape:
            self.columns = list(open_table(X).names)
        x = check_x(X, self.network.blueprint, dtype or self.network.runtime.dtype, self.shape)
        return x.reshape(x.shape[0], -1), ()

    def predict(self, matrix: Array) -> Array:
        x = np.ascontiguousarray(matrix, self.network.runtime.dtype).reshape(-1, *self.shape)
        return self.finished(self.network._run(x, None).reshape(len(x), -1).astype(float))  # type: ignore[no-any-return]

    def finished(self, outputs: Any) -> Any:
        """The columns of `outputs`, from a network's own. It works on traced tensors too."""
        if self.one_of_many and self.targets[0].width == 1:
            return outputs[:, 1:] - outputs[:, :1] if self.targets[0].margins else outputs[:, 1:]
        return outputs[:, : self.targets[-1].start + self.targets[-1].width]

    def _truth(self, columns: list[Array]) -> Array:
        if self.model is self.network and self.targets[0].labels is not None:
            if self.one_of_many and len(columns) > 1:
                columns = [np.argmax(columns, axis=0)]
            elif not self.one_of_many:  # soft labels, and the hinge loss's −1
                columns = [(Target("", 0).encode(y) > 0.5).astype(int) for y in columns]
        elif not isinstance(self.network.blueprint.loss, losses.Loss) and self.model is self.network:
            self.targets = self.targets[: len(columns)]  # a user's loss may read several outputs for each
        return super()._truth(columns)

    def lesson(self, network: Network, rows: Rows) -> tuple[Blueprint, dict[str, Array]]:
        y = rows.truth[:, 0].astype(np.int32) if self.one_of_many else rows.truth
        y = y.reshape(len(y), *self.y_shape) if len(self.y_shape) > 1 else y
        return network.blueprint, {"x": rows.matrix.reshape(-1, *self.shape), "y": y}


class MLPSubject(NetworkSubject):
    def __init__(self, model: Any) -> None:
        super().__init__(model.network_)
        self.model, self.columns = model, _names(model, len(self.sources))
        self.typical = getattr(model, "input_means_", None)
        if is_classifier(model):
            self.one_of_many, self.aims_at_mean = model._is_exclusive(), True
            kinds = [np.arange(2)] * len(model.classes_) if model._is_multilabel() else [model.classes_]
            self.targets = _in_turn(kinds, hasattr(model, "decision_function"))
        else:
            self.targets = _in_turn([None] * getattr(model, "n_outputs_", len(self.targets)))
        loss, validation, scores = (
            np.array(getattr(model, name, None) or [], float)
            for name in ("loss_curve_", "validation_loss_curve_", "validation_scores_")
        )
        best = int(scores.argmax()) + 1 if model.early_stopping and len(scores) else None
        self.course = Course(loss, validation, best, self.network._rows, getattr(model, "health_", None))

    def read(self, X: Any, dtype: str | None = None) -> tuple[Any, Sequence[Array | None]]:
        if (labels := self.targets[0].labels) is not None and len(labels) == 1:
            raise DataError(f"The model met only one class, {labels[0]}, so its answer never varies.")
        return super().read(self.model._checked(X), dtype)

    def lesson(self, network: Network, rows: Rows) -> tuple[Blueprint, dict[str, Array]]:
        blueprint, data = super().lesson(network, rows)
        return as_reported(blueprint), data


class PerceptronSubject(Subject):
    def __init__(self, model: Perceptron) -> None:
        self.model, self.sources = model, np.arange(model.coef_.shape[1])
        self.columns, self.typical = _names(model, len(self.sources)), getattr(model, "input_means_", None)
        self.targets = _in_turn([model.classes_], margins=True)

    def read(self, X: Any, dtype: str | None = None) -> tuple[Any, Sequence[Array | None]]:
        return validate_data(self.model, X, dtype=np.float64, reset=False), ()

    def predict(self, matrix: Array) -> Array:
        return np.asarray(self.model._scores(matrix))


class TableSubject(Subject):
    typical_words = "a row with each number at its median, and with no category or date known"
    tunes_itself = True

    def __init__(self, model: Any, names: Sequence[str] = ()) -> None:
        self.model, self.encoding, self.networks = model, model.encoding_, model.networks_
        self.columns = [column.name for column in self.encoding.columns]
        places = {name: place for place, name in enumerate(self.columns)}
        self.sources = np.array([places[name] for name in self.encoding.sources] or [0])
        self.typical = np.zeros(len(self.sources))
        kinds = [head.labels if isinstance(head, Classes) else None for head in model.heads_]
        self.targets = _in_turn(kinds, names=names or getattr(model, "source_", {}).get("targets", ()))
        self.course, self.evaluation = _course(self.networks[0]), model.evaluation_

    def read(self, X: Any, dtype: str | None = None) -> tuple[Any, Sequence[Array | None]]:
        table, found = replace(open_table(X), memory={}), {}
        matrix = features(self.encoding, table).astype(dtype or np.float32, copy=False)
        for encoder, cells in self.encoding._match(table):
            if isinstance(encoder, Number):
                numbers = encoder._read(cells)
                found[encoder.name] = np.where(encoder._gaps(numbers), np.nan, numbers)
                if dtype:
                    matrix[:, self.encoding.places[encoder.name][0]] = encoder.formula(numbers)[0]
            if isinstance(encoder, Date) or getattr(encoder, "from_dates", False):
                seconds = np.floor(cells.moments(lenient=True)).astype("m8[s]")
                found[encoder.name] = seconds + np.datetime64(0, "s")
            elif not isinstance(encoder, Number):
                found[encoder.name] = np.fromiter(cells.data, object, len(matrix))
        return matrix, [found.get(name) for name in self.columns]

    def matrix_of(self, numbers: Array) -> Array:
        return features(self.encoding, numbers)

    def _scorable(self, rows: Rows) -> Rows:
        """Without those whose target is a code for a gap."""
        if self.targets[0].labels is not None:
            return rows
        weights = without_codes(list(rows.truth.T), None, checked_missing(self.model.missing))[1]
        return rows if weights is None else rows.take(weights > 0)

    def predict(self, matrix: Array) -> Array:
        return np.asarray(self.finished(mean_outputs(self.networks, self.model.heads_, matrix)))

    def finished(self, outputs: Any) -> Any:
        """The columns of `outputs`, from the mean of the networks' own. It works on traced tensors too."""
        each = [
            head.predict(target.own(outputs))[:, -target.width :]
            for head, target in zip(self.model.heads_, self.targets, strict=True)
        ]
        return np.concatenate(each, axis=1)

    def linear_inputs(self, rows: Rows) -> Array:
        """With a column for each of a category's commonest levels."""
        plain = rows.matrix.shape[1] - len(self.encoding.levels)
        parts = [rows.matrix[:, :plain]]
        for codes in rows.matrix[:, plain:].T:
            levels, counts = np.unique(codes, return_counts=True)
            parts.append(codes[:, None] == levels[np.argsort(-counts)[:MOST_LINEAR_LEVELS]])
        return np.hstack(parts, dtype=float)

    def held_out_prediction(self) -> Array:
        """For each training row of a model that has just been fitted; NaN for one that was never held out."""
        each = self.model.oof_prediction_
        if self.targets[0].labels is None:
            return np.reshape(each, (len(each), -1))
        each = each if isinstance(each, list) else [each]
        return np.hstack([own[:, -target.width :] for own, target in zip(each, self.targets, strict=True)])

    def lesson(self, network: Network, rows: Rows) -> tuple[Blueprint, dict[str, Array]]:
        heads = self.model.heads_
        y = [
            x if isinstance(head, Classes) else head.encode(x)
            for head, x in zip(heads, rows.truth.T, strict=True)
        ]
        return Blueprint(network.layers, partial(total_loss, heads)), {
            "x": rows.matrix,
            "y": np.column_stack(y),
        }
