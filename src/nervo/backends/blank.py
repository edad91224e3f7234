"""A machine that checks what it is given and answers with zeros, to try a model out without running it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from nervo.backends.base import Array, Batches, Poll, Target, check_run, empty_outputs
from nervo.errors import ShapeError
from nervo.graph import Graph

is_rehearsal = ContextVar("is_rehearsal", default=False)


@contextmanager
def rehearsal() -> Iterator[None]:
    """Networks get blank machines in here, and keep them, so use only copies that will be thrown away."""
    token = is_rehearsal.set(True)
    try:
        yield
    finally:
        is_rehearsal.reset(token)


@dataclass(frozen=True)
class BlankMachine:
    graph: Graph
    target: Target
    state: Mapping[str, Array]

    def __post_init__(self) -> None:
        for node in self.graph.nodes:
            if node.op == "state" and self.state[node.name].shape != self.target.array_shape(node.shape):
                raise ShapeError(f"{node.name} has shape {self.state[node.name].shape}, not {node.shape}")

    def run(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> dict[str, Array]:
        check_run(self.graph, self.target, data, batches)
        outputs = empty_outputs(self.graph, self.target, batches)
        for output in outputs.values():
            output.fill(0)
        return outputs

    def repeater(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> Callable[[], dict[str, Array]]:
        return lambda: self.run(data, batches)
