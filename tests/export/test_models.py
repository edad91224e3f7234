import importlib.util
import subprocess

import numpy as np
import pytest
from export.runtimes import assert_alike, both_formats, compiled, run_onnx
from parts.table import BUILT_IN, CLASSES, CUSTOM, FLAT, LABELS, NUMBERS
from sklearn.exceptions import NotFittedError

from nervo import Dense, ExportError, MLPClassifier, MLPRegressor, Network, Perceptron, TableRegressor, export
from nervo.parts.names import describe

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NAMES = np.array(["ant", "bée", "cat"])[CLASSES]
PREDICTING = [case for case in BUILT_IN + CUSTOM if "loss" in case.options or len(case.layers) > 1]


@both_formats
@pytest.mark.parametrize("case", PREDICTING, ids=lambda case: describe(case.part)[:40])
def test_every_part_that_predicts(run, case, tmp_path):
    network = case.fit(case.network(backend="numpy"), epochs=1)
    assert_alike(run(network, tmp_path, case.X), {"prediction": network.predict(case.X)})


def mlp(kind, **options):
    return kind(
        hidden_layer_sizes=5, max_iter=20, learning_rate_init=0.1, random_state=0, n_jobs=1, **options
    )


ESTIMATORS = {
    "classes": (mlp(MLPClassifier, activation="gelu"), NAMES),
    "two classes": (mlp(MLPClassifier), CLASSES > 0),
    "labels": (mlp(MLPClassifier), LABELS),
    "margins": (mlp(MLPClassifier, loss="hinge"), CLASSES * 10),
    "value": (mlp(MLPRegressor), NUMBERS[:, 0]),
    "values and spreads": (mlp(MLPRegressor, loss="gaussian"), NUMBERS),
    "perceptron": (Perceptron(pocket=True), CLASSES > 0),
    "perceptrons": (Perceptron(pocket=True), NAMES.astype(object)),
}


@both_formats
@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators(run, name, tmp_path):
    model, y = ESTIMATORS[name]
    model.fit(FLAT, y)
    methods = {"predict_proba": "probabilities", "decision_function": "scores"}
    more = {
        output: getattr(model, method)(FLAT) for method, output in methods.items() if hasattr(model, method)
    }
    assert_alike(run(model, tmp_path, FLAT), {"label" if more else "prediction": model.predict(FLAT), **more})


@both_formats
def test_a_float64_model_can_be_narrowed(run, tmp_path):
    network = Network([Dense(4, "mish"), Dense(1)], dtype="float64", seed=0).build(4)
    outputs = run(network, tmp_path, FLAT, dtype="float32")
    assert outputs["prediction"].dtype == np.float32
    assert_alike(outputs, {"prediction": network.predict(FLAT)})


def test_onnx_takes_any_number_of_rows(tmp_path):
    network = Network([Dense(2)]).build(4)
    assert [run_onnx(network, tmp_path, FLAT[:n])["prediction"].shape for n in (0, 1)] == [(0, 2), (1, 2)]


def test_c_files_link_together_and_allocate_nothing(tmp_path):
    for prefix in "one", "two":
        Network([Dense(2, "tanh")]).build(4).to_c(tmp_path / f"{prefix}.c", prefix=prefix)
        assert hasattr(compiled(tmp_path / f"{prefix}.c"), f"{prefix}_predict")
        assert "alloc" not in (tmp_path / f"{prefix}.c").read_text()
    subprocess.run(["cc", "-shared", "-fPIC", "one.c", "two.c", "-o", "both.so"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("write", [export.to_onnx, export.to_c])
def test_a_refusal_leaves_the_old_file(write, tmp_path):
    (path := tmp_path / "model").write_text("old")
    for model in MLPClassifier(), Perceptron(), TableRegressor(), Network([Dense(1)]):
        with pytest.raises(NotFittedError):
            write(model, path)
    with pytest.raises(ExportError, match="not a str"):
        write("model.nervo", path)
    with pytest.raises(ValueError, match="dtype must be"):
        write(Network([Dense(1)]).build(1), path, dtype="float16")
    assert [x.read_text() for x in tmp_path.iterdir()] == ["old"]


def test_a_bad_prefix_and_a_missing_extra(tmp_path, monkeypatch):
    network = Network([Dense(1)]).build(1)
    with pytest.raises(ExportError, match="prefix must be a C name"):
        network.to_c(tmp_path / "model.c", prefix="my model")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ExportError, match=r"\[onnx\]"):
        network.to_onnx(tmp_path / "model.onnx")
