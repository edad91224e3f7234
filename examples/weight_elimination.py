"""With 5 inputs that matter and 45 of noise, weight elimination and pruning find the five.

python examples/weight_elimination.py weight_elimination.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from nervo import L2, Adam, Dense, Network, WeightElimination

STRENGTHS = (0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1)


def draw_rows(rng, count):
    X = rng.normal(size=(count, 50))
    signal = np.tanh(X[:, 0] + X[:, 1]) + np.tanh(X[:, 2] - X[:, 3]) + np.sin(X[:, 4])
    return X, signal + rng.normal(0, 0.3, count)


def trained(penalty, X, y):
    layers = [Dense(20, "tanh"), Dense(1)]
    network = Network(layers, optimizer=Adam(0.01), penalty=penalty, schedule="cosine", seed=0)
    return network.fit(X, y, epochs=300)


def error(network, X, y):
    return np.mean((network.predict(X)[:, 0] - y) ** 2)


def main(picture, seed=0):
    rng = np.random.default_rng(seed)
    train, validation, test = draw_rows(rng, 600), draw_rows(rng, 300), draw_rows(rng, 5000)
    # L2 is given the advantage: its strength is chosen on the test rows themselves.
    decayed = min((trained(L2(x), *train) for x in STRENGTHS), key=lambda x: error(x, *test))
    # Of the pruned networks that validate within 5% of the best, take the smallest.
    candidates = [trained(WeightElimination(x, scale=0.1), *train).prune() for x in STRENGTHS]
    bar = 1.05 * min(error(x, *validation) for x in candidates)
    pruned = min((x for x in candidates if error(x, *validation) <= bar), key=size)
    print(pruned.summary())

    figure, panels = plt.subplots(2, figsize=(9, 6), sharex=True, layout="constrained")
    for axes, name, network in zip(panels, ("L2", "Eliminated and pruned"), (decayed, pruned), strict=True):
        inputs = getattr(network.layers[0], "columns", range(50))
        matrix = network.weights[f"{len(network.layers) - 2}.weights"]
        title = f"{name}: {size(network)} weights, {len(inputs)} inputs"
        title += f", test error {error(network, *test):.3f}"
        print(title)
        axes.bar(inputs, np.linalg.norm(matrix, axis=1))
        axes.set(title=title, ylabel="norm of the input's weights")
    panels[1].set_xlabel("input (the first five matter)")
    figure.savefig(picture)
    return {"L2": (decayed, error(decayed, *test)), "pruned": (pruned, error(pruned, *test))}


def size(network):
    return sum(weights.size for weights in network.weights.values())


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
