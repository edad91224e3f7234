"""The reference back end: NumPy interprets the graph, node by node."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

from nervo.backends.base import Array, Batches, Poll, Target, check_run, empty_outputs
from nervo.graph import ROWS, Graph, Node
from nervo.graph.primitives import ELEMENTWISE, window_cuts
from nervo.graph.shapes import Cut, with_rows


def _slice(x: Array, cuts: tuple[Cut, ...]) -> Array:
    return x[tuple(slice(*cut) for cut in cuts)]


def _window(x: Array, axes: tuple[int, ...], sizes: tuple[int, ...], steps: tuple[int, ...]) -> Array:
    every = sliding_window_view(x, sizes, axes)
    return _slice(every, window_cuts(every.ndim, axes, steps))


def _take(table: Array, indices: Array) -> Array:
    return np.take(table, indices, axis=0, mode="clip")


def _add_back(x: Array, shape: tuple[int, ...], view: Callable[..., Array], *arguments: Any) -> Array:
    """The adjoint of a view: view the elements' own numbers to learn where each came from."""
    total = np.zeros(shape, x.dtype)
    np.add.at(total.reshape(-1), view(np.arange(total.size).reshape(shape), *arguments), x)
    return total


# The primitives whose result needs only their operands and attributes.
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{op: getattr(np, op) for op in ELEMENTWISE if hasattr(np, op)},
    "erf": scipy.special.erf,
    "expit": scipy.special.expit,
    "stop_gradient": lambda x: x,
    "sum": lambda x, axes, keep: np.sum(x, axes, keepdims=keep),
    "mean": lambda x, axes, keep: np.mean(x, axes, keepdims=keep),
    "max": lambda x, axes, keep: np.max(x, axes, keepdims=keep),
    "contract": lambda a, b, i, j, k: np.einsum(f"{i},{j}->{k}", a, b, optimize=True),
    "transpose": np.transpose,
    "concatenate": lambda *arguments: np.concatenate(arguments[:-1], arguments[-1]),
    "slice": _slice,
    "window": _window,
    "take": _take,
}


def _evaluate(node: Node, operands: list[Array], leaves: Mapping[str, Array], rows: int) -> Any:
    shape = with_rows(node.shape, rows)
    match node.op:
        case "input" | "sparse_input" | "state":
            return leaves[node.name]
        case "constant":
            return np.reshape(node.attributes[0], shape)
        case "rows":
            return rows
        case "iota":
            return np.broadcast_to(np.indices(shape, sparse=True)[node.attributes[1]], shape)
        case "cast":
            return operands[0]
        case "reshape":
            return operands[0].reshape(shape)
        case "broadcast":
            return np.broadcast_to(operands[0], shape)
        case "unslice" | "unwindow" | "untake":
            view = OPERATIONS[node.op.removeprefix("un")]
            return _add_back(operands[0], shape, view, *operands[1:], *node.attributes[1:])
    return OPERATIONS[node.op](*operands, *node.attributes)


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

    def _values(self, data: Mapping[str, Any], state: Mapping[str, Array], rows: Array) -> dict[Node, Array]:
        leaves = {name: array.copy() for name, array in state.items()}
        for node in self.graph.inputs:
            batch = data[node.name][rows]
            leaves[node.name] = batch.toarray() if node.op == "sparse_input" else batch
        values: dict[Node, Array] = {}
        with np.errstate(all="ignore"):
            for node in self.graph.nodes:
                value = _evaluate(node, [values[x] for x in node.inputs], leaves, len(rows))
                values[node] = np.asarray(value).astype(self.target.dtype_of(node.kind), copy=False)
        return values
