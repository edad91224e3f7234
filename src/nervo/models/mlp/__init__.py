"""Stand-ins for scikit-learn's `MLPClassifier` and `MLPRegressor`, on the compiled engine."""

from nervo.models.mlp.classifier import MLPClassifier
from nervo.models.mlp.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
