"""Translate a graph to ONNX operators, primitive by primitive."""

import string
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from nervo.backends.arrays import window_positions
from nervo.backends.base import Target
from nervo.graph import ROWS, Graph, Kind, Node, Shape
from nervo.graph.node import inputs_first
from nervo.graph.shapes import WHOLE, fixed, positions

OPSET, IR_VERSION = 20, 9  # the first with regular expressions
_SAME = {
    **{op: op.capitalize() for op in ("sqrt", "exp", "log", "tanh", "sin", "cos", "floor", "less", "equal")},
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"},
    **{"maximum": "Max", "minimum": "Min", "absolute": "Abs", "negative": "Neg", "where": "Where"},
    **{"bitwise_and": "BitwiseAnd", "bitwise_or": "BitwiseOr", "bitwise_xor": "BitwiseXor"},
    **{"less_equal": "LessOrEqual", "stop_gradient": "Identity"},
}
_REDUCTIONS = {"sum": "ReduceSum", "mean": "ReduceMean", "max": "ReduceMax"}


def element_type(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Builder:
    """An ONNX graph under construction. A value is known by its name, which starts with `prefix`."""

    def __init__(self, prefix: str = "_") -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._prefix = prefix

    def __call__(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}{op}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        name = f"{self._prefix}constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def cast(self, x: str, dtype: Any) -> str:
        return self("Cast", x, to=element_type(dtype))

    def model(self, inputs: list[Any], outputs: list[tuple[str, Any]]) -> onnx.ModelProto:
        """`inputs` are made by `declared`, and `outputs` pair each value with what it is declared as."""
        naming = [onnx.helper.make_node("Identity", [value], [output.name]) for value, output in outputs]
        graph = onnx.helper.make_graph(
            self.nodes + naming, "nervo", inputs, [output for _, output in outputs], self.constants
        )
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        return onnx.helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="nervo"
        )


def declared(name: str, dtype: Any, shape: Shape) -> onnx.ValueInfoProto:
    lengths = ["rows" if length is ROWS else length for length in shape]
    return onnx.helper.make_tensor_value_info(name, element_type(dtype), lengths)


def _clips_at_zero(node: Node) -> bool:
    """Whether it is where(x <= 0, 0, x), which runtimes fuse into a product only under one name."""
    if node.op != "where" or node.kind != "float":
        return False
    test, zero, x = node.inputs
    is_zero = zero.op == "constant" and not zero.shape and zero.attributes[0] == (0,)
    return is_zero and test.op == "less_equal" and test.inputs == (x, zero)


def _operands(node: Node) -> tuple[Node, ...]:
    return node.inputs[2:] if _clips_at_zero(node) else node.inputs


