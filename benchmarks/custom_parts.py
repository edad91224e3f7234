"""A user's copy of a built-in activation must train within 5% of its speed.

python benchmarks/custom_parts.py
"""

import sys
import time

import numpy as np
from scipy.special import erf, expit

from nervo import Dense, Network

COPIES = {
    "relu": lambda x: np.where(x <= 0, 0, x),
    "tanh": lambda x: np.tanh(x),
    "silu": lambda x: x * expit(x),
    "gelu": lambda x: x * (0.5 + 0.5 * erf(x * 0.5**0.5)),
}
ROUNDS = 31


def seconds(network, X, y):
    start = time.process_time()
    network.reset(0).fit(X, y, epochs=5)
    return time.process_time() - start


def main():
    X = np.random.default_rng(0).normal(size=(20_000, 32)).astype(np.float32)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    print("| Activation | Built-in, ms | Copy, ms | Ratio |\n|---|---|---|---|")
    ratios = []
    for name, copy in COPIES.items():
        pair = [Network([Dense(64, x), Dense(64, x), Dense(1)], n_jobs=1) for x in (name, copy)]
        # They take turns, so that both meet the same load; the median leaves out the round that compiles.
        times = np.array([[seconds(network, X, y) for network in pair] for _ in range(ROUNDS)])
        built_in, own = 1000 * np.median(times, axis=0)
        ratios.append(np.median(times[:, 1] / times[:, 0]))
        print(f"| {name} | {built_in:.1f} | {own:.1f} | {ratios[-1]:.3f} |")
    sys.exit(int(max(ratios) > 1.05))


if __name__ == "__main__":
    main()
