"""The arrays behind a graph's variables."""

import math
from collections.abc import Iterable, Mapping, MutableMapping
from typing import Any

import numpy as np

from nervo.backends import Array, place
from nervo.errors import DataError, ShapeError
from nervo.memory import require_memory
from nervo.network import Traced
from nervo.parts.checks import check_choice
from nervo.parts.scope import RANDOM_KEY, STEPS_TAKEN, Variable


class Weights(Mapping[str, Array]):
    """A network's weights and running statistics, by name.

    Assigning to one copies the values in, so compiled code that is bound to it sees the change.
    """

    def __init__(self, values: Mapping[str, Any], dtype: str) -> None:
        check_choice("dtype", dtype, ("float32", "float64"))
        _require_room(sum(map(np.size, values.values())), dtype, "A copy of the network's weights")
        self.dtype = dtype
        self._arrays = {name: place(array, dtype) for name, array in values.items()}

    @staticmethod
    def draw(variables: Iterable[Variable], rng: np.random.Generator, dtype: str) -> "Weights":
        variables = list(variables)
        require_room_to_draw(_count(variables), dtype)
        return Weights({variable.name: initial_value(variable, rng) for variable in variables}, dtype)

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            raise KeyError(f"there is no {name!r}; the weights are {', '.join(self._arrays)}")
        return self._arrays[name]

    def __setitem__(self, name: str, values: Any) -> None:
        array, new = self[name], np.asarray(values, float)
        if new.ndim and new.shape != array.shape:
            raise ShapeError(f"{name} has shape {array.shape}, not {new.shape}")
        if not np.isfinite(new).all():
            raise DataError(f"{name} must be finite")
        array[...] = new

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Any:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"Weights({ {name: array.shape for name, array in self.items()} })"

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights, (self._arrays, self.dtype)


def _count(variables: Iterable[Variable]) -> int:
    return sum(math.prod(variable.shape or ()) for variable in variables)


def _require_room(numbers: int, dtype: str, purpose: str) -> None:
    require_memory(numbers * np.dtype(dtype).itemsize, purpose)


def require_room_to_draw(weights: int, dtype: Any) -> None:
    """They are drawn in float64, and then copied to their places."""
    require_memory(weights * (8 + np.dtype(dtype).itemsize), f"Drawing the network's {weights:,} weights")


def initial_value(variable: Variable, rng: np.random.Generator) -> Any:
    shape = variable.shape or ()
    return variable.init(rng, shape) if callable(variable.init) else np.full(shape, variable.init)


def settings(traced: Traced, dtype: str) -> dict[str, Array]:
    return {
        name: place(variable.init, dtype if variable.kind == "float" else np.int32)
        for name, variable in traced.variables.items()
        if variable.role in ("setting", "salt")
    }


def training_state(
    traced: Traced, weights: Weights, memory: MutableMapping[str, Array], rng: np.random.Generator
) -> dict[str, Array]:
    """Everything that a training graph reads, sharing arrays with `weights` and `memory`.

    `memory` is what training needs to go on where it left off, and gains whatever it lacks.
    """
    if STEPS_TAKEN.node.name not in memory:
        memory[STEPS_TAKEN.node.name] = place(0, np.int32)
        memory[RANDOM_KEY.node.name] = place(rng.integers(2**31), np.int32)
    state = {**settings(traced, weights.dtype), **weights}
    lacking = [x for name, x in traced.variables.items() if name not in state and name not in memory]
    _require_room(_count(lacking), weights.dtype, "The optimizer's state")
    for name, variable in traced.variables.items():
        if name.startswith("average."):
            # The model's weights are the averages; the optimizer moves a copy.
            averaged = name.removeprefix("average.")
            state[name], state[averaged] = weights[averaged], place(weights[averaged], weights.dtype)
        elif name not in state and name not in memory:
            memory[name] = place(initial_value(variable, rng), weights.dtype)
    return {**memory, **state}
