"""Fit and predict on rows that do not lie in this process's memory.

Every model does it in the same way. Its usual `fit` runs on a uniform sample, which settles the shapes, the
classes and the held-out rows. Only the training meets the other rows, in rounds (`nervo.training.rounds`).
"""
