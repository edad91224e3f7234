"""Fitted models to and from scikit-learn's own classes. The optimizer's moments do not cross over."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from sklearn import neural_network
from sklearn.base import is_classifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from nervo.models.mlp.labels import target_type
from nervo.parts import activations
from nervo.parts.layers import Select
from nervo.parts.losses import Hinge

if TYPE_CHECKING:
    from nervo.models.mlp.fitted import Fitted

SHARED_ATTRIBUTES = (
    *("coefs_", "intercepts_", "n_layers_", "n_outputs_", "out_activation_", "n_iter_", "t_", "loss_"),
    *("loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_", "classes_"),
    *("n_features_in_", "feature_names_in_"),
)
_ACTIVATIONS = {
    activations.identity: "identity",
    activations.sigmoid: "logistic",
    activations.tanh: "tanh",
    activations.relu: "relu",
}


def _counterpart(model: "Fitted") -> Any:
    return neural_network.MLPClassifier if is_classifier(model) else neural_network.MLPRegressor


def _copy_attributes(source: Any, target: Any) -> None:
    shared = {name: getattr(source, name) for name in SHARED_ATTRIBUTES if hasattr(source, name)}
    vars(target).update(copy.deepcopy(shared))


def take_over(theirs: Any, ours: "Fitted") -> None:
    if not isinstance(theirs, kind := _counterpart(ours)):
        raise TypeError(f"expected scikit-learn's {kind.__name__}, not {theirs!r}")
    check_is_fitted(theirs)
    ours.set_params(**copy.deepcopy(theirs.get_params()))
    _copy_attributes(theirs, ours)
    if is_classifier(ours):
        ours.target_type_ = target_type(theirs._label_binarizer)


def hand_over(ours: "Fitted") -> Any:
    network, theirs = ours.network_, _counterpart(ours)()
    activation = ours._hidden_layers()[0].activation if ours._hidden_layers() else activations.identity
    if activation not in _ACTIVATIONS:
        raise ValueError(
            f"scikit-learn has no activation {ours.activation!r}, only {[*_ACTIVATIONS.values()]}"
        )
    if isinstance(network.blueprint.loss, Hinge) or network.layers[-1].units != ours.n_outputs_:
        raise ValueError(f"scikit-learn has no output layer for loss={ours.loss!r}")

    theirs.set_params(**{name: copy.deepcopy(getattr(ours, name)) for name in theirs.get_params()})
    theirs.activation = _ACTIVATIONS[activation]
    _copy_attributes(ours, theirs)
    if isinstance(selection := network.layers[0], Select):  # pruned inputs come back with zero weights
        whole = np.zeros((ours.n_features_in_, theirs.coefs_[0].shape[1]), theirs.coefs_[0].dtype)
        whole[list(selection.columns)] = theirs.coefs_[0]
        theirs.coefs_[0] = whole
    if is_classifier(ours):
        theirs._label_binarizer = LabelBinarizer().fit(_example_labels(ours))
    else:
        theirs.loss = "poisson" if ours.out_activation_ == "exp" else "squared_error"

    # What scikit-learn's warm start and partial_fit expect to find.
    theirs._no_improvement_count = 0
    theirs._best_coefs, theirs._best_intercepts = copy.deepcopy((theirs.coefs_, theirs.intercepts_))
    return theirs


def _example_labels(classifier: Any) -> Any:
    if not classifier._is_multilabel():
        return classifier.classes_
    labels = np.eye(len(classifier.classes_), dtype=int)
    return scipy.sparse.csr_matrix(labels) if classifier.target_type_ == "sparse multilabel" else labels
