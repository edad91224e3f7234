"""What the classifier and the regressor share: `fit` and `partial_fit`, from the checks to the solver."""

import copy
import math
import numbers
import operator
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from nervo.backends import Array
from nervo.errors import DivergenceError
from nervo.models import moments
from nervo.models.inputs import check_x, row_weights
from nervo.models.large.sample import Sample
from nervo.models.large.sources import comes_in_rounds
from nervo.models.mlp.conversion import SHARED_ATTRIBUTES
from nervo.models.mlp.course import Course, Shuffler
from nervo.models.mlp.fitted import DERIVED, FLOATS, Fitted
from nervo.models.mlp.holdout import Holdout, split_off
from nervo.models.mlp.large import descent_on, sample_for
from nervo.models.mlp.layers import draw
from nervo.models.mlp.quasi_newton import minimize
from nervo.models.mlp.stepper import Stepper
from nervo.models.mlp.stochastic import Descent
from nervo.training.health import column_means
from nervo.training.regimen import Data

# A change in any of these calls for a new look at the parameters. The others need no translating.
_read_settings = operator.attrgetter(
    *("learning_rate_init", "activation", "loss", "penalty", "alpha", "dropout", "dtype", "n_jobs", "solver"),
    *("momentum", "nesterovs_momentum", "beta_1", "beta_2", "epsilon", "batch_size", "learning_rate"),
    *("power_t", "tol", "n_iter_no_change", "early_stopping", "device"),
)
_FITTED_STATE = (
    *(*SHARED_ATTRIBUTES, *DERIVED, "validation_loss_curve_", "target_type_", "_course"),
    *("input_means_", "health_"),
)


def has_steps(model: "BaseMLP") -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd': lbfgs works on all the rows at once")
    return True


class BaseMLP(Fitted):
    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: Any
    validation_scores_: Any
    validation_loss_curve_: Any
    best_validation_score_: Any

    _stepper: Stepper | None = None
    _settings: tuple[Any, ...] = ()

    def _learn_targets(self, y: Any, resumed: bool) -> None:
        """Note the kind of target that `fit` was given, or check that it is the kind from before."""

    def _outputs_for(self, y: Any) -> int:
        raise NotImplementedError

    def _encode_plain(self, y: Array) -> Array | None:
        """`_encode` for a vector that has not been checked, or None unless it is plainly right."""
        raise NotImplementedError

    def _usual_score(self, targets: Array, outputs: Array, weight: Array | None) -> float:
        """What `score` would give, from encoded targets and the network's outputs."""
        raise NotImplementedError

    def _class_weights(self, targets: Array) -> Any:
        return None

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train from new weights, or with `warm_start` from where the last call ended.

        `X_val` and `y_val` are scored after each epoch. With `early_stopping`, they take the place of
        `validation_fraction`. Ctrl-C stops early and keeps the model. X may also be a Dask collection or,
        with no y, an iterable of batches `(X, y)`.
        """
        self._validate_params()
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("a validation set needs both X_val and y_val")
        if X_val is not None and self.solver == "lbfgs":
            raise ValueError("solver='lbfgs' has no epochs to validate; use 'adam' or 'sgd' with X_val")
        validation = None if X_val is None else (X_val, y_val, sample_weight_val)
        if not comes_in_rounds(X, y, "solver='lbfgs'" if self.solver == "lbfgs" else None):
            return self._fit(X, y, sample_weight, validation, None)
        with sample_for(self, X, y, sample_weight) as sample:
            return self._fit(*sample.arguments, validation, None if sample.is_whole else sample)

    def _fit(self, X: Any, y: Any, sample_weight: Any, validation: Any, sample: Sample | None) -> Self:
        """Given a `sample`, X and y are its rows, and the training meets all the others too."""
        resumed = self.warm_start and self.__sklearn_is_fitted__()
        if not resumed:
            self._forget()
        try:
            x, targets = self._validated(X, y, reset=not resumed)
            self._learn_targets(targets, resumed)
            if resumed:
                self._resume()
            else:
                self._start(x, self._outputs_for(targets))
            data = self._data(x, self._encode(targets), sample_weight)
            if self.solver == "lbfgs":
                self._course.memory.clear()
                self._stepper = None
                minimize(self, data)
            else:
                rows = holdout = None
                if validation is not None:
                    X_val, y_val, sample_weight_val = validation
                    x, targets = self._validated(X_val, y_val, reset=False)
                    held = self._data(x, self._encode(targets), sample_weight_val)
                    holdout = Holdout(self, held, X_val, y_val)
                elif self.early_stopping:
                    share = sample.share_for(self.validation_fraction) if sample else self.validation_fraction
                    rows, holdout = split_off(self, data, X, y, self._course.split_generator(), share)
                self._open_records(validated=holdout is not None, anew=self._course.meets_new_data(data))
                with descent_on(sample, self, data, rows, holdout) as descent:
                    descent.to_the_end()
            self._note(data, sample.total if sample else len(data["y"]))
            if len(data["y"]) > 1:  # one row is not typical, and must not be saved
                self.input_means_ = column_means(data["x"])
        except BaseException as error:
            self._abandon(error, resumed)
            raise
        finally:
            self._release_generator()
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True; set it to False")
        resumed = "coefs_" in vars(self)
        try:
            if resumed:
                self._resume()
            plain = resumed and type(y) is np.ndarray and self._is_plain(X) and y.shape == X.shape[:1]
            targets = self._encode_plain(y) if plain else None
            if targets is None:
                X, y = self._validated(X, y, reset=not resumed)
                if not resumed:
                    self._validate_params()
                    self._start(X, self._outputs_for(y))
                targets = self._encode(y)
            if getattr(self, "best_loss_", None) is None:
                self._open_records(validated=False, anew=True)
            data, self._course.fingerprint = self._data(X, targets, sample_weight), None
            Descent(self, data).one_epoch()
            self._note(data, len(targets))
        except BaseException as error:
            self._abandon(error, resumed)
            raise
        finally:
            if not resumed:
                self._release_generator()
        return self

    def _abandon(self, error: BaseException, resumed: bool) -> None:
        """Weights that were never trained, or that blew up, must not pass for a fitted model."""
        if not resumed or isinstance(error, DivergenceError):
            self._forget()

    def _note(self, data: Data, rows: int) -> None:
        """Leave the network what its own `fit` would, for `summary` and `prune`."""
        network = self._network
        network._rows = rows
        if (seen := moments.measured(network.blueprint, data["x"])) is not None:
            network._moments, network._error = moments.pooled(network._moments, seen), network._error_on(data)

    def _forget(self) -> None:
        for name in _FITTED_STATE:
            self.__dict__.pop(name, None)

    def _validated(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        X, y = validate_data(self, X, y, reset=reset, accept_sparse="csr", dtype=FLOATS, multi_output=True)
        return X, column_or_1d(y, warn=True) if isinstance(y, np.ndarray) and y.shape[1:] == (1,) else y

    def _data(self, x: Any, targets: Array, sample_weight: Any) -> Data:
        network, dtype = self._network, self._arrays[0].dtype
        if type(x) is not np.ndarray or x.dtype != dtype or not x.flags.c_contiguous:
            x = check_x(x, network.blueprint, dtype.name, network.input_shape)
        class_weight = self._class_weights(targets)
        if sample_weight is None and class_weight is None:
            return {"x": x, "y": targets}
        if sample_weight is not None:
            given = np.asarray(sample_weight)
            sample_weight = given if given.ndim else np.full(len(targets), given)
        return {"x": x, "y": targets, "weight": row_weights(targets, sample_weight, class_weight, dtype.name)}

    def _start(self, x: Any, outputs: int) -> None:
        generator, loss = check_random_state(self.random_state), self._head()[0]
        units = [x.shape[1], *self._hidden_sizes(), getattr(loss, "outputs_for", int)(outputs)]
        self._adopt(self._assembled(draw(units, self.activation == "logistic", generator), x.dtype))
        self._course, self._settings = Course(Shuffler(generator)), _read_settings(self)
        self.n_outputs_, self.n_iter_, self.t_ = outputs, 0, 0

    def _resume(self) -> None:
        """Catch up with any parameters or weights that have been set since the last call."""
        settings = _read_settings(self)
        if settings == self._settings and self._owns_weights():
            return
        self._validate_params()
        network, depth = copy.copy(self.network_), len(self.coefs_)
        blueprint = self._blueprint([len(bias) for bias in self._arrays[depth:]])
        runtime = self._runtime(network.runtime.dtype)
        if "_course" not in vars(self):  # the weights came from elsewhere
            self._course = Course(Shuffler(copy.deepcopy(check_random_state(self.random_state))))
            self.t_ = getattr(self, "t_", 0)
        if getattr(network.blueprint.optimizer, "learning_rate", None) != self.learning_rate_init:
            self._course.rate_cuts = 0
        if (blueprint.loss, blueprint.penalty) != (network.blueprint.loss, network.blueprint.penalty):
            self._course.fingerprint = self._course.first_loss = None  # old losses no longer compare
        if (blueprint.layers, runtime.dtype) == (network.layers, network.runtime.dtype):
            network.blueprint, network.runtime = blueprint, runtime
        else:
            network = self._assembled(self._given_weights(), runtime.dtype)
        self._adopt(network)
        self._settings = settings

    def _release_generator(self) -> None:
        """A generator that others draw from too cannot be replayed, so later calls go on with a copy."""
        if "_course" in vars(self) and not isinstance(self.random_state, numbers.Integral):
            self._course.shuffler.generator = copy.deepcopy(self._course.shuffler.generator)

    def _open_records(self, validated: bool, anew: bool) -> None:
        """Curves go on across calls. The marks to beat do so only while they measure the same thing."""
        course = self._course
        self.loss_curve_ = getattr(self, "loss_curve_", [])
        for name in ("validation_scores_", "validation_loss_curve_"):
            setattr(self, name, (getattr(self, name, None) or []) if validated else None)
        self.best_validation_score_ = -math.inf if validated else None
        if anew or self.early_stopping or getattr(self, "best_loss_", None) is None:
            self.best_loss_ = None if self.early_stopping else math.inf
            course.stalls, course.rate_cuts, course.first_loss = 0, 0, None
        elif course.stalls > self.n_iter_no_change:
            course.stalls = 0
