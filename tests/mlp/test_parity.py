"""The same calls on nervo's estimators and on scikit-learn's give the same models."""

import inspect

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neural_network

import nervo

CLASSIFIER, REGRESSOR = "MLPClassifier", "MLPRegressor"
TARGETS = [
    (REGRESSOR, "number"),
    (REGRESSOR, "numbers"),
    (CLASSIFIER, "binary"),
    (CLASSIFIER, "classes"),
    (CLASSIFIER, "labels"),
]


def pair(name, **parameters):
    parameters = {"hidden_layer_sizes": (8,), "max_iter": 6, "random_state": 0, "alpha": 0.1} | parameters
    return getattr(nervo, name)(**parameters), getattr(neural_network, name)(**parameters)


def assert_same(ours, theirs, X, tolerance=1e-8):
    for name, expected in vars(theirs).items():
        if not name.endswith("_"):
            continue
        actual = getattr(ours, name)
        if name in ("coefs_", "intercepts_"):
            for a, b in zip(actual, expected, strict=True):
                assert_allclose(a, b, atol=tolerance, strict=True)
        elif np.asarray(expected).dtype.kind == "f":
            assert_allclose(actual, expected, atol=tolerance, err_msg=name)
        else:
            assert_array_equal(actual, expected, err_msg=name)
    if hasattr(theirs, "predict_proba"):
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=tolerance, strict=True)
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), atol=tolerance, strict=True)


def assert_same_fit(name, X, y, sample_weight=None, tolerance=1e-8, **parameters):
    ours, theirs = (model.fit(X, y, sample_weight) for model in pair(name, **parameters))
    assert_same(ours, theirs, X, tolerance)
    return ours


@pytest.mark.parametrize("name", [CLASSIFIER, REGRESSOR])
def test_parameters_keep_their_places_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(x, name)).parameters.values() for x in (nervo, neural_network))
    described = [[(x.name, x.kind, x.default) for x in parameters] for parameters in (ours, theirs)]
    assert described[0][: len(theirs)] == described[1]


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize(("name", "target"), TARGETS)
def test_each_kind_of_target(data, name, target, solver):
    assert_same_fit(name, data.X, getattr(data, target), solver=solver)


@pytest.mark.parametrize(
    "parameters",
    [
        {"solver": "sgd"},
        {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5, "shuffle": False},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.3},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.01, "n_iter_no_change": 2, "max_iter": 200},
        {"tol": 0.01, "n_iter_no_change": 4, "max_iter": 200, "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-3},
        {"tol": 1e9, "n_iter_no_change": np.inf, "max_iter": 50},
        {"activation": "logistic", "hidden_layer_sizes": [4, 3], "batch_size": 32},
        {"activation": "tanh", "batch_size": 1, "max_iter": 1},
        {"hidden_layer_sizes": ()},
        {"solver": "lbfgs", "max_fun": 5, "max_iter": 100},
    ],
    ids=str,
)
def test_options(data, parameters):
    assert_same_fit(REGRESSOR, data.X, data.number, **parameters)


@pytest.mark.parametrize(("name", "target"), [TARGETS[0], *TARGETS[2:]])
def test_early_stopping(data, name, target):
    options = {"early_stopping": True, "n_iter_no_change": 3, "max_iter": 100, "learning_rate_init": 0.02}
    assert assert_same_fit(name, data.X, getattr(data, target), **options).n_iter_ < 100


@pytest.mark.parametrize("options", [{"early_stopping": True}, {"solver": "lbfgs"}], ids=str)
def test_weighted_poisson(data, options):
    assert_same_fit(REGRESSOR, data.X, data.count, data.weight, loss="poisson", **options)


def test_float32(data):
    assert_same_fit(CLASSIFIER, data.X.astype(np.float32), data.classes, tolerance=1e-5)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_sparse_input_is_never_made_dense(data, solver, monkeypatch):
    monkeypatch.setattr(scipy.sparse.csr_array, "toarray", None)
    X = scipy.sparse.csc_matrix(np.where(data.X > 0.5, data.X, 0) * [1, 1, 1, 1, 0])
    assert_same_fit(REGRESSOR, X, data.number, solver=solver)


