"""Estimators for raw tables: an encoding, an ensemble of networks, and an honest account of its worth."""

from nervo.models.table.estimators import TableClassifier, TableRegressor

__all__ = ["TableClassifier", "TableRegressor"]
