"""How width, initial range and learning rate shape a tanh network's test error: 15 settings, 500 runs each.

python examples/network_table.py DATA_FOLDER network_table.png

The data is from Hsuan-Tien Lin's machine learning course; the reference is an independent implementation's.
"""

import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from nervo import SGD, Dense, Network, Uniform

# Hidden widths, r and η; then the reference's test error and its standard error.
TABLE = [
    ((1,), 0.1, 0.1, 0.2899, 0.0042),
    ((6,), 0.1, 0.1, 0.0430, 0.0014),
    ((11,), 0.1, 0.1, 0.0589, 0.0027),
    ((16,), 0.1, 0.1, 0.0791, 0.0036),
    ((21,), 0.1, 0.1, 0.1025, 0.0042),
    ((3,), 0, 0.1, 0.4912, 0.0012),
    ((3,), 0.1, 0.1, 0.0378, 0.0005),
    ((3,), 10, 0.1, 0.3478, 0.0066),
    ((3,), 100, 0.1, 0.4995, 0.0037),
    ((3,), 1000, 0.1, 0.5028, 0.0037),
    ((3,), 0.1, 0.001, 0.1291, 0.0037),
    ((3,), 0.1, 0.01, 0.0360, 0.0000),
    ((3,), 0.1, 1, 0.4788, 0.0025),
    ((3,), 0.1, 10, 0.4955, 0.0012),
    ((8, 3), 0.1, 0.01, 0.0367, 0.0001),
]


def mean_error(train, test, hidden, r, rate):
    layers = [Dense(units, "tanh", init=Uniform(r), bias=Uniform(r)) for units in (*hidden, 1)]
    networks = Network(layers, "squared_error", SGD(rate)).fit_many(
        train[:, :2], train[:, 2], seeds=500, steps=50_000, batch_size=1, shuffle="replace"
    )
    return np.mean([(network.predict(test[:, :2])[:, 0] > 0) != (test[:, 2] > 0) for network in networks])


def main(data, picture):
    train, test = (np.loadtxt(Path(data) / "course" / f"hw4_nnet_{part}.dat") for part in ("train", "test"))
    start, labels, errors = time.perf_counter(), [], []
    for hidden, r, rate, reference, _ in TABLE:
        labels.append(f"{'-'.join(map(str, (2, *hidden, 1)))}, r = {r}, η = {rate}")
        errors.append(mean_error(train, test, hidden, r, rate))
        print(f"{labels[-1]:28} {errors[-1]:.4f}   reference {reference:.4f}")
    print(f"375 million steps in {time.perf_counter() - start:.1f} s")

    references, standard_errors = np.array([row[3:] for row in TABLE]).T
    margins = np.maximum(4 * standard_errors, 0.002)
    figure, axes = plt.subplots(figsize=(8, 5), layout="constrained")
    axes.barh(
        labels, 2 * margins, left=references - margins, color="0.8", label="reference ± 4 standard errors"
    )
    axes.plot(errors, labels, "o", markersize=4, label="nervo")
    axes.set(xlabel="test error, mean of 500 runs", xlim=(0, 0.55))
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(picture)
    return np.array(errors), references, margins


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
