"""What every back end offers: a graph made ready, bound to its state, and run batch by batch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nervo.graph import ROWS, Graph, Kind, Shape
from nervo.graph.shapes import with_rows

Array = NDArray[Any]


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
    def run(self, data: Mapping[str, Any], batches: Batches, threads: int = 1) -> dict[str, Array]:
        """Run the graph on each batch in turn, changing the state in place.

        An output with the batch axis gets one entry per row, and any other one entry per batch.
        """


class Program(Protocol):
    def bind(self, state: Mapping[str, Array]) -> Machine:
        """A machine that works on these very arrays. It serves one thread at a time."""


def empty_outputs(graph: Graph, target: Target, batches: Batches) -> dict[str, Array]:
    outputs = {}
    for name, node in graph.outputs:
        shape = target.array_shape(node.shape, len(batches.order))
        per_row = node.shape[:1] == (ROWS,)
        outputs[name] = np.empty(shape if per_row else (len(batches), *shape), target.dtype_of(node.kind))
    return outputs
