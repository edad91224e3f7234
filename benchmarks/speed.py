"""Time `fit` beside scikit-learn, PyTorch and JAX, each at its best thread count.

A time is the best of several whole fits after a first one, so it leaves out importing and compiling.
On a GPU it includes sending the rows there. Compiled PyTorch needs a C++ compiler.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

import numpy as np
from jobs import SHAPES, random_jobs
from timing import best_time, fresh_process, geometric_mean, print_head, print_row, rounded
from trainers import NERVO, PEERS, can_run

# A like loss: nervo may leave this much more of the targets' variance unexplained than the median peer.
LOSS_FACTOR, LOSS_MARGIN = 1.25, 0.01


def measure(library, job, threads, device, seconds):
    """Microseconds per step, and the share of the variance that the fit leaves."""
    from threadpoolctl import threadpool_limits

    X, y = job.data()
    fit = (PEERS | NERVO)[library](job, threads, device, X, y)
    with threadpool_limits(threads):
        best, predict = best_time(fit, seconds)
    X, y = X[:20_000], y[:20_000]
    return best / job.steps * 1e6, float(np.mean((predict(X).reshape(y.shape) - y) ** 2) / y.var())


def measure_all(jobs, libraries, cores, device, seconds):
    results = {name: {} for name in jobs}
    for library in libraries:
        for threads in sorted({1, cores}) if device == "cpu" else [cores]:
            print(f"{library}, {threads} thread(s)", file=sys.stderr)
            with fresh_process(threads) as fresh:
                for name, job in jobs.items():
                    if can_run(library, job, device):
                        result = (
                            *fresh.submit(measure, library, job, threads, device, seconds).result(),
                            threads,
                        )
                        results[name][library] = min(result, results[name].get(library, result))
    return results


def report(results, peers, ours):
    """Print a Markdown table, and return the jobs on which nervo's loss is not like its peers'."""
    print_head("Job", *peers, *ours, *(f"{name} / fastest peer" for name in ours))
    ratios, unlike = {name: [] for name in ours}, []
    for job, own in results.items():
        theirs = [own[peer] for peer in peers if peer in own]
        for name in ours:
            ratios[name].append(min(theirs)[0] / own[name][0])
            if own[name][1] > LOSS_FACTOR * statistics.median(x[1] for x in theirs) + LOSS_MARGIN:
                unlike.append(job)
        cells = [f"{rounded(own[x][0])} ({own[x][1]:.3f})" if x in own else "" for x in (*peers, *ours)]
        print_row(job, *cells, *(f"{each[-1]:.2f}×" for each in ratios.values()))
    blanks = [""] * (len(peers) + len(ours))
    print_row("geometric mean", *blanks, *(f"**{geometric_mean(each):.2f}×**" for each in ratios.values()))
    print_row("least", *blanks, *(f"{min(each):.2f}×" for each in ratios.values()))
    print("\nMicroseconds per step, and in brackets the share of the variance left unexplained.")
    return unlike


def main():
    import joblib

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument(
        "--random", type=int, metavar="N", help="time N random networks in place of the shapes"
    )
    parser.add_argument("--seed", type=int, default=0, help="for --random")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--json", type=Path, help="also write the results here")
    parser.add_argument("--chart", type=Path, help="also draw them here")
    options = parser.parse_args()
    if options.device == "gpu":
        import torch

        if not torch.cuda.is_available():
            parser.error("--device gpu needs a GPU, and builds of PyTorch and JAX for it")
    jobs, ours, seconds = {name: SHAPES[name] for name in options.shapes}, list(NERVO), 2.0
    if options.random:
        jobs, ours, seconds = {str(x): x for x in random_jobs(options.random, options.seed)}, ["Network"], 0.5
    results = measure_all(jobs, [*options.peers, *ours], joblib.cpu_count(), options.device, seconds)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.chart:
        from charts import draw_speeds

        draw_speeds(results, options.peers, options.chart)
    if unlike := report(results, options.peers, ours):
        sys.exit(f"nervo did not reach a loss like its peers', so these times do not compare: {unlike}")


if __name__ == "__main__":
    main()
