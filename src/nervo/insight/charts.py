"""Charts as data, which the page's templates draw in SVG and CSS so that every label stays text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nervo.backends import Array
from nervo.insight.wording import number

WIDTH, HEIGHT = 300, 210
RIGHT, TOP, BOTTOM = WIDTH - 14, 8, HEIGHT - 24
DIGIT_WIDTH = 6.2
Kind = Literal["line", "second", "guide", "dots", "marks", "area"]


class Series(NamedTuple):
    kind: Kind
    x: Array
    y: Array
    name: str = ""  # for the legend


class Axis:
    def __init__(self, values: Array, percent: bool, whole: bool = False) -> None:
        from matplotlib.ticker import MaxNLocator  # slow to import

        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
        pad = 0.0 if high - low > 1e-9 * abs(high) else abs(high) / 2 or 1.0
        self.low, self.high = low - pad, high + pad
        ticks = np.asarray(
            MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(self.low, self.high)
        )
        slack = 0.1 * (self.high - self.low)  # a round end is worth this much empty space
        self.ticks = ticks[(ticks >= self.low - slack) & (ticks <= self.high + slack)]
        self.low, self.high = self.ticks.min(initial=self.low), self.ticks.max(initial=self.high)
        self.labels = [f"{100 * x:zg}%" if percent else _tick(x, abs(self.ticks).max()) for x in self.ticks]

    def place(self, values: Array, start: float, end: float) -> Array:
        return np.asarray(np.round(start + (values - self.low) / (self.high - self.low) * (end - start), 1))


def _tick(value: float, largest: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value and (1e4 if unit == "k" else size) <= largest < 1000 * size:
            return f"{value / size:zg}{unit}"
    return f"{0 if abs(value) < 1e-9 * largest else value:zg}"


class Chart:
    """`percent` names the axes that hold shares, and `spanning` values that the y axis must reach."""

    width, height, right, top, bottom = WIDTH, HEIGHT, RIGHT, TOP, BOTTOM

    def __init__(
        self,
        title: str,
        labels: tuple[str, str],
        series: Sequence[Series],
        caption: str = "",
        percent: str = "",
        spanning: Sequence[float] = (),
    ) -> None:
        self.title, (self.x_label, self.y_label), self.caption = title, labels, caption
        xs = np.concatenate([each.x for each in series], dtype=float)
        x = Axis(xs, "x" in percent, whole=bool((xs == np.round(xs)).all()) and "x" not in percent)
        y = Axis(np.concatenate([*(each.y for each in series), spanning], dtype=float), "y" in percent)
        self.left = round(12 + DIGIT_WIDTH * max(map(len, y.labels), default=1))
        self.x_ticks = list(zip(x.place(x.ticks, self.left, RIGHT), x.labels, strict=True))
        self.y_ticks = list(zip(y.place(y.ticks, BOTTOM, TOP), y.labels, strict=True))
        self.legend = [each for each in series if each.name]
        self.shapes = []
        for each in series:
            points = np.column_stack([x.place(each.x, self.left, RIGHT), y.place(each.y, BOTTOM, TOP)])
            self.shapes.append((each.kind, points[np.isfinite(points).all(axis=1)].tolist()))


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    detail: str = ""


@dataclass(frozen=True)
class Bars:
    """Horizontal bars from a common origin."""

    title: str
    bars: Sequence[Bar]
    caption: str = ""
    origin: float = 0.0

    def extent(self, value: float) -> tuple[float, float]:
        """Where a bar starts and how long it is, in percent of the track."""
        values = [self.origin, *(bar.value for bar in self.bars)]
        low, span = min(values), max(values) - min(values) or 1.0
        start, length = min(value, self.origin) - low, abs(value - self.origin)
        return round(100 * start / span, 1), round(100 * length / span, 1)


def amount(value: float, share: bool, *, signed: bool = False) -> str:
    if not share:
        return number(value, 4 - signed, signed=signed)
    return "over 99.9%" if value > 0.9995 and not signed else f"{value:{'+' * signed}z.1%}"
