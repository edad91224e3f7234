"""Prune a chain of dense layers: zero the weights that do not matter, and cut out what they leave idle."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.graph import ROWS, Graph, leaf
from nervo.graph.primitives import ELEMENTWISE
from nervo.models.moments import mean_and_spread
from nervo.parts.initializers import Given
from nervo.parts.layers import Dense, Select
from nervo.parts.names import describe
from nervo.parts.scope import Ledger, Scope
from nervo.training.state import Weights

ASSUMED_ERROR = 0.02  # of an output's spread: a network whose error is unknown may be a very exact one
WORST_ROW = 6  # times the typical change, so that an input which matters in a few rows only is kept
_UNIT_BY_UNIT = {*ELEMENTWISE, "input", "state", "broadcast", "cast", "stop_gradient"}


@dataclass(frozen=True, eq=False)
class Chain:
    """A network's dense layers, seen on some rows `x`. `weights` change in place, and `run` follows them."""

    layers: tuple[Any, ...]
    weights: Weights
    x: Any
    run: Callable[[Any, int | None], Array]  # one layer's values on some rows, or with None the prediction

    def __post_init__(self) -> None:
        if not self.dense or self.inputs(self.dense[0], self.x[:1]).ndim != 2:
            raise ValueError("only Dense layers that are given flat rows can be pruned")
        for number, following in pairwise(self.dense):
            dense = self.layers[number]
            for part in (dense.activation, *self.layers[number + 1 : following]):
                if part is not None and not _acts_unit_by_unit(part, dense.units):
                    raise ValueError(
                        f"cannot prune across {describe(part)}: whatever lies between two Dense layers must "
                        "treat each unit on its own, as an activation, Dropout or BatchNorm does"
                    )

    @property
    def dense(self) -> list[int]:
        return [number for number, layer in enumerate(self.layers) if isinstance(layer, Dense)]

    def matrix(self, number: int) -> Array:
        return self.weights[f"{number}.weights"]

    def bias(self, number: int) -> Array | None:
        return self.weights.get(f"{number}.bias")

    def inputs(self, number: int, x: Any) -> Any:
        return self.run(x, number - 1) if number else x


def _acts_unit_by_unit(part: Any, units: int) -> bool:
    result = Scope(Ledger()).apply(part, leaf("input", "x", (ROWS, units)))
    nodes = Graph((("y", result.node),)).nodes
    return all(x.op in _UNIT_BY_UNIT or (x.op == "constant" and not x.shape) for x in nodes)


def _rms(values: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(values**2, axis=0, dtype=float)))


def prediction_error(prediction: Array, y: Array) -> Array | None:
    """Each output's root-mean-square error, if the outputs can be compared with the targets."""
    targets = y[:, None] == np.arange(prediction.shape[-1]) if y.ndim == 1 else y
    return _rms(prediction - targets) if targets.shape == prediction.shape else None


def _ratio(top: Any, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(bottom), where=bottom > 0))


def _importance(chain: Chain) -> tuple[dict[int, Array], dict[int, Array]]:
    """By layer: about how far each weight moves the outputs, and the means that stand in for its inputs.

    A weight counts by the spread of what it multiplies and by all that lies after it, not by size alone.
    """
    importance, means = {}, {}
    passed_on = None  # how far each of this layer's units moves the outputs
    for number in reversed(chain.dense):
        inputs, matrix = chain.inputs(number, chain.x), chain.matrix(number).astype(float)
        means[number], spread = mean_and_spread(inputs)
        if chain.bias(number) is None:  # a mean has nowhere to go, so it counts too
            spread = np.hypot(spread, means[number])
        scores = inputs @ matrix
        size = _rms(scores) if chain.bias(number) is None else scores.std(axis=0)
        importance[number] = (
            spread[:, None] * abs(matrix) * _ratio(1 if passed_on is None else passed_on, size)
        )
        passed_on = np.linalg.norm(importance[number], axis=1)
    return importance, means


