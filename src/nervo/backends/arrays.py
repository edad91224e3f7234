"""The array back end: a library with NumPy's interface interprets the graph, node by node.

On NumPy itself it is the reference for every other back end.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special

from nervo.backends.base import Array, Batches, Poll, Target, check_run, empty_outputs
from nervo.graph import ROWS, Graph, Node
from nervo.graph.primitives import REDUCTIONS
from nervo.graph.shapes import with_rows


def window_positions(length: int, size: int, step: int) -> Array:
    """A row for each window along an axis, of the positions that it covers."""
    return np.arange(0, length - size + 1, step)[:, None] + np.arange(size)


@dataclass(frozen=True)
class Library:
    """What each primitive means, in terms of NumPy and SciPy or of their look-alikes."""

    numpy: Any
    special: Any
    add_at: Callable[[Any, Any, Any], Any]  # `np.add.at`, but it returns the total

    def evaluate(self, graph: Graph, target: Target, leaves: Mapping[str, Any], rows: int) -> dict[Node, Any]:
        values: dict[Node, Any] = {}
        with np.errstate(all="ignore"):
            for node in graph.nodes:
                value = self._value(node, [values[x] for x in node.inputs], leaves, rows)
                values[node] = self.numpy.asarray(value).astype(target.dtype_of(node.kind), copy=False)
        return values

    def _value(self, node: Node, operands: list[Any], leaves: Mapping[str, Any], rows: int) -> Any:
        numpy, shape = self.numpy, with_rows(node.shape, rows)
        match node.op:
            case "input" | "sparse_input" | "state":
                return leaves[node.name]
            case "constant":
                return np.reshape(node.attributes[0], shape)
            case "rows":
                return rows
            case "iota":
                return numpy.broadcast_to(numpy.indices(shape, sparse=True)[node.attributes[1]], shape)
            case "cast" | "stop_gradient":
                return operands[0]
            case "erf" | "expit":
                return getattr(self.special, node.op)(*operands)
            case op if op in REDUCTIONS:
                return getattr(numpy, op)(*operands, node.attributes[0], keepdims=node.attributes[1])
            case "contract":
                return numpy.einsum("{},{}->{}".format(*node.attributes), *operands, optimize=True)
            case "reshape":
                return operands[0].reshape(shape)
            case "broadcast":
                return numpy.broadcast_to(operands[0], shape)
            case "concatenate":
                return numpy.concatenate(operands, *node.attributes)
            case "slice" | "window" | "take":
                return self._view(node.op, *operands, *node.attributes)
            case "unslice" | "unwindow" | "untake":
                # The adjoint of a view: view the elements' own numbers to learn where each came from.
                x, *indices = operands
                total = numpy.zeros(shape, x.dtype).ravel()
                numbers = numpy.arange(total.size).reshape(shape)
                origins = self._view(node.op.removeprefix("un"), numbers, *indices, *node.attributes[1:])
                return self.add_at(total, origins, x).reshape(shape)
        return getattr(numpy, node.op)(*operands, *node.attributes)

    def _view(self, op: str, x: Any, *details: Any) -> Any:
        if op == "slice":
            return x[tuple(slice(*cut) for cut in details[0])]
        if op == "take":
            return self.numpy.take(x, details[0], axis=0, mode="clip")
        for axis, size, step in zip(*details, strict=True):
            windows = self.numpy.take(x, window_positions(x.shape[axis], size, step), axis=axis)
            x = self.numpy.moveaxis(windows, axis + 1, -1)
        return x


def _add_at(total: Array, positions: Array, x: Array) -> Array:
    np.add.at(total, positions, x)
    return total


NUMPY = Library(np, scipy.special, _add_at)


@dataclass(frozen=True)
class Interpreter:
    graph: Graph
    target: Target

    def bind(self, state: Mapping[str, Array]) -> "InterpreterMachine":
        return InterpreterMachine(self.graph, self.target, state)


@dataclass(frozen=True)
class InterpreterMachine:
    graph: Graph
    target: Target
    state: Mapping[str, Array]

    def run(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> dict[str, Array]:
        check_run(self.graph, self.target, data, batches)
        outputs = empty_outputs(self.graph, self.target, batches)
        members: list[Any] = [(..., member) for member in range(self.target.members or 0)] or [...]
        for member in members:
            state = {name: array[member] for name, array in self.state.items()}
            for step in range(len(batches)):
                if poll:
                    poll()
                values = self._values(data, state, batches.order[member][batches[step]])
                for name, node in self.graph.outputs:
                    outputs[name][member][batches[step] if node.shape[:1] == (ROWS,) else step] = values[node]
                for name, node in self.graph.updates:
                    state[name][...] = values[node]
        return outputs

    def repeater(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> Callable[[], dict[str, Array]]:
        return lambda: self.run(data, batches, threads, poll)

    def _values(self, data: Mapping[str, Any], state: Mapping[str, Array], rows: Array) -> dict[Node, Array]:
        leaves = {name: array.copy() for name, array in state.items()}
        for node in self.graph.inputs:
            batch = data[node.name][rows]
            leaves[node.name] = batch.toarray() if node.op == "sparse_input" else batch
        return NUMPY.evaluate(self.graph, self.target, leaves, len(rows))