def test_sparse_labels_come_back_sparse(data):
    ours, theirs = (x.fit(data.X, scipy.sparse.csr_matrix(data.labels)) for x in pair(CLASSIFIER))
    assert_array_equal(ours.predict(data.X).toarray(), theirs.predict(data.X).toarray())


def test_containers(data, tmp_path):
    np.save(tmp_path / "X.npy", data.X)
    mapped, frame = np.load(tmp_path / "X.npy", mmap_mode="r"), pd.DataFrame(data.X, columns=list("abcde"))
    for X in (
        data.X.tolist(),
        mapped,
        np.asarray(mapped),
        np.asfortranarray(data.X),
        frame,
        data.X.astype(int),
    ):
        assert_same_fit(CLASSIFIER, X, pd.Series(data.binary))


def test_a_shared_generator_is_left_where_scikit_learn_leaves_it(data):
    generators = np.random.RandomState(3), np.random.RandomState(3)
    for model, generator in zip(pair(REGRESSOR), generators, strict=True):
        model.set_params(random_state=generator).fit(data.X, data.number)
    assert generators[0].rand() == generators[1].rand()


@pytest.mark.parametrize(("name", "target"), [TARGETS[0], TARGETS[3]])
def test_one_row_at_a_time(data, name, target):
    y, models = getattr(data, target), pair(name)
    options = {"classes": [20, 0, 10]} if name == CLASSIFIER else {}
    for model in models:
        for row in range(30):
            model.partial_fit(data.X[row : row + 1], y[row : row + 1], **options)
    assert_same(*models, data.X)


def test_weights_can_be_written_in_every_way(data):
    models = [
        model.fit(data.X, data.number) for model in pair(REGRESSOR, solver="sgd", momentum=0, shuffle=False)
    ]
    kept = [list(model.coefs_) for model in models]

    def in_place(model, old):
        model.coefs_[0][2] *= 3

    def one_array(model, old):
        model.intercepts_[0] = np.linspace(0, 1, 8)

    def the_new_array_in_place(model, old):
        model.intercepts_[0] += 1

    def fewer_units(model, old):
        model.coefs_ = [model.coefs_[0][:, :4], model.coefs_[1][:4]]
        model.intercepts_[0] = model.intercepts_[0][:4]

    def back_again(model, old):
        model.coefs_, model.intercepts_[0] = old, np.zeros(8)

    for write in in_place, one_array, the_new_array_in_place, fewer_units, back_again:
        for model, old in zip(models, kept, strict=True):
            write(model, old)
        assert_same(*models, data.X)
        assert_allclose(models[0].network_.predict(data.X)[:, 0], models[1].predict(data.X), atol=1e-8)
    assert_same(*(model.partial_fit(data.X, data.number) for model in models), data.X)


@pytest.mark.parametrize(("name", "target"), TARGETS)
def test_conversion_both_ways(data, name, target):
    y = getattr(data, target)
    ours, theirs = (model.fit(data.X, y) for model in pair(name))
    taken, given = type(ours).from_sklearn(theirs), ours.to_sklearn()
    assert (type(taken), type(given)) == (type(ours), type(theirs))
    assert given.get_params() == theirs.get_params()
    assert_same(taken, theirs, data.X)
    assert_same(ours, given, data.X)
    # Both train on, with new optimizers, and leave the originals alone.
    assert_same(*(x.set_params(shuffle=False).partial_fit(data.X, y) for x in (taken, given)), data.X)
    assert_same(ours, theirs, data.X)


def test_verbose_lines(data, capsys):
    printed = []
    for model in pair(REGRESSOR, verbose=True, early_stopping=True, tol=1, n_iter_no_change=2):
        model.fit(data.X, data.number)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