class Translation:
    """Adds a graph's nodes to `build`. `leaves` names the value behind each leaf; the first has the rows."""

    def __init__(self, build: Builder, graph: Graph, dtype: str, leaves: Mapping[str, str]) -> None:
        self._build, self._target, self._leaves = build, Target(dtype=dtype), leaves
        self._rows = build("Shape", next(iter(leaves.values())), end=1)
        values: dict[Node, str] = {}
        for node in inputs_first((x for _, x in graph.outputs), _operands):
            operands = [values[x] for x in _operands(node)]
            values[node] = build("Relu", *operands) if _clips_at_zero(node) else self._value(node, operands)
        self.outputs = {name: values[node] for name, node in graph.outputs}

    def _value(self, node: Node, operands: list[str]) -> str:
        build, attributes = self._build, node.attributes
        match node.op:
            case "input" | "sparse_input" | "state":
                return self._cast(self._leaves[node.name], node.kind)
            case "constant":
                return build.constant(np.reshape(*attributes[:2]), self._target.dtype_of(node.kind))
            case "rows":
                return self._cast(build("Squeeze", self._rows), "float")
            case "iota":
                along = tuple(n if axis == attributes[1] else 1 for axis, n in enumerate(node.shape))
                return self._cast(build("Expand", self._numbered(along), self._shape(node.shape)), "int")
            case "cast":
                return self._cast(operands[0], node.kind)
            case "sum" | "mean" | "max":
                axes, options = build.constant(attributes[0]), {"keepdims": int(attributes[1])}
                return build(_REDUCTIONS[node.op], *operands, axes, noop_with_empty_axes=1, **options)
            case "contract":
                return self._contract(operands, *attributes)
            case "reshape":
                return self._reshape(operands[0], node.shape)
            case "transpose":
                return build("Transpose", *operands, perm=attributes[0]) if node.shape else operands[0]
            case "broadcast":
                return build("Expand", *operands, self._shape(node.shape))
            case "concatenate":
                return build("Concat", *operands, axis=attributes[0])
            case "slice" | "window" | "take":
                return self._view(node.op, node.inputs[0].shape, *operands, *attributes)
            case "unslice" | "unwindow" | "untake":
                return self._add_back(node, *operands)
        if node.inputs[-1].kind == "bool":  # runtimes have few operators on masks
            as_numbers = [self._cast(x, "int") for x in operands]
            condition = operands[:1] if node.op == "where" else []
            return self._cast(build(_SAME[node.op], *condition, *as_numbers[len(condition) :]), "bool")
        if node.op == "right_shift":
            return self._right_shift(*operands)
        return build(_SAME[node.op], *operands) if node.op in _SAME else self._special(node.op, *operands)

    def _cast(self, x: str, kind: Kind) -> str:
        return self._build.cast(x, self._target.dtype_of(kind))

    def _shape(self, shape: Shape) -> str:
        build = self._build
        if ROWS not in shape:
            return build.constant(shape)
        return build("Concat", *(self._rows if n is ROWS else build.constant([n]) for n in shape), axis=0)

    def _reshape(self, x: str, shape: Shape) -> str:
        return self._build("Reshape", x, self._shape(shape), allowzero=1)

    def _numbered(self, shape: Shape) -> str:
        """Each element's own number."""
        build = self._build
        size = build("ReduceProd", self._shape((1, *shape)), keepdims=0)
        return self._reshape(build("Range", build.constant(0), size, build.constant(1)), shape)

    def _contract(self, operands: list[str], a: str, b: str, result: str) -> str:
        if len(b) == 2 and a[-1:] == b[0] and result == a[:-1] + b[1]:  # which every runtime does well
            return self._build("MatMul", *operands)
        lower_case = str.maketrans(dict(zip(dict.fromkeys(a + b), string.ascii_lowercase, strict=False)))
        return self._build("Einsum", *operands, equation=f"{a},{b}->{result}".translate(lower_case))

    def _view(self, op: str, shape: Shape, x: str, *details: Any) -> str:
        build = self._build
        if op == "take":
            ends = (build.constant(end, np.int32) for end in (0, fixed(shape[0], "index") - 1))
            return build("Gather", x, build("Clip", details[0], *ends))
        if op == "slice":
            for axis, cut in enumerate(details[0]):
                if cut != WHOLE:
                    x = build("Gather", x, build.constant(positions(cut, shape[axis])), axis=axis)
            return x
        for rank, (axis, size, step) in enumerate(zip(*details, strict=True), len(shape) + 1):
            covered = build.constant(window_positions(fixed(shape[axis], "index"), size, step))
            order = [*(other for other in range(rank) if other != axis + 1), axis + 1]
            x = build("Transpose", build("Gather", x, covered, axis=axis), perm=order)
        return x

    def _add_back(self, node: Node, x: str, *indices: str) -> str:
        """As in the array back end: view the elements' own numbers to learn where each came from."""
        build, numbers = self._build, self._numbered(node.shape)
        origins = self._view(node.op.removeprefix("un"), node.shape, numbers, *indices, *node.attributes[1:])
        zeros = build("Expand", build.constant(0, self._target.dtype), self._shape(node.shape))
        flat = [build("Reshape", each, build.constant([-1])) for each in (zeros, origins, x)]
        return self._reshape(build("ScatterElements", *flat, reduction="add"), node.shape)

    def _right_shift(self, x: str, places: str) -> str:
        """ONNX shifts only unsigned numbers, so this divides, rounding down."""
        build = self._build
        places = build("Clip", build.cast(places, np.int64), build.constant(-1), build.constant(31))
        x, divisor = build.cast(x, np.int64), build("Gather", build.constant(2 ** np.arange(32)), places)
        return self._cast(build("Div", build("Sub", x, build("Mod", x, divisor)), divisor), "int")

    def _special(self, op: str, x: str) -> str:
        """The functions that ONNX lacks, in forms that keep their relative accuracy."""
        build = self._build
        if op == "erf":  # runtimes have it only in float32
            return self._cast(build("Erf", build.cast(x, np.float32)), "float")
        one = build.constant(1, self._target.dtype)
        if op == "expit":  # a runtime's Sigmoid rounds small probabilities to zero
            return build("Reciprocal", build("Add", one, build("Exp", build("Neg", x))))
        if op == "expm1":
            half = build("Mul", x, build.constant(0.5, self._target.dtype))
            return build("Mul", build("Tanh", half), build("Add", build("Exp", x), one))
        # log1p, as in Goldberg (1991): correct the logarithm by the rounding of 1 + x.
        total = build("Add", one, x)
        rounded, plain = build("Sub", total, one), build("Log", total)
        corrected = build(
            "Where", build("Equal", rounded, x), plain, build("Mul", plain, build("Div", x, rounded))
        )
        return build("Where", build("Equal", total, one), x, corrected)
