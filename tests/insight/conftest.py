import numpy as np
import pytest
from insight.shops import grades, shops

import nervo


@pytest.fixture(scope="session")
def new_shops():
    return shops(300, seed=1)


@pytest.fixture(scope="session")
def table_regressor():
    return nervo.TableRegressor("fast", random_state=0, n_jobs=1).fit(*shops(500, seed=0))


@pytest.fixture(scope="session")
def table_classifier():
    X, sales = shops(500, seed=0)
    return nervo.TableClassifier("fast", random_state=0, n_jobs=1).fit(X, grades(sales))


@pytest.fixture(scope="session")
def plane():
    """Rows of two numbers, and whether each lies inside a circle."""
    X = np.random.default_rng(0).normal(size=(300, 2))
    return X, np.where((X**2).sum(axis=1) < 1.3, "in", "out")


@pytest.fixture(scope="session")
def mlp_classifier(plane):
    model = nervo.MLPClassifier((6,), "tanh", learning_rate_init=0.03, tol=1e-3, random_state=0, n_jobs=1)
    return model.fit(*plane)