def zero_weak_weights(chain: Chain, tolerance: float, error: Array | None) -> None:
    """Zero the least important weights, until the outputs have moved by `tolerance` of their own error."""
    importance, means = _importance(chain)
    original = {name: array.copy() for name, array in chain.weights.items()}
    before = chain.run(chain.x, None)
    rounding = 4 * np.finfo(before.dtype).eps * abs(before).max(axis=0)
    spread = before.std(axis=0, dtype=float)
    allowed = tolerance * (ASSUMED_ERROR * spread if error is None else np.minimum(error, spread)) + rounding

    def zero_up_to(level: float) -> None:
        for number in chain.dense:
            matrix = original[f"{number}.weights"]
            lost = np.where(importance[number] <= level, matrix, 0)
            chain.matrix(number)[...] = matrix - lost
            if (bias := chain.bias(number)) is not None:
                bias[...] = original[f"{number}.bias"] + means[number] @ lost

    # Importance only ranks the weights; how many can go is measured, by bisection.
    levels = np.unique(np.concatenate([[-1], *importance.values()], axis=None))
    safe, unsafe = 0, len(levels)
    while unsafe - safe > 1:
        middle = (safe + unsafe) // 2
        zero_up_to(levels[middle])
        change = abs(chain.run(chain.x, None) - before).astype(float)
        harmless = (_rms(change) <= allowed).all() and (change <= WORST_ROW * allowed).all()
        safe, unsafe = (middle, unsafe) if harmless else (safe, middle)
    zero_up_to(levels[safe])


def _live_inputs(chain: Chain) -> dict[int, Array]:
    """By layer, which of its inputs vary and reach an output. Constant ones are folded into its bias."""
    for number, following in pairwise(chain.dense):
        if (bias := chain.bias(following)) is not None:
            constant = ~chain.matrix(number).any(axis=0)
            bias += chain.inputs(following, chain.x[:1])[0, constant] @ chain.matrix(following)[constant]
            chain.matrix(following)[constant] = 0
    live, units = {}, np.arange(chain.layers[chain.dense[-1]].units)
    for number in reversed(chain.dense):
        used = np.flatnonzero(chain.matrix(number)[:, units].any(axis=1))
        live[number] = units = used if len(used) else np.zeros(1, int)  # a layer cannot be empty
    return live


def without_idle_units(chain: Chain) -> tuple[list[Any], dict[str, Array]]:
    """Smaller layers and their weights, which compute the same function."""
    live, first = _live_inputs(chain), chain.dense[0]
    if not isinstance(chain.x, np.ndarray):  # a sparse product skips idle columns faster than Select could
        live[first] = np.arange(len(chain.matrix(first)))
    layers: list[Any] = []
    weights = {}
    for number, layer in enumerate(chain.layers):
        if number == first and len(live[first]) < len(chain.matrix(first)):
            earlier = layers.pop().columns if layers and isinstance(layers[-1], Select) else None
            layers.append(Select(np.take(earlier, live[first]).tolist() if earlier else live[first].tolist()))
        # A layer's units are the inputs of the next dense one.
        following = next((x for x in chain.dense if x > number >= first), None)
        for name, array in chain.weights.items():
            owner, _, own_name = name.partition(".")
            if owner == str(number):
                kept = array[live[number]] if number in live and own_name == "weights" else array
                per_unit = following is not None and array.shape[-1:] == chain.matrix(following).shape[:1]
                weights[f"{len(layers)}.{own_name}"] = kept[..., live[following or 0]] if per_unit else kept
        if number in live:
            layer = _resized(layer, layer.units if following is None else len(live[following]))
        layers.append(layer)
    return layers, weights


def _resized(layer: Dense, units: int) -> Dense:
    """Given initial weights no longer fit, so the defaults take their place."""
    defaults = {x: getattr(Dense, x) for x in ("init", "bias") if isinstance(getattr(layer, x), Given)}
    return replace(layer, units=units, **defaults)
