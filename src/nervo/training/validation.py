"""Score the members on their held-out rows."""

from collections.abc import Mapping

import numpy as np

from nervo.backends import Array, Batches, place
from nervo.network import Signature, graphs
from nervo.training.lanes import Lanes
from nervo.training.predictor import CAPACITY, inference_state
from nervo.training.regimen import Data, Task


def total_weight(data: Data, rows: Array) -> Array:
    """For each member, the sum of its rows' sample weights, or else their count."""
    return (
        data["weight"][rows].sum(axis=0, dtype=float)
        if "weight" in data
        else np.full(rows.shape[1:], len(rows))
    )


class Validator:
    def __init__(self, task: Task, lanes: Lanes, weights: Mapping[str, Array], rows: Array) -> None:
        self.task, self.lanes, self.rows = task, lanes, rows.astype(np.int32)
        signature, dtype = Signature.of(task.validation_data), task.runtime.dtype
        if task.regimen.metric is None:
            traced = graphs.evaluate(task.blueprint, signature)
        else:
            traced = graphs.predict(task.blueprint, Signature(signature.x, signature.sparse))
        state = lanes.share([inference_state(traced, {}, dtype)]) | dict(weights)
        whole = total_weight(task.validation_data, rows)
        state[graphs.WHOLE_WEIGHT.node.name] = place(whole, dtype, members=bool(lanes.width))
        self.machine = task.runtime.machine(traced, state, CAPACITY, lanes.width)

    def __call__(self) -> Array:
        data, metric, lanes = self.task.validation_data, self.task.regimen.metric, self.lanes
        outputs = self.machine.run(
            data, Batches(self.rows, CAPACITY, len(self.rows)), self.task.runtime.threads
        )
        if metric is None:
            return np.asarray(outputs["loss"].sum(axis=0, dtype=float))
        scores = []
        for member in range(len(lanes.members)):
            y_true, y_pred = data["y"][lanes.lane(self.rows, member)], lanes.lane(outputs["y"], member)
            flat = (y[:, 0] if y.shape[1:] == (1,) else y for y in (y_true, y_pred))
            scores.append(float(metric(*flat)) if np.isfinite(y_pred).all() else np.nan)
        return lanes.stack(scores)
