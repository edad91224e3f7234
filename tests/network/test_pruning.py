import numpy as np
import pytest
import scipy.sparse

import nervo as nv
from nervo import Dense, Network, Select

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4))


def exact(layers, **options):
    return Network(layers, dtype="float64", backend="numpy", seed=0, **options).build(4)


def shapes(network):
    return [array.shape for name, array in network.weights.items() if name.endswith("weights")]


def with_dead_parts(between=(), bias=0.3):
    """Unit 0 is constant and unit 1 leads nowhere. Input 1 feeds only that unit, and input 2 feeds none."""
    first = [[0, 0, 1, 2], [0, 3, 0, 0], [0, 0, 0, 0], [0, 0, -1, 1]]
    second = [[1, 2], [0, 0], [1, -1], [2, 1]]
    network = exact([Dense(4, "sigmoid", init=first, bias=0.5), *between, Dense(2, init=second, bias=bias)])
    for name, array in network.weights.items():
        if not name.endswith(("weights", "bias")):
            array += rng.uniform(0, 0.5, array.shape)
    return network


@pytest.mark.parametrize("rows", [None, X])
@pytest.mark.parametrize(
    "between", [(), [nv.Dropout(), nv.BatchNorm(), nv.PReLU(), lambda x: x * np.tanh(x)]]
)
def test_dead_units_and_inputs_go_and_constant_units_join_the_bias(between, rows):
    network = with_dead_parts(between)
    before = network.predict(X)
    small = network.prune(rows)
    assert (small.layers[0], shapes(small)) == (Select([0, 3]), [(2, 2), (2, 2)])
    np.testing.assert_allclose(small.predict(X), before)
    np.testing.assert_array_equal(network.predict(X), before)


def test_a_constant_unit_stays_if_there_is_no_bias_to_join():
    network = with_dead_parts(bias=None)
    small = network.prune(X)
    assert shapes(small) == [(2, 3), (3, 2)]
    np.testing.assert_allclose(small.predict(X), network.predict(X))


def test_a_pruned_network_saves_trains_on_starts_anew_and_is_pruned_again(tmp_path):
    small = with_dead_parts().prune()
    small.save(tmp_path / "small.nervo")
    loaded = nv.load(tmp_path / "small.nervo")
    np.testing.assert_array_equal(loaded.predict(X), small.predict(X))
    assert shapes(loaded.fit(X, X[:, :2], epochs=1, restarts=2)) == [(2, 2), (2, 2)]
    small.weights["1.weights"][0] = 0
    again = small.prune()
    assert (again.layers[0], len(again.layers)) == (Select([3]), 3)
    np.testing.assert_allclose(again.predict(X), small.predict(X))


@pytest.mark.parametrize("rows", [None, "given"])
def test_small_weights_that_matter_are_kept(rows):
    """Input 0 is large and unit 1 weighs heavily; input 2 has a large weight, but hardly varies."""
    x = X * [1e5, 1, 1e-9, 1] + [0, 0, 7, 0]
    layers = [Dense(2, "tanh", init=[[1e-5, 0], [0, 1e-5], [0.1, 0], [1e-6, 0]]), Dense(1, init=[1, 1e5])]
    network = exact(layers, optimizer=nv.SGD(1e-30), penalty="l1")
    y = network.predict(x)
    network.fit(x, y + rng.normal(0, 0.01, y.shape), epochs=1).fit(x[:1], y[:1] + 0.01, epochs=1)
    small = network.prune(rows and x)
    assert small.layers[0] == Select([0, 1])
    np.testing.assert_allclose(small.predict(x), y, atol=1e-4)


def test_with_nothing_known_of_the_inputs_only_zeros_go():
    assert exact([Dense(1, init=[1, 1e-12, 0, 1])]).prune().layers[0] == Select([0, 1, 3])


def test_an_input_that_matters_in_one_row_is_kept():
    x = X * [1, 0, 0, 0]
    x[0, 1] = 1
    y = x[:, 0] + 2 * x[:, 1] + rng.normal(size=400)
    assert exact([Dense(1, init=[1, 2, 1, 1])]).prune(x, y).layers[0] == Select([0, 1])


@pytest.mark.parametrize("noise", [0.01, 1, 30])
def test_the_change_is_small_beside_both_the_error_and_the_signal(noise):
    network = exact([Dense(30, "relu"), Dense(30, "tanh"), Dense(1)])
    before = network.predict(X)
    error = rng.normal(0, noise * before.std(), before.shape)
    small = network.prune(X, before + error)
    change = np.sqrt(np.mean((small.predict(X) - before) ** 2))
    assert 0.05 < change / min(np.sqrt(np.mean(error**2)), before.std()) <= 0.15


def test_a_classifier_is_pruned_by_its_probabilities():
    classes = (X[:, 0] > 0).astype(int) + (X[:, 1] > 0)
    penalty = nv.WeightElimination(0.01, scale=0.1)
    layers = [Dense(16, "tanh"), Dense(3)]
    network = Network(layers, "cross_entropy", nv.Adam(0.02), penalty=penalty, schedule="cosine", seed=0)
    small = network.fit(X, classes, epochs=150).prune()
    assert small.layers[0] == Select([0, 1])
    assert small.layers[1].units <= 8
    assert np.mean(small.predict(X).argmax(axis=1) == classes) > 0.95


def test_a_network_that_ignores_its_inputs_keeps_one_unit():
    network = exact([Dense(5, "sigmoid", init=0), Dense(1)])
    small = network.prune(X)
    assert shapes(small) == [(1, 1), (1, 1)]
    np.testing.assert_allclose(small.predict(X), network.predict(X))


def test_sparse_rows():
    network, sparse = with_dead_parts(), scipy.sparse.csr_array(X * (X > 0))
    assert shapes(network.prune(sparse)) == [(4, 2), (2, 2)]
    for small in network.prune(sparse), network.prune():
        np.testing.assert_allclose(small.predict(sparse), network.predict(sparse))


def test_layers_before_the_dense_ones_are_left_whole():
    network = exact([nv.Conv1D(2, 2, "tanh"), nv.Flatten(), Dense(1, init=[1, 0, 0, 2, 0, 0])])
    small = network.prune(X)
    assert small.layers[:3] == (*network.layers[:2], Select([0, 3]))
    np.testing.assert_allclose(small.predict(X), network.predict(X))


@pytest.mark.parametrize(
    "part", [nv.LayerNorm(), "softmax", nv.Residual([Dense(3)]), lambda x: x * [1, 2, 3]]
)
def test_layers_that_mix_units_are_refused(part):
    with pytest.raises(ValueError, match="cannot prune across"):
        exact([Dense(3), part, Dense(1)]).prune(X)


def test_one_row_is_too_few_to_judge_by():
    with pytest.raises(ValueError, match="one row"):
        with_dead_parts().prune(X[:1])
