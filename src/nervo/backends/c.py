"""Translate a graph to a C99 function of one row, by printing the compiler's loop nests."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nervo.backends.base import Target
from nervo.backends.cpu.layout import Layout, dense_layout
from nervo.backends.cpu.loops import Axis, Buffer, Element, Expr, Index, Kernel, walk
from nervo.backends.cpu.lowering import Indices, Lowering
from nervo.graph import Graph, Kind, Node, Shape
from nervo.graph.shapes import with_rows

HEADERS = "#include <math.h>\n#include <stdint.h>\n"
# Operands are plain variables, so a template may repeat them. `f` ends the names of float32 functions.
_TEMPLATES = {
    **{op: op + "{f}({0})" for op in ("sqrt", "exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos")},
    **{"floor": "floor{f}({0})", "absolute": "fabs{f}({0})", "power": "pow{f}({0}, {1})"},
    **{"add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "{0} * {1}", "divide": "{0} / {1}"},
    **{"less": "{0} < {1}", "less_equal": "{0} <= {1}", "equal": "{0} == {1}", "negative": "-{0}"},
    **{"bitwise_and": "{0} & {1}", "bitwise_or": "{0} | {1}", "bitwise_xor": "{0} ^ {1}"},
    "expit": "1 / (1 + exp{f}(-{0}))",
    "maximum": "{0} > {1} || isnan({0}) ? {0} : {1}",
    "minimum": "{0} < {1} || isnan({0}) ? {0} : {1}",
    "where": "{0} ? {1} : {2}",
    "right_shift": "{0} >> ((uint32_t){1} < 32 ? {1} : 31)",
    "rows": "1",
}
_WITHOUT_NAN = {"maximum": "{0} > {1} ? {0} : {1}", "minimum": "{0} < {1} ? {0} : {1}"}
_WRAPPING = ("add", "subtract", "multiply", "negative")  # C leaves the overflow of signed numbers undefined


def c_type(kind: Kind, dtype: str) -> str:
    return {"bool": "uint8_t", "int": "int32_t", "float": "float" if dtype == "float32" else "double"}[kind]


def literal(value: Any, kind: Kind, dtype: str) -> str:
    if kind != "float":
        return str(int(value))
    with np.errstate(over="ignore"):
        number = np.dtype(dtype).type(value)
    if not math.isfinite(number):
        return "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
    return str(number) + ("f" if dtype == "float32" else "")


def array(declaration: str, items: Iterable[str]) -> str:
    """The definition of an array. A line is broken only between two items."""
    lines = [""]
    for item in items:
        if len(lines[-1]) + len(item) > 100:
            lines.append("")
        lines[-1] += f"{item}, "
    return f"{declaration} = {{\n" + "".join(f"    {line.rstrip()}\n" for line in lines if line) + "};\n"


class _OneRow(Lowering):
    """Without vectors there is no padding, and with one row no order of rows."""

    def _layout(self, shape: Shape) -> Layout:
        return dense_layout(with_rows(shape, 1))

    def _data_row(self, row: Index) -> Index:
        return Index()

    def _element(self, node: Node, at: Indices) -> Element:
        if node.op == "constant":
            self._buffer(node, "constant", self._layout(node.shape), node.kind, "", node.attributes[0])
        return super()._element(node, at)


def function(name: str, graph: Graph, dtype: str) -> str:
    """A static function of a pointer to each input, and then to each output. The graph has no state."""
    printer = _Printer(dtype)
    for kernel in _OneRow(graph, Target(dtype=dtype)).kernels:
        printer.kernel(kernel)
    parameters = [f"const {c_type(node.kind, dtype)} *{node.name}" for node in graph.inputs]
    parameters += [f"{c_type(node.kind, dtype)} *{output}" for output, node in graph.outputs]
    body = textwrap.indent("".join(printer.definitions + printer.lines), "    ")
    return f"static void {name}({', '.join(parameters)})\n{{\n{body}}}\n"


class _Printer:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.definitions: list[str] = []
        self.lines: list[str] = []
        self._depth = 0
        self._numbers = itertools.count()
        self._buffers: dict[Buffer, str] = {}
        self._names: dict[Axis | Expr, str] = {}  # of what is in scope

    def kernel(self, kernel: Kernel) -> None:
        with self._loops(kernel.axes):
            self._evaluate(kernel.roots)
            for store in kernel.stores:
                sign = "+=" if store.adds else "="
                self._line(f"{self._element(store.element)} {sign} {self._names[store.value]};")

    def _line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text + "\n")

    @contextmanager
    def _loops(self, axes: Iterable[Axis]) -> Iterator[None]:
        outside, heads = dict(self._names), ""
        for axis in axes:
            if axis.extent > 1:
                i = self._names[axis] = f"i{next(self._numbers)}"
                heads += f"for (int32_t {i} = 0; {i} < {axis.extent}; {i}++) "
        self._line(heads + "{")
        self._depth += 1
        yield
        self._depth -= 1
        self._line("}")
        self._names = outside

    def _evaluate(self, roots: Iterable[Expr]) -> None:
        for x in walk(roots, into_reductions=False):
            if x not in self._names:
                name = f"v{next(self._numbers)}"
                self._line(f"{c_type(x.kind, self.dtype)} {name} = {self._expression(x)};")
                if x.is_reduction:
                    with self._loops(x.detail):
                        self._evaluate(x.operands)
                        step = _TEMPLATES["add" if x.op == "sum" else "maximum"]
                        self._line(f"{name} = {step.format(name, self._names[x.operands[0]])};")
                self._names[x] = name

    def _expression(self, x: Expr) -> str:
        match x.op:
            case "sum" | "max":
                return "0" if x.op == "sum" else "-INFINITY"
            case "constant":
                return literal(x.detail, x.kind, self.dtype)
            case "load":
                return self._element(x.detail)
            case "index":
                return self._index(x.detail)
        operands = [self._names[operand] for operand in x.operands]
        if x.op == "cast":
            if x.kind == "bool":
                return f"{operands[0]} != 0"
            cast = f"({c_type(x.kind, self.dtype)}){operands[0]}"
            may_not_fit = (x.operands[0].kind, x.kind) == ("float", "int")
            return (
                f"{operands[0]} > -0x1p31f && {operands[0]} < 0x1p31f ? {cast} : INT32_MIN"
                if may_not_fit
                else cast
            )
        if x.kind == "int" and x.op in _WRAPPING:
            return f"(int32_t)({_TEMPLATES[x.op].format(*(f'(uint32_t){each}' for each in operands))})"
        if x.kind == "int" and x.op in _WITHOUT_NAN:
            return _WITHOUT_NAN[x.op].format(*operands)
        return _TEMPLATES[x.op].format(*operands, f="f" if self.dtype == "float32" else "")

    def _index(self, index: Index) -> str:
        # The batch's number and its start are the axes with no extent. Both are 0 here.
        terms = [
            self._names[atom] + (f" * {factor}" if factor != 1 else "")
            for atom, factor in index.terms
            if isinstance(atom, Expr) or atom.extent
        ]
        return " + ".join(terms + [str(index.offset)] * bool(index.offset)) or "0"

    def _element(self, element: Element) -> str:
        buffer = element.buffer
        if not buffer.name and buffer not in self._buffers:
            self._buffers[buffer] = f"{buffer.role}{len(self._buffers)}"
            declaration = f"{c_type(buffer.kind, self.dtype)} {self._buffers[buffer]}[{buffer.layout.size}]"
            values = [literal(value, buffer.kind, self.dtype) for value in buffer.values]
            self.definitions.append(
                array(f"static const {declaration}", values) if values else f"static {declaration};\n"
            )
        return f"{buffer.name or self._buffers[buffer]}[{self._index(element.flat)}]"
