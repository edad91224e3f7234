"""Arithmetic on shapes, shared by the primitives and the back ends."""

import itertools
import math

from nervo.errors import ShapeError
from nervo.graph.node import ROWS, Rows, Shape

Cut = tuple[int | None, int | None, int | None]  # a slice's start, stop and step
WHOLE: Cut = (None, None, None)


def fixed(length: int | Rows, action: str) -> int:
    if length is ROWS:
        raise ShapeError(f"cannot {action} the batch axis, whose length changes from batch to batch")
    return length


def with_rows(shape: Shape, rows: int) -> tuple[int, ...]:
    return tuple(rows if length is ROWS else length for length in shape)


def row_size(shape: Shape) -> int:
    """The number of elements, counting the batch axis as one row."""
    return math.prod(with_rows(shape, 1))


def broadcast_shapes(*shapes: Shape) -> Shape:
    result: list[int | Rows] = []
    for lengths in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        distinct = set(lengths) - {1}
        if len(distinct) > 1:
            raise ShapeError(f"shapes {' and '.join(map(str, shapes))} do not broadcast together")
        result.append(distinct.pop() if distinct else 1)
    return tuple(reversed(result))


def positions(cut: Cut, length: int | Rows) -> range:
    """The positions that a slice takes from an axis."""
    return range(fixed(length, "slice"))[slice(*cut)]


def split_axes(coarse: Shape, fine: Shape) -> list[list[int]] | None:
    """For each axis of `coarse`, the axes of `fine` that it splits into; None if it takes more than splits.

    Axes of length one belong to no run.
    """
    remaining = [axis for axis, length in enumerate(fine) if length != 1]
    runs = []
    for length in coarse:
        run: list[int] = []
        covered: int | Rows = 1
        while covered != length:
            if not remaining:
                return None
            run.append(remaining.pop(0))
            part = fine[run[-1]]
            if covered is ROWS or (part is ROWS and covered != 1):
                return None
            covered = part if part is ROWS else covered * part
        runs.append(run)
    return None if remaining else runs
