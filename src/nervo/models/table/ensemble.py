"""Train an ensemble: each member on its own folds, in the time allowed."""

import copy
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nervo.backends import Array, Poll
from nervo.errors import DivergenceError
from nervo.models.network import Network
from nervo.models.table.checkpoint import Keeper, digest
from nervo.models.table.effort import Plan, within
from nervo.models.table.folds import Fold
from nervo.models.table.heads import Head
from nervo.models.table.member import Trained, Trainee, train_group
from nervo.models.table.recipe import Inputs, network
from nervo.network import Blueprint, Signature, graphs
from nervo.training.members import run_jobs
from nervo.training.regimen import Data
from nervo.training.runtime import Runtime
from nervo.training.spreading import dask_workers, spread

TRIAL_STEPS = 100
SAFE_SHARE_OF_TIME = 0.8

Job = Callable[..., list[Trained]]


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
    checkpoint: Path | None = None

    def train(self, plan: Plan) -> Ensemble:
        template = self._template(plan)
        keeper = Keeper(self.checkpoint, partial(self._digest, plan))
        if keeper.size is not None:
            plan = replace(plan, members=keeper.size[0], epochs=keeper.size[1])
        elif self.deadline < math.inf:
            per_epoch = math.ceil(len(self.folds[0][0]) / plan.batch_size)
            plan = within(plan, self._affordable_passes(template, plan, per_epoch))
        keeper.size = plan.members, plan.epochs

        groups, seeds = self._groups(plan), self.seed.spawn(plan.members)
        threads = 1 if self.runtime.uses_jax else self.runtime.threads
        template.runtime = replace(self.runtime, n_jobs=max(threads // len(groups), 1))
        epochs_done = {number: state["epoch"] for number, state in keeper.members.items()}
        epochs_done = dict.fromkeys(range(plan.members), 0) | epochs_done

        def note(group: Mapping[int, Trainee]) -> None:
            keeper.note(lambda: {number: trainee.state() for number, trainee in group.items()})
            epochs_done.update({number: trainee.epoch for number, trainee in group.items()})
            if self.progress:
                self.progress(sum(epochs_done.values()) / (plan.members * plan.epochs))

        trainer = replace(self, progress=None)
        jobs = [
            partial(
                trainer._train_group,
                plan,
                {number: seeds[number] for number in numbers},
                {number: keeper.members[number] for number in numbers if number in keeper.members},
            )
            for numbers in groups
        ]
        if len(jobs) > 1 and dask_workers():
            results = self._spread(jobs, partial(trainer._template, plan))
        else:
            results = run_jobs([partial(job, template, note, self.deadline) for job in jobs], threads)
        ensemble = self._gather(list(itertools.chain(*results)), plan)
        keeper.close(finished=not ensemble.interrupted)
        return ensemble

    def _template(self, plan: Plan) -> Network:
        template = network(plan.recipe, self.inputs, self.heads)
        template.runtime = self.runtime
        graphs.step(template.blueprint, Signature.of(self.data))  # traced once, before the threads start
        return template

    def _train_group(
        self,
        plan: Plan,
        seeds: Mapping[int, np.random.SeedSequence],
        states: Mapping[int, dict[str, Any]],
        template: Network,
        on_look: Callable[[Mapping[int, Trainee]], None],
        deadline: float,
        poll: Poll,
    ) -> list[Trained]:
        poll = watching_clock(poll, deadline)
        if 0 not in seeds and not states and _raises(poll):
            return []
        group = {
            number: Trainee(template, self.heads, self.data, fold, seeds[number])
            for number, fold in zip(seeds, self._folds_of(list(seeds)), strict=True)
        }
        for number, state in states.items():
            group[number].restore(state)
        return train_group(list(group.values()), self.data, plan, partial(on_look, group), poll)

    def _spread(self, jobs: Sequence[Job], make_template: Callable[[], Network]) -> list[list[Trained]]:
        """Over a cluster's workers. Ctrl-C keeps the members that have come back."""
        results, end = [], time.time() + self.deadline - time.monotonic()
        try:
            for trained in spread([partial(_on_worker, job, make_template, end) for job in jobs]):
                results.append(trained)
                if self.progress:
                    self.progress(len(results) / len(jobs))
        except KeyboardInterrupt:
            if not results:
                raise
        return results

    def _groups(self, plan: Plan) -> list[Sequence[int]]:
        """The members that train in step: all of them on a GPU, and otherwise each by itself."""
        members = range(plan.members)
        return [members] if self.runtime.uses_jax else [[number] for number in members]

    def _folds_of(self, numbers: Sequence[int]) -> list[Fold]:
        """To keep in step, the shorter folds repeat some of their training rows."""
        folds = [self.folds[number % len(self.folds)] for number in numbers]
        rows = max(len(train) for train, _ in folds)
        return [(train if len(train) == rows else np.resize(train, rows), held) for train, held in folds]

    def _digest(self, plan: Plan) -> str:
        job = plan, self.seed.entropy, self.seed.spawn_key, self.runtime.uses_jax
        return digest([job, *self.data.values(), *itertools.chain(*self.folds[: plan.members])])

    def _affordable_passes(self, template: Network, plan: Plan, steps_per_epoch: int) -> float:
        """Time a few steps, twice, since the first go includes compiling."""
        train, held_out = self.folds[0]
        template = copy.copy(template)
        template.runtime = replace(self.runtime, n_jobs=1)
        together = len(self._groups(plan)[0])
        for steps in (1, TRIAL_STEPS):
            started, fold = time.monotonic(), (np.resize(train, steps * plan.batch_size), held_out[:2])
            group = [Trainee(template, self.heads, self.data, fold, self.seed) for _ in range(together)]
            trial = train_group(group, self.data, replace(plan, epochs=1), lambda: None, lambda: None)
            if trial[0].reason == "interrupted":
                raise KeyboardInterrupt  # there is no model yet to keep
        now = time.monotonic()
        seconds_per_pass = (now - started) * steps_per_epoch / TRIAL_STEPS
        at_once = together if self.runtime.uses_jax else min(self.runtime.threads, plan.members)
        return SAFE_SHARE_OF_TIME * max(self.deadline - now, 0) * at_once / seconds_per_pass

    def _gather(self, results: list[Trained], plan: Plan) -> Ensemble:
        cut_short = len(results) < plan.members or any(member.reason == "interrupted" for member in results)
        members = [member for member in results if member.reason != "diverged"]
        if not members:
            raise DivergenceError("Training diverged. Check the target and the weights for extreme values.")
        members = (
            [x for x in members if x.reason == "finished"] or [x for x in members if x.epochs] or members[:1]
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


def watching_clock(poll: Poll, deadline: float) -> Poll:
    def poll_and_watch_clock() -> None:
        poll()
        if time.monotonic() > deadline:
            raise KeyboardInterrupt  # which a member answers by keeping its best weights

    return poll_and_watch_clock


def _on_worker(job: Job, make_template: Callable[[], Network], end: float) -> list[Trained]:
    """`end` is by the calendar's clock, the only one that machines share."""
    template = make_template()  # here, since a network travels with only the formulas that it has run
    template.runtime = replace(template.runtime, n_jobs=1)
    return job(template, lambda _: None, time.monotonic() + end - time.time(), lambda: None)


def _raises(poll: Poll) -> bool:
    try:
        poll()
    except KeyboardInterrupt:
        return True
    return False
