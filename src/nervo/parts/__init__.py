"""The parts of a network, each a plain function in NumPy's vocabulary. A user's own take the same road."""
