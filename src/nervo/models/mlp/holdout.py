"""The rows that judge each epoch: a share of the data, or a set of the user's own."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.utils import _safe_indexing, indexable

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.inputs import is_finite
from nervo.models.mlp.layers import as_reported
from nervo.training.lanes import Lanes
from nervo.training.regimen import Data, Regimen, Task
from nervo.training.validation import Validator

if TYPE_CHECKING:
    from nervo.models.mlp.base import BaseMLP


class Holdout:
    """`X` and `y` are the rows of `data` as the user gave them, which is how a scorer expects them."""

    def __init__(self, model: "BaseMLP", data: Data, X: Any, y: Any) -> None:
        if len(data["y"]) < 2:
            raise DataError(
                f"The validation set is too small: it has {len(data['y'])} row, and needs at least 2. Raise "
                "validation_fraction, or give more rows."
            )
        self.model, self.data, self.X, self.y = model, data, X, y
        self.scorer = None if model.scoring in (None, "loss") else get_scorer(model.scoring)
        self.network = network = model.network_
        task = Task(as_reported(network.blueprint), network.runtime, Regimen(), data, data)
        self.loss = Validator(task, Lanes([], False), network.weights, np.arange(len(data["y"])))

    def __call__(self) -> tuple[float, float]:
        """The loss without its penalty, and the score, which is better when higher."""
        loss, weight = float(self.loss()), self.data.get("weight")
        if self.model.scoring == "loss":
            return loss, -loss
        outputs = self.network.predict(self.data["x"])
        if not is_finite(outputs):
            return loss, math.nan
        if self.scorer is None:
            return loss, self.model._usual_score(self.data["y"], outputs, weight)
        options = {} if weight is None else {"sample_weight": weight}
        return loss, float(self.scorer(self.model, self.X, self.y, **options))


def split_off(
    model: "BaseMLP", data: Data, X: Any, y: Any, generator: np.random.RandomState, share: float
) -> tuple[Array, Holdout]:
    """The rows to train on, and the rest. As in scikit-learn, only two classes are stratified."""
    targets = data["y"]
    strata = targets.astype(bool) if is_classifier(model) and targets.shape[1:] == (1,) else None
    rows = np.arange(len(targets), dtype=np.int32)
    kept, held = train_test_split(rows, test_size=share, random_state=generator, stratify=strata)
    originals = [None, None] if model.scoring is None else [_safe_indexing(x, held) for x in indexable(X, y)]
    return kept, Holdout(model, {name: values[held] for name, values in data.items()}, *originals)
