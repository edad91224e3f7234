"""The README's two charts."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

OURS, GREYS = "#d1495b", ("#c9d1d9", "#9aa7b4", "#6b7c8d", "#34495e")


def _axes(title):
    axes = Figure(figsize=(5.6, 3.6), layout="constrained").subplots()
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _plain_numbers(axis, unit):
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}{unit}"))
    axis.set_minor_formatter(NullFormatter())


def draw_speeds(results, peers, path):
    """`results` holds, by job and library, a tuple that starts with the time."""
    axes, places = _axes("Training speed, as a multiple of the fastest peer's"), np.arange(len(results))
    fastest = np.array([min(own[peer][0] for peer in peers if peer in own) for own in results.values()])
    width = 0.84 / (len(peers) + 1)
    for number, (library, colour) in enumerate([*zip(peers, GREYS, strict=False), ("Network", OURS)]):
        speeds = fastest / [own.get(library, [np.nan])[0] for own in results.values()]
        label = "nervo" if library == "Network" else library
        bars = axes.bar(places + (number - len(peers) / 2) * width, speeds, width, color=colour, label=label)
    axes.bar_label(bars, fmt="{:.1f}×", color=OURS, fontweight="bold", padding=2)
    axes.set(yscale="log", xticks=places, xticklabels=list(results))
    axes.set_ylim(top=axes.get_ylim()[1] * 2)
    _plain_numbers(axes.yaxis, "×")
    axes.legend(frameon=False, ncols=3, fontsize=8, loc="upper right")
    axes.figure.savefig(path, dpi=150)


def draw_errors(points, reference, path):
    """`points` holds each model's fit time and its error."""
    axes = _axes("Error against fit time, on real tables")
    ours = sorted(point for name, point in points.items() if name.startswith("nervo"))
    axes.plot(*zip(*ours, strict=True), color=OURS, linewidth=1)
    for name, point in points.items():
        colour, rise = (OURS, -15) if name.startswith("nervo") else (GREYS[-1], 7)
        axes.scatter(*point, color=colour, zorder=3)
        axes.annotate(
            name, point, (0, rise), textcoords="offset points", color=colour, ha="center", fontsize=9
        )
    axes.set(xscale="log", xlabel="Fit time on one thread", ylabel=f"Error, relative to {reference}'s")
    axes.margins(0.14)
    _plain_numbers(axes.xaxis, " s")
    axes.figure.savefig(path, dpi=150)
