"""The primitives, and the shape and kind that each yields.

Every node is built by `apply`, also when read from a file, so a back end may trust any graph.
Each view that drops or repeats elements has an adjoint, named `un...`, that adds them back to their places.
"""

import operator
import reprlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from nervo.errors import ShapeError
from nervo.graph import attributes as form
from nervo.graph.limits import check_node
from nervo.graph.node import ROWS, Kind, Node, Shape, intern
from nervo.graph.shapes import WHOLE, Cut, broadcast_shapes, fixed, positions, row_size, split_axes

MAX_AXES = 12
MAX_ELEMENTS = 2**31 - 1  # of one tensor, or of one row of a batch

Result = tuple[Shape, Kind]

# Element-wise primitives broadcast as in NumPy and bear its names: name -> (operands, their kinds).
_FLOAT, _NUMBER, _BITS = ("float",), ("int", "float"), ("bool", "int")
ELEMENTWISE: dict[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(["sqrt", "exp", "expm1", "log", "log1p", "tanh", "expit", "erf"], (1, _FLOAT)),
    **dict.fromkeys(["sin", "cos", "absolute", "floor", "stop_gradient"], (1, _FLOAT)),
    **dict.fromkeys(["divide", "power"], (2, _FLOAT)),
    **dict.fromkeys(["add", "subtract", "multiply", "maximum", "minimum"], (2, _NUMBER)),
    **dict.fromkeys(["less", "less_equal", "equal"], (2, _NUMBER)),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], (2, _BITS)),
    "right_shift": (2, ("int",)),
    "negative": (1, _NUMBER),
    "where": (3, ("bool", *_NUMBER)),
    "cast": (1, ("bool", *_NUMBER)),
}
COMPARISONS = ("less", "less_equal", "equal")
REDUCTIONS = ("sum", "mean", "max")


class Rule(NamedTuple):
    operands: int | None  # None for one or more
    forms: tuple[form.Form, ...]  # of the attributes
    result: Callable[..., Result]


def apply(op: str, inputs: Sequence[Node] = (), *attributes: Any) -> Node:
    """The node for a primitive, once its operands and attributes are checked."""
    if not form.text(op) or op not in RULES:
        raise ShapeError(f"{reprlib.repr(op)} is not a primitive")
    rule = RULES[op]
    count = max(len(inputs), 1) if rule.operands is None else rule.operands
    _require(len(inputs) == count and all(type(x) is Node for x in inputs), f"{op} takes {count} operands")
    if len(attributes) != len(rule.forms) or not all(map(operator.call, rule.forms, attributes)):
        raise ShapeError(f"{op} cannot take {reprlib.repr(attributes)}")
    shape, kind = rule.result(*inputs, *attributes)
    _require(
        len(shape) <= MAX_AXES and form.shape(shape), f"{shape} is not up to {MAX_AXES} positive lengths"
    )
    _require(row_size(shape) <= MAX_ELEMENTS, f"a tensor of shape {shape} has over {MAX_ELEMENTS:,} elements")
    return check_node(intern(op, tuple(inputs), attributes, shape, kind))


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ShapeError(message)


def _elementwise(op: str, *inputs: Node) -> Result:
    count, kinds = ELEMENTWISE[op]
    values = inputs[1:] if op == "where" else inputs
    _require(
        values[0].kind in kinds
        and all(value.kind == values[0].kind for value in values)
        and (op != "where" or inputs[0].kind == "bool"),
        f"{op} takes {count} operands of one kind out of {kinds}",
    )
    kind = "bool" if op in COMPARISONS else values[0].kind
    return broadcast_shapes(*(x.shape for x in inputs)), kind


def _constant(values: tuple[float, ...], shape: Shape, kind: Kind) -> Result:
    number = {"bool": bool, "int": int, "float": float}[kind]
    _require(
        ROWS not in shape
        and len(values) == row_size(shape)
        and all(type(value) is number for value in values),
        f"these values do not make a {kind} constant of shape {shape}",
    )
    return shape, kind


