"""Train an ensemble in two rounds: pilots try the recipes, and the other members follow the best."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from nervo.backends import Array, Poll
from nervo.errors import DivergenceError
from nervo.models.network import Network
from nervo.models.table.effort import Plan, within
from nervo.models.table.folds import Fold
from nervo.models.table.heads import total_loss
from nervo.models.table.member import Problem, Trained, train_member
from nervo.models.table.recipe import Recipe
from nervo.training.members import run_jobs
from nervo.training.regimen import Regimen

TRIAL_STEPS = 60


@dataclass(frozen=True, eq=False)
class Ensemble:
    networks: tuple[Network, ...]
    outputs: Array  # for each row, the mean over the members that held it out; NaN if none did
    unspent: Array  # the rows that have outputs, and had no say in the choice of recipe
    interrupted: bool


class EnsembleTrainer:
    def __init__(
        self,
        problem: Problem,
        folds: Sequence[Fold],
        seed: np.random.SeedSequence,
        threads: int,
        deadline: float | None,
        progress: Callable[[float], None] | None,
    ) -> None:
        self.problem, self.folds, self.seed, self.threads = problem, folds, seed, threads
        self.deadline, self.progress = deadline, progress
        self._lock, self._done, self._interrupted = threading.Lock(), 0.0, False

    def train(self, plan: Plan) -> Ensemble:
        if self.deadline is not None:
            plan = within(plan, self._affordable_passes(plan, self.deadline))
        regimen = Regimen(plan.epochs, batch_size=plan.batch_size)
        share = 1 / (len(plan.recipes) + plan.followers)
        spent = np.empty(0, int)
        if len(plan.recipes) == 1:
            members = self._round([(plan.recipes[0], n) for n in range(1 + plan.followers)], regimen, share)
        else:
            members = self._round([(recipe, 0) for recipe in plan.recipes], regimen, share)
            if plan.followers and all(member.reason == "finished" for member in members):
                spent = self._choosing_rows(plan.followers)
                best = min(members, key=partial(self._cost, len(spent)))
                followers = [(best.recipe, n) for n in range(1, 1 + plan.followers)]
                members = [best, *self._round(followers, regimen, share)]
        return self._gather(members, spent)

    def _round(self, entries: list[tuple[Recipe, int]], regimen: Regimen, share: float) -> list[Trained]:
        def job(recipe: Recipe, fold: int, seed: np.random.SeedSequence, poll: Poll) -> Trained:
            threads = max(self.threads // len(entries), 1)
            rows = self.folds[fold % len(self.folds)]
            advance = partial(self._advance, share)
            return train_member(
                self.problem, recipe, rows, regimen, seed, threads, advance, partial(self._poll, poll)
            )

        seeds = self.seed.spawn(len(entries))
        return run_jobs(
            [partial(job, *entry, seed) for entry, seed in zip(entries, seeds, strict=True)], self.threads
        )

    def _poll(self, poll: Poll) -> None:
        poll()
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise KeyboardInterrupt  # which a member answers by keeping its best weights

    def _advance(self, share: float, done: float) -> None:
        if self.progress:
            with self._lock:
                self._done += share * done
                self.progress(min(self._done, 1.0))

    def _affordable_passes(self, plan: Plan, deadline: float) -> float:
        """Time a few steps, twice, since the first go includes compiling."""
        train, held_out = self.folds[0]
        regimen = Regimen(1, TRIAL_STEPS, plan.batch_size, shuffle=False)
        fold = np.resize(train, TRIAL_STEPS * plan.batch_size), held_out[:2]
        for _ in range(2):
            started = time.monotonic()
            train_member(
                self.problem, plan.recipes[0], fold, regimen, self.seed, 1, lambda _: None, lambda: None
            )
        now = time.monotonic()
        seconds_per_pass = (now - started) * math.ceil(len(train) / plan.batch_size) / TRIAL_STEPS
        return (
            0.8
            * max(deadline - now, 0)
            * min(self.threads, len(plan.recipes) + plan.followers)
            / seconds_per_pass
        )

    def _choosing_rows(self, followers: int) -> Array:
        """The pilots' held-out rows, but never more than half of all that will be held out."""
        held_out = np.unique(np.concatenate([held for _, held in self.folds[: followers + 1]]))
        return self.folds[0][1][: len(held_out) // 2]

    def _cost(self, count: int, member: Trained) -> float:
        data, rows = self.problem.data, member.held_out[:count]
        losses = total_loss(self.problem.heads, data["y"][rows], member.outputs[:count])
        return float(losses @ data["weight"][rows] if "weight" in data else losses.sum())

    def _gather(self, members: list[Trained], spent: Array) -> Ensemble:
        timed_out = self.deadline is not None and time.monotonic() > self.deadline
        interrupted = not timed_out and any(member.reason == "interrupted" for member in members)
        members = [member for member in members if member.reason != "diverged"]
        if not members:
            raise DivergenceError(
                "Training diverged in every member. Check the target and the weights for extreme values."
            )
        members = (
            [x for x in members if x.reason == "finished"]
            or [x for x in members if x.best_share]
            or members[:1]
        )
        totals = np.zeros((len(self.problem.data["y"]), members[0].outputs.shape[1]))
        counts = np.zeros((len(totals), 1))
        for member in members:
            totals[member.held_out] += member.outputs
            counts[member.held_out] += 1
        outputs = np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)
        unspent = np.setdiff1d(np.flatnonzero(counts), spent)
        rows = unspent if len(unspent) else np.flatnonzero(counts)
        return Ensemble(tuple(member.network for member in members), outputs, rows, interrupted)
