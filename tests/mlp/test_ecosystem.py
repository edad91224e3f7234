"""The estimators among scikit-learn's tools, each beside scikit-learn's own MLP in the same place."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neural_network
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nervo

SMALL = {"hidden_layer_sizes": (8,), "random_state": 0, "max_iter": 5}
LIBRARIES = nervo, neural_network


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_check_estimator(name):
    check_estimator(getattr(nervo, name)())


def test_a_search_over_a_pipeline_in_two_processes(data):
    grid, scores = {"mlpregressor__learning_rate_init": [0.001, 0.05]}, []
    for library, jobs in zip(LIBRARIES, (2, 1), strict=True):
        pipeline = make_pipeline(StandardScaler(), library.MLPRegressor(**SMALL))
        search = GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs).fit(data.X, data.number)
        scores.append(search.cv_results_["mean_test_score"])
    assert_allclose(*scores)


def test_bagging(data):
    bags = (BaggingRegressor(x.MLPRegressor(**SMALL), 3, random_state=0) for x in LIBRARIES)
    assert_allclose(*(bag.fit(data.X, data.number).predict(data.X) for bag in bags))


def test_calibration(data):
    models = (CalibratedClassifierCV(x.MLPClassifier(**SMALL), cv=2) for x in LIBRARIES)
    assert_allclose(*(x.fit(data.X, data.classes).predict_proba(data.X) for x in models), atol=1e-6)


def test_metadata_routing(data, tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = nervo.MLPRegressor(**SMALL).set_fit_request(sample_weight=True)
        make_pipeline(model).fit(data.X, data.number, sample_weight=data.weight)
    model.save(tmp_path / "model.nervo")
    theirs = neural_network.MLPRegressor(**SMALL).fit(data.X, data.number, data.weight)
    assert_allclose(nervo.load(tmp_path / "model.nervo").predict(data.X), theirs.predict(data.X))


def fitted(X, y, seed=0):
    return nervo.MLPRegressor(**SMALL | {"random_state": seed}).fit(X, y).predict(X)


def test_threads_fit_and_share_a_model(data):
    model = nervo.MLPRegressor(**SMALL).fit(data.X, data.number)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda seed: fitted(data.X, data.number, seed), range(8)))
        rows = list(pool.map(model.predict, data.X[:, np.newaxis]))
    assert_array_equal(fits, [fitted(data.X, data.number, seed) for seed in range(8)])
    assert_array_equal(np.concatenate(rows), model.predict(data.X))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_after_a_fork(data):
    expected, context = fitted(data.X, data.number), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_array_equal(fitted(data.X, data.number), expected))
    child.start()
    child.join(60)
    assert child.exitcode == 0
