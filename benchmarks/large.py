"""Train on more rows than a memory cap holds, through Python and the command line, beside a fit in memory.

Each case runs in a fresh process. Its memory is that of the process and its children, mapped pages included.
The exit status is 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

CAP_MB = 1000
LEAST_SPEED = 0.7  # of the rows per second in memory
MOST_EXCESS = 1.02  # of a sorted file's error over a shuffled one's
MILLION_SECONDS, MILLION_COPIES, MILLION_SPARE_MB = 180, 3, 500
BLOCK = 250_000
NERVO = [sys.executable, "-m", "nervo"]


def problem(rows, columns, seed=0):
    """Its best root mean squared error is 0.3."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns), np.float32)
    y = np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] * X[:, 2] + np.tanh(X[:, 3:8].sum(axis=1))
    return X, y + 0.3 * rng.standard_normal(rows, np.float32)


def error_of(model, columns):
    X, y = problem(100_000, columns, seed=1)
    return float(np.sqrt(np.mean((model.predict(X).ravel() - y) ** 2)))


def write(folder, rows, columns, as_tables):
    import polars as pl

    X, y = problem(rows, columns)
    for name, order in (("shuffled", np.arange(rows)), ("sorted", np.argsort(y))):
        np.save(folder / f"{name}_X.npy", X[order])
        np.save(folder / f"{name}_y.npy", y[order])
    if not as_tables:
        return
    (folder / "sorted").mkdir()
    with (folder / "sorted.csv").open("wb") as file:
        for start in range(0, rows, BLOCK):
            frame = pl.DataFrame(X[order[start : start + BLOCK]]).with_columns(
                y=y[order[start : start + BLOCK]]
            )
            frame.write_csv(file, include_header=not start, float_precision=4)
            frame.write_parquet(folder / "sorted" / f"part.{start // BLOCK}.parquet")


def fit(folder, kind, order, place, effort):
    import nervo
    from nervo.models.large import batches

    X, y = (np.load(folder / f"{order}_{x}.npy", mmap_mode="r" if place != "memory" else None) for x in "Xy")
    columns, started = X.shape[1], time.monotonic()
    if place != "memory":  # so that a small trial takes the same road
        batches.LARGE_MAP_BYTES = 0
    if kind == "table":
        model = nervo.TableRegressor(effort, random_state=0).fit(X, y)
    else:
        layers = [nervo.Dense(64, "relu"), nervo.Dense(64, "relu"), nervo.Dense(1)]
        model = nervo.Network(layers, schedule="cosine", seed=0).fit(X, y, epochs=2, batch_size=256)
    return {"seconds": time.monotonic() - started, "error": error_of(model, columns)}


def million(rows):
    import nervo

    (X, y), started = problem(rows, 50), time.monotonic()
    model = nervo.TableRegressor(random_state=0).fit(X, y)
    return {"seconds": time.monotonic() - started, "error": error_of(model, 50)}


def watched(command):
    """The command's output, its seconds, its seconds of CPU time and its peak in MB."""
    started, before, peak = time.monotonic(), psutil.Process().cpu_times(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(list(map(str, command)), stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(x.memory_info().rss for x in family))
            time.sleep(0.02)
        if process.returncode:
            sys.exit(f"{command} failed")
        output.seek(0)
        text, after = output.read(), psutil.Process().cpu_times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return text, {"seconds": time.monotonic() - started, "cpu": cpu, "peak": peak / 1e6}


def apart(*arguments):
    text, cost = watched([sys.executable, __file__, "--call", json.dumps(arguments)])
    return cost | (json.loads(text) or {})


def show(title, rows, result):
    error = f"{result['error']:.4f}" if "error" in result else ""
    figures = (
        f"{result['seconds']:8.1f}{result['cpu']:8.1f}{rows / result['seconds']:12,.0f}{result['peak']:9,.0f}"
    )
    print(f"{title:40}{figures}{error:>9}", flush=True)
    return result


def beyond_memory(folder, options):
    rows, met = options.rows, {}
    apart("write", str(folder), rows, options.columns, bool({"csv", "parquet"} & set(options.cases)))
    for kind in [x for x in ("network", "table") if x in options.cases]:
        whole, shuffled, ordered = (
            show(
                f"{kind}, {place}, {order}",
                rows,
                apart("fit", str(folder), kind, order, place, options.effort),
            )
            for order, place in (("shuffled", "memory"), ("shuffled", "mapped"), ("sorted", "mapped"))
        )
        met[f"{kind} under the cap"] = max(shuffled["peak"], ordered["peak"]) < CAP_MB
        met[f"{kind} at {LEAST_SPEED:.0%} of the speed"] = (
            whole["seconds"] / ordered["seconds"] >= LEAST_SPEED
        )
        met[f"{kind} sorted as good as shuffled"] = ordered["error"] < MOST_EXCESS * shuffled["error"]
    model = folder / "model.nervo"
    for case, name in (("csv", "sorted.csv"), ("parquet", "sorted")):
        if case in options.cases:
            import nervo

            _, cost = watched(
                [*NERVO, "train", folder / name, "-t", "y", "-o", model, "--effort", options.effort]
            )
            show(
                f"nervo train, {case}, sorted",
                rows,
                cost | {"error": error_of(nervo.load(model), options.columns)},
            )
            _, predicting = watched([*NERVO, "predict", model, folder / name, "-o", folder / f"out.{case}"])
            show(f"nervo predict, {case}", rows, predicting)
            met[f"{case} under the cap"] = max(cost["peak"], predicting["peak"]) < CAP_MB
    return met


def main():
    cases = ["network", "table", "csv", "parquet", "million"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=16, help="at least 8")
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--million-rows", type=int, default=1_000_000)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--call", help=argparse.SUPPRESS)
    options, met = parser.parse_args(), {}
    if options.call:
        name, first, *others = json.loads(options.call)
        function = {"write": write, "fit": fit, "million": million}[name]
        print(json.dumps(function(Path(first) if others else first, *others)))
        return
    print(f"{'':40}{'seconds':>8}{'CPU':>8}{'rows/s':>12}{'peak MB':>9}{'error':>9}")
    if set(options.cases) - {"million"}:
        with tempfile.TemporaryDirectory() as folder:
            met |= beyond_memory(Path(folder), options)
    if "million" in options.cases:
        rows = options.million_rows
        result = show(f"{rows:,} × 50, balanced, in memory", rows, apart("million", rows))
        most = MILLION_COPIES * rows * 50 * 4 / 1e6 + MILLION_SPARE_MB
        met[f"in memory under {MILLION_SECONDS} s"] = result["seconds"] < MILLION_SECONDS
        met[f"in memory under {most:,.0f} MB"] = result["peak"] < most
    for target, reached in met.items():
        print(f"{'met   ' if reached else 'MISSED'} {target}")
    sys.exit(not all(met.values()))


if __name__ == "__main__":
    main()
