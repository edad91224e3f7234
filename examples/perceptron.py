"""PLA on separable data, and its pocket variant on noisy data, from Hsuan-Tien Lin's machine learning course.

python examples/perceptron.py DATA_FOLDER perceptron.png
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from nervo import Perceptron


def read(data, name):
    table = np.loadtxt(Path(data) / "course" / name)
    return table[:, :-1], table[:, -1]


def main(data, picture, runs=2000):
    X, y = read(data, "hw1_15_train.dat")
    pla = Perceptron().fit(X, y)
    print(f"PLA: {pla.n_updates_} updates, b = {pla.intercept_[0]:g}, w = {pla.coef_[0]}")
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    left.hist([pla.decision_function(X[y == label]) for label in (-1, 1)], 40, label=["y = −1", "y = +1"])
    left.set(title=f"PLA separates the classes in {pla.n_updates_} updates", xlabel="w·x + b", ylabel="rows")

    train, test = read(data, "hw1_18_train.dat"), read(data, "hw1_18_test.dat")
    errors = {}
    for name, pocket, updates in ("PLA", False, 50), ("pocket", True, 50), ("pocket", True, 100):
        model = Perceptron(pocket=pocket, max_updates=updates, shuffle=True)
        fits = (model.set_params(random_state=seed).fit(*train) for seed in range(runs))
        each = [np.mean(fit.predict(test[0]) != test[1]) for fit in fits]
        errors[name, updates] = np.mean(each)
        print(label := f"{name}, {updates} updates: mean test error {np.mean(each):.3f}")
        right.hist(each, np.arange(0.08, 0.8, 0.01), histtype="step", label=label)
    right.set(title="On noisy data, keep the best weights seen", xlabel="test error", ylabel="runs")
    left.legend()
    right.legend()
    figure.savefig(picture)
    return pla, errors


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
