"""Watch a fit epoch by epoch: decide when each member stops, and keep its best weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.training.health import Recorder, column_means
from nervo.training.lanes import Lanes
from nervo.training.regimen import History, Task
from nervo.training.validation import Validator


class Monitor:
    def __init__(self, task: Task, lanes: Lanes, weights: Mapping[str, Array]) -> None:
        self.regimen, self.lanes, self.weights = task.regimen, lanes, weights
        held_out = [member.held_out for member in lanes.members]
        self.validate = (
            None if held_out[0] is None else Validator(task, lanes, weights, lanes.stack(held_out))
        )
        self.losses: list[Array] = []
        self.scores: list[Array] = []
        self.epoch = 0
        self.reason = np.full(lanes.shape, "", object)
        self.epochs, self.steps, self.best_epoch = (np.zeros(lanes.shape, int) for _ in range(3))
        self.best = np.full(lanes.shape, np.inf)
        self.kept: dict[str, Array] = {}
        self.has_kept = np.zeros(lanes.shape, bool)
        # One row is not typical, and must not be saved.
        self.input_means = column_means(task.data["x"]) if len(task.data["y"]) > 1 else None
        self.recorder = None
        if lanes.width is None:
            rows = lanes.members[0].rows
            size = min(self.regimen.batch_size or len(rows), len(rows))
            epochs = self.regimen.allowed_steps(per_epoch := -(-len(rows) // size)) // per_epoch
            self.recorder = Recorder(task.blueprint, weights, task.data, rows, size, epochs)

    @property
    def needs_every_epoch(self) -> bool:
        return bool(self.validate or self.regimen.on_epoch or self.regimen.target_loss is not None)

    @property
    def running(self) -> Array:
        return np.asarray(self.reason == "")

    def record(self, losses: Array, steps: int) -> None:
        """Take in the losses of the epochs since the last call, after `steps` steps in all."""
        regimen, running, loss = self.regimen, self.running, losses[-1]
        self.epoch += len(losses)
        self.losses.append(losses)
        self.epochs[running], self.steps[running] = self.epoch, steps
        self.stop("diverged", ~np.isfinite(losses).all(axis=0))
        if self.recorder:
            self.recorder.look(self.epoch)
        if self.validate:
            self.scores.append(self.validate())
            cost = -self.scores[-1] if regimen.maximize else self.scores[-1]
            improved = self.running & (cost < self.best)
            self._keep(improved)
            self.best[improved], self.best_epoch[improved] = cost[improved], self.epoch
            if regimen.patience is not None:
                self.stop("patience", self.epoch - self.best_epoch >= regimen.patience)
        if regimen.target_loss is not None:
            self.stop("target_loss", loss <= regimen.target_loss)
        if regimen.on_epoch and running.any():
            real = slice(len(self.lanes.members))
            score = float(np.ravel(self.scores[-1])[real].mean()) if self.scores else None
            if regimen.on_epoch(self.epoch, float(np.ravel(loss)[real].mean()), score):
                self.stop("callback")

    def stop(self, reason: str, whom: Any = True) -> None:
        stopping = self.running & whom
        self.reason[stopping] = reason
        if self.running.any():  # their lanes run on with the others
            self._keep(stopping & ~self.has_kept)

    def _keep(self, whose: Array) -> None:
        if whose.any():
            for name, array in self.weights.items():
                if name not in self.kept:
                    self.kept[name] = np.empty_like(array)
                np.copyto(self.kept[name], array, where=whose)
            self.has_kept |= whose

    def finish(self, reason: str) -> list[History]:
        """Put each member's chosen weights back, and tell its story."""
        self.stop(reason)
        health = self.recorder.finish(self.epoch) if self.recorder and reason != "interrupted" else None
        for name, array in self.kept.items():
            np.copyto(self.weights[name], array, where=self.has_kept)
        for array in self.weights.values():
            axes = tuple(range(array.ndim - len(self.lanes.shape)))
            self.reason[~np.isfinite(array).all(axis=axes)] = "diverged"
        losses = np.concatenate([np.empty((0, *self.lanes.shape)), *self.losses])
        scores = np.reshape(self.scores, (-1, *self.lanes.shape))
        histories, has_metric = [], self.regimen.metric is not None
        for member in range(len(self.lanes.members)):
            loss, score, epochs, steps, best, why = (
                self.lanes.lane(values, member)
                for values in (losses, scores, self.epochs, self.steps, self.best_epoch, self.reason)
            )
            loss, score, chosen = loss[:epochs].copy(), score[:epochs].copy(), int(best) or None
            histories.append(
                History(loss, score, int(steps), chosen, str(why), health, self.input_means, has_metric)
            )
        return histories
