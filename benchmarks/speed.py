"""Time `fit` on six shapes beside scikit-learn, PyTorch and JAX, each at its best thread count.

A time is the best of several whole fits after a first one, so it leaves out importing and compiling.
On a GPU it includes sending the rows there. Compiled PyTorch needs a C++ compiler.
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from trainers import NERVO, PEERS, peers_on

# Widths, batch size, rows, epochs.
SHAPES = {
    "tiny": ((2, 8, 3, 1), 1, 4000, 10),
    "small": ((20, 100, 1), 200, 20000, 20),
    "narrow": ((32, 64, 64, 1), 32, 19200, 10),
    "medium": ((54, 256, 256, 256, 7), 256, 20480, 5),
    "image": ((784, 128, 10), 128, 12800, 10),
    "wide": ((512, 1024, 1024, 10), 512, 5120, 5),
}
SECONDS_OF_REPEATS = 2
# A like loss: nervo may leave this much more of the targets' variance unexplained than the median peer.
LOSS_FACTOR, LOSS_MARGIN = 1.25, 0.01


def use_cores(count):
    """Before any library starts its threads. JAX has no other way to be told."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(count)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def measure(library, shape, threads, device):
    """Microseconds per step, and the share of the variance that the fit leaves."""
    from threadpoolctl import threadpool_limits

    widths, batch, rows, epochs = SHAPES[shape]
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, widths[0]), np.float32)
    y = np.tanh(X @ rng.standard_normal((widths[0], widths[-1]), np.float32) / widths[0] ** 0.5)
    fit, seconds = (PEERS | NERVO)[library](widths, batch, epochs, threads, device, X, y), []
    with threadpool_limits(threads):
        fit()
        time.sleep(0.3)  # until the BLAS threads that made the data stop spinning
        while len(seconds) < 2 or sum(seconds) < SECONDS_OF_REPEATS:
            started = time.perf_counter()
            predict = fit()
            seconds.append(time.perf_counter() - started)
    return min(seconds) / (epochs * rows / batch) * 1e6, float(
        np.mean((predict(X).reshape(y.shape) - y) ** 2) / y.var()
    )


def measure_all(shapes, cores, device):
    results = {shape: {} for shape in shapes}
    for library in [*peers_on(device), *NERVO]:
        for threads in sorted({1, cores}) if device == "cpu" else [cores]:
            print(f"{library}, {threads} thread(s)", file=sys.stderr)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), use_cores, (threads,)) as fresh:
                for shape in shapes:
                    result = (*fresh.submit(measure, library, shape, threads, device).result(), threads)
                    results[shape][library] = min(result, results[shape].get(library, result))
    return results


def report(results, peers):
    """Print a Markdown table, and return whether nervo's losses are like its peers'."""
    print("| Shape | " + " | ".join([*peers, *NERVO, *(f"{name} / fastest peer" for name in NERVO)]) + " |")
    print("|---" * (1 + len(peers) + 2 * len(NERVO)) + "|")
    ratios, alike = {name: [] for name in NERVO}, True
    for shape, own in results.items():
        cells = [f"{float(f'{micros:.3g}'):,g} ({loss:.3f})" for micros, loss, _ in own.values()]
        usual_loss = statistics.median(own[peer][1] for peer in peers)
        for name in NERVO:
            ratios[name].append(min(own[peer][0] for peer in peers) / own[name][0])
            alike &= own[name][1] <= LOSS_FACTOR * usual_loss + LOSS_MARGIN
        print(
            f"| {shape} | " + " | ".join([*cells, *(f"{each[-1]:.2f}×" for each in ratios.values())]) + " |"
        )
    means = [f"**{math.exp(np.mean(np.log(each))):.2f}×**" for each in ratios.values()]
    print("| geometric mean " + "| " * (len(peers) + len(NERVO) + 1) + " | ".join(means) + " |")
    print("\nMicroseconds per step, and in brackets the share of the variance left unexplained.")
    beside_eager = (f"{x} {own['PyTorch'][0] / own['Network'][0]:.1f}×" for x, own in results.items())
    print(f"Network / eager PyTorch: {', '.join(beside_eager)}.")
    return alike


if __name__ == "__main__":
    import joblib

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--json", type=Path, help="also write the results here")
    arguments = parser.parse_args()
    if arguments.device == "gpu":
        import torch

        if not torch.cuda.is_available():
            parser.error("--device gpu needs a GPU, and builds of PyTorch and JAX for it")
    measured = measure_all(arguments.shapes, joblib.cpu_count(), arguments.device)
    if arguments.json:
        arguments.json.write_text(json.dumps(measured, indent=1))
    if not report(measured, peers_on(arguments.device)):
        sys.exit("nervo did not reach a loss like its peers', so these times do not compare.")
