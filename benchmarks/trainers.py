"""One job in each library: a network fitted by Adam to squared error, from Glorot's start.

Each function does its set-up and returns `fit`, which trains a new network and returns its `predict`.
"""

import itertools
import warnings
from functools import partial

import numpy as np

LEARNING_RATE = 1e-3


def nervo_network(job, threads, device, X, y):
    import nervo

    def hidden(width):
        if job.norm:
            norm = nervo.BatchNorm() if job.norm == "batch" else nervo.LayerNorm()
            yield from (nervo.Dense(width), norm, job.activation)
        else:
            yield nervo.Dense(width, job.activation)
        if job.dropout:
            yield nervo.Dropout(job.dropout)

    def fit():
        layers = [
            *itertools.chain(*map(hidden, job.widths[1:-1])),
            nervo.Dense(job.widths[-1]),
        ]
        options = {"seed": 0, "dtype": job.dtype, "n_jobs": threads, "device": device}
        network = nervo.Network(layers, optimizer=nervo.Adam(LEARNING_RATE), **options)
        return network.fit(X, y, epochs=job.epochs, batch_size=job.batch).predict

    return fit


def _estimator(kind, job, X, y, **more):
    warnings.simplefilter("ignore")
    options = {"batch_size": job.batch, "max_iter": job.epochs, "n_iter_no_change": job.epochs, **more}
    options |= {"hidden_layer_sizes": job.widths[1:-1], "activation": job.activation, "random_state": 0}
    return lambda: kind(**options).fit(X, y.squeeze()).predict


def nervo_mlp(job, threads, device, X, y):
    from nervo import MLPRegressor

    return _estimator(MLPRegressor, job, X, y, n_jobs=threads, device=device)


def scikit_learn(job, threads, device, X, y):
    from sklearn.neural_network import MLPRegressor

    return _estimator(MLPRegressor, job, X, y)


def pytorch(job, threads, device, X, y, compiled=False):
    import torch
    from torch import nn

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    where = torch.device("cuda" if device == "gpu" else "cpu")
    activation = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU, "silu": nn.SiLU}[job.activation]
    layers = []
    for fan_in, width in itertools.pairwise(job.widths[:-1]):
        norm = [{"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}[job.norm](width)] if job.norm else []
        layers += [
            nn.Linear(fan_in, width),
            *norm,
            activation(),
            *[nn.Dropout(job.dropout)] * bool(job.dropout),
        ]
    # One model for every fit, since a new one could be compiled anew.
    model = nn.Sequential(*layers, nn.Linear(*job.widths[-2:])).to(where, getattr(torch, job.dtype))

    def loss(x, target):
        return nn.functional.mse_loss(model(x), target)

    if compiled:  # the forward and backward passes; fused Adam is one call already
        torch.compiler.reset()
        loss = torch.compile(loss, dynamic=False, mode="reduce-overhead" if device == "gpu" else None)

    def fit():
        torch.manual_seed(0)
        inputs, targets = torch.from_numpy(X).to(where), torch.from_numpy(y).to(where)
        for layer in model.train():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
            elif hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
        for _ in range(job.epochs):
            order = torch.randperm(len(X), device=where)
            for x, target in zip(
                inputs[order].split(job.batch), targets[order].split(job.batch), strict=True
            ):
                optimizer.zero_grad()
                loss(x, target).backward()
                optimizer.step()
        if device == "gpu":
            torch.cuda.synchronize()
        return lambda X: model.eval()(torch.from_numpy(X).to(where)).detach().cpu().numpy()

    return fit


def jax_scan(job, threads, device, X, y):
    import jax
    import optax

    jax.config.update("jax_default_device", jax.devices(device)[0])
    jax.config.update("jax_default_matmul_precision", "highest")  # float32, as the others compute
    jax.config.update("jax_enable_x64", job.dtype == "float64")
    optimizer = optax.adam(LEARNING_RATE)
    activation = getattr(jax.nn, job.activation)
    activation = partial(activation, approximate=False) if job.activation == "gelu" else activation

    def forward(layers, x, key=None):
        """Batch norm keeps no moving averages, which spares JAX a little work."""
        for number, (weights, bias, *norm) in enumerate(layers[:-1]):
            x = x @ weights + bias
            if norm:
                x = jax.nn.standardize(x, axis=0 if job.norm == "batch" else 1) * norm[0] + norm[1]
            x = activation(x)
            if job.dropout and key is not None:
                kept = jax.random.bernoulli(jax.random.fold_in(key, number), 1 - job.dropout, x.shape)
                x = jax.numpy.where(kept, x / (1 - job.dropout), 0)
        return x @ layers[-1][0] + layers[-1][1]

    @jax.jit
    def train(layers, X, y, batches):
        def step(state, batch):
            (layers, moments), (rows, key) = state, batch
            gradients = jax.grad(lambda layers: ((forward(layers, X[rows], key) - y[rows]) ** 2).mean())(
                layers
            )
            changes, moments = optimizer.update(gradients, moments)
            return (optax.apply_updates(layers, changes), moments), None

        keys = jax.random.split(jax.random.key(0), len(batches)) if job.dropout else None
        return jax.lax.scan(step, (layers, optimizer.init(layers)), (batches, keys))[0][0]

    def fit():
        rng, layers = np.random.default_rng(0), []
        for number, shape in enumerate(itertools.pairwise(job.widths), 2):
            bound, zeros = (6 / sum(shape)) ** 0.5, np.zeros(shape[1], job.dtype)
            norm = (zeros + 1, zeros) if job.norm and number < len(job.widths) else ()
            layers.append((rng.uniform(-bound, bound, shape).astype(job.dtype), zeros, *norm))
        batches = np.concatenate([rng.permutation(len(X)) for _ in range(job.epochs)]).reshape(-1, job.batch)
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


def can_run(library, job, device):
    if library == "scikit-learn" and device == "gpu":
        return False
    return job.is_plain or library not in ("scikit-learn", "MLPRegressor")
