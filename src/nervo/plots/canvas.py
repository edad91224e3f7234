"""What the plots share: their axes, their colours, and labels that stay text."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib import font_manager
from matplotlib.axes import Axes

UP, DOWN, QUIET = "#2563c9", "#d9722b", "#5b6878"
CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Microsoft YaHei",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
)


def canvas(ax: Axes | None) -> Axes:
    if ax is None:
        ax = plt.figure(layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def as_text() -> dict[str, Any]:
    """Options under which a `$` starts no formula, and Chinese falls back on a font that has it."""
    installed = set(font_manager.get_font_names())
    families = [*plt.rcParams["font.family"], *(name for name in CJK_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def label(ax: Axes, x: str, y: str) -> Axes:
    ax.set_xlabel(x, **as_text())
    ax.set_ylabel(y, **as_text())
    return ax


def legend(ax: Axes, handles: Iterable[Any], names: Iterable[Any]) -> None:
    drawn = ax.legend(list(handles), ["?" for _ in handles], frameon=False)
    for text, name in zip(drawn.get_texts(), names, strict=True):  # afterwards, or a leading _ would hide it
        text.set(text=str(name), **as_text())


def bars(ax: Axes, names: Iterable[str], values: Any, errors: Any = None) -> None:
    """Horizontal ones, the first on top."""
    places = range(len(values))
    ax.barh(places, values, xerr=errors, color=[DOWN if x < 0 else UP for x in values], ecolor=QUIET)
    ax.set_yticks(places, list(names), **as_text())
    ax.yaxis.set_inverted(True)
