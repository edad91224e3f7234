"""Plots of a network and of its training. An ensemble is shown by its first network."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from nervo.errors import DataError
from nervo.insight.diagnosis import MOST_ROWS
from nervo.insight.evidence import present_health
from nervo.insight.subjects import subject_of
from nervo.insight.wiring import wiring
from nervo.plots.canvas import DOWN, QUIET, UP, as_text, canvas, label, legend

MOST_UNITS = 16


def learning_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The loss by epoch in training, the score on any held-out rows, and the epoch that they chose."""
    course = subject_of(model).course
    if not len(course.loss):
        raise DataError("This model keeps no loss for each epoch, so it has no learning curve.")
    ax, names = canvas(ax), ["training"]
    lines = ax.plot(np.arange(len(course.loss)) + 1, course.loss, color=UP)
    if len(course.validation):
        own = ax if course.validation_is_loss else label(ax.twinx(), "", "held-out metric")
        epochs = np.linspace(0, max(len(course.loss), len(course.validation)), len(course.validation) + 1)
        scored = np.isfinite(course.validation)  # a table model looks only now and then
        lines += own.plot(epochs[1:][scored], course.validation[scored], color=DOWN)
        names.append("held out")
    if course.best_epoch:
        lines.append(ax.axvline(course.best_epoch, color=QUIET, linestyle=":"))
        names.append("epoch kept")
    legend(ax, lines, names)
    return label(ax, "epoch", "loss")


def gradient_flow(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each layer's gradient size at the epochs that the fit recorded and, given rows, as it is now."""
    subject, curves = subject_of(model), []
    if recorded := subject.course.health:
        each = zip(recorded.epochs, recorded.gradient, strict=True)
        curves += [(f"epoch {epoch:,}", recorded.layers, sizes) for epoch, sizes in each]
    if X is not None and subject.networks:
        now = present_health(subject, subject.labelled(X, y, MOST_ROWS))[0]
        curves.append(("now", now.layers, now.gradient[0]))
    if not subject.networks:
        raise DataError("A perceptron has no layers for a gradient to flow through.")
    if not curves:
        raise DataError("This model has no record of its gradients. Pass X and y to measure them now.")
    ax, colours = canvas(ax), matplotlib.colormaps["Blues"](np.linspace(1, 0.35, len(curves))[::-1])
    lines = [
        ax.plot(layers, np.where(sizes > 0, sizes, np.nan), "o-", color=colour)[0]
        for (_, layers, sizes), colour in zip(curves, colours, strict=True)
    ]
    ax.set(yscale="log", xticks=curves[-1][1])
    legend(ax, lines, [name for name, *_ in curves])
    return label(ax, "layer", "root mean square of the gradient")


def network(model: Any, *, ax: Axes | None = None) -> Axes:
    """The units and their weights: blue if positive, thicker if larger. Wide layers show the strongest."""
    names, matrices = wiring(subject_of(model))
    sizes = [abs(matrices[0]).sum(axis=1), *(abs(x).sum(axis=0) for x in matrices)]
    shown = [np.sort(np.argsort(-size)[:MOST_UNITS]) for size in sizes]
    heights = [(len(units) - 1) / 2 - np.arange(len(units)) for units in shown]
    ax = canvas(ax)
    for depth, matrix in enumerate(matrices):
        weights = matrix[np.ix_(shown[depth], shown[depth + 1])].ravel()
        strength = abs(weights) / (abs(weights).max() or 1)
        ends = [[(depth, a), (depth + 1, b)] for a in heights[depth] for b in heights[depth + 1]]
        colours = [(DOWN if x < 0 else UP, 0.15 + 0.7 * s) for x, s in zip(weights, strength, strict=True)]
        ax.add_collection(LineCollection(ends, linewidths=2.5 * strength, colors=colours))
    for depth, height in enumerate(heights):
        ax.scatter(np.full(len(height), depth), height, s=110, color="white", edgecolors=QUIET, zorder=3)
    ax.set_yticks(heights[0], [names[n] for n in shown[0]], **as_text())
    counts = [
        f"{len(a):,}" if len(a) == len(b) else f"{len(a):,} of {len(b):,}"
        for a, b in zip(shown, sizes, strict=True)
    ]
    ax.set_xticks(range(len(sizes)), counts)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return label(ax, "units in each layer", "")
