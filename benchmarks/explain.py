"""What looking inside costs: explanations beside SHAP's, the record of training health, and a report.

python benchmarks/explain.py TABLE TARGET

It fails if explaining from nervo's default background, one row, is under 50 times as fast as SHAP, if
recording takes over 3% of a fit, or if the report takes over 10 s. Times are CPU seconds, on one thread.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import shap
from threadpoolctl import threadpool_limits

import nervo
from nervo.training.health import Recorder

ROWS, COLUMNS = 1000, 12
SHAP_ROWS = 40
BACKGROUND = 100  # SHAP's default
FITS = {  # widths, rows, batch, epochs
    "tiny": ((2, 8, 1), 200, 1, 1000),
    "small": ((20, 100, 1), 3000, 200, 50),
    "image": ((784, 128, 10), 5000, 128, 5),
    "medium": ((54, 256, 256, 256, 7), 10_000, 256, 42),
}


def timed(call, *arguments, **options):
    start = time.process_time()
    result = call(*arguments, **options)
    return time.process_time() - start, result


def error(explanation, exact):
    return np.linalg.norm(explanation.values[: len(exact)] - exact) / np.linalg.norm(exact)


def compare_with_shap():
    """Each explainer's error is its distance from the exact Shapley values for its own background."""
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(3000, COLUMNS)), rng.normal(size=(ROWS, COLUMNS))
    y = X @ rng.normal(size=COLUMNS) / 2 + X[:, 0] * X[:, 1] + np.sin(X[:, 2] + X[:, 3] + X[:, 4])
    model = nervo.MLPRegressor(max_iter=60, random_state=0, n_jobs=1).fit(X, y)
    model.explain(new)  # it compiles
    few, typical, many = new[:SHAP_ROWS], X.mean(axis=0, keepdims=True), X[:BACKGROUND]

    print(f"Explaining {ROWS:,} rows of {COLUMNS} columns. SHAP runs with its defaults on {SHAP_ROWS} rows,")
    print("and its time is scaled. nervo adds permutations, 16 at a time, until its error is no larger.\n")
    print("| Background rows | SHAP's explainer | Seconds | Error | nervo's seconds | Error | Ratio |")
    print("|---|---|---|---|---|---|---|")
    ratios = {1: [], BACKGROUND: []}
    for background in (typical, many):
        exact = shap.ExactExplainer(model.predict, background)(few, silent=True).values
        for kind in (shap.KernelExplainer, shap.PermutationExplainer):
            explainer = kind(model.predict, background)
            explainer(few[:1], silent=True)  # it compiles
            np.random.seed(0)  # SHAP draws from the global generator
            theirs, found = timed(explainer, few, silent=True)
            theirs, their_error = theirs * ROWS / SHAP_ROWS, error(found, exact)
            for permutations in range(16, 513, 16):
                ours, found = timed(model.explain, new, background=background, permutations=permutations)
                if error(found, exact) <= their_error:
                    break
            ratios[len(background)].append(theirs / ours)
            print(
                f"| {len(background)} | {kind.__name__} | {theirs:.3g} | {their_error:.1%} "
                f"| {ours:.3g} | {error(found, exact):.1%} | {theirs / ours:.0f} |"
            )
    return min(ratios[1])


def recording_share(widths, rows, batch, epochs):
    """A warm fit's seconds, the share of them spent in the recorder, and the seconds to read the record."""
    rng = np.random.default_rng(0)
    X, y = (rng.normal(size=(rows, width)).astype(np.float32) for width in (widths[0], widths[-1]))
    layers = [*(nervo.Dense(width, "relu") for width in widths[1:-1]), nervo.Dense(widths[-1])]
    network = nervo.Network(layers, seed=0, n_jobs=1).fit(X, y, epochs=1, batch_size=batch)
    spent = []

    def watched(name):
        method = getattr(Recorder, name)

        def call(*arguments):
            seconds, result = timed(method, *arguments)
            spent.append(seconds)
            return result

        return call

    with mock.patch.multiple(Recorder, **{name: watched(name) for name in ("__init__", "look", "finish")}):
        seconds, _ = timed(network.fit, X, y, epochs=epochs, batch_size=batch)
    return seconds, sum(spent) / seconds, timed(lambda: network.history.health.gradient)[0]


def measure_recording():
    print("\n| Network | Fit, s | Recording | First reading, s |\n|---|---|---|---|")
    shares = []
    for name, fit in FITS.items():
        seconds, share, reading = recording_share(*fit)
        print(f"| {name}, {'-'.join(map(str, fit[0]))} | {seconds:.3g} | {share:.1%} | {reading:.3f} |")
        shares.append(share)
    return max(shares)


def time_report(path, target):
    table = nervo.read_table(path).drop_nulls(target)
    X, y = table.drop(target), table[target].to_numpy()
    is_quantity = table[target].dtype != pl.String and table[target].n_unique() > 20
    kind = nervo.TableRegressor if is_quantity else nervo.TableClassifier
    model = kind(random_state=0, n_jobs=1).fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = timed(model.report, X, y, Path(folder) / "report.html")
    print(f"\nA report on all {len(y):,} rows of {Path(path).name}, by a default model: {seconds:.1f} s")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table")
    parser.add_argument("target")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        ratio, share = compare_with_shap(), measure_recording()
        seconds = time_report(arguments.table, arguments.target)
    sys.exit(int(ratio < 50 or share > 0.03 or seconds > 10))


if __name__ == "__main__":
    main()
