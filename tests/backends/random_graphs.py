"""Random graphs over every primitive, with awkward shapes and targets."""

import math
from contextlib import nullcontext

import numpy as np
import scipy.special
from backends.harness import Case, eager_threads, small_caches

from nervo.backends import Target
from nervo.errors import ShapeError
from nervo.graph import ROWS, gradients, iota, stop_gradient, windows
from nervo.graph.random import uniform
from nervo.graph.shapes import row_size
from nervo.graph.tensor import primitive

LENGTHS = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33]
MOST_ELEMENTS = 3000
UNARY = [
    np.tanh,
    np.sin,
    np.abs,
    np.negative,
    np.square,
    scipy.special.expit,
    stop_gradient,
    lambda x: np.where(x > 0.01, x, 0.0),
    lambda x: np.log1p(x * x),
    lambda x: np.sqrt(x * x + 1),
    lambda x: x * 0.5 + 0.25,
    lambda x: x * (x < 0.3),
    lambda x: x + (x * 3.1 + 0.37).astype(int),
]
BINARY = [
    np.add,
    np.subtract,
    np.multiply,
    lambda a, b: np.maximum(a, b + 0.013),
    lambda a, b: a / (b * b + 1),
    lambda a, b: np.where((a > 0.1) ^ (b < 0.2), a, b),
]


