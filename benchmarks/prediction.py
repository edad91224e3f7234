"""Time `predict` beside onnxruntime and PyTorch, on one row and on a million; and on a raw row."""

import tracemalloc
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import torch
from onnx import TensorProto, helper, numpy_helper
from timing import best_time, print_head, print_row, rounded

import nervo

CALLS = 200
PEER_BATCHES = (1024, 16_384, 10**9)  # the peers may cut the rows up as suits them best


def session_of(model, threads):
    """Of the plain Gemm and Relu graph that any exporter would write."""
    nodes, constants = [], []
    for n, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        constants += [numpy_helper.from_array(weights, f"w{n}"), numpy_helper.from_array(bias, f"b{n}")]
        nodes.append(helper.make_node("Gemm", [f"x{n}", f"w{n}", f"b{n}"], [f"s{n}"]))
        nodes.append(helper.make_node("Relu", [f"s{n}"], [f"x{n + 1}"]))
    x = helper.make_tensor_value_info("x0", TensorProto.FLOAT, ["rows", model.n_features_in_])
    y = helper.make_tensor_value_info(f"s{n}", TensorProto.FLOAT, ["rows", 1])
    graph = helper.make_graph(nodes[:-1], "mlp", [x], [y], constants)
    contents = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(contents.SerializeToString(), options)
    return lambda X: session.run(None, {"x0": X})[0]


def pytorch_of(model, threads):
    layers = []
    for weights, bias in zip(model.coefs_, model.intercepts_, strict=True):
        layers += [linear := torch.nn.Linear(*weights.shape), torch.nn.ReLU()]
        linear.load_state_dict({"weight": torch.tensor(weights.T.copy()), "bias": torch.tensor(bias.copy())})
    network = torch.nn.Sequential(*layers[:-1]).requires_grad_(False)
    torch.set_num_threads(threads)
    return lambda X: network(torch.from_numpy(X)).numpy()


def in_batches(predict, size, X):
    return np.concatenate([predict(X[start : start + size]) for start in range(0, len(X), size)])


def seconds_for(predict, X, expected=None):
    calls = CALLS if len(X) == 1 else 1
    seconds, results = best_time(lambda: [predict(X) for _ in range(calls)], 0.5)
    if expected is not None:
        np.testing.assert_allclose(results[0].ravel(), expected, rtol=1e-3, atol=1e-4)
    return seconds / calls


def peer_seconds(build, model, X):
    expected, times = model.predict(X), []
    for threads in {1, joblib.cpu_count()}:
        predict = build(model, threads)
        ways = [predict] if len(X) == 1 else [partial(in_batches, predict, size) for size in PEER_BATCHES]
        times += [seconds_for(way, X, expected) for way in ways]
    return min(times)


def time_arrays():
    print_head(
        "Network", "Rows", "onnxruntime", "PyTorch", "Network", "MLPRegressor", "Speed-up", "Extra memory"
    )
    for inputs, *hidden in (20, 100), (54, 128, 64):
        X = np.random.default_rng(0).standard_normal((1_000_000, inputs), np.float32)
        model = nervo.MLPRegressor(hidden_layer_sizes=hidden, random_state=0).partial_fit(
            X[:2000], X[:2000, 0]
        )
        for rows, unit, scale in (X[:1], "µs", 1e6), (X, "ms", 1e3):
            ours = [seconds_for(predict, rows) for predict in (model.network_.predict, model.predict)]
            theirs = [peer_seconds(build, model, rows) for build in (session_of, pytorch_of)]
            tracemalloc.start()
            extra = -model.predict(rows).nbytes + tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            times = (f"{rounded(x * scale)} {unit}" for x in (*theirs, *ours))
            name = "-".join(map(str, (inputs, *hidden, 1)))
            print_row(
                name, f"{len(rows):,}", *times, f"{min(theirs) / max(ours):.2f}×", f"{extra / 1e6:.1f} MB"
            )


def time_raw_row():
    path = Path(__file__).parents[1] / "examples" / "penguins.csv"
    for library in pd, pl:
        frame = library.read_csv(path) if library is pd else nervo.read_table(path)
        X = frame[[name for name in frame.columns if name != "species"]]
        model = nervo.TableClassifier(random_state=0).fit(X, frame["species"])
        seconds = seconds_for(model.predict_proba, X[:1])
        print(f"One raw row of {library.__name__} through a default table model: {seconds * 1e6:.0f} µs")


if __name__ == "__main__":
    time_arrays()
    print()
    time_raw_row()
