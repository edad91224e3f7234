"""Sign units with hand-set weights: AND, OR and XOR of two perceptrons, and polygons that approach a circle.

python examples/logic_gates.py logic_gates.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from nervo import Dense, Network


def signs(weights, bias):
    """A layer of perceptrons, one for each column of weights."""
    return Dense(len(bias), "sign", init=weights, bias=bias)


HALVES = signs([[1, 0], [0, 1]], [0, 0])  # g₁ = sign(x₁) and g₂ = sign(x₂)
AND, OR = signs([1, 1], [-1]), signs([0.5, 0.5], [1])
GATES = {
    "AND": Network([HALVES, AND]),
    "OR": Network([HALVES, OR]),
    "XOR": Network([HALVES, signs([[-1, 1], [1, -1]], [-1, -1]), OR]),  # OR(AND(−g₁, g₂), AND(g₁, −g₂))
}


def polygon(sides):
    """The AND of half-planes that touch the unit circle."""
    angles = 2 * np.pi * np.arange(sides) / sides
    edges = signs([-np.cos(angles), -np.sin(angles)], np.ones(sides))
    return Network([edges, signs(np.ones(sides), [1 - sides])])


def main(picture):
    line = np.linspace(-1.5, 1.5, 400)
    points = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    networks = GATES | {f"{sides} sides": polygon(sides) for sides in (4, 8, 32)}
    figure, panels = plt.subplots(2, 3, figsize=(9, 6), layout="constrained")
    regions = {}
    for axes, (name, network) in zip(panels.flat, networks.items(), strict=True):
        regions[name] = network.predict(points)[:, 0] > 0
        axes.imshow(regions[name].reshape(400, 400), "Blues", vmax=2, origin="lower", extent=(-1.5, 1.5) * 2)
        axes.set_title(name)
        if name not in GATES:
            axes.add_patch(plt.Circle((0, 0), 1, fill=False))
            print(f"{name}: area {9 * regions[name].mean():.3f}, against the circle's {np.pi:.3f}")
    figure.savefig(picture)
    return points, regions


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
