"""The parts' values, against formulas written apart from them or against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy import signal, special, stats
from sklearn import metrics

import nervo as nv
from nervo import Dense, Network

rng = np.random.default_rng(0)
S, Y = rng.normal(size=(2, 30, 4))
CLASSES, LABELS, COUNTS = np.arange(30) % 4, rng.integers(2, size=(30, 4)), rng.poisson(1.5, (30, 4))
ONE_HOT, P, Q = np.eye(4)[CLASSES], special.softmax(S, axis=1), special.expit(S)
P_TRUE, Q_TRUE = P[np.arange(30), CLASSES], np.where(LABELS, Q, 1 - Q)
WEIGHT = rng.uniform(0, 2, 30)


def exact(layers, *arguments, **options):
    return Network(layers, *arguments, dtype="float64", backend="numpy", seed=0, **options)


ACTIVATIONS = {
    "identity": lambda x: x,
    "sign": lambda x: np.sign(x) - (x == 0),
    "sigmoid": stats.logistic.cdf,
    "tanh": lambda x: 2 * special.expit(2 * x) - 1,
    "relu": lambda x: x.clip(0),
    "leaky_relu": lambda x: np.maximum(x, x / 100),
    "prelu": lambda x: np.maximum(x, x / 4),
    "elu": lambda x: x.clip(0) + np.exp(x.clip(None, 0)) - 1,
    "selu": lambda x: 1.0507010 * x.clip(0) + 1.7580993 * (np.exp(x.clip(None, 0)) - 1),
    "gelu": lambda x: x * stats.norm.cdf(x),
    "silu": lambda x: x * stats.logistic.cdf(x),
    "softplus": lambda x: -special.log_expit(-x),
    "mish": lambda x: x * np.tanh(-special.log_expit(-x)),
    "sine": np.sin,
    "softmax": lambda x: special.softmax(x, axis=1),
    "log_softmax": lambda x: special.log_softmax(x, axis=1),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_hold_at_zero_and_far_out(name):
    x = np.array([[-500, -90, -20, 0], [-2, -0.5, 0.25, 2], [0, 21, 90, 500]])
    network = Network([Dense(4, name, init=np.eye(4))])
    np.testing.assert_allclose(network.predict(x), ACTIVATIONS[name](x), 1e-5, 1e-6)
    assert np.isfinite(network.backpropagate(x, x).deltas[0]).all()


# Each with its targets and the loss of each row.
LOSSES = [
    (nv.SquaredError(), Y, np.linalg.norm(Y - S, axis=1) ** 2),
    (nv.SquaredError(0.5), Y, np.linalg.norm(Y - S, axis=1) ** 2 / 2),
    (nv.AbsoluteError(), Y, np.linalg.norm(Y - S, 1, axis=1)),
    (nv.Huber(0.7), Y, special.huber(0.7, Y - S).sum(axis=1)),
    (nv.Quantile(0.9), Y, 4 * metrics.mean_pinball_loss(Y.T, S.T, alpha=0.9, multioutput="raw_values")),
    (nv.Poisson(), COUNTS, special.kl_div(COUNTS, np.exp(S)).sum(axis=1)),
    (nv.Gaussian(), Y[:, :2], -stats.norm.logpdf(Y[:, :2], S[:, :2], np.exp(S[:, 2:])).sum(axis=1)),
    (nv.CrossEntropy(), CLASSES, -np.log(P_TRUE)),
    (nv.CrossEntropy(), ONE_HOT, -np.log(P_TRUE)),
    (nv.CrossEntropy(0.2), CLASSES, -0.8 * np.log(P_TRUE) - 0.2 * np.log(P).mean(axis=1)),
    (nv.BinaryCrossEntropy(), LABELS, -stats.bernoulli.logpmf(LABELS, Q).sum(axis=1)),
    (nv.BinaryCrossEntropy(0.2), LABELS, -(0.9 * np.log(Q_TRUE) + 0.1 * np.log(1 - Q_TRUE)).sum(axis=1)),
    (nv.Focal(1.5), CLASSES, -((1 - P_TRUE) ** 1.5) * np.log(P_TRUE)),
    (nv.BinaryFocal(), LABELS, -((1 - Q_TRUE) ** 2 * np.log(Q_TRUE)).sum(axis=1)),
    (nv.Hinge(), LABELS, (1 - (2 * LABELS - 1) * S).clip(0).sum(axis=1)),
    (nv.Hinge(), 2 * LABELS - 1, (1 - (2 * LABELS - 1) * S).clip(0).sum(axis=1)),
    (nv.Hinge(), CLASSES, (1 - (2 * ONE_HOT - 1) * S).clip(0).sum(axis=1)),
    (lambda y_true, y_pred: (y_true - y_pred) ** 4, Y, ((Y - S) ** 4).sum(axis=1)),
]


@pytest.mark.parametrize(("loss", "y", "rows"), LOSSES)
def test_losses_under_each_reduction_and_with_weights(loss, y, rows):
    def value(reduction, weight=None):
        return exact(["identity"], loss, reduction=reduction).backpropagate(S, y, weight).loss

    assert value("mean") == pytest.approx(rows.mean())
    assert value("sum") == pytest.approx(rows.sum())
    assert value("mean_per_output") == pytest.approx(rows.mean() / 4)
    assert value("mean", WEIGHT) == pytest.approx(np.average(rows, weights=WEIGHT))
    assert value("sum", WEIGHT) == pytest.approx(rows @ WEIGHT)


@pytest.mark.parametrize(
    "loss", ["cross_entropy", "binary_cross_entropy", nv.Focal(0.5), nv.BinaryFocal(0.5)]
)
def test_confident_scores_give_finite_gradients(loss):
    scores = np.array([[300, -300], [-300, 300], [20, -20]])
    delta = Network(["identity"], loss, reduction="sum").backpropagate(scores, [[1, 0]] * 3).deltas[0]
    np.testing.assert_allclose(delta, [[0, 0], [-1, 1], [0, 0]], atol=1e-4)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("cross_entropy", P),
        ("binary_cross_entropy", Q),
        ("poisson", np.exp(S)),
        ("gaussian", np.hstack([S[:, :2], np.exp(S[:, 2:])])),
        ("hinge", S),
    ],
)
def test_predictions_go_through_the_link_of_the_loss(loss, expected):
    np.testing.assert_allclose(exact(["identity"], loss).predict(S), expected)


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [(nv.L2(2), 2 * 25), (nv.L1(2), 2 * 7), (nv.WeightElimination(2, scale=2), 2 * (9 / 13 + 16 / 20))],
)
def test_penalties_spare_the_bias(penalty, expected):
    network = exact([Dense(1, init=[3, -4], bias=5)], penalty=penalty)
    assert network.backpropagate([[0, 0]], [5]).loss == pytest.approx(expected)


@pytest.mark.parametrize(
    ("init", "variance"),
    [("glorot", 2 / 900), ("he", 2 / 360), ("lecun", 1 / 360), (nv.Uniform(3), 3), (nv.Normal(2), 4)],
)
def test_initializers_count_a_filters_whole_window(init, variance):
    weights = exact([nv.Conv2D(60, 3, init=init)]).build((5, 5, 40)).weights["0.weights"]
    assert np.mean(weights**2) == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("padding", ["valid", "same"])
def test_convolution_is_correlation(padding):
    images, kernels = rng.normal(size=(2, 7, 6, 3)), rng.normal(size=(3, 3, 3, 2))
    found = exact([nv.Conv2D(2, 3, init=kernels, padding=padding, stride=(2, 1))]).predict(images)
    for row, f in np.ndindex(2, 2):
        whole = sum(signal.correlate2d(images[row, ..., c], kernels[..., c, f], padding) for c in range(3))
        np.testing.assert_allclose(found[row, ..., f], whole[::2])


def test_layers_without_weights():
    series, image = [[1, 5, 2, 4, 9]], np.arange(8).reshape(1, 2, 4)
    assert exact([nv.Conv1D(1, 2, init=[[[1]], [[-1]]])]).predict(series).ravel().tolist() == [-4, 3, -2, -5]
    assert exact([nv.MaxPool1D()]).predict(series).ravel().tolist() == [5, 4]
    assert exact([nv.MeanPool1D(2, 1)]).predict(series).ravel().tolist() == [3, 3.5, 3, 6.5]
    assert exact([nv.MaxPool2D()]).predict(image).ravel().tolist() == [5, 7]
    assert exact([nv.MeanPool2D()]).predict(image).ravel().tolist() == [2.5, 4.5]
    assert exact([nv.Select([4, 0])]).predict(series).tolist() == [[9, 1]]
    assert exact([nv.Residual([np.square])]).predict(series).tolist() == [[2, 30, 6, 20, 90]]
    assert exact([nv.Embedding(2, 2, [[1, 2], [3, 4]])]).predict([[1, 0]]).tolist() == [[[3, 4], [1, 2]]]


def test_normalisation():
    np.testing.assert_allclose(exact([nv.LayerNorm(1e-12)]).predict(S), stats.zscore(S, axis=1))
    network = exact([nv.BatchNorm(epsilon=1e-12)], optimizer=nv.SGD(1e-12))
    network.fit(3 * S + 7, Y, epochs=2, batch_size=None)
    np.testing.assert_allclose(network.predict(3 * S[:1] + 7), stats.zscore(S)[:1])


def test_dropout_keeps_the_mean_in_training_and_rests_in_prediction():
    ones = np.ones((200, 100))
    network = exact([nv.Dropout(0.2), nv.PReLU()], reduction="mean_per_output").fit(ones, ones, epochs=2)
    # A fifth are off by 1, and the rest by 1/0.8 − 1.
    assert network.history.loss == pytest.approx([0.2 + 0.8 / 16] * 2, abs=0.01)
    assert network.history.loss[0] != network.history.loss[1]
    assert (network.predict(ones) == 1).all()
