"""A file may say anything, with a checksum to match. It is refused, or else it is a model that works."""

import os
import pickle
import random
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from sklearn.exceptions import NotFittedError
from storage import forgery
from storage.make_fixtures import FOLDER, KINDS, answers

import nervo
from nervo import DataError, ModelFileError
from nervo.storage import container

SEEDS = int(os.environ.get("NERVO_FUZZ_SEEDS", 50))


def shapes(kind, model):
    return {method: values.shape for method, values in answers(kind, model).items()}


@pytest.mark.parametrize("kind", KINDS)
def test_mutated_files(kind, tmp_path):
    original = forgery.read(FOLDER / f"{kind}.nervo")
    expected = shapes(kind, nervo.load(forgery.write(tmp_path / "same.nervo", *original)))
    outcomes = set()
    for seed in range(SEEDS):
        path = forgery.write(tmp_path / f"seed{seed}.nervo", *forgery.mutated(*original, seed))
        try:
            model = nervo.load(path)
        except ModelFileError as error:
            assert "checksum" not in str(error) and "MemoryError" not in str(error)
            outcomes.add("refused")
            continue
        try:
            with np.errstate(all="ignore"):
                assert shapes(kind, model) == expected, seed
            outcomes.add("works")
        except (DataError, NotFittedError):  # a sound model, though of other columns or not yet fitted
            pass
    assert outcomes == {"refused", "works"}


def test_damaged_bytes_never_change_a_prediction(tmp_path):
    content, rng = (FOLDER / "perceptron.nervo").read_bytes(), random.Random(0)
    flipped = [
        content[:n] + bytes([x ^ 1 << rng.randrange(8)]) + content[n + 1 :] for n, x in enumerate(content)
    ][::3]
    for damaged in flipped + [content[:n] for n in range(0, len(content), 11)]:
        (tmp_path / "model").write_bytes(damaged)
        try:
            model = nervo.load(tmp_path / "model")
        except ModelFileError:
            continue
        assert len(damaged) == len(content)  # the format's number can fall to 0
        np.testing.assert_array_equal(model.coef_, nervo.load(FOLDER / "perceptron.nervo").coef_)


def test_foreign_and_newer_files(tmp_path):
    for content in b"", b"a,b\n1,2\n", pickle.dumps([1]), safetensors.numpy.save({"w": np.ones(3)}):
        (tmp_path / "foreign").write_bytes(content)
        with pytest.raises(ModelFileError, match="is not a nervo model"):
            nervo.load(tmp_path / "foreign")
    with pytest.raises(ModelFileError, match=r"in format 2, .* Upgrade nervo"):
        nervo.load(forgery.write(tmp_path / "newer", {}, {}, version="2"))


@pytest.mark.parametrize(
    ("kind", "field", "value", "complaint"),
    [
        ("mlp_classifier", "classes_", {"labels": ["a", "b"]}, "classes do not match"),
        ("mlp_classifier", "n_features_in_", 1, "do not match the columns"),
        ("mlp_regressor", "n_outputs_", 2, "outputs do not match"),
        ("mlp_regressor", "predict", {"function": "relu"}, "hide a method"),
        ("perceptron", "classes_", {"labels": ["a", "b"]}, "classes do not match"),
        ("hidden_features", "layer", 7, "no hidden layer 7"),
        ("table_classifier", "networks_", [], "no networks"),
        ("table_regressor", "heads_", [], "no targets"),
        ("network", "input_shape", {"tuple": [10**6]}, "weights do not fit"),
    ],
)
def test_fields_that_disagree(kind, field, value, complaint, tmp_path):
    tree, tensors = forgery.read(FOLDER / f"{kind}.nervo")
    tree["object"][1][field] = value
    with pytest.raises(ModelFileError, match=complaint):
        nervo.load(forgery.write(tmp_path / "model", tree, tensors))


@pytest.mark.parametrize(
    ("tree", "complaint"),
    [
        ({"function": "eval"}, "KeyError"),
        ({"call": ["Popen", ["true"], {}]}, "KeyError"),
        ("[" * 300 + "]" * 300, "nested over 200"),
        ("[" * 10**5 + "]" * 10**5, "RecursionError"),
        ({"labels": ["x" * 10**5, *[""] * 10**4]}, "too much room"),
        ({"call": ["Weights", [{"dict": [["w", 1]]}, "S2000000000"], {}]}, "dtype"),
        ({"node": [[["negative", [-1], []]], [["", 0]], []]}, "not the number of an earlier entry"),
        ({"tuple": {"tensor": "empty"}}, "a tensor of float64"),
    ],
    ids=range(8),
)
def test_a_small_file_cannot_run_code_or_fill_the_memory(tree, complaint, tmp_path):
    path = forgery.write(
        tmp_path / "model", tree, {"empty": np.zeros((10**12, 0))} if "tuple" in tree else {}
    )
    tracemalloc.start()
    try:
        with pytest.raises(ModelFileError, match=complaint):
            nervo.load(path)
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()


def test_one_formula_used_many_times_runs_out_of_its_allowance(tmp_path, monkeypatch):
    tree, tensors = forgery.read(FOLDER / "custom_parts.nervo")
    tree["object"][1]["blueprint"]["call"][2]["layers"]["tuple"][1:1] = [{"same_formula": 0}] * 1000
    monkeypatch.setattr(container, "MOST_TRACED_NODES", 2000)
    with pytest.raises(ModelFileError, match="too many operations to trace"):
        nervo.load(forgery.write(tmp_path / "model", tree, tensors))


def test_loading_compiles_nothing(monkeypatch):
    monkeypatch.setattr("nervo.training.runtime.prepare", pytest.fail)
    assert all(nervo.load(FOLDER / f"{kind}.nervo") is not None for kind in KINDS)
