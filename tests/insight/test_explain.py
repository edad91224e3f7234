import itertools

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from insight.shops import CITY, MONEY, grades

import nervo
from nervo import DataError, Dense, MLPClassifier, MLPRegressor, Network

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)


def interpreted(layers, width, **options):
    return Network(layers, seed=0, dtype="float64", backend="numpy", **options).build(width)


@pytest.mark.parametrize("width", [1, 3, 20])
def test_a_linear_model_gets_its_exact_attributions(width):
    X = RNG.normal(3, 2, (50, width))
    network = interpreted([Dense(1)], width).fit(X, X.sum(axis=1), epochs=1)
    found = network.explain(X)
    np.testing.assert_allclose(
        found.values, (X - X.mean(axis=0)) * network.weights["0.weights"].T, atol=1e-12
    )
    assert found.baseline == pytest.approx(network.predict(X).mean())


def shapley_by_definition(predict, row, background):
    gains = np.zeros(len(row))
    orders = list(itertools.permutations(range(len(row))))
    for order in orders:
        mixed = background.copy()
        for column in order:
            before = predict(mixed).mean()
            mixed[:, column] = row[column]
            gains[column] += predict(mixed).mean() - before
    return gains / len(orders)


def test_few_columns_get_shapley_values_by_their_definition():
    network, X = interpreted([Dense(8, "tanh"), Dense(1)], 4), 2 * RNG.normal(size=(4, 4))
    expected = shapley_by_definition(network.predict, X[0], X[1:])
    np.testing.assert_allclose(network.explain(X[:1], background=X[1:]).values[0], expected, atol=1e-12)


def test_sampling_is_exact_for_pairs_and_close_beyond():
    X, zero = RNG.normal(size=(5, 12)), np.zeros((1, 12))
    products = interpreted([lambda x: x[:, :1] * x[:, 1:2] + x[:, 2:3] ** 2], 12).explain(X, background=zero)
    np.testing.assert_allclose(products.values[:, :3].T, [*[X[:, 0] * X[:, 1] / 2] * 2, X[:, 2] ** 2])
    assert not products.values[:, 3:].any()
    network = interpreted([Dense(8, "tanh"), Dense(1)], 12)
    rough, exact = (network.explain(X, background=zero, permutations=n).values for n in (16, 256))
    assert 0 < np.linalg.norm(rough - exact) < 0.1 * np.linalg.norm(exact)


@settings(max_examples=15)
@given(st.integers(1, 12), st.integers(1, 3), st.integers(1, 4), st.integers(1, 9))
def test_attributions_always_add_up(width, outputs, background_rows, permutations):
    network = interpreted([Dense(5, "relu"), Dense(outputs, "sigmoid")], width)
    X, background = np.split(np.random.default_rng(width).normal(size=(3 + background_rows, width)), [3])
    found = network.explain(X, background=background, permutations=permutations)
    np.testing.assert_allclose(found.baseline + found.values.sum(axis=1), np.squeeze(network.predict(X)))
    np.testing.assert_allclose(found.baseline, np.squeeze(network.predict(background).mean(axis=0)))


def test_a_table_is_explained_by_its_own_columns(table_regressor, new_shops):
    X = new_shops[0]
    found = table_regressor.explain(X)
    assert found.columns == X.columns
    np.testing.assert_allclose(found.baseline + found.values.sum(axis=1), table_regressor.predict(X))
    ident, size, city, cost, noise = found.values.T
    assert not ident.any() and abs(noise).mean() < 0.3
    assert np.polyfit(X["size"], size, 1)[0] == pytest.approx(3, rel=0.1)
    assert np.polyfit(X[MONEY], cost, 1)[0] == pytest.approx(-0.02, rel=0.1)
    beijing = (X[CITY] == "北京").to_numpy()
    assert city[beijing].mean() - city[~beijing].mean() == pytest.approx(10, rel=0.1)


def test_one_row_of_a_loaded_model_is_explained_as_in_a_batch(table_classifier, new_shops, tmp_path):
    X = new_shops[0]
    table_classifier.save(tmp_path / "model")
    batch, alone = table_classifier.explain(X), nervo.load(tmp_path / "model").explain(X[7])
    np.testing.assert_allclose(batch.baseline + batch.values.sum(axis=1), table_classifier.predict_proba(X))
    np.testing.assert_allclose(alone.values[0], batch.values[7], atol=1e-12)
    assert alone.account(0).output == f"probability of {table_classifier.predict(X[7])[0]}"


def test_an_account_is_of_the_predicted_class(mlp_classifier, plane, tmp_path):
    mlp_classifier.save(tmp_path / "model")
    found = nervo.load(tmp_path / "model").explain([[0.0, 0.1], [3.0, 0.0]])
    assert found.baseline == pytest.approx(mlp_classifier.predict_proba([plane[0].mean(axis=0)])[0, 1])
    for row, label in enumerate(["in", "out"]):
        account = found.account(row)
        assert account.output == f"probability of {label}" and account.prediction > 0.5
        assert account.baseline + sum(x.amount for x in account.reasons) == pytest.approx(account.prediction)
    assert found.account(1).reasons[0].column == "x0"


