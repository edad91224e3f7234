"""The measurements that a diagnosis rests on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from nervo.backends import Array
from nervo.insight.comparison import Comparison
from nervo.insight.subject import Rows, Subject
from nervo.parts.layers import Dropout
from nervo.parts.optimizers import LBFGS, SGD
from nervo.training.health import Health, look_inside, spread_rows, vital_signs

PROBED_PRODUCTS = 2e7
FEWEST_PROBED_ROWS, MOST_PROBED_ROWS = 128, 1000
NEARLY_EXACT = 0.05  # of the constant's loss
WILD = 100  # one row's loss, in units of the constant's mean
WILD_SHARE = 0.1  # of all rows' loss
FEWEST_EPOCHS = 8  # for a curve to have a shape
HIGH_ADAPTIVE_RATE = 0.05


def present_health(subject: Subject, rows: Rows) -> tuple[Health, float, Array]:
    """The first network's vital signs and its own loss on some of the rows, and which those are."""
    network = subject.networks[0]
    size = sum(array.size for array in network.weights.values())
    count = int(np.clip(PROBED_PRODUCTS / max(size, 1), FEWEST_PROBED_ROWS, MOST_PROBED_ROWS))
    probed = spread_rows(len(rows), count)
    blueprint, data = subject.lesson(network, rows)
    seen = look_inside(blueprint, network.weights, data, probed, "float64")
    return vital_signs(seen), float(seen["loss"][0]), probed


@dataclass(frozen=True, eq=False)
class Evidence:
    subject: Subject
    rows: Rows
    comparison: Comparison
    health: Health | None  # of the present weights on these rows; for an ensemble, its first network's
    curve: Array  # each epoch's training loss, in the comparison's units; empty if they are unknown

    @classmethod
    def gather(cls, subject: Subject, rows: Rows, prediction: Array) -> Self:
        comparison, health, curve = Comparison.of(subject, rows, prediction), None, np.empty(0)
        if subject.networks:
            health, own, probed = present_health(subject, rows)
            ours, summed = comparison.loss[probed].mean(), subject.networks[0].blueprint.reduction == "sum"
            if not subject.tunes_itself and not summed and 0 < own < np.inf and ours > 0:
                curve = subject.course.loss * (ours / own)
        return cls(subject, rows, comparison, health, curve)

    @property
    def loss(self) -> float:
        return float(self.comparison.loss.mean())

    @property
    def training_loss(self) -> float:
        """At the epoch whose weights were kept."""
        return float(self.curve[(self.subject.course.best_epoch or 0) - 1]) if len(self.curve) else np.nan

    @cached_property
    def overfits(self) -> bool:
        losses, trained = self.comparison.loss, self.training_loss
        least = losses.mean() - 2 * losses.std() / len(losses) ** 0.5
        return bool(self.subject.aims_at_mean and 0 <= trained < min(least / 2, least - 0.2, 0.75))

    @property
    def underfits(self) -> bool:
        found = self.comparison
        return not self.overfits and (not found.beats_constant or found.trails_linear or self.misses_curves)

    @property
    def misses_curves(self) -> bool:
        """Nearest neighbours do far better, and better than the model did on its own training rows."""
        neighbours = self.comparison.neighbours
        return neighbours is not None and not self.training_loss < neighbours

    @cached_property
    def wild_rows(self) -> Array:
        """A few rows that alone make the model look bad, as when an input lies far outside training's."""
        losses = self.comparison.loss
        wild = losses > max(WILD, WILD_SHARE * losses.sum())
        return np.flatnonzero(wild & (self.underfits and losses[wild].sum() > losses.sum() / 2))

    @property
    def does_well(self) -> bool:
        """Then an odd measurement is worth a note, and no more."""
        return self.loss < NEARLY_EXACT or (self.comparison.beats_linear and not self.underfits)

    @property
    def inner_health(self) -> Health | None:
        """If there are hidden layers to judge. A table model's weight decay switches off units on purpose."""
        spared = self.subject.tunes_itself and not self.underfits
        return None if spared or self.health is None or len(self.health.layers) < 2 else self.health

    @property
    def optimizer(self) -> Any:
        """None if there is no learning rate for the user to choose."""
        if self.subject.tunes_itself or not self.subject.networks:
            return None
        optimizer = self.subject.networks[0].blueprint.optimizer
        stepless = isinstance(optimizer, LBFGS) or getattr(self.subject.model, "solver", "") == "lbfgs"
        return None if stepless else optimizer

    @property
    def rate(self) -> float | None:
        return getattr(self.optimizer, "learning_rate", None)

    @property
    def takes_long_steps(self) -> bool:
        """An adaptive optimizer moves each weight by about its rate, whatever the gradient."""
        return not isinstance(self.optimizer, SGD) and (self.rate or 0) >= HIGH_ADAPTIVE_RATE

    @property
    def could_step_further(self) -> bool:
        return isinstance(self.optimizer, SGD) or 10 * (self.rate or 0) < HIGH_ADAPTIVE_RATE

    @property
    def creeps(self) -> bool:
        return (
            self.underfits and self.is_still_falling and self.could_step_further and not self.wild_rows.size
        )

    @property
    def jitter(self) -> float:
        """The mean rise of the loss from one epoch to the next, late in the fit."""
        late = self.curve[len(self.curve) // 2 :]
        return float(np.maximum(np.diff(late), 0).mean()) if len(self.curve) >= FEWEST_EPOCHS else 0.0

    @property
    def is_still_falling(self) -> bool:
        """Whether the last third of the fit lowered the loss at least a fifth as much as the first."""
        loss = self.subject.course.loss
        third = len(loss) // 3
        if not third:
            return False
        falls = -np.diff(loss[-third - 1 :])
        return bool(falls.sum() >= (loss[0] - loss[third]) / 5 and (falls >= 0).mean() >= 0.9)

    @property
    def is_regularized(self) -> bool:
        layers = [layer for network in self.subject.networks for layer in network.layers]
        drops = any(isinstance(layer, Dropout) and layer.rate for layer in layers)
        return drops or self.subject.tunes_itself or self.subject.course.best_epoch is not None