def _input(name: str, shape: Shape, kind: Kind) -> Result:
    """One batch of rows of the data."""
    _require(shape[:1] == (ROWS,) and ROWS not in shape[1:], f"{name!r} must have the batch axis first")
    return shape, kind


def _sparse_input(name: str, shape: Shape, kind: Kind) -> Result:
    _require(len(shape) == 2 and kind == "float", f"the sparse input {name!r} must be a matrix of floats")
    return _input(name, shape, kind)


def _state(name: str, shape: Shape, kind: Kind) -> Result:
    """A value that lasts from batch to batch: a weight, a moment, a counter or a setting."""
    _require(ROWS not in shape, f"{name!r} cannot have the batch axis")
    return shape, kind


def _iota(shape: Shape, axis: int) -> Result:
    """Each element's position along an axis."""
    _check_axes((axis,), shape)
    return shape, "int"


def _check_axes(axes: tuple[int, ...], shape: Shape) -> None:
    valid = all(0 <= axis < len(shape) for axis in axes)
    _require(valid and len(set(axes)) == len(axes), f"{axes} are not distinct axes of shape {shape}")


def _reduce(x: Node, axes: tuple[int, ...], keep: bool) -> Result:
    _check_axes(axes, x.shape)
    _require(x.kind == "float", "sums and maxima take floats")
    lengths = [1 if axis in axes else n for axis, n in enumerate(x.shape) if keep or axis not in axes]
    return tuple(lengths), "float"


def _contract(a: Node, b: Node, a_labels: str, b_labels: str, labels: str) -> Result:
    """A sum of products over the axes that `labels` omits, as in `einsum`."""
    every = a_labels + b_labels + labels
    _require(
        a.kind == b.kind == "float"
        and (len(a_labels), len(b_labels)) == (len(a.shape), len(b.shape))
        and all(len(set(part)) == len(part) for part in (a_labels, b_labels, labels))
        and all(label.isascii() and label.isalpha() and every.count(label) > 1 for label in every),
        f"'{a_labels},{b_labels}->{labels}' is not a product of shapes {a.shape} and {b.shape}",
    )
    lengths = dict(zip(a_labels, a.shape, strict=True))
    for label, length in zip(b_labels, b.shape, strict=True):
        _require(lengths.setdefault(label, length) == length, f"cannot multiply {a.shape} by {b.shape}")
    return tuple(lengths[label] for label in labels), "float"


def _reshape(x: Node, shape: Shape) -> Result:
    """Split axes, or merge them; `np.reshape` does both by going through a flat shape."""
    possible = split_axes(x.shape, shape) is not None or split_axes(shape, x.shape) is not None
    _require(possible, f"cannot reshape {x.shape} to {shape}")
    return shape, x.kind


def _transpose(x: Node, axes: tuple[int, ...]) -> Result:
    _check_axes(axes, x.shape)
    _require(len(axes) == len(x.shape), f"{axes} does not order every axis of {x.shape}")
    return tuple(x.shape[axis] for axis in axes), x.kind


def _broadcast(x: Node, shape: Shape) -> Result:
    _require(broadcast_shapes(x.shape, shape) == shape, f"cannot broadcast {x.shape} to {shape}")
    return shape, x.kind


def _sliced(shape: Shape, cuts: tuple[Cut, ...]) -> Shape:
    _require(len(cuts) == len(shape), f"{cuts} does not slice every axis of {shape}")
    return tuple(n if cut == WHOLE else len(positions(cut, n)) for n, cut in zip(shape, cuts, strict=True))


def _windowed(shape: Shape, axes: tuple[int, ...], sizes: tuple[int, ...]) -> Shape:
    """As in `sliding_window_view`: each of `axes` shrinks, and the window's axes come last."""
    _check_axes(axes, shape)
    lengths = list(shape)
    for axis, size in zip(axes, sizes, strict=True):
        lengths[axis] = fixed(shape[axis], "slide a window along") - size + 1
        _require(size <= fixed(shape[axis], ""), f"a window of {sizes} does not fit in shape {shape}")
    return (*lengths, *sizes)