def test_a_perceptron_and_sparse_rows_are_explained(plane, mlp_classifier):
    X = plane[0]
    model = nervo.Perceptron(pocket=True).fit(X, X[:, 0] > X[:, 1])
    np.testing.assert_allclose(model.explain(X).values, (X - X.mean(axis=0)) * model.coef_, atol=1e-9)
    sparse = mlp_classifier.explain(scipy.sparse.csr_matrix(X))
    np.testing.assert_array_equal(sparse.values, mlp_classifier.explain(X).values)


def test_it_converts_to_shap_and_agrees_with_it(mlp_classifier, plane, table_classifier, new_shops):
    shap = pytest.importorskip("shap")
    X, background = plane[0][:3], plane[0][3:13]
    theirs = shap.KernelExplainer(lambda x: mlp_classifier.predict_proba(x)[:, 1], background)(X, silent=True)
    ours = mlp_classifier.explain(X, background=background).to_shap()
    for name in ("values", "base_values", "data"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    assert table_classifier.explain(new_shops[0][:2]).to_shap()[1, CITY, 0].data == new_shops[0][CITY][1]


def test_importance_ranks_the_true_columns_first(table_regressor, table_classifier, new_shops):
    X, sales = new_shops
    found = table_regressor.importance(X, sales)
    assert found.columns[:3] == ["size", CITY, MONEY]
    # Shuffling an independent term of variance v adds 2v to the squared error.
    assert found.values[0] == pytest.approx(2 * np.var(3 * X["size"].to_numpy()) / sales.var(), rel=0.15)
    assert abs(found.values[3:]).max() < 0.005
    assert table_classifier.importance(X, grades(sales)).columns[:3] == ["size", CITY, MONEY]


def test_effects_follow_the_formula(table_regressor, new_shops):
    size, city = (table_regressor.effect(new_shops[0], column) for column in (1, CITY))
    assert np.polyfit(size.values, size.prediction, 1)[0] == pytest.approx(3, rel=0.1)
    means = dict(zip(city.values, city.prediction, strict=True))
    assert means["北京"] - means["Rome"] == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.effect(X, "id"), "does not use column 'id'"),
        (lambda model, X, y: model.effect(X, "sise"), "no column 'sise'"),
        (lambda model, X, y: model.importance(X, y[1:]), "300 rows"),
        (lambda model, X, y: model.importance(X[:1], y[:1]), "at least two"),
        (lambda model, X, y: model.diagnose(X, y * np.nan), "gap"),
        (lambda model, X, y: model.explain(X[:0]), "no rows"),
        (lambda model, X, y: model.trace(X, y, row=300), "from 0 to 299"),
        (lambda *_: interpreted([Dense(1)], 2).explain([[1, 2]]), "background="),
        (lambda *_: interpreted([Dense(1)], 2001).explain(np.eye(2, 2001)), "up to 2,000 columns"),
    ],
)
def test_bad_input_is_refused(table_regressor, new_shops, call, message):
    with pytest.raises(DataError, match=message):
        call(table_regressor, *new_shops)


KINDS = {
    "multilabel": lambda X: (MLPClassifier((4,), max_iter=3), (X[:, :3] > 0) * 1),
    "hinge": lambda X: (MLPClassifier((4,), loss="hinge", max_iter=3), X[:, :3].argmax(axis=1)),
    "gaussian": lambda X: (MLPRegressor("gaussian", (4,), max_iter=3), X[:, :2]),
    "two softmax outputs": lambda X: (
        interpreted([Dense(2)], 4, loss="cross_entropy"),
        np.eye(2)[(X[:, 0] > 0) * 1],
    ),
    "own loss": lambda X: (
        interpreted([Dense(2)], 4, loss=lambda y, s: (y - s[:, :1] * s[:, 1:]) ** 2),
        X[:, 0],
    ),
    "perceptron": lambda X: (nervo.Perceptron(pocket=True), X[:, :3].argmax(axis=1)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_output_is_explained_and_reported(kind, tmp_path):
    X = RNG.normal(size=(32, 4))
    model, y = KINDS[kind](X)
    X = pl.DataFrame(X, list("abcd"))
    found = model.fit(X, y).explain(X)
    assert found.columns == list("abcd")
    np.testing.assert_allclose(found.baseline + found.values.sum(axis=1), found.prediction, atol=1e-9)
    np.testing.assert_allclose(model.predict_float64(X), found.prediction, atol=1e-9)
    model.report(X, y, tmp_path / "page.html")
    assert "The worst predictions" in (tmp_path / "page.html").read_text(encoding="utf-8")
