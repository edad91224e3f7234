"""Many networks in one call, and any number of threads."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.model_selection import KFold

from nervo import SGD, Adam, BatchNorm, Dense, Dropout, Network, Uniform, load

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 3))
y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, 50)


def tiny(seed=None, **options):
    layers = [Dense(4, "tanh"), Dropout(0.1), Dense(1)]
    return Network(layers, optimizer=Adam(0.03), dtype="float64", seed=seed, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 5},
        {"steps": 99, "batch_size": 1, "shuffle": "replace"},
        {"validation": (X[:20], y[:20]), "patience": 3},
        {"target_loss": 0.4},
    ],
)
def test_networks_in_lanes_agree_with_lone_fits(options):
    networks = tiny().fit_many(X, y, seeds=19, **options)
    for seed, network in enumerate(networks):
        alone = tiny(seed).fit(X, y, **options)
        np.testing.assert_allclose(network.predict(X), alone.predict(X), atol=1e-8)
        np.testing.assert_allclose(network.history.loss, alone.history.loss, 1e-8)
        assert (network.history.reason, network.history.steps) == (alone.history.reason, alone.history.steps)
    assert len({network.history.loss[-1] for network in networks}) == 19


def test_each_seed_meets_each_fold():
    networks = tiny().fit_many(X, y, seeds=[7, 3], folds=KFold(4), epochs=5)
    pairs = [(seed, *split) for seed in (7, 3) for split in KFold(4).split(X)]
    for network, (seed, train, held) in zip(networks, pairs, strict=True):
        alone = tiny(seed).fit(X[train], y[train], validation=(X[held], y[held]), epochs=5)
        np.testing.assert_allclose(network.history.validation, alone.history.validation, 1e-8)


def test_restarts_escape_a_local_optimum():
    corners, xor = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, 1, 1, -1]

    def losses(restarts):
        layers = [Dense(2, "tanh", init=Uniform(2), bias=Uniform(2)), Dense(1)]
        networks = (Network(layers, optimizer=SGD(0.1), seed=seed) for seed in range(10))
        fits = [network.fit(corners, xor, epochs=1000, restarts=restarts) for network in networks]
        return np.array([np.mean((fit.predict(corners)[:, 0] - xor) ** 2) for fit in fits])

    assert losses(1).max() > 0.3
    assert losses(16).max() < 1e-3


def test_restarts_are_the_same_after_saving(tmp_path):
    network = tiny(5).build(3)
    network.save(tmp_path / "model.nervo")
    first, second = (
        x.fit(X, y, epochs=1, restarts=16).predict(X) for x in (network, load(tmp_path / "model.nervo"))
    )
    np.testing.assert_array_equal(first, second)


def test_weights_are_bit_identical_at_any_thread_count():
    X, y = rng.normal(size=(700, 100)), rng.integers(5, size=700)

    def weights(n_jobs):
        layers = [Dense(256, "relu"), BatchNorm(), Dropout(0.2), Dense(130, "gelu"), Dense(5)]
        wide = Network(layers, "cross_entropy", clip_norm=1, seed=0, n_jobs=n_jobs)
        networks = [wide.fit(X, y, epochs=2, batch_size=256, validation=0.1)]
        networks += tiny(n_jobs=n_jobs).fit_many(X[:, :3], y, seeds=20, epochs=2)
        return [array.tobytes() for network in networks for array in network.weights.values()]

    assert weights(1) == weights(2) == weights(5)


def test_a_rows_prediction_does_not_depend_on_the_rows_beside_it():
    network, X = (
        Network([Dense(40, "mish"), Dense(3)], "cross_entropy", n_jobs=2),
        rng.normal(size=(30_000, 7)),
    )
    together = network.predict(X)
    for rows in [0], [29_999], slice(95, 200), slice(None, None, -1):
        np.testing.assert_array_equal(network.predict(X[rows]), together[rows])


def test_sparse_rows_train_as_dense_ones_do():
    sparse = scipy.sparse.csr_matrix(X * (X > 0.5))
    expected = tiny(0).fit(sparse.toarray(), y, epochs=5).predict(sparse.toarray())
    np.testing.assert_allclose(tiny(0).fit(sparse, y, epochs=5).predict(sparse), expected, atol=1e-10)


@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.2), ("balanced", 0.5), ({1: 12}, 0.75)])
@pytest.mark.parametrize("form", ["binary", "numbers", "one-hot"])
def test_class_weights_shift_the_fitted_share(class_weight, share, form):
    labels = (np.arange(50) < 10).astype(int)
    outputs, loss = (1, "binary_cross_entropy") if form == "binary" else (2, "cross_entropy")
    network = Network([Dense(outputs)], loss, "lbfgs", dtype="float64", backend="numpy")
    network.fit(0 * X, np.eye(2)[labels] if form == "one-hot" else labels, class_weight=class_weight)
    assert network.predict(0 * X)[0, -1] == pytest.approx(share, abs=1e-5)
