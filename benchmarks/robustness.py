"""Check that nervo holds up: many processes on a cold cache, many fits in one, and tables ten times as large.

Each check runs in fresh processes, with a code cache of its own. The exit status is 1 if one fails.
"""

import argparse
import gc
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import nervo

PROCESSES = 8
MOST_SLOWDOWN = 1.5  # of processes that run together, beside the same ones in turn
MOST_LEAKED_MIB = 20
MOST_GROWTH = 13  # "about tenfold"


@contextmanager
def fresh(processes):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NERVO_CACHE_DIR"] = folder
        with ProcessPoolExecutor(
            processes, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        ) as pool:
            yield pool


def resident_mib():
    gc.collect()
    return psutil.Process().memory_info().rss / 2**20


def threaded_fit(rows):
    """A network large enough that its steps are shared among threads, which wait for one another."""
    X = np.random.default_rng(0).standard_normal((rows, 54), np.float32)
    network = nervo.Network([nervo.Dense(256, "relu"), nervo.Dense(256, "relu"), nervo.Dense(1)], seed=0)
    return network.fit(X, np.tanh(X[:, 0]), epochs=10, batch_size=256).predict(X[:5]).tobytes()


def crowd(scale):
    seconds, results = [], []
    for processes in 1, PROCESSES:
        started = time.perf_counter()
        with fresh(processes) as pool:
            results += pool.map(threaded_fit, [int(100_000 * scale)] * processes)
        seconds.append(time.perf_counter() - started)
    slowdown = seconds[1] / (PROCESSES * seconds[0])
    print(
        f"On a cold cache, one process takes {seconds[0]:.1f} s and {PROCESSES} at once {seconds[1]:.1f} s: "
        f"{slowdown:.2f} times as long as in turn, with {len(set(results))} distinct result(s)."
    )
    return slowdown <= MOST_SLOWDOWN and len(set(results)) == 1


def repeated_fits(kind, fits):
    """Resident MiB after the first fifth of the fits, which fills the caches, and after them all."""
    warnings.simplefilter("ignore")
    rng, marks = np.random.default_rng(0), []
    for number in range(1, fits + 1):
        X, rate = rng.standard_normal((int(rng.integers(40, 60)), 4)), rng.uniform(1e-3, 1e-2)
        if kind == "Network":
            layers = [nervo.Dense(8, "tanh"), nervo.Dense(1)]
            model = nervo.Network(layers, optimizer=nervo.Adam(rate)).fit(X, X[:, 0], epochs=2)
        elif kind == "Network with a new function":
            model = nervo.Network([nervo.Dense(8, lambda x: x * np.tanh(x)), nervo.Dense(1)])
            model.fit(X, X[:, 0], epochs=2)
        elif kind == "MLPClassifier":
            model = nervo.MLPClassifier(8, learning_rate_init=rate, max_iter=2).fit(X, X[:, 0] > 0)
        else:
            model = nervo.TableRegressor("fast").fit(X, X[:, 0])
        model.predict(X)
        if number in (fits // 5, fits):
            marks.append(resident_mib())
    return marks


def many_fits(scale):
    counts = {
        "Network": 10_000,
        "MLPClassifier": 10_000,
        "Network with a new function": 2000,
        "TableRegressor": 500,
    }
    flat = True
    for kind, count in counts.items():
        fits = max(int(count * scale), 10)
        with fresh(1) as pool:
            early, late = pool.submit(repeated_fits, kind, fits).result()
        print(f"{kind}: {early:.0f} MiB after {fits // 5:,} fits, and {late:.0f} MiB after {fits:,}.")
        flat &= late - early <= MOST_LEAKED_MIB
    return flat


def write_table(path, rows, columns):
    rng = np.random.default_rng(0)
    table = {
        f"c{n}": rng.choice(["ant", "bee", "cat"], rows) if n % 5 == 4 else rng.standard_normal(rows).round(4)
        for n in range(columns)
    }
    pl.DataFrame(table | {"y": np.sin(table["c0"]) + table["c1"]}).write_csv(path)


def read_fit_predict(path):
    """Seconds, compiling included, and the process's peak MiB."""
    model, started = nervo.TableRegressor("fast", random_state=0), time.perf_counter()
    table = nervo.read_table(path)
    model.fit(table.drop("y"), table["y"]).predict(table.drop("y"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, peak


def growth(scale):
    rows, few_rows, columns = int(100_000 * scale), max(int(5000 * scale), 200), max(int(200 * scale), 10)
    pairs = {
        "rows": [(rows, 20), (10 * rows, 20)],
        "columns": [(few_rows, columns), (few_rows, 10 * columns)],
    }
    modest = True
    for axis, shapes in pairs.items():
        costs = []
        for shape in shapes:
            with tempfile.TemporaryDirectory() as folder, fresh(1) as pool:
                pool.submit(write_table, path := Path(folder) / "table.csv", *shape).result()
                costs.append(pool.submit(read_fit_predict, path).result())
            print(f"{shape[0]:,} × {shape[1]:,}: {costs[-1][0]:.1f} s, {costs[-1][1]:,.0f} MiB at the peak.")
        times = np.divide(costs[1], costs[0])
        print(f"Ten times the {axis} take {times[0]:.1f} times the time and {times[1]:.1f} times the memory.")
        modest &= max(times) <= MOST_GROWTH
    return modest


CHECKS = {"crowd": crowd, "fits": many_fits, "growth": growth}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--scale", type=float, default=1, help="a share of the full sizes, for a quick try")
    arguments = parser.parse_args()
    if failed := [name for name in arguments.checks if not CHECKS[name](arguments.scale)]:
        sys.exit(f"Failed: {', '.join(failed)}.")
