"""The constructor's parameters, and the parts that they stand for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from sklearn import neural_network
from sklearn.base import BaseEstimator

from nervo.parts.checks import check_range
from nervo.parts.formula import Formula, as_part
from nervo.parts.optimizers import LBFGS, SGD, Adam
from nervo.parts.penalties import WeightElimination

# The size of a typical initial weight. At the textbook's 1, all are small, and the penalty is just L2.
ELIMINATION_SCALE = 0.1


class Parameters(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: Any
    activation: Any
    solver: str
    alpha: float
    batch_size: Any
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    random_state: Any
    tol: float
    verbose: bool | int
    warm_start: bool
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    max_fun: int
    loss: Any
    penalty: Any
    dropout: float
    scoring: Any
    dtype: Any
    progress_bar: bool
    device: str
    n_jobs: int | None

    # What scikit-learn refuses is refused here with the same error. Parts check their own values.
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **neural_network.MLPRegressor._parameter_constraints,
        "activation": [str, callable],
        "loss": [str, callable],
        "penalty": [str, callable, None],
        "scoring": [str, callable, None],
        "class_weight": [str, Mapping, None],
        "progress_bar": ["boolean"],
    }
    _formulas: Mapping[str, Formula] = {}

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's `locals()`, each under its own name."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _validate_params(self) -> None:
        super()._validate_params()
        check_range("dropout", self.dropout, 0, 1)

    def _part(self, name: str, family: str) -> Any:
        """A parameter as a part. A user's function keeps one `Formula`, which is saved in its place."""
        given = getattr(self, name)
        if name in self._formulas and self._formulas[name].function is given:
            return self._formulas[name]
        part = as_part(given, family)
        if isinstance(part, Formula) and part is not given:
            self._formulas = {**self._formulas, name: part}
        return part

    def _hidden_sizes(self) -> list[int]:
        given = self.hidden_layer_sizes
        sizes = list(given) if hasattr(given, "__iter__") else [given]
        if not all(hasattr(size, "__index__") and size > 0 for size in sizes):
            raise ValueError(f"hidden_layer_sizes must be > 0, got {sizes}. Give a whole number a layer.")
        return [int(size) for size in sizes]

    def _activation(self) -> Any:
        if self.activation == "logistic":
            return as_part("sigmoid", "activations")
        return self._part("activation", "activations")

    def _penalty(self) -> Any:
        part = self._part("penalty", "penalties")
        if not isinstance(self.penalty, str):
            return part
        if isinstance(part, WeightElimination):
            return WeightElimination(self.alpha / 2, ELIMINATION_SCALE)
        return replace(part, strength=self.alpha / 2)

    def _optimizer(self) -> Any:
        if self.solver == "adam":
            return Adam(self.learning_rate_init, self.beta_1, self.beta_2, self.epsilon)
        if self.solver == "sgd":
            return SGD(self.learning_rate_init, self.momentum, self.nesterovs_momentum)
        return LBFGS(tolerance=self.tol)
