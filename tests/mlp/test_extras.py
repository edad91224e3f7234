"""Keywords and methods that scikit-learn's estimators lack."""

import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight

import nervo
from nervo import MLPClassifier, MLPRegressor

SMALL = {"hidden_layer_sizes": (8,), "random_state": 0, "max_iter": 5}
STILL = SMALL | {"learning_rate_init": 1e-12, "max_iter": 1}  # so the loss is that of the final weights


def test_functions_train_and_travel_without_their_code(data, tmp_path):
    model = MLPRegressor(
        activation=lambda x: x * np.tanh(x),
        loss=lambda y_true, y_pred: np.abs(y_true - y_pred),
        **SMALL | {"learning_rate_init": 0.02, "max_iter": 100},
    ).fit(data.X, data.number)
    hidden = data.X @ model.coefs_[0] + model.intercepts_[0]
    assert_allclose(model.hidden_features(data.X, layer=0), hidden * np.tanh(hidden), atol=1e-12)
    assert model.score(data.X, data.number) > 0.8

    model.save(tmp_path / "model.nervo")
    expected = model.predict(data.X), clone(model).fit(data.X, data.number).predict(data.X)
    joblib.dump((model, data.X, data.number, expected), tmp_path / "all.pickle")
    script = """if True:
        import joblib, nervo
        pickled, X, y, expected = joblib.load("all.pickle")
        for model in pickled, nervo.load("model.nervo"):
            assert (model.predict(X) == expected[0]).all()
            assert (model.partial_fit(X, y).predict(X) != expected[0]).any()
            assert (model.fit(X, y).predict(X) == expected[1]).all()
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_file_keeps_names_classes_and_parameters(data, tmp_path):
    X = pd.DataFrame(data.X, columns=list("abcde"))
    model = MLPClassifier(**SMALL, class_weight={"no": 2}).fit(X, pd.Series(data.binary))
    model.intercepts_[1] = np.array([0.25])
    model.save(tmp_path / "model.nervo")
    loaded = nervo.load(tmp_path / "model.nervo")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert_array_equal(loaded.network_.predict(X)[:, 0], model.predict_proba(X)[:, 1])
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(X[list("edcba")])


@pytest.mark.parametrize(
    ("penalty", "formula"),
    [
        ("l1", lambda w: 0.25 * abs(w) / 100),
        ("weight_elimination", lambda w: 0.25 * w**2 / (0.01 + w**2) / 100),
        (nervo.L2(0.3), lambda w: 0.3 * w**2),
        (None, lambda w: 0 * w),
    ],
)
def test_penalties(data, penalty, formula):
    X, y = data.X[:100], data.number[:100]
    model = MLPRegressor(**STILL, penalty=penalty, alpha=0.5).fit(X, y)
    expected = metrics.mean_squared_error(y, model.predict(X)) / 2 + sum(
        formula(w).sum() for w in model.coefs_
    )
    assert model.loss_ == pytest.approx(expected)


def test_losses_for_classes(data):
    X, y, yes = data.X, data.binary, data.binary == "yes"
    focal = MLPClassifier(**STILL, alpha=0, loss="focal").fit(X, y)
    right = focal.predict_proba(X)[np.arange(450), yes.astype(int)]
    assert focal.loss_ == pytest.approx(np.mean(-((1 - right) ** 2) * np.log(right)))

    hinge = MLPClassifier(**STILL, alpha=0, loss="hinge").fit(X, y)
    assert hinge.loss_ == pytest.approx(metrics.hinge_loss(y, hinge.decision_function(X)))
    assert_array_equal(hinge.predict(X) == "yes", hinge.decision_function(X) > 0)
    assert not hasattr(hinge, "predict_proba")

    brier = MLPClassifier(**STILL, alpha=0, loss=lambda y_true, p: (y_true - p) ** 2).fit(X, data.classes)
    assert brier.loss_ == pytest.approx(metrics.brier_score_loss(data.classes, brier.predict_proba(X)))


def test_a_gaussian_loss_predicts_its_mean(data):
    model = MLPRegressor(**SMALL | {"max_iter": 12}, loss="gaussian").fit(data.X, data.number)
    assert_array_equal(model.predict(data.X), model.network_.predict(data.X)[:, 0], strict=True)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 20: 0.5}])
def test_class_weights_are_sample_weights(data, class_weight):
    by_class = MLPClassifier(**SMALL, class_weight=class_weight).fit(data.X, data.classes, data.weight)
    weight = data.weight * compute_sample_weight(class_weight, data.classes)
    assert_allclose(by_class.coefs_[0], MLPClassifier(**SMALL).fit(data.X, data.classes, weight).coefs_[0])


def test_dropout_acts_in_training_only(data):
    plain, dropped = (MLPRegressor(**STILL, dropout=rate).fit(data.X, data.number) for rate in (0, 0.2))
    assert dropped.loss_ != pytest.approx(plain.loss_)
    assert_allclose(dropped.predict(data.X), plain.predict(data.X), atol=1e-9)


@pytest.mark.parametrize("scoring", [None, "loss", "roc_auc"])
def test_a_validation_set_chooses_the_epoch(data, scoring):
    X, y, X_val, y_val = data.X[:60], data.binary[:60], data.X[60:], data.binary[60:]
    model = MLPClassifier(**SMALL | {"max_iter": 500}, early_stopping=True, learning_rate_init=0.05)
    model.set_params(scoring=scoring).fit(X, y, X_val=X_val, y_val=y_val)
    p, best = model.predict_proba(X_val)[:, 1], np.argmax(model.validation_scores_)
    loss = metrics.log_loss(y_val, p)
    scores = {None: model.score(X_val, y_val), "loss": -loss, "roc_auc": metrics.roc_auc_score(y_val, p)}
    assert best + 1 < model.n_iter_ < 500 and model.t_ == 60 * model.n_iter_
    assert model.best_validation_score_ == pytest.approx(scores[scoring])
    assert model.validation_loss_curve_[best] == pytest.approx(loss)


def test_a_validation_set_alone_only_watches(data):
    watched = MLPRegressor(**SMALL).fit(data.X, data.number, X_val=data.X[:50], y_val=data.number[:50])
    assert watched.loss_curve_ == MLPRegressor(**SMALL).fit(data.X, data.number).loss_curve_
    assert watched.validation_scores_[-1] == pytest.approx(watched.score(data.X[:50], data.number[:50]))


def test_dtype(data):
    told = MLPClassifier(**SMALL, dtype=np.float32).fit(data.X, data.classes)
    given = MLPClassifier(**SMALL).fit(data.X.astype(np.float32), data.classes)
    assert_array_equal(
        told.predict_proba(data.X), given.predict_proba(data.X.astype(np.float32)), strict=True
    )


def test_threads_change_no_result(data):
    options = SMALL | {"hidden_layer_sizes": (128, 128)}
    one, two = (MLPRegressor(**options, n_jobs=n).fit(data.X, data.number) for n in (1, 2))
    assert_array_equal(one.predict(data.X), two.predict(data.X))


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_progress_bar(data, solver, capsys):
    MLPRegressor(**SMALL, solver=solver, progress_bar=True).fit(data.X, data.number)
    assert "5/5" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"early_stopping": True}, {"solver": "lbfgs"}], ids=str)
def test_an_interrupt_keeps_the_model(data, options, monkeypatch):
    def interrupt(line):
        if line.startswith("Iteration 3"):
            raise KeyboardInterrupt

    model = MLPRegressor(**SMALL, **options, verbose=True)
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="interrupted"):
        patch.setattr("builtins.print", interrupt)
        model.fit(data.X, data.number)
    # The third epoch was never validated, so the second is still the best.
    short = clone(model).set_params(max_iter=2 if model.early_stopping else 3).fit(data.X, data.number)
    assert_array_equal(model.predict(data.X), short.predict(data.X))


def test_hidden_layers_are_counted_without_dropout(data):
    model = MLPRegressor(**SMALL | {"hidden_layer_sizes": (4, 3)}, activation="logistic", dropout=0.1)
    values = data.X
    model.fit(data.X, data.number)
    for layer in 0, 1:
        values = expit(values @ model.coefs_[layer] + model.intercepts_[layer])
        assert_allclose(model.hidden_features(data.X, layer=layer), values)
    assert "450" in model.summary() and str(5 * 4 + 4 + 4 * 3 + 3 + 3 + 1) in model.summary()
    with pytest.raises(ValueError, match="no hidden layer 2"):
        model.hidden_features(data.X, layer=2)


def test_weight_elimination_by_name_clears_noise_inputs_from_the_default_network():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 50))
    y = np.tanh(X[:, 0] + X[:, 1]) + np.tanh(X[:, 2] - X[:, 3]) + np.sin(X[:, 4]) + rng.normal(0, 0.3, 3000)
    small = (
        MLPRegressor(penalty="weight_elimination", alpha=2, random_state=0).fit(X[:2000], y[:2000]).prune()
    )
    kept = small.network_.layers[0].columns
    assert kept[:5] == (0, 1, 2, 3, 4) and len(kept) <= 9
    assert sum(w.size for w in small.coefs_) < 510
    assert small.score(X[2000:], y[2000:]) > 0.85


def test_a_pruned_model_takes_the_whole_input(data, tmp_path):
    X, y = data.X, np.tanh(data.X[:, 1]) - data.X[:, 3] + 0.1 * np.random.default_rng(1).normal(size=450)
    options = SMALL | {"max_iter": 500, "solver": "lbfgs", "activation": "tanh"}
    model = MLPRegressor(**options, penalty="weight_elimination", alpha=3).fit(X, y)
    for small in model.prune(), model.prune(X, y):
        assert small.network_.layers[0].columns == (1, 3)
        assert small.hidden_layer_sizes[0] < 8 and model.coefs_[0].shape == (5, 8)
        assert small.score(X, y) > model.score(X, y) - 0.001
    small.save(tmp_path / "small.nervo")
    for twin in nervo.load(tmp_path / "small.nervo"), small.to_sklearn():
        assert_allclose(twin.predict(X), small.predict(X))
    assert_allclose(small.predict(scipy.sparse.csr_array(X)), small.predict(X))
    assert small.set_params(solver="adam").partial_fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activation": "rellu"}, "'relu'.*not 'rellu'"),
        ({"dropout": 1}, "dropout must be"),
        ({"dtype": "int32"}, "dtype must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"hidden_layer_sizes": (3, 0)}, "hidden_layer_sizes must be > 0"),
        ({"solver": "newton"}, "'solver' parameter"),
        ({"solver": "lbfgs", "dropout": 0.5}, "cannot train with dropout"),
        ({"loss": "poisson"}, "use MLPRegressor"),
        ({"class_weight": {7: 1}}, r"class_weight names \[7\]"),
        ({"scoring": "best", "early_stopping": True}, "not a valid scoring"),
    ],
    ids=str,
)
def test_bad_parameters(data, options, message):
    model = MLPClassifier(**SMALL | options)
    with pytest.raises(ValueError, match=message):
        model.fit(data.X, data.classes)
    assert not hasattr(model, "network_")


def test_the_short_cut_makes_the_same_checks(data):
    model = MLPRegressor(**SMALL).fit(data.X, data.number)
    before, row, y = model.predict(data.X), data.X[:1], data.number[:1]
    for X, message in (
        (row * np.nan, "NaN"),
        (row * np.inf, "infinity"),
        (row[:, :4], "4 features"),
        (row[:0], "0 sample"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict(X)
        with pytest.raises(ValueError, match=message):
            model.partial_fit(X, y[: len(X)])
    for targets, message in (
        (y * np.nan, "NaN"),
        (data.number[:2], "inconsistent"),
        (np.ones((1, 2)), "2 columns"),
    ):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(row, targets)
    with pytest.raises(ValueError, match="learning_rate_init"):
        model.set_params(learning_rate_init=-1).partial_fit(row, y)
    assert_array_equal(model.predict(data.X), before)
    model.coefs_[0] = np.ones((5, 7))
    with pytest.raises(ValueError, match="do not fit together"):
        model.predict(row)


def test_numbers_are_not_classes(data):
    with pytest.raises(ValueError, match=r"continuous.*use MLPRegressor"):
        MLPClassifier(**SMALL).fit(data.X, data.number)
