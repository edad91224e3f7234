"""Fast multilayer perceptrons for tables and arrays."""
