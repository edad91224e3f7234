"""Smooth curves from small tanh networks: a noisy quadratic, three of NIST's reference sets, and crash data.

python examples/curves.py DATA_FOLDER curves.png
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from nervo import L2, LBFGS, Dense, Network, Uniform


def fit_curve(x, y, units, decay, activation="tanh", spread=2):
    """The curve as a function, and its count of weights. `spread` sets how sharply the units start out."""
    hidden = Dense(units, activation, init=Uniform(spread), bias=Uniform(2))
    network = Network([hidden, Dense(1)], optimizer=LBFGS(30), penalty=L2(decay), dtype="float64", seed=0)

    def inputs(at):
        return ((at - x.mean()) / x.std())[:, None]

    network.fit(inputs(x), (y - y.mean()) / y.std(), epochs=1000, restarts=5)
    count = sum(weights.size for weights in network.weights.values())
    return lambda at: network.predict(inputs(at))[:, 0] * y.std() + y.mean(), count


SETTINGS = {
    "quadratic": {"units": 3, "decay": 1e-4},
    "hahn1": {"units": 6, "decay": 1e-8},
    "thurber": {"units": 3, "decay": 1e-6},
    "mcycle": {"units": 6, "decay": 1e-4},
    "enso": {"units": 30, "decay": 1e-6, "activation": "sine", "spread": 30},  # a sum of cycles
}


def main(data, picture):
    folder, x = Path(data) / "curves", np.linspace(-3, 3, 100)
    sets = {"quadratic": (x, x**2 + np.random.default_rng(0).normal(0, 0.5, 100), None)}
    for entry in json.loads((folder / "index.json").read_text()):
        x, y = np.loadtxt(folder / entry["file"], delimiter=",", skiprows=1).T
        sets[Path(entry["file"]).stem] = x, y, entry.get("certified_rss")

    figure, panels = plt.subplot_mosaic(
        [["quadratic", "hahn1"], ["thurber", "mcycle"], ["enso", "enso"]],
        figsize=(10, 9),
        layout="constrained",
    )
    results = {}
    for name, (x, y, certified) in sets.items():
        curve, count = fit_curve(x, y, **SETTINGS[name])
        results[name] = curve, count, (rss := np.sum((curve(x) - y) ** 2))
        versus = f", {rss / certified:.2f} × NIST's" if certified else ""
        print(title := f"{name}: {count} weights, squared residuals {rss:.5g}{versus}")
        line = np.linspace(x.min(), x.max(), 1000)
        panels[name].plot(x, y, ".", color="0.6")
        panels[name].plot(line, curve(line))
        panels[name].set_title(title, fontsize=10)
    figure.savefig(picture)
    return results


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
