import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.optimize
from insight.shops import MONEY

import nervo
from nervo import Dense, Network


@pytest.mark.parametrize("kind", ["table_regressor", "table_classifier"])
def test_a_tables_jacobian_is_in_the_users_units(kind, request, new_shops):
    model, X = request.getfixturevalue(kind), new_shops[0][:20]
    slopes = model.jacobian(X)
    for name in ("size", MONEY, "noise"):
        up, down = (model.predict_float64(X.with_columns(pl.col(name) + h)) for h in (1e-6, -1e-6))
        np.testing.assert_allclose(slopes[..., X.columns.index(name)], (up - down) / 2e-6, atol=1e-6)
    assert not slopes[..., 0].any() and np.isnan(slopes[..., 2]).all()
    usual = getattr(model, "predict_proba", model.predict)(X)
    np.testing.assert_allclose(model.predict_float64(X), usual, rtol=1e-4, atol=1e-6)


def test_a_gap_has_no_derivative(table_regressor, new_shops):
    slopes = table_regressor.jacobian(new_shops[0][:1].with_columns(size=None))[0]
    assert np.isnan(slopes[1]) and np.isfinite(slopes[3])


def test_a_float32_network_is_a_surrogate_for_scipy():
    X = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    y = (X[:, 0] - 0.5) ** 2 + (X[:, 1] + 1) ** 2
    model = Network([Dense(16, "tanh"), Dense(1)], optimizer=nervo.LBFGS(), seed=0).fit(X, y, epochs=300)
    assert scipy.optimize.check_grad(model.predict_float64, model.jacobian, X[0]) < 1e-5
    best = scipy.optimize.minimize(model.predict_float64, [0.0, 0.0], jac=model.jacobian, tol=1e-8)
    assert best.success and best.x == pytest.approx([0.5, -1], abs=0.05)


def test_a_trace_finds_a_planted_weight(mlp_classifier, plane):
    X, y = plane
    broken = nervo.MLPClassifier.from_sklearn(mlp_classifier.to_sklearn())
    broken.coefs_[1][4, 0] *= -5
    trace = broken.trace(X, y)
    assert broken.predict(X)[trace.row] == trace.answer[0] != trace.truth[0] == y[trace.row]
    assert trace.worst_units()[0][:2] == (0, (4,))
    assert trace.worst_weights()[0][:2] == ("1.weights", (4, 0))
    assert "1.weights[4, 0]" in repr(trace)


def test_blame_is_the_loss_that_shrinking_a_weight_takes_off():
    network = Network([Dense(3, "tanh"), Dense(1)], seed=0, dtype="float64", backend="numpy").build(2)
    X, y = np.array([[0.5, -1.0]]), np.array([2.0])
    blame, before = network.trace(X, y).weights["0.weights"][1, 2], (network.predict(X) - y) ** 2
    network.weights["0.weights"][1, 2] *= 1 - 1e-7
    assert (before - (network.predict(X) - y) ** 2).item() / 1e-7 == pytest.approx(blame, rel=1e-4)


def test_an_ensemble_is_traced_in_its_most_mistaken_member(table_regressor, new_shops):
    X, sales = new_shops
    trace = table_regressor.trace(X, sales + 100 * (np.arange(len(sales)) == 5))
    matrix = table_regressor.encoding_.encode(X[5])
    assert trace.row == 5
    assert trace.member == np.argmin([network.predict(matrix) for network in table_regressor.networks_])


def test_a_row_of_a_frame_is_one_row():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    model = nervo.MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=0).fit(
        frame, 2 * frame["a"] - frame["b"]
    )
    np.testing.assert_allclose(model.jacobian(frame.iloc[0]), [2, -1], atol=1e-3)


def test_a_model_of_one_class_has_nothing_to_explain():
    X = np.eye(3)
    model = nervo.MLPClassifier((), solver="lbfgs").fit(X, ["a"] * 3)
    for method in model.jacobian, model.explain:
        with pytest.raises(nervo.DataError, match="only one class"):
            method(X)
