"""The record that a fit keeps of its layers."""

import pickle

import numpy as np
import pytest

import nervo
from nervo import Dense, Network
from nervo.training import health

RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 5))
Y = np.sin(X[:, 0])


def fitted(epochs=20):
    layers = [Dense(8, "tanh"), nervo.Dropout(0.1), Dense(8, "relu"), Dense(1)]
    network = Network(layers, optimizer=nervo.SGD(0.05), seed=0, dtype="float64", backend="numpy")
    return network.fit(X, Y, epochs=epochs, batch_size=None, on_epoch=lambda *_: None)


def test_a_large_network_is_probed_if_its_fit_pays_and_recording_changes_nothing(monkeypatch):
    small = fitted().fit(X, Y, epochs=2)
    monkeypatch.setattr(health, "MOST_WEIGHTS_TO_KEEP", 10)
    plain = fitted().fit(X, Y, epochs=2)
    assert plain.history.health is None
    assert all((plain.weights[name] == small.weights[name]).all() for name in plain.weights)
    monkeypatch.setattr(health, "SHARE_OF_WORK", 1e6)
    at_once = fitted().fit(X, Y, epochs=2).history.health
    np.testing.assert_array_equal(at_once.gradient, small.history.health.gradient)


def test_a_record_read_late_is_still_of_its_own_fit_and_pickles_without_rows():
    network, rows = fitted(), X.copy()
    record = network.fit(rows, Y, epochs=2).history.health
    rows[:] = 0
    network.fit(X, -Y, epochs=2)
    pickled = pickle.dumps(record)
    assert X[0].tobytes() not in pickled
    expected = fitted().fit(X, Y, epochs=2).history.health
    np.testing.assert_array_equal(pickle.loads(pickled).gradient, expected.gradient)


def test_a_table_model_has_a_record(table_regressor, new_shops):
    record = table_regressor.diagnose(*new_shops).recorded
    assert record.epochs[0] == 0 and (record.update[1:] > 0).all()


def test_the_record_matches_direct_measurements(tmp_path):
    network = fitted()
    network.save(tmp_path / "model")
    record = nervo.load(tmp_path / "model").history.health
    assert record.epochs.tolist() == [0, 4, 16, 20] and record.layers.tolist() == [0, 2, 3]

    def first_layer(values):
        return np.r_[values["0.weights"].ravel(), values["0.bias"]]

    inside = network.backpropagate(X, Y)
    assert record.gradient[-1, 0] == pytest.approx(np.sqrt((first_layer(inside.gradients) ** 2).mean()))
    assert record.dead[-1, 1] == (inside.outputs[2] == 0).all(axis=0).mean()
    before, after = first_layer(fitted(16).weights), first_layer(network.weights)
    moved = np.linalg.norm(after - before) / max(map(np.linalg.norm, (before, after)))
    assert record.update[-1, 0] == pytest.approx(moved / 4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_estimator_keeps_its_record_but_a_stream_makes_none(tmp_path):
    nervo.MLPRegressor(hidden_layer_sizes=(4,), max_iter=5).fit(X, Y).save(tmp_path / "model")
    assert nervo.load(tmp_path / "model").health_.epochs[-1] == 5
    assert not hasattr(nervo.MLPRegressor(hidden_layer_sizes=(4,)).partial_fit(X, Y), "health_")
