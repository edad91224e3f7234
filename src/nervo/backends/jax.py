"""The array back end on JAX, for a GPU: the interpreter's walk, compiled as a scan over batches."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np

from nervo.backends.arrays import Library
from nervo.backends.base import Array, Batches, Poll, Target, check_run, empty_outputs
from nervo.graph import Graph, Node

JAX = Library(jnp, jax.scipy.special, lambda total, positions, x: total.at[positions].add(x))
Values = dict[str, Any]


class SparseRows(NamedTuple):
    """A CSR matrix on the device. Only one batch of it is ever dense."""

    starts: Any
    columns: Any
    values: Any
    longest_row: Any  # 0, 1, 2 and so on, since only a shape is known when compiling

    def dense(self, rows: Any, width: Any) -> Any:
        entries = self.starts[rows, None] + self.longest_row
        values = jnp.where(entries < self.starts[rows + 1, None], self.values[entries], 0)
        batch = jnp.zeros((len(rows), width), values.dtype)
        return batch.at[jnp.arange(len(rows))[:, None], self.columns[entries]].add(values)


class JaxProgram:
    def __init__(self, graph: Graph, target: Target, device: Any) -> None:
        self.graph, self.target, self.device = graph, target, device
        self.states = {node.name for node in graph.nodes if node.op == "state"} | dict(graph.updates).keys()
        scan: Any = self._scan
        self.scan = jax.jit(jax.vmap(scan, in_axes=(-1, -1, None), out_axes=-1) if target.members else scan)

    def bind(self, state: Mapping[str, Array]) -> "JaxMachine":
        return JaxMachine(self, state)

    def _scan(self, state: Values, batches: Any, data: Values) -> tuple[Values, Values]:
        """The last state and every batch's outputs. `batches` is a matrix with a batch's rows in each row."""

        def step(state: Values, rows: Any) -> tuple[Values, Values]:
            leaves = state | {
                x.name: data[x.name].dense(rows, x.shape[1]) if x.op == "sparse_input" else data[x.name][rows]
                for x in self.graph.inputs
            }
            values = JAX.evaluate(self.graph, self.target, leaves, len(rows))
            updates = {name: values[node] for name, node in self.graph.updates}
            return state | updates, {name: values[node] for name, node in self.graph.outputs}

        return jax.lax.scan(step, state, batches)


class JaxMachine:
    """Data stays on the device while `run` is given the same mapping. The state comes back after each run."""

    def __init__(self, program: JaxProgram, state: Mapping[str, Array]) -> None:
        self._program, self._state = program, state
        self._source: Mapping[str, Any] | None = None
        self._data: Values = {}

    def run(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> dict[str, Array]:
        program, graph = self._program, self._program.graph
        check_run(graph, program.target, data, batches)
        results = []
        with _faithful_arithmetic():
            if data is not self._source:
                self._data = self._send({x.name: self._sendable(x, data[x.name]) for x in graph.inputs})
                self._source = data
            state = self._send({name: self._state[name].copy() for name in program.states})
            try:
                for order in _stretches(batches):
                    if poll:
                        poll()
                    state, outputs = program.scan(state, order, self._data)
                    results.append(outputs)
            finally:
                for name, value in jax.device_get({name: state[name] for name, _ in graph.updates}).items():
                    self._state[name][...] = value
        return self._joined(jax.device_get(results), batches)

    def repeater(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> Callable[[], dict[str, Array]]:
        return lambda: self.run(dict(data), batches, threads, poll)  # a new mapping, so it is sent again

    def _send(self, arrays: Values) -> Values:
        return dict(jax.device_put(arrays, self._program.device))

    def _sendable(self, node: Node, x: Any) -> Any:
        dtype = self._program.target.dtype_of(node.kind)
        if node.op == "input":
            return np.asarray(x, dtype)
        columns, values = (np.pad(part, (0, 1)) for part in (x.indices, x.data))  # JAX cannot index nothing
        return SparseRows(
            x.indptr, columns, values.astype(dtype), np.arange(np.diff(x.indptr).max(initial=1))
        )

    def _joined(self, results: list[Values], batches: Batches) -> dict[str, Array]:
        graph = self._program.graph
        outputs = empty_outputs(graph, self._program.target, batches)
        for name, _ in graph.outputs if results else ():
            parts = [result[name].reshape(-1, *outputs[name].shape[1:]) for result in results]
            np.concatenate(parts, out=outputs[name])
        return outputs


def _stretches(batches: Batches) -> Iterator[Array]:
    """Each period as a matrix of its full batches, and then its short batch, which has another shape."""
    order, size = batches.order.astype(np.int32), batches.size
    for start in range(0, len(order), batches.period):
        period = order[start : start + batches.period]
        full = len(period) - len(period) % size
        if full:
            yield period[:full].reshape(-1, size, *order.shape[1:])
        if full < len(period):
            yield period[np.newaxis, full:]


@contextmanager
def _faithful_arithmetic() -> Iterator[None]:
    """Left to itself, JAX narrows float64 to float32, and a GPU multiplies matrices with 10-bit mantissas."""
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield
