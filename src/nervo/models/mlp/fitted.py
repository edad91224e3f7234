"""A fitted estimator's network: kept in step with `coefs_`, inspected, pruned and saved."""

import copy
import operator
import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from nervo.backends import Array
from nervo.errors import ShapeError
from nervo.models.inputs import is_finite
from nervo.models.inspectable import Inspectable
from nervo.models.mlp.conversion import hand_over, take_over
from nervo.models.mlp.course import Course
from nervo.models.mlp.layers import assemble, dense_numbers, paired, stack, weights_by_layer
from nervo.models.mlp.parameters import Parameters
from nervo.models.network import Network
from nervo.network import Blueprint
from nervo.parts.activations import exp, sigmoid, softmax
from nervo.parts.layers import Select
from nervo.storage import Saveable
from nervo.training.health import Health
from nervo.training.runtime import Runtime

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_OUTPUT_NAMES = {sigmoid: "logistic", softmax: "softmax", exp: "exp"}
# These follow from what is saved.
DERIVED = ("_network", "_arrays", "_stepper", "_settings", "_formulas")


class Fitted(Inspectable, Parameters, Saveable):
    coefs_: list[Array]
    intercepts_: list[Array]
    n_features_in_: int
    n_outputs_: int
    input_means_: Array
    health_: Health | None

    _network: Network
    _arrays: tuple[Array, ...] = ()  # the network's own coefficients and then its intercepts
    _course: Course

    def _head(self) -> tuple[Any, Any]:
        """The loss, and the last layer's activation."""
        raise NotImplementedError

    def _encode(self, y: Any) -> Array:
        """Checked targets in the form that the network's loss reads."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "coefs_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def network_(self) -> Network:
        """The fitted `Network`, with whatever has been written to `coefs_` and `intercepts_`."""
        if "coefs_" not in vars(self):
            check_is_fitted(self)
        if not self._owns_weights() and not self._matches_weights(np.array_equal):
            self._hold(self._assembled(self._given_weights(), self._fitted_dtype()))
        if self._network.runtime.n_jobs != self.n_jobs or self._network.device != self.device:
            self._network = copy.copy(self._network)
            self._network.runtime = replace(self._network.runtime, n_jobs=self.n_jobs, device=self.device)
        return self._network

    def _owns_weights(self) -> bool:
        return self._matches_weights(operator.is_)

    def _matches_weights(self, same: Any) -> bool:
        given = [*self.coefs_, *self.intercepts_]
        return len(given) == len(self._arrays) and all(map(same, given, self._arrays))

    def _given_weights(self) -> list[dict[str, Array]]:
        given = paired(self.coefs_, self.intercepts_)
        known = weights_by_layer(self._network) if self._arrays else []
        return list(map(operator.or_, known, given)) if len(known) == len(given) else given

    def _fitted_dtype(self) -> Any:
        first = np.asarray((self._arrays or self.coefs_)[0])
        return first.dtype if first.dtype in FLOATS else FLOATS[0]

    def _selection(self) -> list[Select]:
        """The layer that pruning puts first, if it removes inputs."""
        return [x for x in self._network.layers[:1] if isinstance(x, Select)] if self._arrays else []

    def _blueprint(self, widths: list[int]) -> Blueprint:
        loss, output = self._head()
        layers = (*self._selection(), *stack(widths, self._activation(), self.dropout, output))
        by_alpha = isinstance(self.penalty, str)
        return Blueprint(layers, loss, self._optimizer(), self._penalty(), penalty_in_mean=by_alpha)

    def _runtime(self, dtype: Any) -> Runtime:
        return Runtime(dtype if self.dtype is None else self.dtype, n_jobs=self.n_jobs, device=self.device)

    def _assembled(self, layers: list[dict[str, Array]], dtype: Any) -> Network:
        blueprint = self._blueprint([len(layer["bias"]) for layer in layers])
        inputs = self.n_features_in_ if self._selection() else len(layers[0]["weights"])
        network = assemble(blueprint, self._runtime(dtype), inputs, layers)
        if self._arrays and network.input_shape == self._network.input_shape:
            network._rows, network._moments = self._network._rows, self._network._moments
            network._error = self._network._error
        return network

    def _hidden_layers(self) -> list[Any]:
        layers = self.network_.layers
        return [layers[number] for number in dense_numbers(layers)[:-1]]

    def _hold(self, network: Network) -> None:
        layers = weights_by_layer(network)
        self._network = network
        self._arrays = tuple(layer[name] for name in ("weights", "bias") for layer in layers)

    def _adopt(self, network: Network) -> None:
        """Hold the network, and show its own arrays as `coefs_` and `intercepts_`."""
        self._hold(network)
        depth = len(self._arrays) // 2
        self.coefs_, self.intercepts_ = list(self._arrays[:depth]), list(self._arrays[depth:])
        self.n_layers_ = depth + 1
        output = getattr(network.blueprint.loss, "link", None) or network.layers[-1].activation
        self.out_activation_ = _OUTPUT_NAMES.get(output, "identity")

    def _is_plain(self, X: Any) -> bool:
        """Whether scikit-learn's checks would pass `X` as it is, found in a fiftieth of their time."""
        return (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.dtype in FLOATS
            and X.shape[1] == vars(self).get("n_features_in_")
            and X.size > 0
            and "feature_names_in_" not in vars(self)
            and is_finite(X)
        )

    def _checked(self, X: Any) -> Any:
        return X if self._is_plain(X) else validate_data(self, X, accept_sparse="csr", reset=False)

    def _outputs(self, X: Any) -> Array:
        network = self.network_
        if self._is_plain(X) and X.dtype == self._arrays[0].dtype:
            return network._run(X, None)
        return network.predict(self._checked(X))

    def hidden_features(self, X: Any, layer: int = -1) -> Array:
        """One hidden layer's values. Hidden layers are counted from 0, or from the last if negative."""
        network = self.network_
        hidden = dense_numbers(network.layers)[:-1]
        if not -len(hidden) <= layer < len(hidden):
            raise ShapeError(
                f"there is no hidden layer {layer}: this network has {len(hidden)}, counted from 0"
            )
        return network.hidden_features(self._checked(X), hidden[layer])

    def summary(self, rows: int | None = None) -> str:
        """Shapes, the parameter count and the capacity V·D, beside `rows` or the last fit's row count."""
        return self.network_.summary(rows)

    def prune(self, X: Any = None, y: Any = None, **options: Any) -> Self:
        """A smaller model for the same X, without the weights, units and inputs that do not matter.

        The arguments are those of `Network.prune`, and this model is left as it is.
        """
        network = self.network_
        targets = None if y is None else self._encode(y if scipy.sparse.issparse(y) else np.asarray(y))
        small = copy.deepcopy(self)
        small._adopt(network.prune(None if X is None else self._checked(X), targets, **options))
        small.hidden_layer_sizes = tuple(layer.units for layer in small._hidden_layers())
        small.__dict__.pop("_course", None)
        return small

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """A copy of a fitted estimator from `sklearn.neural_network`."""
        converted = cls()
        take_over(model, converted)
        converted._adopt(converted.network_)
        return converted

    def to_sklearn(self) -> Any:
        """A copy as scikit-learn's own class, which predicts the same."""
        return hand_over(self)

    def __getstate__(self) -> dict[str, Any]:
        network = self.network_ if self._arrays and self.__sklearn_is_fitted__() else None
        state = {name: value for name, value in vars(self).items() if name not in DERIVED}
        state |= {name: x for name, x in self._formulas.items() if x.function is state[name]}
        if "_course" in state:
            state["_course"] = self._course.saved()
        if network is not None:
            del state["coefs_"], state["intercepts_"]
            state["network_"] = network
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_course" in state:
            self._course = Course.restored(state["_course"])
        if "network_" in state:
            self._adopt(self.__dict__.pop("network_"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `nervo.load`. A `scoring` function is code, and is left out."""
        check_is_fitted(self)
        self.network_  # noqa: B018 (weights set by hand are checked, and gain their network)
        bare = copy.copy(self)
        for name in set(vars(bare)) - {*self.get_params(deep=False), *DERIVED, "_course"}:
            if not name.endswith("_"):
                delattr(bare, name)
        if callable(bare.scoring):
            bare.scoring = None
        Saveable.save(bare, path)
