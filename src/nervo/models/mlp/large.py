"""The solvers "adam" and "sgd" on rows beyond memory: the usual rules for stopping, over epochs of rounds."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from nervo.backends import Array
from nervo.models.inputs import check_x, class_weights, with_weights
from nervo.models.large.batches import Batch
from nervo.models.large.sample import Sample, sampled
from nervo.models.mlp.holdout import Holdout
from nervo.models.mlp.layers import as_reported
from nervo.models.mlp.stochastic import Descent
from nervo.training.descent import Span
from nervo.training.regimen import Data, Member, Regimen, Task
from nervo.training.rounds import Learner, Pool, mean_losses

if TYPE_CHECKING:
    from nervo.models.mlp.base import BaseMLP


def sample_for(model: "BaseMLP", X: Any, y: Any, sample_weight: Any) -> AbstractContextManager[Sample]:
    """Drawn with a copy of the generator, so that a source which fits in memory gives the usual fit."""
    seed = copy.deepcopy(check_random_state(model.random_state)).randint(2**31)
    return sampled(X, y, sample_weight, classes=is_classifier(model), rng=np.random.default_rng(seed))


@contextmanager
def descent_on(
    sample: Sample | None, model: "BaseMLP", data: Data, rows: Array | None, holdout: Holdout | None
) -> Iterator[Descent]:
    """`data` is all the rows, or else the sample's."""
    if sample is None:
        yield Descent(model, data, rows, holdout)
        return
    rng = np.random.default_rng([copy.deepcopy(model._course.shuffler.generator).randint(2**31), model.t_])
    encode = partial(_encoded, model, class_weights(data["y"], model._class_weights(data["y"])))
    held_out = None if rows is None else np.delete(np.arange(len(sample.rows)), rows)
    with sample.pool(encode, held_out, rng if model.shuffle else None) as pool:
        yield RoundDescent(model, data, rows, holdout, pool, rng)


def _encoded(model: "BaseMLP", by_class: Mapping[Any, float] | None, batch: Batch) -> Data:
    (x, y), network = model._validated(batch["X"], batch["y"], reset=False), model._network
    x = check_x(x, network.blueprint, network.runtime.dtype, network.input_shape)
    return with_weights({"x": x, "y": model._encode(y)}, batch.get("sample_weight"), by_class)


class RoundDescent(Descent):
    def __init__(
        self,
        model: "BaseMLP",
        data: Data,
        rows: Array | None,
        holdout: Holdout | None,
        pool: Pool,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(model, data, rows, holdout)
        self.pool = pool
        self.member = Member(self.network.weights, rng, np.arange(self.count), memory=self.course.memory)

    def _run(self, epochs: int) -> list[float]:
        return [self._epoch(self.model.n_iter_ + epoch) for epoch in range(epochs)]

    def _epoch(self, number: int) -> float:
        model, blueprint = self.model, as_reported(self.network.blueprint)
        blueprint = replace(blueprint, optimizer=replace(blueprint.optimizer, learning_rate=self._rate()))
        regimen = Regimen(batch_size=self.size, shuffle=bool(model.shuffle))
        learner = Learner(Task(blueprint, self.network.runtime, regimen, self.data, {}), self.member)
        steps = self.pool.steps_per_epoch(self.size)
        span = Span(number * steps, (number + 1) * steps, model.max_iter * steps)
        with closing(self.pool.epoch([learner], span, lambda: None)) as epoch:
            rounds = list(epoch)
        if self.course.first_loss is None:
            self.course.first_loss = float(rounds[0].losses[0])
        return float(mean_losses(rounds)[0])

    def _record(self, loss: float) -> None:
        self.model.t_ += self.pool.rows - self.count
        super()._record(loss)

    def _is_constant(self) -> bool:
        return self.model.loss_ > self._loss_to_beat
