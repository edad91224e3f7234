"""The part of NumPy's vocabulary that works along axes: products, reductions and views."""

import operator
import string
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from nervo.errors import ShapeError
from nervo.graph.elementwise import common_kind
from nervo.graph.node import ROWS, Shape
from nervo.graph.refusal import refuse
from nervo.graph.shapes import WHOLE, Cut, broadcast_shapes, fixed, row_size, split_axes
from nervo.graph.tensor import VOCABULARY, Tensor, as_tensor, kind_of, primitive

LABELS = string.ascii_letters


def _lengths(shape: Any) -> Shape:
    lengths = shape if isinstance(shape, Sequence | np.ndarray) else [shape]
    return tuple(length if length is ROWS else operator.index(length) for length in lengths)


def _reduce(op: str, x: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return primitive(op, [as_tensor(x, "float")], tuple(sorted(axes)), bool(keepdims))


def _variance(x: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return ((x - x.mean(axis, keepdims=True)) ** 2).mean(axis, keepdims=keepdims)


def contract(a: Any, b: Any, a_labels: str, b_labels: str, labels: str) -> Tensor:
    return primitive("contract", [as_tensor(a, "float"), as_tensor(b, "float")], a_labels, b_labels, labels)


def _einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Tensor:
    inputs, arrow, labels = subscripts.replace(" ", "").partition("->")
    if len(operands) != 2 or not arrow or "." in subscripts:
        refuse("this `einsum` cannot be traced", "Give it two operands, `->`, and a label for every axis.")
    a_labels, b_labels = inputs.split(",")
    return contract(operands[0], operands[1], a_labels, b_labels, labels)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    a_axes, b_axes = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
    a_labels, b_labels = LABELS[: a.ndim], list(LABELS[a.ndim : a.ndim + b.ndim])
    for a_axis, b_axis in zip(a_axes, b_axes, strict=True):
        b_labels[b_axis] = a_labels[a_axis]
    every = a_labels + "".join(b_labels)
    return contract(a, b, a_labels, "".join(b_labels), "".join(x for x in every if every.count(x) == 1))


def _dot(a: Any, b: Any) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    return _tensordot(a, b, (-1, max(b.ndim - 2, 0)) if a.ndim and b.ndim else 0)


def _matmul(a: Any, b: Any) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    if min(a.ndim, b.ndim) < 2 or b.ndim == 2:
        return _dot(a, b)
    stack = LABELS[3 : 1 + max(a.ndim, b.ndim)]
    a_stack, b_stack = (stack[len(stack) + 2 - x.ndim :] for x in (a, b))
    stacked = broadcast_shapes(a.node.shape[:-2], b.node.shape[:-2])
    a, b = (_broadcast_to(x, stacked[len(stack) + 2 - x.ndim :] + x.node.shape[-2:]) for x in (a, b))
    return contract(a, b, a_stack + "ab", b_stack + "bc", stack + "ac")


def _reshape(x: Tensor, shape: Any) -> Tensor:
    old, new = x.node.shape, _lengths(shape)
    if -1 in new:
        known = -row_size(new)
        free = ROWS if ROWS in old and ROWS not in new else row_size(old) // max(known, 1)
        new = tuple(free if length == -1 else length for length in new)
    if new == old:
        return x
    if split_axes(old, new) is None and split_axes(new, old) is None:
        if row_size(old) != row_size(new):
            raise ShapeError(f"cannot reshape {old} to {new}")
        x = primitive("reshape", [x], (ROWS, row_size(old)) if ROWS in old else (row_size(old),))
    return primitive("reshape", [x], new)


def _expand_dims(x: Tensor, axis: Any) -> Tensor:
    shape = list(x.node.shape)
    for position in sorted(normalize_axis_tuple(axis, x.ndim + np.size(axis))):
        shape.insert(position, 1)
    return _reshape(x, shape)


def _squeeze(x: Tensor, axis: Any = None) -> Tensor:
    shape = x.node.shape
    gone = [a for a, n in enumerate(shape) if n == 1] if axis is None else normalize_axis_tuple(axis, x.ndim)
    return _reshape(x, [length for position, length in enumerate(shape) if position not in gone])


def _transpose(x: Tensor, axes: Any = None) -> Tensor:
    order = range(x.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, x.ndim)
    return primitive("transpose", [x], tuple(order))


def _swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    axes = list(range(x.ndim))
    axes[axis1], axes[axis2] = axes[axis2], axes[axis1]
    return _transpose(x, axes)


def _broadcast_to(x: Tensor, shape: Any) -> Tensor:
    return x if x.node.shape == _lengths(shape) else primitive("broadcast", [x], _lengths(shape))


def _take(table: Any, indices: Any, axis: int | None = None) -> Tensor:
    table = as_tensor(table)
    if axis != 0 and table.ndim != 1:
        refuse("`take` can be traced along the first axis only", "Pass axis=0, after a transpose if need be.")
    if kind_of(indices) != "int":
        refuse("rows are picked by integer indices only", "Use np.where for a mask, or `.astype(int)`.")
    if not isinstance(indices, Tensor):
        indices = np.arange(fixed(table.shape[0], "take rows from"))[np.asarray(indices)]
    return primitive("take", [table, as_tensor(indices)])


def _getitem(x: Tensor, key: Any) -> Tensor:
    if isinstance(key, Tensor | list | np.ndarray):
        return _take(x, key, axis=0)
    keys = list(key) if isinstance(key, tuple) else [key]
    if not all(k is None or k is ... or type(k) is int or isinstance(k, slice | np.integer) for k in keys):
        refuse("only slices and single positions can index a later axis", "Transpose, or concatenate slices.")
    skipped = [slice(None)] * (x.ndim - sum(k is not None and k is not ... for k in keys))
    at = keys.index(...) if ... in keys else len(keys)
    keys[at : at + 1] = skipped
    cuts: list[Cut] = []
    for k in keys:
        if isinstance(k, slice):
            start, stop, step = (None if n is None else operator.index(n) for n in (k.start, k.stop, k.step))
            cuts.append((start, stop, step))
        elif k is not None:
            cuts.append((int(k), int(k) + 1 or None, None))
    if len(cuts) != x.ndim:
        raise ShapeError(f"too many indices for shape {x.node.shape}")
    if any(cut != WHOLE for cut in cuts):
        x = primitive("slice", [x], tuple(cuts))
    lengths = iter(x.node.shape)
    kept = [(1 if k is None else next(lengths), k is None or isinstance(k, slice)) for k in keys]
    return _reshape(x, [length for length, stays in kept if stays])


def _concatenate(parts: Sequence[Any], axis: int = 0) -> Tensor:
    tensors = [as_tensor(part, common_kind(parts)) for part in parts]
    if len(tensors) == 1:
        return tensors[0]
    return primitive("concatenate", tensors, normalize_axis_index(axis, tensors[0].ndim))


def _pad(x: Tensor, pad_width: Any) -> Tensor:
    """With zeros, which is the adjoint of slicing."""
    widths = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    if np.any(np.less(widths, 0)):
        raise ShapeError(f"cannot pad by a negative width: {pad_width}")
    shape = [
        fixed(length, "pad") + before + after if before or after else length
        for length, (before, after) in zip(x.node.shape, widths, strict=True)
    ]
    cuts = tuple((before or None, -after or None, None) for before, after in widths)
    return primitive("unslice", [as_tensor(x, "float")], tuple(shape), cuts)


def windows(x: Tensor, sizes: Sequence[int], axes: Sequence[int], steps: Sequence[int]) -> Tensor:
    """Sliding windows, `steps` apart along `axes`. The windows' own axes come last."""
    axes = normalize_axis_tuple(tuple(axes), x.ndim)
    return primitive("window", [x], axes, _lengths(sizes), _lengths(steps))


def _sliding_window_view(x: Tensor, window_shape: Any, axis: Any = None) -> Tensor:
    sizes = np.atleast_1d(window_shape).tolist()
    return windows(
        x, sizes, range(x.ndim) if axis is None else np.atleast_1d(axis).tolist(), [1] * len(sizes)
    )


def _split(x: Tensor, sections: int, axis: int = 0) -> list[Tensor]:
    if np.ndim(sections):
        refuse("`split` can be traced into equal parts only", "Take slices.")
    length, spare = divmod(fixed(x.shape[axis], "split"), sections)
    if spare:
        raise ShapeError(f"an axis of {x.shape[axis]} does not split into {sections} equal parts")
    before = [slice(None)] * normalize_axis_index(axis, x.ndim)
    return [x[*before, part * length : (part + 1) * length] for part in range(sections)]


def iota(shape: Shape, axis: int) -> Tensor:
    """Each element's position along `axis`."""
    return primitive("iota", [], shape, axis)


VOCABULARY |= {op: partial(_reduce, op) for op in ("sum", "mean", "max")}
VOCABULARY |= {
    "min": lambda x, axis=None, *, keepdims=False: -(-x).max(axis, keepdims=keepdims),
    "var": _variance,
    "std": lambda x, axis=None, *, keepdims=False: np.sqrt(x.var(axis, keepdims=keepdims)),
    "norm": lambda x, *, axis=None, keepdims=False: np.sqrt((x * x).sum(axis, keepdims=keepdims)),
    "matmul": _matmul,
    "dot": _dot,
    "tensordot": _tensordot,
    "einsum": _einsum,
    "ndim": lambda x: x.ndim,
    "shape": lambda x: x.shape,
    "reshape": _reshape,
    "expand_dims": _expand_dims,
    "squeeze": _squeeze,
    "transpose": _transpose,
    "swapaxes": _swapaxes,
    "broadcast_to": _broadcast_to,
    "getitem": _getitem,
    "take": _take,
    "concatenate": _concatenate,
    "stack": lambda parts, axis=0: _concatenate([np.expand_dims(part, axis) for part in parts], axis),
    "split": _split,
    "pad": _pad,
    "sliding_window_view": _sliding_window_view,
}
