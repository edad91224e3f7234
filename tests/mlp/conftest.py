import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning


@pytest.fixture(autouse=True)
def _short_fits_need_not_converge():
    warnings.simplefilter("ignore", ConvergenceWarning)


@pytest.fixture
def data():
    """One X with a target of each kind. Tests share its shape, and so their compiled code."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(450, 5))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    return SimpleNamespace(
        X=X,
        number=y,
        numbers=np.column_stack([y, X[:, 3], -y]),
        count=rng.poisson(np.exp(X[:, 0] / 2)),
        binary=np.where(y > 0, "yes", "no"),
        classes=np.digitize(y, [-0.5, 0.5]) * 10,
        labels=(X[:, :3] > 0).astype(int),
        weight=rng.uniform(0, 2, len(X)),
    )
