"""Time what a user waits for, in fresh processes: with an empty cache of code, and then a warm one."""

import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import joblib
from timing import fresh_process, print_head, print_row

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
TRIES = 3


def command(*arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "nervo", *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def iris_fit():
    from sklearn.datasets import load_iris

    from nervo import MLPClassifier

    warnings.simplefilter("ignore")
    (X, y), started = load_iris(return_X_y=True), time.perf_counter()
    MLPClassifier(random_state=0).fit(X, y)
    return time.perf_counter() - started


def compiling(work):
    """The seconds of it that went into compiling."""
    records, handler = [], logging.Handler()
    handler.emit = records.append
    logging.getLogger("nervo.compiler").addHandler(handler)
    logging.getLogger("nervo.compiler").setLevel(logging.INFO)
    work()
    return sum(record.args[-1] for record in records)


def search():
    from sklearn.datasets import load_digits
    from sklearn.model_selection import GridSearchCV

    from nervo import MLPClassifier

    warnings.simplefilter("ignore")
    sizes = [(width,) * depth for width in (8, 16, 24, 32, 50, 64, 100, 128, 200, 256) for depth in (1, 2)]
    GridSearchCV(MLPClassifier(max_iter=2), {"hidden_layer_sizes": sizes}, cv=3).fit(
        *load_digits(return_X_y=True)
    )


def new_network():
    import numpy as np

    from nervo import Dense, Network

    X = np.random.default_rng(0).normal(size=(512, 54))
    Network([*[Dense(256, "relu")] * 3, Dense(7)]).fit(X, X[:, :7], epochs=1, batch_size=256)


def apart(work):
    with fresh_process(joblib.cpu_count()) as fresh:
        return fresh.submit(work).result()


CASES = {
    "`nervo --help`": partial(command, "--help"),
    "`nervo train examples/penguins.csv --target species`": partial(
        command, "train", PENGUINS, "--target", "species"
    ),
    "A default `MLPClassifier` fit on iris, after the imports": partial(apart, iris_fit),
    "Compiling a 54-256-256-256-7 network": partial(apart, partial(compiling, new_network)),
    "Compiling for a search over 20 architectures": partial(apart, partial(compiling, search)),
}

if __name__ == "__main__":
    print_head("", "Empty cache", "Warm cache")
    for name, case in CASES.items():
        times = []
        for _ in range(TRIES):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["NERVO_CACHE_DIR"] = folder
                os.chdir(folder)
                times.append((case(), case()))
                os.chdir(PENGUINS.parent)
        print_row(name, *(f"{min(each):.2f} s" for each in zip(*times, strict=True)))
