"""`Network`: layers, a loss and an optimizer of your choosing."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError, ModelFileError
from nervo.graph.shapes import with_rows
from nervo.models import moments, pruning
from nervo.models.backpropagation import Backpropagation, lay_open
from nervo.models.fitting import Fit, train_networks
from nervo.models.inputs import check_x, check_y, row_weights
from nervo.models.inspectable import Inspectable
from nervo.models.large.lazy import at_any_size
from nervo.models.splits import fold_splits
from nervo.network import Blueprint, Signature, graphs
from nervo.network.summary import summarize
from nervo.parts.checks import check_count, check_range
from nervo.parts.names import describe
from nervo.storage import Saveable
from nervo.training.predictor import Predictor
from nervo.training.regimen import Data, History, Regimen
from nervo.training.runtime import Runtime
from nervo.training.state import Weights

_NOT_BUILT = "this network has no weights yet: call fit(X, y), or build(input_shape)"


class Network(Inspectable, Saveable):
    """A stack of layers, compiled with its loss and optimizer into one training step.

    Any part may be a name, a built-in part, or a plain function in NumPy's vocabulary.

    Args:
        layers: Applied in turn to each row of X.
        loss: A function of `(y_true, y_pred)`. A row's values are added up.
        optimizer: A function of `(weight, gradient)` that gives the change, or `LBFGS()`.
        penalty: A function of one weight tensor, added to the loss.
        schedule: A function of the fit's progress, from 0 to 1, that scales each change.
        reduction: "mean" or "sum" over a batch's rows; "mean_per_output" also divides by the output count.
        clip_norm: Scales all the gradients down together whenever their norm is larger.
        average: Predict with a moving average of the weights that decays by this much a step. With 1, it is
            the plain mean over all steps.
        seed: Fixes the initial weights, the order of the rows and the dropout.
        dtype: "float32" or "float64".
        backend: "cpu" for compiled code, "numpy" for the reference interpreter, or "jax".
        device: "cpu", or "gpu" to run on one through JAX.
        n_jobs: The most threads to use; by default, every core. It never changes a result.
    """

    def __init__(
        self,
        layers: Iterable[Any],
        loss: Any = "squared_error",
        optimizer: Any = "adam",
        *,
        penalty: Any = None,
        schedule: Any = None,
        reduction: str = "mean",
        clip_norm: float | None = None,
        average: float | None = None,
        seed: int | None = None,
        dtype: Any = "float32",
        backend: str = "cpu",
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        if not isinstance(layers, Iterable) or isinstance(layers, str):
            raise TypeError(f"layers must be a list, as in Network([{layers!r}])")
        self.blueprint = Blueprint(
            tuple(layers), loss, optimizer, penalty, schedule, reduction, clip_norm, average
        )
        self.runtime = Runtime(dtype, backend, n_jobs, device)
        self.reset(seed)

    def reset(self, seed: Any = None) -> Self:
        """Forget all training. The next `fit` or `build` draws new weights."""
        self.input_shape: tuple[int, ...] | None = None
        self.history: History | None = None
        self._rows: int | None = None  # that the last fit trained on
        self._moments: moments.Moments | None = None
        self._error: Array | None = None
        self._rng = np.random.default_rng(seed)
        self._weights: Weights | None = None
        self._memory: dict[str, Array] = {}
        self._predictors: dict[tuple[bool, int | None], Predictor] = {}
        return self

    def build(self, input_shape: int | Sequence[int]) -> Self:
        """Draw the weights for rows of this shape, which `fit` and `predict` otherwise do on first use."""
        shape = tuple(np.atleast_1d(input_shape).tolist())
        variables = graphs.model_variables(self.blueprint, Signature(shape))
        self._weights = Weights.draw(variables, self._rng, self.runtime.dtype)
        self.input_shape, self._memory, self._predictors = shape, {}, {}
        return self

    @property
    def layers(self) -> tuple[Any, ...]:
        return self.blueprint.layers

    @property
    def device(self) -> str:
        """Set it to move the network: "cpu" or "gpu"."""
        return self.runtime.device

    @device.setter
    def device(self, device: str) -> None:
        self.runtime, self._predictors = replace(self.runtime, device=device), {}

    @property
    def weights(self) -> Weights:
        """By name, such as "0.weights" and "0.bias" for the first layer. They can be changed in place."""
        if self._weights is None:
            raise ValueError(_NOT_BUILT)
        return self._weights

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        epochs: int | None = None,
        steps: int | None = None,
        batch_size: int | None = 32,
        shuffle: bool | str = True,
        sample_weight: Any = None,
        class_weight: Any = None,
        validation: Any = None,
        metric: Callable[[Array, Array], float] | None = None,
        maximize: bool = False,
        patience: int | None = 10,
        target_loss: float | None = None,
        folds: Any = None,
        restarts: int = 1,
        on_epoch: Callable[[int, float, float | None], bool | None] | None = None,
    ) -> Self:
        """Train, going on from the present weights. Ctrl-C stops early and keeps the best so far.

        Args:
            X: An array or a Dask collection; or, with no y, an iterable of batches `(X, y)`.
            epochs: Passes over the rows; 100 unless `steps` is given.
            steps: Stop after this many updates.
            batch_size: Rows per update, or None for all.
            shuffle: True, False, or "replace" to draw each row at random with replacement.
            class_weight: "balanced", or a dict from class to weight.
            validation: A share of the rows to hold out, or `(X, y)` or `(X, y, sample_weight)`. The weights
                of the best epoch on it are restored at the end.
            metric: A function of `(y_true, y_pred)` to judge the held-out rows by, in place of the loss.
            maximize: Whether a higher `metric` is better.
            patience: Stop after this many epochs with no gain on the held-out rows; None never does.
            target_loss: Stop once an epoch's training loss is this low.
            folds: A number or a scikit-learn splitter. Choose the epoch count by cross-validation, then train
                that long on all rows.
            restarts: Train from this many starts, and keep the one that is best on the held-out rows, or else
                in training.
            on_epoch: Called with the epoch, its loss and its validation score; returning True stops the fit.
        """
        regimen = Regimen(
            epochs, steps, batch_size, shuffle, patience, target_loss, metric, maximize, on_epoch
        )
        fit = Fit(regimen, class_weight, validation, folds, restarts)
        self._become(fit.run(self._copy(), X, y, sample_weight))  # so that a fit that fails changes nothing
        return self

    def fit_many(
        self,
        X: Any,
        y: Any,
        *,
        seeds: int | Iterable[int] | None = None,
        folds: Any = None,
        validation: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        **options: Any,
    ) -> list[Self]:
        """New networks like this one, trained in one call: one for each seed, fold, or pair of the two.

        `seeds=n` means the seeds 0 to n − 1. A fold's network is validated on that fold. The other options
        are those of `fit`, but for `restarts`.
        """
        if (seeds is None and folds is None) or (folds is not None and validation is not None):
            raise ValueError("give `seeds`, `folds` or both, and `validation` only without `folds`")
        if unknown := options.keys() - {x.name for x in fields(Regimen)}:
            raise TypeError(f"fit_many has no option {min(unknown)!r}; it takes fit's, but for restarts")
        template = self._copy()
        data = template._data(X, y, sample_weight, class_weight)
        task, split = Fit(Regimen(**options), class_weight, validation).task(template, data)
        splits = [split] if folds is None else fold_splits(data, folds, template._rng)
        if seeds is None:
            starts: list[Any] = template._new_seeds(len(splits))
        else:
            starts = [
                seed
                for seed in (range(seeds) if isinstance(seeds, int | np.integer) else seeds)
                for _ in splits
            ]
        if not starts:
            raise ValueError("`seeds` must name at least one seed")
        networks = [copy.copy(template).reset(start) for start in starts]
        train_networks(networks, task, splits * (len(starts) // len(splits)))
        return networks

    @at_any_size
    def predict(self, X: Any) -> Array:
        """The last layer's outputs, or probabilities under a cross-entropy, with a row for each row of X."""
        return self._run(self._x(X), None)

    @at_any_size
    def hidden_features(self, X: Any, layer: int = -2) -> Array:
        """One layer's values. Layers are counted from 0, or from the end if negative."""
        if not -len(self.layers) <= layer < len(self.layers):
            raise ValueError(f"layer must be from 0 to {len(self.layers) - 1}, not {layer}")
        return self._run(self._x(X), layer % len(self.layers))

    def backpropagate(self, X: Any, y: Any, sample_weight: Any = None) -> Backpropagation:
        """Every layer's scores, outputs, deltas and gradients on one batch, in prediction mode."""
        data = self._data(X, y, sample_weight)
        return lay_open(self.blueprint, self.weights, data)

    def summary(self, rows: int | None = None) -> str:
        """Shapes, the parameter count and the capacity V·D, beside `rows` or the last fit's row count."""
        if rows is not None:
            check_count("rows", rows)
        return summarize(self.blueprint, Signature(self._built_shape()), rows or self._rows)

    def prune(self, X: Any = None, y: Any = None, *, tolerance: float = 0.15) -> Self:
        """A smaller network for the same X, without the weights, units and inputs that do not matter.

        If inputs go, a `Select` before the first dense layer lists those that stay. A fit under any penalty
        but L2 notes the inputs' means and spreads and the outputs' errors, so that `prune` needs no data.

        Args:
            X: Rows that cover what the network will see. With neither these nor such notes, only weights
                that are exactly zero go.
            y: Their targets. With neither these nor such notes, the network is taken to be nearly exact.
            tolerance: How far an output may move, as a share of its error, or of its spread if less.
                By default that typically adds no more than 2% to the squared error.
        """
        if X is None and y is not None:
            raise ValueError("prune needs X to go with y")
        check_range("tolerance", tolerance)
        shape, dtype = self._built_shape(), self.runtime.dtype
        if X is not None:
            x = self._x(X)
            if x.shape[0] < 2:
                raise DataError("one row cannot show which weights matter; give prune the training rows")
        elif self._moments is not None and self._moments[0] > 1:
            x = moments.stand_in_rows(self._moments, dtype)
        else:
            x = np.zeros((1, *shape), dtype)
        trial = self._copy()
        chain = pruning.Chain(self.layers, trial.weights, x, trial._run)
        if x.shape[0] > 1:
            error = self._error if y is None else self._error_on(self._data(x, y))
            pruning.zero_weak_weights(chain, tolerance, error)
        layers, weights = pruning.without_idle_units(chain)
        small = copy.copy(trial)
        small.blueprint = replace(self.blueprint, layers=tuple(layers))
        small._weights, small._memory = Weights(weights, dtype), {}
        return small

    def _error_on(self, data: Data) -> Array | None:
        return pruning.prediction_error(self._run(data["x"], None), data["y"])

    def _built_shape(self) -> tuple[int, ...]:
        if self.input_shape is None:
            raise ValueError(_NOT_BUILT)
        return self.input_shape

    def _run(self, x: Any, layer: int | None) -> Array:
        key = not isinstance(x, np.ndarray), layer
        if key not in self._predictors:
            traced = graphs.predict(
                self.blueprint, Signature(x.shape[1:], key[0]), *([] if layer is None else [layer])
            )
            self._predictors[key] = Predictor(traced, self.weights, self.runtime)
        return self._predictors[key](x)

    def _x(self, X: Any) -> Any:
        x = check_x(X, self.blueprint, self.runtime.dtype, self.input_shape)
        if self.input_shape is None:
            self.build(x.shape[1:])
        return x

    def _data(self, X: Any, y: Any, sample_weight: Any = None, class_weight: Any = None) -> Data:
        x, dtype = self._x(X), self.runtime.dtype
        outputs = graphs.predict(self.blueprint, Signature(x.shape[1:])).graph.outputs[0][1].shape[1:]
        targets = check_y(y, x.shape[0], self.blueprint.loss, with_rows(outputs, 0), dtype)
        weights = row_weights(targets, sample_weight, class_weight, dtype)
        return {"x": x, "y": targets} | ({} if weights is None else {"weight": weights})

    def _copy(self) -> Self:
        """One that can be trained without touching this one."""
        twin = copy.copy(self)
        twin._rng, twin._weights, twin._memory = copy.deepcopy((self._rng, self._weights, self._memory))
        return twin

    def _become(self, other: "Network") -> None:
        """Take over another's state, but keep the arrays that users and compiled code may hold."""
        own = (
            {"_weights": self._weights, "_predictors": self._predictors} if self._weights is not None else {}
        )
        vars(self).update(vars(other) | own)
        for name, array in other.weights.items():
            self.weights[name][...] = array

    def _new_seeds(self, count: int) -> list[int]:
        """Drawn, since a generator that was saved and loaded would spawn other children."""
        return [int(self._rng.integers(2**63)) for _ in range(count)]

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _predictors={})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {name.lstrip("_"): value for name, value in vars(self).items() if name != "_predictors"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.blueprint, self.runtime = state["blueprint"], state["runtime"]
        self.reset(state["rng"])
        self.input_shape, self.history = state["input_shape"], state["history"]
        self._rows, self._moments, self._error = state["rows"], state["moments"], state["error"]
        self._weights, self._memory = state["weights"], dict(state["memory"])
        if self.input_shape is not None:
            needed = {
                x.name: x.shape for x in graphs.model_variables(self.blueprint, Signature(self.input_shape))
            }
            if needed != {name: array.shape for name, array in self.weights.items()}:
                raise ModelFileError("the network's weights do not fit its layers")

    def __repr__(self) -> str:
        given = [(x.name, getattr(self.blueprint, x.name), x.default) for x in fields(self.blueprint)[1:]]
        options = "".join(f", {name}={describe(value)}" for name, value, default in given if value != default)
        return f"Network([{', '.join(map(describe, self.layers))}]{options})"
