"""Train a table model's ensemble on all the rows of a source, and judge it by the folds of a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import compute_sample_weight

from nervo.backends import Array
from nervo.models.large.batches import Batch
from nervo.models.large.fence import Fence
from nervo.models.large.sample import Sample
from nervo.models.table.effort import Plan, within
from nervo.models.table.ensemble import Ensemble, EnsembleTrainer, watching_clock
from nervo.models.table.examples import Examples, encode_targets, features
from nervo.models.table.heads import Classes, Head
from nervo.models.table.member import Trainee
from nervo.models.table.splitting import Split
from nervo.models.table.targets import checked_weights, target_columns
from nervo.tables import Encoding
from nervo.tables.missing import Missing
from nervo.training.regimen import Data, Regimen, Task
from nervo.training.rounds import Learner, train_in_rounds


@dataclass(frozen=True, eq=False)
class Rest:
    """The rows beyond a sample, and the estimator's options that bear on them."""

    sample: Sample
    split: Split
    group: str | None
    missing: Missing
    class_weight: Any

    def trainer(self, on_sample: EnsembleTrainer, examples: Examples) -> "RoundTrainer":
        return RoundTrainer(**vars(on_sample), rest=self, examples=examples)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Does to a batch what the fit did to the sample. It travels to workers, so it holds no rows."""

    encoding: Encoding
    heads: Sequence[Head]
    blanked: tuple[int, ...]
    missing: Missing
    by_class: Sequence[Array]  # for each target, its classes' weights
    mean_weight: float | None  # None if the rows count alike

    def __call__(self, batch: Batch) -> Data:
        x, classify = features(self.encoding, batch["X"]), isinstance(self.heads[0], Classes)
        x[:, self.blanked] = 0
        columns = target_columns(batch["y"], len(x), classify)
        y, weights = encode_targets(self.heads, columns), np.ones(len(x))
        if "sample_weight" in batch:  # one batch may have no weight at all, where a whole table may not
            weights = np.asarray(checked_weights(np.append(batch["sample_weight"], 1), len(x) + 1))[:-1]
        for by_class, codes in zip(self.by_class, y.T, strict=False):
            weights *= by_class[codes.astype(int)]
        if self.missing and not classify:
            weights *= ~np.isin(columns, self.missing).any(axis=0)
        weights /= self.mean_weight or 1
        return {"x": x, "y": y.astype(np.float32), "weight": weights.astype(np.float32)}


@dataclass(frozen=True, eq=False, kw_only=True)
class RoundTrainer(EnsembleTrainer):
    rest: Rest
    examples: Examples

    def train(self, plan: Plan) -> Ensemble:
        sample, template = self.rest.sample, self._template(plan)
        rng, steps = np.random.default_rng(self.seed.spawn(1)[0]), None
        folds = [self.folds[number % len(self.folds)] for number in range(plan.members)]
        fence = None
        if self.rest.split.kind != "validation":
            fence = Fence(sample, self.examples.matrix, folds, self.rest.split, self.rest.group)
        with sample.pool(self._encoder(), None, rng, fence, weighted="weight" in self.data) as pool:
            if self.deadline < math.inf:
                per_epoch = pool.steps_per_epoch(plan.batch_size)
                passes = self._affordable_passes(template, plan, per_epoch)
                plan = within(plan, passes)
                steps = max(int(passes / plan.members * per_epoch), 1)  # even one epoch may be too long
            trainees = [
                Trainee(template, self.heads, self.data, folds[number], seed)
                for number, seed in enumerate(self.seed.spawn(plan.members))
            ]
            learners = []
            for number, trainee in enumerate(trainees):
                look = partial(_look, trainee)
                regimen = Regimen(plan.epochs, steps, plan.batch_size, on_epoch=look)
                task = Task(trainee.network.blueprint, self.runtime, regimen, self.data, self.data)
                learners.append(Learner(task, trainee.member, number if fence else None))
            # Past the deadline already, the few steps that it leaves are better than none.
            poll = (lambda: None) if steps == 1 else watching_clock(lambda: None, self.deadline)
            histories = train_in_rounds(learners, pool, poll, self.progress)
        return self._gather([x.finish(history) for x, history in zip(trainees, histories, strict=True)], plan)

    def _encoder(self) -> Encoder:
        examples, given, by_class = self.examples, self.rest.class_weight, []
        for number, codes in enumerate(() if given is None else examples.encoded[: examples.rows].T):
            head, own = examples.heads[number], given[number] if isinstance(given, list | tuple) else given
            assert isinstance(head, Classes)
            firsts = np.unique(codes, return_index=True)[1]
            by_class.append(compute_sample_weight(own, head.labels[codes.astype(int)])[firsts])
        mean = None if examples.weights is None else float(examples.weights.mean())
        return Encoder(examples.encoding, examples.heads, examples.blanked, self.rest.missing, by_class, mean)


def _look(trainee: Trainee, epoch: int, *_: object) -> None:
    trainee.look(epoch)
