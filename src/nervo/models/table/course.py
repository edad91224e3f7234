"""The third step of a fit: train the model, and the others that it takes to judge it honestly."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nervo.backends import Array
from nervo.models.table.effort import Plan
from nervo.models.table.ensemble import Ensemble, EnsembleTrainer
from nervo.models.table.examples import Examples, mean_outputs
from nervo.models.table.folds import Fold
from nervo.models.table.splitting import Design
from nervo.training.runtime import Runtime

if TYPE_CHECKING:
    from nervo.models.large.table import Rest

Train = Callable[[EnsembleTrainer, Plan], Ensemble]


@dataclass(frozen=True, eq=False)
class Outcome:
    ensemble: Ensemble
    design: Design
    outputs: Array  # for the rows to score, and NaN for the others
    outputs_without_leaks: Array | None
    interrupted: bool


@dataclass(eq=False)
class Course:
    examples: Examples
    design: Design
    plan: Plan
    seed: np.random.SeedSequence
    runtime: Runtime
    deadline: float  # by `time.monotonic`
    progress: Callable[[float], None] | None
    checkpoint: Path | None
    rest: "Rest | None" = None  # the other rows, if the examples are a sample
    _members: int = field(default=0, init=False)  # in all the ensembles
    _done: int = field(default=0, init=False)

    def run(self, train: Train, leaks: Sequence[str]) -> Outcome:
        """The model that is delivered comes first, so that Ctrl-C always leaves one."""
        design, timed = self.design, self.design.latest is not None
        members = max(self.plan.members // 2, 2) if timed else min(self.plan.members, len(design.folds))
        trial = replace(self.plan, members=members)
        self._members = self.plan.members + members * (timed + bool(leaks))
        trainer = self._trainer(self.examples, design.folds, self.plan, self.checkpoint)
        ensemble = train(trainer, self.plan)
        outputs, without_leaks, interrupted = None if timed else ensemble.outputs, None, ensemble.interrupted
        try:
            if timed and not interrupted:
                outputs = self._try(self.examples, trial)
            if leaks and not interrupted:
                without_leaks = self._try(self.examples.without(leaks), trial)
        except KeyboardInterrupt:
            interrupted = True
        if outputs is None:
            design, outputs = design.untimed(), ensemble.outputs
        return Outcome(ensemble, design, outputs, without_leaks, interrupted)

    def _try(self, examples: Examples, plan: Plan) -> Array:
        """The outputs for the rows to score, from an ensemble that is then thrown away."""
        latest = self.design.latest
        ensemble = self._trainer(examples, self.design.earlier_folds or self.design.folds, plan).train(plan)
        if ensemble.interrupted:
            raise KeyboardInterrupt
        if latest is None:
            return ensemble.outputs
        outputs = np.full_like(ensemble.outputs, np.nan)
        outputs[latest] = mean_outputs(ensemble.networks, examples.heads, examples.matrix[latest])
        return outputs

    def _trainer(
        self, examples: Examples, folds: Sequence[Fold], plan: Plan, checkpoint: Path | None = None
    ) -> EnsembleTrainer:
        """With its share of the time that is left, and of the progress."""
        now, done, report = time.monotonic(), self._done, self.progress
        self._done += plan.members
        deadline = now + (self.deadline - now) * plan.members / (self._members - done)
        progress = report and (lambda share: report((done + share * plan.members) / self._members))
        parts = examples.data, examples.inputs, examples.heads, folds, self.seed.spawn(1)[0], self.runtime
        trainer = EnsembleTrainer(*parts, deadline, progress, checkpoint=checkpoint)
        return trainer if self.rest is None else self.rest.trainer(trainer, examples)
