"""Small training steps that use the graph as real layers do."""

import numpy as np
from backends.harness import Case

from nervo.graph import ROWS, Tensor, gradients, windows
from nervo.graph.random import uniform


def dense(case):
    return np.tanh(case.input(21) @ case.state(21, 35) + case.state(35)) @ case.state(35, 3)


def sparse(case):
    return np.maximum(case.sparse_input(40) @ case.state(40, 17), 0.1) @ case.state(17, 1)


def convolution(case):
    images = np.pad(case.input(7, 6, 2) * case.state(2), ((0, 0), (1, 1), (1, 1), (0, 0)))
    maps = np.einsum("nhwcij,ijcf->nhwf", windows(images, (3, 3), (1, 2), (1, 1)), case.state(3, 3, 2, 5))
    pools = windows(maps * 0.3 + case.state(5), (3, 2), (1, 2), (2, 2))
    return (
        np.concatenate([pools.max((4, 5)), pools.mean((4, 5))], -1).reshape(ROWS, -1)
        @ case.state(90, 2)
        * 0.1
    )


def batch_normalisation(case):
    hidden = case.input(6) @ case.state(6, 18)
    running = case.state(18)
    case.update(running, 0.9 * running + 0.1 * hidden.mean(0))
    return (hidden - hidden.mean(0)) / np.sqrt(hidden.var(0) + 0.1) * case.state(18)


def embedding(case):
    """Its indices run from below zero to beyond the table."""
    return np.sin(case.state(7, 18)[case.input(3, kind="int")]).reshape(ROWS, -1) @ case.state(54, 2)


def dropout_and_softmax(case):
    key = case.state(kind="int")
    case.update(key, key + 1000)
    logits = (case.input(9) * (uniform(key, (ROWS, 9)) < 0.8)) @ case.state(9, 4)
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


NETWORKS = [dense, sparse, convolution, batch_normalisation, embedding, dropout_and_softmax]


def trained(network, target):
    """The network, with one step of gradient descent on each batch."""
    case = Case(target)
    output = network(case)
    loss = ((output - case.input(*output.shape[1:])) ** 2).mean()
    case.outputs = [output, loss]
    states = [Tensor(node) for node in case.graph.nodes if node.op == "state"]
    for state, gradient in zip(states, gradients(loss, states), strict=True):
        if gradient is not None:
            case.update(state, state - 0.02 * gradient)
    return case
