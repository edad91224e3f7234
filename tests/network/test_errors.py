import numpy as np
import pytest

from nervo import SGD, BatchNorm, DataError, Dense, DivergenceError, Dropout, Embedding, Network, ShapeError

rng = np.random.default_rng(0)
X, y = rng.normal(size=(40, 3)), rng.normal(size=40)


def spoiled(array, where, value):
    array = array.copy()
    array[where] = value
    return array


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"X": spoiled(X, (7, 2), np.inf)}, DataError, r"X\[7, 2\] is infinite"),
        ({"X": spoiled(X, (7, 2), 1e39)}, DataError, "too large for float32"),
        ({"X": np.ma.masked_equal(X, X[7, 2])}, DataError, r"X\[7, 2\] is NaN"),
        ({"class_weight": "balanced"}, DataError, "needs classes"),
        ({"y": spoiled(y, 5, np.nan)}, DataError, r"y\[5\] is NaN"),
        ({"X": [["a", "b", "c"]] * 40}, DataError, "real numbers.*TableClassifier"),
        ({"X": X[:, 0]}, ShapeError, r"X.reshape\(-1, 1\)"),
        ({"X": X[:0], "y": y[:0]}, ShapeError, "one row per example"),
        ({"y": y[:39]}, ShapeError, r"40 rows, but y has shape \(39,\)"),
        ({"y": X}, ShapeError, "Change the last layer's width"),
        ({"sample_weight": y}, DataError, "must not be negative"),
        ({"sample_weight": [1, 2]}, ShapeError, "sample_weight has shape"),
        ({"class_weight": {7: 2}, "y": y > 0}, DataError, "class_weight must be"),
        ({"validation": (X[:, :2], y)}, ShapeError, r"rows of shape \(2,\).*built for \(3,\)"),
        ({"validation": (X,)}, ValueError, r"validation must be"),
        ({"validation": 0.001}, DataError, "leaves no rows"),
        ({"validation": 0.2, "folds": 3}, ValueError, "not both"),
        ({"validation": 0.2, "metric": "accuracy"}, ValueError, "metric must be a function"),
        ({"folds": 41}, DataError, "40 rows cannot make 41 folds"),
        ({"metric": max}, ValueError, "needs `validation` or `folds`"),
        ({"batch_size": 0}, ValueError, "batch_size must be a whole number"),
    ],
)
def test_bad_data_and_options_are_named(given, error, message):
    with pytest.raises(error, match=message):
        Network([Dense(1)], backend="numpy").fit(**{"X": X, "y": y} | given)


@pytest.mark.parametrize(
    ("outputs", "loss", "targets", "message"),
    [
        (3, "cross_entropy", np.arange(40) % 4, "holds 3.*from 0 to 2"),
        (3, "cross_entropy", np.ones((40, 3)), "add up to 1.*binary form"),
        (1, "cross_entropy", y > 0, "an output for each class"),
        (1, "binary_cross_entropy", np.sign(y), "holds -1.*from 0 to 1"),
        (1, "poisson", y, "from 0 to inf"),
        (1, "gaussian", y, "Change the last layer's width"),
        (3, "squared_error", y, "Change the last layer's width"),
    ],
)
def test_targets_must_suit_the_loss(outputs, loss, targets, message):
    with pytest.raises(ValueError, match=message):
        Network([Dense(outputs)], loss, backend="numpy").fit(X, targets)


def test_an_output_that_cannot_learn_is_pointed_out():
    with pytest.raises(ValueError, match="softmax of one unit"):
        Network([Dense(1, "softmax")], "binary_cross_entropy").fit(X, y > 0)
    with pytest.warns(UserWarning, match="softmax on top of the last layer's sigmoid"):
        Network([Dense(2, "sigmoid")], "cross_entropy", backend="numpy").fit(X, y > 0, epochs=1)


def test_slips_in_a_call_are_named():
    with pytest.raises(TypeError, match=r"Network\(\[Dense"):
        Network(Dense(1))
    with pytest.raises(TypeError, match="no option 'restarts'"):
        Network([Dense(1)]).fit_many(X, y, seeds=2, restarts=2)
    with pytest.raises(KeyError, match=r"the weights are 0\.weights, 0\.bias"):
        Network([Dense(1)]).build(3).weights["0.weight"]


def test_an_embedding_refuses_numbers_outside_its_table():
    with pytest.raises(DataError, match="holds 5, but the embedding has 5 rows"):
        Network([Embedding(5, 2)]).predict([[1, 5]])


@pytest.mark.parametrize("options", [{}, {"validation": 0.2}, {"restarts": 4}, {"epochs": 1}])
def test_divergence_names_its_cure_and_leaves_the_network_as_it_was(options):
    network, twin = (Network([Dense(2), Dense(1)], optimizer=SGD(0.1, 0.5), seed=0) for _ in range(2))
    for each in network, twin:
        each.fit(X, y, epochs=2)
    with pytest.raises(DivergenceError, match=r"lower the learning rate, and scale the inputs"):
        network.fit(1000 * X, y, **options)
    np.testing.assert_array_equal(network.predict(X), twin.predict(X))
    np.testing.assert_array_equal(network.fit(X, y, epochs=2).predict(X), twin.fit(X, y, epochs=2).predict(X))


@pytest.mark.parametrize("optimizer", ["adam", "lbfgs"])
@pytest.mark.parametrize("layers", [[Dense(2, "sign"), Dense(1)], [Dense(1, np.sign)]])
def test_training_through_sign_is_refused_with_the_reason(layers, optimizer):
    with pytest.raises(ValueError, match=r"0.weights cannot be trained.*slope zero.*Perceptron"):
        Network(layers, optimizer=optimizer, penalty="l2").fit(X, y)


def test_batch_normalisation_refuses_batches_of_one_row():
    with pytest.raises(ValueError, match="raise batch_size, or use LayerNorm"):
        Network([BatchNorm(), Dense(1)]).fit(X, y, batch_size=1)


def test_lbfgs_refuses_what_it_cannot_honour():
    with pytest.raises(ValueError, match="cannot train with dropout"):
        Network([Dropout(), Dense(1)], optimizer="lbfgs").fit(X, y)
    with pytest.raises(ValueError, match="takes no schedule"):
        Network([Dense(1)], optimizer="lbfgs", schedule="cosine").fit(X, y)


@pytest.mark.parametrize("use", [lambda x: x.weights, Network.summary, Network.prune])
def test_a_network_without_weights_says_how_to_get_them(use):
    with pytest.raises(ValueError, match=r"call fit\(X, y\), or build"):
        use(Network([Dense(1)]))


def test_a_refused_first_fit_does_not_fix_the_input_shape():
    network = Network([Dense(1)], backend="numpy", seed=0)
    with pytest.raises(ShapeError):
        network.fit(X.T, y)
    expected = Network([Dense(1)], backend="numpy", seed=0).fit(X, y, epochs=1).predict(X)
    np.testing.assert_array_equal(network.fit(X, y, epochs=1).predict(X), expected)