def _strided_windows(shape: Shape, axes: tuple[int, ...], sizes: tuple[int, ...], steps: Any) -> Shape:
    _require(len(axes) == len(sizes) == len(steps), f"each of the axes {axes} needs one size and one step")
    windows = _windowed(shape, axes, sizes)
    return _sliced(windows, window_cuts(len(windows), axes, steps))


def window_cuts(rank: int, axes: tuple[int, ...], steps: tuple[int, ...]) -> tuple[Cut, ...]:
    """The slices that keep every `step`-th window."""
    step_of = dict(zip(axes, steps, strict=True))
    return tuple((None, None, step_of.get(axis)) for axis in range(rank))


def _taken(shape: Shape, indices: Node) -> Shape:
    """Rows of a table. An index out of range takes the nearest row, so no data can reach outside it."""
    _require(indices.kind == "int" and len(shape) > 0, "rows are taken from a table by integer indices")
    fixed(shape[0], "take rows from")
    return indices.shape + shape[1:]


def _adjoint(x: Node, shape: Shape, view_shape: Shape) -> Result:
    _require(x.kind == "float" and x.shape == view_shape, f"{x.shape} is not a view of {shape}")
    return shape, "float"


def _concatenate(*arguments: Any) -> Result:
    *parts, axis = arguments
    first = parts[0].shape
    _check_axes((axis,), first)
    others = {(x.kind, x.shape[:axis], x.shape[axis + 1 :], len(x.shape)) for x in parts}
    _require(len(others) == 1, f"cannot concatenate {[x.shape for x in parts]} along axis {axis}")
    length = sum(fixed(x.shape[axis], "concatenate along") for x in parts)
    return (*first[:axis], length, *first[axis + 1 :]), parts[0].kind


_LEAF = (form.text, form.shape, form.kind)
_WINDOW = (form.axes, form.sizes, form.sizes)
RULES: dict[str, Rule] = {
    **{op: Rule(count, (), partial(_elementwise, op)) for op, (count, _) in ELEMENTWISE.items()},
    "cast": Rule(1, (form.kind,), lambda x, kind: (x.shape, kind)),
    "constant": Rule(0, (form.numbers, form.shape, form.kind), _constant),
    "input": Rule(0, _LEAF, _input),
    "sparse_input": Rule(0, _LEAF, _sparse_input),
    "state": Rule(0, _LEAF, _state),
    "rows": Rule(0, (), lambda: ((), "float")),
    "iota": Rule(0, (form.shape, form.integer), _iota),
    **dict.fromkeys(REDUCTIONS, Rule(1, (form.axes, form.flag), _reduce)),
    "contract": Rule(2, (form.text,) * 3, _contract),
    "reshape": Rule(1, (form.shape,), _reshape),
    "transpose": Rule(1, (form.axes,), _transpose),
    "broadcast": Rule(1, (form.shape,), _broadcast),
    "concatenate": Rule(None, (form.integer,), _concatenate),
    "slice": Rule(1, (form.cuts,), lambda x, cuts: (_sliced(x.shape, cuts), x.kind)),
    "unslice": Rule(
        1, (form.shape, form.cuts), lambda x, shape, cuts: _adjoint(x, shape, _sliced(shape, cuts))
    ),
    "window": Rule(1, _WINDOW, lambda x, *window: (_strided_windows(x.shape, *window), x.kind)),
    "unwindow": Rule(
        1,
        (form.shape, *_WINDOW),
        lambda x, shape, *window: _adjoint(x, shape, _strided_windows(shape, *window)),
    ),
    "take": Rule(2, (), lambda table, indices: (_taken(table.shape, indices), table.kind)),
    "untake": Rule(2, (form.shape,), lambda x, indices, shape: _adjoint(x, shape, _taken(shape, indices))),
}
