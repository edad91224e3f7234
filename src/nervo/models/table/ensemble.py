"""Train an ensemble: each member on its own folds, in the time allowed."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nervo.backends import Array, Poll
from nervo.errors import DivergenceError
from nervo.models.network import Network
from nervo.models.table.effort import Plan, within
from nervo.models.table.folds import Fold
from nervo.models.table.heads import Head
from nervo.models.table.member import Trained, train_member
from nervo.models.table.recipe import Inputs, network
from nervo.network import Blueprint, Signature, graphs
from nervo.training.members import run_jobs
from nervo.training.regimen import Data, Regimen
from nervo.training.runtime import Runtime

TRIAL_STEPS = 100
SAFE_SHARE_OF_TIME = 0.8


@dataclass(frozen=True, eq=False)
class Ensemble:
    networks: tuple[Network, ...]
    outputs: Array  # for each row, the mean over the members that held it out; NaN if none did
    interrupted: bool


@dataclass(frozen=True, eq=False)
class EnsembleTrainer:
    data: Data
    inputs: Inputs
    heads: Sequence[Head]
    folds: Sequence[Fold]
    seed: np.random.SeedSequence
    runtime: Runtime
    deadline: float  # by `time.monotonic`
    progress: Callable[[float], None] | None

    def train(self, plan: Plan) -> Ensemble:
        templates = [network(recipe, self.inputs, self.heads) for recipe in plan.recipes]
        for template in templates:
            graphs.step(template.blueprint, Signature.of(self.data))  # traced once, before the threads start
        if self.deadline < math.inf:
            plan = within(plan, self._affordable_passes(templates[0], plan))
        for template in templates:
            template.runtime = replace(self.runtime, n_jobs=max(self.runtime.threads // plan.members, 1))
        regimen = Regimen(plan.epochs, batch_size=plan.batch_size, judge_every=-(-plan.epochs // plan.looks))
        looks, all_looks = itertools.count(1), plan.members * -(-plan.epochs // regimen.judge_every)

        def on_look() -> None:
            if self.progress:
                self.progress(next(looks) / all_looks)

        def job(number: int, seed: np.random.SeedSequence, poll: Poll) -> Trained | None:
            def poll_and_watch_clock() -> None:
                poll()
                if time.monotonic() > self.deadline:
                    raise KeyboardInterrupt  # which a member answers by keeping its best weights

            if number and _raises(poll_and_watch_clock):
                return None
            template, fold = templates[number % len(templates)], self.folds[number % len(self.folds)]
            return train_member(
                template, self.heads, self.data, fold, regimen, seed, on_look, poll_and_watch_clock
            )

        jobs = [partial(job, *each) for each in enumerate(self.seed.spawn(plan.members))]
        return self._gather(run_jobs(jobs, self.runtime.threads))

    def _affordable_passes(self, template: Network, plan: Plan) -> float:
        """Time a few steps, twice, since the first go includes compiling."""
        train, held_out = self.folds[0]
        fold = np.resize(train, TRIAL_STEPS * plan.batch_size), held_out[:2]
        template.runtime = replace(self.runtime, n_jobs=1)
        for steps in (1, TRIAL_STEPS):
            started, regimen = time.monotonic(), Regimen(1, steps, plan.batch_size)
            trial = train_member(
                template, self.heads, self.data, fold, regimen, self.seed, lambda: None, lambda: None
            )
            if trial.reason == "interrupted":
                raise KeyboardInterrupt  # there is no model yet to keep
        now = time.monotonic()
        seconds_per_pass = (now - started) * math.ceil(len(train) / plan.batch_size) / TRIAL_STEPS
        seconds = SAFE_SHARE_OF_TIME * max(self.deadline - now, 0) * min(self.runtime.threads, plan.members)
        return seconds / seconds_per_pass

    def _gather(self, results: list[Trained | None]) -> Ensemble:
        cut_short = any(member is None or member.reason == "interrupted" for member in results)
        members = [member for member in results if member and member.reason != "diverged"]
        if not members:
            raise DivergenceError("Training diverged. Check the target and the weights for extreme values.")
        members = (
            [x for x in members if x.reason == "finished"] or [x for x in members if x.steps] or members[:1]
        )
        totals = np.zeros((len(self.data["y"]), members[0].outputs.shape[1]))
        counts = np.zeros((len(totals), 1))
        for member in members:
            totals[member.held_out] += member.outputs
            counts[member.held_out] += 1
            member.network.blueprint = Blueprint(member.network.layers)  # all that prediction needs
            member.network.runtime = self.runtime
        outputs = np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)
        interrupted = cut_short and time.monotonic() <= self.deadline
        return Ensemble(tuple(member.network for member in members), outputs, interrupted)


def _raises(poll: Poll) -> bool:
    try:
        poll()
    except KeyboardInterrupt:
        return True
    return False
