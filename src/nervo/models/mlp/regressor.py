"""`MLPRegressor`."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from nervo.backends import Array
from nervo.errors import ShapeError
from nervo.models.inputs import check_y, is_finite
from nervo.models.large.lazy import at_any_size
from nervo.models.mlp.base import BaseMLP, has_steps
from nervo.models.mlp.layers import HALF_SQUARED_ERROR
from nervo.parts.losses import Loss


class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    """A multilayer perceptron for numbers, with the interface of scikit-learn's class of this name.

    Its parameters mean what they mean there. These take more values, or are new:

    Args:
        loss: Also a name or part from `nervo.losses`, or a function of `(y_true, y_pred)`.
        activation: Also a name or part from `nervo.activations`, or a function of one tensor.
        penalty: "l2", "l1" or "weight_elimination", scaled by `alpha`; or a part or function, taken as it is.
        dropout: The share of each hidden layer's values that is zeroed in training.
        scoring: What judges the validation rows: None for R², "loss", or a scikit-learn scorer.
        dtype: "float32" or "float64" to compute in; by default, that of X.
        progress_bar: Whether `fit` draws one.
        device: "cpu", or "gpu" to run on one through JAX.
        n_jobs: The most threads to use; by default, every core. It never changes a result.
    """

    def __init__(
        self,
        loss: Any = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: Any = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        penalty: Any = "l2",
        dropout: float = 0.0,
        scoring: Any = None,
        dtype: Any = None,
        progress_bar: bool = False,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @available_if(has_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, going on from the last call."""
        return self._partial_fit(X, y, sample_weight)

    @at_any_size
    def predict(self, X: Any) -> Array:
        """A value for each row, or a row of them if there are several targets."""
        outputs = self._outputs(X)
        targets = getattr(self, "n_outputs_", outputs.shape[1])  # a Gaussian loss adds outputs for the spread
        return outputs[:, 0] if targets == 1 else outputs[:, :targets]

    def _head(self) -> tuple[Any, Any]:
        loss = HALF_SQUARED_ERROR if self.loss == "squared_error" else self._part("loss", "losses")
        if getattr(loss, "takes_classes", False):
            raise ValueError(f"loss={self.loss!r} is for classes; use MLPClassifier")
        return loss, None

    def _outputs_for(self, y: Any) -> int:
        return 1 if y.ndim == 1 else int(y.shape[1])

    def _encode(self, y: Any) -> Array:
        if self._outputs_for(y) != self.n_outputs_:
            raise ShapeError(
                f"y has {self._outputs_for(y)} columns, but the model predicts {self.n_outputs_}"
            )
        y, network = y.toarray() if scipy.sparse.issparse(y) else y, self._network
        return check_y(y, len(y), network.blueprint.loss, (self.n_outputs_,), network.runtime.dtype)

    def _encode_plain(self, y: Array) -> Array | None:
        unbounded = getattr(self._network.blueprint.loss, "bounds", Loss.bounds) is Loss.bounds
        if not unbounded or self.n_outputs_ != 1 or y.dtype.kind not in "iuf":
            return None
        targets = y.astype(self._arrays[0].dtype, copy=False)
        return targets[:, np.newaxis] if is_finite(targets) else None

    def _usual_score(self, targets: Array, outputs: Array, weight: Array | None) -> float:
        return float(r2_score(targets, outputs[:, : self.n_outputs_], sample_weight=weight))
