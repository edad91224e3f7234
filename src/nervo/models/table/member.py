"""Train one member of an ensemble, and predict its held-out rows without flattering it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nervo.backends import Array, Poll
from nervo.models.network import Network
from nervo.models.table.folds import Fold
from nervo.models.table.heads import Head, total_loss
from nervo.models.table.recipe import Inputs, Recipe, network
from nervo.network import Blueprint
from nervo.training.descent import descend
from nervo.training.lanes import Lanes
from nervo.training.regimen import Data, Member, Regimen, Task

LOOKS = 16  # at the held-out rows, in the course of training


@dataclass(frozen=True, eq=False)
class Problem:
    data: Data
    inputs: Inputs
    heads: Sequence[Head]


@dataclass(frozen=True, eq=False)
class Trained:
    network: Network
    recipe: Recipe
    held_out: Array
    outputs: Array  # for the held-out rows, from an epoch that other rows chose
    best_share: float  # of the epochs, up to the best one
    reason: str


class Judge:
    """Scores each epoch on the held-out rows. Each half of them also picks an epoch for predicting the other."""

    def __init__(self, problem: Problem, held_out: Array) -> None:
        self.heads, self.encoded = problem.heads, problem.data["y"][held_out]
        weights = problem.data["weight"][held_out] if "weight" in problem.data else np.ones(len(held_out))
        self.first_half = np.arange(len(held_out)) % 2 == 0
        self.weights = np.stack([weights * self.first_half, weights * ~self.first_half])
        self.best = np.full(2, np.inf)
        self.outputs = np.zeros((len(held_out), sum(head.width for head in self.heads)))

    def __call__(self, _: Array, outputs: Array) -> float:
        outputs = outputs.reshape(self.outputs.shape)
        costs = self.weights @ total_loss(self.heads, self.encoded, outputs)
        for improved, others in zip(costs <= self.best, (~self.first_half, self.first_half), strict=True):
            if improved:
                self.outputs[others] = outputs[others]
        self.best = np.minimum(costs, self.best)
        return float(costs.sum())


def train_member(
    problem: Problem,
    recipe: Recipe,
    fold: Fold,
    regimen: Regimen,
    seed: np.random.SeedSequence,
    threads: int,
    advance: Callable[[float], None],
    poll: Poll,
) -> Trained:
    """`advance` is told each share of this member's training as it is done."""
    rng, epochs = np.random.default_rng(seed), regimen.epochs or 1
    model = network(recipe, problem.inputs, problem.heads, rng).build(problem.data["x"].shape[1])
    judge, every = Judge(problem, fold[1]), max(epochs // LOOKS, 1)
    regimen = replace(
        regimen, patience=None, metric=judge, judge_every=every, on_epoch=lambda *_: advance(every / epochs)
    )
    task = Task(model.blueprint, replace(model.runtime, n_jobs=threads), regimen, problem.data, problem.data)
    (history,) = descend(task, Lanes([Member(model.weights, rng, *fold)], side_by_side=False), poll)
    model.blueprint = Blueprint(model.layers)  # all that prediction needs
    if history.best_epoch is None:  # stopped before its first look
        judge(
            judge.encoded,
            np.nan_to_num(
                model.predict(
                    problem.data["x"][fold[1]],
                )
            ),
        )
    return Trained(model, recipe, fold[1], judge.outputs, (history.best_epoch or 0) / epochs, history.reason)
