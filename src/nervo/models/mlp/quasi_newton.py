"""The solver "lbfgs", with scikit-learn's limits and tolerance."""

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nervo.models.inputs import is_finite
from nervo.models.mlp.layers import as_reported
from nervo.models.mlp.progress import progress_bar
from nervo.models.mlp.verdicts import constant_advice, diverged, loss_to_beat
from nervo.training.lbfgs import WholeObjective
from nervo.training.regimen import Data

if TYPE_CHECKING:
    from nervo.models.mlp.base import BaseMLP


def minimize(model: "BaseMLP", data: Data) -> None:
    network, rows = model.network_, np.arange(len(data["y"]))
    objective = WholeObjective(as_reported(network.blueprint), network.weights, data, rows, network.runtime)
    accepted, model.n_iter_ = objective.get(), 0

    def after_iteration(intermediate_result: Any) -> None:
        accepted[...] = intermediate_result.x
        model.n_iter_ += 1
        model.loss_ = float(intermediate_result.fun)
        advance(model.n_iter_, model.loss_)
        if model.verbose:
            print(f"Iteration {model.n_iter_}, loss = {model.loss_:.8f}")

    limits = {"maxiter": model.max_iter, "maxfun": model.max_fun, "gtol": model.tol}
    try:
        with progress_bar(model.progress_bar, model.max_iter) as advance:
            result = objective.search(after_iteration, limits)
    except KeyboardInterrupt:
        warnings.warn("Training interrupted by user.", stacklevel=3)
        return
    finally:
        objective.set(accepted)

    if not model.n_iter_:
        model.loss_ = objective(accepted)[0]
    if not (math.isfinite(model.loss_) and is_finite(accepted)):
        raise diverged(data, model.n_iter_, [result.x])
    if result.status:
        message = (
            f"lbfgs failed to converge after {model.n_iter_} iteration(s) (status={result.status}): "
            f"{result.message}. Raise max_iter or max_fun, or standardise the data."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    elif model.loss_ > loss_to_beat(network, data, rows):
        warnings.warn(constant_advice(network, "Where lbfgs stopped"), ConvergenceWarning, stacklevel=3)
