"""The graphs of one network: `predict`, `evaluate`, `gradient` and `step`."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from nervo.graph import Graph, Tensor, gradients, leaf
from nervo.graph.random import GOLDEN
from nervo.network.blueprint import Blueprint, Signature
from nervo.network.passes import Forward, Objective, objective, tensor_of
from nervo.parts.scope import RANDOM_KEY, STEPS_OF_FIT, STEPS_TAKEN, Scope, Variable

WHOLE_WEIGHT = leaf("state", "fit.weight", ())  # of all the rows that `evaluate` or `gradient` will see
MOST_STEPS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Traced:
    graph: Graph
    variables: dict[str, Variable]


def _traced(scope: Scope, outputs: dict[str, Tensor], updates: dict[str, Tensor] | None = None) -> Traced:
    """`updates` adds to those that the parts declared, which count only in training."""
    changes = scope.ledger.updates | {name: x.node for name, x in (updates or {}).items()}
    named = tuple((name, x.node) for name, x in outputs.items())
    return Traced(Graph(named, tuple(changes.items()) if scope.training else ()), scope.ledger.variables)


def _losses(value: Objective) -> dict[str, Tensor]:
    return {"loss": value.loss} | ({} if value.penalty is None else {"penalty": value.penalty})


@lru_cache(maxsize=64)
def predict(blueprint: Blueprint, signature: Signature, layer: int | None = None) -> Traced:
    """Outputs `y`: the prediction, or one layer's values."""
    forward = Forward(blueprint, signature, training=False)
    return _traced(forward.scope, {"y": forward.prediction if layer is None else forward.outputs[layer]})


@lru_cache(maxsize=64)
def model_variables(blueprint: Blueprint, signature: Signature) -> list[Variable]:
    """What a trained model consists of: its layers' weights, and the state that prediction reads."""
    weights = Forward(blueprint, signature, training=True).weights
    read = [x for x in predict(blueprint, signature).variables.values() if x.role in ("weight", "state")]
    return list({variable.name: variable for variable in weights + read}.values())


@lru_cache(maxsize=64)
def evaluate(blueprint: Blueprint, signature: Signature) -> Traced:
    """Outputs each batch's share of the whole data's `loss`."""
    forward = Forward(blueprint, signature, training=False)
    return _traced(forward.scope, {"loss": objective(forward, WHOLE_WEIGHT).loss})


def _weight_gradients(forward: Forward, value: Objective) -> list[tuple[Variable, Tensor]]:
    trained = [variable for variable in forward.weights if variable.rate]
    weights = [tensor_of(variable) for variable in trained]
    if not trained:
        raise ValueError("this network has no weights to train")
    for variable, found in zip(trained, gradients(value.loss, weights), strict=True):
        if found is None:
            raise ValueError(
                f"{variable.name} cannot be trained: the loss has no gradient by it. A step such as `sign` "
                "has slope zero everywhere, so it can be evaluated but not trained through; use `tanh` in "
                "its place, or nervo.Perceptron for a single unit."
            )
    return [
        (x, found)
        for x, found in zip(trained, gradients(value.total, weights), strict=True)
        if found is not None
    ]


@lru_cache(maxsize=64)
def gradient(blueprint: Blueprint, signature: Signature) -> Traced:
    """Outputs each batch's share of `loss` and `penalty`, and adds its gradients to states `gradient.*`."""
    forward = Forward(blueprint, signature, training=True)
    value = objective(forward, WHOLE_WEIGHT)
    scope = forward.scope.within("gradient")
    for variable, share in _weight_gradients(forward, value):
        total = scope.state(variable.name, variable.shape)
        scope.update(total, total + share)
    return _traced(scope, _losses(value))


@lru_cache(maxsize=64)
def step(blueprint: Blueprint, signature: Signature) -> Traced:
    """One whole training step, which outputs the batch's `loss` and `penalty` from before it."""
    forward = Forward(blueprint, signature, training=True)
    scope, value = forward.scope, objective(forward)
    pairs = _weight_gradients(forward, value)
    if blueprint.clip_norm is not None:
        norm: Any = np.sqrt(sum((slope**2).sum() for _, slope in pairs))
        shrink = np.minimum(1.0, scope.setting("clip_norm", blueprint.clip_norm) / norm)
        pairs = [(variable, slope * shrink) for variable, slope in pairs]
    pace = (
        1.0
        if blueprint.schedule is None
        else scope.within("schedule").apply(blueprint.schedule, scope.progress)
    )

    for variable, slope in pairs:
        weight = tensor_of(variable)
        own = replace(
            scope.within(f"optimizer.{variable.name}"),
            settings_path="optimizer.",
            penalized=variable.penalized,
        )
        new = scope.update(
            weight, weight + own.apply(blueprint.optimizer, weight, slope) * (pace * variable.rate)
        )
        if blueprint.average is not None:
            average = scope.state(f"average.{variable.name}", variable.shape)
            share = np.maximum(scope.setting("average_share", 1 - blueprint.average), 1 / scope.step)
            scope.update(average, average + share * (new - average))

    counters: dict[str, Any] = {
        x.node.name: np.minimum(x, MOST_STEPS - 1) + 1 for x in (STEPS_TAKEN, STEPS_OF_FIT)
    }
    return _traced(scope, _losses(value), counters | {RANDOM_KEY.node.name: RANDOM_KEY + GOLDEN})


def backpropagation(blueprint: Blueprint, signature: Signature) -> Traced:
    """Outputs the `loss`, every layer's scores, outputs and deltas, and every weight's gradient."""
    forward = Forward(blueprint, signature, training=False)
    value = objective(forward)
    scores = [forward.layer_scores(number) for number in range(len(blueprint.layers))]
    if blueprint.layers[-1] is getattr(blueprint.loss, "link", None):  # the loss applies it, to these
        scores[-1] = forward.scores
    wanted = {f"deltas.{number}": x for number, x in enumerate(scores)}
    wanted |= {f"gradient.{variable.name}": tensor_of(variable) for variable in forward.weights}
    slopes = gradients(value.total, list(wanted.values()))
    outputs: dict[str, Any] = {
        name: np.zeros_like(x) if slope is None else slope
        for (name, x), slope in zip(wanted.items(), slopes, strict=True)
    }
    outputs |= {f"scores.{number}": x for number, x in enumerate(scores)}
    outputs |= {
        f"outputs.{number}": x for number, x in enumerate([*forward.outputs[:-1], forward.prediction])
    }
    return _traced(forward.scope, {"loss": value.total} | outputs)