class Grower:
    """Grows a graph by random moves. A move that does not fit its operand's shape is dropped."""

    def __init__(self, random, case):
        self.random, self.case = random, case
        self.variables, self.pool = [], []
        self.pool.append(self.fresh(self.shape()))

    def length(self):
        return self.random.choice(LENGTHS)

    def shape(self):
        rows = (ROWS,) * (self.random.random() < 0.7)
        return rows + tuple(self.length() for _ in range(self.random.choice([0, 1, 1, 1, 2, 2, 3])))

    def some(self, items):
        return [item for item in items if self.random.random() < 0.5]

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def fresh(self, shape, kind="float"):
        if shape.count(ROWS) > 1 or row_size(shape) > max(LENGTHS) ** 3:
            raise ShapeError
        if ROWS in shape:
            row = [length for length in shape if length is not ROWS]
            sparse = len(row) == 1 and kind == "float" and self.random.random() < 0.3
            x = self.case.sparse_input(*row) if sparse else self.case.input(*row, kind=kind)
            order = list(range(1, len(shape)))
            order.insert(shape.index(ROWS), 0)
            return x.transpose(order) if shape.index(ROWS) else x
        self.variables.append(self.case.state(*shape, kind=kind))
        return self.variables[-1]

    def like(self, shape):
        known = [x for x in self.pool if x.shape == shape]
        return self.random.choice(known) if known and self.random.random() < 0.7 else self.fresh(shape)

    def narrowed(self, shape):
        return tuple(n if self.random.random() < 0.7 else 1 for n in shape[self.random.choice([0, 0, 1]) :])

    def unary(self, x):
        return self.random.choice(UNARY)(x)

    def binary(self, x):
        other = (
            self.random.choice(self.pool) if self.random.random() < 0.4 else self.like(self.narrowed(x.shape))
        )
        return self.random.choice(BINARY)(*self.shuffled([x, other]))

    def constant(self, x):
        return x + self.case.values([1 if n is ROWS else n for n in self.narrowed(x.shape)])

    def other_kinds(self, x):
        mask, count = (self.fresh(self.narrowed(x.shape), kind) for kind in ("bool", "int"))
        count = self.random.choice([count, count * 3 - 1, count >> 1, np.maximum(count, 2) & 5])
        self.case.outputs += self.some([y for y in (~mask, count, count < 2) if ROWS not in y.shape[1:]])
        return np.where(mask, x, count * 0.1)

    def noise(self, x):
        x = x * (uniform(self.fresh((), "int"), x.shape) < 0.7)
        return x + iota(x.shape, self.random.randrange(x.ndim)) * 0.03 if x.ndim else x

    def reduce(self, x):
        reduction = self.random.choice([np.sum, np.mean, np.max])
        return reduction(x, tuple(self.some(range(x.ndim))), keepdims=self.random.random() < 0.5)

    def contract(self, x):
        lengths = dict(zip("abcdefghijkl", x.shape, strict=False))
        own = "".join(lengths)
        new = "yz"[: self.random.choice([0, 1, 1, 1, 2])]
        lengths |= {label: self.length() for label in new}
        shared = self.some(own)
        theirs = "".join(self.shuffled([*shared, *new]))
        labels = [label for label in lengths if label not in shared or self.random.random() < 0.25]
        labels = "".join(self.shuffled(labels) if self.random.random() < 0.3 else labels)
        other = self.like(tuple(lengths[label] for label in theirs))
        (a, i), (b, j) = self.shuffled([(x, own), (other, theirs)])
        return np.einsum(f"{i},{j}->{labels}", a, b) * 0.3

    def reshape(self, x):
        rows = x.shape[:1] if x.shape[:1] == (ROWS,) else ()
        size, shape = row_size(x.shape), []
        for _ in range(self.random.randrange(3)):
            shape.append(self.random.choice([n for n in range(1, size + 1) if size % n == 0]))
            size //= shape[-1]
        return x.reshape(*rows, *shape, size)

    def transpose(self, x):
        return x.transpose(self.shuffled(range(x.ndim)))

    def broadcast(self, x):
        return np.broadcast_to(x, tuple(self.length() if n == 1 else n for n in (1, *x.shape)))

    def slice(self, x):
        def cut():
            start, stop = self.random.choice([None, 1, 2, -2]), self.random.choice([None, None, -1, 3])
            return self.random.choice(
                [slice(None), 0, slice(start, stop, self.random.choice([1, 1, 2, -1, -3]))]
            )

        return x[tuple(slice(None) if n is ROWS else cut() for n in x.shape)]

    def pad(self, x):
        widths = [
            (0, 0) if n is ROWS else (self.random.randrange(3), self.random.randrange(3)) for n in x.shape
        ]
        return np.pad(x, widths) if widths else x

    def window(self, x):
        axes = self.shuffled(self.some([axis for axis, n in enumerate(x.shape) if n is not ROWS]))
        sizes = [self.random.randint(1, min(x.shape[axis], 4)) for axis in axes]
        return windows(x, sizes, axes, [self.random.randint(1, 3) for _ in axes])

    def take(self, x):
        return x[self.fresh(self.shape()[:2], "int")]

    def concatenate(self, x):
        if not x.ndim:
            return np.stack([x, x * 2])
        axis = self.random.randrange(x.ndim)
        other = self.like((*x.shape[:axis], self.length(), *x.shape[axis + 1 :]))
        return np.concatenate(self.shuffled([x, other, *self.some([x])]), axis)

    def grow(self):
        moves = [self.unary, self.binary, self.contract, self.reduce] * 3
        moves += [self.constant, self.other_kinds, self.noise, self.reshape, self.transpose, self.broadcast]
        moves += [self.slice, self.pad, self.window, self.take, self.concatenate]
        x = self.pool[-1] if self.random.random() < 0.7 else self.random.choice(self.pool)
        try:
            y = self.random.choice(moves)(x)
        except ShapeError:
            return
        if row_size(y.shape) * 20 ** max(y.shape.count(ROWS) - 1, 0) <= MOST_ELEMENTS and y.ndim < 7:
            self.pool.append(y)

    def finish(self):
        case, last = self.case, self.pool[-1]
        for x in [last, *self.some(self.some(self.pool))]:
            while x.shape.count(ROWS) > 1:
                x = x.mean(x.shape.index(ROWS))
            case.outputs.append(np.swapaxes(x, 0, x.shape.index(ROWS)) if ROWS in x.shape else x)
        loss = np.sqrt(last * last + 1).sum() / math.sqrt(row_size(last.shape)) / primitive("rows", [])
        for variable, gradient in zip(self.variables, gradients(loss, self.variables), strict=True):
            alike = [
                x
                for x in self.pool + self.variables
                if (x.shape, x.dtype) == (variable.shape, variable.dtype)
            ]
            choices = [self.random.choice(alike), variable[::-1] if variable.ndim else variable]
            choices += [] if gradient is None else [variable - 0.05 * np.tanh(gradient)] * 5
            if self.random.random() < 0.8:
                case.update(variable, self.random.choice(choices))


def check_random_graph(random):
    target = Target(
        dtype=random.choice(["float32", "float64"]),
        capacity=random.choice([1, 2, 3, 7, 8, 16, 17, 40]),
        members=random.choice([None] * 12 + [1, 2, 3, 5, 8, 16, 19]),
        vector_bytes=random.choice([64, 32, 16]),
    )
    case = Case(target, np.random.default_rng(random.randrange(2**32)))
    grower = Grower(random, case)
    for _ in range(random.randint(1, 12)):
        grower.grow()
    grower.finish()
    threads = random.choice([1, 1, 2, 3])
    with (
        eager_threads() if threads > 1 else nullcontext(),
        small_caches() if random.random() < 0.3 else nullcontext(),
    ):
        case.check(
            case.batches(random.choice([target.capacity, random.randint(1, target.capacity)])), threads
        )
