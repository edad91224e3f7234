"""One job in each library: a ReLU network fitted by Adam to squared error in float32, from Glorot's start.

Each function does its set-up and returns `fit`, which trains a new network and returns its `predict`.
"""

import itertools
import warnings

import numpy as np

LEARNING_RATE = 1e-3


def nervo_network(widths, batch, epochs, threads, X, y):
    from nervo import Adam, Dense, Network

    def fit():
        layers = [*(Dense(width, "relu") for width in widths[1:-1]), Dense(widths[-1])]
        network = Network(layers, optimizer=Adam(LEARNING_RATE), seed=0, n_jobs=threads)
        return network.fit(X, y, epochs=epochs, batch_size=batch).predict

    return fit


def _estimator(kind, widths, batch, epochs, X, y, **more):
    warnings.simplefilter("ignore")
    options = {"batch_size": batch, "max_iter": epochs, "n_iter_no_change": epochs, "random_state": 0}
    return lambda: kind(hidden_layer_sizes=widths[1:-1], **options, **more).fit(X, y.squeeze()).predict


def nervo_mlp(widths, batch, epochs, threads, X, y):
    from nervo import MLPRegressor

    return _estimator(MLPRegressor, widths, batch, epochs, X, y, n_jobs=threads)


def scikit_learn(widths, batch, epochs, threads, X, y):
    from sklearn.neural_network import MLPRegressor

    return _estimator(MLPRegressor, widths, batch, epochs, X, y)


def pytorch(widths, batch, epochs, threads, X, y):
    import torch

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)

    def fit():
        torch.manual_seed(0)
        inputs, targets, layers = torch.from_numpy(X), torch.from_numpy(y), []
        for fan_in, fan_out in itertools.pairwise(widths):
            layers += [linear := torch.nn.Linear(fan_in, fan_out), torch.nn.ReLU()]
            torch.nn.init.xavier_uniform_(linear.weight)
            torch.nn.init.zeros_(linear.bias)
        model = torch.nn.Sequential(*layers[:-1])
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(X))
            for x, target in zip(inputs[order].split(batch), targets[order].split(batch), strict=True):
                optimizer.zero_grad()
                torch.nn.functional.mse_loss(model(x), target).backward()
                optimizer.step()
        return lambda X: model(torch.from_numpy(X)).detach().numpy()

    return fit


def jax_scan(widths, batch, epochs, threads, X, y):
    import jax
    import optax

    optimizer = optax.adam(LEARNING_RATE)

    def forward(layers, x):
        for weights, bias in layers[:-1]:
            x = jax.nn.relu(x @ weights + bias)
        return x @ layers[-1][0] + layers[-1][1]

    @jax.jit
    def train(layers, X, y, batches):
        def step(state, rows):
            layers, moments = state
            gradients = jax.grad(lambda layers: ((forward(layers, X[rows]) - y[rows]) ** 2).mean())(layers)
            changes, moments = optimizer.update(gradients, moments)
            return (optax.apply_updates(layers, changes), moments), None

        return jax.lax.scan(step, (layers, optimizer.init(layers)), batches)[0][0]

    def fit():
        rng, layers = np.random.default_rng(0), []
        for shape in itertools.pairwise(widths):
            bound = (6 / sum(shape)) ** 0.5
            layers.append((rng.uniform(-bound, bound, shape).astype("f4"), np.zeros(shape[1], "f4")))
        batches = np.concatenate([rng.permutation(len(X)) for _ in range(epochs)]).reshape(-1, batch)
        layers = jax.block_until_ready(train(layers, X, y, batches))
        return lambda X: np.asarray(forward(layers, X))

    return fit


PEERS = {"scikit-learn": scikit_learn, "PyTorch": pytorch, "JAX scan": jax_scan}
NERVO = {"Network": nervo_network, "MLPRegressor": nervo_mlp}
