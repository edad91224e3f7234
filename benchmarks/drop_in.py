"""Time nervo's MLP estimators beside scikit-learn's, for the same number of epochs and with a warm cache.

    python benchmarks/drop_in.py [--cpu-time] [WORD ...]

Words choose the cases whose names hold one of them. `--cpu-time` gives each library one thread and counts
processor time, which is steadier on a busy machine. The exit status is 1 if any two losses disagree.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import threadpool_limits

import nervo

SECONDS_PER_CASE = 3
CALLS = 500
LOSS_TOLERANCE = 0.05


@dataclass(frozen=True)
class Case:
    name: str
    target: float  # the least speed-up that nervo aims for
    estimator: str
    data: Callable
    work: Callable  # of (model, X, y); returns a function that does the timed work and gives a loss
    parameters: dict
    calls: int = 1


def table(rows, columns, classes, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=rows)
    if classes:
        return X.astype(dtype), np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return X.astype(dtype), y.astype(dtype)


def documents(rows=2000, columns=50_000, words=150):
    """TF-IDF of texts whose words follow Zipf's law, shifted by the text's class."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=rows)
    ranks = (columns ** rng.random((rows, words))).astype(int)
    places = np.repeat(np.arange(rows), words), ((ranks + 7 * y[:, None]) % columns).ravel()
    counts = scipy.sparse.csr_matrix((np.ones(rows * words), places), shape=(rows, columns))
    return TfidfTransformer().fit_transform(counts), y


def fitting(model, X, y):
    return lambda: model.fit(X, y).loss_


def streaming(model, X, y):
    rows = [(X[row : row + 1], y[row : row + 1]) for row in range(CALLS)]
    first = {"classes": np.unique(y)} if y.dtype.kind == "i" else {}
    model.partial_fit(*rows[0], **first)

    def work():
        for row in rows:
            model.partial_fit(*row)
        return np.mean(model.loss_curve_[:CALLS])

    return work


def predicting(model, X, y):
    model.fit(X, y)
    rows = [X[row : row + 1] for row in range(CALLS)]

    def work():
        for row in rows:
            model.predict(row)
        return model.loss_

    return work


def cases():
    def kind(classes):
        return "MLPClassifier" if classes else "MLPRegressor"

    # The default rule for stopping stays on; none of these fits lasts long enough to meet it.
    sizes = [
        (150, 4, 3, 200),
        (1000, 20, 0, 200),
        (10_000, 10, 2, 20),
        (100_000, 50, 0, 5),
        (100_000, 4, 3, 5),
    ]
    for dtype, target in ("float32", 10), ("float64", 6):
        for rows, columns, classes, epochs in sizes:
            data, name = partial(table, rows, columns, classes, dtype), f"fit {rows}×{columns} {dtype}"
            yield Case(name, target, kind(classes), data, fitting, {"max_iter": epochs})
    for classes in 0, 3:
        data = partial(table, 1000, 20, classes, "float64")
        yield Case("partial_fit, one row", 10, kind(classes), data, streaming, {}, CALLS)
        yield Case("predict, one row", 8, kind(classes), data, predicting, {"max_iter": 5}, CALLS)
    for rows, columns, classes, steps in (150, 4, 3, 100), (1000, 20, 0, 50), (10_000, 10, 3, 50):
        data, parameters = (
            partial(table, rows, columns, classes, "float64"),
            {"solver": "lbfgs", "max_iter": steps},
        )
        yield Case(f"lbfgs {rows}×{columns}", 2, kind(classes), data, fitting, parameters)
    yield Case("sparse 2000×50000", 3, "MLPClassifier", documents, fitting, {"max_iter": 2})


def measure(case, clock, threads):
    """Each library's best time and its loss. They take turns, so that a busy spell slows both."""
    X, y = case.data()
    models = (
        getattr(neural_network, case.estimator)(random_state=0, **case.parameters),
        getattr(nervo, case.estimator)(random_state=0, n_jobs=threads, **case.parameters),
    )
    works = [case.work(model, X, y) for model in models]
    works[1]()  # compiles
    best, losses, deadline = [np.inf, np.inf], [0, 0], time.perf_counter() + SECONDS_PER_CASE
    while np.inf in best or time.perf_counter() < deadline:
        for side in 0, 1, 1:
            started = clock()
            losses[side] = works[side]()
            best[side] = min(best[side], (clock() - started) / case.calls)
    alike = models[0].n_iter_ == models[1].n_iter_ and np.isclose(*losses, rtol=LOSS_TOLERANCE)
    return best, losses, alike


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cpu-time", action="store_true")
    arguments = parser.parse_args()
    clock, threads = (time.process_time, 1) if arguments.cpu_time else (time.perf_counter, None)
    warnings.simplefilter("ignore", ConvergenceWarning)

    print("| Case | Estimator | scikit-learn, ms | nervo, ms | Speed-up | Target | Losses |")
    print("|---|---|---|---|---|---|---|")
    all_alike = True
    for case in cases():
        if arguments.words and not any(word in case.name for word in arguments.words):
            continue
        with threadpool_limits(threads):
            (theirs, ours), losses, alike = measure(case, clock, threads)
        all_alike &= alike
        print(
            f"| {case.name} | {case.estimator} | {theirs * 1e3:.4g} | {ours * 1e3:.4g} "
            f"| {theirs / ours:.1f}× | {case.target}×{'' if theirs / ours >= case.target else ', missed'} "
            f"| {losses[0]:.4g}, {losses[1]:.4g}{'' if alike else ', UNLIKE'} |",
            flush=True,
        )
    return 0 if all_alike else 1


if __name__ == "__main__":
    sys.exit(main())
