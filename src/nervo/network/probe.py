"""The graph that looks inside a network: what each stage passes forward, and what comes back to it."""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from nervo.graph import Node, Tensor, gradients
from nervo.graph.node import inputs_first
from nervo.network.blueprint import Blueprint, Signature
from nervo.network.graphs import Traced, _traced
from nervo.network.passes import Forward, objective, tensor_of


@lru_cache(maxsize=64)
def probe(blueprint: Blueprint, signature: Signature) -> Traced:
    """A stage is a layer with trained weights, and any that follow it with no weights and the same shape.

    Outputs the `loss`, each weight's `gradient.*`, and for the stage that starts at layer n its `values.n`,
    the loss's slope `deltas.n` by them, and its activation's slope `slopes.n` unless it is the last stage.
    """
    forward = Forward(blueprint, signature, training=False)
    trained = [variable for variable in forward.weights if variable.rate]
    starts = sorted(
        {int(variable.name.partition(".")[0]) for variable in trained if variable.name[0].isdigit()}
    )
    values = {n: _stage_output(forward, n, end) for n, end in pairwise(starts)}
    outputs: dict[str, Any] = {}
    for number, hidden in values.items():
        if (scores := _scores(forward, number)) is not None:
            outputs[f"slopes.{number}"] = _slopes(hidden, [scores])[0]
    values |= dict.fromkeys(starts[-1:], forward.scores)
    wanted = {f"deltas.{number}": x for number, x in values.items()}
    wanted |= {f"gradient.{variable.name}": tensor_of(variable) for variable in trained}
    loss = objective(forward).loss
    outputs |= dict(zip(wanted, _slopes(loss, list(wanted.values())), strict=True))
    return _traced(forward.scope, {"loss": loss} | outputs | {f"values.{n}": x for n, x in values.items()})


def _slopes(output: Tensor, variables: list[Tensor]) -> list[Any]:
    found = gradients(output, variables)
    return [np.zeros_like(x) if slope is None else slope for x, slope in zip(variables, found, strict=True)]


def _stage_output(forward: Forward, start: int, end: int) -> Tensor:
    alike = [x for x in forward.outputs[start:end] if x.shape == forward.outputs[start].shape]
    return alike[-1]


def _scores(forward: Forward, number: int) -> Tensor | None:
    """What a layer's activation is applied to. A user's layer does not say, so look for its bias."""
    output = forward.outputs[number]
    declared = forward.scope.ledger.scores.get(f"{number}.")
    if declared is not None:
        return declared

    def is_own_weight(node: Node) -> bool:
        return node.op == "state" and node.name.startswith(f"{number}.")

    for node in reversed(inputs_first([output.node], lambda node: node.inputs)):
        if node.op == "add" and node.shape == output.node.shape and any(map(is_own_weight, node.inputs)):
            return Tensor(node)
    return None
