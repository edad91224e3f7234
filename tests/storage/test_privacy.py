"""A saved model holds none of the rows that it met."""

import pickle

import numpy as np
import pytest

from nervo import Dense, HiddenFeatures, MLPRegressor, Network

X = np.random.default_rng(0).normal(size=(80, 3))
y = X[:, 0] * X[:, 1]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def network():
    return Network([Dense(4, "tanh"), Dense(1)], dtype="float64", backend="numpy", seed=0)


def estimator():
    return MLPRegressor(hidden_layer_sizes=(4,), max_iter=2, warm_start=True, random_state=0)


def holds_a_cell(content):
    return any(cell.tobytes() in content for cell in X.flat)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda: network().fit(X, y, epochs=2, validation=0.2),
        lambda: network().fit(X[:1], y[:1], epochs=2),
        lambda: estimator().fit(X, y, X_val=X, y_val=y),
        lambda: estimator().fit(X, y).fit(X[:1], y[:1]),
    ],
)
def test_neither_a_pickle_nor_a_file_holds_a_row(fitted, tmp_path):
    assert holds_a_cell(pickle.dumps(X[:1]))
    assert not holds_a_cell(pickle.dumps(fitted()))
    fitted().save(tmp_path / "model.nervo")
    assert not holds_a_cell((tmp_path / "model.nervo").read_bytes())


def test_rows_among_the_fit_options_are_not_saved(tmp_path):
    options = {"epochs": 2, "validation": (X, y), "on_epoch": lambda *_: None}
    features = HiddenFeatures(network(), fit_options=options).fit(X, y)
    features.save(tmp_path / "model.nervo")
    assert not holds_a_cell((tmp_path / "model.nervo").read_bytes())
    assert features.fit_options is options
