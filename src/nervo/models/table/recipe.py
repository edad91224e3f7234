"""The network for a table and how it is trained. docs/recipe.md says what each ingredient is worth.

The parts are plain functions, so a saved model holds their formulas and does not depend on this file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.graph import Tensor
from nervo.models.network import Network
from nervo.models.table.heads import Classes, Head, total_loss
from nervo.parts.activations import mish
from nervo.parts.initializers import Normal
from nervo.parts.optimizers import Adam
from nervo.parts.schedules import cosine
from nervo.parts.scope import Scope

MOST_WIDE_LEVELS = 64  # a category with more gets a short vector per level, not one as wide as the layer
SHORT_VECTOR = 8
FIRST_SCALE = 0.5  # of each input, which then learns its own
KNOT_SAMPLE = 20_000
PIECES = 24
SMOOTHABLE_SHARE = 0.1  # of an even share; smoothing would inflate the probabilities of a rarer class


@dataclass(frozen=True)
class Recipe:
    width: int
    depth: int = 2
    rate_for_classes: float = 0.11
    rate_for_values: float = 0.2
    label_smoothing: float = 0.002
    decay: float = 0.02
    curves: int = 3  # learned for each number
    curve_rate: float = 0.05
    scale_rate: float = 20.0
    level_rate: float = 6.0


@dataclass(frozen=True, eq=False)
class Inputs:
    """The encoded matrix: columns of numbers, then of flags, then of codes with these counts of levels."""

    knots: Array  # for each number, where the pieces of its curves meet
    flags: int
    levels: tuple[int, ...]

    @staticmethod
    def learn(matrix: Array, numbers: int, flags: int, levels: tuple[int, ...]) -> "Inputs":
        knots = np.empty((PIECES + 1, numbers))
        for column in range(numbers):
            values, counts = np.unique(matrix[:: len(matrix) // KNOT_SAMPLE + 1, column], return_counts=True)
            # By the root of its count, a common value such as 0 leaves most of the pieces to the others.
            ranks = np.cumsum(np.sqrt(counts)) - np.sqrt(counts) / 2
            knots[:, column] = np.interp(np.linspace(ranks[0], ranks[-1], PIECES + 1), ranks, values)
        return Inputs(knots, flags, levels)


def _fading(scope: Scope) -> Any:
    """1 for the first half of training, and then down to 0."""
    return cosine(np.maximum(2 * scope.progress - 1, 0))


def _curves(numbers: Tensor, knots: Array, recipe: Recipe, scope: Scope) -> Any:
    """A few learned piecewise-linear functions of each number (Gorishniy et al., 2022)."""
    lengths = np.diff(knots, axis=0)
    starts = scope.weight("starts", lengths.shape, knots[:-1], penalized=False, rate=0)
    slopes = scope.weight(
        "slopes", lengths.shape, (lengths > 1e-6) / np.maximum(lengths, 1e-6), penalized=False, rate=0
    )
    ramps = np.clip((numbers[:, None, :] - starts) * slopes, 0, 1) - 0.5
    rises = scope.weight(
        "rises", (recipe.curves, *lengths.shape), Normal(0.6 / PIECES**0.5), rate=recipe.curve_rate
    )
    curves = np.einsum("bpn,cpn->bcn", ramps, rises)
    return curves.reshape(numbers.shape[0], -1)


def _vectors(codes: Tensor, levels: Sequence[int], width: int, rate: float, scope: Scope) -> Any:
    """A learned vector for each row's level of each category. Code 0, an unseen level, starts at zero."""
    firsts = np.cumsum([0, *levels[:-1]])
    scales = np.full((sum(levels), 1), FIRST_SCALE)
    scales[firsts] = 0
    table = scope.weight("vectors", (sum(levels), width), Normal()) * scope.weight(
        "scale", scales.shape, scales, rate=rate
    )
    return table[codes.astype(int) + firsts]


