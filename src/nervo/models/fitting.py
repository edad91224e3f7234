"""The course of a `Network`'s fit: its validation, folds and restarts, on rows in memory or beyond it."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models import moments
from nervo.models.inputs import class_weights, with_weights
from nervo.models.large.batches import Batch, numbering_rows
from nervo.models.large.sample import Sample, sampled
from nervo.models.large.sources import comes_in_rounds
from nervo.models.splits import Split, fold_splits, split_off
from nervo.network import Blueprint
from nervo.parts.activations import sigmoid, softmax
from nervo.parts.checks import check_count
from nervo.parts.layers import BatchNorm
from nervo.parts.names import describe
from nervo.parts.optimizers import LBFGS
from nervo.training.divergence import divergence_error
from nervo.training.members import train
from nervo.training.regimen import Data, History, Member, Regimen, Task
from nervo.training.rounds import Learner, train_in_rounds

if TYPE_CHECKING:
    from nervo.models.network import Network

Trainer = Callable[[Task, Sequence[Member]], list[History]]


@dataclass(frozen=True, eq=False)
class Fit:
    """The options of `Network.fit`, which describes them."""

    regimen: Regimen
    class_weight: Any = None
    validation: Any = None
    folds: Any = None
    restarts: int = 1

    def run(self, draft: "Network", X: Any, y: Any, sample_weight: Any) -> "Network":
        """Train the draft, and return it or the restart that beat it."""
        check_count("restarts", self.restarts)
        if self.folds is not None and self.validation is not None:
            raise ValueError("give `folds` or `validation`, not both: each chooses the number of epochs")
        if self.regimen.metric is not None and self.folds is None and self.validation is None:
            raise ValueError("`metric` judges held-out rows, so it needs `validation` or `folds`")
        if not comes_in_rounds(X, y, self._needs_all_rows(draft)):
            if y is None:
                raise DataError("fit needs y, unless X is a source of batches (X, y).")
            return self._train(draft, draft._data(X, y, sample_weight, self.class_weight), train)

        rng = np.random.default_rng(copy.deepcopy(draft._rng).integers(2**63))
        with sampled(X, y, sample_weight, classes=self.class_weight is not None, rng=rng) as sample:
            with numbering_rows(sample.rows):
                data = draft._data(*sample.arguments, self.class_weight)
            if sample.is_whole:
                return self._train(draft, data, train)
            encode = partial(_encoded, draft, class_weights(data["y"], self.class_weight))
            fit = replace(self, validation=sample.share_for(self.validation))
            winner = fit._train(draft, data, partial(_train_on_source, sample, encode, rng))
            winner._rows = sample.total - len(sample.rows) + (winner._rows or 0)
            return winner

    def task(self, network: "Network", data: Data) -> tuple[Task, Split]:
        if self.regimen.batch_size == 1 and data["x"].ndim == 2 and BatchNorm in map(type, network.layers):
            raise ValueError("BatchNorm cannot standardise one row: raise batch_size, or use LayerNorm")
        _check_output(network.blueprint)
        held: Data = data
        split: Split = np.arange(len(data["y"]), dtype=np.int32), None
        if isinstance(self.validation, tuple | list):
            if len(self.validation) not in (2, 3):
                raise ValueError("validation must be a share of the rows, (X, y) or (X, y, sample_weight)")
            X, y, sample_weight = (*self.validation, None)[:3]
            held = network._data(X, y, sample_weight, self.class_weight)
            split = split[0], np.arange(len(held["y"]))
        elif self.validation is not None:
            split = split_off(data, self.validation, network._rng)
        return Task(network.blueprint, network.runtime, self.regimen, data, held), split

    def _needs_all_rows(self, network: "Network") -> str | None:
        obstacles = {
            "`folds`": self.folds is not None,
            "batch_size=None": self.regimen.batch_size is None,
            "LBFGS": isinstance(network.blueprint.optimizer, LBFGS),
        }
        return next((name for name, present in obstacles.items() if present), None)

    def _train(self, draft: "Network", data: Data, trainer: Trainer) -> "Network":
        (task, split), maximize, curve = self.task(draft, data), self.regimen.maximize, None
        if self.folds is not None:
            curve = _cross_validate(draft, task, fold_splits(data, self.folds, draft._rng))
            best = int(np.nanargmax(curve) if maximize else np.nanargmin(curve)) + 1
            task = replace(task, regimen=replace(task.regimen, stop_after=best))
        starts = [draft, *(copy.copy(draft).reset(seed) for seed in draft._new_seeds(self.restarts - 1))]
        survivors = train_networks(starts, task, [split] * len(starts), trainer, tolerate_divergence=True)
        winner, history = min(survivors, key=lambda pair: _cost(pair[1], maximize))
        winner.history = history if curve is None else replace(history, validation=curve, best_epoch=best)
        return winner


def train_networks(
    networks: Sequence["Network"],
    task: Task,
    splits: Sequence[Split],
    trainer: Trainer = train,
    *,
    tolerate_divergence: bool = False,
) -> list[tuple["Network", History]]:
    """Train the networks in place, and return those that did not diverge."""
    for network in networks:
        if network.input_shape is None:
            network.build(task.data["x"].shape[1:])
    members = [
        Member(x.weights, x._rng, *split, x._memory) for x, split in zip(networks, splits, strict=True)
    ]
    histories = trainer(task, members)
    seen = moments.measured(task.blueprint, task.data["x"])
    for network, member, history in zip(networks, members, histories, strict=True):
        network.history, network._rows = history, len(member.rows)
        network._moments = moments.pooled(network._moments, seen)
        if seen is not None and history.reason not in ("diverged", "interrupted"):
            network._error = network._error_on(task.data)
    diverged = [history for history in histories if history.reason == "diverged"]
    if diverged and (len(diverged) == len(histories) or not tolerate_divergence):
        raise divergence_error(task.data, len(diverged[0].loss))
    if any(history.reason == "interrupted" for history in histories):
        message = "Training was interrupted; the best weights so far are kept."
        warnings.warn(message, stacklevel=5 if tolerate_divergence else 3)  # from `fit`, or `fit_many`
    return [pair for pair in zip(networks, histories, strict=True) if pair[1].reason != "diverged"]


def _check_output(blueprint: Blueprint) -> None:
    """Two slips in the last layer that would train without complaint, and learn little or nothing."""
    last, link = blueprint.layers[-1], getattr(blueprint.loss, "link", None)
    activation = getattr(last, "activation", last)
    if activation is softmax and getattr(last, "units", None) == 1:
        raise ValueError("the softmax of one unit is always 1: use 'sigmoid', or give each class a unit")
    if (activation, link) in ((sigmoid, softmax), (softmax, sigmoid)):
        warnings.warn(
            f"{blueprint.loss} applies {describe(link)} on top of the last layer's {describe(activation)}, "
            "so no probability can near 0 or 1. Leave that activation out, or use the loss that matches it.",
            stacklevel=2,
        )


def _cross_validate(draft: "Network", task: Task, splits: list[Split]) -> Array:
    """The mean validation score after each epoch."""
    task = replace(task, regimen=replace(task.regimen, patience=None, target_loss=None, on_epoch=None))
    results = train_networks([draft._copy() for _ in splits], task, splits)
    if any(history.reason == "interrupted" for _, history in results):
        raise KeyboardInterrupt  # there is no model yet to keep
    epochs = min(len(history.validation) for _, history in results)
    return np.asarray(np.mean([history.validation[:epochs] for _, history in results], axis=0))


def _cost(history: History, maximize: bool) -> float:
    if history.best_epoch is not None:
        return float(history.validation[history.best_epoch - 1]) * (-1 if maximize else 1)
    return float(history.loss[-1]) if len(history.loss) else np.inf


def _encoded(network: "Network", by_class: Mapping[Any, float] | None, batch: Batch) -> Data:
    return with_weights(network._data(batch["X"], batch["y"]), batch.get("sample_weight"), by_class)


def _train_on_source(
    sample: Sample,
    encode: Callable[[Batch], Data],
    rng: np.random.Generator,
    task: Task,
    members: Sequence[Member],
) -> list[History]:
    held_out = members[0].held_out if task.validation_data is task.data else None
    with sample.pool(encode, held_out, rng if task.regimen.shuffle else None) as pool:
        return train_in_rounds([Learner(task, member) for member in members], pool)
