import numpy as np
import pytest
from export.runtimes import compiled, session
from parts.table import FLAT

from nervo import Dense, Network, Perceptron, TableRegressor
from nervo.cli import main


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = Network([Dense(2, "tanh")], backend="numpy", seed=0).build(4)
    network.save("model.nervo")
    return network


def test_the_suffix_chooses_the_format(network, tmp_path):
    assert main(["export", "model.nervo", "-o", "model.ONNX", "--dtype", "float64"]) == 0
    (actual,) = session(tmp_path / "model.ONNX").run(None, {"x": FLAT})
    np.testing.assert_allclose(actual, network.predict(FLAT), 1e-4)
    assert main(["export", "model.nervo", "-o", "model.c", "--prefix", "pump"]) == 0
    assert hasattr(compiled(tmp_path / "model.c"), "pump_predict")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o link.onnx", "never overwrites"),
        ("-o model.txt", "Name a .onnx or .c file"),
        ("-o model.onnx --prefix pump", "--prefix is for a .c file"),
        ("-o model.c --prefix 7up", "must be a C name"),
        ("-o nowhere/model.c", "Cannot write"),
        ("", "--output"),
    ],
)
def test_a_refusal_writes_nothing(arguments, message, network, tmp_path, capsys):
    (tmp_path / "link.onnx").symlink_to("model.nervo")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["export", "model.nervo", *arguments.split()]) != 0
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("model", [Network([Dense(1)]), Perceptron(), TableRegressor()])
def test_an_unfitted_model_is_refused(model, tmp_path, capsys):
    model.save(tmp_path / "model.nervo")
    assert main(["export", str(tmp_path / "model.nervo"), "-o", str(tmp_path / "model.c")]) == 1
    assert "before it was fitted" in capsys.readouterr().err
