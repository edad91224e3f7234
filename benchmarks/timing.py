"""What the benchmarks share: fresh processes on chosen cores, best times, and Markdown tables."""

import math
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor


def _use_cores(count):
    """Before any library starts its threads. JAX has no other way to be told."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(count)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def fresh_process(cores):
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _use_cores, (cores,))


def best_time(work, seconds):
    """Of at least two calls that last this long together, after one that is not counted; and their result."""
    result, times = work(), []
    time.sleep(0.2)  # until the threads of whatever ran before stop spinning
    while len(times) < 2 or sum(times) < seconds:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def geometric_mean(numbers):
    logs = [math.log(number) for number in numbers]
    return math.exp(sum(logs) / len(logs))


def rounded(number):
    return f"{float(f'{number:.3g}'):,g}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")
