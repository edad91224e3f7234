"""Train on a local cluster of one worker and of two, each with one thread: speed, error and traffic.

The exit status is 1 if a target is missed.
"""

import argparse
import sys
import time

import dask.array as da
import numpy as np
from dask import delayed
from distributed import Client, LocalCluster, wait
from large import error_of, problem

import nervo
from nervo.training import cluster

LEAST_SPEEDUP = 1.6
MOST_EXCESS = 1.02  # of the error over one machine's
PARTITIONS = 8


def network(width):
    layers = [nervo.Dense(width, "relu"), nervo.Dense(width, "relu"), nervo.Dense(1)]
    return nervo.Network(layers, schedule="cosine", seed=0, n_jobs=1)


def block(rows, columns, seed):
    return np.column_stack(problem(rows, columns, seed + 2))


def sent_by_workers(client):
    """Bytes written to sockets since the last call, to one another and to the client."""

    def sent(dask_worker):
        log = dask_worker.transfer_outgoing_log
        return sum(log.popleft()["compressed"] for _ in range(len(log)))

    return sum(client.run(sent).values())


def on_cluster(workers, rows, options):
    """The model, its seconds, its rounds, and the bytes that workers sent while it trained."""
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **settings) as own, Client(own) as client:
        (rows,) = client.persist([rows])
        wait(rows)
        X, y = rows[:, :-1], rows[:, -1]
        network(options.width).fit(X, y, steps=16, batch_size=256)  # each worker imports and compiles
        rounds, epoch = [], cluster.Cluster.epoch

        def counted(*arguments):
            if not rounds:
                sent_by_workers(client)  # the sample and any dealing of rows, which happen once
            for done in epoch(*arguments):
                rounds.append(done)
                yield done

        cluster.Cluster.epoch, started = counted, time.monotonic()
        model = network(options.width).fit(X, y, epochs=options.epochs, batch_size=256)
        cluster.Cluster.epoch, seconds = epoch, time.monotonic() - started
        return model, seconds, len(rounds), sent_by_workers(client)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--columns", type=int, default=16, help="at least 8")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    shape = options.rows // PARTITIONS, options.columns + 1
    rows = da.concatenate(
        [
            da.from_delayed(delayed(block)(shape[0], options.columns, seed), shape, np.float32)
            for seed in range(PARTITIONS)
        ]
    )

    whole, started = rows.compute(), time.monotonic()
    alone = network(options.width).fit(whole[:, :-1], whole[:, -1], epochs=options.epochs, batch_size=256)
    error, weights = error_of(alone, options.columns), sum(x.size for x in alone.weights.values())
    seconds = time.monotonic() - started
    print(f"{weights:,} weights. In memory, on one thread: {seconds:.1f} s, error {error:.4f}")
    results = []
    for workers in (1, 2):
        model, seconds, rounds, sent = on_cluster(workers, rows, options)
        results.append((seconds, error_of(model, options.columns) / error))
        print(
            f"{workers} × 1 thread: {seconds:.1f} s, {results[-1][1]:.4f} of that error, {rounds} rounds, "
            f"{sent / rounds:,.0f} bytes sent by workers a round ({sent / rounds / weights:.1f} a weight)"
        )
    speedup = results[0][0] / results[1][0]
    print(f"Two workers are {speedup:.2f} times as fast as one; the target is {LEAST_SPEEDUP}.")
    sys.exit(speedup < LEAST_SPEEDUP or results[1][1] > MOST_EXCESS)


if __name__ == "__main__":
    main()
