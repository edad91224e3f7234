"""Fashion-MNIST (Xiao et al., 2017): an MLP and a small CNN, with an epoch's time beside PyTorch's.

    apt-get install dataset-fashion-mnist
    python benchmarks/fashion_mnist.py [mlp] [cnn]

`--validate` scores on the last 10,000 training images in place of the test set: use it to choose settings.
"""

import argparse
import gzip
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nervo import AdamW, Conv2D, CrossEntropy, Dense, Dropout, Flatten, MaxPool2D, Network, OneCycle

BATCH_SIZE = 128
SMOOTHING = 0.1
WEIGHT_DECAY = 0.05


@dataclass(frozen=True)
class Recipe:
    layers: list
    epochs: int
    learning_rate: float
    goal: float


RECIPES = {
    "mlp": Recipe(
        [Flatten(), Dense(256, "relu"), Dropout(0.1), Dense(128, "relu"), Dense(10)], 20, 0.003, goal=0.895
    ),
    "cnn": Recipe(
        [
            *(Conv2D(16, 3, "relu"), MaxPool2D()),
            *(Conv2D(32, 3, "relu"), MaxPool2D()),
            *(Flatten(), Dense(128, "relu"), Dense(10)),
        ],
        8,
        0.008,
        goal=0.91,
    ),
}


def read(folder, part):
    images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28).astype(np.float32)
    return pixels, np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)


def load(folder, validate):
    """Rows to train on and rows to score on, less the first's mean image and over its spread."""
    X, y = read(folder, "train")
    X_new, y_new = (X[50_000:], y[50_000:]) if validate else read(folder, "t10k")
    X, y = (X[:50_000], y[:50_000]) if validate else (X, y)
    mean, spread = X.mean(axis=0), X.std()
    return (X - mean) / spread, y, (X_new - mean) / spread, y_new


def train_nervo(recipe, X, y, threads):
    """The trained network, and the median seconds per epoch."""
    network = Network(
        recipe.layers,
        CrossEntropy(SMOOTHING),
        AdamW(recipe.learning_rate, weight_decay=WEIGHT_DECAY),
        schedule=OneCycle(),
        seed=0,
        n_jobs=threads,
    )
    ends = [time.perf_counter()]
    network.fit(
        X,
        y,
        epochs=recipe.epochs,
        batch_size=BATCH_SIZE,
        on_epoch=lambda *_: ends.append(time.perf_counter()),
    )
    return network, np.median(np.diff(ends))


def torch_layers(layer):
    from torch import nn

    match layer:
        case Dense():
            return [nn.LazyLinear(layer.units), *([nn.ReLU()] if layer.activation else [])]
        case Conv2D():
            return [nn.LazyConv2d(layer.filters, layer.size, padding=layer.padding), nn.ReLU()]
        case MaxPool2D():
            return [nn.MaxPool2d(layer.size)]
        case Dropout():
            return [nn.Dropout(layer.rate)]
        case Flatten():
            return [nn.Flatten()]


def time_torch(recipe, X, y, threads, epochs=2):
    """The least seconds per epoch of the same network in PyTorch, channels last and with its fused AdamW."""
    import torch

    torch.set_num_threads(threads)
    X, y = torch.from_numpy(X)[:, None], torch.from_numpy(y)
    model = torch.nn.Sequential(*(each for layer in recipe.layers for each in torch_layers(layer)))
    model(X[:2])  # gives the lazy layers their shapes
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), 0.001, weight_decay=WEIGHT_DECAY, fused=True)
    ends = [time.perf_counter()]
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).split(BATCH_SIZE):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(X[rows]), y[rows], label_smoothing=SMOOTHING).backward()
            optimizer.step()
        ends.append(time.perf_counter())
    return np.diff(ends).min()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(RECIPES))
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    X, y, X_new, y_new = load(options.data, options.validate)

    print(
        "| Model | Epochs | Accuracy | Goal | nervo, s per epoch | PyTorch, s per epoch |",
        "|---" * 6 + "|",
        sep="\n",
    )
    missed = False
    for name in options.models:
        recipe = RECIPES[name]
        network, seconds = train_nervo(recipe, X, y, options.threads)
        accuracy = np.mean(network.predict(X_new).argmax(axis=1) == y_new)
        missed |= accuracy < recipe.goal
        peer = time_torch(recipe, X, y, options.threads)
        print(
            f"| {name} | {recipe.epochs} | {accuracy:.4f} | {recipe.goal} | {seconds:.2f} | {peer:.2f} |",
            flush=True,
        )
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
