"""Back-propagation against the textbook's formulas, hidden layers as features, and the summary."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import make_circles
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import nervo as nv
from nervo import Dense, HiddenFeatures, Network

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(6, 3)), rng.normal(size=(6, 2))


@pytest.mark.parametrize(
    ("factor", "reduction", "scale"), [(1, "sum", 2), (0.5, "sum", 1), (1, "mean", 2 / 6)]
)
def test_backpropagation_by_hand(factor, reduction, scale):
    layers = [Dense(4, "tanh", bias=nv.Uniform(1)), Dense(5, "sigmoid", bias=nv.Uniform(1)), Dense(2)]
    network = Network(layers, nv.SquaredError(factor), reduction=reduction, dtype="float64", seed=0)
    found = network.backpropagate(X, Y)
    W, b = ([network.weights[f"{number}.{name}"] for number in range(3)] for name in ("weights", "bias"))

    h0 = np.tanh(s0 := X @ W[0] + b[0])
    h1 = expit(s1 := h0 @ W[1] + b[1])
    s2 = h1 @ W[2] + b[2]
    d2 = -scale * (Y - s2)
    d1 = d2 @ W[2].T * h1 * (1 - h1)
    d0 = d1 @ W[1].T * (1 - h0**2)

    assert found.loss == pytest.approx(scale / 2 * np.sum((Y - s2) ** 2))
    for number, (before, s, h, delta) in enumerate([(X, s0, h0, d0), (h0, s1, h1, d1), (h1, s2, s2, d2)]):
        np.testing.assert_allclose(found.scores[number], s)
        np.testing.assert_allclose(found.outputs[number], h)
        np.testing.assert_allclose(network.hidden_features(X, layer=number), h)
        np.testing.assert_allclose(found.deltas[number], delta)
        np.testing.assert_allclose(found.gradients[f"{number}.weights"], before.T @ delta)
        np.testing.assert_allclose(found.gradients[f"{number}.bias"], delta.sum(axis=0))
    np.testing.assert_allclose(network.hidden_features(X), h1)


@pytest.mark.parametrize(
    "last", [[], [Dense(3, init=np.eye(3))], [Dense(3, "softmax", init=np.eye(3))], ["softmax"]]
)
def test_the_softmax_delta_is_p_less_y_however_the_output_is_written(last):
    classes = np.arange(6) % 3
    found = Network(["identity", *last], "cross_entropy", reduction="sum").backpropagate(X, classes)
    np.testing.assert_allclose(found.scores[-1], X, atol=1e-6)
    np.testing.assert_allclose(found.outputs[-1], softmax(X, axis=1), atol=1e-6)
    np.testing.assert_allclose(found.deltas[-1], softmax(X, axis=1) - np.eye(3)[classes], atol=1e-6)


def test_without_a_hidden_nonlinearity_a_network_is_a_linear_model():
    X = rng.normal(size=(80, 3))
    y = X[:, 0] + rng.normal(size=80)
    options = {"optimizer": "lbfgs", "dtype": "float64", "backend": "numpy", "seed": 0}
    linear = Network([Dense(4, "identity"), Dense(1)], **options).fit(X, y)
    np.testing.assert_allclose(linear.predict(X)[:, 0], LinearRegression().fit(X, y).predict(X), atol=1e-5)
    logistic = Network([Dense(1, "sigmoid")], "binary_cross_entropy", **options).fit(X, y > 0)
    expected = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y > 0).predict_proba(X)[:, 1:]
    np.testing.assert_allclose(logistic.predict(X), expected, atol=1e-5)


def test_the_summary_counts_as_the_textbook_does(tmp_path):
    network = Network([Dense(8, "tanh"), nv.Dropout(0.1), Dense(3, "tanh"), Dense(1)], backend="numpy")
    assert network.build(2).summary().splitlines() == [
        "   Layer                      Output  Parameters",
        "   input                           2",
        "0  Dense(8, activation=tanh)       8          24",
        "1  Dropout(rate=0.1)               8           0",
        "2  Dense(3, activation=tanh)       3          27",
        "3  Dense(1)                        1           4",
        "",
        "Parameters: 55",
        "Capacity: V·D = 12 neurons × 55 weights = 660 (an order of magnitude)",
    ]
    network.fit(X[:, :2], Y[:, 0], epochs=1).save(tmp_path / "model.nervo")
    assert nv.load(tmp_path / "model.nervo").summary().endswith("beside 6 rows")
    assert network.summary(rows=1500).endswith("beside 1,500 rows")


def test_the_summary_counts_shared_weights_once_and_no_running_statistics():
    text = Network([nv.Conv2D(4), nv.BatchNorm(), nv.Flatten(), Dense(2)]).build((5, 5)).summary()
    assert "3 × 3 × 4" in text
    assert f"{36 + 2} neurons × {40 + 8 + 74} weights" in text


def circle_network():
    return Network(
        [Dense(8, "tanh"), Dense(3, "tanh"), Dense(1)], "binary_cross_entropy", nv.Adam(0.03), seed=0
    )


CIRCLES = make_circles(200, noise=0.05, factor=0.4, random_state=0)


def test_hidden_features_let_a_linear_model_tell_circles_apart():
    network = circle_network()
    pipeline = make_pipeline(HiddenFeatures(network, fit_options={"epochs": 50}), LogisticRegression())
    assert cross_val_score(pipeline, *CIRCLES, cv=2).min() > 0.97
    assert len(pipeline.fit(*CIRCLES)[0].model_.history.loss) == 50
    assert network.history is None


def test_a_prefit_model_is_used_as_it_is():
    X, y = CIRCLES
    network, frame = circle_network().fit(X, y, epochs=2), pd.DataFrame(X, columns=["a", "b"])
    features = HiddenFeatures(network, 0, prefit=True).set_output(transform="pandas").fit_transform(frame)
    np.testing.assert_array_equal(features, network.hidden_features(X, 0))
    assert list(features) == [f"hiddenfeatures{unit}" for unit in range(8)]


def test_hidden_features_name_what_is_missing():
    with pytest.raises(TypeError, match="hidden_features method"):
        HiddenFeatures(LinearRegression()).fit(X, Y)
    with pytest.raises(ValueError, match="requires y"):
        HiddenFeatures(circle_network()).fit(X)
    with pytest.raises(ValueError, match="no weights yet"):
        HiddenFeatures(circle_network(), prefit=True).fit(X)
    with pytest.raises(ValueError, match="layer must be from 0 to 2, not 3"):
        circle_network().hidden_features(X, 3)
