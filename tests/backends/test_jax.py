"""The path that a GPU takes, run on JAX's CPU device."""

import random
import sys

import numpy as np
import pytest
import scipy.sparse
from backends.harness import Case
from backends.random_graphs import Grower
from parts.table import BUILT_IN, CLASSES, CUSTOM, FLAT, NUMBERS

import nervo
from nervo import Dense, DeviceError, MLPClassifier, MLPRegressor, Network, backends
from nervo.backends import Target, devices
from nervo.parts.names import describe

jax = pytest.importorskip("jax")
JaxProgram = pytest.importorskip("nervo.backends.jax").JaxProgram
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
REFERENCE = {"backend": "numpy", "dtype": "float64"}


@pytest.fixture(autouse=True, scope="module")
def _compile_quickly():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def _pretend(patch, gpu):
    """Let JAX's CPU device stand in for a GPU, or hide any real one."""
    processor = jax.devices("cpu")
    patch.setattr(
        jax,
        "local_devices",
        lambda backend: processor if gpu or backend == "cpu" else jax.devices("no such platform"),
    )
    backends.prepare.cache_clear()


@pytest.fixture
def gpu(monkeypatch):
    _pretend(monkeypatch, gpu=True)
    yield
    backends.prepare.cache_clear()


def small(**options):
    return Network([Dense(5, "tanh"), nervo.Dropout(0.2), Dense(3)], seed=0, **options)


@pytest.mark.parametrize("case", BUILT_IN + CUSTOM, ids=lambda case: describe(case.part)[:40])
def test_every_part_trains_as_on_the_reference(case):
    ours, reference = case.network(backend="jax"), case.network(**REFERENCE)
    for network in ours, reference:
        case.fit(network, batch_size=7)
    np.testing.assert_allclose(ours.history.loss, reference.history.loss, 1e-5)
    for name, weights in reference.weights.items():
        np.testing.assert_allclose(ours.weights[name], weights, 1e-5, 1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_agree_with_the_reference(seed):
    case = Case(Target("jax", "float64", 3, members=[None, 2][seed % 2]), np.random.default_rng(seed))
    grower = Grower(random.Random(seed), case)
    for _ in range(10):
        grower.grow()
    grower.finish()
    batches = case.batches(3, period=7, length=14)
    actual, expected = (case.run(case.program(backend=name), batches) for name in ("jax", "numpy"))
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, 1e-9, 1e-9, strict=True)


def test_sparse_rows_and_validation(gpu):
    X = scipy.sparse.csr_array(FLAT * (FLAT > 0.3))
    ours, reference = (
        small(**options).fit(X, NUMBERS, epochs=4, batch_size=8, validation=0.25)
        for options in ({"device": "gpu", "dtype": "float64"}, REFERENCE)
    )
    np.testing.assert_allclose(ours.history.validation, reference.history.validation, 1e-10)
    np.testing.assert_allclose(ours.predict(X), reference.predict(X), 1e-10)


def test_members_are_batched_and_data_is_sent_once(gpu, monkeypatch):
    sent, device_put = [], jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda x, device: sent.append(x) or device_put(x, device))
    options = {"seeds": 3, "epochs": 5, "batch_size": 7, "on_epoch": lambda *_: None}
    ours = small(device="gpu").fit_many(FLAT, NUMBERS, **options)
    assert sum("x" in arrays for arrays in sent) == 1
    assert [arrays["0.weights"].shape for arrays in sent if "x" not in arrays] == [(4, 5, 3)] * 5
    for network, reference in zip(ours, small(**REFERENCE).fit_many(FLAT, NUMBERS, **options), strict=True):
        np.testing.assert_allclose(network.weights["0.weights"], reference.weights["0.weights"], 1e-5, 1e-6)


def test_a_table_model_trains_its_members_together(gpu, monkeypatch, tmp_path):
    widths, bind = [], JaxProgram.bind
    monkeypatch.setattr(
        JaxProgram, "bind", lambda x, state: widths.append(x.target.members) or bind(x, state)
    )
    X = np.random.default_rng(0).normal(size=(203, 2))  # folds of unequal lengths
    model = nervo.TableRegressor("fast", device="gpu", random_state=0).fit(X, X[:, 0])
    assert max(filter(None, widths)) > 1 and model.scores_["r2"] > 0.9
    expected = model.predict(X)
    model.save(tmp_path / "model")
    _pretend(monkeypatch, gpu=False)
    np.testing.assert_allclose(nervo.load(tmp_path / "model").predict(X), expected, 1e-4, 1e-5)


def test_a_refilled_buffer_is_sent_again(gpu):
    models = [MLPRegressor(hidden_layer_sizes=3, random_state=0, device=x) for x in ("gpu", "cpu")]
    for model in models:
        X = FLAT.copy()
        for _ in range(3):
            model.partial_fit(X, NUMBERS[:, 0])
            X *= -2
    np.testing.assert_allclose(models[0].predict(FLAT), models[1].predict(FLAT), 1e-9)


def test_an_interrupt_keeps_the_finished_epochs():
    case = Case(Target("jax"))
    count = case.state()
    case.update(count, count + 1)
    state, polls = {"w0": np.zeros((), np.float32)}, iter(range(3))
    with pytest.raises(StopIteration):
        case.program().bind(state).run({}, case.batches(1, period=2, length=20), poll=lambda: next(polls))
    assert state["w0"] == 6


def test_models_move_between_devices(gpu, monkeypatch, tmp_path):
    trained = {}
    for device in "gpu", "cpu":
        trained[f"network-{device}"] = small(device=device).fit(FLAT, NUMBERS, epochs=2)
        trained[f"mlp-{device}"] = MLPClassifier(3, max_iter=2, device=device).fit(FLAT, CLASSES)
    expected = {name: getattr(x, "predict_proba", x.predict)(FLAT) for name, x in trained.items()}
    for name, model in trained.items():
        model.save(tmp_path / name)
        loaded = nervo.load(tmp_path / name)
        loaded.device = "gpu"
        _pretend(monkeypatch, gpu=name.endswith("cpu"))
        np.testing.assert_allclose(
            getattr(loaded, "predict_proba", loaded.predict)(FLAT), expected[name], 1e-5, 1e-6
        )


@pytest.mark.parametrize("model", [small(device="gpu"), MLPRegressor(device="gpu")], ids=["network", "mlp"])
def test_a_missing_gpu_is_a_clear_error(model, monkeypatch):
    _pretend(monkeypatch, gpu=False)
    with pytest.raises(DeviceError, match="finds no GPU"):
        model.fit(FLAT, NUMBERS)
    monkeypatch.setitem(sys.modules, "jax", None)
    assert not devices.has_gpu()
    with pytest.raises(DeviceError, match=r"pip install '\.\[gpu\]'"):
        model.fit(FLAT, NUMBERS)


def test_bad_devices_are_refused():
    with pytest.raises(ValueError, match="device"):
        small(device="cuda")
    with pytest.raises(ValueError, match="cannot run on a GPU"):
        small(device="gpu", backend="numpy")
