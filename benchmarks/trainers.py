"""One job in each library: a ReLU network fitted by Adam to squared error in float32, from Glorot's start.

Each function does its set-up and returns `fit`, which trains a new network and returns its `predict`.
"""

import itertools
import warnings
from functools import partial

import numpy as np

LEARNING_RATE = 1e-3


def nervo_network(widths, batch, epochs, threads, device, X, y):
    from nervo import Adam, Dense, Network

    def fit():
        layers = [*(Dense(width, "relu") for width in widths[1:-1]), Dense(widths[-1])]
        network = Network(layers, optimizer=Adam(LEARNING_RATE), seed=0, n_jobs=threads, device=device)
        return network.fit(X, y, epochs=epochs, batch_size=batch).predict

    return fit


def _estimator(kind, widths, batch, epochs, X, y, **more):
    warnings.simplefilter("ignore")
    options = {"batch_size": batch, "max_iter": epochs, "n_iter_no_change": epochs, "random_state": 0}
    return lambda: kind(hidden_layer_sizes=widths[1:-1], **options, **more).fit(X, y.squeeze()).predict


def nervo_mlp(widths, batch, epochs, threads, device, X, y):
    from nervo import MLPRegressor

    return _estimator(MLPRegressor, widths, batch, epochs, X, y, n_jobs=threads, device=device)


def scikit_learn(widths, batch, epochs, threads, device, X, y):
    from sklearn.neural_network import MLPRegressor

    return _estimator(MLPRegressor, widths, batch, epochs, X, y)


def pytorch(widths, batch, epochs, threads, device, X, y, compiled=False):
    import torch

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    where = torch.device("cuda" if device == "gpu" else "cpu")
    layers = []
    for fan_in, fan_out in itertools.pairwise(widths):
        layers += [torch.nn.Linear(fan_in, fan_out), torch.nn.ReLU()]
    # One model for every fit, since a new one could be compiled anew.
    model = torch.nn.Sequential(*layers[:-1]).to(where)

    def loss(x, target):
        return torch.nn.functional.mse_loss(model(x), target)

    if compiled:  # the forward and backward passes; fused Adam is one call already
        torch.compiler.reset()
        loss = torch.compile(loss, dynamic=False, mode="reduce-overhead" if device == "gpu" else None)

    def fit():
        torch.manual_seed(0)
        inputs, targets = torch.from_numpy(X).to(where), torch.from_numpy(y).to(where)
        for linear in model[::2]:
            torch.nn.init.xavier_uniform_(linear.weight)
            torch.nn.init.zeros_(linear.bias)
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(X), device=where)
            for x, target in zip(inputs[order].split(batch), targets[order].split(batch), strict=True):
                optimizer.zero_grad()
                loss(x, target).backward()
                optimizer.step()
        if device == "gpu":
            torch.cuda.synchronize()
        return lambda X: model(torch.from_numpy(X).to(where)).detach().cpu().numpy()

    return fit


def jax_scan(widths, batch, epochs, threads, device, X, y):
    import jax
    import optax

    jax.config.update("jax_default_device", jax.devices(device)[0])
    jax.config.update("jax_default_matmul_precision", "highest")  # float32, as the others compute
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


PEERS = {
    "scikit-learn": scikit_learn,
    "PyTorch": pytorch,
    "PyTorch compiled": partial(pytorch, compiled=True),
    "JAX scan": jax_scan,
}
NERVO = {"Network": nervo_network, "MLPRegressor": nervo_mlp}


def peers_on(device):
    return [name for name in PEERS if device == "cpu" or name != "scikit-learn"]
