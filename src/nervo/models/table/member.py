"""Train one member of an ensemble, and predict its held-out rows without flattering it."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nervo.backends import Array, Poll
from nervo.models.network import Network
from nervo.models.table.folds import Fold
from nervo.models.table.heads import Classes, Head, total_loss
from nervo.training.descent import descend
from nervo.training.lanes import Lanes
from nervo.training.regimen import Data, Member, Regimen, Task

# Calibration will undo a classifier's overconfidence, so an epoch is judged at the best of these sharpnesses.
SHARPNESSES = (1.0, 0.6, 0.35)


@dataclass(frozen=True, eq=False)
class Trained:
    network: Network
    held_out: Array
    outputs: Array  # for the held-out rows, from an epoch that other rows chose
    reason: str
    steps: int


class Judge:
    """Scores epochs on the held-out rows. Each half of them also picks an epoch for predicting the other."""

    def __init__(self, heads: Sequence[Head], data: Data, held_out: Array) -> None:
        self.heads, self.encoded = heads, data["y"][held_out]
        weights = data["weight"][held_out] if "weight" in data else np.ones(len(held_out))
        self.first_half = np.arange(len(held_out)) // 2 % 2 == 0
        self.weights = np.stack([weights * self.first_half, weights * ~self.first_half], axis=1)
        self.best = np.full(2, np.inf)
        self.outputs = np.zeros((len(held_out), sum(head.width for head in heads)))

    def __call__(self, _: Array, outputs: Array) -> float:
        outputs = outputs.reshape(self.outputs.shape)
        scales = SHARPNESSES if isinstance(self.heads[0], Classes) else (1.0,)
        costs = np.array([total_loss(self.heads, self.encoded, outputs * k) @ self.weights for k in scales])
        for improved, others in zip(
            costs.min(axis=0) <= self.best, (~self.first_half, self.first_half), strict=True
        ):
            if improved:
                self.outputs[others] = outputs[others]
        self.best = np.minimum(costs.min(axis=0), self.best)
        return float(costs.sum(axis=1).min())


def train_member(
    template: Network,
    heads: Sequence[Head],
    data: Data,
    fold: Fold,
    regimen: Regimen,
    seed: np.random.SeedSequence,
    on_look: Callable[[], None],
    poll: Poll,
) -> Trained:
    rng = np.random.default_rng(seed)
    network = copy.copy(template).reset(rng).build(data["x"].shape[1])
    judge = Judge(heads, data, fold[1])
    regimen = replace(regimen, patience=None, metric=judge, on_epoch=lambda *_: on_look())
    task = Task(network.blueprint, network.runtime, regimen, data, data)
    (history,) = descend(task, Lanes([Member(network.weights, rng, *fold)], side_by_side=False), poll)
    if history.reason == "interrupted" and history.best_epoch is None:  # before its first look
        judge(judge.encoded, network.predict(data["x"][fold[1]]))
    return Trained(network, fold[1], judge.outputs, history.reason, history.steps)