def _first_layer(inputs: Inputs, recipe: Recipe, x: Tensor, scope: Scope) -> Any:
    numbers = inputs.knots.shape[1]
    plain = numbers + inputs.flags
    features = [x[:, :plain]] if plain else []
    if numbers and recipe.curves:
        features.append(_curves(x[:, :numbers], inputs.knots, recipe, scope))
    sums, fan_in = [], 0
    for wide in (False, True):
        chosen = [n for n, count in enumerate(inputs.levels) if (count <= MOST_WIDE_LEVELS) == wide]
        if chosen:
            levels = [inputs.levels[n] for n in chosen]
            codes = x[:, plain:] if len(chosen) == len(inputs.levels) else x.T[[plain + n for n in chosen]].T
            vectors = _vectors(
                codes,
                levels,
                recipe.width if wide else SHORT_VECTOR,
                recipe.level_rate,
                scope.within(f"wide={wide}"),
            )
            if wide:  # the same as a dense layer on one-hot columns, for a fraction of the work
                sums, fan_in = [vectors.sum(axis=1)], sum(levels)
            else:
                features.append(0.1 * vectors.reshape(x.shape[0], -1))
    if features:
        joined: Any = np.concatenate(features, axis=1)
        joined = joined * scope.weight("scale", joined.shape[1:], FIRST_SCALE, rate=recipe.scale_rate)
        sums.append(joined @ scope.weight("weights", (joined.shape[1], recipe.width), Normal()))
        fan_in += joined.shape[1]
    return _activated(sum(sums[1:], sums[0]) * fan_in**-0.5, recipe, scope)


def _hidden_layer(recipe: Recipe, x: Tensor, scope: Scope) -> Any:
    """Weights of size 1, scaled here, so that one rate suits every width (Holzmüller et al., 2024)."""
    return _activated(
        x @ scope.weight("weights", (recipe.width,) * 2, Normal()) * recipe.width**-0.5, recipe, scope
    )


def _activated(scores: Tensor, recipe: Recipe, scope: Scope) -> Any:
    return mish(scores + scope.weight("bias", (recipe.width,), Normal(0.5), penalized=False, rate=0.1))


def _last_layer(outputs: int, x: Tensor, scope: Scope) -> Any:
    """It starts at zero, which predicts the baseline."""
    scores = x @ scope.weight("weights", (x.shape[1], outputs), 0.0) * x.shape[1] ** -0.5
    return scores + scope.weight("bias", (outputs,), 0.0, penalized=False, rate=0.1)


def _update(rate: float, decay: float, weight: Tensor, gradient: Tensor, scope: Scope) -> Any:
    step = Adam(rate, beta2=0.95)(weight, gradient, scope)
    if scope.penalized:
        step -= scope.setting("decay", rate * decay) * _fading(scope) * weight
    return step


def _pace(progress: Tensor) -> Any:
    """Up over the first tenth, and then down to zero, in straight lines."""
    return np.minimum(progress * 10, (1 - progress) / 0.9)


def _loss(recipe: Recipe, heads: Sequence[Head], y_true: Tensor, y_pred: Tensor, scope: Scope) -> Any:
    classes = [head for head in heads if isinstance(head, Classes)]
    if not classes:
        return total_loss(heads, y_true, y_pred)
    # The shares come in as a value and not as a constant, so that other rows need no other code.
    priors = np.concatenate([head.logits(np.zeros(head.width)) for head in classes])
    logits = y_pred + scope.weight("priors", priors.shape, priors, penalized=False, rate=0)
    neutral = [replace(head, shares=np.ones_like(head.shares)) for head in classes]
    smoothable = all(head.shares.min() * len(head.shares) >= SMOOTHABLE_SHARE for head in classes)
    return total_loss(neutral, y_true, logits, recipe.label_smoothing * smoothable)


def network(recipe: Recipe, inputs: Inputs, heads: Sequence[Head]) -> Network:
    hidden = [partial(_hidden_layer, recipe)] * (recipe.depth - 1)
    last = partial(_last_layer, sum(head.width for head in heads))
    rate = recipe.rate_for_classes if isinstance(heads[0], Classes) else recipe.rate_for_values
    layers = [partial(_first_layer, inputs, recipe), *hidden, last]
    return Network(
        layers, partial(_loss, recipe, heads), partial(_update, rate, recipe.decay), schedule=_pace
    )
