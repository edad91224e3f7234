"""Run exported files as their users would: under onnxruntime, and through a C compiler."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
DTYPES = {"float": np.float32, "double": np.float64, "int32_t": np.int32, "uint8_t": np.bool_}


def session(model):
    model = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model.read_bytes()
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def compiled(path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = path.with_suffix(".so")
    subprocess.run(["cc", *STRICT, "-shared", "-fPIC", path, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(library)


def listed(library, name):
    """An array of strings that ends with NULL."""
    texts = ctypes.cast(getattr(library, name), ctypes.POINTER(ctypes.c_char_p))
    return [texts[n].decode() for n in range(next(n for n in range(10**6) if texts[n] is None))]


def run_onnx(model, folder, X, **options):
    """The outputs by name, from an array or from a dict of columns."""
    model.to_onnx(path := folder / "model.onnx", **options)
    runtime = session(path)
    dtypes = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}
    given = X if isinstance(X, dict) else {"x": X}
    feed = {x.name: np.asarray(given[x.name], dtypes[x.type]) for x in runtime.get_inputs()}
    return {y.name: value for y, value in zip(runtime.get_outputs(), runtime.run(None, feed), strict=True)}


def run_c(model, folder, X, **options):
    """As `run_onnx`, but each row's outputs are flat and labels are text."""
    model.to_c(path := folder / "model.c", **options)
    library, signature = compiled(path), re.search(r"void nervo_predict\((.*)\);", path.read_text())[1]
    parameters = re.findall(r"(\w+) (\w+)\[(\d+)\]", signature)
    if isinstance(X, dict):
        numbers, texts = (listed(library, f"nervo_{kind}_columns") for kind in ("number", "text"))
        rows = [
            (
                (ctypes.c_double * len(numbers))(*(X[name][row] for name in numbers)),
                (ctypes.c_char_p * len(texts))(*(X[name][row].encode() or None for name in texts)),
            )
            for row in range(len(next(iter(X.values()))))
        ]
    else:
        rows = [(row.ctypes,) for row in np.ascontiguousarray(X, DTYPES[parameters.pop(0)[0]])]
    outputs = {name: np.empty((len(rows), int(size)), DTYPES[kind]) for kind, name, size in parameters}
    for number, row in enumerate(rows):
        library.nervo_predict(*row, *(y[number].ctypes for y in outputs.values()))
    for name in outputs:
        if hasattr(library, f"nervo_{name}_names"):
            outputs[name] = np.array(listed(library, f"nervo_{name}_names"))[outputs[name]]
    return outputs


both_formats = pytest.mark.parametrize("run", [run_onnx, run_c], ids=["onnx", "c"])


def assert_alike(outputs, expected, slack=1e-6):
    """Within 1e-4, relative. `slack`, a share of the largest value, is for sums that nearly cancel."""
    assert list(outputs) == list(expected)
    for name, values in expected.items():
        actual = outputs[name].reshape(values.shape)
        if name.startswith("label"):
            assert actual.astype(str).tolist() == values.astype(str).tolist()
        else:
            np.testing.assert_allclose(
                actual, values, 1e-4, 0 if "prob" in name else slack * abs(values).max()
            )
