"""Plots of what `explain`, `importance` and `effect` return."""

from matplotlib.axes import Axes

from nervo.insight.attribution import Explanation
from nervo.insight.influence import Effect, Importance
from nervo.insight.wording import number
from nervo.plots.canvas import bars, canvas, label, legend

MOST_BARS = 20


def explanation(found: Explanation, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """What each column added to one row's value, or to its predicted class."""
    ax, account = canvas(ax), found.account(row)
    reasons = account.reasons[:MOST_BARS]
    bars(ax, [f"{x.column} = {x.value}" for x in reasons], [x.amount for x in reasons])
    return label(ax, f"{account.output}: from {number(account.baseline)} to {number(account.prediction)}", "")


def importance(found: Importance, *, ax: Axes | None = None) -> Axes:
    """The most important columns, with their standard errors."""
    ax = canvas(ax)
    bars(ax, found.columns[:MOST_BARS], found.values[:MOST_BARS], found.errors[:MOST_BARS])
    return label(ax, "rise in loss when shuffled, over the baseline's loss", "")


def effect(found: Effect, output: int | None = None, *, ax: Axes | None = None) -> Axes:
    """A curve for each output, or for one. For a category, bars for one output, by default the first."""
    ax, means = canvas(ax), found.prediction.reshape(len(found.values), -1)
    if found.values.dtype == object:
        bars(ax, found.values, means[:, output or 0])
        return label(ax, found.outputs[output or 0], found.column)
    if output is not None or len(found.outputs) == 1:
        ax.plot(found.values, means[:, output or 0])
        return label(ax, found.column, found.outputs[output or 0])
    legend(ax, ax.plot(found.values, means), found.outputs)
    return label(ax, found.column, "mean prediction")
