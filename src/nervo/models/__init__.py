"""What users hold: `Network`, and the estimators built on it."""
