"""What every back end offers: a graph made ready, bound to its state, and run batch by batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nervo.errors import DataError, ShapeError
from nervo.graph import ROWS, Graph, Kind, Shape
from nervo.graph.shapes import with_rows

Array = NDArray[Any]
Poll = Callable[[], None]


@dataclass(frozen=True)
class Target:
    """How a graph is to be run."""

    backend: str = "cpu"
    dtype: str = "float32"
    capacity: int = 1  # the most rows in a batch
    # Independent copies of the graph that run side by side. They share the data; the state, the order of the
    # rows and the outputs gain a last axis of this length.
    members: int | None = None
    vector_bytes: int | None = None  # narrower vectors than the processor's widest
    device: str = "cpu"  # which of JAX's

    def __post_init__(self) -> None:
        if self.dtype not in ("float32", "float64"):
            raise ValueError(f"dtype must be 'float32' or 'float64', not {self.dtype!r}")
        if self.capacity < 1 or (self.members is not None and self.members < 1):
            raise ValueError(f"a target needs room for a row and a member: {self}")
        if self.vector_bytes not in (None, 16, 32, 64):
            raise ValueError(f"vector_bytes must be 16, 32 or 64, not {self.vector_bytes!r}")

    def dtype_of(self, kind: Kind) -> np.dtype[Any]:
        return np.dtype({"bool": "bool", "int": "int32", "float": self.dtype}[kind])

    def array_shape(self, shape: Shape, rows: int = 0) -> tuple[int, ...]:
        return with_rows(shape, rows) + ((self.members,) if self.members else ())


@dataclass(frozen=True)
class Batches:
    """Row numbers, cut into batches of `size`. No batch reaches across a multiple of `period`."""

    order: NDArray[np.int32]
    size: int
    period: int

    @property
    def per_period(self) -> int:
        return -(-self.period // self.size)

    def __len__(self) -> int:
        periods, rest = divmod(len(self.order), self.period)
        return periods * self.per_period + -(-rest // self.size)

    def __getitem__(self, step: int) -> slice:
        periods, batch = divmod(step, self.per_period)
        start = periods * self.period + batch * self.size
        return slice(start, min(start + self.size, (periods + 1) * self.period, len(self.order)))


class Machine(Protocol):
    def run(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> dict[str, Array]:
        """Run the graph on each batch in turn, changing the state in place.

        An output with the batch axis gets one entry per row, and any other one entry per batch.
        `poll` is called several times a second, and may raise to stop the run between two batches.
        A machine may keep a copy of `data`, so values that have changed must come in a new mapping.
        """

    def repeater(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> Callable[[], dict[str, Array]]:
        """`run`, checked once and called many times. Each call may overwrite the outputs of the last.

        It sees new values in a dense input that is contiguous and of the target's type.
        """


class Program(Protocol):
    def bind(self, state: Mapping[str, Array]) -> Machine:
        """A machine that works on these very arrays. It serves one thread at a time."""


def check_run(graph: Graph, target: Target, data: Mapping[str, Any], batches: Batches) -> None:
    """Compiled code checks no bounds of its own on the rows that it is told to read."""
    order = batches.order
    if not 0 < batches.size <= target.capacity or batches.period < 1:
        raise ShapeError(
            f"batches of {batches.size} rows in periods of {batches.period} "
            f"do not fit a capacity of {target.capacity}"
        )
    if order.shape != (shape := target.array_shape((ROWS,), len(order))):
        raise ShapeError(f"the order of rows has shape {order.shape}, not {shape}")
    # Without its sign a negative number is huge, so one pass checks both ends.
    last = int(order.astype(np.int32, copy=False).view(np.uint32).max()) if order.size else -1
    for node in graph.inputs:
        array = data[node.name]
        if array.shape[1:] != node.shape[1:] or not array.shape:
            raise ShapeError(f"rows of {node.name} have shape {array.shape[1:]}, not {node.shape[1:]}")
        if last >= array.shape[0]:
            raise DataError(f"{node.name} has {array.shape[0]} rows, not rows {order.min()} to {order.max()}")
        if node.op == "sparse_input":
            _check_sparse(node.name, array)
        elif not isinstance(array, np.ndarray):
            raise DataError(f"{node.name} must be a NumPy array, not a {type(array).__name__}")


def _check_sparse(name: str, matrix: Any) -> None:
    if getattr(matrix, "format", None) != "csr":
        raise DataError(f"{name} must be a sparse matrix in CSR format")
    starts, stored = matrix.indptr, min(len(matrix.indices), len(matrix.data))
    if len(starts) != matrix.shape[0] + 1 or starts.min() < 0 or starts.max() > stored:
        raise DataError(f"the sparse matrix {name} is damaged: its rows reach outside its stored values")
    if stored >= 2**31:
        raise DataError("a sparse matrix may have up to 2³¹ − 1 stored values")


def empty_outputs(graph: Graph, target: Target, batches: Batches) -> dict[str, Array]:
    outputs = {}
    for name, node in graph.outputs:
        shape = target.array_shape(node.shape, len(batches.order))
        per_row = node.shape[:1] == (ROWS,)
        outputs[name] = np.empty(shape if per_row else (len(batches), *shape), target.dtype_of(node.kind))
    return outputs
