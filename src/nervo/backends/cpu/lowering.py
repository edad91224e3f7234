"""Turn groups of nodes into loop nests. Views become index arithmetic."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nervo.backends.base import Target
from nervo.backends.cpu.fusion import Group, fuse, is_scatter, is_view
from nervo.backends.cpu.layout import Layout, dense_layout, padded_layout
from nervo.backends.cpu.loops import START, STEP, Axis, Buffer, Element, Expr, Index, Kernel, Store
from nervo.graph import ROWS, Graph, Kind, Node, Shape
from nervo.graph.node import inputs_first
from nervo.graph.primitives import REDUCTIONS
from nervo.graph.shapes import WHOLE, fixed, positions, row_size, split_axes, with_rows

Indices = tuple[Index, ...]
TYPICAL_SPARSE_ROW = 64


def constant(value: Any, kind: Kind = "float") -> Expr:
    return Expr("constant", kind, detail=value)


def _indices(axes: Sequence[Axis]) -> Indices:
    return tuple(map(Index.of, axes))


def _aligned(shape: Shape, at: Indices) -> Indices:
    """The indices into an operand of `shape` that is broadcast."""
    return tuple(
        Index() if n == 1 else index for n, index in zip(shape, at[len(at) - len(shape) :], strict=True)
    )


def _merged(coarse: Shape, fine: Shape, at: Indices) -> Indices:
    runs = split_axes(coarse, fine) or []
    return tuple(sum((at[a] * row_size(fine[a + 1 : run[-1] + 1]) for a in run), Index()) for run in runs)


def _clamped(index: Expr, length: int) -> Index:
    at_least_zero = Expr("maximum", "int", (index, constant(0, "int")))
    return Index.of(Expr("minimum", "int", (at_least_zero, constant(length - 1, "int"))))


def _final_nodes(graph: Graph) -> list[Node]:
    """The graph with a node for each write. A sparse batch stays so only as one factor of a product."""
    new: dict[Node, Node] = {}
    dense: dict[Node, Node] = {}
    writes = [
        Node(op, (node,), (name,), node.shape, node.kind)
        for op, named in (("output", graph.outputs), ("update", graph.updates))
        for name, node in named
    ]
    for node in graph.nodes + writes:
        inputs = [new[x] for x in node.inputs]
        sparse = [position for position, x in enumerate(inputs) if x.op == "sparse_input"]
        for position in sparse[node.op == "contract" :]:
            x = inputs[position]
            inputs[position] = dense.setdefault(x, Node("densify", (x,), (), x.shape, x.kind))
        new[node] = replace(node, inputs=tuple(inputs))
    return inputs_first([new[write] for write in writes], lambda node: node.inputs)


class Lowering:
    """The kernels of a graph, in an order that works. `updates` pairs each state with its next value."""

    def __init__(self, graph: Graph, target: Target) -> None:
        self.target = target
        self.member = (Axis(target.members),) if target.members else ()
        self.updates: list[tuple[Buffer, Buffer]] = []
        self._buffers: dict[Any, Buffer] = {}
        groups = fuse(_final_nodes(graph))
        self._home = {node: group for group in groups for node in group.nodes}
        self._loaded: dict[Group, set[Node]] = defaultdict(set)
        # Backwards, so that a group knows which of its values the later ones load.
        nests = [self._lower(group) for group in reversed(groups)]
        self.kernels = [kernel for nest in reversed(nests) for kernel in nest]

    def _lower(self, group: Group) -> list[Kernel]:
        self._group = group
        self._values: dict[tuple[Node, Indices], Expr] = {}
        if is_scatter(group.nodes[0]):
            return self._scatter(group.nodes[0])
        axes = self._axes(group.shape)
        at = _indices(axes)
        stores = []
        for node in group.nodes:
            value = self._values[node, at] = self._compute(node, at)
            if node.op in ("output", "update") or node in self._loaded[group]:
                stores.append(Store(self._element(node, at), value))
        return [Kernel(axes + self.member, tuple(stores))]

    def _axes(self, shape: Shape) -> tuple[Axis, ...]:
        return tuple(Axis(self.target.capacity, rows=True) if n is ROWS else Axis(n) for n in shape)

    # Memory

    def _layout(self, shape: Shape) -> Layout:
        lengths = self.target.array_shape(shape, self.target.capacity)
        return padded_layout(lengths, len(shape) if self.member else None)

    def _buffer(self, key: Any, *fields: Any) -> Buffer:
        return self._buffers.setdefault(key, Buffer(*fields))

    def _state(self, node: Node) -> Buffer:
        return self._buffer(node.name, "state", self._layout(node.shape), node.kind, node.name)

    def _data(self, name: str, row_shape: tuple[int, ...], kind: Kind, part: str = "") -> Buffer:
        return self._buffer((name, part), "data", dense_layout((1, *row_shape)), kind, name, (), part)

    def _element(self, node: Node, at: Indices) -> Element:
        if node.op == "constant":
            layout = padded_layout(with_rows(node.shape, 0))
            return self._buffer(node, "constant", layout, node.kind, "", node.attributes[0])[at]
        at += _indices(self.member)
        if node.op == "state":
            return self._state(node)[at]
        if node.op == "output":
            shape = self.target.array_shape(node.shape, self.target.capacity)
            if node.shape[:1] == (ROWS,):
                at = (at[0] + Index.of(START), *at[1:])
            else:
                shape, at = (1, *shape), (Index.of(STEP), *at)
            return Buffer("output", dense_layout(shape), node.kind, node.name)[at]
        buffer = self._buffer(node, "scratch", self._layout(node.shape), node.kind)
        if node.op == "update":
            self.updates.append((self._state(node), buffer))
        return buffer[at]

    def _data_row(self, row: Index) -> Index:
        order = self._buffer(None, "order", dense_layout(self.target.array_shape((1,))), "int")
        return Index.of(order[row + Index.of(START), *_indices(self.member)].load())

    def _nonzeros(self, x: Node, row: Index) -> tuple[Axis, Index, Expr]:
        """A loop over one row of a sparse input, with each entry's column and value."""
        starts, data_row = self._data(x.name, (), "int", "indptr"), self._data_row(row)
        entry = Axis(TYPICAL_SPARSE_ROW, span=(starts[data_row,].load(), starts[data_row + 1,].load()))
        column = self._data(x.name, (), "int", "indices")[Index.of(entry),].load()
        value = self._data(x.name, (), "float", "data")[Index.of(entry),].load()
        return entry, _clamped(column, fixed(x.shape[1], "index")), value

    # Values

    def _value(self, node: Node, at: Indices) -> Expr:
        if (node, at) not in self._values:
            if node in self._home:
                self._loaded[self._home[node]].add(node)
                self._values[node, at] = self._element(node, at).load()
            else:
                self._values[node, at] = self._compute(node, at)
        return self._values[node, at]

    def _compute(self, node: Node, at: Indices) -> Expr:
        if is_view(node):
            source, *indices = node.inputs
            return self._value(
                source, self._viewed(node.op, source.shape, node.shape, at, *indices, *node.attributes)
            )
        if node.op in REDUCTIONS:
            return self._reduction(node, at)
        match node.op:
            case "constant" if len(node.attributes[0]) == 1:
                return constant(node.attributes[0][0], node.kind)
            case "constant" | "state":
                return self._element(node, at).load()
            case "input":
                data = self._data(node.name, with_rows(node.shape[1:], 0), node.kind)
                return data[self._data_row(at[0]), *at[1:]].load()
            case "rows":
                return self._count(self._axes((ROWS,)))
            case "iota":
                return Expr("index", "int", tuple(at[node.attributes[1]].loaded), at[node.attributes[1]])
            case "contract":
                _, summed, product = self._product(node, dict(zip(node.attributes[2], at, strict=True)))
                return _over("sum", summed, product)
        operands = tuple(self._value(x, _aligned(x.shape, at)) for x in node.inputs)
        if node.op in ("output", "update", "stop_gradient"):
            return operands[0]
        return Expr(node.op, node.kind, operands)

    def _viewed(self, op: str, source: Shape, view: Shape, at: Indices, *details: Any) -> Indices:
        """Where in its source the element `at` of a view lies."""
        match op:
            case "reshape":
                return _merged(source, view, at)
            case "transpose":
                return tuple(at[details[0].index(axis)] for axis in range(len(at)))
            case "broadcast":
                return _aligned(source, at)
            case "slice":
                ranges = [
                    range(0) if cut == WHOLE else positions(cut, n)
                    for cut, n in zip(details[0], source, strict=True)
                ]
                return tuple(
                    index * taken.step + taken.start for index, taken in zip(at, ranges, strict=True)
                )
            case "window":
                moved = list(at[: len(source)])
                for axis, step, within in zip(details[0], details[2], at[len(source) :], strict=True):
                    moved[axis] = moved[axis] * step + within
                return tuple(moved)
        rank = len(details[0].shape)
        return (_clamped(self._value(details[0], at[:rank]), fixed(source[0], "index")), *at[rank:])

    def _count(self, axes: Sequence[Axis]) -> Expr:
        count = constant(1.0)
        for axis in axes:
            length = Expr("rows", "float") if axis.rows and axis.extent > 1 else constant(float(axis.extent))
            count = Expr("multiply", "float", (count, length))
        return count

    def _reduction(self, node: Node, at: Indices) -> Expr:
        (x,), (gone, keep) = node.inputs, node.attributes
        axes = dict(zip(gone, self._axes(tuple(x.shape[axis] for axis in gone)), strict=True))
        kept = iter(index for axis, index in enumerate(at) if not (keep and axis in gone))
        value = self._value(
            x, tuple(Index.of(axes[a]) if a in axes else next(kept) for a in range(len(x.shape)))
        )
        total = _over("max" if node.op == "max" else "sum", list(axes.values()), value)
        return (
            Expr("divide", "float", (total, self._count(list(axes.values())))) if node.op == "mean" else total
        )

    def _product(self, node: Node, at: dict[str, Index]) -> tuple[dict[str, Index], list[Axis], Expr]:
        """One term of a contraction, with new loops for the labels that `at` lacks."""
        axes, factors = [], []
        operands = sorted(
            zip(node.inputs, node.attributes[:2], strict=True), key=lambda x: x[0].op != "sparse_input"
        )
        for x, labels in operands:
            sparse = x.op == "sparse_input"
            for label, axis in zip(labels[:1] if sparse else labels, self._axes(x.shape), strict=False):
                if label not in at:
                    axes.append(axis)
                    at[label] = Index.of(axis)
            if sparse:
                entry, at[labels[1]], value = self._nonzeros(x, at[labels[0]])
                axes.append(entry)
            factors.append(value if sparse else self._value(x, tuple(at[label] for label in labels)))
        return at, axes, Expr("multiply", "float", tuple(factors))

    def _scatter(self, node: Node) -> list[Kernel]:
        def kernel(axes: Sequence[Axis], at: Indices, value: Expr, adds: bool = False) -> Kernel:
            return Kernel((*axes, *self.member), (Store(self._element(node, at), value, adds),))

        x, *indices = node.inputs
        axes = self._axes(x.shape)
        at = _indices(axes)
        if node.op == "reshape":
            return [kernel(axes, _merged(node.shape, x.shape, at), self._value(x, at))]
        if node.op == "concatenate":
            kernels, along, offset = [], node.attributes[0], 0
            for part in node.inputs:
                at = _indices(axes := self._axes(part.shape))
                kernels.append(
                    kernel(axes, (*at[:along], at[along] + offset, *at[along + 1 :]), self._value(part, at))
                )
                offset += axes[along].extent
            return kernels
        whole = self._axes(node.shape)
        clear = kernel(whole, _indices(whole), constant(0.0))
        if node.op == "contract":
            labelled, loops, product = self._product(node, {})
            return [
                clear,
                kernel(loops, tuple(labelled[label] for label in node.attributes[2]), product, adds=True),
            ]
        if node.op == "densify":
            entry, column, value = self._nonzeros(x, at[0])
            return [clear, kernel((axes[0], entry), (at[0], column), value, adds=True)]
        target = self._viewed(
            node.op.removeprefix("un"), node.shape, x.shape, at, *indices, *node.attributes[1:]
        )
        return [clear, kernel(axes, target, self._value(x, at), adds=node.op != "unslice")]


def _over(op: str, axes: Sequence[Axis], value: Expr) -> Expr:
    loops = tuple(axis for axis in axes if axis.extent > 1)
    return Expr(op, "float", (value,), loops) if loops else value
