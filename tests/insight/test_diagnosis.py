"""Each diagnosis fires on a network built to have that fault, and its remedy cures it."""

import numpy as np
import pytest

import nervo
from nervo import Adam, Dense, MLPClassifier, MLPRegressor, Network, Normal

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X, NEW_X = RNG.normal(size=(2, 600, 4))
NOISE, NEW_NOISE = RNG.normal(size=(2, 600))


def formula(x):
    return x[:, 0] + np.sin(2 * x[:, 1]) + 0.5 * x[:, 2] * x[:, 3]


def diagnosis(
    layers, rate=0.003, scale=1, noise=0.1, rows=600, epochs=60, truth=formula, penalty=None, **fit
):
    network = Network([*layers, Dense(1)], optimizer=Adam(rate), penalty=penalty, seed=0, n_jobs=1)
    network.fit(X[:rows] * scale, (truth(X) + noise * NOISE)[:rows], epochs=epochs, **fit)
    return network.diagnose(NEW_X * scale, truth(NEW_X) + noise * NEW_NOISE)


def relus(depth=2, units=32, **options):
    return [Dense(units, "relu", **options)] * depth


# The fault, a fit that has it, and the same fit with the remedy applied.
FAULTS = {
    "vanishing_gradients": (
        {"layers": [Dense(16, "sigmoid")] * 10, "epochs": 5},
        {"layers": relus(init="he")},
    ),
    "exploding_gradients": ({"layers": relus(init=Normal(100))}, {"layers": relus()}),
    "saturation": ({"layers": [Dense(32, "tanh", init=Normal(100))]}, {"layers": [Dense(32, "tanh")]}),
    "dead_units": ({"layers": relus(bias=-10.0)}, {"layers": relus()}),
    "unscaled_inputs": ({"layers": relus(), "scale": np.array([1, 1000, 1, 1])}, {"layers": relus()}),
    "learning_rate_high": ({"layers": relus(), "rate": 0.3}, {"layers": relus(), "rate": 0.01}),
    "learning_rate_low": ({"layers": relus(), "rate": 1e-5}, {"layers": relus(), "rate": 1e-3}),
    "overfitting": (
        {"layers": relus(), "noise": 1, "rows": 100, "epochs": 1000},
        {"layers": relus(), "noise": 1, "rows": 100, "epochs": 1000, "validation": 0.2},
    ),
    "too_many_weights": (
        {"layers": relus(), "noise": 1, "rows": 100, "epochs": 1000},
        {"layers": relus(), "noise": 1, "rows": 100, "epochs": 1000, "validation": 0.2},
    ),
    "underfitting": ({"layers": relus(1, 1), "rate": 0.02}, {"layers": relus(), "rate": 0.02}),
    "penalty_too_strong": (
        {"layers": relus(), "penalty": nervo.L2(1.0)},
        {"layers": relus(), "penalty": nervo.L2(1e-5)},
    ),
    "unscaled_targets": (
        {"layers": relus(), "truth": lambda x: 1e4 * formula(x) + 1e5},
        {"layers": relus()},
    ),
    "no_gain_over_constant": (
        {"layers": relus(), "truth": lambda x: 0 * x[:, 0], "validation": 0.2},
        {"layers": relus(), "validation": 0.2},
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_its_remedy_cures_it(fault):
    sick, cured = (diagnosis(**options) for options in FAULTS[fault])
    assert fault in [finding.code for finding in sick.problems], sick
    assert fault not in cured and not cured.problems, cured
    assert cured.loss < sick.loss
    assert sick.findings[0].code == {"overfitting": "too_many_weights"}.get(fault, fault)


def test_one_far_row_is_not_blamed_on_the_training():
    network = Network([*relus(), Dense(1)], optimizer=Adam(0.003), seed=0, n_jobs=1)
    far = NEW_X.copy()
    far[7, 0] = 300
    (finding,) = network.fit(X, formula(X), epochs=60).diagnose(far, formula(NEW_X)).findings
    assert finding.code == "wild_predictions" and "just 1 row of these 600" in finding.message


def test_a_classifier_too_small_for_a_circle_underfits(mlp_classifier, plane):
    small = MLPClassifier((1,), "tanh", learning_rate_init=0.03, tol=1e-3, random_state=0).fit(*plane)
    assert [finding.code for finding in small.diagnose(*plane).findings] == ["underfitting"]
    assert not mlp_classifier.diagnose(*plane).findings


def test_a_linear_truth_gets_a_note_and_no_alarm():
    found = diagnosis(relus(), truth=lambda x: x[:, 0] - x[:, 1], noise=0.5, validation=0.2)
    assert "no_gain_over_linear" in found and not found.problems
    assert repr(found).startswith("No problem found.\nNote: It has no clear gain over a linear model")


def test_a_finding_says_where():
    layers = [Dense(32, "relu"), Dense(32, "relu", bias=-10.0)]
    dead = diagnosis(layers).findings[0]
    assert dead.layers == (1,) and "In layer 1, 100% of the units" in dead.message
    assert "x1 " in diagnosis(**FAULTS["unscaled_inputs"][0]).findings[0].message


def test_activations_are_seen_as_layers_of_their_own_and_inside_a_users_layer():
    def custom(x, scope):
        return np.tanh(x @ scope.weight("w", (4, 8), Normal(100)) + scope.weight("b", (8,), 0.0))

    for layers in ([custom], [Dense(8, init=Normal(100)), "tanh"]):
        network = Network([*layers, Dense(1)], seed=0).build(4)
        assert network.diagnose(X, formula(X)).health.saturated[0, 0] > 0.9


def test_an_estimator_is_advised_in_its_own_parameters():
    model = MLPRegressor(learning_rate_init=1e-6, max_iter=30, random_state=0).fit(X, formula(X))
    assert "Multiply learning_rate_init" in repr(model.diagnose(NEW_X, formula(NEW_X)))


def test_class_weights_and_quantiles_are_not_mistaken_for_faults():
    rare, new_rare = X[:, 0] + NOISE > 2, NEW_X[:, 0] + NEW_NOISE > 2
    balanced = MLPClassifier(class_weight="balanced", max_iter=60, random_state=0).fit(X, rare)
    assert not balanced.diagnose(NEW_X, new_rare).problems
    upper = MLPRegressor(nervo.Quantile(0.95), random_state=0).fit(X, X[:, 0] + NOISE)
    assert not upper.diagnose(NEW_X, NEW_X[:, 0] + NEW_NOISE).problems


def test_a_perceptron_is_diagnosed_too():
    side, new_side = X[:, 0] > 0.3, NEW_X[:, 0] > 0.3
    assert not nervo.Perceptron(pocket=True).fit(X, side).diagnose(NEW_X, new_side).findings
    assert "underfitting" in nervo.Perceptron(max_updates=2).fit(X, side).diagnose(NEW_X, new_side)
