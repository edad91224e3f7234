"""`HiddenFeatures`: a network's hidden layer as a step in a scikit-learn `Pipeline`."""

import copy
import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.network import Network
from nervo.storage import Saveable


class HiddenFeatures(Saveable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Trains a copy of `model`, and turns rows into the values of one of its layers.

    Args:
        model: A `Network`, or any estimator with `hidden_features`.
        layer: Counted from 0; by default, the model's last hidden layer.
        prefit: Use the model as it has been trained already.
        fit_options: Passed to the model's `fit`, such as `{"epochs": 20}`.
    """

    def __init__(
        self,
        model: Any,
        layer: int | None = None,
        *,
        prefit: bool = False,
        fit_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.layer = layer
        self.prefit = prefit
        self.fit_options = fit_options

    def fit(self, X: Any, y: Any = None, **options: Any) -> Self:
        if not hasattr(self.model, "hidden_features"):
            raise TypeError(f"model must have a hidden_features method, and {self.model!r} has none")
        if y is None and not self.prefit:
            raise DataError(
                "HiddenFeatures requires y to be passed, but the target y is None; or set prefit=True"
            )
        validate_data(self, X, skip_check_array=True)
        if self.prefit:
            if isinstance(self.model, Network) and self.model.input_shape is None:
                raise ValueError("prefit=True, but the network has no weights yet: call its fit(X, y) first")
            self.model_ = copy.deepcopy(self.model)
        else:
            self.model_ = clone(self.model, safe=False).fit(X, y, **{**(self.fit_options or {}), **options})
        self._n_features_out = self._values(_safe_indexing(X, [0])).shape[1]
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._values(X)

    def _values(self, X: Any) -> Array:
        values: Array = self.model_.hidden_features(
            X, **({} if self.layer is None else {"layer": self.layer})
        )
        return values.reshape(len(values), -1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to one file, for `nervo.load`. Rows and code in `fit_options` are left out."""
        bare = copy.copy(self)
        if self.fit_options is not None:
            bare.fit_options = {
                name: x for name, x in self.fit_options.items() if x is None or np.isscalar(x)
            }
        Saveable.save(bare, path)

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        if self.prefit:  # cloning would make the model forget its training
            twin.model = self.model
        return twin
