"""The forward pass and the objective, which every graph of a network starts from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nervo.errors import ShapeError
from nervo.graph import ROWS, Tensor, as_tensor, iota, leaf
from nervo.graph.shapes import row_size
from nervo.graph.tensor import primitive
from nervo.network.blueprint import Blueprint, Signature
from nervo.parts.losses import Loss
from nervo.parts.names import describe
from nervo.parts.scope import Ledger, Scope, Variable

BATCH_ROWS = primitive("rows", [])


class Forward:
    """Traces the layers. `scores` is what the loss takes, and `prediction` what the user gets."""

    def __init__(self, blueprint: Blueprint, signature: Signature, training: bool) -> None:
        self.blueprint, self.signature = blueprint, signature
        self.scope = Scope(Ledger(), training)
        self.x = x = leaf("sparse_input" if signature.sparse else "input", "x", (ROWS, *signature.x))
        self.outputs: list[Tensor] = []
        for number, layer in enumerate(blueprint.layers):
            try:
                x = self.scope.within(number).apply(layer, x)
            except ShapeError as error:
                raise ShapeError(
                    f"layer {number}, {describe(layer)}, given rows of shape {x.shape[1:]}: {error}"
                ) from None
            if x.shape[:1] != (ROWS,):
                raise ShapeError(
                    f"layer {number}, {describe(layer)}, must keep the batch axis first, not return {x.shape}"
                )
            self.outputs.append(x)

        # An output activation that is the loss's own link is left to the loss, which applies it more exactly.
        link, last = getattr(blueprint.loss, "link", None), blueprint.layers[-1]
        self.scores = x
        if link is not None and getattr(last, "activation", None) is link:
            self.scores = self.layer_scores(len(blueprint.layers) - 1)
        elif link is not None and last is link:
            self.scores = [self.x, *self.outputs][-2]
        self.prediction: Tensor = link(self.scores) if link else x

    @property
    def weights(self) -> list[Variable]:
        return [variable for variable in self.scope.ledger.variables.values() if variable.role == "weight"]

    def layer_scores(self, number: int) -> Tensor:
        """A layer's values before its activation."""
        return self.scope.ledger.scores.get(f"{number}.", self.outputs[number])


def tensor_of(variable: Variable) -> Tensor:
    return leaf("state", variable.name, variable.shape or (), variable.kind)


@dataclass(frozen=True)
class Objective:
    loss: Tensor
    penalty: Tensor | None

    @property
    def total(self) -> Tensor:
        return self.loss if self.penalty is None else self.loss + self.penalty


def objective(forward: Forward, whole: Tensor | None = None) -> Objective:
    """A batch's loss and penalty. Given the `whole` data's weight, the batch's shares of them instead."""
    blueprint, scope = forward.blueprint, forward.scope
    weights = leaf("input", "weight", (ROWS,)) if forward.signature.weighted else None
    batch = BATCH_ROWS if weights is None else weights.sum()
    per_weight: Any = np.where(batch > 0, 1 / (batch if whole is None else whole), 0.0)

    loss = _summed_loss(forward, weights)
    if blueprint.reduction != "sum":
        columns = row_size(forward.scores.shape) if blueprint.reduction == "mean_per_output" else 1
        loss = loss * (per_weight / columns)

    penalized = [variable for variable in forward.weights if variable.penalized]
    if blueprint.penalty is None or not penalized:
        return Objective(loss, None)
    shared = replace(scope, settings_path="penalty.")
    each = [shared.within(f"penalty.{x.name}").apply(blueprint.penalty, tensor_of(x)) for x in penalized]
    penalty: Any = sum(values.sum() for values in each)
    if blueprint.penalty_in_mean:
        penalty = penalty * per_weight
    return Objective(loss, penalty if whole is None else penalty * (batch * per_weight))


def _summed_loss(forward: Forward, weights: Tensor | None) -> Tensor:
    loss, scores, y_shape = forward.blueprint.loss, forward.scores, forward.signature.y
    if y_shape:
        targets = leaf("input", "y", (ROWS, *y_shape))
        scores = scores[:, None] if scores.ndim == 1 else scores
        _check_fit(loss, scores.shape[1:], y_shape)
    else:
        targets = as_tensor(leaf("input", "y", (ROWS,), "int")[:, None] == iota(scores.shape, 1), "float")
    values = forward.scope.within("loss").apply(loss, targets, scores)
    if values.shape[:1] == (ROWS,):
        return (values if weights is None else values * weights[:, *[None] * (values.ndim - 1)]).sum()
    if values.ndim or weights is not None:
        raise ShapeError(f"the loss must give a value for each row or output, not shape {values.shape}")
    return values if forward.blueprint.reduction == "sum" else values * BATCH_ROWS


def _check_fit(loss: Any, outputs: tuple[int, ...], targets: tuple[int, ...]) -> None:
    """A user's loss may read several outputs for each target, but never the other way round."""
    if isinstance(loss, Loss):
        fits = outputs == (*targets[:-1], loss.outputs_for(targets[-1]))
    else:
        fits = outputs[:-1] == targets[:-1] and outputs[-1] >= targets[-1]
    if not fits:
        raise ShapeError(
            f"the last layer gives each row outputs of shape {outputs}, which {loss} cannot compare with "
            f"targets of shape {targets}. Change the last layer's width, or `y`."
        )
