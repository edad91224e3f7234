"""scikit-learn's own tests of its MLP, run on nervo's classes."""

import pytest
import sklearn.neural_network
from sklearn.neural_network.tests import test_mlp as suite

import nervo

EXCEPTIONS = {
    "test_gradient": "calls the private _loss_grad_lbfgs",
    "test_learning_rate_warmstart": "reads the private _optimizer",
    "test_adaptive_learning_rate": "reads the private _optimizer",
    "test_n_iter_no_change": "reads the private _no_improvement_count",
    "test_n_iter_no_change_inf": "reads the private _no_improvement_count",
    "test_mlp_diverging_loss": "asserts that a fit which diverged returns as if trained",
}
SWAPS = {
    getattr(sklearn.neural_network, name): getattr(nervo, name) for name in ("MLPClassifier", "MLPRegressor")
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
globals().update(
    {name: x for name, x in vars(suite).items() if name.startswith("test_") and name not in EXCEPTIONS}
)


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def _swap_classes(monkeypatch, request):
    """In the module's globals, and where a test is parametrised by class."""
    for theirs, ours in SWAPS.items():
        monkeypatch.setattr(suite, theirs.__name__, ours)
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    for name, value in parameters.items():
        if isinstance(value, type) and value in SWAPS:
            request.node.funcargs[name] = SWAPS[value]


@pytest.mark.parametrize("Estimator", SWAPS)
def test_the_classes_are_swapped(Estimator):
    assert Estimator in SWAPS.values()
    assert (suite.MLPClassifier, suite.MLPRegressor) == (nervo.MLPClassifier, nervo.MLPRegressor)
