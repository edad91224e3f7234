import os
import signal
import threading

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from nervo import Adam, Dense, Network

rng = np.random.default_rng(0)
X, X_NEW = rng.normal(size=(2, 60, 8))
y, y_new = (x[:, 0] + rng.normal(0, 0.5, 60) for x in (X, X_NEW))


def overfitter(optimizer=None, **options):
    return Network([Dense(24, "tanh"), Dense(1)], optimizer=optimizer or Adam(0.01), seed=0, **options)


def error(network, X=X_NEW, y=y_new):
    return np.mean((network.predict(X)[:, 0] - y) ** 2)


def test_steps_stop_in_the_middle_of_an_epoch():
    def count(weight, gradient):
        return 0 * gradient + 1

    network = Network([Dense(1)], "absolute_error", count, backend="numpy")
    history = network.fit(X, y, steps=7, batch_size=25).history
    assert (network.weights["0.bias"], history.steps, len(history.loss)) == (7, 7, 3)
    assert network.fit(X, y, epochs=2, steps=100, batch_size=25).weights["0.bias"] == 7 + 6


@pytest.mark.parametrize("optimizer", [None, "lbfgs"])
def test_a_target_loss_stops_at_the_first_epoch_to_reach_it(optimizer):
    history = overfitter(optimizer).fit(X, y, epochs=1000, target_loss=0.05).history
    assert history.reason == "target_loss"
    assert history.loss[-1] <= 0.05 < history.loss[:-1].min()


@pytest.mark.parametrize("options", [{}, {"optimizer": "lbfgs"}, {"average": 0.8}])
def test_early_stopping_restores_the_best_weights(options):
    network = overfitter(**options).fit(X, y, epochs=1000, validation=(X_NEW, y_new), patience=15)
    history = network.history
    assert (history.reason, len(history.loss)) == ("patience", history.best_epoch + 15)
    assert error(network) == pytest.approx(history.validation.min(), rel=1e-5)
    assert error(network) < 0.99 * history.validation[-1]
    just_so_long = overfitter(**options).fit(X, y, epochs=history.best_epoch)
    np.testing.assert_array_equal(network.predict(X), just_so_long.predict(X))


def test_the_users_metric_chooses_the_epoch():
    options = {"validation": (X_NEW, y_new), "metric": r2_score, "maximize": True, "patience": None}
    network = overfitter().fit(X, y, epochs=60, **options)
    scores = network.history.validation
    assert (len(scores), network.history.best_epoch) == (60, scores.argmax() + 1)
    assert r2_score(y_new, network.predict(X_NEW)) == pytest.approx(scores.max())


def test_a_share_is_held_out_class_by_class():
    held, classes = [], (np.arange(60) < 10).astype(int)
    network = Network([Dense(2)], "cross_entropy", backend="numpy")
    network.fit(X, classes, epochs=1, batch_size=1, validation=0.3, metric=lambda y, _: held.append(y) or 0)
    assert (np.bincount(held[0]).tolist(), network.history.steps) == ([15, 3], 42)


def test_folds_choose_the_epochs_and_then_all_rows_are_trained_on():
    options = {"epochs": 60, "batch_size": None, "patience": None}
    network = overfitter().fit(X, y, folds=KFold(3), **options)
    folds = [overfitter().fit(X[a], y[a], validation=(X[b], y[b]), **options) for a, b in KFold(3).split(X)]
    curve = np.mean([fold.history.validation for fold in folds], axis=0)
    np.testing.assert_allclose(network.history.validation, curve, 1e-4)
    assert 1 < network.history.best_epoch == curve.argmin() + 1 < 60
    refit = overfitter().fit(X, y, epochs=network.history.best_epoch, batch_size=None)
    np.testing.assert_allclose(network.predict(X), refit.predict(X), atol=1e-5)


def test_a_callback_sees_each_epoch_and_can_stop():
    seen = []
    network = overfitter().fit(X, y, on_epoch=lambda *report: seen.append(report) or len(seen) == 3)
    assert seen == [(epoch + 1, network.history.loss[epoch], None) for epoch in range(3)]
    assert network.history.reason == "callback"


def test_a_second_fit_goes_on_where_the_first_stopped():
    in_two = overfitter().fit(X, y, epochs=3).fit(X, y, epochs=4)
    np.testing.assert_array_equal(in_two.predict(X), overfitter().fit(X, y, epochs=7).predict(X))


@pytest.mark.parametrize("options", [{}, {"restarts": 2}])
def test_ctrl_c_keeps_the_best_weights_so_far(options):
    once = threading.Lock()

    def press(epoch, loss, score):
        if epoch == 80 and once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)

    network = overfitter(n_jobs=2)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.warns(UserWarning, match="interrupted"):
            network.fit(
                X, y, epochs=10**5, validation=(X_NEW, y_new), patience=None, on_epoch=press, **options
            )
    finally:
        signal.signal(signal.SIGINT, previous)
    assert network.history.reason == "interrupted"
    assert error(network) == pytest.approx(network.history.validation.min(), rel=1e-5)
