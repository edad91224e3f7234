"""A network's vital signs: measured on one batch, and recorded at a few epochs of a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from nervo.backends import Array, Batches, place
from nervo.errors import ModelFileError
from nervo.network import Blueprint, Signature
from nervo.network.probe import probe
from nervo.training.predictor import inference_state
from nervo.training.runtime import Runtime
from nervo.training.state import initial_value

FLAT = 0.009  # an activation's slope; just under a leaky ReLU's, which never dies
PROBE_ROWS = 64
SPACING = 4  # each recorded epoch is at least this many times the one before
MOST_EPOCHS = 4
MOST_WEIGHTS_TO_KEEP = 2**17
MOST_CELLS_IN_MEANS = 2**18

# Costs are counted in a training step's products of a weight and a row, so that no clock decides a result.
SHARE_OF_WORK = 0.02
PROBING_PER_WEIGHT = 32 * PROBE_ROWS


@dataclass(frozen=True, eq=False)
class Health:
    """Each table has a row for each of `epochs`, and a column for each of the `layers` that have weights."""

    epochs: Array
    layers: Array
    gradient: Array  # the root mean square of the loss's slopes by the layer's weights
    signal: Array  # the length of the loss's slope by the layer's outputs
    saturated: Array  # the share of its values on a flat end of the activation; NaN for the last layer
    dead: Array  # the share of its units that are flat for every row; likewise
    update: Array  # how far its weights moved since the row above, over their length, per step

    def __post_init__(self) -> None:
        tables = self.gradient, self.signal, self.saturated, self.dead, self.update
        if any(
            table.shape != (*self.epochs.shape, *self.layers.shape) or table.ndim != 2 for table in tables
        ):
            raise ModelFileError("the tables of a training record differ in shape")

    @classmethod
    def deferred(cls, measure: Callable[[], "Health"]) -> Self:
        """One that is measured when it is first read, saved or pickled."""
        health = object.__new__(cls)
        vars(health)["_measure"] = measure
        return health

    def __getstate__(self) -> dict[str, Any]:
        if measure := vars(self).get("_measure"):
            vars(self).update(vars(measure()))
            vars(self).pop("_measure", None)  # and with it the rows and weights that it held
        return vars(self)

    def __getattr__(self, name: str) -> Array:
        if name not in self.__dataclass_fields__:
            raise AttributeError(f"a Health has no {name!r}")
        return np.asarray(self.__getstate__()[name])


def spread_rows(rows: int, most: int) -> Array:
    """All rows, or a fixed sample of up to `most` in their order, which no pattern in them can bias."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def column_means(x: Any) -> Array:
    """The typical row that explanations start from: the mean of all rows, or of a sample of many."""
    rows = spread_rows(x.shape[0], max(MOST_CELLS_IN_MEANS // int(np.prod(x.shape[1:])), 256))
    return np.asarray(x[rows].sum(axis=0, dtype=float)).reshape(x.shape[1:]) / len(rows)


def look_inside(
    blueprint: Blueprint, weights: Mapping[str, Array], data: Mapping[str, Any], rows: Array, dtype: str
) -> dict[str, Array]:
    """The outputs of `probe` on these rows as one batch. Interpreting is over sooner than compiling."""
    traced, rng = probe(blueprint, Signature.of(data)), np.random.default_rng(0)
    state = inference_state(traced, weights, dtype)
    # A loss's own weights are not kept with the network's, so they stand at their first values.
    state |= {n: place(initial_value(x, rng), dtype) for n, x in traced.variables.items() if n not in state}
    machine = Runtime(dtype, "numpy").machine(traced, state, len(rows))
    return machine.run(data, Batches(rows.astype(np.int32), len(rows), len(rows)))


def stages(seen: Mapping[str, Array]) -> list[int]:
    return sorted(int(name.removeprefix("values.")) for name in seen if name.startswith("values."))


def vital_signs(seen: Mapping[str, Array], epoch: int = 0) -> Health:
    """One row of health, from what `look_inside` saw."""
    layers, signs = stages(seen), []
    for number in layers:
        slopes = [x for name, x in seen.items() if name.startswith(f"gradient.{number}.")]
        gradient = _length(*slopes) / np.sqrt(sum(x.size for x in slopes))
        flatness = _flatness(seen[f"values.{number}"], seen.get(f"slopes.{number}"))
        signs.append((gradient, _length(seen[f"deltas.{number}"]), *flatness, np.nan))
    return Health(np.array([epoch]), np.array(layers, int), *np.reshape(signs, (1, -1, 5)).transpose(2, 0, 1))


def _length(*arrays: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.sqrt(sum(np.square(x, dtype=float).sum() for x in arrays)))


def _flatness(values: Array, slopes: Array | None) -> tuple[float, float]:
    """The saturated and the dead share. A rectifier is flat on half of its values by design."""
    if slopes is None:
        return np.nan, np.nan
    flat = abs(slopes) < FLAT
    if (flat & (values > 0.5)).any():  # it has a ceiling
        return float(flat.mean()), 0.0
    return 0.0, float(flat.reshape(len(flat), -1).all(axis=0).mean())


class Recorder:
    """Copies the weights at a few epochs, to probe them on one batch afterwards.

    A probe can outlast a small network's whole fit, so its copies wait until the record is read. A large
    network's would waste memory, so they are probed at the end, as many as the fit's work pays for.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        weights: Mapping[str, Array],
        data: Mapping[str, Any],
        rows: Array | None,
        batch_size: int,
        most_epochs: int,
    ) -> None:
        self.blueprint, self.weights, self.data = blueprint, weights, data
        self.rows = np.arange(len(data["y"])) if rows is None else rows
        self.steps_per_epoch = -(-len(self.rows) // batch_size)
        self.defers = sum(array.size for array in weights.values()) <= MOST_WEIGHTS_TO_KEEP
        self.copies: dict[int, dict[str, Array]] = {}
        self.next_epoch = 0 if weights and self._affordable(most_epochs) >= 2 else np.inf
        self.look(0)

    def _affordable(self, epochs: int) -> int:
        if self.defers:
            return MOST_EPOCHS
        x = self.data["x"]
        filled = 1 if isinstance(x, np.ndarray) else x.nnz / np.prod(x.shape, dtype=float)
        return min(int(SHARE_OF_WORK * epochs * len(self.rows) * filled / PROBING_PER_WEIGHT), MOST_EPOCHS)

    def look(self, epoch: int) -> None:
        if epoch >= self.next_epoch:
            self.copies[epoch] = self._copy()
            self.next_epoch = max(SPACING * epoch, 1)

    def _copy(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self.weights.items()}

    def finish(self, epoch: int) -> Health | None:
        """The record of a fit that ended after this epoch, or None if it was too short to pay for one."""
        count = self._affordable(epoch)
        if not self.copies or count < 2:
            return None
        copies = self.copies | {epoch: self._copy()}
        kept = {n: copies[n] for n in [0, *sorted(copies)[1:][1 - count :]]}
        rows = self.rows[spread_rows(len(self.rows), PROBE_ROWS)]
        batch = {name: array[rows] for name, array in self.data.items()}
        measure = partial(_record, self.blueprint, kept, batch, self.steps_per_epoch)
        return Health.deferred(measure) if self.defers else measure()


def _record(
    blueprint: Blueprint, copies: dict[int, dict[str, Array]], batch: Mapping[str, Any], steps_per_epoch: int
) -> Health:
    rows, dtype = np.arange(len(batch["y"])), next(iter(copies[0].values())).dtype.name
    each = [vital_signs(look_inside(blueprint, x, batch, rows, dtype), n) for n, x in copies.items()]
    for (earlier, later), signs in zip(pairwise(copies), each[1:], strict=True):
        moved = [_moved(copies[earlier], copies[later], layer) for layer in signs.layers]
        signs.update[0] = np.array(moved) / ((later - earlier) * steps_per_epoch)
    joined = {name: np.concatenate([vars(x)[name] for x in each]) for name in vars(each[0])}
    return Health(**joined | {"layers": each[0].layers})


def _moved(before: Mapping[str, Array], after: Mapping[str, Array], layer: int) -> float:
    own = [name for name in before if name.startswith(f"{layer}.")]
    length = max(_length(*(weights[name] for name in own)) for weights in (before, after))
    with np.errstate(all="ignore"):
        return _length(*(after[name] - before[name] for name in own)) / length if length else 0.0
