"""Every built-in part, and a user's part of each kind, each in a small network that exercises it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

import nervo as nv
from nervo import Dense, Network, activations

ROWS = 21
_rng = np.random.default_rng(0)
FLAT, SERIES, IMAGES = (_rng.normal(size=(ROWS, *shape)) for shape in ((4,), (9, 2), (6, 5, 2)))
NUMBERS, CLASSES = _rng.normal(size=(ROWS, 3)), _rng.integers(3, size=ROWS)
LABELS, COUNTS = _rng.integers(2, size=(ROWS, 3)), _rng.poisson(2, (ROWS, 3))
SAMPLE_WEIGHT = _rng.uniform(0.5, 2, ROWS)


@dataclass(frozen=True, eq=False)
class Case:
    part: Any
    layers: list
    options: dict = field(default_factory=dict)
    X: Any = field(default_factory=lambda: FLAT)
    y: Any = field(default_factory=lambda: NUMBERS)

    def network(self, **options):
        defaults = {"optimizer": nv.SGD(0.01), "seed": 0, "n_jobs": 1}
        return Network(self.layers, **defaults | self.options | options).build(self.X.shape[1:])

    def fit(self, network, **options):
        options = {"epochs": 3, "batch_size": 8, "sample_weight": SAMPLE_WEIGHT} | options
        return network.fit(self.X, self.y, **options)


def activation(part):
    return Case(part, [Dense(5, part), Dense(3)])


def layer(part, X=FLAT):
    """Between two dense layers, so that gradients must pass through it."""
    return Case(part, [Dense(4, "tanh"), part, nv.Flatten(), Dense(3)], X=X)


def loss(part, y=NUMBERS, outputs=3):
    return Case(part, [Dense(outputs)], {"loss": part}, y=y)


def option(name):
    return lambda part: Case(part, [Dense(3)], {name: part})


def initializer(part):
    return Case(part, [Dense(3, init=part)])


def gated(x, scope):
    gate = 1 / (1 + np.exp(-x @ scope.weight("gate", (x.shape[-1], x.shape[-1]))))
    return x * gate + (0.1 * scope.random() if scope.training else 0.05)


def softsign_momentum(weight, gradient, scope):
    velocity = scope.state("velocity")
    velocity = scope.update(velocity, 0.9 * velocity + gradient)
    return -0.01 * velocity / (1 + abs(velocity))


ACTIVATIONS = "identity sigmoid tanh relu selu gelu silu softplus mish sine exp softmax log_softmax"
CUSTOM = [
    activation(lambda x: x * np.tanh(x)),
    layer(gated),
    loss(lambda y_true, y_pred: np.log(np.cosh(y_true - y_pred))),
    option("penalty")(lambda w: 0.1 * np.log1p(w**2)),
    option("optimizer")(softsign_momentum),
    option("schedule")(lambda progress: 1 - progress**2),
    initializer(lambda rng, shape: rng.laplace(0, 0.1, shape)),
]
BUILT_IN = [
    *(activation(getattr(activations, name)) for name in ACTIVATIONS.split()),
    *map(activation, [nv.LeakyReLU(0.2), nv.PReLU(), nv.ELU(0.7)]),
    Case(nv.sign, [nv.sign, Dense(3)]),  # nothing can be trained before it
    *map(layer, [Dense(2, "tanh", bias=None), nv.Dropout(0.3), nv.BatchNorm(), nv.LayerNorm()]),
    *map(layer, [nv.Select([3, 0, 3]), nv.Residual([Dense(4, "tanh")]), nv.Residual([Dense(6, "tanh")])]),
    *(layer(x, SERIES) for x in [nv.Flatten(), nv.BatchNorm(), nv.MaxPool1D(3, 2), nv.MeanPool1D(2)]),
    *(layer(x, SERIES) for x in [nv.Conv1D(3, 3, "tanh", stride=2), nv.Conv1D(2, 4, padding="same")]),
    *(layer(x, IMAGES) for x in [nv.Conv2D(3, (3, 2), "tanh"), nv.Conv2D(2, 3, stride=2, padding="same")]),
    *(layer(x, IMAGES) for x in [nv.MaxPool2D(), nv.MeanPool2D((3, 2), 1)]),
    Case(table := nv.Embedding(COUNTS.max() + 1, 2), [table, nv.Flatten(), Dense(3)], X=COUNTS),
    *map(loss, [nv.SquaredError(0.5), nv.AbsoluteError(), nv.Huber(0.8), nv.Quantile(0.9)]),
    *(loss(x, CLASSES) for x in [nv.CrossEntropy(), nv.CrossEntropy(0.1), nv.Focal(1.5), nv.Hinge()]),
    *(loss(x, LABELS) for x in [nv.BinaryCrossEntropy(0.1), nv.BinaryFocal()]),
    loss(nv.Poisson(), COUNTS),
    loss(nv.Gaussian(), NUMBERS / 4, outputs=6),
    *map(option("penalty"), [nv.L1(0.1), nv.L2(0.1), nv.WeightElimination(0.1, scale=0.5)]),
    *map(option("optimizer"), [nv.SGD(momentum=0.5), nv.Nesterov(), nv.AdaGrad(), nv.RMSprop()]),
    *map(option("optimizer"), [nv.Adam(), nv.AdamW(), nv.LBFGS()]),
    *map(option("schedule"), [nv.linear, nv.cosine, nv.OneCycle(0.3), nv.Exponential(), nv.Staircase(2)]),
    *map(initializer, [nv.glorot, nv.he, nv.lecun, nv.Uniform(0.5), nv.Normal(0.5), nv.Constant(0.1)]),
    initializer(nv.Given(np.arange(12).reshape(4, 3) / 20)),
    Case(custom := nv.Custom(lambda rng, shape: rng.random(shape)), [Dense(3, init=custom)]),
]
