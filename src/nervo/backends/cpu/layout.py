"""Where a tensor's elements lie in memory.

One axis, the lane axis, is innermost and padded to whole vectors. The layout depends on the shape alone,
so tensors of one shape line up, and every program on every processor can share the same weights.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nervo.backends.base import Array

LANES = 16  # elements in the widest vector
LINE_BYTES = 64


def vector_width(length: int, lanes: int = LANES) -> int:
    """The narrowest vector that holds `length` elements, or the widest there is."""
    return min(lanes, 1 << (length - 1).bit_length())


def round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def lane_axis(shape: tuple[int, ...]) -> int:
    """The last axis that fills more than half of its vectors, or else the longest."""
    return max(range(len(shape)), key=lambda axis: (min(shape[axis], LANES // 2 + 1), axis), default=0)


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    size: int
    lane: int | None  # None in an array that comes from outside, and so has no padding


@lru_cache(maxsize=4096)
def padded_layout(shape: tuple[int, ...], lane: int | None = None) -> Layout:
    if not shape:
        return Layout((), (), 1, None)
    lane = lane_axis(shape) if lane is None else lane
    size = round_up(shape[lane], vector_width(shape[lane]))
    strides = [1] * len(shape)
    for axis in reversed(range(len(shape))):
        if axis != lane:
            if size % 128 == 0:  # rows a multiple of 512 bytes apart would share a few cache sets
                size += LANES
            strides[axis], size = size, size * shape[axis]
    return Layout(shape, tuple(strides), size, lane)


def dense_layout(shape: tuple[int, ...]) -> Layout:
    return Layout(
        shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))), math.prod(shape), None
    )


def address(array: Array) -> int:
    return array.ctypes.data


class _Memory(np.ndarray[Any, Any]):
    """Marks memory that was allocated here, and so has its padding."""

    start: int


def aligned_zeros(size: int) -> _Memory:
    """`size` bytes or more, from `start` on, which is at the beginning of a cache line."""
    memory = np.zeros(size + LINE_BYTES, np.uint8).view(_Memory)
    memory.start = -address(memory) % LINE_BYTES
    return memory


def _byte_strides(layout: Layout, dtype: np.dtype[Any]) -> tuple[int, ...]:
    return tuple(stride * dtype.itemsize for stride in layout.strides)


def place(values: Any, dtype: DTypeLike, *, members: bool = False) -> Array:
    """A copy of `values` that compiled programs can work on in place."""
    shape, dtype = np.shape(values), np.dtype(dtype)
    layout = padded_layout(shape, len(shape) - 1 if members else None)
    memory = aligned_zeros(layout.size * dtype.itemsize)
    array = np.ndarray(shape, dtype, memory, memory.start, _byte_strides(layout, dtype))
    array[...] = values
    return array


def is_placed(array: Array, layout: Layout, dtype: np.dtype[Any]) -> bool:
    memory = array.base
    return (
        isinstance(memory, _Memory)
        and (array.shape, array.dtype, array.strides) == (layout.shape, dtype, _byte_strides(layout, dtype))
        and memory.size == layout.size * dtype.itemsize + LINE_BYTES
        and address(array) == address(memory) + memory.start
    )
