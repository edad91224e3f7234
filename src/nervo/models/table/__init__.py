"""Estimators for raw tables: an encoding, an ensemble of networks, and an honest account of how good it is."""

from nervo.models.table.estimators import TableClassifier, TableRegressor

__all__ = ["TableClassifier", "TableRegressor"]
