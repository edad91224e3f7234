"""Numbers and cells, as a person would write them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

GAP = "(empty)"
METRICS = {
    "auc": ("AUC", "higher"),
    "average_precision": ("average precision", "higher"),
    "lift": ("lift in the top tenth", "higher"),
    "log_loss": ("log loss", "lower"),
    "accuracy": ("accuracy", "higher"),
    "rmse": ("RMSE", "lower"),
    "mae": ("MAE", "lower"),
    "r2": ("R-squared", "higher"),
}


def metric(name: str) -> tuple[str, str]:
    """A score's title, and which way is better."""
    return METRICS.get(name, (name, ""))


def figure(metric: str, value: float) -> str:
    """Four digits for an error in the target's own units, and three decimals for any other score."""
    if not np.isfinite(value):
        return "n/a"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:#.4g}" if metric in ("rmse", "mae") else f"{value:z.3f}"


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """About this many digits, but never a rounded whole part."""
    sign = "+" if signed and value else ""
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}z.{digits}g}"


def percent(share: float) -> str:
    return f"{number(100 * share, 2)}%"


def cell_text(cell: Any) -> str:
    if (
        cell is None
        or type(cell).__name__ in ("NAType", "NaTType")
        or cell != cell
        or str(cell).strip() == ""
    ):
        return GAP
    if isinstance(cell, np.datetime64):
        return str(cell.astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")
    if isinstance(cell, float | np.floating):
        return f"{cell:z.0f}" if 1e5 <= abs(float(cell)) < 1e15 else f"{cell:z.6g}"
    return str(cell)


def some(names: Iterable[Any], most: int = 4) -> str:
    texts = list(map(str, names))
    if len(texts) > most:
        texts[most - 1 :] = [f"{len(texts) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """A plain table, with its last column on the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([*map(str.ljust, line[:-1], widths), line[-1].rjust(widths[-1])]) for line in lines
    )
