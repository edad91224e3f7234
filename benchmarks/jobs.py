"""The training jobs that are timed: six fixed shapes, and any number drawn at random."""

import itertools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Job:
    widths: tuple[int, ...]
    batch: int
    rows: int
    epochs: int
    activation: str = "relu"
    dropout: float = 0.0
    norm: str | None = None  # "batch" or "layer", before each activation
    dtype: str = "float32"

    @property
    def steps(self):
        return self.epochs * self.rows // self.batch

    @property
    def is_plain(self):
        """Whether scikit-learn can express it."""
        return self.activation in ("relu", "tanh") and not self.dropout and not self.norm

    def data(self):
        rng, inputs = np.random.default_rng(0), self.widths[0]
        X = rng.standard_normal((self.rows, inputs), self.dtype)
        return X, np.tanh(X @ rng.standard_normal((inputs, self.widths[-1]), self.dtype) / inputs**0.5)

    def __str__(self):
        extras = self.activation, self.dropout and "dropout", self.norm and f"{self.norm} norm", self.dtype
        return f"{'-'.join(map(str, self.widths))}, batch {self.batch}, {', '.join(filter(None, extras))}"


def multiply_adds(widths, batch):
    """In one step's matrix products. The first layer's input needs no gradient."""
    return batch * (3 * sum(a * b for a, b in itertools.pairwise(widths)) - widths[0] * widths[1])


SHAPES = {
    "tiny": Job((2, 8, 3, 1), 1, 4000, 10),
    "small": Job((20, 100, 1), 200, 20000, 20),
    "narrow": Job((32, 64, 64, 1), 32, 19200, 10),
    "medium": Job((54, 256, 256, 256, 7), 256, 20480, 5),
    "image": Job((784, 128, 10), 128, 12800, 10),
    "wide": Job((512, 1024, 1024, 10), 512, 5120, 5),
}


def random_jobs(count, seed):
    """Widths from 3 to 700 and batches from 1 to 2,048, both even on a log scale; 1 to 8 hidden layers."""
    rng = np.random.default_rng(seed)

    def between(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    for _ in range(count):
        widths = (*(between(3, 700) for _ in range(1 + rng.integers(1, 9))), between(1, 10))
        batch = between(1, 2048)
        per_epoch = int(np.clip(3e9 // multiply_adds(widths, batch), 20, 500))
        yield Job(
            widths,
            batch,
            per_epoch * batch,
            epochs=2,
            activation=str(rng.choice(["relu", "tanh", "gelu", "silu"])),
            dropout=[0.0, 0.0, 0.1][rng.integers(3)],
            norm=[None, None, "layer", "batch" if batch >= 8 else "layer"][rng.integers(4)],
            dtype=["float32", "float32", "float64"][rng.integers(3)],
        )
