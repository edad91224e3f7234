"""Matplotlib plots of a fitted model. Each takes `ax`, by default a new one, and returns it."""

from nervo.plots.data import decision_boundary, fitted_curve, hidden_features
from nervo.plots.influence import effect, explanation, importance
from nervo.plots.training import gradient_flow, learning_curve, network

__all__ = [
    "decision_boundary",
    "effect",
    "explanation",
    "fitted_curve",
    "gradient_flow",
    "hidden_features",
    "importance",
    "learning_curve",
    "network",
]
