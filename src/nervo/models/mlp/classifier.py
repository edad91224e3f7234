"""`MLPClassifier`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import is_multilabel

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.large.lazy import at_any_size
from nervo.models.mlp.base import BaseMLP, has_steps
from nervo.models.mlp.labels import class_numbers, describe_labels, indicators, loss_and_output
from nervo.parts.losses import Hinge


def _has_margins(model: "MLPClassifier") -> bool:
    return model.loss == "hinge" or isinstance(model.loss, Hinge)


def _has_probabilities(model: "MLPClassifier") -> bool:
    if _has_margins(model):
        raise AttributeError("the hinge loss gives no probabilities; use decision_function")
    return True


class MLPClassifier(ClassifierMixin, BaseMLP):  # type: ignore[misc]
    """A multilayer perceptron for classes, with the interface of scikit-learn's class of this name.

    Its parameters mean what they mean there. These take more values, or are new:

    Args:
        activation: Also a name or part from `nervo.activations`, or a function of one tensor.
        loss: "log_loss", a name or part from `nervo.losses`, or a function of `(y_true, probabilities)`.
        class_weight: "balanced", or a dict from class to weight.
        penalty: "l2", "l1" or "weight_elimination", scaled by `alpha`; or a part or function, taken as it is.
        dropout: The share of each hidden layer's values that is zeroed in training.
        scoring: What judges the validation rows: None for accuracy, "loss", or a scikit-learn scorer.
        dtype: "float32" or "float64" to compute in; by default, that of X.
        progress_bar: Whether `fit` draws one.
        device: "cpu", or "gpu" to run on one through JAX.
        n_jobs: The most threads to use; by default, every core. It never changes a result.
    """

    class_weight: Any
    classes_: Array
    target_type_: str  # "classes", "multilabel" or "sparse multilabel"

    def __init__(
        self,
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
        loss: Any = "log_loss",
        class_weight: Any = None,
        penalty: Any = "l2",
        dropout: float = 0.0,
        scoring: Any = None,
        dtype: Any = None,
        progress_bar: bool = False,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(has_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows, going on from the last call. The first needs all `classes`."""
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows, so give partial_fit a dict of weights"
            )
        if "classes_" not in vars(self):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self.classes_, self.target_type_ = describe_labels(y if is_multilabel(y) else classes)
        elif classes is not None and set(np.asarray(classes).tolist()) != set(self.classes_.tolist()):
            raise ValueError(f"`classes={classes!r}` is not the same as on the last call, {self.classes_!r}")
        return self._partial_fit(X, y, sample_weight)

    @at_any_size
    def predict(self, X: Any) -> Any:
        """The likeliest class of each row, or a row of 0s and 1s if it may have several labels."""
        choices = self._choices(self._outputs(X))
        if not self._is_multilabel():
            return self.classes_.take(choices.ravel())
        labels = choices.astype(int)
        return scipy.sparse.csr_matrix(labels) if self.target_type_ == "sparse multilabel" else labels

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @at_any_size
    def predict_proba(self, X: Any) -> Array:
        """A column for each entry of `classes_`."""
        outputs = self._outputs(X)
        if outputs.shape[1] == len(self.classes_):
            return outputs
        return np.concatenate([1 - outputs, outputs], axis=1)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @at_any_size
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @available_if(_has_margins)  # type: ignore[untyped-decorator]
    @at_any_size
    def decision_function(self, X: Any) -> Array:
        """Under the hinge loss, each class's margin; for two classes, the second's."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _is_multilabel(self) -> bool:
        return getattr(self, "target_type_", "classes") != "classes"

    def _is_exclusive(self) -> bool:
        """Whether the outputs compete, as in a softmax. Otherwise each answers yes or no by itself."""
        return len(self.classes_) != 2 and not self._is_multilabel()

    def _choices(self, outputs: Array) -> Any:
        if self._is_exclusive():
            return outputs.argmax(axis=1)
        return outputs > (0 if isinstance(self._network.blueprint.loss, Hinge) else 0.5)

    def _head(self) -> tuple[Any, Any]:
        loss = None if self.loss == "log_loss" else self._part("loss", "losses")
        return loss_and_output(loss, self._is_exclusive())

    def _learn_targets(self, y: Any, resumed: bool) -> None:
        classes, target_type = describe_labels(y)
        if not resumed:
            self.classes_, self.target_type_ = classes, target_type
        elif set(classes) != set(self.classes_):
            raise DataError(  # in scikit-learn's words, since programs match on them
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {classes}"
            )

    def _outputs_for(self, y: Any) -> int:
        return len(self.classes_) if self._is_exclusive() or self._is_multilabel() else 1

    def _encode(self, y: Any) -> Array:
        if self._is_multilabel():
            return indicators(y, len(self.classes_)).astype(self._arrays[0].dtype, order="C")
        if y.ndim != 1:
            raise DataError(f"this model takes one class a row, but y has shape {y.shape}")
        if (targets := self._encode_plain(y)) is None:
            raise DataError(f"`y` has classes not in `classes_`, {self.classes_}: it has {np.unique(y)}")
        return targets

    def _encode_plain(self, y: Array) -> Array | None:
        numbers = None if self._is_multilabel() else class_numbers(y, self.classes_)
        if numbers is None or self._is_exclusive():
            return numbers
        return numbers.astype(self._arrays[0].dtype)[:, np.newaxis]

    def _class_weights(self, targets: Array) -> Any:
        """`class_weight` by class number, for the classes that these targets hold."""
        if self.class_weight is not None and self._is_multilabel():
            raise DataError("class_weight needs one class a row; give sample_weight instead")
        if not isinstance(self.class_weight, Mapping):
            return self.class_weight
        classes = self.classes_.tolist()
        if unknown := [label for label in self.class_weight if label not in classes]:
            raise DataError(f"class_weight names {unknown}, but the classes are {classes}")
        return {
            number: self.class_weight.get(classes[int(number)], 1) for number in np.unique(targets).tolist()
        }

    def _usual_score(self, targets: Array, outputs: Array, weight: Array | None) -> float:
        right = (self._choices(outputs) == targets).reshape(len(targets), -1).all(axis=1)
        return float(np.average(right, weights=weight))
