"""Train members of an ensemble, and predict their held-out rows without flattering them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nervo.backends import Array, Poll, place
from nervo.models.network import Network
from nervo.models.table.effort import Plan
from nervo.models.table.folds import Fold
from nervo.models.table.heads import Classes, Head, total_loss
from nervo.training.descent import Span, descend
from nervo.training.lanes import Lanes
from nervo.training.regimen import Data, History, Member, Regimen, Task

# Calibration will undo a classifier's overconfidence, so an epoch is judged at the best of these sharpnesses.
SHARPNESSES = (1.0, 0.6, 0.35)


@dataclass(frozen=True, eq=False)
class Trained:
    network: Network
    held_out: Array
    outputs: Array  # for the held-out rows, from an epoch that other rows chose
    reason: str
    epochs: int


class Judge:
    """Scores epochs on the held-out rows. Each half of them also picks an epoch for predicting the other."""

    def __init__(self, heads: Sequence[Head], data: Data, held_out: Array) -> None:
        self.heads, self.encoded = heads, data["y"][held_out]
        weights = data["weight"][held_out] if "weight" in data else np.ones(len(held_out))
        weights = weights / (weights.sum() or 1)
        self.first_half = np.arange(len(held_out)) // 2 % 2 == 0
        self.weights = np.stack([weights * self.first_half, weights * ~self.first_half], axis=1)
        self.best = np.full(2, np.inf)
        self.outputs = np.zeros((len(held_out), sum(head.width for head in heads)))

    def __call__(self, outputs: Array) -> float:
        if not np.isfinite(outputs).all():
            return np.inf
        scales = SHARPNESSES if isinstance(self.heads[0], Classes) else (1.0,)
        costs = np.array([total_loss(self.heads, self.encoded, outputs * k) @ self.weights for k in scales])
        for improved, others in zip(
            costs.min(axis=0) <= self.best, (~self.first_half, self.first_half), strict=True
        ):
            if improved:
                self.outputs[others] = outputs[others]
        self.best = np.minimum(costs.min(axis=0), self.best)
        return float(costs.sum(axis=1).min())


class Trainee:
    """One member in training, with the best weights that it has had."""

    def __init__(
        self, template: Network, heads: Sequence[Head], data: Data, fold: Fold, seed: np.random.SeedSequence
    ) -> None:
        rng = np.random.default_rng(seed)
        self.network = copy.copy(template).reset(rng).build(data["x"].shape[1])
        self.member = Member(self.network.weights, rng, fold[0])
        self.held_out, self._held_x = fold[1], data["x"][fold[1]]
        self.judge = Judge(heads, data, fold[1])
        self.epoch = 0
        self.scores: dict[int, float] = {}  # by epoch
        self.best_weights: dict[str, Array] = {}

    def look(self, epoch: int) -> None:
        score = self.judge(self.network.predict(self._held_x))
        if score <= min(self.scores.values(), default=np.inf):
            self.best_weights = {name: array.copy() for name, array in self.network.weights.items()}
        self.epoch, self.scores[epoch] = epoch, score

    def state(self) -> dict[str, Any]:
        """A copy of all that changes in training."""
        member, judge = self.member, self.judge
        parts = {"weights": dict(member.weights), "memory": member.memory, "rng": member.rng}
        parts |= {"scores": self.scores, "best_weights": self.best_weights}
        return copy.deepcopy(parts | {"epoch": self.epoch, "halves": judge.best, "outputs": judge.outputs})

    def restore(self, state: dict[str, Any]) -> None:
        for name, array in state["weights"].items():
            self.member.weights[name] = array
        self.member.memory.update({name: place(x, x.dtype) for name, x in state["memory"].items()})
        self.member.rng.bit_generator.state = state["rng"].bit_generator.state
        self.epoch, self.scores = state["epoch"], dict(state["scores"])
        self.best_weights = state["best_weights"]
        self.judge.best[...], self.judge.outputs[...] = state["halves"], state["outputs"]

    def finish(self, history: History, start: int = 0) -> Trained:
        """With its best weights. The history begins after `start` epochs."""
        if not self.scores:  # stopped before its first look
            self.look(0)
        for name, array in self.best_weights.items():
            self.member.weights[name][...] = array
        self.network.history = replace(
            history,
            loss=np.concatenate([np.full(start, np.nan), history.loss]),
            validation=np.array([self.scores.get(n + 1, np.nan) for n in range(self.epoch)]),
            best_epoch=min(reversed(self.scores), key=self.scores.__getitem__) or None,
        )
        self.member.memory.clear()  # the optimizer's, twice the size of the weights
        network = copy.copy(self.network)  # without the predictors of its training runtime
        return Trained(network, self.held_out, self.judge.outputs, history.reason, self.epoch)


def train_group(
    group: Sequence[Trainee], data: Data, plan: Plan, on_look: Callable[[], None], poll: Poll
) -> list[Trained]:
    """Train members with one count of rows in step, from the epoch that they have reached."""
    first, start, look_epochs = group[0], group[0].epoch, plan.look_epochs
    lanes = Lanes([trainee.member for trainee in group], len(group) > 1, len(group))

    def look(epoch: int, *_: object) -> None:
        if start + epoch in look_epochs:
            lanes.hand_back()
            for trainee in group:
                trainee.look(start + epoch)
            on_look()

    regimen = Regimen(plan.epochs, batch_size=plan.batch_size, on_epoch=look, judge_every=look_epochs[0])
    per_epoch = -(-len(first.member.rows) // plan.batch_size)
    steps = plan.epochs * per_epoch
    task = Task(first.network.blueprint, first.network.runtime, regimen, data, data)
    histories = descend(task, lanes, poll, Span(start * per_epoch, steps, steps))
    return [trainee.finish(history, start) for trainee, history in zip(group, histories, strict=True)]
