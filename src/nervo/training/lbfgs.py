"""Train by L-BFGS: SciPy steers, and the compiled graph gives the loss and gradient over all rows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nervo.backends import Array, Batches, Poll, place
from nervo.network import Blueprint, Signature, graphs
from nervo.parts.optimizers import LBFGS
from nervo.training.blas import one_blas_thread
from nervo.training.descent import capacity_for
from nervo.training.lanes import Lanes
from nervo.training.monitor import Monitor
from nervo.training.predictor import inference_state
from nervo.training.regimen import Data, History, Task
from nervo.training.runtime import Runtime
from nervo.training.state import Weights, initial_value
from nervo.training.validation import total_weight

CHUNK_ROWS = 256  # few enough that a chunk's activations stay in the cache


class WholeObjective:
    """The loss on all of `rows` and its gradient, as a function of the trained weights laid end to end."""

    def __init__(
        self, blueprint: Blueprint, weights: Weights, data: Data, rows: Array, runtime: Runtime
    ) -> None:
        traced, dtype = graphs.gradient(blueprint, Signature.of(data)), runtime.dtype
        if any(variable.role == "salt" for variable in traced.variables.values()):
            raise ValueError(
                "L-BFGS needs the same loss at every call, so it cannot train with dropout; use Adam"
            )
        state = inference_state(traced, weights, dtype)
        state[graphs.WHOLE_WEIGHT.node.name] = place(total_weight(data, rows), dtype)
        for name, variable in traced.variables.items():
            if name not in state:
                state[name] = place(initial_value(variable, np.random.default_rng(0)), dtype)
        names = [name for name in state if f"gradient.{name}" in state]
        self._weights, self._gradients = [state[x] for x in names], [state[f"gradient.{x}"] for x in names]
        self._ends = np.cumsum([array.size for array in self._weights]).tolist()
        # A layer that looks across rows, such as batch normalisation, must see them all at once.
        whole = any(not name.startswith("gradient.") for name, _ in traced.graph.updates)
        size = len(rows) if whole else CHUNK_ROWS
        machine = runtime.machine(traced, state, capacity_for(None, size))
        self._run = machine.repeater(data, Batches(rows.astype(np.int32), size, len(rows)), runtime.threads)

    def get(self) -> Array:
        return np.concatenate(self._weights, axis=None, dtype=float)

    def set(self, vector: Array) -> None:
        for array, end in zip(self._weights, self._ends, strict=True):
            array[...] = vector[end - array.size : end].reshape(array.shape)

    def __call__(self, vector: Array) -> tuple[float, Array]:
        self.set(vector)
        for array in self._gradients:
            array.fill(0)
        shares = self._run().values()
        return sum(float(x.sum(dtype=float)) for x in shares), np.concatenate(
            self._gradients, axis=None, dtype=float
        )

    def search(self, after_iteration: Callable[[Any], None], options: Mapping[str, Any]) -> Any:
        """SciPy's result, from the present weights."""
        import scipy.optimize  # slow to import, and most fits never need it

        with one_blas_thread(), np.errstate(all="ignore"):
            return scipy.optimize.minimize(
                self, self.get(), method="L-BFGS-B", jac=True, callback=after_iteration, options=options
            )


def minimize(task: Task, lanes: Lanes, poll: Poll) -> list[History]:
    (member,), blueprint = lanes.members, task.blueprint
    options: LBFGS = blueprint.optimizer
    if (blueprint.schedule, blueprint.clip_norm, blueprint.average) != (None, None, None):
        raise ValueError("L-BFGS chooses its own steps, so it takes no schedule, clip_norm or average")
    objective = WholeObjective(blueprint, member.weights, task.data, member.rows, task.runtime)
    monitor, accepted = Monitor(task, lanes, member.weights), objective.get()

    def after_iteration(intermediate_result: Any) -> None:
        accepted[...] = intermediate_result.x
        monitor.record(np.array([intermediate_result.fun]), monitor.epoch + 1)
        poll()
        if not monitor.running:
            raise StopIteration

    settings = {"maxcor": options.memory, "gtol": options.tolerance, "ftol": options.loss_tolerance}
    settings |= {"maxiter": task.regimen.allowed_steps(1), "maxfun": 2**31 - 1}
    try:
        result = objective.search(after_iteration, settings)
        # The line search may also give up, once rounding hides any further gain.
        reason = "finished" if result.nit >= settings["maxiter"] else "converged"
        reason = reason if monitor.epoch or np.isfinite(result.fun) else "diverged"
    except KeyboardInterrupt:
        reason = "interrupted"
    objective.set(accepted)
    return monitor.finish(reason)
