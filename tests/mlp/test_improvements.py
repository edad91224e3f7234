"""Where the estimators differ from scikit-learn's on purpose."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import nervo
from nervo import DivergenceError, MLPClassifier, MLPRegressor

SMALL = {"hidden_layer_sizes": (8,), "random_state": 0}


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dropout": 0.2},
        {"solver": "sgd", "learning_rate": "invscaling"},
        {"solver": "sgd", "learning_rate": "adaptive", "n_iter_no_change": 2, "tol": 1},
        {"random_state": None},
    ],
    ids=str,
)
def test_ten_short_fits_equal_one_long_fit(data, options, method, tmp_path):
    np.random.seed(0)
    whole = MLPRegressor(**SMALL | options, max_iter=10).fit(data.X, data.number)
    np.random.seed(0)
    model = MLPRegressor(**SMALL | options, max_iter=1, warm_start=method == "fit")
    for epoch in range(10):
        getattr(model, method)(data.X, data.number)
        np.random.rand()
        if epoch in (2, 3):
            model = pickle.loads(pickle.dumps(model))
        if epoch == 6:
            model.save(tmp_path / "model.nervo")
            model = nervo.load(tmp_path / "model.nervo")
    assert model.loss_curve_ == whole.loss_curve_
    assert_array_equal(model.predict(data.X), whole.predict(data.X))


def test_a_new_rate_takes_effect_between_calls(data):
    moves = []
    for rate in 0.001, 0.1:
        model = MLPRegressor(**SMALL).partial_fit(data.X, data.number)
        before = model.coefs_[0].copy()
        model.set_params(learning_rate_init=rate).partial_fit(data.X[:100], data.number[:100])
        moves.append(model.coefs_[0] - before)
    assert_allclose(moves[1], 100 * moves[0])


def test_a_new_solver_starts_with_no_memory(data):
    model = MLPRegressor(**SMALL, solver="sgd").partial_fit(data.X, data.number)
    before = model.coefs_[1].copy()
    model.set_params(solver="adam").partial_fit(data.X[:100], data.number[:100])
    assert_allclose(abs(model.coefs_[1] - before), 0.001, rtol=0.01)  # Adam's first step is the rate


def test_a_warm_partial_fit_may_lack_classes(data):
    model = MLPClassifier(**SMALL, warm_start=True, max_iter=2).fit(data.X, data.classes)
    some = data.classes > 0
    assert model.partial_fit(data.X[some], data.classes[some]).predict_proba(data.X).shape == (450, 3)
    with pytest.raises(ValueError, match="classes not in"):
        model.partial_fit(data.X[:1], np.array([5]))


@pytest.mark.parametrize("early_stopping", [True, False])
def test_new_targets_are_not_judged_by_the_old_best(data, early_stopping):
    model = MLPRegressor(**SMALL, warm_start=True, early_stopping=early_stopping, learning_rate_init=0.02)
    model.fit(data.X, data.X[:, 0])
    noisy = data.X[:, 1] + 0.3 * np.random.default_rng(1).normal(size=450)
    assert model.fit(data.X, noisy).score(data.X, noisy) > 0.85


def test_a_new_penalty_is_not_judged_by_the_old_losses(data):
    model = MLPRegressor(**SMALL, warm_start=True, max_iter=30).fit(data.X, data.number)
    assert model.set_params(alpha=1e5).fit(data.X, data.number).n_iter_ == 30


def test_warm_starts_hold_out_the_same_rows(data):
    held = []
    model = MLPRegressor(**SMALL, warm_start=True, early_stopping=True, max_iter=1)
    model.set_params(scoring=lambda model, X, y: held.append(y) or 0.0)
    model.fit(data.X, data.number).fit(data.X, data.number)
    assert_array_equal(*held)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    ("kind", "target"), [(MLPRegressor, "number"), (MLPClassifier, "binary"), (MLPClassifier, "classes")]
)
def test_divergence_is_an_error_that_leaves_no_model(data, kind, target, early_stopping, seed):
    model = kind((8,), random_state=seed) if kind is MLPClassifier else kind(**SMALL | {"random_state": seed})
    model.set_params(solver="sgd", learning_rate_init=10, early_stopping=early_stopping)
    with pytest.raises(DivergenceError, match=r"diverged.*lower the learning rate.*scale the inputs"):
        model.fit(1e3 * data.X, getattr(data, target))
    with pytest.raises(NotFittedError):
        model.predict(data.X)


@pytest.mark.parametrize("rows", [1, 20])
def test_divergence_in_partial_fit(data, rows):
    model = MLPClassifier(**SMALL, solver="sgd", learning_rate_init=10)
    with pytest.raises(DivergenceError):
        for batch in np.arange(20 * rows).reshape(20, rows):
            model.partial_fit(1e3 * data.X[batch], data.classes[batch], classes=[0, 10, 20])
    assert not hasattr(model, "coefs_")


def test_wild_batches_are_not_divergence(data):
    model = MLPRegressor(**SMALL)
    for scale in 1, 1e4, 1e4, 1:
        model.partial_fit(scale * data.X, data.number)
    assert model.loss_ < 2 * model.loss_curve_[0]


def parabola(seed):
    X = np.random.RandomState(seed).rand(500, 2)
    return X, X[:, 0] + (2 * X[:, 1] - 1) ** 2 >= 0.75


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_predictor_has_not_converged(seed):
    X, y = parabola(seed)
    options = {"hidden_layer_sizes": (20, 20), "activation": "logistic", "random_state": seed}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = MLPClassifier(**options).fit(X, y)
    assert model.n_iter_ == 200
    assert [warning.category for warning in caught] == [ConvergenceWarning]
    assert model.set_params(max_iter=5000).fit(X, y).score(X, y) > 0.7


def test_a_fit_that_stays_constant_says_why():
    X, y = parabola(0)
    options = {"hidden_layer_sizes": (20, 20), "activation": "logistic", "random_state": 0, "solver": "sgd"}
    assert neural_network.MLPClassifier(**options).fit(X, y).n_iter_ < 100
    with pytest.warns(ConvergenceWarning, match="no better than a constant.*logistic.*activation='relu'"):
        assert MLPClassifier(**options).fit(X, y).n_iter_ == 200
    assert MLPClassifier(**options, tol=1e-3).fit(X, y).n_iter_ < 100


def test_one_class_gets_one_column(data):
    model = MLPClassifier(**SMALL).fit(data.X, ["only"] * 450)
    assert_array_equal(model.predict_proba(data.X), np.ones((450, 1)), strict=True)
    assert set(model.predict(data.X)) == {"only"}


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_saved_model_does_not_grow_with_the_rows(data, early_stopping, tmp_path):
    sizes = []
    for copies in 1, 40:
        model = MLPClassifier(**SMALL, max_iter=2, early_stopping=early_stopping)
        model.fit(np.tile(data.X, (copies, 1)), np.tile(data.classes, copies)).save(tmp_path / "model.nervo")
        sizes.append([len(pickle.dumps(model)), (tmp_path / "model.nervo").stat().st_size])
    assert_allclose(*sizes, atol=100)
