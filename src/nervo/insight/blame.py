"""Follow one row's error back to the layers, units and weights behind it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.insight.subject import Rows, Subject
from nervo.insight.wording import aligned, cell_text, number
from nervo.training.health import look_inside, stages

SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Blame is a value times the loss's slope by it: to first order, what zeroing it would save."""

    row: int
    truth: list[Any]  # for each target
    answer: list[Any]
    loss: float
    member: int  # which of an ensemble's networks is traced: the one that is most wrong
    units: dict[int, Array]  # each hidden layer's blame, unit by unit
    weights: dict[str, Array]  # each weight's, under the names of `Network.weights`

    @property
    def layers(self) -> dict[int, float]:
        """The blame on those of each layer's weights that push the wrong way."""
        totals: dict[int, float] = {}
        for name, blame in self.weights.items():
            layer = int(name.partition(".")[0])
            totals[layer] = totals.get(layer, 0.0) + float(blame[blame > 0].sum())
        return totals

    def worst_units(self, most: int = SHOWN) -> list[tuple[int, tuple[int, ...], float]]:
        """The layer, the place in it and the blame, the largest first."""
        return _largest(self.units, most)

    def worst_weights(self, most: int = SHOWN) -> list[tuple[str, tuple[int, ...], float]]:
        """The name, the place in it and the blame, the largest first."""
        return _largest(self.weights, most)

    def __repr__(self) -> str:
        answer, truth = (", ".join(map(cell_text, each)) for each in (self.answer, self.truth))
        lines = [(f"layer {layer}", number(blame)) for layer, blame in self.layers.items()]
        lines += [(f"layer {n}, unit {list(at)}", number(blame)) for n, at, blame in self.worst_units()]
        lines += [(f"{name}{list(at)}", number(blame)) for name, at, blame in self.worst_weights()]
        return (
            f"Row {self.row}: predicted {answer}, truly {truth}. Blame for the loss of {number(self.loss)}:\n"
            f"{aligned(lines)}"
        )


def _largest(arrays: dict[Any, Array], most: int) -> list[tuple[Any, tuple[int, ...], float]]:
    found = [
        (key, tuple(map(int, np.unravel_index(place, blame.shape))), float(blame.flat[place]))
        for key, blame in arrays.items()
        for place in np.argsort(-blame, axis=None)[:most]
    ]
    return sorted((each for each in found if each[2] > 0), key=lambda each: -each[2])[:most]


def trace(subject: Subject, rows: Rows, row: int | None) -> Trace:
    if not subject.networks:
        raise DataError("A perceptron has no layers to trace. Use explain, which gives each weight's share.")
    if row is None:
        row = int(subject.losses(rows.truth, subject.predict_all(rows)).argmax())
    elif not (isinstance(row, int | np.integer) and 0 <= row < len(rows)):
        raise DataError(f"row must be from 0 to {len(rows) - 1}, not {row!r}.")
    one, seen = rows.take([row]), []
    for network in subject.networks:
        blueprint, data = subject.lesson(network, one)
        seen.append(look_inside(blueprint, network.weights, data, np.arange(1), "float64"))
    member = int(np.argmax([each["loss"][0] for each in seen]))
    inside, weights, prediction = seen[member], subject.networks[member].weights, subject.predict(one.matrix)
    return Trace(
        int(row),
        [target.shown(y) for target, y in zip(subject.targets, one.truth[0], strict=True)],
        [target.shown(target.answer(prediction)[0]) for target in subject.targets],
        float(inside["loss"][0]),
        member,
        {n: inside[f"values.{n}"][0] * inside[f"deltas.{n}"][0] for n in stages(inside)[:-1]},
        {
            name: weights[name] * inside[f"gradient.{name}"][0]
            for name in weights
            if f"gradient.{name}" in inside
        },
    )
